import numpy as np
import pytest

from musigain_labels import Runtime, Threads, efficiency_labels
from musigain_labels.execution.runtime import Inline
from tests.labels.graphs import (
    SHAPES,
    Notebook,
    adjacency,
    awkward_shapes,
)

AWKWARD = awkward_shapes()
INLINE = Runtime(Inline())


def test_sampled_labels_are_unbiased():
    graph = adjacency(SHAPES["clustered"])
    runs = np.array(
        [efficiency_labels(graph, 6, seed=seed, runtime=INLINE).label for seed in range(200)]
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
    runs = [efficiency_labels(graph, 64, nodes=top, seed=seed, runtime=INLINE) for seed in range(5)]
    score = np.array([np.abs(run.label - exact)[top] / run.stderr[top] for run in runs])
    assert np.mean(score < 1.96) > 0.9
    assert score[:, :20].max() < 5


@pytest.mark.usefixtures("sampling_early", "small_blocks")
def test_worker_count_changes_no_bit(large):
    for sources in (200, "auto", "all"):
        one, two = (efficiency_labels(large, sources, runtime=Runtime(Threads(n))) for n in (1, 2))
        assert np.array_equal(one.label, two.label)
        assert np.array_equal(one.stderr, two.stderr)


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
