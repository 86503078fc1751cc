"""Stepping and importing the environments, against Gymnasium's FrozenLake."""

import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import numpy as np
import pettingzoo
from timing import Comparison, Job, compare

import satisficing_rl

WORLD = "SuboptimaWorld-v0"
COPIES = 1024


def random_actions(*shape: int) -> np.ndarray:
    return np.random.default_rng(0).integers(4, size=shape)


def single(env: gym.Env, steps: int) -> Job:
    actions = (random_actions(steps) % env.action_space.n).tolist()
    env.reset(seed=0)

    def job() -> int:
        for action in actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return steps

    return job


def vector(envs: gym.vector.VectorEnv, steps: int) -> Job:
    actions = list(random_actions(min(steps, 101), COPIES))
    envs.reset(seed=0)

    def job() -> int:
        for step in range(steps):
            envs.step(actions[step % len(actions)])
        return steps * COPIES

    return job


def parallel(env: pettingzoo.ParallelEnv, steps: int) -> Job:
    """Whole episodes, so that the time includes resets and the steps of the last few agents."""
    actions = random_actions(steps + env.max_num_agents).tolist()
    env.reset(seed=0)

    def job() -> int:
        taken, remaining = 0, iter(actions)
        while taken < steps:
            taken += len(env.agents)
            env.step({agent: next(remaining) for agent in env.agents})
            if not env.agents:
                env.reset()
        return taken

    return job


def process(code: str) -> Job:
    def job() -> int:
        subprocess.run([sys.executable, "-c", code], check=True)
        return 1

    return job


def views(
    label: str = "", agents: tuple[int, ...] = (4, 256), **kwargs: Any
) -> Iterator[Comparison]:
    """The peer is slippery if our world is random too."""
    slippery = "slip" in kwargs or "reward_noise" in kwargs
    peer = single(gym.make("FrozenLake-v1", is_slippery=slippery), 20_000)
    ours = single(gym.make(WORLD, **kwargs), 200_000)
    yield compare(f"`env.step`{label}", ours, "FrozenLake", peer)

    for count in agents:
        ours = parallel(pettingzoo.make("parallel", WORLD, n_agents=count, **kwargs), 200_000)
        yield compare(f"PettingZoo, {count} agents{label}", ours, "FrozenLake", peer)

    peer = vector(gym.make_vec("FrozenLake-v1", COPIES, is_slippery=slippery), 20)
    ours = vector(gym.make_vec(WORLD, COPIES, **kwargs), 10_000)
    yield compare(f"`make_vec`, {COPIES:,} copies{label}", ours, "FrozenLake's", peer)


def comparisons() -> Iterator[Comparison]:
    return views(agents=(4,))


def more() -> Iterator[Comparison]:
    yield from views(", 201 × 201", size=201)
    yield from views(", slip", slip=0.1)
    yield from views(", reward noise", reward_noise=1.0)

    ours = single(gym.make("ContinuousSuboptimaWorld-v0"), 50_000)
    peer = single(gym.make("MountainCar-v0"), 10_000)
    yield compare("`env.step`, continuous world", ours, "MountainCar-v0", peer)

    ours = process(f"import gymnasium, {satisficing_rl.__name__}; gymnasium.make({WORLD!r})")
    peer_code = "import gymnasium, pettingzoo"
    yield compare("Import and gym.make", ours, peer_code, process(peer_code), repeats=7)
