"""End the process within seconds of Ctrl-C or SIGTERM, whatever it is doing.

Python raises KeyboardInterrupt only between two steps of the main thread, and on its way out it
waits for every other thread. Compiled code can hold up either for minutes.
"""

import os
import signal
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Thread
from typing import NoReturn

from musigain_jobs.exit_status import INTERRUPTED, describe_failure

SECONDS_TO_UNWIND, SECONDS_FOR_CLEANUPS = 3.5, 0.5

_cleanups: list[Callable[[], None]] = []


@contextmanager
def interruptible() -> Iterator[None]:
    """Wraps the whole process. SIGTERM then acts as Ctrl-C, and both have a deadline."""
    signals, wakeup = os.pipe()
    os.set_blocking(wakeup, False)
    signal.set_wakeup_fd(wakeup)  # written at once, even while the main thread is in compiled code
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    Thread(target=_enforce_deadline, args=[signals], daemon=True).start()
    try:
        yield
    except SystemExit as ended:
        if ended.code == INTERRUPTED:
            _exit_now()
        raise


@contextmanager
def on_forced_exit(cleanup: Callable[[], None]) -> Iterator[None]:
    """Run `cleanup` if the deadline passes inside this block, whose `finally` then never runs."""
    _cleanups.append(cleanup)
    try:
        yield
    finally:
        _cleanups.remove(cleanup)


def _enforce_deadline(signals: int) -> None:
    while os.read(signals, 1)[0] not in (signal.SIGINT, signal.SIGTERM):
        pass
    time.sleep(SECONDS_TO_UNWIND)
    threads = [Thread(target=cleanup, daemon=True) for cleanup in _cleanups]
    deadline = time.monotonic() + SECONDS_FOR_CLEANUPS
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join(deadline - time.monotonic())
    with suppress(OSError):  # whoever read the output may have been interrupted too
        print(describe_failure(KeyboardInterrupt()).message, file=sys.stderr)
    _exit_now()


def _exit_now() -> NoReturn:
    """Without waiting for other threads. Files are written whole, so none is left damaged."""
    import psutil

    for child in psutil.Process().children(recursive=True):  # such as METIS, or an embedded Ray
        with suppress(psutil.Error):
            child.kill()
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(INTERRUPTED)
