"""UCB1 for bandits (Auer, Cesa-Bianchi and Fischer, 2002)."""

import math

from satisficing_rl.agents.bandit.arms import BanditAgent, best_arm, total_pulls, update_mean
from satisficing_rl.engine import Parameter, Rule, Struct, Structs, kernel


@kernel
def upper_bound(row: Struct, arm: int, c: float, log_total: float) -> float:
    """m(a) + c √(ln t / n(a)), or ∞ for an arm that was never pulled."""
    pulls = row.pulls[arm]
    return row.q[arm] + c * math.sqrt(log_total / pulls) if pulls > 0.0 else math.inf


@kernel
def choose(agent: Struct, table: Structs, state: int) -> int:
    """The arm with the greatest upper bound."""
    row = table[state]
    log_total = math.log(max(total_pulls(row), 1.0))
    return best_arm(upper_bound, agent, row, state, agent.c, log_total)[0]


class UCB1(BanditAgent):
    """UCB1, a bandit agent: it pulls the arm whose mean reward could be the highest.

    Attributes:
        c: The width of the bound. √2 suits rewards from 0 to 1: scale it with their range.
    """

    name = "ucb1"
    rule = Rule(choose, update_mean, overhear=update_mean)

    c = Parameter(math.sqrt(2), 0)
