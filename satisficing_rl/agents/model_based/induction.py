"""Backward induction over the steps that an episode has left, for two plans at once.

The greedy plan, `q`, is the best on the model as counted. The hopeful plan, `hope`, is the one
that the agent explores by. The agent is not told the time limit: it learns it when an episode is
truncated.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from satisficing_rl.agents.model_based.model import ModelBased
from satisficing_rl.engine import Parameter, Struct, Structs, Table, Variable, is_allowed, kernel
from satisficing_rl.engine.masks import first_best, only_allowed
from satisficing_rl.engine.rules import NO_ACTION
from satisficing_rl.engine.vectors import argmax, vector

TIMED_STEPS = 128
"""For so many last steps of an episode, each step has its own policy. Earlier ones share one."""
MAX_GAMMA = 1.0 - 1e-9
"""With no discount at all, dawdling would tie with progress."""


def last_action(agent: Any) -> int:
    return agent.n_actions - 1


@kernel
def steps_left(agent: Struct) -> float:
    """Infinite unless it knows a time limit that this episode has not outlasted."""
    left = agent.time_limit - agent.episode_steps
    return left if left > 0.0 else math.inf


@kernel
def close_episode(agent: Struct) -> bool:
    """Learn the time limit from the episode that has just ended, and say whether it changed.

    A limit shorter than an earlier episode must come twice, since a user may cut one episode off.
    """
    length, before = agent.episode_steps, agent.time_limit
    if length > agent.time_limit:
        agent.time_limit = 0.0
    if not agent.has_terminated:
        if length in (agent.longest_episode, agent.last_truncation):
            agent.time_limit = length
        agent.last_truncation = length
    agent.episode_steps = 0.0
    return agent.time_limit != before


@kernel
def horizon(agent: Struct) -> int:
    """The time limit or, while none is known, several times what an episode has needed."""
    if agent.time_limit > 0.0 and agent.episode_steps <= agent.time_limit:
        return int(agent.time_limit)
    # A task without episodes must not make each plan longer than the last.
    longest = agent.longest_episode if agent.episodes else min(agent.longest_episode, 250.0)
    return 4 * max(int(longest), agent.n_listed, 1)


@kernel
def hopeful_action(agent: Struct, table: Structs, state: int) -> int:
    """What the hopeful plan does in a state, with the steps that are left."""
    row, left = table[state], steps_left(agent)
    if left <= agent.timed_steps:
        action = row.hopeful_policy[int(left) - 1]
        if action != NO_ACTION and is_allowed(agent, state, action):
            return int(action)
    return argmax(only_allowed(agent, state, vector(row.hope)), agent.stream)


def backward_induction(back_up: Callable[..., None]) -> Callable[..., bool]:
    """A kernel that plans for the first `n_listed` states of the table's `listed` column.

    `back_up(agent, table, row, left, top, worst)` fills a row's `q` and `hope` for `left` steps,
    from the `value` and `best_hope` of one step fewer. `top` is the greatest of those values, and
    `worst` is what the lowest reward would pay at every step.
    The kernel pays `cost` for each of up to `steps` sweeps, and says whether the values settled.
    """

    @kernel
    def induce(agent: Struct, table: Structs, steps: int, cost: float) -> bool:
        agent.discount, top, worst = min(agent.gamma, MAX_GAMMA), 0.0, 0.0
        for at in range(agent.n_listed):
            row = table[table[at].listed]
            row.value = row.best_hope = 0.0
        for left in range(1, steps + 1):
            worst = agent.lowest_reward + agent.discount * worst
            for at in range(agent.n_listed):
                back_up(agent, table, table[table[at].listed], left, top, worst)
            top, change, hope_change = -math.inf, 0.0, 0.0
            for at in range(agent.n_listed):
                state = table[at].listed
                row = table[state]
                best, hoped = first_best(agent, state, row.q), first_best(agent, state, row.hope)
                change = max(change, abs(row.q[best] - row.value))
                hope_change = max(hope_change, abs(row.hope[hoped] - row.best_hope))
                row.value, row.best_hope, top = row.q[best], row.hope[hoped], max(top, row.q[best])
                if left <= TIMED_STEPS:
                    row.greedy_policy[left - 1], row.hopeful_policy[left - 1] = best, hoped
                if left < TIMED_STEPS:
                    row.greedy_policy[left] = NO_ACTION  # Where the part that is up to date ends.
            agent.timed_steps = min(left, TIMED_STEPS)
            agent.credit -= cost
            # Stop once the rest of the steps could add no more than 1% of a reward. Hopes are
            # rough anyway, and need only be steady over the next ten.
            if max(change * (steps - left), hope_change * 10.0) <= 0.01 * agent.reward_scale:
                return left < steps
        return False

    return induce


class FiniteHorizon(ModelBased):
    """An agent that plans for the steps that are left.

    Attributes:
        hope: H(s,a), the values that it explores by. Like `q`, they are for a whole episode.
        time_limit: The length at which it has seen episodes truncated, or 0.
    """

    gamma = Parameter(0.999999, 0, 1)
    credit = Variable(1e6)

    hope = Table()
    best_hope = Table(per_action=False)
    greedy_policy = Table(
        NO_ACTION, NO_ACTION, last_action, dtype=np.int16, per_action=False, slots=TIMED_STEPS
    )
    hopeful_policy = replace(greedy_policy)
    timed_steps = Variable(0, 0, TIMED_STEPS, dtype=int)
    discount = Variable(0.0)

    time_limit = Variable(0.0, 0)
    last_truncation = Variable(0.0, 0)
    has_terminated = Variable(0, 0, 1, dtype=int)
    n_listed = Variable(0, dtype=int)
