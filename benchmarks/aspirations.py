"""What proof and an aspiration cost, beside the same play without them."""

from collections.abc import Iterator

import gymnasium as gym
from timing import Comparison, compare

import satisficing_rl as srl

WORLD = "SuboptimaWorld-v0"


def certifying(label: str, env: gym.Env) -> Comparison:
    """In episodes. The aspiration is so near the mean that proof takes long."""
    agent = srl.GRC(env, aspiration=7, seed=0)
    agent.learn(3000)

    def bare(episodes: int = 500) -> int:
        env.reset(seed=0)
        for _ in range(episodes):
            (seen, _), ended = env.reset(), False
            while not ended:
                seen, _, *ends, _ = env.step(agent.predict(seen, deterministic=True)[0])
                ended = any(ends)
        return episodes

    mean = srl.certify(agent, env, 0).mean
    return compare(label, lambda: srl.certify(agent, env, mean).episodes, "Bare loop", bare)


def aspiring(label: str, env: gym.Env, steps: int) -> Comparison:
    """With no aspiration to meet, it never stops learning."""

    def ours() -> int:
        agent = srl.Aspiring(srl.QLearning(env, seed=0), aspiration=None)
        return int(agent.learn(steps=steps).lengths.sum())

    def alone() -> int:
        return int(srl.QLearning(env, seed=0).learn(steps=steps).lengths.sum())

    return compare(label, ours, "`QLearning` alone", alone)


def comparisons() -> Iterator[Comparison]:
    yield certifying("`certify`, in episodes", gym.make(WORLD, slip=0.1))
    yield aspiring(
        "`Aspiring`, wrapped FrozenLake", gym.Wrapper(gym.make("FrozenLake-v1")), 100_000
    )


def more() -> Iterator[Comparison]:
    yield certifying("`certify`, wrapped world", gym.Wrapper(gym.make(WORLD, slip=0.1)))
    yield aspiring("`Aspiring`, FrozenLake", gym.make("FrozenLake-v1"), 100_000)
    yield aspiring("`Aspiring`, wrapped Taxi", gym.Wrapper(gym.make("Taxi-v4")), 100_000)
