"""The Numba settings that every kernel shares."""

import inspect
import logging
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import numpy.typing as npt
from numba.core.caching import IndexDataCacheFile

log = logging.getLogger(__name__)

Array = npt.NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Casts inside kernels. An unsigned index needs no wrap-around check, but sums need a sign.
i64 = cast(Callable[[Any], int], np.int64)
u32 = cast(Callable[[Any], int], np.uint32)


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing and runs without the GIL.

    Reference counting is off: on the many small steps of a search it costs more than the steps.
    """
    return cached(function, error_model="numpy", forceinline=True, _nrt=False)


def cached(function: Function, **options: Any) -> Function:
    """Numba keeps the result beside the source or, if that is read-only, in the user's cache."""
    compiled = numba.njit(nogil=True, **options)(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        _say_uncached()
    else:
        # Numba watches only a kernel's own file, so an upgrade could leave old steps inlined in it.
        kept = compiled._cache
        stamp = kept._cache_file._source_stamp, _imported(function.__module__)
        kept._cache_file = _CheckedFiles(kept.cache_path, kept._impl.filename_base, stamp)
    return cast(Function, compiled)


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Each file says which kernel it holds.

    Numba lists a file before it writes it, and takes no lock. A process that is killed in between,
    or two that compile at once, could leave the list pointing at another kernel.
    """

    def save(self, key: object, data: object) -> None:
        super().save(key, (self._source_stamp, key, data))

    def load(self, key: object) -> object:
        found = super().load(key)
        return found[2] if found and found[:2] == (self._source_stamp, key) else None


@cache
def _imported(module: str) -> int:
    """A checksum of what a module's kernels may inline: constants, steps, and those steps' own."""
    found: list[object] = []
    for name, value in vars(sys.modules[module]).items():
        home = getattr(value, "__module__", None) or ""
        if isinstance(value, int | float):
            found.append((name, value))
        elif home.startswith("musigain") and home != module:
            found.append((_source(home), _imported(home)))
    return zlib.crc32(repr(found).encode())


@cache
def _source(module: str) -> int:
    return zlib.crc32(Path(inspect.getfile(sys.modules[module])).read_bytes())


@cache
def _say_uncached() -> None:
    log.warning(
        "Neither the installation nor the home folder can be written, so every run compiles its "
        "kernels anew. Set NUMBA_CACHE_DIR to a folder that lasts."
    )


def frozen(array: Array) -> Array:
    """A read-only view. Ray's shared arrays are read-only too, so one compilation serves both."""
    view = array.view()
    view.flags.writeable = False
    return view
