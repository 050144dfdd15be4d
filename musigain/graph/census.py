"""A catalogue's counts, and samples of its ids and links, against which a broken export shows."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from musigain.graph.graph import Graph, text_bytes
from musigain_labels.execution.hashing import derive_key, hash_rows
from musigain_labels.execution.jit import Array

IDS_PER_TYPE, LINKS_PER_KIND = 256, 512
FEWEST_LOST = 5  # a smaller loss is plausible, unless it is everything
UNTERMINATED = "last rows without a line break, taken as whole"  # a reason in `Graph.skipped`


@dataclass(frozen=True)
class Counts:
    features: dict[str, int]  # the nodes that have a value
    nodes: dict[str, int]
    edges: dict[str, int]
    # The edge types that mostly join nodes of one type, such as citations, and that type.
    within: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, graph: Graph) -> "Counts":
        filled = {name: int(np.isfinite(v).any(axis=1).sum()) for name, v in graph.features.items()}
        (src, dst, types), (names, codes) = graph.edges, graph.node_types
        edges, is_within = types.counts(), codes[src] == codes[dst]
        pairs = (types.codes.astype(np.int64) * len(names) + codes[src])[is_within]
        within = {}
        for pair, count in zip(*np.unique(pairs, return_counts=True), strict=True):
            edge_type, node_type = types.names[pair // len(names)], names[pair % len(names)]
            if count > edges[edge_type] / 2:
                within[edge_type] = node_type
        return cls(filled, graph.node_types.counts(), edges, within)

    def losses(self, later: "Counts", most: float) -> list[str]:
        """A line for each count that has fallen by more than the share `most`."""
        excused = self._links_excused(later)
        return [
            f"{kind} {name!r} fell from {count:,} to {new.get(name, 0):,}"
            for kind, old, new, spare in (
                ("values of the feature", self.features, later.features, {}),
                ("nodes of type", self.nodes, later.nodes, {}),
                ("edges of type", self.edges, later.edges, excused),
            )
            for name, count in old.items()
            if _is_implausible(count, new.get(name, 0) + spare.get(name, 0), most)
        ]

    def _links_excused(self, later: "Counts") -> dict[str, float]:
        """A takedown may take a rare type's few links, and takes a link within a type by either end."""
        gone = {name: 1 - later.nodes.get(name, 0) / count for name, count in self.nodes.items()}
        if max(gone.values()) <= 0:
            return {}
        return {
            name: FEWEST_LOST + count * max(0, gone.get(later.within.get(name, ""), 0))
            for name, count in self.edges.items()
        }


@dataclass(frozen=True)
class Census:
    """Small enough to keep in a model. Samples are the lowest hashes, in hexadecimal."""

    nodes: dict[str, int]
    edges: dict[str, int]
    features: dict[str, int]
    ids: dict[str, str]  # by node type
    # Models of release 0.2.0 have neither of these.
    links: dict[str, str] | None = None  # by kind: the hashes of both ends, and of the link
    is_terminated: bool = False  # whether every file is known to have ended in a line break

    @classmethod
    def of(cls, graph: Graph) -> "Census":
        counts = Counts.of(graph)
        nodes = counts.nodes
        hashes = graph.id_hash[np.lexsort((graph.id_hash, graph.node_types.codes))]
        by_type = np.split(hashes, np.cumsum(list(nodes.values()))[:-1])
        ids = {name: _to_hex(of[:IDS_PER_TYPE]) for name, of in zip(nodes, by_type, strict=True)}
        links = dict(_link_samples(graph))
        return cls(
            nodes, counts.edges, counts.features, ids, links, UNTERMINATED not in graph.skipped
        )

    @property
    def counts(self) -> Counts:
        return Counts(self.features, self.nodes, self.edges)

    def losses(self, graph: Graph, most: float) -> list[str]:
        """A line for each count, id sample and link sample of which `graph` has lost over `most`."""
        counts, ids = Counts.of(graph), np.sort(graph.id_hash)
        lines = self.counts.losses(counts, most)
        for name, count in self.nodes.items():
            share = _is_among(ids, _from_hex(self.ids[name])).mean()
            has_fallen = _is_implausible(count, counts.nodes.get(name, 0), most)
            if _is_implausible(count, share * count, most) and not has_fallen:
                lines.append(
                    f"about {1 - share:.0%} of the ids of type {name!r} are gone or changed"
                )
        links = np.sort(link_hashes(graph))
        for kind, sample in (self.links or {}).items():
            src, dst, link = _from_hex(sample).reshape(-1, 3).T
            is_lost = ~_is_among(links, link[_is_among(ids, src) & _is_among(ids, dst)])
            # Among a few links, chance alone can exceed any share.
            if is_lost.sum() >= most * len(is_lost) + FEWEST_LOST:
                lines.append(
                    f"about {is_lost.mean():.0%} of the {kind} are gone, among nodes that remain"
                )
        return lines


def link_hashes(graph: Graph) -> Array:
    """For each edge, a hash of its ends' ids and its type, which is the same in every catalogue."""
    src, dst, types = graph.edges
    of_type = hash_rows(*text_bytes(pa.array(types.names)), derive_key(1))
    return graph.id_hash[src] + graph.id_hash[dst] * (derive_key(2) | 1) + of_type[types.codes]


def _link_samples(graph: Graph) -> Iterator[tuple[str, str]]:
    (src, dst, _), hashes = graph.edges, link_hashes(graph)
    for kind, edges in _kinds_of_link(graph):
        lowest = edges[np.argsort(hashes[edges])[:LINKS_PER_KIND]]
        columns = graph.id_hash[src[lowest]], graph.id_hash[dst[lowest]], hashes[lowest]
        yield kind, _to_hex(np.column_stack(columns))


def _kinds_of_link(graph: Graph) -> Iterator[tuple[str, Array]]:
    """The edges of each type and pair of node types, under a name for messages.

    Where most songs have one genre, a shuffle keeps most links, and only the other genres show it.
    So the links of a node that holds over half of them are a kind of their own.
    """
    (src, dst, types), (names, codes) = graph.edges, graph.node_types
    shape = len(types.names), len(names), len(names)
    pair = np.minimum(codes[src], codes[dst]), np.maximum(codes[src], codes[dst])
    kind = np.ravel_multi_index((types.codes, *pair), shape)
    order = np.argsort(kind, kind="stable")
    for edges in np.split(order, np.flatnonzero(np.diff(kind[order])) + 1):
        type_, a, b = np.unravel_index(kind[edges[0]], shape)
        name = f"edges of type {types.names[type_]!r} between {names[a]!r} and {names[b]!r}"
        ends, degree = np.unique([src[edges], dst[edges]], return_counts=True)
        if len(edges) / 2 < degree.max() < len(edges):
            hub = ends[degree.argmax()]
            is_hubs, id_ = (src[edges] == hub) | (dst[edges] == hub), graph.nodes["id"][hub].as_py()
            yield f"{name} that touch {id_!r}", edges[is_hubs]
            yield f"{name} that do not touch {id_!r}", edges[~is_hubs]
        else:
            yield name, edges


def _is_implausible(before: int, after: float, most: float) -> bool:
    return before - after > most * before and (after == 0 or before - after >= FEWEST_LOST)


def _is_among(ascending: Array, hashes: Array) -> Array:
    return np.asarray(ascending.take(ascending.searchsorted(hashes), mode="clip") == hashes)


def _to_hex(hashes: Array) -> str:
    return hashes.astype("<u8").tobytes().hex()


def _from_hex(text: str) -> Array:
    return np.frombuffer(bytes.fromhex(text), "<u8")
