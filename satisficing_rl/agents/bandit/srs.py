"""Stochastic Risk-sensitive Satisficing (Kume, Suzuki, Kato, Kono and Takahashi, 2022)."""

import math
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from satisficing_rl.agents.bandit.arms import FAINTEST, BanditAgent, total_pulls, update_mean
from satisficing_rl.engine.compiler import Struct, Structs, entry_point, kernel
from satisficing_rl.engine.fields import Choice, Parameter
from satisficing_rl.engine.masks import is_allowed
from satisficing_rl.engine.rules import Rule
from satisficing_rl.engine.streams import uniform
from satisficing_rl.envs.reader import checked_masks

VERSIONS = (2024, 2022)
SETTLES = VERSIONS.index(2024)
ROUNDING = sys.float_info.epsilon

Terms = tuple[float, float, float, float]
"""What all the arms' weights share: max m, max n d, 1 / Σ 1/d, and Σ n."""


@kernel
def shortfall(agent: Struct, mean: float, best_mean: float) -> float:
    """d(a) = ℵ − m(a) if every m is below ℵ, and otherwise max m − m(a) + ε."""
    if best_mean < agent.aspiration:
        return max(agent.aspiration - mean, FAINTEST)  # Its inverse must stay finite.
    return best_mean - mean + agent.epsilon


@kernel
def shared_terms(agent: Struct, row: Struct, state: int) -> Terms:
    best_mean, peak, inverses = -math.inf, 0.0, 0.0
    for arm in range(len(row.q)):
        if is_allowed(agent, state, arm):
            best_mean = max(best_mean, row.q[arm])
    for arm in range(len(row.q)):
        if is_allowed(agent, state, arm):
            d = shortfall(agent, row.q[arm], best_mean)
            peak, inverses = max(peak, row.pulls[arm] * d), inverses + 1.0 / d
    return best_mean, peak, 1.0 / inverses, max(total_pulls(row), FAINTEST)


@kernel
def weight(agent: Struct, row: Struct, state: int, arm: int, terms: Terms) -> float:
    """w(a) = (max n(b) d(b) − n(a) d(a)) / d(a) + ε z(a), where z(a) = (1/d(a)) / Σ 1/d(b).

    In the 2024 version, once some m reaches ℵ:
    w(a) = (n(a) / Σ n) (m(a) − ℵ) + 2.2e-16 where m(a) ≥ ℵ, and 0 elsewhere.
    """
    (best_mean, peak, normaliser, total), n, m = terms, row.pulls[arm], row.q[arm]
    if not is_allowed(agent, state, arm):
        return 0.0
    if agent.version == SETTLES and best_mean >= agent.aspiration:
        return n / total * (m - agent.aspiration) + ROUNDING if m >= agent.aspiration else 0.0
    d = shortfall(agent, m, best_mean)
    return (peak - n * d + agent.epsilon * normaliser) / d


@kernel
def choose(agent: Struct, table: Structs, state: int) -> int:
    """An arm drawn in proportion to w: each takes over with its share of the weights so far."""
    row, chosen, so_far = table[state], 0, 0.0
    terms = shared_terms(agent, row, state)
    for arm in range(len(row.q)):
        w = weight(agent, row, state, arm, terms)
        so_far += w
        chosen = arm if uniform(agent.stream) * so_far < w else chosen
    return chosen


class SRS(BanditAgent):
    """Stochastic RS, a bandit agent: it draws arms at random, in the shares that RS tends to.

    Attributes:
        aspiration: ℵ, the mean reward that satisfies it.
        version: With 2024 it keeps to the arms that satisfy it. With 2022 it never stops
            exploring.
        epsilon: ε, a small number that keeps weights above 0. Every n starts at it.
        initial_value: Where every m starts. It has the weight of ε pulls.
    """

    name = "srs"
    rule = Rule(choose, update_mean, overhear=update_mean)

    aspiration = Parameter(1.0)
    version = Choice(*VERSIONS)
    epsilon = Parameter(1e-4, FAINTEST, 1)
    initial_value = Parameter(0.5)

    def prepare(self) -> None:
        self.q, self.pulls = self.initial_value, self.epsilon

    def action_probabilities(self, observation: Any = 0, mask: Any = None) -> np.ndarray:
        """The probability of each arm on the next pull. A bandit's only observation is 0.

        Without a `mask`, the one last seen in that state applies.
        """
        state, values = self._tables.states.known_index(observation), self._values.copy()
        if mask is not None:
            allowed = checked_masks(mask, 1, self.n_actions)
            values["mask_address"] = allowed.ctypes.data - state * self.n_actions
        weights = np.empty(self.n_actions)
        _weigher(values.dtype, self._table.dtype)(values, self._table, state, weights)
        return weights / weights.sum()


@cache
def _weigher(*structs: np.dtype) -> Callable[..., None]:
    def weigh(values: Structs, table: Structs, state: int, weights: np.ndarray) -> None:
        terms = shared_terms(values[0], table[state], state)
        for arm in range(len(weights)):
            weights[arm] = weight(values[0], table[state], state, arm, terms)

    return entry_point(weigh, [weight], structs)
