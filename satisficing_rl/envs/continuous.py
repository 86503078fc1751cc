"""SuboptimaWorld without its grid."""

import math
from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray

from satisficing_rl import checks
from satisficing_rl.envs.base import DrawnEnv, action_number, goal_rewards
from satisficing_rl.envs.rendering import Square

START = (0.5, 0.5)
GOALS = ((0.25, 1), (0.75, 1), (0, 0.75), (1, 0.75), (0, 0.25), (1, 0.25), (0.25, 0), (0.75, 0))
"""The centre (x, y) of each goal, in reading order."""
GOAL_RADIUS = 0.125

_DIRECTIONS = ((0, 1), (1, 0), (0, -1), (-1, 0))
# Within these limits, a move along the axis on which a goal is further always gets nearer to it,
# and such moves reach any goal, and no other, within this distance travelled.
_MAX_STEP, _MAX_JITTER, _LONGEST_WAY = 0.1, 0.25, 2.5


class ContinuousSuboptimaWorld(DrawnEnv):
    """A point in the unit square, with eight round goals of different value on the border.

    An observation is (x, y), and the point starts in the centre. The actions move it up, right,
    down and left. Entering a goal pays its reward and ends the episode.

    Args:
        rewards: The eight goals' rewards, in reading order.
        reward_noise: The standard deviation of Gaussian noise on a goal's reward.
        step_size: The length of a move, from 0.001 to 0.1.
        jitter: A move misses by up to this share of its length, uniformly in x and in y. It is
            at most 0.25.
        render_mode: "ansi", "rgb_array" or "human".
        world_seed: If given, the rewards are dealt to the goals in an order drawn from it.
    """

    def __init__(
        self,
        rewards: Sequence[float] = (8, 1, 3, 5, 6, 4, 2, 7),
        reward_noise: float = 0.0,
        step_size: float = 0.1,
        jitter: float = 0.25,
        render_mode: str | None = None,
        *,
        world_seed: int | None = None,
    ) -> None:
        super().__init__(render_mode)
        self.rewards, self.world_seed = goal_rewards(rewards, world_seed), world_seed
        self.reward_noise = checks.number("reward_noise", reward_noise, 0)
        self.step_size = checks.number("step_size", step_size, 0.001, _MAX_STEP)
        self.jitter = checks.number("jitter", jitter, 0, _MAX_JITTER)
        self.observation_space = gym.spaces.Box(0, 1, (2,), np.float32)
        self.action_space = gym.spaces.Discrete(len(_DIRECTIONS))
        self._goals = dict(zip(GOALS, self.rewards, strict=True))
        self.picture = Square(self._goals, GOAL_RADIUS, START)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[NDArray[np.float32], dict[str, Any]]:
        if seed is not None:
            super().reset(seed=checks.whole_number("seed", seed))
        return self._move_to(START), {}

    def step(self, action: int) -> tuple[NDArray[np.float32], float, bool, bool, dict[str, Any]]:
        if self.state is None:
            raise ResetNeeded("Call reset before step")
        right, up = _DIRECTIONS[action_number(action, len(_DIRECTIONS))]
        (x, y), random = self.state, self.np_random
        x += self.step_size * (right + self.jitter * (2 * random.random() - 1))
        y += self.step_size * (up + self.jitter * (2 * random.random() - 1))
        point = min(max(x, 0.0), 1.0), min(max(y, 0.0), 1.0)
        for centre, reward in self._goals.items():
            if math.dist(point, centre) <= GOAL_RADIUS:
                noise = self.reward_noise * random.standard_normal() if self.reward_noise else 0.0
                return self._move_to(point), reward + noise, True, False, {}
        return self._move_to(point), 0.0, False, False, {}

    def best_return(self, step_limit: int | None) -> float:
        """The best goal's reward, or 0 for keeping away from them if every goal is a loss."""
        needed = math.ceil(_LONGEST_WAY / self.step_size)
        if step_limit is not None and step_limit < needed:
            raise ValueError(
                "The best return is known only if the best goal is sure to be in reach. Make the "
                f"environment with max_episode_steps of at least {needed}"
            )
        return max(0.0, *self.rewards)

    def _move_to(self, point: tuple[float, float]) -> NDArray[np.float32]:
        self.state = point
        if self.render_mode == "human":
            self.render()
        return np.array(point, np.float32)
