"""What skipping costs beside the layers: Δ³, and picking out the rows that still move."""

from typing import Any

import torch
from numba import prange
from torch import Tensor

from musigain.kernels.simd.rows import Rows
from musigain.kernels.simd.threads import threaded
from musigain.kernels.simd.vectors import total
from musigain_labels.compiled import Array, i64


def third_difference(oldest: Tensor, older: Tensor, old: Tensor, new: Tensor) -> Tensor:
    """Eq. 23, for each row."""
    if not new.is_cpu:
        return plain_third_difference(oldest, older, old, new)
    squares = new.new_empty(len(new))
    rows = (Rows(h.contiguous(), h.shape[1]) for h in (oldest, older, old, new))
    _squares(*rows, squares.numpy())
    return squares.sqrt_()


def plain_third_difference(oldest: Tensor, older: Tensor, old: Tensor, new: Tensor) -> Tensor:
    return (new - oldest + 3 * (older - old)).norm(dim=1)


@threaded
def _squares(oldest: Any, older: Any, old: Any, new: Any, squares: Array) -> None:
    for index in prange(len(squares)):
        row = i64(index)
        change = new[row] - oldest[row] + 3 * (older[row] - old[row])
        squares[row] = total(change * change)


def spans(values: Tensor, start: Tensor, indptr: Tensor) -> Tensor:
    """Runs of `values` end to end. Run k is read from `start[k]`, and written at `indptr[k]`."""
    if not values.is_cpu:
        return plain_spans(values, start, indptr)
    out = values.new_empty(int(indptr[-1]), *values.shape[1:])
    _copy(values.numpy(), start.numpy(), indptr.numpy(), out.numpy())
    return out


def plain_spans(values: Tensor, start: Tensor, indptr: Tensor) -> Tensor:
    offsets = (start - indptr[:-1]).repeat_interleave(indptr.diff())
    return values[offsets + torch.arange(len(offsets), device=values.device)]


@threaded
def _copy(values: Array, start: Array, indptr: Array, out: Array) -> None:
    for run in prange(len(start)):
        for place in range(indptr[run], indptr[run + 1]):
            out[place] = values[start[run] + place - indptr[run]]
