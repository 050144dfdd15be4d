"""The entry point, as a custom op. Backward retraces each path, so only the inputs are kept."""

import torch
from torch import Tensor
from torch.nn.functional import pad

from musigain.kernels.backends import (
    accumulator_dtype,
    back_end,
    has_kernel,
    recomputing,
    storage_dtype,
)
from musigain.kernels.digraf import CELL, KNOTS, plain


def digraf(x: Tensor, theta: Tensor) -> Tensor:
    """Flow each row of x [nodes, width] through the field of its θ [nodes, KNOTS], within ±1."""
    if x.dim() != 2 or theta.shape != (x.shape[0], KNOTS):
        raise ValueError(f"x must be [nodes, width] and theta [nodes, {KNOTS}].")
    theta = theta.to(accumulator_dtype(x))
    if not has_kernel(x):
        return plain.flow(x.to(theta.dtype), theta).to(x.dtype)
    return _op(x.to(storage_dtype(x)).contiguous(), theta.contiguous()).to(x.dtype)


def _cell_ends(theta: Tensor) -> tuple[Tensor, Tensor]:
    """The speed at the left and at the right end of every cell, in cells per unit time."""
    speed = theta / CELL
    return pad(speed, (1, 0)), pad(speed, (0, 1))


def _forward(x: Tensor, theta: Tensor) -> Tensor:
    out = x.new_empty(x.shape)
    back_end("digraf", x).forward(x, *_cell_ends(theta), out)
    return out


def _backward(x: Tensor, theta: Tensor, grad_out: Tensor) -> tuple[Tensor, Tensor]:
    grads = x.new_empty(x.shape), torch.zeros_like(theta)
    back_end("digraf", x).backward(x, *_cell_ends(theta), grad_out.contiguous(), *grads)
    return grads


_op = recomputing("digraf", _forward, _backward, like=0)
