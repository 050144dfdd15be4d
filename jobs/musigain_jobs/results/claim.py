"""One job at a time in a folder."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import filelock

from musigain.errors import BusyError, DiskFullError, InputError
from musigain.storage.location import Location
from musigain_jobs.results.lease import lease

Confirm = Callable[[], None]  # raises unless the claim still holds


@contextmanager
def claim(work: Location) -> Iterator[Confirm]:
    """Make sure that a job's working folder can be written, and that no other job is using it."""
    try:
        (work / "claim").write(b"")
    except DiskFullError:
        raise
    except OSError as error:
        raise InputError(str(error)) from None
    with (_lock if work.is_local else lease)(work) as confirm:
        yield confirm


@contextmanager
def _lock(work: Location) -> Iterator[Confirm]:
    try:
        lock = filelock.FileLock((work / "lock").path, timeout=0).acquire()
    except filelock.Timeout:
        raise BusyError(work) from None
    with lock:
        yield lambda: None
