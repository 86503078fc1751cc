"""A state's values for all actions as one SIMD vector, so that rules need no loop over actions.

`vector(row.q)` loads one. Vectors take + − * / with each other and with numbers. Nothing is
allocated, and the arithmetic is that of float64, value by value.
"""

import math
import operator
from typing import Any, TypeAlias

from llvmlite import ir
from numba import TypingError, extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

from satisficing_rl.engine.compiler import cgutils, kernel
from satisficing_rl.engine.streams import Stream, below, uniform

Vector: TypeAlias = Any
intrinsic: Any = extending.intrinsic  # Callers do not pass the `typing` argument.


@kernel
def argmax(values: Vector, stream: Stream) -> int:
    """The action with the greatest value. Exact ties are broken uniformly at random."""
    top = maximum(values)
    first, count = _first_and_count(values, top)
    if rarely(count != 1):
        return _find(values, top, below(count, stream) if count else 0)
    return first


@kernel
def sample(weights: Vector, stream: Stream) -> int:
    """An action drawn with probability in proportion to its weight."""
    return _quantile(weights, uniform(stream))


class _VectorType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.DoubleType(), kind.width))


@intrinsic
def rarely(typing: Any, condition: Any) -> Any:
    """The condition, with a hint to lay the code out for its being false."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(cgutils.bool_t, [cgutils.bool_t] * 2)
        expect = builder.module.declare_intrinsic("llvm.expect", [cgutils.bool_t], kind)
        return builder.call(expect, [arguments[0], cgutils.false_bit])

    return types.boolean(types.boolean), emit


@intrinsic
def vector(typing: Any, field: Any) -> Vector:
    """Load a row's per-action field."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, field, arguments[0]), align=8)

    return _kind_of(field)(field), emit


@intrinsic
def store(typing: Any, field: Any, values: Vector) -> Any:
    """Write a vector to a row's per-action field."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[1], _address(context, builder, field, arguments[0]), align=8)

    return types.void(field, _kind_of(field)), emit


def _kind_of(field: Any) -> _VectorType:
    if not (
        isinstance(field, types.NestedArray) and (field.ndim, field.dtype) == (1, types.float64)
    ):
        raise TypingError("A vector is a row's per-action field of floats, such as table[state].q")
    return _VectorType(field.shape[0])


def _address(context: Any, builder: Any, field: Any, value: Any) -> Any:
    data = context.make_array(field)(context, builder, value).data
    return builder.bitcast(data, context.get_value_type(_kind_of(field)).as_pointer())


@intrinsic
def maximum(typing: Any, values: Vector) -> Any:
    """The greatest value of a vector."""
    if not isinstance(values, _VectorType):
        raise TypingError("maximum() takes a vector, such as vector(table[state].q)")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rest, width = arguments[0], values.width
        while width > 1:
            half = (width + 1) // 2
            low = _pick(builder, rest, range(half))
            high = _pick(builder, rest, range(width - half, width))
            rest, width = builder.select(builder.fcmp_ordered(">", low, high), low, high), half
        return builder.extract_element(rest, cgutils.int32_t(0))

    return types.float64(values), emit


@intrinsic
def _quantile(typing: Any, weights: Vector, fraction: Any) -> Any:
    """The first position where the running sum passes a fraction of the total."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums, width, shift = arguments[0], weights.width, 1
        while shift < width:
            order = ir.VectorType(cgutils.int32_t, width)([width] * shift + [*range(width - shift)])
            sums = builder.fadd(sums, builder.shuffle_vector(sums, sums.type(None), order))
            shift *= 2
        total = _pick(builder, sums, [width - 1] * width)
        mark = builder.fmul(total, _repeat(builder, arguments[1], width))
        return _first(builder, _bits(builder, ">", sums, mark), width)

    return types.int64(weights, types.float64), emit


@intrinsic
def _first_and_count(typing: Any, values: Vector, wanted: Any) -> Any:
    """Where `wanted` first stands, if anywhere, and how often."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        matches = _matches(builder, *arguments)
        both = builder.cttz(matches, cgutils.false_bit), builder.ctpop(matches)
        return cgutils.pack_array(builder, [builder.trunc(each, ir.IntType(64)) for each in both])

    return types.UniTuple(types.int64, 2)(values, types.float64), emit


@intrinsic
def _find(typing: Any, values: Vector, wanted: Any, skip: Any) -> Any:
    """Where `wanted` stands after `skip` earlier matches."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        matches = _matches(builder, *arguments[:2])
        bits = matches.type
        remaining = cgutils.alloca_once_value(builder, matches)
        with cgutils.for_range(builder, arguments[2]):
            before = builder.load(remaining)
            builder.store(builder.and_(before, builder.sub(before, bits(1))), remaining)
        return _first(builder, builder.load(remaining), values.width)

    return types.int64(values, types.float64, types.int64), emit


def _matches(builder: Any, values: Any, wanted: Any) -> Any:
    return _bits(builder, "==", values, _repeat(builder, wanted, values.type.count))


def _bits(builder: Any, relation: str, left: Any, right: Any) -> Any:
    """An integer of at least 64 bits, with bit i set where the relation holds at position i."""
    holds, width = builder.fcmp_ordered(relation, left, right), left.type.count
    return builder.zext(builder.bitcast(holds, ir.IntType(width)), ir.IntType(max(width, 64)))


def _first(builder: Any, bits: Any, width: int) -> Any:
    """The lowest set bit, or else the last position, so that even NaNs give an action in range."""
    last = builder.shl(bits.type(1), bits.type(width - 1))
    return builder.trunc(builder.cttz(builder.or_(bits, last), cgutils.true_bit), ir.IntType(64))


def _pick(builder: Any, values: Any, positions: Any) -> Any:
    order = ir.VectorType(cgutils.int32_t, len(positions))(list(positions))
    return builder.shuffle_vector(values, values, order)


def _repeat(builder: Any, number: Any, width: int) -> Any:
    single = builder.insert_element(ir.VectorType(number.type, 1)(None), number, cgutils.int32_t(0))
    return _pick(builder, single, [0] * width)


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result_type(typing: Any) -> Any:
        def typer(left: Any, right: Any) -> Any:
            kinds = {side for side in (left, right) if not isinstance(side, types.Number)}
            kind = kinds.pop() if len(kinds) == 1 else None
            return kind if isinstance(kind, _VectorType) else None

        return typer

    @lower_builtin(operation, _VectorType, _VectorType)
    @lower_builtin(operation, _VectorType, types.Number)
    @lower_builtin(operation, types.Number, _VectorType)
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def widened(value: Any, kind: Any) -> Any:
            if isinstance(kind, _VectorType):
                return value
            number = context.cast(builder, value, kind, types.float64)
            return _repeat(builder, number, signature.return_type.width)

        return getattr(builder, instruction)(*map(widened, arguments, signature.args))


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")


# Adding this rounds to a whole number, and leaves that plus the exponent's bias in the low bits.
_ROUNDER = 2.0**52 + 1023
# ln 2 in two parts, the first so short that its multiples are exact.
_LN2_HEAD, _LN2_TAIL = 0.6931471803691238, 1.9082149292705877e-10


@intrinsic
def exp(typing: Any, values: Vector) -> Any:
    """e to each value, to a relative 10⁻¹⁴. Values are first held between −700 and 700.

    The C library would take one value at a time. Here x = k ln 2 + r, so eˣ = 2ᵏ eʳ, and eʳ comes
    from its Taylor series.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, add, times = arguments[0], builder.fadd, builder.fmul
        floats, words = x.type, ir.VectorType(ir.IntType(64), values.width)
        x = builder.select(builder.fcmp_ordered(">", x, floats(-700.0)), x, floats(-700.0))
        x = builder.select(builder.fcmp_ordered("<", x, floats(700.0)), x, floats(700.0))
        shifted = add(times(x, floats(1 / math.log(2))), floats(_ROUNDER))
        k = add(shifted, floats(-_ROUNDER))
        r = add(add(x, times(k, floats(-_LN2_HEAD))), times(k, floats(-_LN2_TAIL)))
        terms = [floats(1 / math.factorial(power)) for power in range(14)]
        while len(terms) > 1:  # Estrin's scheme, whose products do not wait on each other.
            pairs = [
                add(low, times(high, r)) for low, high in zip(terms[::2], terms[1::2], strict=False)
            ]
            terms, r = pairs + terms[2 * len(pairs) :], times(r, r)
        two_to_k = builder.shl(builder.bitcast(shifted, words), words(52))
        return times(terms[0], builder.bitcast(two_to_k, floats))

    return values(values), emit
