"""The Triton back end. A program does one head of one node, on tiles of [queries, points, tokens]."""

import math
from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from musigain.kernels import deformable
from musigain.kernels.backends import launch

HEADS, POINTS = tl.constexpr(deformable.HEADS), tl.constexpr(deformable.POINTS)


def forward(aim: Tensor, values: Tensor, out: Tensor) -> None:
    _launch(_forward, aim, values, out)


def backward(
    aim: Tensor, values: Tensor, grad_out: Tensor, grad_aim: Tensor, grad_values: Tensor
) -> None:
    _launch(_backward, aim, values, grad_out, grad_aim, grad_values)


def _launch(kernel: Any, aim: Tensor, values: Tensor, *others: Tensor) -> None:
    nodes, tokens, channels = values.shape
    depth, aim_stride = channels // deformable.HEADS, aim.stride(0) if len(aim) == nodes else 0
    tiles = triton.next_power_of_2(tokens), triton.next_power_of_2(depth)
    sizes = aim_stride, math.isqrt(tokens), depth, *tiles
    launch(kernel, (nodes, deformable.HEADS), aim, values, *others, *sizes)


@triton.jit
def _token_tile(SIDE: tl.constexpr, DEPTH: tl.constexpr, T: tl.constexpr, D: tl.constexpr) -> Any:
    """Offsets and mask of this program's [tokens, channels of its head]."""
    token, channel = tl.arange(0, T)[:, None], tl.arange(0, D)[None, :]
    first = tl.program_id(0).to(tl.int64) * SIDE * SIDE
    offsets = ((first + token) * HEADS + tl.program_id(1)) * DEPTH + channel
    return offsets, (token < SIDE * SIDE) & (channel < DEPTH)


@triton.jit
def _aim_tile(stride: tl.tensor, SIDE: tl.constexpr, T: tl.constexpr) -> Any:
    """The same for its [queries, points] offsets down. The other two fields follow."""
    query, point = tl.arange(0, T)[:, None], tl.arange(0, POINTS)[None, :]
    first = tl.program_id(0).to(tl.int64) * stride
    return first + (query * 3 * HEADS + tl.program_id(1)) * POINTS + point, query < SIDE * SIDE


@triton.jit
def _points(aim: tl.tensor, stride: tl.tensor, SIDE: tl.constexpr, T: tl.constexpr) -> Any:
    """Each point's gap to every token, down and across, and its softmax weight."""
    offsets, mask = _aim_tile(stride, SIDE, T)
    down = tl.load(aim + offsets, mask, 0).to(tl.float32)
    across = tl.load(aim + offsets + HEADS * POINTS, mask, 0).to(tl.float32)
    logit = tl.load(aim + offsets + 2 * HEADS * POINTS, mask, 0).to(tl.float32)
    weight = tl.exp(logit - tl.max(logit, 1)[:, None])
    query, token = tl.arange(0, T)[:, None, None], tl.arange(0, T)[None, None, :]
    row_gap = down[:, :, None] + (query // SIDE - token // SIDE)
    column_gap = across[:, :, None] + (query % SIDE - token % SIDE)
    return row_gap, column_gap, weight / tl.sum(weight, 1)[:, None]


@triton.jit
def _hat(gap: tl.tensor) -> Any:
    return tl.maximum(1 - tl.abs(gap), 0.0)


@triton.jit
def _hat_slope(gap: tl.tensor) -> Any:
    return tl.where(tl.abs(gap) < 1, tl.where(gap > 0, -1.0, tl.where(gap < 0, 1.0, 0.0)), 0.0)


@triton.jit
def _forward(
    aim: tl.tensor,
    values: tl.tensor,
    out: tl.tensor,
    aim_stride: tl.tensor,
    SIDE: tl.constexpr,
    DEPTH: tl.constexpr,
    T: tl.constexpr,
    D: tl.constexpr,
) -> None:
    tile, mask = _token_tile(SIDE, DEPTH, T, D)
    row_gap, column_gap, weight = _points(aim, aim_stride, SIDE, T)
    mixing = tl.sum(weight[:, :, None] * _hat(row_gap) * _hat(column_gap), 1)
    value = tl.load(values + tile, mask, 0).to(tl.float32)
    # Reduced over the last axis, which Triton does not mistake for a low-precision matrix product.
    tl.store(out + tile, tl.sum(mixing[:, None, :] * tl.trans(value)[None, :, :], 2), mask)


@triton.jit
def _backward(
    aim: tl.tensor,
    values: tl.tensor,
    grad_out: tl.tensor,
    grad_aim: tl.tensor,
    grad_values: tl.tensor,
    aim_stride: tl.tensor,
    SIDE: tl.constexpr,
    DEPTH: tl.constexpr,
    T: tl.constexpr,
    D: tl.constexpr,
) -> None:
    tile, mask = _token_tile(SIDE, DEPTH, T, D)
    row_gap, column_gap, weight = _points(aim, aim_stride, SIDE, T)
    in_row, in_column = _hat(row_gap), _hat(column_gap)
    value = tl.load(values + tile, mask, 0).to(tl.float32)
    grad = tl.load(grad_out + tile, mask, 0).to(tl.float32)
    mixing = tl.sum(weight[:, :, None] * in_row * in_column, 1)
    tl.store(grad_values + tile, tl.sum(mixing[:, :, None] * grad[:, None, :], 0), mask)

    grad_mixing = tl.sum(grad[:, None, :] * value[None, :, :], 2)[:, None, :]
    grad_row = tl.sum(grad_mixing * _hat_slope(row_gap) * in_column, 2)
    grad_column = tl.sum(grad_mixing * in_row * _hat_slope(column_gap), 2)
    grad_weight = tl.sum(grad_mixing * in_row * in_column, 2)
    grad_logit = grad_weight - tl.sum(weight * grad_weight, 1)[:, None]
    offsets, queries = _aim_tile(SIDE * SIDE * 3 * HEADS * POINTS, SIDE, T)
    tl.store(grad_aim + offsets, weight * grad_row, queries)
    tl.store(grad_aim + offsets + HEADS * POINTS, weight * grad_column, queries)
    tl.store(grad_aim + offsets + 2 * HEADS * POINTS, weight * grad_logit, queries)
