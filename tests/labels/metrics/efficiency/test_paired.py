import networkx as nx
import numpy as np
import pytest

from musigain_labels import Runtime, efficiency_labels
from musigain_labels.metrics.efficiency.paired import paired_labels
from tests.labels.graphs import adjacency


@pytest.fixture(scope="module")
def nights():
    """Overnight, node 0 leaves, every other node's number falls by one, and a new one arrives."""
    before = nx.powerlaw_cluster_graph(800, 2, 0.3, seed=1)
    before.remove_edges_from(list(before.edges(0))[2:])
    after = nx.relabel_nodes(before.subgraph(range(1, 800)), lambda node: node - 1)
    after.add_edges_from([(799, 500), (799, 700)])
    earlier = np.append(np.arange(1, 800), -1)
    pairs = np.array([[*earlier, 0], [*range(800), -1]])
    graphs = adjacency(before), adjacency(after)
    exact = [
        np.append(efficiency_labels(g, "all").label, 0)[nodes]
        for g, nodes in zip(graphs, pairs, strict=True)
    ]
    return graphs, pairs, earlier, np.array(exact)


def test_a_small_graph_is_measured_exactly(nights):
    *problem, exact = nights
    found = paired_labels(*problem, None, 0, Runtime())
    np.testing.assert_allclose(found.label, exact, rtol=1e-9)
    assert not found.change_stderr.any()


def test_the_noise_of_two_nights_cancels(nights):
    *problem, exact = nights
    found = paired_labels(*problem, 64, 0, Runtime())
    level_error = np.abs(found.label - exact)[:, :799]
    change_error = np.abs(np.diff(found.label - exact, axis=0))[0, :799]
    assert np.mean(level_error < 2 * found.stderr[:, :799]) > 0.9
    assert change_error.mean() < level_error.mean() / 5
    assert found.change_stderr[:799].mean() < found.stderr[1, :799].mean() / 3
    assert np.mean(change_error < 2 * found.change_stderr[:799]) > 0.9
