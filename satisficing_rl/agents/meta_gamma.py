"""Actor-critic whose discount factor follows its reliability (Yano et al., section 2.4)."""

import math

import numpy as np

from satisficing_rl.agents import actor_critic
from satisficing_rl.engine import Parameter, Rule, Table, Variable, kernel, last_state
from satisficing_rl.engine.compiler import Struct, Structs
from satisficing_rl.engine.rules import Step


@kernel
def target_gamma(agent: Struct, table: Structs, state: int) -> float:
    """γ* = γ_0 min(1, √λ), with λ = 1/u read at the probe, or else at `state` (eq. 6)."""
    uncertainty = table[state if agent.probe < 0 else agent.probe].uncertainty
    return agent.gamma_0 / math.sqrt(uncertainty) if uncertainty > 1.0 else agent.gamma_0


@kernel
def update(agent: Struct, table: Structs, step: Step) -> None:
    """An actor-critic step, at γ = γ* unless a hierarchy sets γ, then the reliability (eq. 5).

    u(s) += α_R (δ² + γ_R u(s′) − u(s)), where u(s′) is 0 on termination.
    """
    if not agent.ranked:
        agent.gamma = target_gamma(agent, table, step.state)
    error = actor_critic.update(agent, table, step)
    here, onward = table[step.state], 0.0 if step.terminated else table[step.next_state].uncertainty
    here.uncertainty += agent.alpha_r * (error * error + agent.gamma_r * onward - here.uncertainty)
    agent.target_gamma = target_gamma(agent, table, step.state)


class MetaGamma(actor_critic.ActorCritic):
    """Actor-critic that looks less far ahead while its predictions are unreliable.

    Alone, it is the learner of Ogawa, Namiki and Ishikawa. In a hierarchy, its rank sets its γ.

    Attributes:
        gamma_0: γ_0, the discount factor at full reliability.
        alpha_r: α_R, the learning rate of the uncertainty.
        gamma_r: γ_R, the discount on later uncertainty.
        probe: The index of the state whose reliability counts. By default, the current state.
        uncertainty: u(s) = 1/λ(s).
        gamma: The γ of the latest step.
        target_gamma: γ* after the latest step, from which a hierarchy picks its next leader.
        ranked: 1 while a hierarchy sets γ, and otherwise 0.
    """

    name = "meta-gamma"
    rule = Rule(actor_critic.softmax, update)

    gamma_0 = Parameter(1.0, 0, 1)
    alpha_r = Parameter(0.1, 0, 1)
    gamma_r = Parameter(0.0, 0, 1)
    probe = Parameter(None, 0, last_state, dtype=int, none=-1)
    uncertainty = Table(1.0, 0, per_action=False)
    gamma = Variable(1.0, 0, 1)
    target_gamma = Variable(1.0, 0, 1)
    ranked = Variable(0.0, 0, 1)

    def prepare(self) -> None:
        self.gamma = self.target_gamma = self.gamma_0

    def _leave_group(self) -> None:
        self.ranked = 0.0

    @property
    def reliability(self) -> np.ndarray:
        """λ(s) = 1/u(s)."""
        return 1.0 / np.maximum(self.uncertainty, np.finfo(float).tiny)
