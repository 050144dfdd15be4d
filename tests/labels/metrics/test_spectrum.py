import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from musigain_labels import spectrum_labels
from musigain_labels.metrics import spectrum
from tests.labels.graphs import SHAPES, adjacency, random_graphs, without


def brute_force(graph, order):
    def weighted_spectrum(g):
        values = nx.normalized_laplacian_spectrum(g, weight=None) if len(g) else np.zeros(0)
        return ((1 - values) ** order).sum()

    whole = weighted_spectrum(graph)
    return [weighted_spectrum(without(graph, v)) - whole if graph[v] else 0 for v in graph]


@pytest.mark.parametrize("order", [1, 4])
@pytest.mark.parametrize("shape", SHAPES)
def test_labels_equal_the_eigenvalues(shape, order):
    labels = spectrum_labels(adjacency(SHAPES[shape]), order)
    np.testing.assert_allclose(labels.label, brute_force(SHAPES[shape], order), atol=1e-9)


@given(random_graphs(), st.integers(0, 6))
def test_any_number_of_hubs_gives_the_same_labels(graph, hubs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(spectrum, "_count_hubs", lambda graph: min(hubs, graph.nodes))
        labels = spectrum_labels(adjacency(graph))
    np.testing.assert_allclose(labels.label, brute_force(graph, 4), atol=1e-9)


def test_a_huge_hub_is_not_squared():
    label = spectrum_labels(adjacency(nx.star_graph(200_000))).label
    assert label[0] == pytest.approx(200_000 - 2)
    assert np.abs(label[1:]).max() < 1e-9
