"""The return that the greedy plan earns on the model, and how far that figure could be wrong."""

import math

from satisficing_rl.agents.model_based.induction import first_best, horizon
from satisficing_rl.agents.model_based.model import END, outcomes
from satisficing_rl.agents.model_based.optimism import deviations, mean_reward
from satisficing_rl.engine import Struct, Structs, kernel


@kernel
def forecast(agent: Struct, table: Structs) -> None:
    """Ĝ = Σ d r and se² = Σ d² Var(r + γ V(s′)) / n, over states and actions.

    d is how often an episode takes the action. It comes from following the plan forwards from
    the starts seen so far, so Ĝ is undiscounted and stops at the time limit.
    """
    starts = mean = expected = 0.0
    for at in range(agent.n_listed):
        row = table[table[at].listed]
        starts, mean = starts + row.starts, mean + row.starts * row.value
    if starts == 0.0:
        return
    start_variance = 0.0
    for at in range(agent.n_listed):
        row = table[table[at].listed]
        start_variance += row.starts * (row.value - mean / starts) ** 2 / starts**2
        row.arriving = row.starts / starts
        for action in range(len(row.q)):
            row.uses[action] = 0.0

    for left in range(horizon(agent), 0, -1):
        playing = 0.0
        for at in range(agent.n_listed):
            row = table[table[at].listed]
            row.present, row.arriving, playing = row.arriving, 0.0, playing + row.arriving
        if not playing > 1e-9:
            break
        agent.credit -= agent.n_listed / 4
        for at in range(agent.n_listed):
            state = table[at].listed
            row = table[state]
            if row.present == 0.0:
                continue
            action = first_best(agent, state, row.q)
            if left <= agent.timed_steps:
                action = row.greedy_policy[left - 1]
            row.uses[action] += row.present
            if row.tries[action] == 0.0:
                expected += row.present * agent.lowest_reward * left
            for slot in outcomes(row, action):
                chance = row.present * (row.outcome_count[action, slot] / row.tries[action])
                expected += chance * mean_reward(agent, row, action, slot)
                if row.successor[action, slot] != END:
                    table[row.successor[action, slot]].arriving += chance

    variance = 0.0
    for at in range(agent.n_listed):
        row = table[table[at].listed]
        for action in range(len(row.q)):
            n = row.tries[action]
            if n > 0.0 and row.uses[action] > 0.0:
                total, squares = deviations(agent, table, row, action, row.q[action])
                spread = squares / n - (total / n) ** 2 if row.n_outcomes[action] > 1 else 0.0
                variance += row.uses[action] ** 2 * (max(spread, 0.0) + row.noise[action]) / n
    agent.expected_return, agent.standard_error = expected, math.sqrt(variance)
    agent.start_error = math.sqrt(start_variance)
