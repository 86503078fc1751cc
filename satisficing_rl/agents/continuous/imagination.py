"""Playing a policy in the learned model, for many more steps than were really taken."""

from typing import Any

import numpy as np

from satisficing_rl.agents.continuous import settings
from satisficing_rl.agents.continuous.critic import FIRST_ACTION
from satisficing_rl.agents.continuous.memory import NO_ACTION, Steps
from satisficing_rl.agents.continuous.model import LOW, Sample, World, advance
from satisficing_rl.agents.continuous.network import Array, forward
from satisficing_rl.agents.continuous.settings import HORIZON
from satisficing_rl.engine.compiler import entry_point, kernel


@kernel
def choose_actions(steps: Steps, time: int, preferences: Array, queries: Array) -> None:
    """Make each undecided action the greedy one, and put it into the model's inputs."""
    size = steps.inputs.shape[1]
    for stretch in range(len(queries)):
        row = stretch * HORIZON + time
        if steps.actions[row] == NO_ACTION:
            steps.actions[row] = preferences[stretch, FIRST_ACTION:].argmax()
        for at in range(queries.shape[1]):
            is_taken = at - size == steps.actions[row]
            queries[stretch, at] = steps.inputs[row, at] if at < size else np.float32(is_taken)


def _roll_out(world: World, policy: Array, steps: Steps, draws: Any, space: Any) -> None:
    """Play all stretches side by side. Each row starts out as a real state, to restart from."""
    states, preferences, queries, outputs, scratch = space
    for time in range(HORIZON - 1):
        for stretch in range(len(states)):
            for at in range(states.shape[1]):
                states[stretch, at] = steps.inputs[stretch * HORIZON + time, at]
        forward(policy, states, preferences, scratch)
        choose_actions(steps, time, preferences, queries)
        forward(world.weights, queries, outputs, scratch)
        for stretch in range(len(states)):
            advance(world, steps, stretch * HORIZON + time, outputs[stretch], draws)


roll_out = entry_point(_roll_out, ())


def imagine(
    world: World, policy: Array, n_actions: int, sample: Sample, random: np.random.Generator
) -> Steps:
    """One row for each of the sample's inputs. Every `HORIZON`-th of them starts a stretch."""
    count, size = sample.inputs.shape
    is_random = random.random(count) < settings.RANDOM_SHARE
    actions = np.where(is_random, random.integers(n_actions, size=count), NO_ACTION)
    actions[HORIZON - 1 :: HORIZON] = NO_ACTION
    allowed = np.ones((count, n_actions), bool)
    steps = Steps(sample.inputs.copy(), allowed, actions, np.zeros(count), np.zeros(count, bool))

    # A kind of step that has never been seen has no reward to give, and is never imagined.
    may_go_on, may_end = np.isfinite(world.reward_range[:, LOW])
    luck = random.random(count) if may_go_on and may_end else np.full(count, float(may_go_on))
    noise = sample.errors.take(random.integers(len(sample.errors), size=count), axis=0)
    widths = size, FIRST_ACTION + n_actions, size + n_actions, len(world.centre)
    space = (
        *(np.empty((count // HORIZON, width), np.float32) for width in widths),
        np.empty((2, settings.BATCH, policy.shape[1]), np.float32),
    )
    roll_out(world, policy, steps, (luck, noise), space)
    return steps
