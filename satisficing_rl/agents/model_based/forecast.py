"""The return that the policy earns on the model, and how far that figure could be wrong."""

import math

from satisficing_rl.agents.model_based.induction import horizon
from satisficing_rl.agents.model_based.model import END, outcomes
from satisficing_rl.agents.model_based.optimism import mean_reward
from satisficing_rl.engine import Struct, Structs, Table, Variable, kernel
from satisficing_rl.engine.fields import Declared

MAX_WORK = 1.5e6
"""The most backups that one part of a plan may take, and the most that can be saved up."""


@kernel
def forecast(agent: Struct, table: Structs) -> None:
    """Ĝ = Σ d r and se² = Σ d² Var(r + γ V(s′)) / n + Var(V(start)) / starts.

    d is how often an episode takes an action. It comes from following the policy forwards from
    the starts seen so far, so Ĝ is undiscounted and stops at the time limit.
    """
    starts = mean = expected = variance = 0.0
    steps, reached, least_credit = horizon(agent), 0, agent.credit - 2.0 * MAX_WORK
    for at in range(agent.n_listed):
        row = table[table[at].listed]
        starts, mean, row.uses = starts + row.starts, mean + row.starts * row.value, 0.0
    if starts == 0.0:
        return
    for at in range(agent.n_listed):
        row = table[table[at].listed]
        variance += row.starts * (row.value - mean / starts) ** 2 / starts**2
        reached = arrive(table, table[at].listed, steps, row.starts / starts, reached)

    for left in range(steps, 0, -1):
        playing, reached = reached, 0
        agent.credit -= playing
        for at in range(playing):
            row = table[table[at].place[left & 1]]
            share, row.share[left & 1] = row.share[left & 1], 0.0
            action, tries = row.greedy_action, row.tries[row.greedy_action]
            row.uses += share
            if tries == 0.0 or agent.credit < least_credit:
                expected += share * agent.lowest_reward * left
                continue
            for slot in outcomes(row, action):
                chance = share * (row.outcome_count[action, slot] / tries)
                expected += chance * mean_reward(agent, row, action, slot)
                if row.successor[action, slot] != END:
                    reached = arrive(table, row.successor[action, slot], left - 1, chance, reached)
        if not reached:
            break

    for at in range(agent.n_listed):
        row = table[table[at].listed]
        action, n = row.greedy_action, row.tries[row.greedy_action]
        variance += row.uses**2 * (row.spread[action] + row.noise[action]) / n if n else 0.0
    agent.expected_return, agent.standard_error = expected, math.sqrt(variance)


@kernel
def arrive(table: Structs, state: int, left: int, share: float, reached: int) -> int:
    """Bring a share of episodes to a state. Gives how many states that step has reached."""
    if share > 1e-12 and left:
        if table[state].share[left & 1] == 0.0:
            table[reached].place[left & 1], reached = state, reached + 1
        table[state].share[left & 1] += share
    return reached


class Forecast(Declared):
    """`place` lists where episodes are, and `share` how many, for even and for odd steps left."""

    expected_return = Variable(None, none=-math.inf)
    standard_error = Variable(0.0)
    uses = Table(per_action=False, is_scratch=True)
    share = Table(per_action=False, slots=2, is_scratch=True)
    place = Table(dtype=int, per_action=False, slots=2, is_scratch=True)
