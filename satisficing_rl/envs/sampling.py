"""How uniform random numbers become outcomes.

Every view draws in the same order, so one seed gives the same episodes in all of them. In a world
with random moves or starts, each reset and each step draws one number. A noisy reward draws one.
"""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satisficing_rl.envs.world import World

_normal_quantile = NormalDist().inv_cdf


def gaussian(uniform: float) -> float:
    """The standard normal number for a uniform one from [0, 1)."""
    return _normal_quantile(uniform or 2.0**-54)


def thresholds(probability: NDArray[np.float64]) -> NDArray[np.float64]:
    """Running sums that end at exactly 1. A number picks the first outcome with a larger sum."""
    sums = probability.cumsum(axis=-1)
    return sums / sums[..., -1:]


class Lookup:
    """A world's arrays as flat memoryviews, which Python indexes faster than NumPy arrays."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.n_actions, self.n_outcomes = world.n_actions, world.n_outcomes
        self.starts: list[int] = np.flatnonzero(world.start).tolist()
        self.start_thresholds: list[float] = thresholds(world.start[self.starts]).tolist()
        self.random = self.n_outcomes > 1 or len(self.starts) > 1
        self.noisy = bool(world.reward_noise.any())
        self.thresholds: Any = thresholds(world.probability).ravel().data
        self.next_state: Any = world.next_state.ravel().data
        self.reward: Any = world.reward.ravel().data
        self.reward_noise: Any = world.reward_noise.ravel().data
        self.terminated: Any = world.terminated.ravel().data

    def __reduce__(self) -> tuple[Any, ...]:
        return Lookup, (self.world,)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Lookup":
        return self
