"""Thompson sampling for bandits, with Beta or normal posteriors (Agrawal and Goyal, 2012)."""

import math

from satisficing_rl.agents.bandit.arms import BoundedBanditAgent, best_arm, forget, update_mean
from satisficing_rl.engine import Choice, Parameter, Rule, Struct, Structs, Table, kernel, uniform
from satisficing_rl.engine.rules import Step
from satisficing_rl.engine.streams import gamma_draw, ziggurat_normal

LIKELIHOODS = ("bernoulli", "gaussian")
GAUSSIAN = LIKELIHOODS.index("gaussian")


@kernel
def beta_sample(row: Struct, arm: int, agent: Struct) -> float:
    """θ(a) ~ Beta(1 + S(a), 1 + F(a))."""
    good = gamma_draw(1.0 + row.successes[arm], agent.stream)
    return good / (good + gamma_draw(1.0 + row.failures[arm], agent.stream))


@kernel
def normal_sample(row: Struct, arm: int, agent: Struct) -> float:
    """θ(a) ~ N(m(a), σ² / n(a)), the posterior under a flat prior. It is ∞ before any pull."""
    if row.pulls[arm] == 0.0:
        return math.inf
    return row.q[arm] + agent.noise / math.sqrt(row.pulls[arm]) * ziggurat_normal(agent.stream)


@kernel
def choose(agent: Struct, table: Structs, state: int) -> int:
    """argmax θ(a)."""
    if agent.likelihood == GAUSSIAN:
        return best_arm(normal_sample, agent, table[state], state, agent)[0]
    return best_arm(beta_sample, agent, table[state], state, agent)[0]


@kernel
def count_outcome(agent: Struct, row: Struct, action: int, reward: float) -> None:
    """Forget, then S(a) += 1 with probability (r − low) / (high − low), or else F(a) += 1."""
    if not agent.low <= reward <= agent.high:
        raise ValueError(
            "Thompson sampling got a reward outside its range. Set its low and high, or "
            "likelihood='gaussian' if the rewards have no bounds"
        )
    success = reward == agent.high or (
        reward > agent.low and uniform(agent.stream) * (agent.high - agent.low) < reward - agent.low
    )
    forget(agent, row.successes)
    forget(agent, row.failures)
    row.successes[action] += success
    row.failures[action] += not success
    summarise(agent, row, action)
    if agent.forgetting_factor < 1.0:
        for arm in range(len(row.q)):
            summarise(agent, row, arm)


@kernel
def summarise(agent: Struct, row: Struct, arm: int) -> None:
    """n(a) = S(a) + F(a), and the posterior mean (1 + S(a)) / (2 + n(a)) as a reward."""
    row.pulls[arm] = row.successes[arm] + row.failures[arm]
    chance = (1.0 + row.successes[arm]) / (2.0 + row.pulls[arm])
    row.q[arm] = agent.low + chance * (agent.high - agent.low)


@kernel
def update(agent: Struct, table: Structs, step: Step) -> None:
    if agent.likelihood == GAUSSIAN:
        update_mean(agent, table, step)
    else:
        count_outcome(agent, table[step.state], step.action, step.reward)


class ThompsonSampling(BoundedBanditAgent):
    """Thompson sampling, a bandit agent: it pulls each arm as often as it believes it is best.

    Attributes:
        likelihood: "bernoulli" is for rewards from `low` to `high`. "gaussian" takes any reward.
        noise: σ, the standard deviation of Gaussian rewards.
        successes: S(a), under the Bernoulli likelihood.
        failures: F(a), under the Bernoulli likelihood.
        q: The posterior mean of the arm's reward.
    """

    name = "thompson"
    rule = Rule(choose, update, overhear=update)

    likelihood = Choice(*LIKELIHOODS)
    noise = Parameter(1.0, 0)
    successes = Table(0.0, 0)
    failures = Table(0.0, 0)
