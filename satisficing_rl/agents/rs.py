"""Risk-sensitive Satisficing (Sonota, Kamiya and Takahashi, section 2.2)."""

import numpy as np

from satisficing_rl.agents.bandit.arms import Forgetful, forget
from satisficing_rl.agents.q_learning import q_learning_error
from satisficing_rl.agents.tabular import Agent
from satisficing_rl.engine.compiler import Struct, Structs, kernel
from satisficing_rl.engine.fields import Choice, Parameter, Table
from satisficing_rl.engine.masks import only_allowed
from satisficing_rl.engine.rules import Rule, Step
from satisficing_rl.engine.vectors import Vector, argmax, vector


@kernel
def rs_values(row: Struct, aspiration: float) -> Vector:
    """RS(s,a) = τ(s,a) (Q(s,a) − ℵ(s)), where τ = τ_curr + τ_post (eqs. 2 and 3)."""
    return (vector(row.tau_curr) + vector(row.tau_post)) * (vector(row.q) - aspiration)


@kernel
def count_trial(agent: Struct, table: Structs, step: Step) -> None:
    """Update τ (eqs. 4 and 5), where a′ = argmax Q(s′,·) and τ(s′,·) is 0 on termination.

    τ_curr(s,a) += 1
    τ_post(s,a) += α_τ (γ_τ τ(s′,a′) − τ_post(s,a))
    """
    here, after, onward = table[step.state], table[step.next_state], 0.0
    if not step.terminated:
        greedy = argmax(only_allowed(agent, step.next_state, vector(after.q)), agent.stream)
        onward = after.tau_curr[greedy] + after.tau_post[greedy]
    here.tau_curr[step.action] += 1.0
    here.tau_post[step.action] += agent.alpha_tau * (
        agent.gamma_tau * onward - here.tau_post[step.action]
    )


@kernel
def choose(agent: Struct, table: Structs, state: int) -> int:
    """argmax RS(s,·), with the state's own aspiration."""
    values = rs_values(table[state], table[state].aspiration)
    return argmax(only_allowed(agent, state, values), agent.stream)


@kernel
def update(agent: Struct, table: Structs, step: Step) -> None:
    """Forget some of τ(s,·), then Q(s,a) += α δ, then τ. For sample means, α = 1/n on trial n."""
    here = table[step.state]
    forget(agent, here.tau_curr)
    forget(agent, here.tau_post)
    alpha = 1.0 / (here.tau_curr[step.action] + 1.0) if agent.sample_means else agent.alpha
    here.q[step.action] += alpha * q_learning_error(agent, table, step)
    count_trial(agent, table, step)


class RiskSensitive(Agent):
    """The fields that RS and GRC have in common.

    Attributes:
        alpha: α, the learning rate of Q.
        gamma: γ, the discount factor.
        alpha_tau: α_τ, the learning rate of τ_post.
        gamma_tau: γ_τ, the discount on later trials.
        q: Q(s,a).
        tau_curr: τ_curr(s,a), how often the action was tried.
        tau_post: τ_post(s,a), how well tried the actions after it are.
    """

    alpha = Parameter(0.1, 0, 1)
    gamma = Parameter(0.9, 0, 1)
    alpha_tau = Parameter(0.1, 0, 1)
    gamma_tau = Parameter(0.9, 0, 1)
    q = Table()
    tau_curr = Table(0.0, 0)
    tau_post = Table(0.0, 0)

    @property
    def tau(self) -> np.ndarray:
        """τ(s,a), the sum of both parts."""
        return self.tau_curr + self.tau_post


class RS(RiskSensitive, Forgetful):
    """Risk-sensitive Satisficing: it searches a state until some action meets the aspiration.

    Attributes:
        aspiration: ℵ(s), given as one number or one for each state.
        sample_means: Whether Q is the plain mean of its targets, as in a bandit, ignoring α.
    """

    name = "rs"
    rule = Rule(choose, update, overhear=update)

    aspiration = Table(0.0, per_action=False, is_parameter=True)
    sample_means = Choice(False, True)
