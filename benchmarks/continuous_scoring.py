"""The one rule by which every agent in `continuous.py` is judged."""

import time
from collections.abc import Callable
from typing import NamedTuple

import gymnasium as gym
import numpy as np

Policy = Callable[[np.ndarray], np.ndarray]
"""Gives the greedy action for each of a batch of observations."""

FIRST_CHECK, CHECK_GROWTH = 1000, 1.15


class Task(NamedTuple):
    """`budget` is the steps after which it must be solved, and `aim` those that we hope for.

    A policy is scored on so many `episodes`, of the `clean` environment if there is one.
    """

    make: Callable[[], gym.Env]
    threshold: float
    aim: int
    budget: int
    episodes: int = 100
    clean: Callable[[], gym.Env] | None = None


def mean_return(task: Task, policy: Policy, episodes: int | None = None) -> float:
    """Over episodes that are played side by side, from seeds that no agent learns on."""
    envs = [(task.clean or task.make)() for _ in range(episodes or task.episodes)]
    playing = {env: env.reset(seed=10**6 + number)[0] for number, env in enumerate(envs)}
    total = 0.0
    while playing:
        for env, action in zip(list(playing), policy(np.array([*playing.values()])), strict=True):
            playing[env], reward, terminated, truncated, _ = env.step(action)
            total += float(reward)
            if terminated or truncated:
                del playing[env]
    return total / len(envs)


class Race:
    """Finds the steps and the processor seconds at which a policy first meets the threshold.

    It looks whenever the steps have grown by 15%, with the clock stopped. To save time, the 100
    episodes are played only if the first 10 come within a fifth of the threshold.
    """

    def __init__(self, task: Task) -> None:
        self.task, self.steps, self.seconds = task, np.inf, 0.0
        self._due, self._resumed = FIRST_CHECK, 0.0

    def goes_on(self, steps: int, policy: Policy) -> bool:
        """Call it with 0 steps to start the clock, and then after every step."""
        if steps == 0:
            self._resumed = time.process_time()
        elif steps >= self._due and self.steps == np.inf:
            self.seconds += time.process_time() - self._resumed
            task, threshold = self.task, self.task.threshold
            is_near = mean_return(task, policy, 10) >= threshold - abs(threshold) / 5
            if is_near and mean_return(task, policy) >= threshold:
                self.steps = steps
            self._due, self._resumed = steps * CHECK_GROWTH, time.process_time()
        return self.steps == np.inf
