"""A state's values for all actions as one SIMD vector, so that rules need no loop over actions.

`vector(row.q)` loads one. Vectors take + − * / with each other and with numbers. Nothing is
allocated, and the arithmetic is that of float64, value by value.
"""

import operator
from typing import Any, TypeAlias

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.errors import TypingError
from numba.extending import lower_builtin, models, register_model, type_callable

from satisficing_rl.engine.compiler import kernel
from satisficing_rl.engine.streams import Stream, below

Vector: TypeAlias = Any
intrinsic: Any = extending.intrinsic  # Callers do not pass the `typing` argument.


@kernel
def argmax(values: Vector, stream: Stream) -> int:
    """The action with the greatest value. Exact ties are broken uniformly at random."""
    top = maximum(values)
    ties = _count(values, top)
    if ties > 1:
        return _find(values, top, below(ties, stream))
    return _find(values, top, 0)


class _VectorType(types.Type):
    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"Vector({width})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        super().__init__(manager, kind, ir.VectorType(ir.DoubleType(), kind.width))


@intrinsic
def vector(typing: Any, field: Any) -> Vector:
    """Load a row's per-action field."""
    if not (isinstance(field, types.NestedArray) and field.ndim == 1):
        raise TypingError("vector() takes a per-action field of a row, such as table[state].q")
    if field.dtype != types.float64:
        raise TypingError("vector() takes a field of floats")
    kind = _VectorType(field.shape[0])

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(field)(context, builder, arguments[0]).data
        pointer = builder.bitcast(data, context.get_value_type(kind).as_pointer())
        return builder.load(pointer, align=8)

    return kind(field), emit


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
def _count(typing: Any, values: Vector, wanted: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.trunc(builder.ctpop(_matches(builder, *arguments)), ir.IntType(64))

    return types.int64(values, types.float64), emit


@intrinsic
def _find(typing: Any, values: Vector, wanted: Any, skip: Any) -> Any:
    """Where `wanted` stands after `skip` earlier matches. In range even among NaNs."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        matches = _matches(builder, *arguments[:2])
        bits = matches.type
        remaining = cgutils.alloca_once_value(builder, matches)
        with cgutils.for_range(builder, arguments[2]):
            before = builder.load(remaining)
            builder.store(builder.and_(before, builder.sub(before, bits(1))), remaining)
        last = builder.shl(bits(1), bits(values.width - 1))
        first = builder.cttz(builder.or_(builder.load(remaining), last), cgutils.true_bit)
        return builder.trunc(first, ir.IntType(64))

    return types.int64(values, types.float64, types.int64), emit


def _matches(builder: Any, values: Any, wanted: Any) -> Any:
    """An integer of at least 64 bits, with bit i set where value i is the wanted one."""
    width = values.type.count
    equal = builder.fcmp_ordered("==", values, _repeat(builder, wanted, width))
    return builder.zext(builder.bitcast(equal, ir.IntType(width)), ir.IntType(max(width, 64)))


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
