"""A rule's kernels, compiled for Python to call one step or one batch at a time."""

from collections.abc import Callable
from functools import cache

import numpy as np

from satisficing_rl.engine.compiler import Structs, direct_call, entry_point
from satisficing_rl.engine.masks import checked_action
from satisficing_rl.engine.rules import (
    Rule,
    Step,
    advised_action,
    observer,
    overhearer,
    update_mean_return,
)

ACT, OBSERVE, TERMINATED, ENDED = 1, 2, 4, 8
"""What a call to `compiled_step` is to do, and how its transition ended. `ENDED` is greatest."""
TERMINAL_STEP, TRUNCATED_STEP = OBSERVE | TERMINATED | ENDED, OBSERVE | ENDED
ONWARD_STEP = OBSERVE | ACT


@cache
def compiled_step(rule: Rule, values_type: np.dtype, row: np.dtype) -> Callable[..., int]:
    """Observes a transition, or acts in its next state, or does both in one call."""
    choose, observe = rule.choose, observer(rule)

    def step(
        values: Structs,
        table: Structs,
        state: int,
        action: int,
        reward: float,
        next_state: int,
        flags: int,
    ) -> int:
        agent = values[0]
        if flags & OBSERVE:
            transition = Step(state, action, reward, next_state, flags & TERMINATED != 0)
            observe(agent, table, transition, flags & ENDED != 0)
        if not flags & ACT:
            return 0
        return checked_action(agent, next_state, choose(agent, table, next_state), agent.mask_width)

    like = np.zeros(1, values_type), np.zeros(1, row), 0, 0, 0.0, 0, 0
    return direct_call(entry_point(step, rule, values_type, row), *like)


@cache
def compiled_accounts(values_type: np.dtype) -> Callable[..., None]:
    """Adds a reward to the episode's return, and at the episode's end adds that to E_G."""

    def accounts(values: Structs, reward: float, ended: bool) -> None:
        values[0].episode_return += reward
        if ended:
            update_mean_return(values[0])
            values[0].episode_return = 0.0

    return direct_call(entry_point(accounts, [], values_type), np.zeros(1, values_type), 0.0, True)


@cache
def compiled_choices(rule: Rule, *structs: np.dtype) -> Callable[..., None]:
    """Chooses an action for each of many states, under the masks at the address `masks`, if any."""
    choose = rule.choose

    def choices(
        values: Structs, table: Structs, states: np.ndarray, masks: int, actions: np.ndarray
    ) -> None:
        agent = values[0]
        for at in range(len(states)):
            state = states[at]
            if masks:  # So that the state's row of masks is this observation's.
                agent.mask_address = masks + (at - state) * agent.mask_width
            actions[at] = checked_action(
                agent, state, choose(agent, table, state), agent.mask_width
            )

    return entry_point(choices, rule, structs)


@cache
def compiled_advice(values_type: np.dtype, row: np.dtype) -> Callable[..., int]:
    def advice(values: Structs, notes: Structs, state: int, steps_left: float) -> int:
        return advised_action(values[0], notes, state, steps_left)

    like = np.zeros(1, values_type), np.zeros(1, row), 0, 0.0
    return direct_call(entry_point(advice, [], values_type, row), *like)


@cache
def compiled_overhearing(rule: Rule, *structs: np.dtype) -> Callable[..., None]:
    """Learns from all the steps that an agent hears at one meeting."""
    hear, digest = overhearer(rule), rule.digest

    def overhearing(values: Structs, table: Structs, steps: Structs) -> None:
        hear(values[0], table, steps)
        digest(values[0], table)

    return entry_point(overhearing, rule, structs)
