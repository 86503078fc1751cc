"""What the bandit agents have in common: each arm's pulls and mean, and the choice of an arm."""

import math
from collections.abc import Callable
from typing import Any

from satisficing_rl.agents.tabular import Agent
from satisficing_rl.engine import Parameter, Step, Struct, Structs, Table, below, is_allowed, kernel

FAINTEST = 1e-100
"""Where a count stops fading. At 0, an arm would look as if it had never been pulled."""


@kernel
def forget(agent: Struct, counts: Any) -> None:
    """n(a) ← λ n(a) for every arm, whether it was pulled or not."""
    factor = agent.forgetting_factor
    if factor < 1.0:
        for arm in range(len(counts)):
            counts[arm] = max(factor * counts[arm], min(counts[arm], FAINTEST))


class Forgetful(Agent):
    """An agent whose counts can fade.

    Attributes:
        forgetting_factor: λ, by which a state's counts are multiplied before each update there.
            It remembers about the last 1 / (1 − λ) pulls. With 1 it forgets nothing.
    """

    forgetting_factor = Parameter(1.0, 0, 1)


@kernel
def best_arm(
    index: Callable[..., float], agent: Struct, row: Struct, state: int, *terms: Any
) -> tuple[int, float]:
    """The allowed arm with the greatest `index(row, arm, *terms)`, and that value.

    Exact ties are broken uniformly at random.
    """
    best, top, ties = 0, -math.inf, 0
    for arm in range(len(row.q)):
        if is_allowed(agent, state, arm):
            value = index(row, arm, *terms)
            if value == top:
                ties += 1
                best = arm if below(ties, agent.stream) == 0 else best
            if value > top:  # Not an elif, so that it compiles without a jump to mispredict.
                best, top, ties = arm, value, 1
    return best, top


@kernel
def mean_reward(row: Struct, arm: int) -> float:
    """m(a), or ∞ for an arm that was never pulled, so that each is pulled once."""
    return row.q[arm] if row.pulls[arm] > 0.0 else math.inf


@kernel
def total_pulls(row: Struct) -> float:
    """t = Σ n(a)."""
    total = 0.0
    for arm in range(len(row.pulls)):
        total += row.pulls[arm]
    return total


@kernel
def update_mean(agent: Struct, table: Structs, step: Step) -> None:
    """Forget, then n(a) += 1 and m(a) += (r − m(a)) / n(a)."""
    row = table[step.state]
    forget(agent, row.pulls)
    row.pulls[step.action] += 1.0
    row.q[step.action] += (step.reward - row.q[step.action]) / row.pulls[step.action]


class BanditAgent(Forgetful):
    """An agent that treats each state as a bandit of its own, and ignores later rewards.

    Attributes:
        q: m(a), the arm's mean reward.
        pulls: n(a), how often the arm was pulled.
    """

    q = Table()
    pulls = Table(0.0, 0)


class BoundedBanditAgent(BanditAgent):
    """A bandit agent that is told the range of the rewards, and refuses one outside it.

    Attributes:
        low: The least possible reward.
        high: The greatest possible reward.
    """

    low = Parameter(0.0)
    high = Parameter(1.0)

    def prepare(self) -> None:
        if self.low >= self.high:
            raise ValueError(f"low must be less than high, but they are {self.low} and {self.high}")
        self.q = (self.low + self.high) / 2
