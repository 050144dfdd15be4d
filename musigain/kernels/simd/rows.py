"""Tensors as Numba sees them: `rows[i]` loads a vector, and `rows[i] = v` stores one."""

import operator
from functools import cache
from typing import Any

import numba
import torch
from llvmlite import ir
from numba import types
from numba.extending import (
    NativeValue,
    intrinsic,
    models,
    overload,
    register_model,
    typeof_impl,
    unbox,
)

from musigain.kernels.simd.vectors import VectorType

_SCALARS = {torch.float32: numba.float32, torch.float64: numba.float64}


class RowsType(types.Type):  # type: ignore[misc]
    def __init__(self, vector: VectorType) -> None:
        self.vector = vector
        super().__init__(f"Rows({vector})")


@cache
def _rows_type(dtype: torch.dtype, lanes: int) -> RowsType:
    return RowsType(VectorType(_SCALARS[dtype], lanes))


class Rows:
    """A contiguous CPU tensor, cut into vectors of `lanes` values. Indices are not checked."""

    def __init__(self, tensor: torch.Tensor, lanes: int) -> None:
        assert tensor.is_contiguous()
        self.tensor, self.address = tensor, tensor.data_ptr()
        self.type = _rows_type(tensor.dtype, lanes)


@typeof_impl.register(Rows)
def _type_of_rows(rows: Rows, context: Any) -> RowsType:
    return rows.type


@register_model(RowsType)
class _RowsModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, rows: RowsType) -> None:
        super().__init__(manager, rows, ir.IntType(64))


@unbox(RowsType)
def _unbox_rows(rows: RowsType, value: Any, context: Any) -> NativeValue:
    address = context.pyapi.object_getattr_string(value, "address")
    native = context.pyapi.long_as_ulonglong(address)
    context.pyapi.decref(address)
    return NativeValue(native)


def _pointer(builder: Any, rows: RowsType, address: Any, index: Any) -> Any:
    # LLVM pads a vector to a power of two, so the step is counted in scalars.
    first = builder.inttoptr(address, rows.vector.llvm.element.as_pointer())
    row = builder.gep(first, [builder.mul(index, index.type(rows.vector.lanes))])
    return builder.bitcast(row, rows.vector.llvm.as_pointer())


@intrinsic
def _load(typing: Any, rows: RowsType, index: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_pointer(builder, rows, *args), align=4)

    return rows.vector(rows, numba.int64), generate


@intrinsic
def _store(typing: Any, rows: RowsType, index: Any, vector: VectorType) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _pointer(builder, rows, *args[:2]), align=4)

    return numba.void(rows, numba.int64, rows.vector), generate


@intrinsic
def prefetch(typing: Any, rows: RowsType | types.Array, index: Any) -> Any:
    """Start to fetch a row, or an array's item, that will be needed soon. Any index is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        byte, word = ir.IntType(8).as_pointer(), ir.IntType(32)
        shape = ir.FunctionType(ir.VoidType(), [byte, word, word, word])
        fetch = builder.module.declare_intrinsic("llvm.prefetch", [byte], shape)
        if isinstance(rows, RowsType):
            size = rows.vector.lanes * rows.vector.scalar.bitwidth // 8
            item = _pointer(builder, rows, *args)
        else:
            array = context.make_array(rows)(context, builder, args[0])
            size, item = 1, builder.gep(array.data, [args[1]])
        for line in range(0, size, 64):
            address = builder.gep(builder.bitcast(item, byte), [word(line)])
            builder.call(fetch, [address, word(0), word(3), word(1)])

    return numba.void(rows, numba.int64), generate


@intrinsic
def filled(typing: Any, rows: RowsType, value: Any) -> Any:
    """A vector as long as these rows, with `value` in every lane."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return rows.vector.convert(context, builder, value, args[1])

    return rows.vector(rows, value), generate


# Numba insists that an overload and its implementation agree even in their annotations.
overload(operator.getitem)(
    lambda rows, index: (
        (lambda rows, index: _load(rows, index)) if isinstance(rows, RowsType) else None
    )
)
overload(operator.setitem)(
    lambda rows, index, vector: (
        (lambda rows, index, vector: _store(rows, index, vector))
        if isinstance(rows, RowsType)
        else None
    )
)
