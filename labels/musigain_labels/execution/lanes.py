"""A set of 256 *lanes* as one vector of bits, for kernels that run as many searches at once.

Inside a kernel a mask takes `&`, `|`, `^` and `~`, is true unless it is empty, and iterates over
its lanes. In memory it is a row of WORDS integers.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

from musigain_labels.execution.jit import Array

LANES = 256
WORDS = LANES // 64
CACHE_LINE = 64

Mask = Any  # exists only inside kernels

_WORD = ir.IntType(64)
_VECTOR = ir.VectorType(_WORD, WORDS)
_BITS = ir.VectorType(ir.IntType(1), LANES)


def masks(*shape: int) -> Array:
    """Empty masks, none of which straddles two cache lines."""
    size = int(np.prod(shape)) * WORDS
    words = np.zeros(size + CACHE_LINE // 8, np.uint64)
    start = -words.ctypes.data % CACHE_LINE // 8
    return words[start : start + size].reshape(*shape, WORDS)


class _MaskType(types.SimpleIterableType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("mask", _CursorType())


class _CursorType(types.SimpleIteratorType):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__("mask cursor", types.uint64)


_MASK = _MaskType()


@register_model(_MaskType)
class _MaskModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _MaskType) -> None:
        super().__init__(manager, kind, _VECTOR)


@register_model(_CursorType)
class _CursorModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: _CursorType) -> None:
        pointer = types.EphemeralPointer(types.uint64)
        members = [("mask", _MASK), ("word", pointer), ("bits", pointer)]
        super().__init__(manager, kind, members)


def _teach(function: Any, arity: int, result: Any, build: Callable[..., Any]) -> None:
    """Define a Python operator for masks."""

    @infer_global(function)
    class Typing(AbstractTemplate):  # type: ignore[misc]
        def generic(self, args: Any, keywords: Any) -> Any:
            return result(*args) if args == (_MASK,) * arity else None

    lower_builtin(function, *[_MaskType] * arity)(
        lambda context, builder, signature, args: build(builder, *args)
    )


def _is_any(builder: Any, mask: Any) -> Any:
    whole = ir.IntType(LANES)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, whole), whole(0))


for _name, _build in (("and", "and_"), ("or", "or_"), ("xor", "xor")):
    for _prefix in ("", "i"):
        _teach(getattr(operator, f"__{_prefix}{_name}__"), 2, _MASK, getattr(ir.IRBuilder, _build))
_teach(operator.invert, 1, _MASK, lambda builder, mask: builder.xor(mask, _VECTOR(-1)))
_teach(bool, 1, types.boolean, _is_any)
_teach(operator.not_, 1, types.boolean, lambda builder, mask: builder.not_(_is_any(builder, mask)))


@lower_builtin("getiter", _MaskType)
def _first_lane(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    cursor = context.make_helper(builder, signature.return_type)
    cursor.mask = args[0]
    cursor.word = cgutils.alloca_once_value(builder, _WORD(0))
    cursor.bits = cgutils.alloca_once_value(builder, builder.extract_element(args[0], _WORD(0)))
    return cursor._getvalue()


@lower_builtin("iternext", _CursorType)
@iternext_impl(RefType.UNTRACKED)
def _next_lane(context: Any, builder: Any, signature: Any, args: Any, result: Any) -> None:
    cursor = context.make_helper(builder, signature.args[0], args[0])
    look, step, stop = (builder.append_basic_block() for _ in range(3))
    builder.branch(look)
    with builder.goto_block(step):
        word = builder.add(builder.load(cursor.word), _WORD(1))
        builder.store(word, cursor.word)
        builder.store(builder.extract_element(cursor.mask, word), cursor.bits)
        builder.branch(look)
    builder.position_at_end(look)
    word, bits = builder.load(cursor.word), builder.load(cursor.bits)
    has_bits = builder.icmp_unsigned("!=", bits, _WORD(0))
    with builder.if_then(builder.not_(has_bits), likely=False):
        builder.cbranch(builder.icmp_unsigned("<", word, _WORD(WORDS - 1)), step, stop)
    builder.branch(stop)
    builder.position_at_end(stop)
    result.set_valid(has_bits)
    result.yield_(builder.add(builder.mul(word, _WORD(64)), builder.cttz(bits, cgutils.false_bit)))
    builder.store(builder.and_(bits, builder.sub(bits, _WORD(1))), cursor.bits)


def _row(context: Any, builder: Any, signature: Any, args: Any, vector: ir.VectorType) -> Any:
    """A pointer to row `args[1]` of the contiguous array `args[0]`, whose rows are such vectors."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    row = context.cast(builder, args[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, vector.as_pointer()), [row])


@intrinsic
def load(typing: Any, array: Any, row: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row(context, builder, signature, args, _VECTOR), align=8)

    return _MASK(array, row), build


@intrinsic
def store(typing: Any, array: Any, row: Any, mask: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row(context, builder, signature, args, _VECTOR), align=8)

    return types.void(array, row, mask), build


@intrinsic
def nothing(typing: Any) -> Any:
    return _MASK(), lambda context, builder, signature, args: _VECTOR(None)


@intrinsic
def only(typing: Any, lane: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lane = context.cast(builder, args[0], signature.args[0], types.uint64)
        bit = builder.shl(_WORD(1), builder.urem(lane, _WORD(64)))
        return builder.insert_element(_VECTOR(None), bit, builder.udiv(lane, _WORD(64)))

    return _MASK(lane), build


@intrinsic
def count(typing: Any, mask: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.trunc(builder.ctpop(builder.bitcast(args[0], ir.IntType(LANES))), _WORD)

    return types.int64(mask), build


def _by_lane(context: Any, builder: Any, signature: Any, args: Any) -> tuple[Any, Any, Any]:
    """A pointer to a row of an integer for each lane, that row, and `args[2]` in every lane."""
    dtype = signature.args[0].dtype
    vector = ir.VectorType(context.get_value_type(dtype), LANES)
    pointer = _row(context, builder, signature, args, vector)
    value = context.cast(builder, args[2], signature.args[2], dtype)
    first = builder.insert_element(vector(None), value, _WORD(0))
    spread = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
    return pointer, builder.load(pointer, align=1), spread


@intrinsic
def above(typing: Any, array: Any, row: Any, bound: Any) -> Any:
    """The lanes in which `array[row]` exceeds `bound`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        _, values, bounds = _by_lane(context, builder, signature, args)
        return builder.bitcast(builder.icmp_signed(">", values, bounds), _VECTOR)

    return _MASK(array, row, bound), build


@intrinsic
def add_where(typing: Any, array: Any, row: Any, amount: Any, mask: Any) -> Any:
    """`array[row, lane] += amount`, for the lanes of `mask`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, values, amounts = _by_lane(context, builder, signature, args)
        added = builder.select(builder.bitcast(args[3], _BITS), amounts, amounts.type(None))
        builder.store(builder.add(values, added), pointer, align=1)

    return types.void(array, row, amount, mask), build


@intrinsic
def raise_where(typing: Any, array: Any, row: Any, least: Any, mask: Any) -> Any:
    """`array[row, lane] = max(array[row, lane], least)`, for the lanes of `mask`."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        pointer, values, leasts = _by_lane(context, builder, signature, args)
        offers = builder.select(builder.bitcast(args[3], _BITS), leasts, values)
        higher = builder.select(builder.icmp_signed(">", offers, values), offers, values)
        builder.store(higher, pointer, align=1)

    return types.void(array, row, least, mask), build
