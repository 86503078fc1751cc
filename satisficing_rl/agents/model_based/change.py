"""Noticing that the world has changed, and forgetting what no longer holds."""

import math

from satisficing_rl.agents.model_based.decision import FIRST_CHECK, leave_policy
from satisficing_rl.agents.model_based.model import END, outcomes
from satisficing_rl.engine import Parameter, Struct, Structs, Table, Variable, kernel
from satisficing_rl.engine.compiler import subroutine
from satisficing_rl.engine.fields import Declared
from satisficing_rl.engine.rules import NO_ACTION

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
    shortfall = squares = 0.0
    for slot in outcomes(row, action):
        after, count = row.successor[action, slot], row.outcome_count[action, slot]
        future = 0.0 if after == END else agent.discount * table[after].value
        deviation = row.outcome_reward[action, slot] + future - paid
        shortfall, squares = shortfall + count * deviation, squares + count * deviation**2
    agent.has_drifted |= squares > 0.0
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


@subroutine
def forget(table: Structs, before: float) -> None:
    """Forget each action that was last tried before this episode."""
    for row in table:
        for action in range(len(row.q)):
            if row.last_tried[action] < before:
                for slot in outcomes(row, action):
                    row.outcome_count[action, slot] = 0.0
                row.tries[action] = row.scatter[action] = row.n_outcomes[action] = 0
                row.surprise[action] = row.peak_surprise[action] = 0.0


@subroutine
def start_afresh(agent: Struct, table: Structs) -> None:
    """Forget the model, and all that was concluded from it."""
    forget(table, math.inf)
    for row in table:
        row.starts, row.is_entered, row.is_seen, row.route = 0.0, 0, 0, NO_ACTION
    start = table[agent.start_state]
    start.starts, start.is_entered = 1.0, 1
    agent.expected_return = agent.best_earned = agent.promised = -math.inf
    agent.model_age = agent.idle_finds = agent.checks = agent.endings = 0.0
    agent.worst_earned, agent.next_check, agent.least_tries = math.inf, FIRST_CHECK, 1.0
    agent.is_checking = agent.is_replaying = 0
    leave_policy(agent)
    agent.restarts += 1.0


class Change(Declared):
    """The evidence that the world has changed."""

    memory = Parameter(None, 1, none=math.inf)
    change_threshold = Parameter(8.0, 0, none=math.inf)

    surprise = Table()
    peak_surprise = Table()
    false_alarm = Variable(0.0)
    last_tried = Table()
    restarts = Variable(0.0, 0)
