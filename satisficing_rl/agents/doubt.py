"""How far a learned model could be wrong, judged by how random the world has been so far."""

import math

from satisficing_rl.agents.model import END, action_value, outcome_value, outcomes
from satisficing_rl.agents.planning import Planner
from satisficing_rl.engine import Parameter, Record, Records, Variable, kernel

NEGLIGIBLE = 0.01
"""A chance, or a share of the reward scale, that is not worth a search."""


@kernel
def measure_randomness(
    agent: Record, row: Record, action: int, slot: int, reward: float, successor: int
) -> None:
    """Compare a transition, before it is counted, with the earlier ones of the same action."""
    if row.tries[action] == 0.0:
        return
    count = row.outcome_count[action, slot] if row.successor[action, slot] == successor else 0.0
    agent.repeats += 1.0
    agent.surprises += 1.0 - count / row.tries[action]
    # Welford's update. Goals are often noisy where steps are not, so each has its own pool.
    scatter = (reward - row.outcome_reward[action, slot]) ** 2 * count / (count + 1.0)
    if successor == END:
        agent.end_scatter += scatter
        agent.end_repeats += count > 0.0
    else:
        agent.step_scatter += scatter


@kernel
def chance_of_more(agent: Record, tries: float) -> float:
    """ρⁿ, roughly the chance that n tries all missed an action's usual outcome; 0 if negligible.

    ρ is how often two tries of one action have led to different states.
    """
    chance = 1.0
    while tries > 0.0 and chance > NEGLIGIBLE:
        chance, tries = chance * min(agent.slipperiness, 0.9), tries - 1.0
    return chance if chance > NEGLIGIBLE else 0.0


@kernel
def has_ended(row: Record, action: int) -> bool:
    """Whether the action has ever ended an episode."""
    ended = False
    for slot in outcomes(row, action):
        ended |= row.successor[action, slot] == END
    return ended


@kernel
def is_unknown(agent: Record, row: Record, action: int) -> bool:
    """Whether an action may well lead somewhere new, and has never cost an episode."""
    return chance_of_more(agent, row.tries[action]) > 0.0 and not has_ended(row, action)


@kernel
def variance(agent: Record, table: Records, row: Record, action: int, mean: float) -> float:
    """se² = (σ² + Σ p max(r + γ V(s′) − Q, 0)²) / n, where σ² is the pooled noise of rewards.

    Only outcomes above the mean count: a rare disaster is no reason for hope.
    """
    spread = 0.0
    for slot in outcomes(row, action):
        upside = max(outcome_value(agent, table, row, action, slot) - mean, 0.0)
        noise = agent.end_noise if row.successor[action, slot] == END else agent.step_noise
        spread += row.outcome_count[action, slot] * (upside**2 + noise)
    return spread / row.tries[action] ** 2


@kernel
def gamble(agent: Record, table: Records, row: Record, action: int) -> float:
    """Q + z se + ρⁿ R: what a tried action could be worth. The best one is taken at face value."""
    mean = action_value(agent, table, row, action)
    if mean >= row.value:
        return mean
    margin = agent.confidence * math.sqrt(variance(agent, table, row, action, mean))
    return mean + margin + chance_of_more(agent, row.tries[action]) * agent.reward_scale


@kernel
def estimate_randomness(agent: Record) -> None:
    """Bring ρ and both σ² up to date."""
    agent.slipperiness = agent.surprises / (agent.repeats + 1.0)
    agent.end_noise = agent.end_scatter / max(agent.end_repeats, 1.0)
    agent.step_noise = agent.step_scatter / max(agent.repeats - agent.end_repeats, 1.0)


class Doubter(Planner):
    """A planner that knows how uncertain its model is.

    Attributes:
        confidence: z, how many standard errors wide every margin is.
        slipperiness: ρ, the chance that two tries of an action lead to different states.
        end_noise: σ² of the rewards that end an episode.
        step_noise: σ² of the other rewards.
    """

    confidence = Parameter(2.0, 0)
    slipperiness = Variable(0.0, 0)
    end_noise = Variable(0.0, 0)
    step_noise = Variable(0.0, 0)

    repeats = Variable(0.0, 0)
    surprises = Variable(0.0, 0)
    end_repeats = Variable(0.0, 0)
    end_scatter = Variable(0.0, 0)
    step_scatter = Variable(0.0, 0)
