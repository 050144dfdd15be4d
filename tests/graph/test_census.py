import numpy as np
import pytest

from musigain import Graph
from musigain.graph.census import Census

SONGS = 2000
GENRES = {
    "even": [0.125] * 8,
    "two halves": [0.5, 0.5],
    "dominant": [0.95, 0.03, 0.02],
    "overwhelming": [0.99, 0.01],
}


def catalogue(genres, is_typed=True):
    """Each song has one genre, which is a small share of its links, and four tags."""
    tags = np.random.default_rng(0).integers(200, size=(SONGS, 4))
    links = [(song, "genre", genre) for song, genre in enumerate(genres)]
    links += [(song, "tag", tag) for song, of_song in enumerate(tags) for tag in of_song]
    src, dst = [f"song:{link[0]}" for link in links], [f"{link[1]}:{link[2]}" for link in links]
    types = {"type": [link[1] for link in links]} if is_typed else {}
    nodes = {"id": src + dst, "type": [id_.partition(":")[0] for id_ in src + dst]}
    return Graph.from_tables({"src": src, "dst": dst} | types, nodes)


@pytest.mark.parametrize("is_typed", [True, False], ids=["typed edges", "typed nodes only"])
@pytest.mark.parametrize("shares", GENRES.values(), ids=GENRES)
def test_shuffled_genres_show_and_a_tenth_retagged_does_not(shares, is_typed):
    random = np.random.default_rng(1)
    genres = random.choice(len(shares), SONGS, p=shares)
    census = Census.of(catalogue(genres, is_typed))
    lines = census.losses(catalogue(random.permutation(genres), is_typed), 0.2)
    assert {"between 'genre' and 'song'" in line for line in lines} == {True}
    retagged = (genres + (np.arange(SONGS) % 10 == 0)) % len(shares)
    assert census.losses(catalogue(retagged, is_typed), 0.2) == []


def test_an_edge_list_that_is_shifted_by_a_row_shows():
    src, dst = np.random.default_rng(0).integers(500, size=(2, 3000))
    census = Census.of(Graph.from_tables({"src": src, "dst": dst}))
    shifted = Graph.from_tables({"src": src, "dst": np.roll(dst, 1)})
    (line,) = census.losses(shifted, 0.2)
    assert line.startswith(("about 97%", "about 98%", "about 99%"))
    assert census.losses(shifted, 1) == []


def test_links_that_left_with_their_nodes_are_not_held_against_those_that_remain():
    graph = catalogue(np.arange(SONGS) % 4)
    is_gone = np.zeros(len(graph), bool)
    is_gone[graph.of_types("song")[::2]] = True
    lines = Census.of(graph).losses(graph.without(is_gone), 0.2)
    assert ["fell from" in line for line in lines] == [True] * 3


def test_a_takedown_may_take_links_by_both_ends_and_a_rare_type_whole():
    src, dst = np.random.default_rng(0).integers(500, size=(2, 5000))
    graph = Graph.from_tables({"src": src, "dst": dst, "type": ["errata"] + 4999 * ["cites"]})
    census, is_gone = Census.of(graph), np.arange(len(graph)) % 8 == 0
    is_gone[graph.find([str(src[0])])] = True
    rest = graph.without(is_gone)
    assert len(rest.edges.src) < 0.78 * len(graph.edges.src)
    assert census.losses(rest, 0.2) == []
    as_many_links = graph.without(np.zeros(len(graph), bool), is_gone[graph.edges[:2],].any(axis=0))
    assert sum("fell from" in line for line in census.losses(as_many_links, 0.2)) == 2
