"""Δ³ of a node's last four embeddings, which decides whether it skips the remaining layers."""

from typing import Any

from numba import prange
from torch import Tensor

from musigain.kernels.simd.rows import Rows
from musigain.kernels.simd.threads import threaded
from musigain.kernels.simd.vectors import total
from musigain_labels.execution.jit import Array, i64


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
