"""How uniform random numbers become outcomes.

Every view draws in the same order, so one seed gives the same episodes in all of them. In a world
with random moves or starts, each reset and each step draws one number. A noisy reward draws one.
"""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satisficing_rl.envs.world import World

_LONGEST_LIST = 10_000
_normal_quantile = NormalDist().inv_cdf


def gaussian(uniform: float) -> float:
    """The standard normal number for a uniform one from [0, 1), by its quantile."""
    return _normal_quantile(uniform or 2.0**-54)


def thresholds(probability: NDArray[np.float64]) -> NDArray[np.float64]:
    """Running sums that end at exactly 1. A number picks the first outcome with a larger sum."""
    sums = probability.cumsum(axis=-1)
    return sums / sums[..., -1:]


def _flat(array: NDArray[Any]) -> Any:
    """A list is the quickest to index, but a memoryview takes no time or memory to make."""
    return array.ravel().tolist() if array.size <= _LONGEST_LIST else array.ravel().data


class Lookup:
    """A world's arrays in flat forms that Python indexes faster than NumPy arrays."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.n_actions, self.n_outcomes = world.n_actions, world.n_outcomes
        self.starts: list[int] = np.flatnonzero(world.start).tolist()
        self.start_thresholds: list[float] = thresholds(world.start[self.starts]).tolist()
        self.random = self.n_outcomes > 1 or len(self.starts) > 1
        self.noisy, self.masked = bool(world.reward_noise.any()), world.has_masks
        self.thresholds = _flat(thresholds(world.probability))
        self.next_state, self.terminated = _flat(world.next_state), _flat(world.terminated)
        self.reward, self.reward_noise = _flat(world.reward), _flat(world.reward_noise)

    def mask_info(self, state: int) -> dict[str, Any]:
        """The allowed actions as Taxi gives them, and as `Discrete.sample` takes them."""
        return {"action_mask": self.world.action_mask[state].astype(np.int8)}

    def __reduce__(self) -> tuple[Any, ...]:
        return Lookup, (self.world,)

    def __deepcopy__(self, memo: dict[int, Any]) -> "Lookup":
        return self


class ReadingAhead:
    """Draws an environment's uniform numbers in blocks, since one call costs as much as a step.

    Nobody can tell: before the generator is shown to other code it is wound back to the next
    unread number, and from then on numbers are drawn one at a time.
    """

    _unread: list[float]
    """The numbers drawn ahead, with the next one last."""

    @property
    def _np_random(self) -> Any:
        # Gymnasium's `np_random` and its seeding both go through this attribute.
        if self._unread:
            self._generator.bit_generator.advance(-len(self._unread))
        self._unread, self._is_private = [], False
        return self._generator

    @_np_random.setter
    def _np_random(self, generator: Any) -> None:
        self._generator, self._unread, self._is_private = generator, [], False

    def _draw(self) -> float:
        if not self._unread:
            if self._generator is None:
                self._generator, self._is_private = np.random.default_rng(), True
            if not self._is_private:
                return self._generator.random()
            self._unread = self._generator.random(64)[::-1].tolist()
        return self._unread.pop()


class Streams:
    """One generator for each copy of a vector environment, read ahead in blocks."""

    def __init__(self, count: int) -> None:
        self._generators: list[Any] = [None] * count
        # An odd length keeps the copies' numbers from competing for the same cache lines.
        length = min(max(2**21 // count, 64), 2048) + 9
        self._numbers = np.empty((count, length))
        self._ends = np.arange(1, count + 1) * length
        self._next = self._ends.copy()
        self._draws_left = 0

    def seed(self, copy: int, seed: int | None) -> None:
        """Start a copy's stream anew if it is given a seed or has none, as `Env.reset` does."""
        if seed is not None or self._generators[copy] is None:
            self._generators[copy] = np.random.default_rng(seed)
            self._next[copy], self._draws_left = self._ends[copy], 0

    def draw(self, copies: NDArray[np.intp] | slice = slice(None)) -> NDArray[np.float64]:
        """The next number of each of these copies, or of all."""
        if not self._draws_left:
            self._refill()
        self._draws_left -= 1
        numbers = self._numbers.take(self._next[copies])
        self._next[copies] += 1
        return numbers

    def _refill(self) -> None:
        length = self._numbers.shape[1]
        unread = self._ends - self._next
        low = np.flatnonzero(unread < length // 8)
        for copy, kept in zip(low.tolist(), unread[low].tolist(), strict=True):
            block = self._numbers[copy]
            block[:kept] = block[length - kept :]
            self._generators[copy].random(out=block[kept:])
        self._next[low] = self._ends[low] - length
        self._draws_left = int((self._ends - self._next).min())
