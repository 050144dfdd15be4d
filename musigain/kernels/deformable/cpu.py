"""The Numba back end. A query's points are one vector, and a token's channels another."""

import math
from typing import Any

from numba import prange
from torch import Tensor

from musigain.kernels.deformable import HEADS, POINTS
from musigain.kernels.simd.rows import Rows, filled
from musigain.kernels.simd.threads import threaded
from musigain.kernels.simd.vectors import exp, group_maxima, group_sums, maximum, spread, where
from musigain_labels.execution.jit import kernel


def forward(aim: Tensor, values: Tensor, out: Tensor) -> None:
    _forward(*_views(aim, values, out))


def backward(
    aim: Tensor, values: Tensor, grad_out: Tensor, grad_aim: Tensor, grad_values: Tensor
) -> None:
    _backward(*_views(aim, values, grad_out, grad_values), Rows(grad_aim, HEADS * POINTS))


def _views(aim: Tensor, values: Tensor, *like_values: Tensor) -> tuple[Any, ...]:
    nodes, tokens, channels = values.shape
    sizes = nodes, math.isqrt(tokens), tokens if len(aim) == nodes else 0
    by_token = (Rows(tensor, channels) for tensor in (values, *like_values))
    return *sizes, Rows(aim, HEADS), Rows(aim, HEADS * POINTS), *by_token


@kernel
def _points(aim: Any, heads: Any, first: int, query: int, side: int) -> tuple[Any, Any, Any]:
    """The row, the column and the softmax weight of each of a query's points."""
    place = 3 * (first + query)
    logit = aim[place + 2]
    weight = exp(logit - spread(group_maxima(logit, heads), logit))
    weight /= spread(group_sums(weight, heads), weight)
    return aim[place] + query // side, aim[place + 1] + query % side, weight


@kernel
def _hat(gap: Any) -> Any:
    return maximum(0, 1 - abs(gap))


@kernel
def _hat_slope(gap: Any) -> Any:
    return where(abs(gap) < 1, where(gap > 0, -1, where(gap < 0, 1, gap)), 0)


@threaded
def _forward(
    nodes: int, side: int, aim_stride: int, by_head: Any, aim: Any, values: Any, out: Any
) -> None:
    for node in prange(nodes):
        heads, first = filled(by_head, 0), node * side * side
        for query in range(side * side):
            row, column, weight = _points(aim, heads, node * aim_stride, query, side)
            read = filled(out, 0)
            for y in range(side):
                in_row = weight * _hat(row - y)
                for x in range(side):
                    share = group_sums(in_row * _hat(column - x), heads)
                    read += spread(share, read) * values[first + y * side + x]
            out[first + query] = read


@threaded
def _backward(
    nodes: int, side: int, aim_stride: int, by_head: Any, aim: Any, values: Any,
    grad_out: Any, grad_values: Any, grad_aim: Any,
) -> None:  # fmt: skip
    for node in prange(nodes):
        heads, first = filled(by_head, 0), node * side * side
        for token in range(first, first + side * side):
            grad_values[token] = filled(grad_values, 0)
        for query in range(side * side):
            row, column, weight = _points(aim, heads, node * aim_stride, query, side)
            grad = grad_out[first + query]
            grad_row, grad_column, grad_weight = filled(aim, 0), filled(aim, 0), filled(aim, 0)
            for y in range(side):
                in_row, along, along_slope = _hat(row - y), filled(aim, 0), filled(aim, 0)
                for x in range(side):
                    token, in_column = first + y * side + x, _hat(column - x)
                    share = group_sums(weight * in_row * in_column, heads)
                    grad_values[token] += spread(share, grad) * grad
                    grad_share = spread(group_sums(grad * values[token], heads), weight)
                    along += grad_share * in_column
                    along_slope += grad_share * _hat_slope(column - x)
                grad_row += along * _hat_slope(row - y)
                grad_column += along_slope * in_row
                grad_weight += along * in_row
            place, mean = 3 * (first + query), group_sums(weight * grad_weight, heads)
            grad_aim[place], grad_aim[place + 1] = weight * grad_row, weight * grad_column
            grad_aim[place + 2] = weight * (grad_weight - spread(mean, weight))
