"""Connect to a Ray cluster, or start one, and divide it among the job's workers."""

import logging
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from musigain.errors import InputError, JobError
from musigain_distributed.embedded import embedded_ray
from musigain_labels.execution.runtime import usable_cores

if TYPE_CHECKING:
    from musigain_distributed.workers import RayWorkers

QUIET: dict[str, Any] = {"logging_level": logging.ERROR, "log_to_driver": False}
SECONDS_TO_CONNECT = 10


@contextmanager
def connect(
    workers: int, address: str | None = None, cpus_each: int | None = None, gpus: int | None = None
) -> Iterator["RayWorkers"]:
    """`workers` workers on the cluster at `address` or RAY_ADDRESS, or else on an embedded one.

    By default they share all of this machine's cores, but take one CPU each of a cluster. They take
    a GPU each, as far as the cluster has them or can scale to them.
    """
    address = address or os.environ.get("RAY_ADDRESS")
    cpus_each = cpus_each or (1 if address else max(1, usable_cores() // workers))
    with ExitStack() as stack:
        # Ray's CPUs are only a count, so more workers than cores simply share them.
        private = (
            None if address else stack.enter_context(embedded_ray(workers * cpus_each, **QUIET))
        )
        import ray

        from musigain_distributed.resources import grant
        from musigain_distributed.workers import RayWorkers

        if address:
            _join(address)
            stack.callback(ray.shutdown)
        try:
            yield RayWorkers(workers, cpus_each, grant(workers, cpus_each, gpus), private)
        except ray.exceptions.RayError as error:
            cause = error.cause if isinstance(error, ray.exceptions.RayTaskError) else error
            if isinstance(cause, InputError | OSError | MemoryError):
                raise cause from None
            if isinstance(cause, ray.exceptions.RayError):
                raise JobError(
                    f"Ray gave up: {cause}\nThe same command will resume the job."
                ) from None
            raise


def _join(address: str) -> None:
    import ray

    if "://" in address:
        raise InputError(
            f"{address} is an address for `musigain submit --address URL -- COMMAND`. On a node of the "
            "cluster, --address takes the head's HOST:PORT, or auto."
        )
    try:
        if address != "auto":  # Ray itself would retry for many minutes
            host, _, port = address.rpartition(":")
            socket.create_connection((host.strip("[]"), int(port)), SECONDS_TO_CONNECT).close()
        ray.init(address, **QUIET)
    except (OSError, ValueError, RuntimeError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"Cannot join a Ray cluster at {address}: {error}") from None
