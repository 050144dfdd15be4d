import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from musigain_labels import connectivity_labels, cut_off, efficiency_labels
from musigain_labels.metrics import connectivity, eigenvectors
from tests.labels.graphs import SHAPES, adjacency, random_graphs, without


def parted_by(graph, node):
    rest = without(graph.subgraph(nx.node_connected_component(graph, node)), node)
    return len(rest) - max(map(len, nx.connected_components(rest)), default=0)


def brute_force(graph):
    def second(g):
        return np.sort(nx.normalized_laplacian_spectrum(g, weight=None))[1] if len(g) > 1 else 0

    largest = graph.subgraph(max(nx.connected_components(graph), key=len))
    label, whole = np.zeros(len(graph)), second(largest)
    for node in largest:
        label[node] = whole * (1 + parted_by(graph, node) / len(largest))
        if not parted_by(graph, node):
            label[node] -= second(without(largest, node))
    return label


@pytest.mark.parametrize("shape", SHAPES)
def test_labels_equal_the_eigenvalues(shape):
    labels = connectivity_labels(adjacency(SHAPES[shape]))
    np.testing.assert_allclose(labels.label, brute_force(SHAPES[shape]), atol=1e-9)
    assert not labels.stderr.any()


@given(random_graphs())
def test_cut_off_counts_what_leaves_the_largest_piece(graph):
    assert cut_off(adjacency(graph)).tolist() == [parted_by(graph, node) for node in graph]


@pytest.mark.parametrize("band", [0, np.inf], ids=["iterated", "factorised"])
def test_screening_finds_the_leaders_and_solves_them(monkeypatch, band):
    monkeypatch.setattr(connectivity, "MOST_SOLVES", 25)
    monkeypatch.setattr(eigenvectors, "NARROW_BAND", band)
    graph = nx.convert_node_labels_to_integers(nx.planted_partition_graph(3, 50, 0.15, 0.004, 3))
    labels, truth = connectivity_labels(adjacency(graph)), brute_force(graph)
    screened = labels.details["solution"] == "screened"
    assert screened.sum() > 100
    assert np.isnan(labels.stderr[screened]).all()
    np.testing.assert_allclose(labels.label[~screened], truth[~screened], atol=1e-9)
    assert not screened[np.argsort(-truth)[:10]].any()


@pytest.mark.parametrize("metric", [efficiency_labels, connectivity_labels])
def test_a_barbells_bridge_and_its_ends_come_first(metric):
    label = metric(adjacency(nx.barbell_graph(8, 1))).label
    assert label[7:10].min() > np.delete(label, [7, 8, 9]).max()
