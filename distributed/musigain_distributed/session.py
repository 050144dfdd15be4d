"""Start and end this process's session with Ray, whether Ray is embedded or a cluster."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from musigain.config.environment import environment

MOST_MEMORY_RETRIES = 3  # of a task that Ray kills for lack of memory; Ray's default is no limit


def start_session(address: str, **options: Any) -> None:
    import ray

    with _own_sigterm_handler(), environment({"RAY_task_oom_retries": str(MOST_MEMORY_RETRIES)}):
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **options)


def end_session() -> None:
    import ray

    with _own_sigterm_handler():
        ray.shutdown()


@contextmanager
def _own_sigterm_handler() -> Iterator[None]:
    """Put our handler back. Ray's would exit with status 15, and print a stack trace."""
    handler, was_signalled = signal.getsignal(signal.SIGTERM), False
    try:
        yield
    except SystemExit as ended:
        was_signalled = ended.code == signal.SIGTERM
        raise
    finally:
        if threading.current_thread() is threading.main_thread():
            signal.signal(signal.SIGTERM, handler)
        if was_signalled:
            signal.raise_signal(signal.SIGTERM)
