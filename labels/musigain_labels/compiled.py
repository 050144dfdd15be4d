"""The Numba settings that every label kernel shares."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
import numpy.typing as npt

Array = npt.NDArray[Any]
Function = TypeVar("Function", bound=Callable[..., Any])

# Casts inside kernels. An unsigned index needs no wrap-around check, but sums need a sign.
i64 = cast(Callable[[Any], int], np.int64)
u32 = cast(Callable[[Any], int], np.uint32)


def kernel(function: Function) -> Function:
    """Compile a function that allocates nothing and runs without the GIL.

    Reference counting is off: on the many small steps of a search it costs more than the steps.
    """
    compile_ = numba.njit(cache=True, nogil=True, error_model="numpy", forceinline=True, _nrt=False)
    return cast(Function, compile_(function))


def frozen(array: Array) -> Array:
    """A read-only view. Ray's shared arrays are read-only too, so one compilation serves both."""
    view = array.view()
    view.flags.writeable = False
    return view
