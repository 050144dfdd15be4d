"""The Triton back end, step for step as the Numba one. A program flows a tile of whole rows."""

from typing import Any

import triton
import triton.language as tl
from torch import Tensor

from musigain.kernels import digraf
from musigain.kernels.backends import launch

BOUND, CELL, CELLS = map(tl.constexpr, (digraf.BOUND, digraf.CELL, digraf.CELLS))
MOST_CELLS = tl.constexpr(digraf.MOST_CELLS)
TILE = 512  # values


def forward(x: Tensor, left: Tensor, right: Tensor, out: Tensor) -> None:
    _launch(_forward, x, left, right, out)


def backward(
    x: Tensor, left: Tensor, right: Tensor, grad_out: Tensor, grad_x: Tensor, grad_theta: Tensor
) -> None:
    _launch(_backward, x, left, right, grad_out, grad_x, grad_theta)


def _launch(kernel: Any, x: Tensor, *others: Tensor) -> None:
    nodes, width = x.shape
    columns = triton.next_power_of_2(width)
    rows = max(1, TILE // columns)
    launch(kernel, (triton.cdiv(nodes, rows),), x, *others, nodes, width, rows, columns)


@triton.jit
def _phi(z: tl.tensor) -> Any:
    """(eᶻ − 1)/z."""
    value = 1 + z / 16
    for k in tl.static_range(15, 1, -1):
        value = 1 + value * z * (1 / k)
    return value


@triton.jit
def _phi_slope(z: tl.tensor) -> Any:
    value = 1 + z * (16 / (15 * 17))
    for k in tl.static_range(14, 0, -1):
        value = 1 + value * z * ((k + 1) / (k * (k + 2)))
    return value / 2


@triton.jit
def _atanh_ratio(s: tl.tensor) -> Any:
    value = 1 / 13 + s * s / 15
    for k in tl.static_range(5, -1, -1):
        value = 1 / (2 * k + 1) + value * s * s
    return value


@triton.jit
def _load_tile(
    x: tl.tensor,
    left: tl.tensor,
    nodes: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> Any:
    row = tl.program_id(0).to(tl.int64) * ROWS + tl.arange(0, ROWS)[:, None]
    column = tl.arange(0, COLUMNS)[None, :]
    tile, mask = row * WIDTH + column, (row < nodes) & (column < WIDTH)
    value = tl.load(x + tile, mask, 0).to(left.dtype.element_ty)
    u = (value + BOUND) / CELL
    u = tl.minimum(tl.where(u > 0, u, 0.0), CELLS)  # a NaN is put at 0
    return row, tile, mask, value, u, tl.minimum(u.to(tl.int32), CELLS - 1)


@triton.jit
def _travel(
    left: tl.tensor, right: tl.tensor, u: tl.tensor, cell: tl.tensor, time: tl.tensor
) -> Any:
    low, high = tl.load(left + cell), tl.load(right + cell)
    slope = high - low
    speed = low + slope * (u - cell)
    end = u + speed * time * _phi(slope * time)
    edge, edge_speed = tl.where(speed > 0, cell + 1, cell), tl.where(speed > 0, high, low)
    crosses = ((end - edge) * speed > 0) & (edge_speed * speed > 0)
    inverse = 1 / tl.where(crosses, speed, 1.0)
    square = tl.sqrt(tl.where(crosses, edge_speed * inverse, 1.0))
    r = tl.sqrt(square)
    scale = 1 / ((r + 1) * (r + 1) * (square + 1))
    needed = 8 * (edge - u) * inverse * scale * _atanh_ratio((square - 1) * (square + 1) * scale)
    next_cell = tl.where(crosses, tl.where(speed > 0, cell + 1, cell - 1), cell)
    spent = tl.where(crosses, tl.minimum(needed, time), time)
    return tl.where(crosses, edge.to(end.dtype), end), next_cell, spent, speed, slope


@triton.jit
def _forward(
    x: tl.tensor,
    left: tl.tensor,
    right: tl.tensor,
    out: tl.tensor,
    nodes: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    row, tile, mask, value, start, cell = _load_tile(x, left, nodes, WIDTH, ROWS, COLUMNS)
    field = tl.minimum(row, nodes - 1) * CELLS
    u, time = start, tl.zeros_like(start) + 1
    for _ in tl.static_range(MOST_CELLS):
        u, cell, spent, _speed, _slope = _travel(left + field, right + field, u, cell, time)
        time -= spent
    tl.store(out + tile, value + (u - start) * CELL, mask)


@triton.jit
def _sensitivity(
    left: tl.tensor, right: tl.tensor, u: tl.tensor, cell: tl.tensor, time: tl.tensor
) -> Any:
    end, next_cell, spent, speed, slope = _travel(left, right, u, cell, time)
    both = spent * _phi(slope * spent)
    by_right = (u - cell) * both + speed * spent * spent * _phi_slope(slope * spent)
    return end, next_cell, time - spent, 1 + slope * both, both - by_right, by_right


@triton.jit
def _share(knot: tl.tensor, cell: tl.tensor, by_left: tl.tensor, by_right: tl.tensor) -> Any:
    return tl.where(cell == knot, by_left, tl.where(cell == knot - 1, by_right, 0.0))


@triton.jit
def _backward(
    x: tl.tensor,
    left: tl.tensor,
    right: tl.tensor,
    grad_out: tl.tensor,
    grad_x: tl.tensor,
    grad_theta: tl.tensor,
    nodes: tl.tensor,
    WIDTH: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
) -> None:
    row, tile, mask, value, u, cell_1 = _load_tile(x, left, nodes, WIDTH, ROWS, COLUMNS)
    field = tl.minimum(row, nodes - 1) * CELLS
    low, high, time = left + field, right + field, tl.zeros_like(u) + 1
    u, cell_2, time, gain_1, left_1, right_1 = _sensitivity(low, high, u, cell_1, time)
    u, cell_3, time, gain_2, left_2, right_2 = _sensitivity(low, high, u, cell_2, time)
    u, _cell, time, gain_3, left_3, right_3 = _sensitivity(low, high, u, cell_3, time)
    grad_3 = tl.load(grad_out + tile, mask, 0).to(u.dtype)
    grad_2 = grad_3 * gain_3
    grad_1 = grad_2 * gain_2
    tl.store(grad_x + tile, tl.where(tl.abs(value) < BOUND, grad_1 * gain_1, grad_3), mask)
    for knot in tl.static_range(1, CELLS):
        shares = (
            grad_1 * _share(knot, cell_1, left_1, right_1)
            + grad_2 * _share(knot, cell_2, left_2, right_2)
            + grad_3 * _share(knot, cell_3, left_3, right_3)
        )
        tl.store(grad_theta + row * (CELLS - 1) + knot - 1, tl.sum(shares, 1)[:, None], row < nodes)
