"""One agent on Gymnasium's own environments, against table-rl's Q-learning."""

from collections.abc import Callable, Iterator

import gymnasium as gym
import numpy as np
import table_rl
from timing import Comparison, Job, compare

import satisficing_rl as srl

PEER = "table-rl"


def driven(env: gym.Env, episodes: int, make_agent: Callable) -> Job:
    """A user's loop. `make_agent` gives `act` and `observe`."""

    def job() -> int:
        (act, observe), steps = make_agent(env), 0
        env.reset(seed=0)
        for _ in range(episodes):
            (observation, _), ended = env.reset(), False
            while not ended:
                action = act(observation)
                after, reward, terminated, truncated, _ = env.step(action)
                observe(observation, action, reward, after, terminated, truncated)
                observation, ended, steps = after, terminated or truncated, steps + 1
        return steps

    return job


def ours(env: gym.Env) -> tuple[Callable, Callable]:
    agent = srl.QLearning(env, seed=0)
    return agent.act, agent.observe


def theirs(env: gym.Env) -> tuple[Callable, Callable]:
    np.random.seed(0)
    n_states, n_actions = int(env.observation_space.n), int(env.action_space.n)
    agent = table_rl.learners.QLearning(
        n_states,
        n_actions,
        table_rl.step_size_schedulers.ConstantStepSize(0.1),
        table_rl.explorers.ConstantEpsilonGreedy(0.1, n_actions),
        discount=0.9,
    )

    def observe(observation, action, reward, after, terminated, truncated):
        agent.observe(after, reward, terminated, truncated, True)

    return lambda observation: agent.act(observation, True), observe


def learning(env: gym.Env, episodes: int) -> Job:
    return lambda: int(srl.QLearning(env, seed=0).learn(episodes).lengths.sum())


def learning_in(name: str, episodes: int) -> Comparison:
    env, label = gym.make(name), f"`learn({episodes})`, {name}"
    return compare(label, learning(env, episodes), PEER, driven(env, 1000, theirs))


def comparisons() -> Iterator[Comparison]:
    lake = gym.make("FrozenLake-v1")
    label = "`act`, `observe`, FrozenLake-v1"
    yield compare(label, driven(lake, 1000, ours), PEER, driven(lake, 1000, theirs))
    yield learning_in("Taxi-v4", 1000)


def more() -> Iterator[Comparison]:
    yield learning_in("Taxi-v4", 100_000)
    yield from (learning_in("FrozenLake-v1", episodes) for episodes in (1000, 100_000))
