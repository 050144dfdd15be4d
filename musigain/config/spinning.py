"""Keep idle threads from spinning on cores that other work needs.

Between two operations an OpenMP thread spins for some milliseconds before it sleeps. A training step
is thousands of small operations. When another process takes one thread's core, the others spin
through each of them, and training takes tens of times as long.

This module imports nothing heavy, since it must run before OpenMP and OpenBLAS are loaded.
"""

import os
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

# Each library reads these once, when it is loaded. See benchmarks/contention.py.
SHORT_SPINS = {
    "OMP_WAIT_POLICY": "passive",
    # GNU OpenMP still spins this often, or waking it would slow a quiet machine by a tenth.
    "GOMP_SPINCOUNT": "1000",
    "OPENBLAS_THREAD_TIMEOUT": "16",  # log2 of the clock cycles
}

_came_too_late = False


def shorten_spins() -> None:
    """Set the variables, unless the user has chosen how threads wait."""
    global _came_too_late
    if not SHORT_SPINS.keys() & os.environ.keys():
        os.environ.update(SHORT_SPINS)
        _came_too_late = "torch" in sys.modules


@contextmanager
def short_spins() -> Iterator[None]:
    """Shorten the spins inside this block, even though torch was loaded before the variables were set.

    GNU OpenMP has no call for it, but it spins only 100 times while it has more threads than the
    machine has CPUs. So a spare thread starts that many, which sleep until it ends.
    """
    with ThreadPoolExecutor(1) as spare:
        if _came_too_late:
            spare.submit(_start_idle_threads).result()
        yield


def _start_idle_threads() -> None:
    from threadpoolctl import ThreadpoolController

    for library in ThreadpoolController().select(prefix="libgomp").lib_controllers:
        gomp, count = library.dynlib, (os.cpu_count() or 1) + 1
        gomp.GOMP_parallel(gomp.omp_get_thread_num, None, count, 0)  # a region that does nothing
