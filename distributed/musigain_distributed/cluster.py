"""Connect to a Ray cluster, or start one, and divide it among the job's workers."""

import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from musigain.config.hardware import Device, chosen_device
from musigain.errors import InputError, JobError
from musigain_distributed.embedded import embedded_ray
from musigain_distributed.session import end_session, start_session
from musigain_labels.execution.runtime import usable_cores

if TYPE_CHECKING:
    from musigain_distributed.workers import RayWorkers

SECONDS_TO_CONNECT = 10


@contextmanager
def connect(
    workers: int,
    address: str | None = None,
    cpus_each: int | None = None,
    gpus: int | None = None,
    *,
    threads: int | None = None,
    device: Device | None = None,
) -> Iterator["RayWorkers"]:
    """`workers` workers on the cluster at `address` or RAY_ADDRESS, or else on an embedded one.

    Unless `cpus_each` is given, embedded workers share `threads` cores (by default, all), and a
    cluster's take `threads` CPUs each (by default, one). Unless `gpus` is given or the `device` is
    cpu, each takes a GPU while there are enough. The default device is that of `musigain.using`.
    """
    address, device = address or os.environ.get("RAY_ADDRESS"), device or chosen_device()
    if address:
        cpus_each = cpus_each or threads or 1
    else:
        cores = usable_cores()
        cpus_each = cpus_each or max(1, min(threads or cores, cores) // workers)
    with ExitStack() as stack:
        # Ray's CPUs are only a count, so more workers than cores simply share them.
        private = None if address else stack.enter_context(embedded_ray(workers * cpus_each))
        from musigain_distributed.gpus import usable_gpus
        from musigain_distributed.workers import RayWorkers

        if address:
            _join(address)
            stack.callback(end_session)
        with _plain_errors():
            gpus = usable_gpus(workers, cpus_each, 0 if device == "cpu" else gpus, device == "cuda")
            yield RayWorkers(workers, cpus_each, gpus, private)


@contextmanager
def _plain_errors() -> Iterator[None]:
    """Raise a task's expected error as itself, and Ray's own failures as a `JobError`."""
    from ray.exceptions import OutOfMemoryError, RayError, RayTaskError

    try:
        yield
    except RayError as error:
        cause = error.cause if isinstance(error, RayTaskError) else error
        if isinstance(cause, InputError | JobError | OSError | MemoryError):
            raise cause from None
        if isinstance(cause, OutOfMemoryError):
            raise JobError(
                "A node ran out of memory, and Ray killed a task each time it was tried. Use fewer "
                "workers on a node, larger nodes or, for scoring, more cluster.partitions. Finished "
                f"work is kept. Ray says: {str(cause).splitlines()[0]}"
            ) from None
        if isinstance(cause, RayError):
            raise JobError(f"Ray gave up: {cause}\nThe same command will resume the job.") from None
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
        start_session(address)
    except (OSError, ValueError, RuntimeError, ray.exceptions.AuthenticationError) as error:
        raise InputError(f"Cannot join a Ray cluster at {address}: {error}") from None
