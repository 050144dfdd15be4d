"""The vector type, its operators, and the operations that move values between lanes."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

_LLVM = {
    numba.float32: ir.FloatType(),
    numba.float64: ir.DoubleType(),
    numba.boolean: ir.IntType(1),
}
_INDEX = ir.IntType(32)
_FUSED = ("contract",)  # lets a multiplication and an addition become one instruction


class VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, scalar: types.Type, lanes: int) -> None:
        self.scalar, self.lanes = scalar, lanes
        super().__init__(f"{scalar}x{lanes}")

    @property
    def llvm(self) -> ir.VectorType:
        return ir.VectorType(_LLVM[self.scalar], self.lanes)

    def convert(self, context: Any, builder: Any, kind: types.Type, value: Any) -> Any:
        """A vector as it is, or a number in every lane."""
        if kind == self:
            return value
        scalar = context.cast(builder, value, kind, self.scalar)
        return _shuffle(
            builder, builder.insert_element(self.llvm(None), scalar, _INDEX(0)), [0] * self.lanes
        )


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: VectorType) -> None:
        super().__init__(manager, vector, vector.llvm)


def _shuffle(builder: Any, vector: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INDEX, len(lanes))(list(lanes)))


def _common(kinds: Sequence[types.Type]) -> VectorType | None:
    """The one vector type among operands that are otherwise numbers."""
    vectors = {kind for kind in kinds if not isinstance(kind, types.Number)}
    only = vectors.pop() if len(vectors) == 1 else None
    return only if isinstance(only, VectorType) else None


def _lanewise(
    function: Any, build: Callable[..., Any], arity: int = 2, compares: bool = False
) -> None:
    """Teach Numba `function` for vectors, any of which but one may be a number."""

    def result(*kinds: types.Type) -> VectorType | None:
        vector = _common(kinds)
        return VectorType(numba.boolean, vector.lanes) if vector and compares else vector

    # Numba reads the number of operands from the signature.
    typer = (lambda x, y: result(x, y)) if arity == 2 else (lambda x: result(x))
    type_callable(function)(lambda context: typer)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _common(signature.args)
        assert vector is not None
        operands = zip(signature.args, args, strict=True)
        return build(builder, *(vector.convert(context, builder, *operand) for operand in operands))

    mixed = [(VectorType, types.Number), (types.Number, VectorType)] if arity == 2 else []
    for kinds in [(VectorType,) * arity, *mixed]:
        lower_builtin(function, *kinds)(generate)


def _builtin(name: str) -> Callable[..., Any]:
    def build(builder: Any, vector: Any) -> Any:
        kind = vector.type
        full_name = f"llvm.{name}.v{kind.count}{kind.element.intrinsic_name}"
        shape = ir.FunctionType(kind, [kind])
        return builder.call(builder.module.declare_intrinsic(full_name, fnty=shape), [vector])

    return build


def _add(builder: Any, x: Any, y: Any) -> Any:
    return builder.fadd(x, y, flags=_FUSED)


def _larger(builder: Any, x: Any, y: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", x, y), x, y)


def _marker(name: str) -> Callable[..., Any]:
    def function(*args: Any) -> Any:
        raise TypeError(f"{name} exists only inside a kernel")

    function.__name__ = function.__qualname__ = name
    return function


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _lanewise(
            getattr(operator, _prefix + _name),
            lambda b, x, y, op="f" + _name[-3:]: getattr(b, op)(x, y, flags=_FUSED),
        )
for _function, _sign in ((operator.lt, "<"), (operator.gt, ">"), (operator.eq, "==")):
    _lanewise(_function, lambda b, x, y, sign=_sign: b.fcmp_ordered(sign, x, y), compares=True)
_lanewise(operator.and_, lambda b, x, y: b.and_(x, y))

maximum, minimum, floor, sqrt, exp = map(_marker, ("maximum", "minimum", "floor", "sqrt", "exp"))
# As on x86, a NaN in the second operand is passed on.
_lanewise(maximum, _larger)
_lanewise(minimum, lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
_lanewise(abs, _builtin("fabs"), arity=1)
_lanewise(floor, _builtin("floor"), arity=1)
_lanewise(sqrt, _builtin("sqrt"), arity=1)


def _exp(builder: Any, x: Any) -> Any:
    """For x ≤ 0, or a little more: 2ᵏ times a Taylor series. Doubles, used in checks, go to libm."""
    kind, whole = x.type, ir.VectorType(_INDEX, x.type.count)
    if kind.element == ir.DoubleType():
        return _builtin("exp")(builder, x)

    def times_plus(a: Any, b: Any, c: Any) -> Any:
        return builder.fadd(builder.fmul(a, b, flags=_FUSED), c, flags=_FUSED)

    # Far above the smallest float, since products that are denormal are a hundred times slower.
    vanishes = builder.fcmp_ordered("<", x, kind(-50.0))
    x = builder.select(vanishes, kind(0.0), x)
    k = _builtin("floor")(builder, times_plus(x, kind(1.4426950408889634), kind(0.5)))
    rest = times_plus(k, kind(2.1219444005469057e-4), times_plus(k, kind(-0.693359375), x))
    series = kind(1 / 720)
    for factorial in (120, 24, 6, 2, 1, 1):
        series = times_plus(series, rest, kind(1 / factorial))
    power = builder.shl(builder.add(builder.fptosi(k, whole), whole(127)), whole(23))
    return builder.select(vanishes, kind(0.0), builder.fmul(series, builder.bitcast(power, kind)))


_lanewise(exp, _exp, arity=1)


@intrinsic
def where(typing: Any, mask: VectorType, yes: Any, no: Any) -> Any:
    vector = _common((yes, no))

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        assert vector is not None
        chosen = (
            vector.convert(context, builder, *pair) for pair in ((yes, args[1]), (no, args[2]))
        )
        return builder.select(args[0], *chosen)

    return vector and (vector(mask, yes, no), generate)


@intrinsic
def any_lane(typing: Any, mask: VectorType) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(mask.lanes))
        return builder.icmp_unsigned("!=", bits, bits.type(0))

    return numba.boolean(mask), generate


def _reduce_groups(
    builder: Any, vector: Any, groups: int, combine: Callable[..., Any] = _add
) -> Any:
    size = vector.type.count // groups

    def part(start: int, count: int) -> Any:
        lanes = [group * size + start + lane for group in range(groups) for lane in range(count)]
        return _shuffle(builder, vector, lanes)

    while size > 1:
        pieces = next(factor for factor in range(2, size + 1) if size % factor == 0)
        count = size // pieces
        total = part(0, count)
        for piece in range(1, pieces):
            total = combine(builder, total, part(piece * count, count))
        vector, size = total, count
    return vector


@intrinsic
def group_sums(typing: Any, vector: VectorType, like: VectorType) -> Any:
    """Sum runs of adjacent lanes, down to as many as `like` has."""
    return like(vector, like), lambda _, builder, __, args: _reduce_groups(
        builder, args[0], like.lanes
    )


@intrinsic
def group_maxima(typing: Any, vector: VectorType, like: VectorType) -> Any:
    return like(vector, like), lambda _, builder, __, args: _reduce_groups(
        builder, args[0], like.lanes, _larger
    )


@intrinsic
def total(typing: Any, vector: VectorType) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.extract_element(_reduce_groups(builder, args[0], 1), _INDEX(0))

    return vector.scalar(vector), generate


@intrinsic
def spread(typing: Any, vector: VectorType, like: VectorType) -> Any:
    """Repeat each lane, up to as many as `like` has. It is the adjoint of `group_sums`."""
    lanes = [lane * vector.lanes // like.lanes for lane in range(like.lanes)]
    return like(vector, like), lambda _, builder, __, args: _shuffle(builder, args[0], lanes)


@intrinsic
def take(typing: Any, table: VectorType, index: VectorType) -> Any:
    """`table[index]` in every lane, for whole numbers. LLVM makes one permutation of it."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        places = builder.fptosi(args[1], ir.VectorType(_INDEX, index.lanes))
        result = index.llvm(None)
        for lane in map(_INDEX, range(index.lanes)):
            value = builder.extract_element(args[0], builder.extract_element(places, lane))
            result = builder.insert_element(result, value, lane)
        return result

    return index(table, index), generate
