"""World tables packed for compiled code, and the kernels that sample them."""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from satisficing_rl.engine.compiler import Struct, kernel
from satisficing_rl.engine.masks import MASKS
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
START = np.dtype([("cumulative", np.float64), ("state", np.uint64)])
PLACE = np.dtype(
    [
        (name, np.uint64)
        for name in ("first_outcome", "per_state", "per_action", "first_start", "last_start")
    ]
)
"""Where a member's world stands in the packed arrays."""


class Worlds(NamedTuple):
    """The outcomes and the start states of one or more worlds, end to end."""

    outcomes: np.ndarray
    starts: np.ndarray
    arm_means: np.ndarray
    """Beside each outcome of a bandit, the mean reward of its action."""


@kernel
def draw_start(member: Struct, worlds: Worlds) -> int:
    low, high = member.first_start, member.last_start
    if rarely(low < high):
        draw = uniform(member.world_stream)
        while low < high:
            middle = (low + high) >> np.uint64(1)
            if draw < worlds.starts[middle].cumulative:
                high = middle
            else:
                low = middle + np.uint64(1)
    return worlds.starts[low].state


@kernel
def first_outcome(member: Struct) -> Any:
    """Where the outcomes of the member's state and action begin."""
    return (
        member.first_outcome + member.state * member.per_state + member.action * member.per_action
    )


@kernel
def draw_outcome(member: Struct, worlds: Worlds) -> tuple[float, Any, bool]:
    """The reward, next state and termination that follow the member's state and action."""
    at = first_outcome(member)
    outcome = worlds.outcomes[at]
    reward = outcome.reward
    if rarely(outcome.is_random):
        if outcome.cumulative < 1.0:
            draw = uniform(member.world_stream)
            while draw >= worlds.outcomes[at].cumulative:
                at += np.uint64(1)
        outcome = worlds.outcomes[at]
        reward = outcome.reward
        if outcome.reward_noise > 0.0:
            reward += outcome.reward_noise * normal(member.world_stream)
    return reward, np.int64(outcome.next_state), outcome.terminated


@kernel
def arm_mean(member: Struct, worlds: Worlds) -> float:
    return worlds.arm_means[first_outcome(member)]


def pack(worlds: list[World]) -> tuple[Worlds, np.ndarray]:
    """Pack the members' worlds, each distinct one once, and give each one's place and masks."""
    places, outcomes, starts = {}, 0, 0
    for world in dict.fromkeys(worlds):
        packed, width = _packed(world), world.n_outcomes
        last_start = starts + len(packed.starts) - 1
        masks = world.action_mask.ctypes.data if world.has_masks else 0, world.n_actions
        places[world] = outcomes, world.n_actions * width, width, starts, last_start, *masks
        outcomes, starts = outcomes + len(packed.outcomes), last_start + 1
    parts = [_packed(world) for world in places]
    joined = parts[0] if len(parts) == 1 else Worlds(*map(np.concatenate, zip(*parts, strict=True)))
    return joined, np.array([places[world] for world in worlds], PLACE.descr + MASKS.descr)


_PACKED: WeakKeyDictionary[World, Worlds] = WeakKeyDictionary()


def _packed(world: World) -> Worlds:
    if world not in _PACKED:
        outcomes = np.zeros(world.probability.shape, OUTCOME)
        # The sums end at exactly 1, so no draw can pass the last outcome.
        outcomes["cumulative"] = thresholds(world.probability)
        for name in ("reward", "reward_noise", "next_state", "terminated"):
            outcomes[name] = getattr(world, name)
        outcomes["is_random"] = (outcomes["cumulative"] < 1) | (world.reward_noise > 0)
        starts = np.zeros(np.count_nonzero(world.start), START)
        starts["state"] = np.flatnonzero(world.start)
        starts["cumulative"] = thresholds(world.start[world.start > 0])
        means = world.mean_reward.ravel() if world.is_bandit else np.zeros(0)
        _PACKED[world] = Worlds(outcomes.ravel(), starts, means.repeat(world.n_outcomes))
    return _PACKED[world]
