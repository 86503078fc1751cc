"""How far a learned model could be wrong, judged by how random the world has been so far."""

from satisficing_rl.agents.model import END, outcome_value, outcomes
from satisficing_rl.agents.planning import Planner
from satisficing_rl.engine import Record, Records, Variable, kernel

NEGLIGIBLE = 0.01
"""A chance, or a share of the reward scale, that is not worth a search."""
MAX_TRIES = 40
"""After this many tries an action is known, however random the world."""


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
    agent.scatter += (reward - row.outcome_reward[action, slot]) ** 2 * count / (count + 1.0)
    agent.repeated_ends += successor == END and count > 0.0


@kernel
def estimate_randomness(agent: Record) -> None:
    """σ², the noise in one episode's rewards, and m, the least n with a negligible ρⁿ.

    ρ is how often two tries of one action have led to different states.
    """
    agent.noise = agent.scatter / max(agent.repeated_ends, 1.0)
    slipperiness = agent.surprises / (agent.repeats + 1.0)
    chance, agent.tries_needed = slipperiness, 1.0
    while chance > NEGLIGIBLE and agent.tries_needed < MAX_TRIES:
        chance, agent.tries_needed = chance * slipperiness, agent.tries_needed + 1.0


@kernel
def is_unknown(agent: Record, row: Record, action: int) -> bool:
    """Whether an action has had fewer than m tries, none of which ended an episode."""
    unknown = row.tries[action] < agent.tries_needed
    for slot in outcomes(row, action):
        unknown &= row.successor[action, slot] != END
    return unknown


@kernel
def variance(agent: Record, table: Records, row: Record, action: int) -> float:
    """Var Q(s,a) = Σ p (max(r + γ V(s′) − Q(s,a), 0)² + [σ² if the episode ends]) / n.

    Only outcomes above the mean count: a rare disaster is no reason to expect more.
    """
    spread = 0.0
    for slot in outcomes(row, action):
        upside = max(outcome_value(agent, table, row, action, slot) - row.q[action], 0.0)
        noise = agent.noise if row.successor[action, slot] == END else 0.0
        spread += row.outcome_count[action, slot] * (upside**2 + noise)
    return spread / row.tries[action] ** 2


class Doubter(Planner):
    """A planner that measures how random its world is.

    Attributes:
        noise: σ², the variance of the rewards of one episode, given the states that it visits.
        tries_needed: m, the tries after which an action is known. It is 1 if nothing ever slips.
    """

    noise = Variable(0.0, 0)
    tries_needed = Variable(1.0, 1)

    repeats = Variable(0.0, 0)
    surprises = Variable(0.0, 0)
    scatter = Variable(0.0, 0)
    repeated_ends = Variable(0.0, 0)
