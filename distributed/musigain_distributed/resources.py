"""A cluster's nodes and resources, and whether a job's request fits them."""

import logging
import sys
import time
from typing import Any

import ray
from ray._private.state import state
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from musigain.errors import InputError, OutageError

log = logging.getLogger(__name__)

SECONDS_TO_FIRST_NOTICE, SECONDS_BETWEEN_NOTICES = 15, 60

Node = dict[str, Any]  # an entry of `ray.nodes()`


def _node_groups() -> tuple[str, list[tuple[float, float, int]]]:
    """A verb for messages, and for each kind of node its CPUs, its GPUs and its largest count."""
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
    """The number of GPUs to use. A request that can never be met is refused."""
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


def live_nodes(resource: str) -> list[Node]:
    return [node for node in ray.nodes() if node["Alive"] and node["Resources"].get(resource)]


def node_name(node: Node) -> str:
    host, address = node["NodeManagerHostname"], node["NodeManagerAddress"]
    return f"node {node['NodeID'][:8]} ({host}, {address})"


def run_on_nodes(nodes: list[Node], task: Any, *args: object) -> list[Any]:
    """Run a remote function once on each node. Returns the results, in the nodes' order."""
    places = [NodeAffinitySchedulingStrategy(node["NodeID"], soft=False) for node in nodes]
    references = [task.options(scheduling_strategy=place).remote(*args) for place in places]
    wait_for(references, "the nodes to answer")
    return [_result(*pair) for pair in zip(nodes, references, strict=True)]


def _result(node: Node, reference: Any) -> Any:
    try:
        return ray.get(reference)
    except ray.exceptions.RayTaskError as error:
        if isinstance(error.cause, OutageError):
            raise error.cause from None
        cause = str(error.cause).strip().splitlines()[-1]
        raise InputError(
            f"The {node_name(node)} cannot run MUSIGAIN: {cause}. Install it there."
        ) from None


def wait_for(references: list[Any], what: str) -> None:
    wait = Wait(what)
    while references and ray.wait(references, num_returns=len(references), timeout=1)[1]:
        wait.log_if_due()


class Wait:
    """Logs now and then what a job is waiting for, so that a full cluster does not look like a hang."""

    def __init__(self, what: str) -> None:
        self._what, self._next = what, time.monotonic() + SECONDS_TO_FIRST_NOTICE

    def log_if_due(self) -> None:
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
