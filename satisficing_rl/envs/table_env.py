"""The Gymnasium view of a world."""

from bisect import bisect
from operator import index
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

from satisficing_rl.envs.sampling import Lookup, gaussian
from satisficing_rl.envs.world import World


class TableEnv(gym.Env[int, int]):
    """Any `World` as a Gymnasium environment. An observation is the index of the state."""

    probe: int | None = None

    def __init__(self, world: World, render_mode: str | None = None) -> None:
        self._lookup = Lookup(world)
        self.observation_space = gym.spaces.Discrete(world.n_states)
        self.action_space = gym.spaces.Discrete(world.n_actions)
        self.render_mode = render_mode
        self.state: Any = None

    @property
    def world(self) -> World:
        return self._lookup.world

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        table = self._lookup
        drawn = bisect(table.start_thresholds, self.np_random.random()) if table.random else 0
        self.state = table.starts[drawn]
        return self.state, {}

    def step(self, action):
        table = self._lookup
        action = index(action)
        if not 0 <= action < table.n_actions:
            raise ValueError(f"action must be from 0 to {table.n_actions - 1}, not {action}")
        outcome = self.state * table.n_actions + action
        if table.random:
            outcome = bisect(
                table.thresholds,
                self.np_random.random(),
                outcome * table.n_outcomes,
                (outcome + 1) * table.n_outcomes,
            )
        reward = table.reward[outcome]
        if table.noisy and table.reward_noise[outcome]:
            reward += table.reward_noise[outcome] * gaussian(self.np_random.random())
        self.state = table.next_state[outcome]
        return self.state, reward, table.terminated[outcome], False, {}


class GridEnv(TableEnv):
    def __init__(self, grid, render_mode=None):
        super().__init__(grid.table(), render_mode)
        self.grid, self.probe = grid, grid.map.probe
