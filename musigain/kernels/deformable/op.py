"""The entry point, as a custom op. The mixing matrices are never stored."""

from torch import Tensor

from musigain.kernels.backends import back_end, has_kernel, recomputing, storage_dtype
from musigain.kernels.deformable import plain


def deformable_read(aim: Tensor, values: Tensor) -> Tensor:
    if not has_kernel(values):
        return plain.read(aim, values)
    stored = storage_dtype(values)
    return _op(aim.to(stored).contiguous(), values.to(stored).contiguous()).to(values.dtype)


def _forward(aim: Tensor, values: Tensor) -> Tensor:
    out = values.new_empty(values.shape)
    back_end("deformable", values).forward(aim, values, out)
    return out


def _backward(aim: Tensor, values: Tensor, grad_out: Tensor) -> tuple[Tensor, Tensor]:
    grad_aim, grad_values = (
        aim.new_empty(len(values), *aim.shape[1:]),
        values.new_empty(values.shape),
    )
    back_end("deformable", values).backward(
        aim, values, grad_out.contiguous(), grad_aim, grad_values
    )
    return grad_aim.sum_to_size(aim.shape), grad_values


_op = recomputing("deformable_read", _forward, _backward, like=1)
