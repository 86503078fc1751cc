"""The interfaces that Python drives step by step or in batches, and the controls of `learn`."""

from collections.abc import Iterator

import gymnasium as gym
import numpy as np
import pettingzoo
import torch
from stable_baselines3 import PPO
from timing import Comparison, Job, compare

import satisficing_rl as srl

WORLD = "SuboptimaWorld-v0"


def group_in(env: gym.Env, size: int = 4) -> srl.Group:
    return srl.Group([srl.GRC(env, seed=seed) for seed in range(size)], srl.ShareRecord())


class Remembering(gym.Wrapper):
    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self.actions: list[int] = []

    def step(self, action: int) -> tuple:
        self.actions.append(action)
        return self.env.step(action)


def wrapped_learning(episodes: int = 10_000) -> Comparison:
    """The peer takes the very steps that the agent takes, from a list."""
    env, watched = gym.Wrapper(gym.make(WORLD)), Remembering(gym.make(WORLD))
    srl.GRC(watched, aspiration=8, seed=0).learn(episodes)

    def ours() -> int:
        return int(srl.GRC(env, aspiration=8, seed=0).learn(episodes).lengths.sum())

    def theirs() -> int:
        env.reset()
        for action in watched.actions:
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()
        return len(watched.actions)

    return compare("`learn`, wrapped world", ours, "Its steps alone", theirs, repeats=5)


class Idle:
    """A plain agent that does nothing, so that only the library's own work is timed."""

    def __init__(self, env: object) -> None:
        self.env = env

    def act(self, observation: int) -> int:
        return 0

    def observe(self, observation, action, reward, next_observation, terminated, truncated) -> None:
        pass


class OneRound(pettingzoo.ParallelEnv):
    def __init__(self) -> None:
        self.metadata, self.possible_agents = {"name": "one_round"}, ["a", "b"]

    def observation_space(self, agent: str) -> gym.Space:
        return gym.spaces.Discrete(2)

    action_space = observation_space

    def reset(self, seed: int | None = None, options: dict | None = None) -> tuple:
        self.agents = ["a", "b"]
        return {"a": 0, "b": 0}, {"a": {}, "b": {}}

    def step(self, actions: dict) -> tuple:
        self.agents = []
        return tuple({"a": each, "b": each} for each in (0, 1.0, True, False, {}))


def plain_pulls(episodes: int = 2000) -> Comparison:
    bandit = gym.make("BernoulliBandit-v0")
    agents = [Idle(bandit) for _ in range(25)]
    group = srl.Group(agents, seed=0)

    def bare() -> int:
        for _ in range(episodes):
            for agent in agents:
                seen, _ = bandit.reset()
                action = agent.act(seen)
                after, reward, terminated, truncated, _ = bandit.step(action)
                agent.observe(seen, action, reward, after, terminated, truncated)
        return episodes * len(agents)

    name = "`learn`, 25 plain agents"
    return compare(name, lambda: group.learn(episodes).lengths.size, "Bare loop", bare, 5)


def plain_rounds(episodes: int = 20_000) -> Comparison:
    game = OneRound()
    players = {name: Idle(game) for name in game.possible_agents}
    group = srl.Group(players, env=game, seed=0)

    def bare() -> int:
        for _ in range(episodes):
            seen, _ = game.reset()
            actions = {name: player.act(seen[name]) for name, player in players.items()}
            after, rewards, ended, cut, _ = game.step(actions)
            for at, player in players.items():
                player.observe(seen[at], actions[at], rewards[at], after[at], ended[at], cut[at])
        return episodes * len(players)

    name = "`learn`, two plain agents in a game of one round"
    return compare(name, lambda: group.learn(episodes).lengths.size, "Bare loop", bare, 5)


def predicting(agent: object, deterministic: bool) -> Job:
    observations = np.random.default_rng(0).integers(81, size=100_000)
    return lambda: len(agent.predict(observations, deterministic=deterministic)[0])


def driven(episodes: int = 2000) -> Job:
    """The manual's own loop."""
    env = pettingzoo.make("parallel", WORLD, n_agents=4)

    def job() -> int:
        group, steps = group_in(gym.make(WORLD)), 0
        for _ in range(episodes):
            observations, _ = env.reset()
            while env.agents:
                actions = group.act(observations)
                after, rewards, terminations, truncations, _ = env.step(actions)
                group.observe(observations, actions, rewards, after, terminations, truncations)
                observations, steps = after, steps + len(actions)
        return steps

    return job


def parallel_steps(cycles: int = 10_000) -> Job:
    env = pettingzoo.make("parallel", WORLD, n_agents=4)
    moves = np.random.default_rng(0).integers(4, size=cycles).tolist()

    def job() -> int:
        steps = 0
        for move in moves:
            if not getattr(env, "agents", None):
                env.reset()
            steps += len(env.agents)
            env.step(dict.fromkeys(env.agents, move))
        return steps

    return job


def learning(size: int, episodes: int = 100_000, **controls: object) -> Job:
    env = gym.make(WORLD)

    def job() -> int:
        learner = group_in(env, size) if size > 1 else srl.GRC(env, aspiration=8, seed=0)
        return int(learner.learn(episodes, **controls).lengths.sum())

    return job


def one_at_a_time(size: int, episodes: int) -> Job:
    group = group_in(gym.make(WORLD), size)
    return lambda: sum(int(group.learn(1).lengths.sum()) for _ in range(episodes))


def stepped_sharing(exchange: type, episodes: int = 1000) -> Job:
    env = gym.Wrapper(gym.make(WORLD))

    def job() -> int:
        group = srl.Group([srl.GRC(env, seed=seed) for seed in range(4)], exchange(), seed=0)
        return int(group.learn(episodes).lengths.sum())

    return job


def beside_one_call(label: str, job: Job, size: int = 4) -> Comparison:
    return compare(label, job, "Plain `learn`", learning(size), repeats=5)


def calling_back(size: int) -> Job:
    return learning(size, callback=lambda history: None, callback_every=100)


def comparisons() -> Iterator[Comparison]:
    yield wrapped_learning()
    yield plain_pulls()
    yield beside_one_call("Callback every 100 episodes", calling_back(4))
    yield beside_one_call("`learn(1)` repeatedly", one_at_a_time(4, 1000))


def more() -> Iterator[Comparison]:
    yield plain_rounds()
    yield compare("`Group.act` and `observe`", driven(), "The game alone", parallel_steps())
    for exchange in (srl.SharePolicy, srl.ShareChoices):
        ours, theirs = stepped_sharing(exchange), stepped_sharing(srl.ShareRecord)
        yield compare(f"`{exchange.__name__}`, wrapped world", ours, "`ShareRecord`", theirs)

    torch.set_num_threads(1)
    agent = srl.GRC(gym.make(WORLD), aspiration=8, seed=0)
    ppo = PPO("MlpPolicy", WORLD, device="cpu")
    agent.learn(1000)
    for deterministic, how in ((False, "exploring"), (True, "greedy")):
        ours, theirs = (predicting(each, deterministic) for each in (agent, ppo))
        yield compare(f"`predict` on 100,000 observations, {how}", ours, "PPO's", theirs)

    yield beside_one_call("Callback every 100 episodes, one agent", calling_back(1), size=1)
    yield beside_one_call("Evaluation every 100 episodes", learning(4, evaluate_every=100))
    yield beside_one_call("A budget of steps", learning(4, None, steps=600_000))
    yield beside_one_call("`learn(1)` repeatedly, 1,000 members", one_at_a_time(1000, 50))
