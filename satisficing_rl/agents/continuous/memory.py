"""The steps that the agent remembers, and the units that it measures them in."""

from typing import NamedTuple

import numpy as np

from satisficing_rl import checks
from satisficing_rl.agents.continuous import settings
from satisficing_rl.agents.continuous.settings import CAPACITY, FARTHEST
from satisficing_rl.members.observations import units_of

NO_ACTION = -1
"""Marks an observation that the next row does not follow from, such as an episode's last."""


class Steps(NamedTuple):
    """Stretches of experience. Each row's action leads to the next row, unless it terminates."""

    inputs: np.ndarray
    allowed: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray


class Units:
    """Turns observations into a network's inputs: standard scores, and then a constant 1."""

    def __init__(self, observations: np.ndarray) -> None:
        self.centre, spread = units_of(observations)
        self.factor = 1 / spread

    def inputs(self, observations: np.ndarray) -> np.ndarray:
        inputs = np.empty((len(observations), len(self.centre) + 1), np.float32)
        scores = (observations - self.centre) * self.factor
        inputs[:, :-1], inputs[:, -1] = np.minimum(np.maximum(scores, -FARTHEST), FARTHEST), 1
        return inputs


def are_dense(rewards: np.ndarray) -> bool:
    """Whether successive rewards show the way: most differ, yet they are not mere noise."""
    if len(rewards) < 100 or 2 * len(np.unique(rewards)) < len(rewards):
        return False
    is_high = rewards > np.median(rewards)
    return bool((is_high[1:] == is_high[:-1]).mean() > 0.6)


def are_switches(inputs: np.ndarray) -> bool:
    """Whether most of the inputs that vary have only two values, wild readings aside."""
    tame = inputs[np.abs(inputs).max(axis=1) < FARTHEST]
    values = 1 + np.count_nonzero(np.diff(np.sort(tame, axis=0), axis=0), axis=0)
    return bool((values == 2).sum() > (values > 2).sum())


class Memory:
    """A ring of observations, each with its mask and the step that was taken from it.

    Attributes:
        written: How many rows there have ever been.
        reward_range: The least and the greatest reward, of steps that go on (row 0) and of steps
            that terminate (row 1).
        has_masks: Whether any action has ever been forbidden.
        has_jumps: Whether the inputs were mostly switches when the units were last measured.
        is_dense: Whether the rewards were dense then.
    """

    _COLUMNS = ("observations", "allowed", "actions", "rewards", "terminated")

    def __init__(self, size: int, n_actions: int) -> None:
        self.written = 0
        self.has_masks = self.has_jumps = self.is_dense = False
        self.reward_range = np.array([[np.inf, -np.inf]] * 2)
        self.units = Units(np.zeros((1, size)))
        self.observations, self.allowed = np.zeros((0, size)), np.zeros((0, n_actions), bool)
        self.actions, self.rewards = np.zeros(0, np.int64), np.zeros(0)
        self.terminated = np.zeros(0, bool)

    def __len__(self) -> int:
        return min(self.written, CAPACITY)

    @property
    def n_actions(self) -> int:
        return self.allowed.shape[1]

    def is_at(self, observation: np.ndarray) -> bool:
        """Whether this is the latest observation."""
        latest = (self.written - 1) % CAPACITY
        return self.written > 0 and self.observations[latest].tobytes() == observation.tobytes()

    def add_observation(self, observation: np.ndarray) -> None:
        row = self.written % CAPACITY
        if row == len(self.actions):
            for name in self._COLUMNS:
                column, more = getattr(self, name), min(row + 256, CAPACITY - row)
                setattr(self, name, np.insert(column, [row] * more, NO_ACTION, axis=0))
        self.written += 1
        self.observations[row], self.allowed[row] = observation, True
        self.actions[row], self.rewards[row], self.terminated[row] = NO_ACTION, 0.0, False

    def restrict(self, mask: np.ndarray) -> None:
        """Give the latest observation its mask."""
        if not mask.all():
            self.allowed[(self.written - 1) % CAPACITY], self.has_masks = mask, True

    def add_step(self, action: int, reward: float, terminated: bool) -> None:
        """Note the step from the latest observation. Its outcome must be added next."""
        row = (self.written - 1) % CAPACITY
        self.actions[row], self.rewards[row], self.terminated[row] = action, reward, terminated
        seen = self.reward_range[int(terminated)]
        seen[0], seen[1] = min(seen[0], reward), max(seen[1], reward)

    def value_range(self, gamma: float) -> tuple[float, float]:
        """The bounds on a discounted return that is made of the rewards seen so far."""
        going_on, ending = self.reward_range[0] / (1 - gamma), self.reward_range[1]
        return min(going_on[0], ending[0]), max(going_on[1], ending[1])

    def measure(self) -> None:
        going_on = ((self.actions != NO_ACTION) & ~self.terminated)[: len(self)]
        self.is_dense = are_dense(self.rewards[: len(self)][going_on])
        observations = self.observations[self.kept_rows()]
        self.units = Units(observations)
        self.has_jumps = are_switches(self.units.inputs(observations))

    def kept_rows(self) -> np.ndarray:
        """The rows to learn from: all of them or, under dense rewards, the later half.

        Early policies stray far, and would blur the units and values where good ones go.
        """
        return self._rows(np.arange(self._kept))

    @property
    def _kept(self) -> int:
        later_half = max(self.written // 2, settings.FEWEST_KEPT)
        return min(len(self), later_half) if self.is_dense else len(self)

    def _rows(self, places: np.ndarray) -> np.ndarray:
        """The rows at these places among those that are kept."""
        return (places + (self.written - self._kept)) % len(self)

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        return self.units.inputs(self.observations.take(rows, axis=0))

    def acted_rows(self, count: int, random: np.random.Generator) -> np.ndarray:
        """`count` rows at random, less those from which no step was taken."""
        rows = self._rows(random.integers(self._kept, size=count))
        return rows[self.actions[rows] != NO_ACTION]

    def stretches(self, count: int, length: int, random: np.random.Generator) -> Steps:
        """`count` stretches of `length` rows each, from random places."""
        places = random.integers(self._kept, size=(count, 1)) + np.arange(length)
        rows = self._rows(places.ravel() % self._kept)
        actions = self.actions[rows]
        actions[length - 1 :: length] = NO_ACTION
        allowed = self.allowed.take(rows, axis=0)
        return Steps(self.inputs(rows), allowed, actions, self.rewards[rows], self.terminated[rows])

    def check(self) -> None:
        """Refuse a loaded memory that compiled code could not safely read."""
        checks.whole_number("The number of remembered rows", self.written)
        if {len(getattr(self, name)) for name in self._COLUMNS} != {
            max(len(self.actions), len(self))
        }:
            raise ValueError("its memory has lost rows")
        if not ((self.actions >= NO_ACTION) & (self.actions < self.n_actions)).all():
            raise ValueError("it remembers an action that is out of range")
