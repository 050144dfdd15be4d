"""A seeded catalogue with heavy-tailed degrees, communities, and a few bridges between them."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from musigain.config.options import Range, Seed, validated
from musigain.errors import unknown
from musigain.generation.names import make_names
from musigain_labels.execution.jit import Array

# Table 1: songs, artists, albums, relations, genres, and edges. Its total for `classical` is 3,000
# more than the sum of its rows; the rows are used.
TABLE_1 = {
    "pop": (5_823, 1_156, 2_287, 2_103, 945, 19_567),
    "rock": (24_612, 4_923, 8_367, 8_645, 3_580, 85_432),
    "jazz": (45_328, 8_912, 14_432, 15_698, 5_373, 162_845),
    "classical": (218_956, 38_245, 55_678, 59_134, 23_254, 735_892),
}
Scale = Annotated[float, Range(0.01, 100)]
EMOTION_SHARE = 0.05  # of the table's genres
STRAYING = 0.03  # the share of links that leave their community
REMOTE_EVERY = 4  # every fourth community is reached only through bridges
BRIDGES = 2  # for each remote community
# The Pareto index of popularity: the lower, the larger the hubs.
TAILS = {"song": 3, "album": 4, "artist": 1.6, "relation": 1.3, "genre": 1.05, "emotion": 1.2}
# How the edges that are left, once every node has a link, are shared out.
SPARE_EDGES = {
    ("song", "has_genre", "genre"): 0.35,
    ("song", "has_emotion", "emotion"): 0.15,
    ("song", "has_relation", "relation"): 0.35,
    ("song", "similar_to", "song"): 0.10,
    ("artist", "collaborates", "artist"): 0.05,
}


@dataclass(frozen=True)
class Population:
    """The nodes of one type, in order of community."""

    nodes: Array
    community: Array
    popularity: Array

    def pick(self, community: Array, random: np.random.Generator) -> Array:
        """A node from each of these communities, in proportion to popularity."""
        cumulative = np.concatenate([[0], np.cumsum(self.popularity)])
        low, high = (cumulative[np.searchsorted(self.community, community + k)] for k in (0, 1))
        return self.nodes[np.searchsorted(cumulative, random.uniform(low, high), "right") - 1]


class Catalogue:
    """A catalogue in the making."""

    def __init__(self, counts: dict[str, int], random: np.random.Generator) -> None:
        self.random, self.size = random, sum(counts.values())
        self.communities = min(counts["emotion"], max(2, round(self.size**0.5 / 7)))
        weight = np.arange(1, self.communities + 1) ** -0.8
        self.share = weight / weight.sum()
        self.is_remote = np.arange(self.communities) % REMOTE_EVERY == 1
        self.of: dict[str, Population] = {}
        start = 0
        for type_, count in counts.items():
            sizes = 1 + random.multinomial(count - self.communities, self.share)
            popularity = 1 + random.pareto(TAILS[type_], count)
            community = np.repeat(np.arange(self.communities), sizes)
            self.of[type_] = Population(start + np.arange(count), community, popularity)
            start += count
        self.community = np.concatenate([nodes.community for nodes in self.of.values()])
        self.edges: dict[str, list[Array]] = {}
        self.pairs: Array = np.empty(0, np.int64)

    def link(self, type_: str, src: Array, dst: Array, most: int | None = None) -> int:
        """Add the pairs that are new, and return how many those were."""
        pairs = np.minimum(src, dst) * self.size + np.maximum(src, dst)
        first = np.sort(np.unique(pairs, return_index=True)[1])
        new = first[(src != dst)[first] & ~np.isin(pairs[first], self.pairs)][:most]
        self.pairs = np.concatenate([self.pairs, pairs[new]])
        self.edges.setdefault(type_, []).append(np.array([src[new], dst[new]]))
        return len(new)

    def partners(self, nodes: Array, type_: str, straying: float = 0) -> Array:
        """A node of the type for each of `nodes`, mostly from its own community."""
        community = self.community[nodes]
        elsewhere = self.random.choice(self.communities, len(nodes), p=self.share)
        strays = self.random.random(len(nodes)) < straying
        strays &= ~self.is_remote[community] & ~self.is_remote[elsewhere]
        return self.of[type_].pick(np.where(strays, elsewhere, community), self.random)

    def owners(self, type_: str, owner_type: str) -> Array:
        """An owner for each node of a type, such that owners get one each before any gets more."""
        nodes, owners = self.of[type_], self.of[owner_type]
        chosen = self.partners(nodes.nodes, owner_type)
        place = np.arange(len(chosen)) - np.searchsorted(nodes.community, nodes.community)
        turn = np.searchsorted(owners.community, nodes.community) + place
        has_turn = turn < np.searchsorted(owners.community, nodes.community + 1)
        chosen[has_turn] = owners.nodes[turn[has_turn]]
        return chosen


@validated
def generate(name: str, scale: Scale = 1.0, seed: Seed = 0) -> tuple[pa.Table, pa.Table]:
    """The `edges` and `nodes` tables of `pop`, `rock`, `jazz` or `classical`, times `scale`."""
    if name not in TABLE_1:
        raise unknown("catalogue", name, TABLE_1, " to generate")
    songs, artists, albums, relations, genres, edges = (round(n * scale) for n in TABLE_1[name])
    emotions = max(2, round(genres * EMOTION_SHARE))
    counts = {"song": songs, "artist": artists, "album": albums, "relation": relations}
    counts |= {"genre": genres - emotions, "emotion": emotions}
    catalogue = Catalogue(counts, np.random.default_rng(seed))
    _add_releases(catalogue)
    _add_bridges(catalogue)
    _add_tags(catalogue, edges)
    return _tables(catalogue)


def _add_releases(catalogue: Catalogue) -> None:
    """Every song is on one album, by that album's artist."""
    songs, albums = catalogue.of["song"].nodes, catalogue.of["album"].nodes
    album, artist = catalogue.owners("song", "album"), catalogue.owners("album", "artist")
    catalogue.link("belongs_to_album", songs, album)
    catalogue.link("performed_by", songs, artist[album - albums[0]])


def _add_bridges(catalogue: Catalogue) -> None:
    """Relations with just two links, which are the only ways into the remote communities."""
    relations, songs = catalogue.of["relation"], catalogue.of["song"]
    remote = np.repeat(np.flatnonzero(catalogue.is_remote), BRIDGES)
    bridges = np.arange(len(remote))  # the first relations, which lie in the largest community
    relations.popularity[bridges] = 0
    for side in (remote, remote - 1):
        catalogue.link("has_relation", songs.pick(side, catalogue.random), relations.nodes[bridges])


def _add_tags(catalogue: Catalogue, edges: int) -> None:
    for type_ in ("genre", "emotion", "relation"):
        tags = catalogue.of[type_].nodes[catalogue.of[type_].popularity > 0]
        catalogue.link(f"has_{type_}", catalogue.partners(tags, "song"), tags)
    spare = edges - len(catalogue.pairs)
    quotas = np.diff(np.round(np.cumsum([0, *SPARE_EDGES.values()]) * spare)).astype(int)
    for (src_type, type_, dst_type), quota in zip(SPARE_EDGES, quotas, strict=True):
        while quota > 0:
            src = catalogue.random.choice(catalogue.of[src_type].nodes, 2 * quota + 16)
            quota -= catalogue.link(type_, src, catalogue.partners(src, dst_type, STRAYING), quota)


def _tables(catalogue: Catalogue) -> tuple[pa.Table, pa.Table]:
    random, tables = catalogue.random, []
    released = np.datetime64("2024-12-31") - random.integers(0, 25_000, catalogue.size)
    songs, albums = catalogue.edges["belongs_to_album"][0]
    released[songs] = released[albums]
    for type_, population in catalogue.of.items():
        count = len(population.nodes)
        # Shuffled, so that an id gives away neither a community nor a bridge.
        numbers = pa.array(random.permutation(count)).cast(pa.string())
        undated = np.full(count, type_ not in ("song", "album"))
        columns = {
            "id": pc.binary_join_element_wise(type_, numbers, ":"),
            "type": pa.repeat(type_, count),
            "name": make_names(type_, count, random),
            "release_date": pa.array(released[population.nodes], mask=undated).cast(pa.string()),
        }
        tables.append(pa.table(columns))
    nodes, links = pa.concat_tables(tables), []
    for type_, batches in catalogue.edges.items():
        src, dst = (nodes["id"].take(ends) for ends in np.concatenate(batches, axis=1))
        links.append(pa.table({"src": src, "dst": dst, "type": pa.repeat(type_, len(src))}))
    return pa.concat_tables(links), nodes
