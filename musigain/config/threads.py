"""The sizes of the thread pools of torch, Arrow, OpenMP and BLAS. Numba's kernels follow torch's.

A library that is already loaded is told by a call. One that is loaded later reads the environment.
"""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import NamedTuple

from threadpoolctl import ThreadpoolController

from musigain.config.environment import environment
from musigain_labels.execution.runtime import usable_cores

POOL_SIZES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")


class _Pool(NamedTuple):
    size: int
    resize: Callable[[int], object]


def _loaded_pools() -> dict[str, _Pool]:
    pools = {}
    if torch := sys.modules.get("torch"):
        pools["torch"] = _Pool(torch.get_num_threads(), torch.set_num_threads)
    if arrow := sys.modules.get("pyarrow"):
        pools["arrow"] = _Pool(arrow.cpu_count(), arrow.set_cpu_count)
    for library in ThreadpoolController().lib_controllers:
        pools[library.filepath] = _Pool(library.num_threads, library.set_num_threads)
    return pools


@cache
def respect_cpu_quota() -> None:
    """Shrink every pool to a container's CPU quota, which the libraries do not look at."""
    cores = usable_cores()
    if cores == os.cpu_count():
        return
    os.environ.setdefault("OMP_NUM_THREADS", str(cores))
    for pool in _loaded_pools().values():
        pool.resize(min(pool.size, cores))


@contextmanager
def limit_threads(count: int) -> Iterator[None]:
    """Give every pool `count` threads, or as many as there are usable cores if that is fewer."""
    before, cores_before = _loaded_pools(), usable_cores()
    with environment({"LOKY_MAX_CPU_COUNT": str(count)}):  # joblib's cap on `usable_cores`
        cores = usable_cores()
        try:
            with environment(dict.fromkeys(POOL_SIZES, str(cores))):
                for pool in before.values():
                    pool.resize(cores)
                yield
        finally:
            for name, pool in _loaded_pools().items():
                pool.resize(before[name].size if name in before else cores_before)
