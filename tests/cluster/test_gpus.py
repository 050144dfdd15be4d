"""Nodes that claim to have GPUs, which Ray takes on trust."""

import os
from contextlib import contextmanager

import pytest
import ray

from musigain import InputError
from musigain.config.environment import environment
from musigain_distributed.cluster import connect
from tests.jobs.command_line import wait_until

pytestmark = pytest.mark.system

# Like CUDA, it reads which GPUs are visible only once.
TORCH_WITH_CUDA = """
import os

class Tensor: ...

class cuda:
    visible, current = os.environ["CUDA_VISIBLE_DEVICES"].split(","), 0
    is_available = empty_cache = lambda: True

    def set_device(index):
        cuda.current = index

get_num_threads = set_num_threads = lambda *count: 1
"""


@contextmanager
def gpu_node(cluster, gpus, **variables):
    with environment(variables):
        node = cluster.add_node(num_gpus=gpus)
    try:
        yield node
    finally:
        cluster.remove_node(node)
        with connect(1, cluster.address, gpus=0):
            wait_until(lambda: "GPU" not in ray.cluster_resources(), 60)


def test_gpus_that_torch_cannot_use_are_left_alone(cluster):
    with gpu_node(cluster, 1, CUDA_VISIBLE_DEVICES="no-such-gpu"):
        with connect(2, cluster.address) as workers:
            assert (workers.gpus, workers.trainers) == (0, 2)
        with (
            pytest.raises(InputError, match=r"asks for a CUDA GPU, but torch .* on node"),
            connect(2, cluster.address, device="cuda"),
        ):
            pass


def test_labels_keep_off_a_gpu_node_and_a_reused_worker_takes_its_own_gpu(cluster, tmp_path):
    def node_id():
        return ray.get_runtime_context().get_node_id()

    def gpu_given_and_used():
        from torch import cuda

        return os.getpid(), *ray.get_gpu_ids(), cuda.visible[cuda.current]

    (tmp_path / "torch.py").write_text(TORCH_WITH_CUDA)
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    with gpu_node(cluster, 2, PYTHONPATH=path, CUDA_VISIBLE_DEVICES="5,3") as node:
        with connect(2, cluster.address, device="cpu") as workers:
            assert workers.gpus == 0
        with connect(2, cluster.address) as workers:
            assert workers.get(*workers.submit(node_id)) != node.node_id
            first = workers.get(*workers.for_torch().submit(gpu_given_and_used))
            wait_until(lambda: ray.available_resources().get("GPU") == 2, 60)
            assert ray.util.placement_group([{"GPU": 1}]).wait(60)  # it takes the first GPU
            second = workers.get(*workers.for_torch().submit(gpu_given_and_used))
    assert (first, second) == ((first[0], "5", "5"), (first[0], "3", "3"))
