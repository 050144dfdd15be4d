from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from musigain_labels import Runtime, Threads, efficiency_labels, probe
from musigain_labels.execution.hashing import derive_key
from musigain_labels.execution.runtime import Inline
from musigain_labels.metrics.efficiency import estimate, regions, survey
from musigain_labels.metrics.efficiency.doubt import Ranking
from musigain_labels.metrics.efficiency.reduction import reduce_graph
from musigain_labels.metrics.efficiency.removals import sample_detours
from musigain_labels.metrics.efficiency.survey import Survey
from musigain_labels.metrics.efficiency.sweep import Rule, sweep
from tests.labels.graphs import (
    SHAPES,
    Notebook,
    adjacency,
    awkward_shapes,
    hang_ring,
    random_graphs,
    without,
)

AWKWARD = awkward_shapes()
INLINE = Runtime(Inline())


def brute_force(graph):
    def total(g):
        return nx.global_efficiency(g) * len(g) * (len(g) - 1)

    whole = total(graph)
    return np.array([whole - total(without(graph, node)) for node in graph])


def assert_exact(graph):
    loss, pairs = brute_force(graph), max(1, len(graph) * (len(graph) - 1))
    labels = efficiency_labels(adjacency(graph), "all")
    np.testing.assert_allclose(labels.label * pairs, loss, rtol=1e-9, atol=1e-9)
    harmonic = nx.harmonic_centrality(graph)
    np.testing.assert_allclose(labels.details["own"] * pairs, [2 * harmonic[v] for v in graph])
    assert not labels.stderr.any()

    # Every rule for sharing a pair between its ends must reach the same total, in either engine.
    known = Survey.of(adjacency(graph)).with_remoteness(np.arange(0, len(graph), 3))
    core, reduction = known.core, known.reduction
    everyone, ones = np.arange(len(core.profile)), np.ones(len(core.profile))
    near = sweep(core, everyone, ones, Rule.plain(core, from_far_end=False))
    np.testing.assert_allclose(sum(reduction.unfold(*near)) + sum(reduction.inner), loss, atol=1e-9)
    nodes = everyone[~core.has_twin]
    for is_long in (False, True):
        engine = replace(known, is_long=np.full(len(known.size), is_long))
        (found,) = sample_detours(engine, everyone, ones, nodes, derive_key(1))
        np.testing.assert_allclose(found.loss.sum(axis=1), near.detours[nodes], atol=1e-9)


@pytest.mark.parametrize("shape", SHAPES)
def test_exact_labels_equal_brute_force(shape):
    assert_exact(SHAPES[shape])


@given(random_graphs())
def test_exact_labels_equal_brute_force_on_random_graphs(graph):
    assert_exact(graph)


def test_trees_fold_and_twins_merge():
    assert len(reduce_graph(adjacency(SHAPES["star"])).mass) == 1
    assert sorted(reduce_graph(adjacency(SHAPES["all twins"])).mass) == [4, 6]


def test_a_detached_pair_ranks_below_the_leaves_of_a_star():
    label = efficiency_labels(adjacency(nx.disjoint_union(SHAPES["star"], nx.path_graph(2)))).label
    assert label[0] > label[1:21].max()
    assert label[1:21].min() > label[21:].max()


def test_a_long_ring_has_its_closed_form():
    nodes = 3001
    whole = 2 * nodes * sum(1 / d for d in range(1, nodes // 2 + 1))
    path = 2 * sum((nodes - 1 - d) / d for d in range(1, nodes - 1))
    label = efficiency_labels(adjacency(nx.cycle_graph(nodes)), "all").label
    np.testing.assert_allclose(label * nodes * (nodes - 1), whole - path, rtol=1e-9)


@pytest.fixture(scope="module")
def large():
    graph = nx.barabasi_albert_graph(1500, 2, seed=0)
    graph.add_edges_from((node // 3, 1500 + node) for node in range(600))
    return adjacency(nx.disjoint_union(graph, nx.path_graph(6)))


def test_lanes_agree_with_one_source_at_a_time(large, monkeypatch):
    in_lanes = efficiency_labels(large, "all")
    monkeypatch.setattr(survey, "LONG", 0)
    np.testing.assert_allclose(in_lanes.label, efficiency_labels(large, "all").label, rtol=1e-9)


def test_detours_too_long_for_the_table_are_exact():
    wheel = nx.wheel_graph(700)
    rim = 699 * 2 * sum(1 / d for d in range(1, 350))
    whole = 2 * 2 * 699 + (700 * 699 - 2 * 2 * 699) / 2
    assert efficiency_labels(adjacency(wheel)).label[0] * 700 * 699 == pytest.approx(whole - rim)


def test_only_the_nodes_asked_for_are_labelled(large):
    nodes = np.arange(3, large.nodes, 7)
    some, whole = efficiency_labels(large, nodes=nodes), efficiency_labels(large)
    np.testing.assert_allclose(some.label[nodes], whole.label[nodes], rtol=1e-12)
    assert np.isnan(np.delete(some.label, nodes)).all()


def test_one_probe_averages_to_the_truth():
    graph = SHAPES["twins"]
    probes = [probe(adjacency(graph), 1, keep=np.array([[node]])) for node in graph]
    mean = np.mean([found.loss.sum(axis=(0, 1)) for found in probes], axis=0)
    np.testing.assert_allclose(mean, brute_force(graph), rtol=1e-6)


def test_dropping_costly_lanes_changes_no_mean(large):
    known = Survey.of(large).with_remoteness(np.arange(0, 1500, 6))
    sources, nodes = np.arange(100, 1400, 100), np.flatnonzero(~known.core.has_twin)

    def total(sources, weight, luck):
        weights = np.full(len(sources), weight)
        (found,) = sample_detours(known, sources, weights, nodes, derive_key(luck))
        return found.loss.sum(axis=1)

    # Each node has two outcomes, and the larger comes once in ODDS times.
    runs = np.array([total(sources, 1, luck) for luck in range(100)])
    low, high = runs.min(axis=0), runs.max(axis=0)
    gambled = np.flatnonzero(high > low + 1e-9)
    assert len(gambled) > 1
    assert np.mean((runs > low + 1e-9)[:, gambled]) == pytest.approx(1 / regions.ODDS, abs=0.05)
    # A source that fills every lane is never too costly.
    followed = sum(total(np.full(256, source), 1 / 256, 0) for source in sources)
    np.testing.assert_allclose(low + (high - low) / regions.ODDS, followed)


def test_sampled_labels_are_unbiased():
    graph = adjacency(SHAPES["clustered"])
    runs = np.array(
        [efficiency_labels(graph, 6, seed=seed, runtime=INLINE).label for seed in range(400)]
    )
    error = runs.mean(axis=0) - efficiency_labels(graph, "all").label
    assert (np.abs(error) < 4 * runs.std(axis=0) / len(runs) ** 0.5 + 1e-12).all()


def test_intervals_cover_the_truth_without_being_idle(large):
    exact = efficiency_labels(large, "all").label
    top = np.argsort(-exact)[:200]
    sampled = efficiency_labels(large, 512)
    top = top[sampled.stderr[top] > 0]
    score = np.abs(sampled.label - exact)[top] / sampled.stderr[top]
    assert np.mean(score < 1.96) > 0.9
    assert np.median(score) > 0.25
    assert not sampled.stderr[-6:].any()  # the small component is exact


@pytest.mark.parametrize("shape", AWKWARD)
def test_errors_hold_where_a_few_nodes_carry_much(shape):
    graph = adjacency(AWKWARD[shape])
    exact = efficiency_labels(graph, "all").label
    top = np.argsort(-exact)[: graph.nodes // 10]
    runs = [efficiency_labels(graph, 64, nodes=top, seed=seed, runtime=INLINE) for seed in range(8)]
    score = np.array([np.abs(run.label - exact)[top] / run.stderr[top] for run in runs])
    assert np.mean(score < 1.96) > 0.9
    assert score[:, :20].max() < 5


@pytest.fixture
def sampling_early(monkeypatch):
    for name, value in {"EXACT_UP_TO": 100, "FIRST_SOURCES": 64, "FEWEST_SOURCES": 16}.items():
        monkeypatch.setattr(estimate, name, value)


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


@pytest.mark.usefixtures("sampling_early", "small_blocks")
def test_worker_count_changes_no_bit(large):
    for sources in (200, "auto", "all"):
        one, two = (efficiency_labels(large, sources, runtime=Runtime(Threads(n))) for n in (1, 2))
        assert np.array_equal(one.label, two.label)
        assert np.array_equal(one.stderr, two.stderr)


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr("musigain_labels.execution.tally.BLOCK_WORK", 3_000_000)
    monkeypatch.setattr("musigain_labels.metrics.efficiency.removals.BLOCK_WORK", 3_000_000)


def run_and_count(graph, sources, journal, interrupt_at=None):
    """The labels, and how many blocks of sampled detours they took."""
    blocks, last = 0, None

    def progress(task, done, total):
        nonlocal blocks, last
        blocks += task == "Sampled labels" and last == (task, done - 1, total)
        last = task, done, total
        if blocks == interrupt_at:
            raise KeyboardInterrupt

    return efficiency_labels(graph, sources, runtime=Runtime(Inline(), progress, journal)), blocks


@pytest.mark.usefixtures("sampling_early", "small_blocks")
@pytest.mark.parametrize("sources", [512, "auto"])
def test_interrupted_work_resumes(large, sources):
    journal, (whole, blocks) = Notebook(), run_and_count(large, sources, None)
    with pytest.raises(KeyboardInterrupt):
        run_and_count(large, sources, journal, interrupt_at=3)
    resumed, remaining = run_and_count(large, sources, journal)
    assert remaining == blocks - 3
    assert np.array_equal(resumed.label, whole.label)


def test_more_sources_extend_a_run(large):
    journal = Notebook()
    assert [run_and_count(large, count, journal)[1] for count in (512, 1024, 256)] == [2, 1, 0]
    extended, _ = run_and_count(large, 1024, journal)
    assert np.array_equal(extended.label, efficiency_labels(large, 1024).label)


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


def test_probes_estimate_the_loss_and_keep_their_sources(large):
    probes = probe(large, 64)
    loss = efficiency_labels(large, "all").label * large.nodes * (large.nodes - 1)
    assert np.median(np.abs(probes.loss.sum(axis=1).mean(axis=0) / loss - 1)) < 0.05
    again = probe(large, 64, seed=9, keep=np.where(np.arange(64)[:, None] == 5, -1, probes.sources))
    kept = np.arange(64) != 5
    assert (again.sources == probes.sources).all(axis=1).tolist() == kept.tolist()
    assert np.array_equal(again.loss[kept], probes.loss[kept])
