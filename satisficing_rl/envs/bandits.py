"""Multi-armed bandits: worlds with one state, in which an episode is one pull."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satisficing_rl import checks
from satisficing_rl.envs.base import listed, refusing
from satisficing_rl.envs.maps import Map
from satisficing_rl.envs.rendering import Painter
from satisficing_rl.envs.table_env import TableEnv
from satisficing_rl.envs.world import World

MAX_ARMS = 1_000_000
_DEFAULT_MEANS = (0.2, 0.4, 0.6, 0.8)


@refusing(["means", "changes_every"])
class Bandit(TableEnv, ABC):
    """Arms whose means are given or drawn, and which may change places at a fixed interval."""

    def __init__(
        self,
        means: list[float] | None,
        arms: int | None,
        world_seed: int | None,
        shuffle_every: int | None,
        render_mode: str | None,
    ) -> None:
        self._seed = 0 if world_seed is None else checks.whole_number("world_seed", world_seed)
        if means is None and (arms is not None or world_seed is not None):
            count = len(_DEFAULT_MEANS) if arms is None else arms
            random = np.random.default_rng(self._seed)
            means = self._draw(random, checks.whole_number("arms", count, 1, MAX_ARMS)).tolist()
        first = np.array(means or _DEFAULT_MEANS)
        if arms not in (None, len(first)):
            raise ValueError(f"arms is {arms}, but {len(first)} are listed. Give one or the other")
        if shuffle_every is not None:
            shuffle_every = checks.whole_number("shuffle_every", shuffle_every, 1)
            if len(first) == 1:
                raise ValueError("shuffle_every needs at least two arms")
        self.arms, self.world_seed, self.shuffle_every = len(first), world_seed, shuffle_every
        self._means, order = first, np.arange(len(first))
        super().__init__(self._table(order), render_mode)
        self._first = self._latest = (0, order, self.world)

    @property
    def means(self) -> NDArray[np.float64]:
        """Each arm's mean reward in the current episode."""
        return self.world.mean_reward[0]

    @property
    def changes_every(self) -> int | None:  # type: ignore[override]
        return self.shuffle_every

    def world_at(self, episode: int) -> World:
        if self.shuffle_every is None:
            return self.world
        wanted = checks.whole_number("episode", episode) // self.shuffle_every
        # Each shuffle builds on the one before, so go from the nearest order that is known.
        shuffles, order, world = min(self._latest, self._first, key=lambda it: abs(it[0] - wanted))
        if shuffles != wanted:
            for number in range(shuffles + 1, wanted + 1):
                order = order[self._shuffle(number)]
            for number in range(shuffles, wanted, -1):
                order = order[self._shuffle(number).argsort()]
            self._latest = _, _, world = wanted, order, self._table(order)
        return world

    @property
    def painter(self) -> Painter:
        """The agent, then each arm with its mean."""
        arms = dict(enumerate(self.means.round(3).tolist(), start=1))
        return Painter(Map(np.zeros((1, len(arms) + 1), np.bool_), arms, starts=[0]))

    def _shuffle(self, number: int) -> NDArray[np.int64]:
        """A permutation drawn uniformly from those that move every arm."""
        random = np.random.default_rng(np.random.SeedSequence(self._seed, spawn_key=(number,)))
        order = places = np.arange(self.arms)
        while (order == places).any():
            order = random.permutation(self.arms)
        return order

    @abstractmethod
    def _draw(self, random: np.random.Generator, arms: int) -> NDArray[np.float64]:
        """Means for arms that the user has not listed."""

    @abstractmethod
    def _table(self, order: NDArray[np.int64]) -> World:
        """The world whose arms stand in this order."""


@refusing(["probabilities"])
class BernoulliBandit(Bandit):
    """One state, and one pull in each episode. An arm pays 1 with its probability, or else 0.

    Args:
        probabilities: Each arm's chance of paying. By default 0.2, 0.4, 0.6 and 0.8, but they are
            drawn uniformly from 0 to 1 if `arms` or `world_seed` is given.
        render_mode: "ansi", "rgb_array" or "human".
        arms: How many arms to draw. By default, 4.
        world_seed: The seed from which the arms and their shuffles are drawn. By default, 0.
        shuffle_every: After this many pulls, every arm moves to another place.
    """

    def __init__(
        self,
        probabilities: Sequence[float] | None = None,
        render_mode: str | None = None,
        *,
        arms: int | None = None,
        world_seed: int | None = None,
        shuffle_every: int | None = None,
    ) -> None:
        means = _listed_means("probabilities", probabilities, 0, 1)
        super().__init__(means, arms, world_seed, shuffle_every, render_mode)

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """Each arm's chance of paying in the current episode."""
        return self.means

    def _draw(self, random: np.random.Generator, arms: int) -> NDArray[np.float64]:
        return random.random(arms)

    def _table(self, order: NDArray[np.int64]) -> World:
        chances = np.array([self._means[order], 1 - self._means[order]]).T[None]
        return World(chances, 0, reward=[1.0, 0.0], reward_noise=0.0, terminated=True, start=[1.0])


class GaussianBandit(Bandit):
    """One state, and one pull in each episode. An arm pays its mean plus Gaussian noise.

    Args:
        means: Each arm's mean reward. By default 0.2, 0.4, 0.6 and 0.8, but they are drawn from
            the standard normal distribution if `arms` or `world_seed` is given.
        reward_noise: The standard deviation of the noise: one number, or one for each arm.
        render_mode: "ansi", "rgb_array" or "human".
        arms: How many arms to draw. By default, 4.
        world_seed: The seed from which the arms and their shuffles are drawn. By default, 0.
        shuffle_every: After this many pulls, every arm moves to another place.
    """

    def __init__(
        self,
        means: Sequence[float] | None = None,
        reward_noise: float | Sequence[float] = 1.0,
        render_mode: str | None = None,
        *,
        arms: int | None = None,
        world_seed: int | None = None,
        shuffle_every: int | None = None,
    ) -> None:
        self.reward_noise: Any = (
            tuple(_listed_means("reward_noise", reward_noise, 0, np.inf) or ())
            if np.ndim(reward_noise)
            else checks.number("reward_noise", reward_noise, 0)
        )
        given = _listed_means("means", means, -np.inf, np.inf)
        super().__init__(given, arms, world_seed, shuffle_every, render_mode)

    def _draw(self, random: np.random.Generator, arms: int) -> NDArray[np.float64]:
        return random.standard_normal(arms)

    def _table(self, order: NDArray[np.int64]) -> World:
        reward, noise = self._means[None, order, None], self.reward_noise
        if np.ndim(noise):
            noise = np.array(listed("reward_noise", noise, self.arms, "arm"))[None, order, None]
        return World(np.ones_like(reward), 0, reward, noise, True, start=[1.0])


def _listed_means(name: str, means: object, low: float, high: float) -> list[float] | None:
    if means is None:
        return None
    return [checks.number(name, each, low, high) for each in listed(name, means, None, "arm")]
