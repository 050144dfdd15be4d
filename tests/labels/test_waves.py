import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from musigain_labels.cuts import blocks
from musigain_labels.waves import pairs_by_distance
from tests.labels.graphs import SHAPES, adjacency, random_graphs


@pytest.mark.parametrize("removed", [[], [0, 1, 5, 299]])
@pytest.mark.parametrize("graph", [nx.barabasi_albert_graph(300, 2, seed=0), nx.path_graph(300)])
def test_distances_equal_networkx_once_nodes_are_removed(graph, removed):
    sources, rest = np.r_[0:300, 7, 7], nx.restricted_view(graph, removed, []).copy()
    lengths = [nx.shortest_path_length(rest, s).values() for s in sources if s in rest]
    found = pairs_by_distance(adjacency(graph), sources, np.array(removed, int))
    assert found.tolist() == np.bincount([d for row in lengths for d in row]).tolist()


def assert_blocks(graph):
    links, found = adjacency(graph), {}
    for a, b, block in zip(links.rows, links.indices, blocks(links), strict=True):
        found.setdefault(block, set()).update((a, b))
    assert sorted(map(sorted, found.values())) == sorted(
        map(sorted, nx.biconnected_components(graph))
    )


@pytest.mark.parametrize("shape", SHAPES)
def test_blocks_equal_networkx(shape):
    assert_blocks(SHAPES[shape])


@given(random_graphs())
def test_blocks_equal_networkx_on_random_graphs(graph):
    assert_blocks(graph)
