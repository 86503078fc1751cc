"""Action masks, as rules see them: the actions that were allowed when a state was last seen.

Where no mask can be in play, the agent's struct has no `mask_address`, and these kernels compile
to nothing.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from satisficing_rl.engine.compiler import Struct, cgutils, kernel
from satisficing_rl.engine.streams import below
from satisficing_rl.engine.vectors import Vector, intrinsic

MASK_FIELDS = ("mask_address", "mask_width")
"""Where an agent's (state, action) array of booleans is, or 0 if it has seen no mask."""

MASKS = np.dtype([(name, np.int64) for name in MASK_FIELDS])

_BYTE = ir.IntType(8)


@intrinsic
def only_allowed(typing: Any, agent: Any, state: Any, values: Vector) -> Vector:
    """A state's values, with −∞ for each action that is masked there."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kept, lanes = arguments[2], ir.VectorType(_BYTE, values.width)

        def masked(row: Any) -> Any:
            allowed = builder.load(builder.bitcast(row, lanes.as_pointer()), align=1)
            is_allowed = builder.icmp_unsigned("!=", allowed, lanes(None))
            return builder.select(is_allowed, kept, kept.type(-math.inf))

        return _if_masked(builder, agent, arguments[0], arguments[1], masked, kept)

    return values(agent, types.int64, values), emit


@intrinsic
def is_allowed(typing: Any, agent: Any, state: Any, action: Any) -> Any:
    """Whether an action may be taken in a state."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def masked(row: Any) -> Any:
            return cgutils.is_true(builder, builder.load(builder.gep(row, [arguments[2]])))

        return _if_masked(builder, agent, arguments[0], arguments[1], masked, cgutils.true_bit)

    return types.boolean(agent, types.int64, types.int64), emit


@kernel
def any_allowed(agent: Struct, state: int, n_actions: int) -> int:
    """An allowed action, drawn uniformly."""
    action = below(n_actions, agent.stream)
    while not is_allowed(agent, state, action):
        action = below(n_actions, agent.stream)
    return action


@kernel
def first_best(agent: Struct, state: int, values: np.ndarray) -> int:
    """The first allowed action of greatest value."""
    best, greatest = 0, -math.inf
    for action in range(len(values)):
        if values[action] > greatest and is_allowed(agent, state, action):
            best, greatest = action, values[action]
    return best


@kernel
def checked_action(agent: Struct, state: int, action: int, n_actions: int) -> int:
    """A rule's choice, or an allowed action at random if the rule has ignored the mask."""
    if np.uint64(action) >= np.uint64(n_actions):
        raise ValueError("The rule chose an action that is out of range")
    if is_allowed(agent, state, action):
        return int(np.int64(action))
    return any_allowed(agent, state, n_actions)


def _if_masked(builder: Any, kind: Any, agent: Any, state: Any, masked: Any, otherwise: Any) -> Any:
    """`masked(pointer to the state's row)` if the agent has masks, and `otherwise` if not."""
    if MASK_FIELDS[0] not in kind.fields:
        return otherwise
    address, width = (
        builder.load(cgutils.get_record_member(builder, agent, kind.offset(name), ir.IntType(64)))
        for name in MASK_FIELDS
    )
    result = cgutils.alloca_once_value(builder, otherwise)
    with builder.if_then(cgutils.is_true(builder, address)):
        row = builder.inttoptr(builder.add(address, builder.mul(state, width)), _BYTE.as_pointer())
        builder.store(masked(row), result)
    return builder.load(result)
