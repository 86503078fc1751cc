"""How unsure the Satisficer is of each action.

An action tried once says nothing of its own randomness, so each borrows from all the others.
"""

import math

import numpy as np

from satisficing_rl.agents.model_based.model import END, outcomes
from satisficing_rl.engine import Struct, Structs, Table, Variable, is_allowed, kernel
from satisficing_rl.engine.fields import Declared

NEGLIGIBLE = 0.01
"""A chance, or a share of the largest reward, that is not worth a step."""
UNSEEN_STATES = 20.0
"""How many times more a new outcome is hoped to add while it could lead to an unseen state."""
STICKY_TRIES = 10.0
"""The tries that an action gets if it does nothing, in a world where some have slipped."""
RETRIES = 0.3
"""In t episodes its N actions get this times √t tries in all, or √(N t) if it falls short of ℵ."""
FREE_OUTCOMES = 1000.0
POOLED_WEIGHT = 4.0
"""How many tries the pooled noise counts for, beside an action's own."""


@kernel
def is_unknown(agent: Struct, row: Struct, action: int) -> bool:
    """Whether an action is little tried, or may so far have slipped every time in the same way."""
    if row.tries[action] < agent.least_tries:
        return True
    needed = STICKY_TRIES if agent.has_slipped and row.did_nothing[action] else 0.0
    return (
        row.tries[action] < max(needed, agent.tries_needed)
        and row.n_outcomes[action] == 1
        and row.successor[action, 0] != END
    )


@kernel
def can_end(row: Struct, action: int) -> int:
    """1 if the action has ended an episode, and otherwise 0."""
    ends = 0
    for slot in outcomes(row, action):
        ends |= row.successor[action, slot] == END
    return ends


@kernel
def pool_transitions(agent: Struct, table: Structs) -> None:
    """List the states that it has entered, measure ρ, and decide how many tries actions need.

    ρ is the mean chance that two tries of one action lead to different states.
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
            for slot in outcomes(row, action):
                alike += row.outcome_count[action, slot] * (row.outcome_count[action, slot] - 1.0)
            if n > 1.0:
                repeated, differing = repeated + 1.0, differing + 1.0 - alike / (n * (n - 1.0))
    # A backup has four actions. Many outcomes cost more, but small worlds are not made to wait.
    branches = max(entries - tried - FREE_OUTCOMES, 0.0)
    agent.sweep_cost = max(agent.n_listed * len(table[0].q) / 4.0 + 2.0 * branches, 1.0)
    agent.credit -= len(table) + 4.0 * agent.sweep_cost
    agent.rho, agent.has_slipped = (differing + 0.5) / (repeated + 1.0), differing > 0.0
    tried = max(tried, 1.0)
    agent.experience = agent.model_age + 1.0 + tries / tried
    hoped = agent.expected_return + agent.confidence * agent.standard_error
    retries = math.sqrt(tried) if hoped < agent.aspiration < math.inf else RETRIES
    agent.least_tries = max(retries * math.sqrt(agent.model_age) / tried, 1.0)
    # What is still hidden is spread over all actions, and fades with each find that led nowhere.
    agent.tries_needed, agent.hidden_share = 1.0, 1.0 / (tried * (1.0 + agent.idle_finds))
    if seen < len(table):
        agent.hidden_share *= UNSEEN_STATES
        if agent.has_slipped:
            agent.tries_needed = math.log(NEGLIGIBLE) / math.log(agent.rho)


@kernel
def pool_rewards(agent: Struct, table: Structs) -> None:
    """Pool the variance of rewards, apart for actions that end episodes and for plain steps.

    Among noisy steps, some loop always seems to pay. So if they differ no more than their noise
    explains, by an analysis of variance, all steps share one mean.
    """
    ends = end_noise = steps = step_noise = noisy_steps = 0.0
    means = count = total = squares = 0.0
    agent.steps_pay = 0
    for at in range(agent.n_listed):
        row = table[table[at].listed]
        for action in range(len(row.q)):
            repeats = row.tries[action] - row.n_outcomes[action]
            if repeats > 0.0 and can_end(row, action):
                ends, end_noise = ends + 1.0, end_noise + row.scatter[action] / repeats
            elif repeats > 0.0:
                steps, step_noise = steps + 1.0, step_noise + row.scatter[action] / repeats
                noisy_steps += row.scatter[action] > 0.0
            for slot in outcomes(row, action):
                if row.successor[action, slot] != END:
                    n, mean = row.outcome_count[action, slot], row.outcome_reward[action, slot]
                    means, count = means + 1.0, count + n
                    total, squares = total + n * mean, squares + n * mean**2
                    agent.steps_pay |= mean > 0.0
    agent.end_noise, agent.step_noise = end_noise / max(ends, 1.0), step_noise / max(steps, 1.0)
    agent.are_steps_alike = 0
    if noisy_steps > steps / 2.0:
        mean, spread = total / count, (squares - total / count * total) / means
        tolerance = 1.0 + 4.0 * math.sqrt(2.0 / means + 2.0 / steps)
        agent.are_steps_alike = spread < tolerance * agent.step_noise
        agent.step_reward = mean if mean**2 * count > 16.0 * agent.step_noise else 0.0


@kernel
def measure_uncertainty(agent: Struct, table: Structs) -> None:
    """Give each action the variance of its reward, and the two weights of its bonus.

    Both grow with log(t / n), for n tries in t episodes, and are 0 for a well-tried action.
    """
    pool_transitions(agent, table)
    pool_rewards(agent, table)
    agent.n_unknown = 0
    for at in range(agent.n_listed):
        state = table[at].listed
        row = table[state]
        for action in range(len(row.q)):
            agent.n_unknown += is_unknown(agent, row, action) and is_allowed(agent, state, action)
            ends, n = can_end(row, action), max(row.tries[action], 1.0)
            pooled = POOLED_WEIGHT * (agent.end_noise if ends else agent.step_noise)
            noise = (row.scatter[action] + pooled) / (n - row.n_outcomes[action] + POOLED_WEIGHT)
            row.noise[action] = noise if ends or not agent.are_steps_alike else 0.0
            neglect = max(math.log(agent.experience / n), 0.0) / 2.0
            row.width[action] = math.sqrt(neglect / n)
            row.hidden_chance[action] = min(neglect * agent.rho / (n + 1.0), 1.0)


class Uncertainty(Declared):
    """The model, beyond its counts. `model_age` is the episodes since it was begun."""

    scatter = Table(0.0, 0)
    starts = Table(0.0, 0, per_action=False)
    is_seen = Table(0, 0, 1, dtype=int, per_action=False)
    model_age = Variable(0.0, 0)
    idle_finds = Variable(0.0, 0)
    noise = Table(is_scratch=True)
    width = Table(is_scratch=True)
    hidden_chance = Table(is_scratch=True)
    did_nothing = Table(0, 0, 1, dtype=np.int8)
    rho = Variable(0.0)
    experience = Variable(0.0)
    hidden_share = Variable(0.0)
    end_noise = Variable(0.0)
    step_noise = Variable(0.0)
    step_reward = Variable(0.0)
    are_steps_alike = Variable(0, 0, 1, dtype=int)
    steps_pay = Variable(0, 0, 1, dtype=int)
    least_tries = Variable(1.0, 1)
    tries_needed = Variable(1.0)
    has_slipped = Variable(0, 0, 1, dtype=int)
    n_unknown = Variable(1, 0, dtype=int)
    sweep_cost = Variable(1.0, 1)
