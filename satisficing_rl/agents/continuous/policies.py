"""Frozen policies, the returns that they have earned, and the race that keeps the best."""

import math
from copy import copy

import numpy as np

from satisficing_rl.agents.archive import Part
from satisficing_rl.agents.continuous.critic import FIRST_ACTION
from satisficing_rl.agents.continuous.memory import Units
from satisficing_rl.agents.continuous.network import Array, outputs_of

WINDOW = 100
"""A policy is judged on at most this many of its latest returns."""
PROOF = 5
"""The fewest episodes that prove anything."""
CONFIDENCE = 2.0
"""How many standard errors make a difference real."""
CHANGE = 3.0
"""How many standard deviations below the earlier returns the latest must be, to show a change."""


def preferences(weights: Array, units: Units, observations: Array) -> Array:
    """A critic's advantages, on its own scale."""
    return outputs_of(weights, units.inputs(observations))[:, FIRST_ACTION:]


class Policy(Part):
    """A critic as it was at one moment, and the returns of the episodes that it has played."""

    saved = ("weights", "units", "latest", "count")

    def __init__(self, weights: Array, units: Units) -> None:
        self.weights, self.units = weights.copy(), copy(units)
        self.latest, self.count = np.zeros(WINDOW), 0

    @property
    def returns(self) -> Array:
        return self.latest[: self.count]

    @property
    def mean(self) -> float:
        first = self.latest[0]  # Equal returns then have exactly that mean.
        return float(first + (self.returns - first).mean())

    @property
    def proven_return(self) -> float:
        """A lower confidence bound on its mean return, or its worst return while it has few."""
        if self.count < PROOF:
            return float(self.returns.min())
        return self.mean - CONFIDENCE * math.sqrt(self.squares / (self.count - 1) / self.count)

    @property
    def squares(self) -> float:
        return float(np.square(self.returns - self.mean).sum())

    def add(self, episode_return: float) -> None:
        self.latest[1:] = self.latest[:-1]
        self.latest[0], self.count = episode_return, min(self.count + 1, WINDOW)

    def has_collapsed(self) -> bool:
        """Whether its latest returns are all so far below the rest that the world has changed."""
        if self.count < 4 * PROOF:
            return False
        new, old = self.returns[:PROOF], self.returns[PROOF:]
        return bool(new.max() < min(old.min(), old.mean() - CHANGE * old.std()))


def beats(challenger: Policy, best: Policy) -> bool:
    """Whether it leads after as many episodes as `best` has played, or clearly leads before."""
    lead = challenger.mean - best.mean
    if challenger.count >= best.count:
        return lead > 0
    variance = (challenger.squares + best.squares) / (challenger.count + best.count - 2)
    error = math.sqrt(variance * (1 / challenger.count + 1 / best.count))
    return challenger.count > 1 and lead > CONFIDENCE * error
