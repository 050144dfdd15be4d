"""A lock for object stores, which have none.

Each job writes a lease and then looks for other leases, so of two jobs at least one sees the other.
If both do, the lease whose name sorts first wins. A job keeps rewriting its lease, and one that
stops changing belongs to a dead job. No clocks are compared.
"""

import logging
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from musigain.errors import BusyError, JobError, OutageError
from musigain.storage.location import Location

log = logging.getLogger(__name__)

SECONDS_BETWEEN_BEATS, SECONDS_TO_LAPSE = 2.0, 30.0
WAITING, HOLDING = b"waiting ", b"holding "  # how a lease begins


@contextmanager
def lease(work: Location) -> Iterator[Callable[[], None]]:
    """Yields a function that raises if another job has since taken this one for dead."""
    mine, holding, ended = work / "leases" / uuid.uuid4().hex, threading.Event(), threading.Event()

    def renew() -> None:
        mine.write(HOLDING if holding.is_set() else WAITING, uuid.uuid4().bytes)

    def beat() -> None:
        while not ended.wait(SECONDS_BETWEEN_BEATS):
            with suppress(OSError, OutageError):
                renew()

    def confirm() -> None:
        if (work / "revoked" / mine.name).exists():
            raise JobError(
                f"This job stalled, and another took over {work}. Nothing was published."
            )

    heart = threading.Thread(target=beat, daemon=True)
    heart.start()
    try:
        renew()
        for other in (work / "leases").children():
            if other.name != mine.name:
                _wait_for(other, work, gives_way=other.name > mine.name)
        holding.set()
        yield confirm
    finally:
        ended.set()
        heart.join()
        with suppress(OutageError):  # it will lapse, and the job's own outcome matters more
            mine.delete()


def _wait_for(other: Location, work: Location, gives_way: bool) -> None:
    """Return once the other job has withdrawn or is dead. It `gives_way` only while it waits too."""
    log.info("Another job has used %s. Checking whether it is still alive ...", work)
    with suppress(FileNotFoundError):
        seen, deadline = other.read(), time.monotonic() + SECONDS_TO_LAPSE
        while time.monotonic() < deadline:
            time.sleep(SECONDS_BETWEEN_BEATS / 4)
            if (content := other.read()) != seen:
                if not (gives_way and content.startswith(WAITING)):
                    raise BusyError(work)
                seen, deadline = content, time.monotonic() + SECONDS_TO_LAPSE
        (work / "revoked" / other.name).write(b"")
        other.delete()
