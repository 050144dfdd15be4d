import networkx as nx
import numpy as np
import pytest

from musigain_labels import Runtime, efficiency_labels
from musigain_labels.execution.runtime import Inline
from musigain_labels.metrics.efficiency import estimate
from musigain_labels.metrics.efficiency.doubt import Ranking
from musigain_labels.metrics.efficiency.survey import Survey
from tests.labels.graphs import (
    adjacency,
    hang_ring,
)

INLINE = Runtime(Inline())


@pytest.mark.usefixtures("sampling_early")
@pytest.mark.parametrize("anchors", [[0], [0, 1]])
def test_a_settled_leader_is_right_though_its_remote_piece_is_never_drawn(anchors):
    graph = nx.random_regular_graph(4, 2500, seed=1)
    graph.add_edges_from((2, 2500 + leaf) for leaf in range(2 if len(anchors) > 1 else 8))
    graph, targets = adjacency(hang_ring(graph, anchors, 6)), np.r_[0, 2:21]
    exact = efficiency_labels(graph, "all", nodes=targets).label[targets]
    for seed in range(8):
        labels = efficiency_labels(graph, nodes=targets, seed=seed, runtime=INLINE)
        assert labels.summary.startswith("Exact") or labels.summary.endswith("is settled.")
        assert labels.label[targets].argmax() == exact.argmax()


def test_doubt_counts_the_error_of_both_sides():
    ranking = Ranking(np.arange(3), np.array([10.0, 9.0, 1.0]), np.array([1.0, 0.0, 0.0]))
    assert ranking.misplaced(1) == pytest.approx(0.1587, abs=1e-4)  # one standard error apart
    assert ranking.near(1, 2).tolist() == [0, 1]


def test_auto_is_exact_when_that_is_cheap(large):
    assert efficiency_labels(large).summary.startswith("Exact")


@pytest.mark.usefixtures("sampling_early")
def test_auto_spends_more_only_where_a_place_is_in_doubt(large):
    exact, labels = efficiency_labels(large, "all").label, efficiency_labels(large)
    assert labels.summary.endswith("(64 where a node's place was sure); the top 5% is settled.")
    best, found = (set(np.argsort(-label)[:105]) for label in (exact, labels.label))
    assert best == found
    assert np.mean(labels.stderr > 0) > 0.5


@pytest.mark.usefixtures("sampling_early")
def test_auto_says_when_the_budget_ran_out(large, monkeypatch):
    monkeypatch.setattr(estimate, "_budget", lambda survey: 0)
    assert "64 sources, the whole budget; up to" in efficiency_labels(large).summary


@pytest.mark.usefixtures("sampling_early")
def test_auto_ends_soon_where_the_boundary_lies_in_a_large_tie():
    graph, stages = nx.empty_graph(1), []
    for petal in range(400):
        nx.add_cycle(graph, [0, *range(len(graph), len(graph) + 3 + petal % 3)])
    runtime = Runtime(Inline(), lambda task, done, total: done or stages.append(task))
    efficiency_labels(adjacency(graph), seed=3, runtime=runtime)
    assert stages.count("Exact labels") <= 3
    assert stages.count("Sampled labels") <= 4


@pytest.mark.parametrize("graph", [nx.ladder_graph(10_000), nx.ring_of_cliques(4_000, 5)])
def test_auto_samples_where_a_source_is_quadratic_in_short_blocks(graph):
    def progress(task, done, total):
        assert task != "Exact labels"
        if task == "Sampled labels":
            raise InterruptedError(total)

    with pytest.raises(InterruptedError) as stop:
        efficiency_labels(adjacency(graph), runtime=Runtime(Inline(), progress))
    assert stop.value.args[0] >= 32  # a block for every two sources, at least


def test_auto_is_exact_where_a_sample_would_take_as_long():
    grid = nx.convert_node_labels_to_integers(nx.grid_2d_graph(150, 150))
    assert not estimate.is_sampled(Survey.of(adjacency(grid)), "auto").any()
