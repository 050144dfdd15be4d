"""One job at a time in a folder."""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import filelock

from musigain.errors import InputError, JobError
from musigain.storage.location import Location

log = logging.getLogger(__name__)

SECONDS_BETWEEN_BEATS, SECONDS_TO_LAPSE = 2.0, 30.0

Confirm = Callable[[], None]  # raises unless the claim still holds


class BusyError(InputError):
    def __init__(self, work: Location) -> None:
        super().__init__(f"Another job is using {work}. Wait for it, or choose another --out.")


@contextmanager
def claim(work: Location) -> Iterator[Confirm]:
    """Make sure that a job's working folder can be written, and that no other job is using it."""
    try:
        (work / "claim").write(b"")
    except OSError as error:
        raise InputError(str(error)) from None
    with (_lock if work.is_local else _lease)(work) as confirm:
        yield confirm


@contextmanager
def _lock(work: Location) -> Iterator[Confirm]:
    try:
        lock = filelock.FileLock((work / "lock").path, timeout=0).acquire()
    except filelock.Timeout:
        raise BusyError(work) from None
    with lock:
        yield lambda: None


@contextmanager
def _lease(work: Location) -> Iterator[Confirm]:
    """An object store has no locks. Each job writes a lease and then looks for others, so of two jobs
    at least one sees the other. A lease that stops changing is a dead job's; no clocks are compared.
    """
    mine, ended = work / "leases" / uuid.uuid4().hex, threading.Event()
    revoked = work / "revoked" / mine.name

    def beat() -> None:
        while not ended.wait(SECONDS_BETWEEN_BEATS):
            with suppress(OSError):
                mine.write(uuid.uuid4().bytes)

    def confirm() -> None:
        if revoked.exists():
            raise JobError(
                f"This job stalled, and another took over {work}. Nothing was published."
            )

    mine.write(b"")
    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        for lease in (work / "leases").children():
            if lease.name != mine.name:
                _outlast(lease, work)
        yield confirm
    finally:
        ended.set()
        heart.join()
        mine.delete()


def _outlast(lease: Location, work: Location) -> None:
    log.info("Another job has used %s. Checking whether it is still alive ...", work)
    with suppress(FileNotFoundError):
        first, deadline = lease.read(), time.monotonic() + SECONDS_TO_LAPSE
        while time.monotonic() < deadline:
            time.sleep(SECONDS_BETWEEN_BEATS / 4)
            if lease.read() != first:
                raise BusyError(work)
        (work / "revoked" / lease.name).write(b"")
        lease.delete()
