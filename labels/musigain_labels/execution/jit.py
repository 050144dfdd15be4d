"""The Numba settings that every kernel shares, and where compiled kernels are cached.

Numba checks only a kernel's own file for changes, though the kernel inlines code from others. It
also lists a new kernel before it overwrites the old one. Either could run outdated code after an
upgrade, so each version of a module is cached in a folder of its own.
"""

import hashlib
import inspect
import logging
import sys
import threading
from collections.abc import Callable
from enum import EnumType
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
import numpy.typing as npt
from filelock import BaseFileLock, FileLock
from numba.core import caching, event
from numba.extending import is_jitted

log = logging.getLogger(__name__)

Array = npt.NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Casts inside kernels. An unsigned index needs no wrap-around check, but sums need a sign.
i64 = cast(Callable[[Any], int], np.int64)
u32 = cast(Callable[[Any], int], np.uint32)

_FOLDER_PREFIX = "musigain-"
_configuring = threading.Lock()


def kernel(function: Function, **options: Any) -> Function:
    """Compile a function that allocates nothing and runs without the GIL.

    Reference counting is off, since it makes the label kernels up to three times slower. `_nrt` is
    the only switch for it, and the one that Numba's documentation of `register_jitable` gives.
    """
    return cached(function, error_model="numpy", forceinline=True, _nrt=False, **options)


def step(function: Function) -> Function:
    """A `kernel` that only kernels call. Without the code for Python's calls, it compiles sooner."""
    return kernel(function, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def cached(function: Function, **options: Any) -> Function:
    """Compile a function. It is cached in NUMBA_CACHE_DIR, beside its source, or in the home folder."""
    locators = ",".join(f"{__name__}.{cls.__name__}" for cls in (_Chosen, _BesideSource, _AtHome))
    with _configuring:  # for this function only: the user's own are cached as usual
        usual, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, locators
        try:
            return numba.njit(function, nogil=True, cache=True, **options)
        except RuntimeError:  # none of the three can be written
            _warn_uncached()
            return numba.njit(function, nogil=True, **options)
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = usual


def frozen(array: Array) -> Array:
    """A read-only view. Ray's shared arrays are read-only too, so one compilation serves both."""
    view = array.view()
    view.flags.writeable = False
    return view


class _Versioned:
    """Makes one of Numba's locators use a subfolder for each version of the function's module."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)  # type: ignore[call-arg]
        self.subfolder = _FOLDER_PREFIX + _version(function.__module__)

    def get_cache_path(self) -> str:
        return str(Path(super().get_cache_path(), self.subfolder))  # type: ignore[misc]


class _Chosen(_Versioned, caching.UserProvidedCacheLocator): ...  # type: ignore[misc]


class _BesideSource(_Versioned, caching.InTreeCacheLocator): ...  # type: ignore[misc]


class _AtHome(_Versioned, caching.UserWideCacheLocator): ...  # type: ignore[misc]


@cache
def _version(module: str) -> str:
    """A digest of all that a module's kernels can inline: its source, and what it imports."""
    source = Path(inspect.getfile(sys.modules[module])).read_bytes()
    names = vars(sys.modules[module])
    imported = [_inlined(names[name], module) for name in sorted(names) if name[:2] != "__"]
    return hashlib.sha256(repr((numba.__version__, source, imported)).encode()).hexdigest()[:16]


def _inlined(value: Any, module: str) -> object:
    """What a kernel of `module` can take from a global: a constant, a record's layout, or code."""
    if isinstance(value, int | float | str | np.generic):
        return value
    if isinstance(value, np.ndarray):
        return value.dtype, value.shape, value.tobytes()
    if isinstance(value, tuple | EnumType):
        return [_inlined(item, module) for item in value]
    if isinstance(value, type) and issubclass(value, tuple):
        return getattr(value, "_fields", None)
    home = _home(value)
    if not home.startswith("musigain") or home == module:
        return None
    if inspect.ismodule(value):  # a package's own submodules come and go with other imports
        return None if home.startswith(f"{module}.") else _version(home)
    return _version(home) if _uses_numba(home) else None


def _uses_numba(module: str) -> bool:
    values = vars(sys.modules[module]).values()
    return any(is_jitted(value) or _home(value).startswith("numba") for value in values)


def _home(value: Any) -> str:
    return value.__name__ if inspect.ismodule(value) else getattr(value, "__module__", None) or ""


class _WriteLock(event.Listener):  # type: ignore[misc]
    """Holds a cache folder while Numba writes to it: from a compilation's end to its lock's release.

    Numba takes no lock on disk. Two processes that save different signatures of a kernel could
    choose the same file, and one signature would then load the other's code.
    """

    def __init__(self) -> None:
        self.held: dict[int, BaseFileLock] = {}  # by thread

    def on_start(self, started: Any) -> None:
        pass

    def on_end(self, ended: Any) -> None:
        if lock := self.held.pop(threading.get_ident(), None):
            lock.release()
        if ended.kind == "numba:compile" and is_jitted(ended.data["dispatcher"]):
            folder = Path(ended.data["dispatcher"].stats.cache_path or "")
            if folder.name.startswith(_FOLDER_PREFIX):
                lock = self.held[threading.get_ident()] = FileLock(folder / "lock")
                lock.acquire()


_write_lock = _WriteLock()
event.register("numba:compile", _write_lock)
event.register("numba:compiler_lock", _write_lock)


@cache
def _warn_uncached() -> None:
    log.warning(
        "Neither the installation nor the home folder can be written, so every run compiles its "
        "kernels again. Set NUMBA_CACHE_DIR to a folder that lasts."
    )
