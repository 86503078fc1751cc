"""The peer of the engine: research code, with a NumPy call or two for each step.

A peer agent is made from `(n_states, n_actions)`, and has `act(state)`,
`update(state, action, reward, after, terminated)` and `end_episode(total)`.
"""

import random
from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np
from timing import Comparison, Job, compare

import satisficing_rl as srl


def best(values: np.ndarray) -> int:
    return int(random.choice(np.flatnonzero(values == values.max())))


def numpy_job(
    env_id: str, agent: Callable, size: int, episodes: int, exchange: Callable | None = None
) -> Job:
    """One run. If `exchange(members)` returns a member, that one acts for all."""
    env = gym.make(env_id)
    world, limit = env.unwrapped.world, env.spec.max_episode_steps
    start = int(world.start.argmax())
    # Plain lists, which are the quickest way for a Python loop to step a table.
    arrays = world.probability.cumsum(axis=-1), world.next_state, world.reward, world.terminated
    outcomes = np.rec.fromarrays(arrays).tolist()

    def play(actor: Any, learners: list[Any]) -> int:
        state, total, steps, terminated = start, 0.0, 0, False
        while not terminated and steps != limit:
            action, draw = actor.act(state), random.random()
            for outcome in outcomes[state][action]:
                if draw < outcome[0]:
                    break
            _, after, reward, terminated = outcome
            for learner in learners:
                learner.update(state, action, reward, after, terminated)
            state, total, steps = after, total + reward, steps + 1
        for learner in learners:
            learner.end_episode(total)
        return steps

    def job() -> int:
        random.seed(0)
        members, steps = [agent(world.n_states, world.n_actions) for _ in range(size)], 0
        for _ in range(episodes):
            leader = exchange(members) if exchange else None
            steps += play(leader, members) if leader else sum(play(m, [m]) for m in members)
        return steps

    return job


def engine_job(env_id: str, condition: dict, episodes: int, runs: int, workers: int = 1) -> Job:
    experiment = {"env": env_id, "episodes": episodes, "runs": runs, "conditions": {"c": condition}}

    def job() -> int:
        results = srl.run(experiment, workers=workers, progress=False)
        lengths = results["c"]["episode_length"].values
        return int(np.nansum(lengths) if lengths.dtype.kind == "f" else lengths.sum())

    return job


def against_numpy(
    label: str,
    condition: dict,
    agent: Callable,
    exchange: Callable | None = None,
    env_id: str = "SuboptimaWorld-v0",
    episodes: int = 1000,
    runs: int = 500,
) -> Comparison:
    """`srl.run` with one worker, against one run of the same condition in plain NumPy."""
    ours = engine_job(env_id, condition, episodes, runs)
    theirs = numpy_job(env_id, agent, condition.get("size", 1), episodes, exchange)
    return compare(label, ours, "NumPy loop", theirs)
