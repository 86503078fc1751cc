"""World tables packed for compiled code, and the kernels that sample them."""

from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from satisficing_rl.engine.compiler import Struct, kernel
from satisficing_rl.engine.masks import MASKS
from satisficing_rl.engine.memory import struct_at, table_at
from satisficing_rl.engine.streams import normal, uniform
from satisficing_rl.engine.vectors import rarely
from satisficing_rl.envs.sampling import thresholds
from satisficing_rl.envs.world import World

OUTCOME = np.dtype(
    [
        ("cumulative", np.float64),
        ("reward", np.float64),
        ("reward_noise", np.float64),
        ("next_state", np.uint32),
        ("terminated", np.bool_),
        ("is_random", np.bool_),
    ],
    align=True,
)
START = np.dtype([("cumulative", np.float64), ("state", np.int64)])
PLACE = np.dtype(
    [(name, np.int64) for name in ("first_outcome", "per_state", "per_action")]
    + [(name, np.int64) for name in ("first_start", "last_start", "first_arm_mean")]
)
"""Where a member's world is: the addresses of its arrays, and the strides of its outcomes."""

FLOAT, _OUTCOME_BYTES = np.dtype(float), OUTCOME.itemsize


@kernel
def draw_start(member: Struct) -> int:
    starts = table_at(member.first_start, member.last_start + 1, START)
    low, high = 0, member.last_start
    if rarely(high > 0):
        draw = uniform(member.world_stream)
        while low < high:
            middle = (low + high) >> 1
            if draw < starts[middle].cumulative:
                high = middle
            else:
                low = middle + 1
    return starts[low].state


@kernel
def outcomes_of(member: Struct, state: int, action: int) -> int:
    """The address of the first outcome of a state and action."""
    return member.first_outcome + state * member.per_state + action * member.per_action


@kernel
def draw_outcome(member: Struct, at: int) -> tuple[float, Any, bool]:
    """The reward, next state and termination of one of the outcomes that begin at an address."""
    outcome = struct_at(at, OUTCOME)
    reward = outcome.reward
    if rarely(outcome.is_random):
        if outcome.cumulative < 1.0:
            draw = uniform(member.world_stream)
            while draw >= struct_at(at, OUTCOME).cumulative:
                at += _OUTCOME_BYTES
        outcome = struct_at(at, OUTCOME)
        reward = outcome.reward
        if outcome.reward_noise > 0.0:
            reward += outcome.reward_noise * normal(member.world_stream)
    return reward, np.int64(outcome.next_state), outcome.terminated


@kernel
def arm_mean(member: Struct) -> float:
    return table_at(member.first_arm_mean, member.n_actions, FLOAT)[member.action]


def pack(worlds: list[World]) -> tuple[np.ndarray, Any]:
    """Each world's `PLACE` and `MASKS`, and the arrays to hold for as long as those are used."""
    packed = [_PACKED.get(world) or _PACKED.setdefault(world, _packed(world)) for world in worlds]
    return np.array([place for place, _ in packed], PLACE.descr + MASKS.descr), packed


_PACKED: WeakKeyDictionary[World, Any] = WeakKeyDictionary()


def _packed(world: World) -> tuple[tuple[int, ...], Any]:
    outcomes = np.zeros(world.probability.shape, OUTCOME)
    # The sums end at exactly 1, so no draw can pass the last outcome.
    outcomes["cumulative"] = thresholds(world.probability)
    for name in ("reward", "reward_noise", "next_state", "terminated"):
        outcomes[name] = getattr(world, name)
    outcomes["is_random"] = (outcomes["cumulative"] < 1) | (world.reward_noise > 0)
    starts = np.zeros(np.count_nonzero(world.start), START)
    starts["state"] = np.flatnonzero(world.start)
    starts["cumulative"] = thresholds(world.start[world.start > 0])
    means = np.array(world.mean_reward[0] if world.is_bandit else [], float)
    place = outcomes.ctypes.data, *outcomes.strides[:2], starts.ctypes.data, len(starts) - 1
    masks = world.action_mask.ctypes.data if world.has_masks else 0, world.n_actions
    return (*place, means.ctypes.data, *masks), (outcomes, starts, means, world.action_mask)
