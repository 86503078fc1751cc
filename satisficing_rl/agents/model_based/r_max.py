"""R-Max (Brafman and Tennenholtz, 2002), whose model here goes on learning from known actions."""

from satisficing_rl.agents.model_based import model
from satisficing_rl.agents.model_based.model import END, ModelBased, outcomes
from satisficing_rl.agents.model_based.search import PRECISION, value_iteration
from satisficing_rl.agents.q_learning import allowed_q, greedy
from satisficing_rl.engine import Parameter, Rule, Struct, Structs, kernel, maximum
from satisficing_rl.engine.rules import Step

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


settle = value_iteration(back_up)


@kernel
def plan(agent: Struct, table: Structs, origin: int = 0) -> None:
    if agent.credit > 0.0:
        settle(agent, table, origin, agent.lowest_reward * agent.longest_episode, MAX_SWEEPS)


@kernel
def update(agent: Struct, table: Structs, step: Step) -> None:
    """Count the transition and back up both states. Plan anew if the later one's value moved."""
    model.count_transition(agent, table, step)
    model.count_step(agent)
    after = step.state if step.terminated else step.next_state
    rise = back_up(agent, table, step.state)
    if after != step.state or rise == 0.0:
        rise = back_up(agent, table, after)
    if rise != 0.0:
        plan(agent, table, after)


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
    rule = Rule(greedy, update, end_episode, model.count_transition, plan)

    initial_value = Parameter(10.0)
    known_after = Parameter(1, 1, dtype=int)

    def prepare(self) -> None:
        self.q = self.value = self.initial_value
