"""The reads in plain torch, as an S² × S² mixing matrix for each head."""

import math

import torch
from torch import Tensor

from musigain.kernels.deformable import HEADS


def read(aim: Tensor, values: Tensor) -> Tensor:
    down, across, logit = aim.unbind(2)
    side = math.isqrt(values.shape[1])
    cells, query = (torch.arange(count, device=aim.device) for count in (side, side * side))
    row, column = (query // side)[:, None, None], (query % side)[:, None, None]
    by_row = (1 - ((row + down)[..., None] - cells).abs()).relu() * logit.softmax(-1)[..., None]
    by_column = (1 - ((column + across)[..., None] - cells).abs()).relu()
    mixing = (by_row[..., None] * by_column[..., None, :]).sum(3).flatten(-2)
    return torch.einsum("nqht,nthc->nqhc", mixing, values.unflatten(2, (HEADS, -1))).flatten(2)
