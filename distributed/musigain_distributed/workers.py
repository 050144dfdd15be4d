"""Ray tasks as the `Workers` that the stages map their blocks over."""

from collections.abc import Callable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import ray

from musigain.config.hardware import Device, using
from musigain_distributed.gpus import ALL_GPUS_VISIBLE, own_gpu
from musigain_distributed.resources import wait_for
from musigain_labels.execution.runtime import Handle, Workers


@ray.remote(max_calls=0)  # by default a worker that has used a GPU is replaced after every task
def _call(cpus: int, gpus: int, function: Callable[..., Any], *args: Any) -> Any:
    # A reused worker still has the thread pools of its first task, and Ray hides no GPU from it.
    with (
        using(threads=cpus, device="cuda" if gpus else "cpu"),
        own_gpu() if gpus else nullcontext(),
    ):
        return function(*args)


@dataclass
class RayWorkers(Workers):
    """Ray reruns the task of a worker that dies, and shares arrays on a machine without copies."""

    count: int
    cpus_each: int
    gpus: int  # of all workers together
    private_folder: Path | None  # None unless Ray is embedded
    runs_torch: bool = False

    @property
    def cpus(self) -> int:
        return self.count * self.cpus_each

    @property
    def trainers(self) -> int:
        """One for each GPU, or all workers where there is none."""
        return self.gpus or self.count

    @property
    def device(self) -> Device:
        return "cuda" if self.gpus else "cpu"

    def for_torch(self) -> "RayWorkers":
        return replace(self, runs_torch=True)

    def put(self, value: object) -> Handle:
        return ray.put(value)

    def submit(self, function: Callable[..., Any], *args: Any, results: int = 1) -> list[Handle]:
        # Label kernels use one thread and no GPU, and Ray keeps such tasks off GPU nodes if it can.
        cpus, gpus = (self.cpus_each, min(1, self.gpus)) if self.runs_torch else (1, 0)
        task = _call.options(
            name=function.__name__,
            num_cpus=cpus,
            num_gpus=gpus,
            num_returns=results,
            runtime_env={"env_vars": ALL_GPUS_VISIBLE} if gpus else None,
        )
        handles = task.remote(cpus, gpus, function, *args)
        return list(handles) if results > 1 else [handles]

    def get(self, handle: Handle) -> Any:
        wait_for([handle], "a task to get its CPUs, or to end")
        return ray.get(handle)
