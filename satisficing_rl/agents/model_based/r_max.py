"""R-Max (Brafman and Tennenholtz, 2002), whose model here goes on learning from known actions."""

import numpy as np

from satisficing_rl.agents.model_based.model import (
    END,
    SLOTS,
    ModelBased,
    count_outcome,
    count_step,
    outcomes,
)
from satisficing_rl.agents.q_learning import allowed_q, greedy
from satisficing_rl.engine import Parameter, Rule, Struct, Structs, Table, kernel, maximum
from satisficing_rl.engine.rules import Step

PRECISION = 1e-4
"""A value has settled when it moves by less than this share of the reward scale or of itself."""
MAX_SWEEPS = 200
"""Backups for each state in one plan. A loop that pays would otherwise go on raising its values."""


@kernel
def back_up(agent: Struct, table: Structs, state: int) -> float:
    """Q(s,a) = V_max while n(s,a) < m, and then Σ p (r + γ V(s′)). Gives how far V(s) rose.

    A change too small to count is given as 0.
    """
    row = table[state]
    for action in range(len(row.q)):
        total = 0.0
        for slot in outcomes(row, action):
            successor = row.successor[action, slot]
            future = 0.0 if successor == END else agent.gamma * table[successor].value
            total += row.outcome_count[action, slot] * (row.outcome_reward[action, slot] + future)
        is_known = row.tries[action] >= agent.known_after
        row.q[action] = total / row.tries[action] if is_known else agent.initial_value
    before, row.value = row.value, maximum(allowed_q(agent, table, state))
    rise = row.value - before
    return rise if abs(rise) > PRECISION * max(agent.reward_scale, abs(before)) else 0.0


@kernel
def link_predecessors(table: Structs) -> None:
    """Chain together, for each state, the slots that lead to it."""
    n_actions = len(table[0].q)
    for state in range(len(table)):
        table[state].first_link = -1
    for state in range(len(table)):
        row = table[state]
        for action in range(n_actions):
            for slot in outcomes(row, action):
                if row.successor[action, slot] != END:
                    target = table[row.successor[action, slot]]
                    row.next_link[action, slot] = target.first_link
                    target.first_link = (state * n_actions + action) * SLOTS + slot


@kernel
def plan(agent: Struct, table: Structs) -> None:
    """Value iteration, in which a state is backed up again when a successor's value rises.

    Values start below their answers. From above, with γ near 1, a loop of states would keep an
    outdated value alive for thousands of sweeps.
    """
    link_predecessors(table)
    n_states, n_actions, head, waiting = len(table), len(table[0].q), 0, 0
    agent.credit -= n_states
    for state in range(n_states):
        table[state].is_queued = table[state].is_entered
        if table[state].is_entered:
            table[state].value = agent.lowest_reward * agent.longest_episode
            table[waiting].queue = state
            waiting += 1
    for _ in range(MAX_SWEEPS * waiting):
        if waiting == 0:
            break
        state = table[head].queue
        head, waiting, table[state].is_queued = _wrapped(head + 1, n_states), waiting - 1, 0
        agent.credit -= 1.0
        link = table[state].first_link if back_up(agent, table, state) > 0.0 else -1
        while link >= 0:
            source = link // (n_actions * SLOTS)
            if not table[source].is_queued:
                table[_wrapped(head + waiting, n_states)].queue = source
                table[source].is_queued, waiting = 1, waiting + 1
            link = table[source].next_link[link // SLOTS % n_actions, link % SLOTS]


@kernel
def _wrapped(position: int, length: int) -> int:
    return position if position < length else position - length


@kernel
def overhear(agent: Struct, table: Structs, step: Step) -> None:
    """Count a transition."""
    count_outcome(
        agent,
        table[step.state],
        step.action,
        step.reward,
        END if step.terminated else step.next_state,
    )
    table[step.state].is_entered = table[
        step.state if step.terminated else step.next_state
    ].is_entered = 1


@kernel
def digest(agent: Struct, table: Structs) -> None:
    if agent.credit > 0.0:
        plan(agent, table)


@kernel
def update(agent: Struct, table: Structs, step: Step) -> None:
    """Count the transition and back up both states. Plan anew if the later one's value moved."""
    overhear(agent, table, step)
    count_step(agent)
    after = step.state if step.terminated else step.next_state
    rise = back_up(agent, table, step.state)
    if after != step.state or rise == 0.0:
        rise = back_up(agent, table, after)
    if rise != 0.0 and agent.credit > 0.0:
        plan(agent, table)


@kernel
def end_episode(agent: Struct, table: Structs) -> None:
    agent.episode_steps = 0.0


class RMax(ModelBased):
    """R-Max: it plans on a model in which every little-tried action leads to the best return.

    Attributes:
        initial_value: V_max, the value of an action that is not yet known. Set it to the best
            return that the world might give.
        known_after: m, the tries after which an action is known.
        gamma: γ, the discount factor.
        planning: The backups that each step earns. It plans only while it is in credit.
        q: Q(s,a).
    """

    name = "r-max"
    rule = Rule(greedy, update, end_episode, overhear, digest)

    initial_value = Parameter(10.0)
    known_after = Parameter(1, 1, dtype=int)

    first_link = Table(dtype=int, per_action=False, is_scratch=True)
    next_link = Table(dtype=np.int32, slots=SLOTS, is_scratch=True)
    queue = Table(dtype=int, per_action=False, is_scratch=True)
    is_queued = Table(dtype=int, per_action=False, is_scratch=True)

    def prepare(self) -> None:
        self.q = self.value = self.initial_value
