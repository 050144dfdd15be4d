"""The stages on one shared embedded Ray, against the same stages in this process."""

from dataclasses import replace

import numpy as np
import pytest

import musigain
from musigain_distributed.cluster import connect
from musigain_labels import Runtime, Threads
from musigain_labels.execution.runtime import usable_cores
from tests.samples import in_id_order

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def on_ray():
    with connect(2) as workers:
        yield Runtime(workers)


@pytest.mark.parametrize(
    "options",
    [{"sources": "all"}, {"sources": 100}, {"metric": "spectrum"}, {"metric": "connectivity"}],
    ids=str,
)
def test_labels_equal_those_of_one_thread(graph, on_ray, options):
    alone = musigain.label(graph, runtime=Runtime(Threads(1)), **options)
    assert musigain.label(graph, runtime=on_ray, **options).equals(alone)


def test_sharded_scores_equal_those_of_one_process(graph, model, on_ray):
    sharded, alone = model.score(graph, partitions=3, runtime=on_ray), model.score(graph)
    np.testing.assert_allclose(
        in_id_order(sharded, "score"), in_id_order(alone, "score"), atol=1e-5
    )


def test_five_nodes_on_two_workers_give_five_rows(model, on_ray):
    edges = {"src": list("abcd"), "dst": list("bcde")}
    graph = musigain.Graph.from_tables(edges, {"id": list("abcde"), "type": ["song"] * 5})
    assert sorted(model.score(graph, partitions=2, runtime=on_ray)["id"].to_pylist()) == list(
        "abcde"
    )


def test_top_m_lists_reach_across_shards(graph, labels, on_ray):
    options = {"features": {"groups": "paper"}, "training": {"epochs": 1}}
    model = musigain.train(graph, labels, "song", encoder="tangnn-nai", **options)
    sharded, alone = model.score(graph, runtime=on_ray), model.score(graph)
    assert len(set(alone["score"].to_pylist())) > 100
    np.testing.assert_allclose(in_id_order(sharded, "score"), in_id_order(alone, "score"), 1e-9)


def test_a_reused_worker_has_the_threads_and_the_device_of_its_task(on_ray):
    def threads_and_device():
        import torch

        from musigain.config.hardware import chosen_device

        return torch.get_num_threads(), chosen_device()

    for cpus in (1, 2, 1):
        workers = replace(on_ray.workers, cpus_each=cpus).for_torch()
        seen = workers.get(*workers.submit(threads_and_device))
        assert seen == (min(cpus, usable_cores()), "cpu")
