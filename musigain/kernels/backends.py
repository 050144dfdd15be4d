"""Choose a kernel's back end by the device of its tensors."""

from functools import cache
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor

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


def recomputing(forward: Any, backward: Any) -> None:
    """Differentiate `forward(*inputs)` by `backward(*inputs, grad_out)`, keeping only the inputs."""
    backward.register_fake(lambda *args: tuple(map(torch.empty_like, args[:-1])))
    forward.register_autograd(
        lambda ctx, grad_out: backward(*ctx.saved_tensors, grad_out),
        setup_context=lambda ctx, inputs, output: ctx.save_for_backward(*inputs),
    )


_module = cache(import_module)
