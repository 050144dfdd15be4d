import networkx as nx
import pytest

from musigain_labels.metrics.efficiency import estimate
from tests.labels.graphs import (
    adjacency,
)


@pytest.fixture(scope="module")
def large():
    graph = nx.barabasi_albert_graph(1500, 2, seed=0)
    graph.add_edges_from((node // 3, 1500 + node) for node in range(600))
    return adjacency(nx.disjoint_union(graph, nx.path_graph(6)))


@pytest.fixture
def sampling_early(monkeypatch):
    for name, value in {"EXACT_UP_TO": 100, "FIRST_SOURCES": 64, "FEWEST_SOURCES": 16}.items():
        monkeypatch.setattr(estimate, name, value)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("musigain_labels.execution.tally.BLOCK_WORK", 3_000_000)
    monkeypatch.setattr("musigain_labels.metrics.efficiency.removals.BLOCK_WORK", 3_000_000)
