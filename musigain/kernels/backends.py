"""Choose a kernel's back end by the device of its tensors."""

import logging
import os
import shutil
import sysconfig
from collections.abc import Callable
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

log = logging.getLogger(__name__)


def can_run_triton() -> bool:
    """Triton builds a C extension at its first launch, with CC, gcc or clang."""
    compilers = [os.environ["CC"]] if "CC" in os.environ else ["gcc", "clang"]
    header = Path(sysconfig.get_path("include", "posix_prefix"), "Python.h")
    return bool(find_spec("triton")) and any(map(shutil.which, compilers)) and header.exists()


# The name of the module, in each kernel's package, that serves a type of device.
BACK_ENDS = {"cpu": "cpu"} | ({"cuda": "gpu"} if can_run_triton() else {})


def has_kernel(tensor: Tensor) -> bool:
    found = tensor.device.type in BACK_ENDS
    if not found and tensor.is_cuda and not torch.compiler.is_compiling():
        _warn_without_triton()
    return found


@cache
def _warn_without_triton() -> None:
    log.warning(
        "The fused GPU kernels need Triton, a C compiler and Python's headers, and one of these is "
        "missing. Plain torch is used instead, which is slower and needs more memory."
    )


def launch(kernel: Any, grid: tuple[int, ...], *args: Any, **options: Any) -> None:
    """Run a Triton kernel on its tensors' GPU. Triton itself would use the current one."""
    with torch.cuda.device_of(next(arg for arg in args if isinstance(arg, Tensor))):
        kernel[grid](*args, **options)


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
