"""Run a kernel on as many threads as torch is allowed."""

from collections.abc import Callable
from contextlib import nullcontext
from functools import wraps
from threading import Lock
from typing import Any

import numba
import torch

from musigain_labels.execution.jit import cached

# Without OpenMP or TBB, as on macOS, Numba aborts the process if two threads run kernels at once.
_WORKQUEUE = Lock()


def threaded(function: Callable[..., None]) -> Callable[..., None]:
    """Compile a function whose `prange` runs over chunks that each own what they write."""
    compiled = cached(function, parallel=True)

    @wraps(function)
    def run(*args: Any) -> None:
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        with _WORKQUEUE if numba.threading_layer() == "workqueue" else nullcontext():
            compiled(*args)
        if torch.get_num_threads() != threads:  # Numba's start-up resets the OpenMP pool they share
            torch.set_num_threads(threads)

    return run
