"""A learned model of the environment: what one step leads to, and how far that has been seen."""

import math
from typing import Any, NamedTuple

import numpy as np

from satisficing_rl.agents.continuous import settings
from satisficing_rl.agents.continuous.memory import NO_ACTION, Memory, Steps
from satisficing_rl.agents.continuous.network import Array, Network, outputs_of, trainer
from satisficing_rl.agents.continuous.settings import ERRORS, OUTLIER
from satisficing_rl.engine.compiler import kernel

ENDS, REWARD, LAST_REWARD, FIRST_CHANGE = range(4)
"""The outputs: whether a step terminates, its reward if not and if so, and each input's change."""
LOW, HIGH = range(2)


class Sample(NamedTuple):
    """Some remembered inputs, and some of the model's errors, in its own scales."""

    inputs: Array
    errors: Array


class World(NamedTuple):
    """The model, and the limits on what it may predict.

    An input stops at its `walls`. A step beyond its `frontier` ends with `frontier_reward`.
    """

    weights: Array
    centre: Array
    spread: Array
    reward_range: Array
    walls: Array
    frontier: Array
    frontier_reward: float


@kernel
def chance_of_ending(output: float) -> float:
    """A logistic curve, on which an untrained network's 0 means a rare ending."""
    return 1 / (1 + math.exp(min(4 - 4 * output, 20.0)))


@kernel
def to_errors(outputs: Array, targets: Array) -> None:
    ended = targets[ENDS]
    outputs[ENDS] = 2 * (chance_of_ending(outputs[ENDS]) - ended)
    outputs[REWARD] = (1 - ended) * (outputs[REWARD] - targets[REWARD])
    outputs[LAST_REWARD] = ended * (outputs[LAST_REWARD] - targets[LAST_REWARD])
    for at in range(FIRST_CHANGE, len(outputs)):
        outputs[at] = (1 - ended) * min(max(outputs[at] - targets[at], -OUTLIER), OUTLIER)


train = trainer(to_errors)


@kernel
def advance(world: World, steps: Steps, row: int, outputs: Array, draws: Any) -> None:
    """Write whether a row's step ends, its reward, and otherwise the next row's inputs."""
    luck, noise = draws
    steps.terminated[row] = luck[row] < chance_of_ending(outputs[ENDS])
    ends = int(steps.terminated[row])
    at = LAST_REWARD if ends else REWARD
    reward, bounds = world.centre[at] + world.spread[at] * outputs[at], world.reward_range[ends]
    steps.rewards[row] = min(max(reward, bounds[LOW]), bounds[HIGH])
    if ends:
        return
    moved = outputs[FIRST_CHANGE:]
    for axis in range(len(moved)):
        at = FIRST_CHANGE + axis
        change = world.centre[at] + world.spread[at] * (outputs[at] + noise[row, at])
        place = max(steps.inputs[row, axis] + change, world.walls[LOW, axis])
        moved[axis] = min(place, world.walls[HIGH, axis])
        if not world.frontier[LOW, axis] <= moved[axis] <= world.frontier[HIGH, axis]:
            steps.terminated[row], steps.rewards[row] = True, world.frontier_reward
            return
    for axis in range(len(moved)):
        steps.inputs[row + 1, axis] = moved[axis]


class Model:
    """Predicts a step's outcome from the inputs and the action.

    Attributes:
        centre: The mean of what each output predicts.
        spread: Its standard deviation.
        seen: The `LOW` and `HIGH` extreme of each input.
        walls: Whether observations pile up at that extreme, as they do at a real limit.
    """

    def __init__(self, size: int, n_actions: int, width: int, random: np.random.Generator) -> None:
        self.network = Network(size + 1 + n_actions, FIRST_CHANGE + size, width, random)
        self.centre, self.spread = np.zeros(FIRST_CHANGE + size), np.zeros(FIRST_CHANGE + size)
        self.seen, self.walls = np.zeros((2, size)), np.zeros((2, size), bool)

    def measure(self, memory: Memory) -> None:
        """Set the scales and the extremes, after the memory's units have changed."""
        kept = memory.kept_rows()
        rows = kept[memory.actions[kept] != NO_ACTION]
        outcomes, ended = _outcomes(memory, rows, memory.inputs(rows)), memory.terminated[rows]
        if not ended.all():
            self.centre, self.spread = outcomes[~ended].mean(axis=0), outcomes[~ended].std(axis=0)
        if ended.any():
            last = outcomes[ended, LAST_REWARD]
            self.centre[LAST_REWARD], self.spread[LAST_REWARD] = last.mean(), last.std()
        self.centre[ENDS], self.spread[ENDS] = 0, 1

        inputs = memory.inputs(kept)[:, :-1]
        self.seen[:] = inputs.min(axis=0), inputs.max(axis=0)
        for side in (LOW, HIGH):
            depth = np.abs(inputs - self.seen[side])
            is_crowded = (depth < settings.WALL_DEPTH).mean(axis=0) > settings.WALL_SHARE
            self.walls[side] = is_crowded | ((depth == 0).sum(axis=0) > 2)

    def fit(self, memory: Memory, rows: Array) -> Sample:
        """Train on these remembered steps."""
        inputs = memory.inputs(rows)
        actions = np.eye(memory.n_actions, dtype=np.float32).take(memory.actions[rows], axis=0)
        queries = np.hstack([inputs, actions])
        spread = np.where(self.spread > 0, self.spread, np.inf)
        scores = (_outcomes(memory, rows, inputs) - self.centre) / spread
        targets = scores.clip(-1e3, 1e3).astype(np.float32)

        errors = targets[:ERRORS] - outputs_of(self.network.weights, queries[:ERRORS])
        errors[memory.terminated[rows[:ERRORS]]] = 0
        usual = 3 * np.median(np.abs(errors), axis=0)  # Larger ones belong to particular places.
        self.network.fit(train, queries, targets, settings.MODEL_RATE, settings.MODEL_DECAY)

        np.minimum(self.seen[LOW], inputs[:, :-1].min(axis=0), out=self.seen[LOW])
        np.maximum(self.seen[HIGH], inputs[:, :-1].max(axis=0), out=self.seen[HIGH])
        return Sample(inputs, errors.clip(-usual, usual))

    def world(self, reward_range: Array, frontier_reward: float | None) -> World:
        """Without a `frontier_reward`, every extreme that has been seen is taken for a wall."""
        outwards = np.array([[-1.0], [1.0]])
        walls = np.where(self.walls | (frontier_reward is None), self.seen, outwards * np.inf)
        frontier = self.seen + settings.MARGIN * outwards, float(frontier_reward or 0)
        return World(self.network.weights, self.centre, self.spread, reward_range, walls, *frontier)


def _outcomes(memory: Memory, rows: Array, inputs: Array) -> Array:
    """What the model should say of these rows, before scaling."""
    changes = (memory.inputs((rows + 1) % len(memory)) - inputs)[:, :-1]
    rewards = memory.rewards[rows]
    return np.column_stack([memory.terminated[rows], rewards, rewards, changes])
