"""The Gymnasium view of a world."""

import math
from bisect import bisect
from functools import cached_property
from operator import index
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from satisficing_rl import checks
from satisficing_rl.envs import rendering
from satisficing_rl.envs.grid import Grid
from satisficing_rl.envs.maps import Map
from satisficing_rl.envs.sampling import Lookup, gaussian
from satisficing_rl.envs.toy_text import Transitions
from satisficing_rl.envs.world import World


class TableEnv(gym.Env[Any, Any]):
    """Any `World` as a Gymnasium environment. An observation is the index of the state.

    Attributes:
        state: The current state, or None before the first `reset`.
        probe: The state marked P, to give to `MetaGamma` as its `probe`, or None.
    """

    metadata = {"render_modes": ["ansi", "rgb_array", "human"], "render_fps": 8}  # noqa: RUF012
    probe: int | None = None

    def __init__(self, world: World, render_mode: str | None = None) -> None:
        if not isinstance(world, World):
            raise TypeError(f"world must be a World, not {world!r}")
        if render_mode is not None:
            checks.one_of("render_mode", render_mode, self.metadata["render_modes"])
        self._lookup = Lookup(world)
        self.observation_space = gym.spaces.Discrete(world.n_states)
        self.action_space = gym.spaces.Discrete(world.n_actions)
        self.render_mode = render_mode
        self.state: Any = None

    @property
    def world(self) -> World:
        """The table of outcomes."""
        return self._lookup.world

    @property
    def P(self) -> Transitions:
        """`P[state][action]` lists (probability, next state, mean reward, terminated)."""
        return self._lookup.transitions()

    @property
    def initial_state_distrib(self) -> NDArray[np.float64]:
        """The chance that an episode starts in each state."""
        return self.world.start

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        if seed is not None:
            super().reset(seed=checks.whole_number("seed", seed))
        table = self._lookup
        drawn = bisect(table.start_thresholds, self.np_random.random()) if table.random else 0
        self.state = table.starts[drawn]
        if self.render_mode == "human":
            self.render()
        return self.state, {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        table = self._lookup
        try:
            action = index(action)
            outcome = self.state * table.n_actions + action
        except TypeError:
            raise self._refusal(action) from None
        if not 0 <= action < table.n_actions:
            raise self._refusal(action)
        if table.random:
            outcome *= table.n_outcomes
            uniform = (self._np_random or self.np_random).random()  # The property is slow.
            while uniform >= table.thresholds[outcome]:
                outcome += 1
        reward = table.reward[outcome]
        if table.noisy and table.reward_noise[outcome]:
            reward += table.reward_noise[outcome] * gaussian(self.np_random.random())
        self.state = state = table.next_state[outcome]
        if self.render_mode == "human":
            self.render()
        return state, reward, table.terminated[outcome], False, {}

    def render(self) -> Any:
        frame = self.frame(self.state)
        return rendering.show(frame, self.metadata) if self.render_mode == "human" else frame

    def frame(self, state: int | None) -> Any:
        """The text or image, as `render_mode` asks, of the world with the agent in `state`."""
        if self.render_mode is None:
            gym.logger.warn('Nothing to render: make the environment with render_mode="rgb_array"')
            return None
        if state is None:
            raise ResetNeeded("Call reset before render")
        return self.painter.text(state) if self.render_mode == "ansi" else self.painter.image(state)

    @cached_property
    def painter(self) -> rendering.Painter:
        """With no map to draw, the states are laid out row by row in a square."""
        side = math.isqrt(self.world.n_states - 1) + 1
        spare = np.arange(side * side).reshape(side, side) >= self.world.n_states
        return rendering.Painter(Map(spare, goals={}, starts=self._lookup.starts))

    def close(self) -> None:
        if self.render_mode == "human":
            rendering.close_window()

    def _refusal(self, action: object) -> Exception:
        if self.state is None:
            return ResetNeeded("Call reset before step")
        last = self.world.n_actions - 1
        return ValueError(f"action must be a whole number from 0 to {last}, not {action!r}")


class GridEnv(TableEnv):
    """A world with a map. An observation is `row * width + column`."""

    def __init__(self, grid: Grid, render_mode: str | None = None) -> None:
        super().__init__(grid.table(), render_mode)
        self.grid = grid
        self.probe = grid.map.probe

    @cached_property
    def painter(self) -> rendering.Painter:
        return rendering.Painter(self.grid.map, self.grid.wind or ())
