"""Which GPUs a job may use, and which of them a task runs on."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

import ray

from musigain.config.hardware import cuda_fault
from musigain.errors import InputError
from musigain_distributed.resources import grant, live_nodes, node_name, run_on_nodes

log = logging.getLogger(__name__)

# Ray would give each task its GPU by changing CUDA_VISIBLE_DEVICES. CUDA reads that variable only
# once, so a reused worker would stay on its first GPU. Instead it sees all, and `own_gpu` selects.
ALL_GPUS_VISIBLE = {"RAY_EXPERIMENTAL_NOSET_CUDA_VISIBLE_DEVICES": "1"}


def usable_gpus(workers: int, cpus_each: int, gpus: int | None, needs_cuda: bool) -> int:
    """How many GPUs the job takes: `gpus`, or by default one a worker while there are enough."""
    granted = grant(workers, cpus_each, gpus)
    fault = _cuda_fault_on_nodes() if granted else "Ray finds no GPU"
    if not fault:
        return granted
    if gpus or needs_cuda:
        raise InputError(f"The job asks for a CUDA GPU, but {fault}.")
    if granted:
        log.info("Running on CPUs: %s.", fault)
    return 0


def _cuda_fault_on_nodes() -> str | None:
    """Ray also counts Apple's GPUs, and NVIDIA's beside a CPU build of torch.

    Any node with a GPU may get a task, so torch must be able to use all of them.
    """
    nodes = live_nodes("GPU")
    task = ray.remote(num_cpus=0, runtime_env={"env_vars": ALL_GPUS_VISIBLE})(cuda_fault)
    for node, fault in zip(nodes, run_on_nodes(nodes, task), strict=True):
        if fault:
            return f"{fault} on {node_name(node)}"
    return None


@contextmanager
def own_gpu() -> Iterator[None]:
    """Make the GPU that Ray gave this task the current one."""
    import torch

    (gpu,), visible = ray.get_gpu_ids(), os.environ.get("CUDA_VISIBLE_DEVICES")
    # Ray names a GPU as CUDA_VISIBLE_DEVICES does, but torch by its place in that list.
    torch.cuda.set_device(visible.split(",").index(str(gpu)) if visible else int(gpu))
    try:
        yield
    finally:
        torch.cuda.empty_cache()  # the next task on this GPU may run in another process
