"""Time and peak memory, stage by stage."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import psutil

SECONDS_BETWEEN_SAMPLES = 2


def memory_in_use() -> int:
    """Of this process and all that it started."""
    total, me = 0, psutil.Process()
    for process in (me, *me.children(recursive=True)):
        with suppress(psutil.Error):
            # Only Linux divides shared pages among processes. macOS would also ask for root.
            total += process.memory_full_info().pss if psutil.LINUX else process.memory_info().rss
    return total


class Meter:
    def __init__(self) -> None:
        self.stages: dict[str, dict[str, float]] = {}

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        started, samples, ended = time.perf_counter(), [], threading.Event()

        def sample() -> None:
            while not ended.wait(SECONDS_BETWEEN_SAMPLES):
                samples.append(memory_in_use())

        threading.Thread(target=sample, daemon=True).start()
        try:
            yield
        finally:
            ended.set()
        seconds = round(time.perf_counter() - started, 2)
        self.stages[name] = {
            "seconds": seconds,
            "peak_mb": max([*samples, memory_in_use()]) // 10**6,
        }
