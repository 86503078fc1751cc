"""Learning values and advantages from stretches of experience, real or imagined."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from satisficing_rl.agents.continuous import settings
from satisficing_rl.agents.continuous.memory import NO_ACTION, Steps, Units
from satisficing_rl.agents.continuous.network import Array, Network, outputs_of, trainer
from satisficing_rl.engine.compiler import entry_point, kernel

VALUE, SHARED, FIRST_ACTION = range(3)
"""The outputs: V(s), the part of D that all actions share, and each A(s, a)."""


class Backup(NamedTuple):
    """γ, λ, κ and c of `lambda_returns`, and the bounds on a value."""

    gamma: float
    trace: float
    advantage_trace: float
    correction: float
    lowest: float
    highest: float


def _lambda_returns(
    steps: Steps, values: Array, advantages: Array, backup: Backup, targets: Array
) -> None:
    """Fill each row of `targets` with G, D and the action.

    δ = r + γ V(s′) − V(s)
    D = δ + γ κ (G′ − V(s′))
    G = V(s) + δ + γ λ (G′ − V(s′)) + c (max A(s,·) − A(s,a))

    The last term makes up for an action that was not the best, as in Q*(λ) (Harutyunyan et al.,
    2016). With c = 0, G is the λ-return of the actions that were taken.
    """
    surprise = 0.0  # G′ − V(s′)
    for row in range(len(values) - 1, -1, -1):
        action = steps.actions[row]
        if action == NO_ACTION:
            surprise = 0.0
            continue
        best = advantages[row, action]
        for other in range(advantages.shape[1]):
            if steps.allowed[row, other]:
                best = max(best, advantages[row, other])
        one_step = steps.rewards[row]
        if steps.terminated[row]:
            surprise = 0.0
        else:
            one_step += backup.gamma * values[row + 1]
        whole = one_step + backup.gamma * backup.trace * surprise
        whole += backup.correction * (best - advantages[row, action])
        whole = min(max(whole, backup.lowest), backup.highest)
        gain = one_step - values[row] + backup.gamma * backup.advantage_trace * surprise
        targets[row, 0], targets[row, 1], targets[row, 2] = whole, gain, action
        surprise = whole - values[row]


lambda_returns = entry_point(_lambda_returns, ())


@kernel
def to_errors(outputs: Array, targets: Array) -> None:
    """V(s) is fitted to G, and the shared part plus A(s,a) to D."""
    taken = FIRST_ACTION + int(targets[2])
    error = outputs[SHARED] + outputs[taken] - targets[1]
    outputs[VALUE], outputs[SHARED] = settings.VALUE_WEIGHT * (outputs[VALUE] - targets[0]), error
    for action in range(FIRST_ACTION, len(outputs)):
        outputs[action] *= settings.SHRINKAGE
    outputs[taken] += error


train = trainer(to_errors)


@dataclass
class Policy:
    """A critic's weights, and the units of its inputs."""

    weights: Array
    units: Units

    def preferences(self, observations: Array) -> Array:
        """The advantages, on the critic's own scale."""
        return outputs_of(self.weights, self.units.inputs(observations))[:, FIRST_ACTION:]


class Critic:
    """Estimates V(s) and A(s, a), each on a scale of its own.

    One action usually changes a value by a tiny share of its range. A network that fitted
    Q = V + A would lose that difference among its errors.
    """

    def __init__(self, size: int, n_actions: int, width: int, random: np.random.Generator) -> None:
        self.network = Network(size + 1, FIRST_ACTION + n_actions, width, random)
        self.value_centre = self.value_scale = self.advantage_scale = 0.0

    def targets(self, steps: Steps, backup: Backup) -> tuple[Array, Array]:
        """The inputs from which a step was taken, and their targets."""
        outputs = outputs_of(self.network.weights, steps.inputs).astype(float)
        values = self.value_centre + self.value_scale * outputs[:, VALUE]
        values = values.clip(backup.lowest, backup.highest)
        advantages = self.advantage_scale * outputs[:, FIRST_ACTION:]
        targets = np.empty((len(values), 3))
        lambda_returns(steps, values, advantages, backup, targets)
        acted = steps.actions != NO_ACTION
        return steps.inputs.compress(acted, axis=0), targets.compress(acted, axis=0)

    def fit(
        self,
        lessons: list[tuple[Array, Array]],
        count: int,
        decay: float,
        random: np.random.Generator,
    ) -> None:
        """Train on `count` rows of what `targets` gave."""
        inputs, targets = map(np.concatenate, zip(*lessons, strict=True))
        self._follow_scales(targets[:, 0], targets[:, 1])
        if self.value_scale:
            targets -= self.value_centre, 0, 0
            targets /= self.value_scale, self.advantage_scale, 1
            order = np.resize(random.permutation(len(inputs)), count)
            inputs, targets = inputs.take(order, axis=0), targets.take(order, axis=0)
            self.network.fit(train, inputs, targets.astype(np.float32), settings.CRITIC_RATE, decay)

    def _follow_scales(self, returns: Array, errors: Array) -> None:
        """Track the targets' scales, and keep V(s) as it is (van Hasselt et al., 2016)."""
        centre, scale = self.value_centre, self.value_scale
        pace = 0.1 if scale else 1.0
        self.value_centre += pace * (float(returns.mean()) - centre)
        self.value_scale += pace * (
            max(float(returns.std()), 1e-3 * abs(self.value_centre)) - scale
        )
        spread = max(float(errors.std()), 1e-3 * self.value_scale)
        self.advantage_scale += pace * (spread - self.advantage_scale)
        if scale:
            shift = (centre - self.value_centre) / self.value_scale
            self.network.transform_output(VALUE, scale / self.value_scale, shift)
