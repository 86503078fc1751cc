"""Seconds until the mean return of 100 episodes in a row reaches 7.9 on SuboptimaWorld.

Each side is timed from making its agents to the end of that episode, over the same seeds. Ours are
groups of four that share a record, and are not told the best reward. PPO has its defaults and runs
on its own, in one `learn` on one thread.
"""

import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from statistics import fmean, median

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import PPO
from stable_baselines3.common.logger import Logger
from timing import Comparison

import satisficing_rl as srl

TARGET = 7.9
SEEDS = range(5)
MEMBERS = 4
WINDOW = 100
MOST_STEPS = 150_000
MOST_EPISODES = 20_000


def first_to_reach(returns: np.ndarray, target: float) -> int | None:
    """The index of the episode that first brings the mean of a full window to the target."""
    means = np.convolve(returns, np.ones(WINDOW), "valid") / WINDOW
    return next((at + WINDOW - 1 for at in np.flatnonzero(means >= target - 1e-9).tolist()), None)


def group_of(kind: type, env: gym.Env, seed: int) -> srl.Group:
    members = [kind(env, seed=MEMBERS * seed + member) for member in range(MEMBERS)]
    return srl.Group(members, srl.ShareRecord())


def group_seconds(kind: type, seed: int) -> float:
    """A first pass compiles and finds the episode. The same run is then timed up to it."""
    env = gym.make("SuboptimaWorld-v0")
    returns = group_of(kind, env, seed).learn(MOST_EPISODES).returns
    reached = first_to_reach(returns.T.ravel(), TARGET)
    if reached is None:
        return np.inf
    began = time.perf_counter()
    history = group_of(kind, gym.make("SuboptimaWorld-v0"), seed).learn(reached // MEMBERS + 1)
    seconds = time.perf_counter() - began
    assert first_to_reach(history.returns.T.ravel(), TARGET) == reached
    return seconds


def ppo_seconds(seed: int) -> float:
    """A run that has not got there after `MOST_STEPS` counts as if it had, in PPO's favour."""
    latest: deque[float] = deque(maxlen=WINDOW)

    def falls_short(step: dict, _: dict) -> bool:
        if episode := step["infos"][0].get("episode"):
            latest.append(episode["r"])
            return len(latest) < WINDOW or fmean(latest) < TARGET
        return True

    PPO("MlpPolicy", "SuboptimaWorld-v0", device="cpu")  # First-use imports are not timed.
    began = time.perf_counter()
    model = PPO("MlpPolicy", gym.make("SuboptimaWorld-v0"), seed=seed, device="cpu")
    model.set_logger(Logger(None, []))
    model.learn(MOST_STEPS, callback=falls_short)
    return time.perf_counter() - began


def solutions_per_second(seconds: Callable[[int], float]) -> float:
    return 1 / median(map(seconds, SEEDS))


def comparisons() -> Iterator[Comparison]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    peer_speed = solutions_per_second(ppo_seconds)
    torch.set_num_threads(threads)
    for kind in (srl.Satisficer, srl.GRC):
        job = f"`{kind.__name__}` × {MEMBERS} to {TARGET}"
        speed = solutions_per_second(partial(group_seconds, kind))
        yield Comparison(job, "PPO", speed, peer_speed)


if __name__ == "__main__":
    for row in comparisons():
        print(
            f"{row.interface}: {1 / row.speed:.3g} s against {1 / row.peer_speed:.3g} s, "
            f"{row.ratio:,.0f}×"
        )
