"""Gather runs of an array, such as the edges of the rows that a layer does not skip."""

import torch
from numba import prange
from torch import Tensor

from musigain.kernels.simd.threads import threaded
from musigain_labels.execution.jit import Array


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
