"""Satisficer and the baselines, against plain NumPy.

The planners' peers sweep all states at once, which is the quick way to plan in NumPy. They leave
out what SuboptimaWorld never calls for: a fifth outcome, several starts and noisy steps.
"""

from collections.abc import Iterator

import numpy as np
from numpy_loop import against_numpy, best
from numpy_papers import QLearning, share_record
from timing import Comparison

GAMMA, END = 0.999, -1


class SARSA(QLearning):
    previous = None

    def update(self, state, action, reward, after, terminated):
        self.learn_previous(self.q[state, action])
        self.previous = state, action, reward
        if terminated:
            self.learn_previous(0.0)
        self.after = after

    def learn_previous(self, next_q):
        if self.previous:
            state, action, reward = self.previous
            self.q[state, action] += 0.1 * (reward + 0.9 * next_q - self.q[state, action])
        self.previous = None

    def end_episode(self, total):
        if self.previous:
            self.learn_previous(self.q[self.after, self.act(self.after)])
        super().end_episode(total)


class UCBQLearning:
    def __init__(self, n_states, n_actions):
        self.q, self.tries = np.full((n_states, n_actions), 10.0), np.zeros((n_states, n_actions))

    def act(self, state):
        return best(self.q[state])

    def update(self, state, action, reward, after, terminated):
        self.tries[state, action] += 1
        tries = self.tries[state, action]
        future = 0.0 if terminated else min(10.0, self.q[after].max())
        target = reward + 0.9 * future + 0.1 / tries**0.5
        self.q[state, action] += 11 / (10 + tries) * (target - self.q[state, action])

    def end_episode(self, total):
        pass


class Model:
    """Arrays of values have one more entry than there are states: the 0 that `END` indexes."""

    def __init__(self, n_states, n_actions):
        self.tries = np.zeros((n_states, n_actions))
        self.successor = np.full((n_states, n_actions, 4), END)
        self.count, self.reward = np.zeros((2, n_states, n_actions, 4))

    def slot(self, state, action, successor):
        fits = (self.successor[state, action] == successor) | (self.count[state, action] == 0)
        return state, action, fits.argmax()

    def add(self, slot, reward, successor):
        self.tries[slot[:2]] += 1
        self.count[slot] += 1
        self.reward[slot] += (reward - self.reward[slot]) / self.count[slot]
        self.successor[slot] = successor

    def mean(self, per_outcome, states):
        return (self.count[states] * per_outcome).sum(-1) / np.maximum(self.tries[states], 1)

    def ahead(self, values, states):
        return self.mean(self.reward[states] + GAMMA * values[self.successor[states]], states)

    def settle(self, back_up, values):
        for _ in range(200):
            before = values.copy()
            back_up(slice(0, len(self.tries)))
            if (values - before <= 1e-4 * np.maximum(abs(before), 1)).all():
                break


class RMax(Model):
    def __init__(self, n_states, n_actions):
        super().__init__(n_states, n_actions)
        self.q = np.full((n_states, n_actions), 10.0)
        self.value = np.append(self.q.max(1), 0.0)

    def act(self, state):
        return best(self.q[state])

    def back_up(self, states):
        self.q[states] = np.where(self.tries[states] > 0, self.ahead(self.value, states), 10.0)
        self.value[states] = self.q[states].max(-1)

    def update(self, state, action, reward, after, terminated):
        successor, after = (END, state) if terminated else (after, after)
        self.add(self.slot(state, action, successor), reward, successor)
        expected = self.value[after]
        self.back_up(state)
        self.back_up(after)
        if abs(self.value[after] - expected) > 1e-4 * abs(expected):
            self.value[:] = 0.0
            self.settle(self.back_up, self.value)

    def end_episode(self, total):
        pass


class Satisficer(Model):
    def __init__(self, n_states, n_actions):
        super().__init__(n_states, n_actions)
        self.q, self.hope = np.zeros((2, n_states, n_actions))
        self.value, self.best_hope, self.worth, self.variance = np.zeros((4, n_states + 1))
        self.entered, self.exits, self.end_rewards = set(), set(), set()
        self.aspiration, self.promise, self.best_seen = np.inf, np.inf, -np.inf
        self.scale, self.noise, self.tries_needed, self.margin = 1e-9, 0.0, 1, 0.0
        self.repeats = self.surprises = self.scatter = self.repeated_ends = 0.0
        self.episodes = self.next_plan = self.searched_at = 0
        self.start, self.has_surveyed, self.record = None, False, -np.inf

    def searching(self):
        if self.promise <= 0.01 * self.scale:
            return False
        if not self.has_surveyed:
            return True
        return self.worth[self.start] + self.margin + 1e-4 * self.scale < self.aspiration

    def act(self, state):
        return best(self.hope[state] if self.searching() else self.q[state])

    def ends(self, states):
        return (self.successor[states] == END) * self.count[states]

    def is_unknown(self, states):
        return (self.tries[states] < self.tries_needed) & ~self.ends(states).any(-1)

    def back_up_sober(self, states):
        self.q[states] = self.ahead(self.value, states)
        greedy = np.arange(len(self.q)), self.q.argmax(1)
        reward, successor = self.reward[greedy], self.successor[greedy]
        upside = np.maximum(reward + GAMMA * self.value[successor] - self.q[greedy][:, None], 0)
        spread = upside**2 + self.noise * (successor == END)
        spread /= np.maximum(self.tries[greedy], 1)[:, None]
        self.variance[states] = self.mean(spread + self.variance[successor], greedy)
        self.worth[states] = self.mean(reward + self.worth[successor], greedy)
        self.value[states] = self.q[greedy]

    def back_up_hope(self, states):
        hope = self.ahead(self.best_hope, states)
        if self.noise:
            bonus = 2 * np.sqrt(self.noise * self.ends(states).sum(-1))
            is_rival = self.q[states] < self.value[states, None]
            hope += is_rival * bonus / np.maximum(self.tries[states], 1)
        self.hope[states] = np.where(self.is_unknown(states), 1000 * self.scale, hope)
        self.best_hope[states] = self.hope[states].max(-1)

    def plan(self):
        self.noise = self.scatter / max(self.repeated_ends, 1)
        if self.surprises:
            self.tries_needed = np.log(0.01) / np.log(self.surprises / (self.repeats + 1))
        self.value[:] = self.worth[:] = self.variance[:] = 0.0
        self.settle(self.back_up_sober, self.value)
        self.best_hope[:] = self.value
        self.settle(self.back_up_hope, self.best_hope)
        seen_most = len(self.entered | self.exits) >= 0.85 * len(self.q)
        self.has_surveyed |= seen_most and len(self.end_rewards) > 1
        self.has_surveyed |= not self.is_unknown(list(self.entered)).any()
        self.margin = 2 * self.variance[self.start] ** 0.5
        self.promise = self.best_hope[self.start] - self.value[self.start]

    def update(self, state, action, reward, after, terminated):
        self.start = state if self.start is None else self.start
        searching, successor = self.searching(), END if terminated else after
        slot = self.slot(state, action, successor)
        count, tries = self.count[slot], self.tries[state, action]
        if tries:
            self.repeats += 1
            self.surprises += 1 - count / tries
            self.scatter += (reward - self.reward[slot]) ** 2 * count / (count + 1)
            self.repeated_ends += terminated and count > 0
        self.add(slot, reward, successor)
        self.scale = max(self.scale, abs(reward))
        (self.exits if terminated else self.entered).add(after)
        if terminated:
            self.end_rewards.add(reward)
        if searching or not count:
            self.next_plan = 0
        if searching:
            self.searched_at = self.episodes
            self.back_up_hope(state)
        if searching and not terminated:
            expected = self.best_hope[after]
            self.back_up_hope(after)
            if expected - self.best_hope[after] > 1e-4 * abs(expected):
                self.plan()

    def end_episode(self, total):
        self.episodes += 1
        if self.episodes >= self.next_plan:
            self.plan()
            self.next_plan = self.episodes + (self.episodes - self.searched_at) // 4
        self.best_seen = max(self.best_seen, total)
        self.record = min(self.worth[self.start] - self.margin, self.best_seen)


def comparisons() -> Iterator[Comparison]:
    group = {"agent": "satisficer", "size": 4, "exchange": "record"}
    sarsa = {"agent": "sarsa", "params": {"epsilon_decay_episodes": 600}}
    yield against_numpy("Satisficer × 4, record", group, Satisficer, share_record, runs=200)
    yield against_numpy("R-Max", {"agent": "r-max"}, RMax)
    yield against_numpy("SARSA", sarsa, SARSA)
    yield against_numpy("UCB Q-learning", {"agent": "ucb-q-learning"}, UCBQLearning)
