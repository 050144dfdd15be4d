import networkx as nx
import numpy as np
import pytest
from hypothesis import given

from musigain_labels import Runtime, Threads, efficiency_labels, probe
from musigain_labels.metrics.efficiency import estimate
from musigain_labels.metrics.efficiency.reduction import reduce_graph
from musigain_labels.metrics.efficiency.sources import loss_from_draws
from musigain_labels.metrics.efficiency.sweep import sweep
from tests.labels.graphs import SHAPES, Notebook, adjacency, random_graphs, without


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

    # The rule that sampling uses must reach the same total.
    reduction = reduce_graph(adjacency(graph))
    sources = np.arange(len(reduction.mass))
    far = sweep(reduction, sources, np.ones(len(sources)), from_far_end=True)
    np.testing.assert_allclose(sum(far) + sum(reduction.inner), loss, rtol=1e-9, atol=1e-9)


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


def test_one_draw_averages_to_the_truth():
    graph = SHAPES["twins"]
    reduction = reduce_graph(adjacency(graph))
    draws = [sum(loss_from_draws(reduction, np.array([node]))) for node in graph]
    np.testing.assert_allclose(np.mean(draws, axis=0) + sum(reduction.inner), brute_force(graph))


def test_sampled_labels_are_unbiased():
    graph = adjacency(SHAPES["clustered"])
    runs = np.array([efficiency_labels(graph, 6, seed=seed).label for seed in range(1500)])
    error = runs.mean(axis=0) - efficiency_labels(graph, "all").label
    assert (np.abs(error) < 4 * runs.std(axis=0) / len(runs) ** 0.5).all()


def test_intervals_cover_the_truth_without_being_idle(large):
    exact = efficiency_labels(large, "all").label
    top = np.argsort(-exact)[:200]
    sampled = efficiency_labels(large, 512)
    score = np.abs(sampled.label - exact)[top] / sampled.stderr[top]
    assert np.mean(score < 1.96) > 0.9
    assert np.median(score) > 0.25
    assert not sampled.stderr[-6:].any()  # the small component is exact


def test_worker_count_changes_no_bit(large):
    for sources in (200, "all"):
        one, two = (efficiency_labels(large, sources, runtime=Runtime(Threads(n))) for n in (1, 2))
        assert np.array_equal(one.label, two.label)
        assert np.array_equal(one.stderr, two.stderr)


def run_and_watch(graph, sources, journal, interrupt_at=None):
    seen = []

    def progress(task, done, total):
        if task == "Sampled labels":
            seen.append(done)
            if done == interrupt_at:
                raise KeyboardInterrupt

    return efficiency_labels(graph, sources, runtime=Runtime(Threads(), progress, journal)), seen


def test_interrupted_work_resumes_and_more_sources_extend_it(large):
    journal = Notebook()
    with pytest.raises(KeyboardInterrupt):
        run_and_watch(large, 256, journal, interrupt_at=5)
    for sources, resumed_at in [(256, 5), (512, 16), (128, 0), (200, 0)]:
        labels, seen = run_and_watch(large, sources, journal)
        assert seen[0] == resumed_at
        assert np.array_equal(labels.label, efficiency_labels(large, sources).label)


def test_auto_is_exact_when_that_is_cheap(large):
    assert efficiency_labels(large).summary.startswith("Exact")


def test_auto_stops_when_settled_or_spent(large, monkeypatch):
    for name, value in {"EXACT_UP_TO": 100, "FIRST_SOURCES": 128, "MOST_SOURCES": 512}.items():
        monkeypatch.setattr(estimate, name, value)
    hubs_and_leaves = np.r_[0:2, 2000:2038]
    settled = efficiency_labels(large, settle=[hubs_and_leaves])
    assert settled.summary == "Sampled from 128 sources; the top 5% is settled."
    leaves = np.arange(1500, 2100)
    assert "512 sources, the whole budget" in efficiency_labels(large, settle=[leaves]).summary


def test_probes_estimate_the_loss_and_keep_their_sources(large):
    probes = probe(large, 64)
    loss = efficiency_labels(large, "all").label * large.nodes * (large.nodes - 1)
    assert np.median(np.abs(probes.loss.sum(axis=1).mean(axis=0) / loss - 1)) < 0.05
    again = probe(large, 64, seed=9, keep=np.where(np.arange(64)[:, None] == 5, -1, probes.sources))
    kept = np.arange(64) != 5
    assert (again.sources == probes.sources).all(axis=1).tolist() == kept.tolist()
    assert np.array_equal(again.loss[kept], probes.loss[kept])
