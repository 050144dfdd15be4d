"""The flow in plain torch, for devices with no kernel. Autograd supplies the gradients."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from musigain.kernels.digraf import BOUND, CELL, CELLS, MOST_CELLS

NEAR_ZERO = 1e-3  # below this the closed forms lose their digits, and their series are exact


def _expm1_ratio(z: Tensor) -> Tensor:
    safe = torch.where(z.abs() < NEAR_ZERO, 1, z)
    return torch.where(z.abs() < NEAR_ZERO, 1 + z / 2 + z * z / 6, safe.expm1() / safe)


def _log1p_ratio(z: Tensor) -> Tensor:
    safe = torch.where(z.abs() < NEAR_ZERO, 1, z)
    return torch.where(z.abs() < NEAR_ZERO, 1 - z / 2 + z * z / 3, safe.log1p() / safe)


def flow(x: Tensor, theta: Tensor) -> Tensor:
    knots = pad(theta, (1, 1)) / CELL  # from here on, lengths are in cells
    slopes = knots.diff()
    start = ((x + BOUND) / CELL).clamp(0, CELLS)
    u, time, cell = start, torch.ones_like(x), start.nan_to_num().long().clamp(max=CELLS - 1)
    for _ in range(MOST_CELLS):
        slope = slopes.gather(1, cell)
        speed = knots.gather(1, cell) + slope * (u - cell)
        end = u + speed * time * _expm1_ratio(slope * time)
        edge = cell + (speed > 0)
        crosses = ((end - edge) * speed > 0) & (knots.gather(1, edge) * speed > 0)
        straight = torch.where(crosses, edge - u, 0) / torch.where(crosses, speed, 1)
        time = torch.where(crosses, time - straight * _log1p_ratio(slope * straight), 0)
        u, cell = torch.where(crosses, edge, end), cell + crosses * speed.sign().long()
    return x + (u - start) * CELL
