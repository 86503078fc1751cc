"""Noticing that the world has changed, and forgetting what no longer holds."""

import math

from satisficing_rl.agents.model_based.decision import FIRST_CHECK, leave_policy
from satisficing_rl.agents.model_based.induction import NO_ACTION
from satisficing_rl.agents.model_based.model import END, is_doubling
from satisficing_rl.agents.model_based.optimism import deviations
from satisficing_rl.engine import Parameter, Struct, Structs, Table, Variable, kernel
from satisficing_rl.engine.compiler import subroutine
from satisficing_rl.engine.fields import Declared

ROUNDING = 1e-12


@kernel
def is_disappointed(
    agent: Struct, table: Structs, row: Struct, action: int, reward: float, successor: int
) -> bool:
    """Whether an action has lately paid too little, too often, for luck to explain.

    A try that falls z standard deviations short has a chance of at most 1 / (1 + z²), whatever
    the distribution (Cantelli's inequality). So each action keeps the cumulative sum
    S ← max(0, S + log(1 + z²) − log 2), which stays near 0 while the world stays the same.

    Where the state does not tell all, as with binned observations, bad luck comes in runs. So S
    must also be far above any sum that has come to nothing before.
    """
    paid = reward + (0.0 if successor == END else agent.discount * table[successor].value)
    shortfall, squares = deviations(agent, table, row, action, paid)
    if squares > 0.0:
        agent.has_drifted = 1
        if is_doubling(row, action):
            agent.next_plan = 0.0
    surprise = -math.log(2.0)
    if squares > 0.0 and shortfall > ROUNDING * agent.reward_scale * row.tries[action]:
        # The try itself counts towards the deviation, which would otherwise often be 0.
        squares += row.scatter[action]
        surprise -= math.log(1.0 - shortfall / squares * shortfall / (row.tries[action] + 1.0))
    surprise = min(surprise, 0.6 * agent.change_threshold)  # One rare event is never enough.
    row.surprise[action] = max(row.surprise[action] + surprise, 0.0)
    row.peak_surprise[action] = max(row.peak_surprise[action], row.surprise[action])
    if row.surprise[action] == 0.0:
        agent.false_alarm = max(agent.false_alarm, row.peak_surprise[action])
    return row.surprise[action] > max(agent.change_threshold, 3.0 * agent.false_alarm)


@kernel
def forget(row: Struct, action: int) -> None:
    row.tries[action] = row.scatter[action] = row.surprise[action] = 0.0
    row.peak_surprise[action] = 0.0
    row.n_outcomes[action] = 0


@subroutine
def start_afresh(agent: Struct, table: Structs) -> None:
    """Forget the model, and all that was concluded from it."""
    for row in table:
        for action in range(len(row.q)):
            forget(row, action)
        row.starts, row.is_entered, row.is_seen, row.route = 0.0, 0, 0, NO_ACTION
    start = table[agent.start_state]
    start.starts, start.is_entered = 1.0, 1
    agent.expected_return = agent.best_earned = agent.promised = -math.inf
    agent.model_age = agent.idle_finds = agent.checks = agent.endings = 0.0
    agent.worst_earned, agent.next_check, agent.least_tries = math.inf, FIRST_CHECK, 1.0
    agent.is_checking = agent.is_replaying = 0
    leave_policy(agent)
    agent.restarts += 1.0


@kernel
def forget_neglected(agent: Struct, table: Structs) -> None:
    """Forget each action that has gone untried for longer than the agent's memory."""
    for row in table:
        if row.is_entered:
            for action in range(len(row.q)):
                if agent.episodes - row.last_tried[action] > agent.memory:
                    forget(row, action)


class Change(Declared):
    """The evidence that the world has changed."""

    memory = Parameter(None, 1, none=math.inf)
    change_threshold = Parameter(8.0, 0, none=math.inf)

    surprise = Table()
    peak_surprise = Table()
    false_alarm = Variable(0.0)
    last_tried = Table()
    restarts = Variable(0.0, 0)
