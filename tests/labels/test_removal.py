import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from musigain_labels import cut_off, efficiency_labels
from musigain_labels.removal import efficiency_without, removal
from tests.labels.graphs import SHAPES, adjacency, random_graphs, without


@given(random_graphs())
def test_a_removal_agrees_with_the_labels_and_with_networkx(graph):
    ours = adjacency(graph)
    labels, before = efficiency_labels(ours, "all"), nx.floyd_warshall_numpy(graph)
    for node in graph:
        found = removal(ours, node, len(graph))
        assert len(found.cut_off) == cut_off(ours)[node]
        assert found.others_share * labels.label[node] == pytest.approx(
            labels.details["others"][node], rel=1e-5, abs=1e-12
        )
        rest = np.delete(np.arange(len(graph)), node)
        grew = nx.floyd_warshall_numpy(without(graph, node), rest) > before[np.ix_(rest, rest)]
        # A pair counts at its end nearer to the node, and those cut off are listed apart.
        to_node = before[node, rest]
        nearer_ends = rest[(grew & (to_node[:, None] <= to_node)).any(axis=1)]
        assert sorted(found.lengthened) == sorted(set(nearer_ends) - set(found.cut_off))


def test_the_link_that_matters_is_the_one_to_the_side_that_hangs_on_it():
    graph = nx.disjoint_union(nx.complete_graph(12), nx.complete_graph(4))
    graph.add_edge(0, 12)
    found = removal(adjacency(graph), 0, 100)
    assert (found.link, found.link_share) == (12, pytest.approx(1))
    assert sorted(found.cut_off) == [12, 13, 14, 15]
    assert removal(adjacency(SHAPES["star"]), 0, 100).link_share == pytest.approx(2 / 20)
    assert removal(adjacency(SHAPES["clique"]), 0, 100).link is None


def test_efficiency_without_some_nodes():
    graph = SHAPES["clustered"]
    rest = graph.subgraph(set(graph) - {0, 1, 2})
    found = efficiency_without(adjacency(graph), np.arange(60), np.arange(3))
    assert found == pytest.approx(nx.global_efficiency(rest) * 57 * 56, rel=1e-5)
