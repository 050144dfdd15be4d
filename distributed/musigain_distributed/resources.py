"""What a cluster has, or can scale to, against what a job asks for."""

import logging
import sys
import time

import ray
from ray._private.state import state

from musigain.errors import InputError

log = logging.getLogger(__name__)

SECONDS_TO_FIRST_NOTICE, SECONDS_BETWEEN_NOTICES = 15, 60


def _node_groups() -> tuple[str, list[tuple[float, float, int]]]:
    """The CPUs, the GPUs and the most nodes of each kind, and how to speak of them."""
    config = state.get_cluster_config()  # only an autoscaler reports one
    if config and config.node_group_configs:
        verb = "can scale to"
        groups = [(g.resources, g.max_count) for g in config.node_group_configs]
    else:
        verb, groups = "has", [(node["Resources"], 1) for node in ray.nodes() if node["Alive"]]
    return verb, [
        (r.get("CPU", 0), r.get("GPU", 0), sys.maxsize if n < 0 else n) for r, n in groups
    ]


def grant(workers: int, cpus_each: int, gpus: int | None) -> int:
    """The number of GPUs to use. A request that could only wait for ever is refused."""
    verb, groups = _node_groups()
    room = sum(int(cpus // cpus_each) * nodes for cpus, _, nodes in groups)
    gpu_room = sum(int(min(cards, cpus // cpus_each)) * nodes for cpus, cards, nodes in groups)
    if workers > room:
        total = sum(cpus * nodes for cpus, _, nodes in groups)
        raise InputError(
            f"{workers} workers need {workers * cpus_each} CPUs, but the cluster {verb} {total:g}, with "
            f"room for {room} workers of {cpus_each} CPU(s). Ask for fewer, or add nodes."
        )
    if gpus is not None and gpus > gpu_room:
        raise InputError(
            f"The job needs {gpus} GPU(s), with {cpus_each} CPU(s) each, but the cluster {verb} {gpu_room}."
        )
    return min(workers, gpu_room) if gpus is None else gpus


class Wait:
    """Says now and then what a job is waiting for, so that a full cluster never looks like a hang."""

    def __init__(self, what: str) -> None:
        self._what, self._next = what, time.monotonic() + SECONDS_TO_FIRST_NOTICE

    def goes_on(self) -> None:
        if time.monotonic() < self._next:
            return
        self._next = time.monotonic() + SECONDS_BETWEEN_NOTICES
        total, free = ray.cluster_resources(), ray.available_resources()
        counts = (
            f"{free.get(name, 0):g} of {total[name]:g} {name}s"
            for name in ("CPU", "GPU")
            if name in total
        )
        log.info(
            "Waiting for %s. Free in the cluster: %s.", self._what, ", ".join(counts) or "nothing"
        )
