"""Choose a kernel's back end by the device of its tensors."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

# The name of the module, in each kernel's package, that serves a type of device.
BACK_ENDS = {"cpu": "cpu"} | ({"cuda": "gpu"} if find_spec("triton") else {})


def has_kernel(tensor: Tensor) -> bool:
    return tensor.device.type in BACK_ENDS


def back_end(kernel: str, tensor: Tensor) -> Any:
    return _module(f"musigain.kernels.{kernel}.{BACK_ENDS[tensor.device.type]}")


def storage_dtype(tensor: Tensor) -> torch.dtype:
    """The type in which a kernel reads and writes. Only GPUs gain from half precision."""
    return accumulator_dtype(tensor) if BACK_ENDS[tensor.device.type] == "cpu" else tensor.dtype


def accumulator_dtype(tensor: Tensor) -> torch.dtype:
    return torch.float64 if tensor.dtype == torch.float64 else torch.float32


def recomputing(name: str, forward: Any, backward: Any, like: int) -> Callable[..., Tensor]:
    """Differentiate `forward(*inputs)` by `backward(*inputs, grad_out)`, keeping only the inputs.

    The result has the shape of input number `like`. It is a custom op for `torch.compile`, but
    otherwise skips the dispatcher, which is slow to call and imports the compiler.
    """
    forward_op = torch.library.custom_op(f"musigain::{name}", forward, mutates_args=())
    backward_op = torch.library.custom_op(f"musigain::{name}_backward", backward, mutates_args=())
    forward_op.register_fake(lambda *inputs: torch.empty_like(inputs[like]))
    backward_op.register_fake(lambda *args: tuple(map(torch.empty_like, args[:-1])))
    forward_op.register_autograd(
        lambda ctx, grad_out: backward_op(*ctx.saved_tensors, grad_out),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )

    def call(*inputs: Tensor) -> Tensor:
        if torch.compiler.is_compiling():
            return forward_op(*inputs)
        return _Recomputed.apply(forward, backward, *inputs)

    return call


class _Recomputed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, forward: Any, backward: Any, *inputs: Tensor) -> Tensor:
        ctx.gradients = backward
        ctx.save_for_backward(*inputs)
        return forward(*inputs)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *ctx.gradients(*ctx.saved_tensors, grad_out)


_module = cache(import_module)
