"""The bandit agents, against plain NumPy."""

from collections.abc import Iterator

import numpy as np
from numpy_loop import against_numpy, best
from timing import Comparison


class SampleMeans:
    def __init__(self, n_states, n_actions):
        self.means, self.pulls = np.zeros((2, n_actions))

    def update(self, state, action, reward, after, terminated):
        self.pulls[action] += 1
        self.means[action] += (reward - self.means[action]) / self.pulls[action]

    def end_episode(self, total):
        pass


class RS(SampleMeans):
    def act(self, state):
        return best(self.pulls * (self.means - 0.7))


class UCB1(SampleMeans):
    def act(self, state):
        if not self.pulls.all():
            return best(-self.pulls)
        return best(self.means + np.sqrt(2 * np.log(self.pulls.sum()) / self.pulls))


class Thompson(SampleMeans):
    def __init__(self, n_states, n_actions):
        self.successes, self.failures = np.ones((2, n_actions))
        self.random = np.random.default_rng(0)

    def act(self, state):
        return int(self.random.beta(self.successes, self.failures).argmax())

    def update(self, state, action, reward, after, terminated):
        self.successes[action] += reward
        self.failures[action] += 1 - reward


def comparisons() -> Iterator[Comparison]:
    rs = {"agent": "rs", "params": {"aspiration": 0.7, "sample_means": True}}
    for label, condition, peer in [
        ("RS on a bandit", rs, RS),
        ("UCB1", {"agent": "ucb1"}, UCB1),
        ("Thompson sampling", {"agent": "thompson"}, Thompson),
    ]:
        yield against_numpy(label, condition, peer, env_id="BernoulliBandit-v0", episodes=10_000)
