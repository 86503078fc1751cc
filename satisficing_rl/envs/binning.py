"""A wrapper that lets tabular agents learn from continuous observations."""

import math
from bisect import bisect
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import RecordConstructorArgs
from numpy.typing import ArrayLike, NDArray

from satisficing_rl import checks

MAX_CELLS = 10_000_000
_UNBOUNDED = 1e30  # Some environments write the largest float32 for "no bound".


class BinObservations(gym.ObservationWrapper[Any, Any, Any], RecordConstructorArgs):
    """Cut a `Box` observation space into equal cells, and observe the number of the cell.

    Cells are numbered with the last dimension changing fastest. A value outside the range falls
    in the nearest bin. Each argument is one value for all dimensions, or one for each.

    Args:
        env: An environment whose observations are a `Box`.
        bins: How many bins a dimension has. With 1, the dimension is ignored.
        low: Where the first bin begins. By default, at the bound of the space.
        high: Where the last bin ends. By default, at the bound of the space.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        bins: ArrayLike,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
    ) -> None:
        RecordConstructorArgs.__init__(self, bins=bins, low=low, high=high)
        gym.ObservationWrapper.__init__(self, env)
        box = env.observation_space
        if not isinstance(box, gym.spaces.Box):
            raise TypeError(f"BinObservations needs Box observations, not {box}")
        counts = [checks.whole_number("bins", each, 1) for each in _for_each("bins", bins, box)]
        if math.prod(counts) > MAX_CELLS:
            raise ValueError(f"These bins give more than {MAX_CELLS:,} cells, which is the limit")
        lows = _for_each("low", box.low if low is None else low, box)
        highs = _for_each("high", box.high if high is None else high, box)
        ranges = zip(counts, lows, highs, strict=True)
        self._edges = [_inner_edges(dimension, *each) for dimension, each in enumerate(ranges)]
        self.observation_space = gym.spaces.Discrete(math.prod(counts))

    def observation(self, observation: NDArray[Any]) -> int:
        cell = 0
        for value, edges in zip(np.ravel(observation).tolist(), self._edges, strict=True):
            if math.isnan(value):
                raise ValueError(f"Cannot bin an observation that holds NaN: {observation}")
            cell = cell * (len(edges) + 1) + bisect(edges, value)
        return cell


def _for_each(name: str, values: ArrayLike, box: gym.spaces.Box) -> list[Any]:
    if np.shape(values) not in ((), box.shape):
        raise ValueError(f"{name} must be one value or have the shape {box.shape}, not {values!r}")
    return np.broadcast_to(values, box.shape).ravel().tolist()


def _inner_edges(dimension: int, count: int, low: float, high: float) -> list[float]:
    if count == 1:
        return []
    if not -_UNBOUNDED < low < high < _UNBOUNDED:
        raise ValueError(
            f"Dimension {dimension} runs from {low:g} to {high:g}, which cannot be cut into bins: "
            "give finite low and high, with low below high"
        )
    return np.linspace(low, high, count + 1)[1:-1].tolist()
