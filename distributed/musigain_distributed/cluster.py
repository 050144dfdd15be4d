"""Connect to a Ray cluster, or start one, and divide it among the job's workers."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from musigain.errors import InputError
from musigain_distributed.embedded import embedded_ray, environment
from musigain_labels.runtime import usable_cores

if TYPE_CHECKING:
    from musigain_distributed.tasks import RayWorkers

QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
# Ray Train notices that training is over only when it next checks on the workers.
PROMPT = {"RAY_TRAIN_HEALTH_CHECK_INTERVAL_S": "0.5"}


@contextmanager
def connect(
    workers: int, address: str | None = None, cpus_each: int | None = None
) -> Iterator["RayWorkers"]:
    """`workers` workers on the cluster at `address` or RAY_ADDRESS, or else on an embedded one.

    By default they share all of this machine's cores, but take one CPU each of a cluster.
    """
    address = address or os.environ.get("RAY_ADDRESS")
    cpus_each = cpus_each or (1 if address else max(1, usable_cores() // workers))
    needed = workers * cpus_each
    with ExitStack() as stack:
        stack.enter_context(environment(PROMPT))
        # Ray's CPUs are only a count, so more workers than cores simply share them.
        private = None if address else stack.enter_context(embedded_ray(needed, **QUIET))
        import ray

        from musigain_distributed.tasks import RayWorkers

        if address:
            try:
                stack.enter_context(ray.init(address, **QUIET))
            except (ConnectionError, ValueError) as error:
                raise InputError(f"Cannot reach a Ray cluster at {address}: {error}") from None
        resources = ray.cluster_resources()
        cpus, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
        if needed > cpus:
            raise InputError(f"{workers} workers need {needed} CPUs, but the cluster has {cpus}.")
        yield RayWorkers(workers, cpus_each, min(workers, gpus), private)
