"""The registered environments. Those with a map are defined here."""

import inspect
import os
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from satisficing_rl import checks
from satisficing_rl.envs.bandits import BernoulliBandit, GaussianBandit
from satisficing_rl.envs.base import goal_rewards, refuse_change
from satisficing_rl.envs.continuous import ContinuousSuboptimaWorld
from satisficing_rl.envs.exploration import DeepSea, RandomMDP, RiverSwim
from satisficing_rl.envs.grid import GridEnv
from satisficing_rl.envs.maps import MAX_SIDE, Description, map_of, read_rows, read_world_file
from satisficing_rl.envs.rendering import Map

_EXAMPLE_MAP = """
    . . . # 5
    . # . # .
    S # . . .
    . . . # 1
"""


class SuboptimaWorld(GridEnv):
    """Eight goals of different value, all equally far from the start in the centre.

    From Sonota, Kamiya and Takahashi, "Social reinforcement learning with shared global
    aspiration for satisficing".

    Args:
        size: The side of the square: odd, from 5 to 1,001. The goals lie on the border,
            `size // 4` cells from each corner.
        rewards: The eight goals' rewards, in reading order.
        reward_noise: The standard deviation of Gaussian noise on a goal's reward.
        slip: The chance that a move veers a quarter turn, to either side alike.
        render_mode: "ansi", "rgb_array" or "human".
        world_seed: If given, the rewards are dealt to the goals in an order drawn from it.
    """

    def __init__(
        self,
        size: int = 9,
        rewards: Sequence[float] = (8, 1, 3, 5, 6, 4, 2, 7),
        reward_noise: float = 0.0,
        slip: float = 0.0,
        render_mode: str | None = None,
        *,
        world_seed: int | None = None,
    ) -> None:
        size = checks.whole_number("size", size, 5, MAX_SIDE)
        if size % 2 == 0:
            raise ValueError(f"size must be odd, so that the start is in the centre, not {size}")
        near, far, last = size // 4, size - 1 - size // 4, size - 1
        cells = [(0, near), (0, far), (near, 0), (near, last)]
        cells += [(far, 0), (far, last), (last, near), (last, far)]
        self.size, self.world_seed = size, world_seed
        self.rewards = prizes = goal_rewards(rewards, world_seed)
        goals = dict(zip([row * size + column for row, column in cells], prizes, strict=True))
        layout = Map(np.zeros((size, size), np.bool_), goals, starts=[size * size // 2])
        super().__init__(layout, render_mode, slip=slip, reward_noise=reward_noise)


class WindyGridworld(GridEnv):
    """Ten columns by seven rows, with a crosswind between the start and the goal.

    The defaults are those of Yano, Aonuma and Asama, "Social adaptive modulation of temporal
    discount factor in multi-agent reinforcement learning". `probe` is the paper's state P.
    `goal_reward` is paid for reaching the goal, and `GridWorld` describes the other arguments.
    """

    def __init__(
        self,
        wind: Sequence[int] = (0, 0, 0, 1, 1, 1, 2, 2, 1, 0),
        moves: int = 8,
        goal_reward: float = 1.0,
        step_cost: float = 0.0,
        edge_cost: float = 1.0,
        gusts: float = 0.0,
        slip: float = 0.0,
        reward_noise: float = 0.0,
        render_mode: str | None = None,
    ) -> None:
        self.goal_reward = checks.number("goal_reward", goal_reward)
        layout = Map(np.zeros((7, 10), np.bool_), {37: self.goal_reward}, starts=[30], probe=36)
        rules = moves, wind, gusts, slip, step_cost, edge_cost, reward_noise
        super().__init__(layout, render_mode, *rules)


class GridWorld(GridEnv):
    """Your own map, given as `desc` or in a file. An argument overrides the file's value.

    Args:
        desc: A list of rows, or one string of several lines. A cell is `.` floor, `#` wall, `S`
            start, `P` probe, a number for a goal, or one of FrozenLake's `F`, `H` and `G`.
            Separate the cells with spaces, unless each is one character.
        path: A text file that holds a map, or a TOML file that sets `desc` and any of the
            arguments from `moves` to `reward_noise`.
        moves: 4 (the default), or 8 with the diagonals.
        wind: How many cells the wind pushes down in each column. A negative wind pushes up.
        gusts: The chance that the wind, where it blows, is one cell stronger or weaker.
        slip: The chance that a move veers to the next direction, on either side alike.
        step_cost: Taken from the reward of every step, the last one too.
        edge_cost: Taken from the reward of a step that ends off the grid.
        reward_noise: The standard deviation of Gaussian noise on a goal's reward.
        render_mode: "ansi", "rgb_array" or "human".
    """

    def __init__(
        self,
        desc: Description | None = None,
        path: str | os.PathLike[str] | None = None,
        moves: int | None = None,
        wind: Sequence[int] | None = None,
        gusts: float | None = None,
        slip: float | None = None,
        step_cost: float | None = None,
        edge_cost: float | None = None,
        reward_noise: float | None = None,
        render_mode: str | None = None,
    ) -> None:
        if desc is not None and path is not None:
            raise ValueError("Give the map as desc or as path, not both")
        options = {"moves": moves, "wind": wind, "gusts": gusts, "slip": slip}
        options |= {"step_cost": step_cost, "edge_cost": edge_cost, "reward_noise": reward_noise}
        settings: dict[str, Any] = {"desc": _EXAMPLE_MAP if desc is None else desc}
        try:
            if path is not None:
                settings = read_world_file(path, options)
            settings |= {name: value for name, value in options.items() if value is not None}
            self.desc, self.path = read_rows(settings.pop("desc")), path
            super().__init__(map_of(self.desc), render_mode, **settings)
        except (TypeError, ValueError) as error:
            if path is None:
                raise
            raise ValueError(f"{path}: {error}") from None


CLASSES = (
    *(SuboptimaWorld, WindyGridworld, GridWorld, ContinuousSuboptimaWorld),
    *(BernoulliBandit, GaussianBandit, RiverSwim, DeepSea, RandomMDP),
)


class FixedSettings:
    """Makes a vector or PettingZoo view refuse a new value for an argument of any world."""


for _name in {name for kind in CLASSES for name in inspect.signature(kind).parameters}:
    if _name != "render_mode":
        setattr(FixedSettings, _name, property(fset=partial(refuse_change, _name)))
