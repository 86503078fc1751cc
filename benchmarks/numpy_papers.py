"""The agents and exchanges of both papers, against plain NumPy."""

import random
from collections.abc import Iterator

import numpy as np
from numpy_loop import against_numpy, best
from timing import Comparison


class QLearning:
    def __init__(self, n_states, n_actions):
        self.q = np.zeros((n_states, n_actions))
        self.episodes, self.record, self.weight, self.aspiration = 0, 0.0, 0.0, 0.0

    def act(self, state):
        explore = random.random() < 1 - self.episodes / 600
        return random.randrange(self.q.shape[1]) if explore else best(self.q[state])

    def update(self, state, action, reward, after, terminated):
        future = 0.0 if terminated else self.q[after].max()
        self.q[state, action] += 0.1 * (reward + 0.9 * future - self.q[state, action])

    def end_episode(self, total):
        self.record = (total + 0.9 * self.weight * self.record) / (1 + 0.9 * self.weight)
        self.episodes, self.weight = self.episodes + 1, 1 + 0.9 * self.weight


class RS(QLearning):
    def __init__(self, n_states, n_actions):
        super().__init__(n_states, n_actions)
        self.visits, self.onward = np.zeros((2, n_states, n_actions))
        self.local = np.zeros(n_states)

    def local_aspiration(self, state):
        return self.local[state]

    def act(self, state):
        trials = self.visits[state] + self.onward[state]
        return best(trials * (self.q[state] - self.local_aspiration(state)))

    def update(self, state, action, reward, after, terminated):
        super().update(state, action, reward, after, terminated)
        trials = 0.0
        if not terminated:
            greedy = best(self.q[after])
            trials = self.visits[after, greedy] + self.onward[after, greedy]
        self.visits[state, action] += 1
        self.onward[state, action] += 0.1 * (0.9 * trials - self.onward[state, action])


class GRC(RS):
    def local_aspiration(self, state):
        return self.q[state].max() - min(self.record - self.aspiration, 0.0)


class ActorCritic:
    def __init__(self, n_states, n_actions):
        self.value, self.preference = np.zeros(n_states), np.zeros((n_states, n_actions))
        self.gamma = 1.0

    def act(self, state):
        weights = np.exp(self.preference[state] - self.preference[state].max()).cumsum()
        return int(weights.searchsorted(random.random() * weights[-1]))

    def update(self, state, action, reward, after, terminated):
        error = reward + self.gamma * (0.0 if terminated else self.value[after]) - self.value[state]
        self.value[state] += 0.1 * error
        self.preference[state, action] += 0.1 * error
        return error

    def end_episode(self, total):
        pass


class MetaGamma(ActorCritic):
    def __init__(self, n_states, n_actions):
        super().__init__(n_states, n_actions)
        self.uncertainty, self.target = np.ones(n_states), 1.0
        self.rank, self.ranked, self.leads = random.gauss(0, 0.01), False, False

    def update(self, state, action, reward, after, terminated):
        if not self.ranked:
            self.gamma = max(self.uncertainty[state], 1.0) ** -0.5
        error = super().update(state, action, reward, after, terminated)
        self.uncertainty[state] += 0.1 * (error**2 - self.uncertainty[state])
        self.target = max(self.uncertainty[state], 1.0) ** -0.5


def share_record(members):
    record = max(member.record for member in members)
    for member in members:
        member.aspiration = record


def share_state_aspiration(members):
    local = np.max([member.q for member in members], axis=(0, 2))
    for member in members:
        member.local = local


def share_q_values(members):
    q = np.max([member.q for member in members], axis=0)
    for member in members:
        member.q = q.copy()


def hierarchy(members):
    ranks = np.array([member.rank for member in members])
    for _ in range(3):
        wins = 1 / (1 + np.exp(-5 * (ranks[:, None] - ranks)))
        ranks += -0.1 * ranks + (2 * wins - 1).mean(axis=1)
    gammas = 0.7 + 0.15 * (ranks / abs(ranks).max() + 1)
    target = next((member.target for member in members if member.leads), 1.0)
    leader = members[abs(gammas - target).argmin()]
    for member, rank, gamma in zip(members, ranks.tolist(), gammas.tolist(), strict=True):
        member.rank, member.gamma, member.ranked, member.leads = rank, gamma, True, member is leader
    return leader


DECAY = {"params": {"epsilon_decay_episodes": 600}}
WINDY = {"env_id": "WindyGridworld-v0", "episodes": 3000, "runs": 200}


def four(agent: str, exchange: str) -> dict:
    return {"agent": agent, "size": 4, "exchange": exchange}


def comparisons() -> Iterator[Comparison]:
    yield against_numpy("GRC × 4", four("grc", "record"), GRC, share_record)
    yield against_numpy("Q-learning", {"agent": "q-learning"} | DECAY, QLearning)
    ranked = four("meta-gamma", "hierarchy")
    yield against_numpy("Meta-γ hierarchy", ranked, MetaGamma, hierarchy, **WINDY)


def more() -> Iterator[Comparison]:
    yield against_numpy("RS × 4", four("rs", "state-aspiration"), RS, share_state_aspiration)
    sharers = four("q-learning", "q-values") | DECAY
    yield against_numpy("Q-learning × 4", sharers, QLearning, share_q_values)
    yield against_numpy("Actor-critic", {"agent": "actor-critic"}, ActorCritic, **WINDY)
    yield against_numpy("Meta-γ", {"agent": "meta-gamma"}, MetaGamma, **WINDY)
