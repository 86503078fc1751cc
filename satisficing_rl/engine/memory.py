"""Reaching agents' own arrays by address, so that the loop can use them where they are."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from satisficing_rl.engine.compiler import cgutils, direct_call, entry_point
from satisficing_rl.engine.masks import MASK_FIELDS
from satisficing_rl.engine.vectors import intrinsic


@intrinsic
def table_at(typing: Any, address: Any, length: Any, like: Any) -> Any:
    """The table of so many rows at an address. Its rows are of the type that `like` holds."""
    kind = types.Array(like.dtype, 1, "C")

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        table = context.make_array(kind)(context, builder)
        size = context.get_constant(
            types.intp, context.get_abi_sizeof(context.get_data_type(kind.dtype))
        )
        data = builder.inttoptr(arguments[0], table.data.type)
        context.populate_array(
            table, data=data, shape=[arguments[1]], strides=[size], itemsize=size, meminfo=None
        )
        return table._getvalue()

    return kind(address, types.intp, like), emit


@intrinsic
def struct_at(typing: Any, address: Any, like: Any) -> Any:
    """The struct at an address. `like` is its dtype, or an array of such structs."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(like.dtype))

    return like.dtype(types.int64, like), emit


@intrinsic
def address_of(typing: Any, struct: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.ptrtoint(arguments[0], cgutils.intp_t)

    return types.int64(struct), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start to bring an entry of a contiguous array into the cache, or its first four lines."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        start = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        size = context.get_abi_sizeof(context.get_data_type(array.dtype))
        word = cgutils.int32_t
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, word, word, word])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in sorted({*range(0, size, 64), size - 1})[:4]:
            builder.call(call, [builder.gep(start, [word(offset)]), word(1), word(3), word(1)])

    return types.void(array, types.int64), emit


class Mirror:
    """Copies the fields that pairs of arrays share, in one compiled call each way.

    Each pair is an owner's array of structs, and the packed array that stands in for it.
    """

    def __init__(self, pairs: Sequence[tuple[np.ndarray, np.ndarray]]) -> None:
        self._pairs = pairs  # The addresses last only as long as the arrays.
        spans = [_shared_spans(own.dtype, packed.dtype) for own, packed in pairs]
        places = [(own.ctypes.data, packed.ctypes.data, len(own)) for own, packed in pairs]
        self._spans, self._copy = np.concatenate(spans), _compiled_copy()
        self._spans[:, :3] += np.repeat(places, list(map(len, spans)), axis=0)

    def pull(self) -> None:
        """Copy from the owners. Where two hold the same field, the later pair wins."""
        self._copy(self._spans, 0, 1)

    def push(self) -> None:
        """Copy back to the owners."""
        self._copy(self._spans, 1, 0)


@cache
def _shared_spans(own: Any, packed: Any) -> np.ndarray:
    """A row for each shared field: its two offsets, room for a count, both strides, its size."""
    strides = own.itemsize, packed.itemsize
    if own == packed:
        return np.array([(0, 0, 0, *strides, own.itemsize)])
    shared = [name for name in own.names if name in packed.names and name not in MASK_FIELDS]
    return np.array(
        [(own.fields[n][1], packed.fields[n][1], 0, *strides, own[n].itemsize) for n in shared],
        np.int64,
    ).reshape(-1, 6)


@cache
def _compiled_copy() -> Callable[..., None]:
    def copy_spans(spans: np.ndarray, source: int, target: int) -> None:
        for at in range(len(spans)):
            for index in range(spans[at, 2]):
                read = spans[at, source] + index * spans[at, 3 + source]
                write = spans[at, target] + index * spans[at, 3 + target]
                _copy_bytes(write, read, spans[at, 5])

    return direct_call(entry_point(copy_spans, []), np.zeros((1, 6), np.int64), 0, 0)


@intrinsic
def _copy_bytes(typing: Any, target: Any, source: Any, size: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        write, read = (builder.inttoptr(address, cgutils.voidptr_t) for address in arguments[:2])
        cgutils.raw_memcpy(builder, write, read, arguments[2], 1)

    return types.void(target, source, size), emit
