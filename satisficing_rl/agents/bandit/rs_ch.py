"""RS-CH: RS with an aspiration from the Chernoff–Hoeffding bound (Kume et al., 2022)."""

import math

from satisficing_rl.agents.bandit.arms import BoundedBanditAgent, best_arm, mean_reward, update_mean
from satisficing_rl.engine import Rule, Step, Struct, Structs, kernel

MARGIN = 1e-9
"""The two sides of a challenge are often exactly equal, and rounding must not part them."""


@kernel
def divergence(p: float, q: float) -> float:
    """KL(p, q) between two Bernoulli distributions, where 0 ln 0 = 0."""
    wins = p * math.log(p / q) if p > 0.0 else 0.0
    losses = (1.0 - p) * math.log((1.0 - p) / (1.0 - q)) if p < 1.0 else 0.0
    return wins + losses


@kernel
def chance(agent: Struct, mean: float) -> float:
    """A mean reward, rescaled from the agent's range to [0, 1]."""
    return min(max((mean - agent.low) / (agent.high - agent.low), 0.0), 1.0)


@kernel
def challenge(row: Struct, arm: int, agent: Struct, greedy: int) -> float:
    """−e(j) if e(j) + ln n(j) < ln n(G), where e(j) = n(j) KL(m(j), m(G)), and otherwise −∞.

    That is when j's RS value exceeds G's, under the paper's aspiration for the pair:
    ℵ(j) = (m(G) − exp(−e(j)) m(j)) / (1 − exp(−e(j))). This form also holds for equal means.
    """
    pulls, greedy_pulls = row.pulls[arm], row.pulls[greedy]
    if pulls >= greedy_pulls:
        return -math.inf
    evidence = pulls * divergence(chance(agent, row.q[arm]), chance(agent, row.q[greedy]))
    return -evidence if evidence + MARGIN < math.log(greedy_pulls / pulls) else -math.inf


@kernel
def choose(agent: Struct, table: Structs, state: int) -> int:
    """The challenger with the least e, or else G, the arm with the greatest mean."""
    row = table[state]
    greedy, _ = best_arm(mean_reward, agent, row, state)
    challenger, strength = best_arm(challenge, agent, row, state, agent, greedy)
    return challenger if strength > -math.inf else greedy


@kernel
def update(agent: Struct, table: Structs, step: Step) -> None:
    if not agent.low <= step.reward <= agent.high:
        raise ValueError("RS-CH got a reward outside its range. Set its low and high")
    update_mean(agent, table, step)


class RSCH(BoundedBanditAgent):
    """RS-CH, a bandit agent: RS that sets its own aspiration, so as to find the best arm."""

    name = "rs-ch"
    rule = Rule(choose, update, overhear=update)
