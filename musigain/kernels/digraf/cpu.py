"""The Numba back end. Lengths are in cells, so that knot k lies at k."""

import math
from typing import Any

from numba import prange
from torch import Tensor

from musigain.kernels.digraf import BOUND, CELL, CELLS, KNOTS, MOST_CELLS
from musigain.kernels.digraf.series import ATANH, PHI, PHI_SLOPE
from musigain.kernels.simd.rows import Rows, filled
from musigain.kernels.simd.threads import threaded
from musigain.kernels.simd.vectors import (
    any_lane,
    floor,
    maximum,
    minimum,
    sqrt,
    take,
    total,
    where,
)
from musigain_labels.execution.jit import Array, kernel

LANES = 64  # several registers at once, to hide the latency of the series


def forward(x: Tensor, left: Tensor, right: Tensor, out: Tensor) -> None:
    _forward(*_views(x, left, right, out))


def backward(
    x: Tensor, left: Tensor, right: Tensor, grad_out: Tensor, grad_x: Tensor, grad_theta: Tensor
) -> None:
    _backward(*_views(x, left, right, grad_out, grad_x), grad_theta.numpy())


def _views(x: Tensor, left: Tensor, right: Tensor, *like_x: Tensor) -> tuple[Any, ...]:
    lanes = math.gcd(x.shape[1], LANES)
    rows = (Rows(tensor, lanes) for tensor in (x, *like_x))
    return len(x), x.shape[1] // lanes, Rows(left, CELLS), Rows(right, CELLS), *rows


@kernel
def _series(z: Any, coefficients: tuple[float, ...]) -> Any:
    value = z * coefficients[0] + coefficients[1]
    for index in range(2, len(coefficients)):
        value = value * z + coefficients[index]
    return value


@kernel
def _locate(x: Any) -> tuple[Any, Any]:
    """The position, held inside the field, and its cell. A NaN is put at 0."""
    u = minimum(maximum((x + BOUND) * (1 / CELL), 0), CELLS)
    return u, minimum(floor(u), CELLS - 1)


@kernel
def _travel(left: Any, right: Any, u: Any, cell: Any, time: Any) -> tuple[Any, ...]:
    """Flow until the time is up or the cell ends.

    Returns the new position and cell, the time spent, and the speed and slope set out with.
    """
    low, high = take(left, cell), take(right, cell)
    slope = high - low
    speed = low + slope * (u - cell)
    end = u + speed * time * _series(slope * time, PHI)
    edge, edge_speed = where(speed > 0, cell + 1, cell), where(speed > 0, high, low)
    crosses = ((end - edge) * speed > 0) & (edge_speed * speed > 0)
    if not any_lane(crosses):
        return end, cell, time, speed, slope
    # The time is log(edge_speed / speed) / slope. With r the fourth root of that ratio and the log
    # as 8 atanh((r − 1)/(r + 1)), the series is short and the slope cancels.
    inverse = 1 / where(crosses, speed, 1)
    square = sqrt(where(crosses, edge_speed * inverse, 1))
    r = sqrt(square)
    scale = 1 / ((r + 1) * (r + 1) * (square + 1))
    s = (square - 1) * (square + 1) * scale
    needed = 8 * (edge - u) * inverse * scale * _series(s * s, ATANH)
    next_cell = where(crosses, where(speed > 0, cell + 1, cell - 1), cell)
    spent = where(crosses, minimum(needed, time), time)
    return where(crosses, edge, end), next_cell, spent, speed, slope


@threaded
def _forward(nodes: int, parts: int, left: Any, right: Any, x: Any, out: Any) -> None:
    for node in prange(nodes):
        for part in range(node * parts, (node + 1) * parts):
            start, cell = _locate(x[part])
            u, time = start, filled(x, 1)
            for _ in range(MOST_CELLS):
                u, cell, spent, _, _ = _travel(left[node], right[node], u, cell, time)
                time -= spent
                if not any_lane(time > 0):
                    break
            out[part] = x[part] + (u - start) * CELL


@kernel
def _sensitivity(left: Any, right: Any, u: Any, cell: Any, time: Any) -> tuple[Any, ...]:
    """Travel, and say how the end moves with the start and with the cell's two knots.

    A change in the field at time t reaches the end multiplied by e^{a(τ − t)}. Integrating that
    against each knot's hat function never divides by a speed or a slope, which may be 0.
    """
    end, next_cell, spent, speed, slope = _travel(left, right, u, cell, time)
    z = slope * spent
    both = spent * _series(z, PHI)
    by_right = (u - cell) * both + speed * spent * spent * _series(z, PHI_SLOPE)
    return end, next_cell, time - spent, 1 + slope * both, both - by_right, by_right


@kernel
def _share(knot: int, cell: Any, by_left: Any, by_right: Any) -> Any:
    return where(cell == knot, by_left, where(cell == knot - 1, by_right, 0))


@threaded
def _backward(
    nodes: int,
    parts: int,
    left: Any,
    right: Any,
    x: Any,
    grad_out: Any,
    grad_x: Any,
    grad_theta: Array,
) -> None:
    for node in prange(nodes):
        for part in range(node * parts, (node + 1) * parts):
            low, high = left[node], right[node]
            u, cell_1 = _locate(x[part])
            u, cell_2, time, gain_1, left_1, right_1 = _sensitivity(
                low, high, u, cell_1, filled(x, 1)
            )
            u, cell_3, time, gain_2, left_2, right_2 = _sensitivity(low, high, u, cell_2, time)
            grad_3 = grad_2 = grad_out[part]
            if any_lane(time > 0):
                _, _, _, gain_3, left_3, right_3 = _sensitivity(low, high, u, cell_3, time)
                grad_2 = grad_3 * gain_3
                for knot in range(KNOTS):
                    grad_theta[node, knot] += total(
                        grad_3 * _share(knot + 1, cell_3, left_3, right_3)
                    )
            grad_1 = grad_2 * gain_2
            for knot in range(KNOTS):
                grad_theta[node, knot] += total(
                    grad_1 * _share(knot + 1, cell_1, left_1, right_1)
                    + grad_2 * _share(knot + 1, cell_2, left_2, right_2)
                )
            grad_x[part] = where(abs(x[part]) < BOUND, grad_1 * gain_1, grad_3)
