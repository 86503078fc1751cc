"""The Gymnasium view of a world."""

import math
from bisect import bisect
from collections.abc import Mapping
from functools import cached_property
from operator import index
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from satisficing_rl import checks
from satisficing_rl.envs.base import DrawnEnv, action_number, bad_action
from satisficing_rl.envs.matrices import Transitions
from satisficing_rl.envs.rendering import Map
from satisficing_rl.envs.sampling import Lookup, ReadingAhead, gaussian
from satisficing_rl.envs.world import World


class TableEnv(ReadingAhead, DrawnEnv):
    """Any `World` as a Gymnasium environment. An observation is the index of the state.

    If the world forbids some actions, `info["action_mask"]` has a 1 for each allowed one.

    Args:
        world: A `World`, or a toy-text `P` whose episodes start in state 0.
        render_mode: "ansi", "rgb_array" or "human".

    Attributes:
        state: The current state, or None before the first `reset`.
        episode: The number of the next episode, from 0. Each `reset` adds 1, and you may set it.
        changes_every: For how many episodes `world_at` stays the same, or None for ever.
        probe: The state marked P, to give to `MetaGamma` as its `probe`, or None.
    """

    changes_every: int | None = None
    probe: int | None = None

    def __init__(self, world: World | Transitions, render_mode: str | None = None) -> None:
        if isinstance(world, Mapping):
            world = World.from_transitions(world)
        if not isinstance(world, World):
            raise TypeError(f"world must be a World, such as World.from_arrays(P, R): {world!r}")
        super().__init__(render_mode)
        self._lookup, self._np_random = Lookup(world), None
        self.observation_space = gym.spaces.Discrete(world.n_states)
        self.action_space = gym.spaces.Discrete(world.n_actions)
        self.episode = 0

    @property
    def world(self) -> World:
        """The table of outcomes in the current episode."""
        return self._lookup.world

    def world_at(self, episode: int) -> World:
        """The table of outcomes in this episode. It depends on nothing that has been played."""
        return self.world

    @property
    def P(self) -> Transitions:
        """`P[state][action]` lists (probability, next state, mean reward, terminated)."""
        return self.world.transitions

    @property
    def initial_state_distrib(self) -> NDArray[np.float64]:
        """The chance that an episode starts in each state."""
        return self.world.start

    @property
    def s(self) -> Any:
        """The state, under the name that it has in the toy-text environments."""
        return self.state

    @s.setter
    def s(self, state: int) -> None:
        self.state = checks.whole_number("s", state, 0, self.world.n_states - 1)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[int, dict[str, Any]]:
        if seed is not None:
            super().reset(seed=checks.whole_number("seed", seed))
            self._is_private = True
        if self.changes_every and (world := self.world_at(self.episode)) is not self.world:
            self._lookup = Lookup(world)
        self.episode += 1
        table = self._lookup
        drawn = bisect(table.start_thresholds, self._draw()) if table.random else 0
        self.state = state = table.starts[drawn]
        if self.render_mode == "human":
            self.render()
        return state, table.mask_info(state) if table.masked else {}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict[str, Any]]:
        if self.state is None:
            raise ResetNeeded("Call reset before step")
        table = self._lookup
        try:
            action = index(action)
        except TypeError:
            action = action_number(action, table.n_actions)
        if not 0 <= action < table.n_actions:
            raise bad_action(action, table.n_actions)
        outcome = self.state * table.n_actions + action
        if table.random:
            outcome *= table.n_outcomes
            uniform = self._unread.pop() if self._unread else self._draw()
            while uniform >= table.thresholds[outcome]:
                outcome += 1
        reward = table.reward[outcome]
        if table.noisy and table.reward_noise[outcome]:
            reward += table.reward_noise[outcome] * gaussian(self._draw())
        self.state = state = table.next_state[outcome]
        if self.render_mode == "human":
            self.render()
        info = table.mask_info(state) if table.masked else {}
        return state, reward, table.terminated[outcome], False, info

    @cached_property
    def picture(self) -> Map:
        """With no map to draw, the states are laid out row by row in a square."""
        side = math.isqrt(self.world.n_states - 1) + 1
        spare = np.arange(side * side).reshape(side, side) >= self.world.n_states
        return Map(spare, goals={}, starts=self._lookup.starts)
