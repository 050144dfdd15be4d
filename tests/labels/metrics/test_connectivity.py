import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from scipy.sparse import csgraph
from threadpoolctl import threadpool_limits

from musigain_labels import Runtime, connectivity_labels, cut_off, efficiency_labels
from musigain_labels.metrics import connectivity, eigenvectors, low_rank
from musigain_labels.ranks import rank
from tests.labels.graphs import SHAPES, Notebook, adjacency, random_graphs, without


def parted_by(graph, node):
    rest = without(graph.subgraph(nx.node_connected_component(graph, node)), node)
    return len(rest) - max(map(len, nx.connected_components(rest)), default=0)


@threadpool_limits.wrap(1)
def brute_force(graph):
    def second(links):
        return np.linalg.eigvalsh(csgraph.laplacian(links, normed=True))[1] if len(links) > 1 else 0

    label, components = np.zeros(len(graph)), list(nx.connected_components(graph))
    size = max(map(len, components))
    for nodes in (list(nodes) for nodes in components if len(nodes) == size):
        links = nx.to_numpy_array(graph, nodes, weight=None)
        label[nodes] = second(links)
        for place, node in enumerate(nodes):
            rest = np.delete(np.delete(links, place, 0), place, 1)
            pieces = np.bincount(csgraph.connected_components(rest)[1])
            if len(pieces) > 1:
                label[node] *= 1 + (len(rest) - pieces.max()) / size
            else:
                label[node] -= second(rest)
    return label


def numbered(graph):
    return nx.convert_node_labels_to_integers(graph)


@pytest.fixture
def as_if_large(monkeypatch):
    monkeypatch.setattr(connectivity, "EXACT_NODES", 0)
    monkeypatch.setattr(connectivity, "MOST_SOLVES", 25)


@pytest.mark.parametrize("shape", SHAPES)
def test_labels_equal_the_eigenvalues(shape):
    labels = connectivity_labels(adjacency(SHAPES[shape]))
    np.testing.assert_allclose(labels.label, brute_force(SHAPES[shape]), atol=1e-12)
    assert not labels.stderr.any()


@given(random_graphs())
def test_random_graphs_labels_equal_the_eigenvalues(graph):
    label = connectivity_labels(adjacency(graph)).label
    np.testing.assert_allclose(label, brute_force(graph), atol=1e-12)


def test_ranks_are_those_of_brute_force_in_many_blocks_and_with_hubs(monkeypatch):
    monkeypatch.setattr(connectivity, "MOST_SOLVES", 4)
    monkeypatch.setattr(connectivity, "BLOCK_WORK", 1e5)
    monkeypatch.setattr(low_rank, "HUB_DEGREE", 20)
    graph = nx.powerlaw_cluster_graph(140, 2, 0.5, seed=1)
    assert (adjacency(graph).degree[cut_off(adjacency(graph)) == 0] > 20).any()
    label, truth = connectivity_labels(adjacency(graph)).label, brute_force(graph)
    assert rank(label).tolist() == rank(truth).tolist()


def test_every_largest_component_is_labelled_and_copies_tie():
    kite = nx.krackhardt_kite_graph()
    backwards = nx.Graph(list(kite.edges)[::-1])
    graph = nx.disjoint_union_all([kite, nx.cycle_graph(10), nx.path_graph(9), backwards, kite])
    label = connectivity_labels(adjacency(graph)).label
    np.testing.assert_allclose(label, brute_force(graph), atol=1e-12)
    assert sorted(label[:10]) == sorted(label[29:39]) == sorted(label[39:])


SYMMETRIC = {  # and how many kinds of node each has
    "cycle": (nx.cycle_graph(300), 1),
    "ring of cliques": (nx.ring_of_cliques(40, 5), 2),
    "torus": (nx.grid_2d_graph(14, 14, periodic=True), 1),
    "hypercube": (nx.hypercube_graph(8), 1),
    "windmill": (nx.windmill_graph(70, 3), 2),
    "two hubs": (nx.complete_bipartite_graph(2, 150), 2),
}


@pytest.mark.parametrize("is_large", [False, True], ids=["exact", "screened"])
@pytest.mark.parametrize("name", SYMMETRIC)
def test_symmetric_nodes_tie(request, name, is_large):
    if is_large:
        request.getfixturevalue("as_if_large")
    graph, kinds = SYMMETRIC[name]
    ours = adjacency(numbered(graph))
    ranks = rank(connectivity_labels(ours).label)
    assert len(set(zip(ours.degree, ranks, strict=True))) == kinds


@given(random_graphs())
def test_cut_off_counts_what_leaves_the_largest_piece(graph):
    assert cut_off(adjacency(graph)).tolist() == [parted_by(graph, node) for node in graph]


@pytest.mark.parametrize("band", [0, np.inf], ids=["iterated", "factorised"])
@pytest.mark.usefixtures("as_if_large")
def test_screening_solves_the_leaders_and_ranks_the_others_in_tiers(monkeypatch, band):
    monkeypatch.setattr(eigenvectors, "NARROW_BAND", band)
    graph = numbered(nx.planted_partition_graph(3, 50, 0.15, 0.004, 3))
    labels, truth = connectivity_labels(adjacency(graph)), brute_force(graph)
    screened = labels.details["solution"] == "screened"
    assert screened.sum() > 100
    assert np.isnan(labels.stderr[screened]).all()
    np.testing.assert_allclose(labels.label[~screened], truth[~screened], atol=1e-9)
    assert not screened[np.argsort(-truth)[:10]].any()
    assert len(set(labels.label[screened])) < 20
    ratio = labels.label[screened] / truth[screened]
    assert np.mean((ratio > 0.5) & (ratio < 2)) > 0.9


@pytest.mark.usefixtures("as_if_large")
def test_screening_resumes_from_its_journal(monkeypatch):
    graph, runtime = adjacency(SHAPES["clustered"]), Runtime(journal=Notebook())
    label = connectivity_labels(graph, runtime=runtime).label
    monkeypatch.delattr(eigenvectors, "_solve")
    np.testing.assert_array_equal(connectivity_labels(graph, runtime=runtime).label, label)


@pytest.mark.parametrize("metric", [efficiency_labels, connectivity_labels])
def test_a_barbells_bridge_and_its_ends_come_first(metric):
    label = metric(adjacency(nx.barbell_graph(8, 1))).label
    assert label[7:10].min() > np.delete(label, [7, 8, 9]).max()
