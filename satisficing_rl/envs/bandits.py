"""Multi-armed bandits: worlds with one state, in which an episode is one pull."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from satisficing_rl import checks
from satisficing_rl.envs.base import listed
from satisficing_rl.envs.rendering import Map
from satisficing_rl.envs.table_env import TableEnv
from satisficing_rl.envs.world import World

MAX_ARMS = 1_000_000
_DEFAULT_MEANS = (0.2, 0.4, 0.6, 0.8)
_BY_ARM = ("probability", "reward", "reward_noise")


class Bandit(TableEnv):
    """A world of one state, whose arms may change places at a fixed interval."""

    def __init__(
        self, world: World, render_mode: str | None, world_seed: int | None, every: int | None
    ) -> None:
        if every is not None:
            every = checks.whole_number("shuffle_every", every, 1)
            if world.n_actions == 1:
                raise ValueError("shuffle_every needs at least two arms")
        self.arms, self.world_seed, self.shuffle_every = world.n_actions, world_seed, every
        self._first = self._latest = (0, np.arange(self.arms), world)
        super().__init__(world, render_mode)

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
            columns = {name: getattr(self._first[2], name)[:, order] for name in _BY_ARM}
            self._latest = _, _, world = wanted, order, replace(world, **columns)
        return world

    @property
    def picture(self) -> Map:
        """The agent, then each arm with its mean."""
        arms = dict(enumerate(self.means.round(3).tolist(), start=1))
        return Map(np.zeros((1, len(arms) + 1), np.bool_), arms, starts=[0])

    def _shuffle(self, number: int) -> NDArray[np.int64]:
        """A permutation drawn uniformly from those that move every arm."""
        seed = np.random.SeedSequence(self.world_seed or 0, spawn_key=(number,))
        random = np.random.default_rng(seed)
        order = places = np.arange(self.arms)
        while (order == places).any():
            order = random.permutation(self.arms)
        return order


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
        given = None if probabilities is None else _by_arm("probabilities", probabilities, 0, 1)
        means = _means(given, arms, world_seed, Generator.random)
        chances = np.stack([means, 1 - means], axis=-1)[None]
        world = World(chances, 0, reward=[1.0, 0.0], reward_noise=0.0, terminated=True, start=[1.0])
        super().__init__(world, render_mode, world_seed, shuffle_every)

    @property
    def probabilities(self) -> NDArray[np.float64]:
        """Each arm's chance of paying in the current episode."""
        return self.means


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
        given = None if means is None else _by_arm("means", means, -np.inf, np.inf)
        reward = _means(given, arms, world_seed, Generator.standard_normal)[None, :, None]
        if np.ndim(reward_noise):
            self.reward_noise: Any = _by_arm("reward_noise", reward_noise, 0, np.inf, reward.size)
        else:
            self.reward_noise = checks.number("reward_noise", reward_noise, 0)
        noise = np.reshape(self.reward_noise, (1, -1, 1))
        world = World(np.ones_like(reward), 0, reward, noise, terminated=True, start=[1.0])
        super().__init__(world, render_mode, world_seed, shuffle_every)


def _means(
    given: Sequence[float] | None, arms: int | None, seed: int | None, draw: Callable[..., Any]
) -> NDArray[np.float64]:
    """The means that are given, or drawn ones if `arms` or `seed` asks, or else the usual four."""
    random = np.random.default_rng(0 if seed is None else checks.whole_number("world_seed", seed))
    if given is None and (arms is not None or seed is not None):
        count = len(_DEFAULT_MEANS) if arms is None else arms
        return draw(random, checks.whole_number("arms", count, 1, MAX_ARMS))
    means = np.array(given or _DEFAULT_MEANS)
    if arms not in (None, len(means)):
        raise ValueError(f"arms is {arms}, but {len(means)} are listed. Give one or the other")
    return means


def _by_arm(name: str, values: object, low: float, high: float, arms: int | None = None) -> Any:
    return tuple(checks.number(name, each, low, high) for each in listed(name, values, arms, "arm"))
