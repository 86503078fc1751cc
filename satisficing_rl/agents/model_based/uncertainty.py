"""How unsure the Satisficer is of each action.

An action tried once says nothing of its own randomness, so each borrows from all the others.
"""

import math

from satisficing_rl.agents.model_based.model import END, outcomes
from satisficing_rl.engine import Struct, Structs, Table, Variable, below, is_allowed, kernel
from satisficing_rl.engine.fields import Declared
from satisficing_rl.engine.rules import NO_ACTION

UNSEEN_STATES = 20.0
"""How many times more a new outcome is hoped to add while it could lead to an unseen state."""
STICKY_TRIES = 10.0
"""The tries that an action gets if it does nothing, in a world where some have slipped."""
RETRIES = 0.3
"""In t episodes its N actions get this times √t tries in all, or √(N t) if it falls short of ℵ."""
POOLED_WEIGHT = 4.0
"""How many tries the pooled noise counts for, beside an action's own."""


@kernel
def is_unknown(agent: Struct, row: Struct, state: int, action: int) -> bool:
    """Whether an action is little tried, or has done nothing, cheaply, and may only have stuck."""
    if agent.has_slipped and row.tries[action] < STICKY_TRIES and row.n_outcomes[action] == 1:
        is_cheap = row.outcome_reward[action, 0] >= -0.1 * agent.reward_scale
        if is_cheap and row.successor[action, 0] == state:
            return True
    return row.tries[action] < agent.least_tries


@kernel
def unknown_action(agent: Struct, table: Structs, state: int) -> int:
    """An allowed action that is unknown, drawn uniformly, or `NO_ACTION`."""
    row, chosen, unknown = table[state], NO_ACTION, 0
    for action in range(len(row.q)):
        if is_unknown(agent, row, state, action) and is_allowed(agent, state, action):
            unknown += 1
            chosen = action if below(unknown, agent.stream) == 0 else chosen
    return chosen


@kernel
def pool_transitions(agent: Struct, table: Structs) -> tuple[float, float, float]:
    """List the states that it has entered, and decide how many tries actions need.

    Gives ρ, the mean chance that two tries of one action lead to different states. It also gives
    the mean tries of an action, and the count of all outcomes but each action's first.
    """
    agent.n_listed = seen = entries = 0
    tried = tries = repeated = differing = 0.0
    for state in range(len(table)):
        row = table[state]
        seen += row.is_seen
        if not row.is_entered:
            continue
        table[agent.n_listed].listed = state
        agent.n_listed += 1
        for action in range(len(row.q)):
            n, alike = row.tries[action], 0.0
            tried, tries, entries = tried + (n > 0.0), tries + n, entries + row.n_outcomes[action]
            row.can_end[action] = 0
            for slot in outcomes(row, action):
                row.can_end[action] |= row.successor[action, slot] == END
                alike += row.outcome_count[action, slot] * (row.outcome_count[action, slot] - 1.0)
            if n > 1.0:
                repeated, differing = repeated + 1.0, differing + 1.0 - alike / (n * (n - 1.0))
    agent.has_slipped, branches, tried = differing > 0.0, entries - tried, max(tried, 1.0)
    hoped = agent.expected_return + agent.confidence * agent.standard_error
    retries = math.sqrt(tried) if hoped < agent.aspiration < math.inf else RETRIES
    agent.least_tries = max(retries * math.sqrt(agent.model_age) / tried, 1.0)
    # What is still hidden is spread over all actions, and fades with each find that led nowhere.
    hidden = UNSEEN_STATES if seen < len(table) else 1.0
    agent.hidden_share = hidden / (tried * (1.0 + agent.idle_finds))
    return (differing + 0.5) / (repeated + 1.0), tries / tried, branches


@kernel
def pool_rewards(agent: Struct, table: Structs) -> tuple[float, float, bool]:
    """The variance of rewards at endings and at plain steps, and whether any plain step pays.

    Among noisy steps, some loop always seems to pay. So if they differ no more than their noise
    explains, by an analysis of variance, all steps share one mean.
    """
    ends = end_noise = steps = step_noise = noisy_steps = 0.0
    means = count = total = squares = best = 0.0
    for at in range(agent.n_listed):
        row = table[table[at].listed]
        for action in range(len(row.q)):
            repeats = row.tries[action] - row.n_outcomes[action]
            if repeats > 0.0 and row.can_end[action]:
                ends, end_noise = ends + 1.0, end_noise + row.scatter[action] / repeats
            elif repeats > 0.0:
                steps, step_noise = steps + 1.0, step_noise + row.scatter[action] / repeats
                noisy_steps += row.scatter[action] > 0.0
            for slot in outcomes(row, action):
                if row.successor[action, slot] != END:
                    n, mean = row.outcome_count[action, slot], row.outcome_reward[action, slot]
                    means, count, best = means + 1.0, count + n, max(best, mean)
                    total, squares = total + n * mean, squares + n * mean**2
    step_noise, agent.are_steps_alike = step_noise / max(steps, 1.0), 0
    if noisy_steps > steps / 2.0:
        mean, spread = total / count, (squares - total / count * total) / means
        tolerance = 1.0 + 4.0 * math.sqrt(2.0 / means + 2.0 / steps)
        agent.are_steps_alike = spread < tolerance * step_noise
        agent.step_reward = mean if mean**2 * count > 16.0 * step_noise else 0.0
    return end_noise / max(ends, 1.0), step_noise, best > 0.0


@kernel
def measure_uncertainty(agent: Struct, table: Structs) -> tuple[float, bool]:
    """Give each action the variance of its reward, and the two weights of its bonus.

    Both grow with log(t / n), for n tries in t episodes, and are 0 for a well-tried action. An
    unknown action's width is infinite. It passes on the count of outcomes, and whether steps pay.
    """
    rho, mean_tries, branches = pool_transitions(agent, table)
    end_noise, step_noise, steps_pay = pool_rewards(agent, table)
    agent.n_unknown = 0
    for at in range(agent.n_listed):
        state = table[at].listed
        row = table[state]
        for action in range(len(row.q)):
            ends, n = row.can_end[action], max(row.tries[action], 1.0)
            pooled = POOLED_WEIGHT * (end_noise if ends else step_noise)
            noise = (row.scatter[action] + pooled) / (n - row.n_outcomes[action] + POOLED_WEIGHT)
            row.noise[action] = noise if ends or not agent.are_steps_alike else 0.0
            if is_unknown(agent, row, state, action):
                row.width[action] = math.inf
                agent.n_unknown += is_allowed(agent, state, action)
                continue
            neglect = max(math.log((agent.model_age + 1.0 + mean_tries) / n), 0.0) / 2.0
            row.width[action] = math.sqrt(neglect / n)
            row.hidden_chance[action] = min(neglect * rho / (n + 1.0), 1.0)
    return branches, steps_pay


class Uncertainty(Declared):
    """The model, beyond its counts. `model_age` is the episodes since it was begun."""

    scatter = Table(0.0, 0)
    starts = Table(0.0, 0, per_action=False)
    is_seen = Table(0, 0, 1, dtype=int, per_action=False)
    model_age = Variable(0.0, 0)
    idle_finds = Variable(0.0, 0)
    can_end = Table(dtype=int, is_scratch=True)
    noise = Table(is_scratch=True)  # The variance of r within an outcome.
    spread = Table(is_scratch=True)  # The variance of r + γ V(s′) between outcomes.
    width = Table(is_scratch=True)
    hidden_chance = Table(is_scratch=True)
    hidden_share = Variable(0.0)
    step_reward = Variable(0.0)
    are_steps_alike = Variable(0, 0, 1, dtype=int)
    least_tries = Variable(1.0, 1)
    has_slipped = Variable(0, 0, 1, dtype=int)
    n_unknown = Variable(1, 0, dtype=int)
