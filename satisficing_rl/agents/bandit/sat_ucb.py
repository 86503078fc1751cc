"""Sat-UCB and Sat-UCB+ (Michel, Hajiabolhassan and Ortner, 2023)."""

import math

from satisficing_rl.agents.bandit.arms import (
    BanditAgent,
    best_arm,
    mean_reward,
    total_pulls,
    update_mean,
)
from satisficing_rl.engine import Choice, Parameter, Rule, Struct, Structs, kernel

VARIANTS = ("plus", "plain")
PLUS = VARIANTS.index("plus")


@kernel
def upper_bound(row: Struct, arm: int, radius: float) -> float:
    """U(a) = m(a) + R / √n(a), or ∞ for an arm that was never pulled."""
    pulls = row.pulls[arm]
    return row.q[arm] + radius / math.sqrt(pulls) if pulls > 0.0 else math.inf


@kernel
def satisficing_index(row: Struct, arm: int, radius: float, aspiration: float) -> float:
    """I(a) = min(√n(a) (m(a) − ℵ), R)."""
    return min(math.sqrt(row.pulls[arm]) * (row.q[arm] - aspiration), radius)


@kernel
def may_satisfy(row: Struct, arm: int, radius: float, aspiration: float) -> float:
    """1 if U(a) ≥ ℵ, and otherwise 0."""
    return 1.0 if upper_bound(row, arm, radius) >= aspiration else 0.0


@kernel
def choose(agent: Struct, table: Structs, state: int) -> int:
    """With R = c √(2 ln(1 + t (ln t)²)), after one pull of each arm:

    argmax U                        if max U < ℵ
    argmax I                        for Sat-UCB+, or if max m ≥ ℵ
    any arm with U ≥ ℵ, uniformly   otherwise
    """
    row, aspiration = table[state], agent.aspiration
    t = max(total_pulls(row), 1.0)
    radius = agent.c * math.sqrt(2.0 * math.log(1.0 + t * math.log(t) ** 2))
    most_hopeful, highest_bound = best_arm(upper_bound, agent, row, state, radius)
    if highest_bound < aspiration or row.pulls[most_hopeful] == 0.0:
        return most_hopeful
    if agent.variant == PLUS or best_arm(mean_reward, agent, row, state)[1] >= aspiration:
        return best_arm(satisficing_index, agent, row, state, radius, aspiration)[0]
    return best_arm(may_satisfy, agent, row, state, radius, aspiration)[0]


class SatUCB(BanditAgent):
    """Sat-UCB, a bandit agent: it satisfices, and seeks the best arm if no arm can satisfy it.

    Attributes:
        aspiration: ℵ, the mean reward that satisfies it. With None it always seeks the best arm.
        c: The standard deviation of the rewards' noise. 0.5 is enough for rewards from 0 to 1.
        variant: "plus" is Sat-UCB+, which does better. The paper's guarantees are for "plain".
    """

    name = "sat-ucb"
    rule = Rule(choose, update_mean, overhear=update_mean)

    aspiration = Parameter(None, none=math.inf)
    c = Parameter(1.0, 0)
    variant = Choice(*VARIANTS)
