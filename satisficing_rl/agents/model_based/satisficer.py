"""The recommended agent: it is optimistic while it falls short, and greedy once satisfied."""

import math

import numpy as np

from satisficing_rl.agents.model_based import change, optimism
from satisficing_rl.agents.model_based.aspiration import (
    ROUNDING,
    has_strayed,
    is_searching,
    record_to_post,
)
from satisficing_rl.agents.model_based.forecast import forecast
from satisficing_rl.agents.model_based.induction import (
    MAX_GAMMA,
    NO_ACTION,
    FiniteHorizon,
    backward_induction,
    close_episode,
    last_action,
    planned_action,
)
from satisficing_rl.agents.model_based.model import (
    END,
    count_outcome,
    count_step,
    is_doubling,
    is_due_mid_episode,
)
from satisficing_rl.agents.model_based.routes import find_route
from satisficing_rl.agents.model_based.uncertainty import is_unknown, measure_uncertainty
from satisficing_rl.engine import (
    Parameter,
    Rule,
    Struct,
    Structs,
    Table,
    Variable,
    below,
    is_allowed,
    kernel,
    last_state,
)
from satisficing_rl.engine.compiler import subroutine
from satisficing_rl.engine.rules import Step
from satisficing_rl.satisfice.holder import Aspirer

induce = backward_induction(optimism.back_up)


@kernel
def choose(agent: Struct, table: Structs, state: int) -> int:
    """While searching: an unknown action, or the way to one, or argmax H. Otherwise argmax Q."""
    row, searching = table[state], is_searching(agent)
    if agent.n_unknown and (searching or has_strayed(agent, row)):
        chosen, unknown = NO_ACTION, 0
        for action in range(len(row.q)):
            is_open = is_unknown(agent, row, action) if searching else row.tries[action] == 0.0
            if is_open and is_allowed(agent, state, action):
                unknown += 1
                chosen = action if below(unknown, agent.stream) == 0 else chosen
        if unknown:
            return chosen
        if searching and row.route != NO_ACTION and is_allowed(agent, state, row.route):
            return row.route
    return planned_action(agent, table, state, searching)


@subroutine
def plan(agent: Struct, table: Structs) -> None:
    """Make both plans anew, and forecast the greedy one's return."""
    if agent.memory < math.inf and is_searching(agent):
        change.forget_neglected(agent, table)
    measure_uncertainty(agent, table)
    induce(agent, table)
    forecast(agent, table)
    agent.is_outdated = agent.has_drifted = 0
    agent.next_plan = agent.episodes + 1.0 + min(agent.model_age / 3.0, agent.memory / 4.0)


@kernel
def learn(agent: Struct, table: Structs, step: Step) -> None:
    """Add a transition to the model, or start a new model with it if the world has changed."""
    state, action, reward, next_state, terminated = step
    if abs(reward) > 1e100:  # Its variance would overflow.
        raise ValueError("A Satisficer takes rewards of up to 1e100 in size. Scale them down")
    row, after, successor = table[state], table[next_state], END if terminated else next_state
    if change.is_disappointed(agent, table, row, action, reward, successor):
        change.start_afresh(agent, table)
    is_new, scatter = count_outcome(agent, row, action, reward, successor)
    row.scatter[action] += scatter
    row.last_tried[action] = agent.episodes
    if is_new:
        row.did_nothing[action] = successor == state and reward >= -0.1 * agent.reward_scale
        row.is_entered = row.is_seen = agent.is_outdated = agent.may_find_route = 1
        agent.idle_finds = agent.idle_finds + 1.0 if after.is_seen else 0.0
        agent.n_unknown = max(agent.n_unknown, 1)  # The next plan will count them.
    after.is_seen = 1
    after.is_entered |= not terminated


@kernel
def update(agent: Struct, table: Structs, step: Step) -> None:
    """Learn, and then find a route or a new plan if the old one has run out."""
    state, action, _, next_state, terminated = step
    row = table[state]
    if agent.episode_steps == 0.0:
        agent.start_state = state
        agent.is_outdated |= row.starts == 0.0 or agent.discount != min(agent.gamma, MAX_GAMMA)
        agent.may_find_route, agent.has_searched = agent.n_unknown > 0, 0
        row.starts += 1.0
    searching = is_searching(agent)
    agent.may_raise_record = searching or agent.is_replaying
    if searching:
        # Like UCRL2, it plans anew whenever the tries of an action that it hopes for double.
        unknown = is_unknown(agent, row, action)
        agent.is_outdated |= unknown or (row.has_bonus[action] and is_doubling(row, action))
        agent.has_searched |= unknown or (row.has_bonus[action] and row.q[action] < row.value)
    learn(agent, table, step)
    count_step(agent)
    agent.is_outdated |= is_due_mid_episode(agent)
    agent.has_terminated, row.route = terminated, NO_ACTION
    if terminated:
        return
    if searching and agent.may_find_route and table[next_state].route == NO_ACTION:
        agent.may_find_route = find_route(agent, table, next_state)
    has_route = searching and table[next_state].route != NO_ACTION
    if agent.is_outdated and not has_route and agent.credit > 0.0:
        plan(agent, table)


@kernel
def end_episode(agent: Struct, table: Structs) -> None:
    """Plan if there is a reason to, and work out its record."""
    has_new_limit, has_replayed = close_episode(agent), agent.is_replaying
    agent.model_age += 1.0
    agent.searches += agent.has_searched
    agent.endings += agent.has_terminated
    agent.best_earned = max(agent.best_earned, agent.episode_return)
    # It repeats its first ending. Until then it cannot tell a lucky record from a true one.
    agent.is_replaying = agent.has_terminated and agent.endings == 1.0

    searching = is_searching(agent)
    has_route = searching and agent.n_unknown and find_route(agent, table, agent.start_state)
    is_better = agent.episode_return > agent.expected_return + ROUNDING * agent.reward_scale
    agent.is_outdated |= has_new_limit or has_replayed or agent.has_searched
    is_due = agent.episodes >= agent.next_plan and (searching or agent.has_drifted)
    if (is_due or (agent.is_outdated and (is_better or not has_route))) and agent.credit > 0.0:
        plan(agent, table)

    agent.record = record_to_post(agent)


@kernel
def digest(agent: Struct, table: Structs) -> None:
    """Plan on what it has overheard."""
    if agent.is_outdated and agent.credit > 0.0:
        plan(agent, table)
        find_route(agent, table, agent.start_state)


class Satisficer(FiniteHorizon, Aspirer):
    """A model-based satisficer. It needs no tuning, whatever the scale of the rewards.

    Attributes:
        aspiration: ℵ, the return that satisfies it. In a group the record replaces it. With None
            and no group, it seeks the best return.
        confidence: z, how many standard errors wide the margins around a record are.
        memory: While it searches, it forgets an action that it has not tried for so many
            episodes, and so looks at it again. With None it never looks again.
        change_threshold: The evidence, as a natural logarithm of odds, on which it concludes that
            the world has changed and starts afresh. With None it never does.
        gamma: γ. Just under 1, it seeks the best return and, for equal returns, the shorter way.
        planning: The backups that each step earns. It plans only while it is in credit.
        q: Q(s,a), the greedy plan, with a whole episode's steps left.
        hope: H(s,a), the optimistic plan.
        expected_return: Ĝ, the undiscounted return that it expects of the greedy plan.
        standard_error: The standard error of Ĝ.
        searches: In how many episodes it tried an action in order to learn about it.
        restarts: How often it has concluded that the world changed.
    """

    name = "satisficer"
    rule = Rule(choose, update, end_episode, learn, digest)

    confidence = Parameter(2.0, 0)
    memory = Parameter(None, 1, none=math.inf)
    change_threshold = Parameter(8.0, 0, none=math.inf)
    planning = Parameter(256.0, 0)

    # The model, beyond its counts.
    scatter = Table(0.0, 0)
    starts = Table(0.0, 0, per_action=False)
    is_seen = Table(0, 0, 1, dtype=int, per_action=False)
    model_age = Variable(0.0, 0)
    idle_finds = Variable(0.0, 0)
    endings = Variable(0.0, 0)

    # uncertainty.py and optimism.py
    noise = Table(is_scratch=True)
    width = Table(is_scratch=True)
    hidden_chance = Table(is_scratch=True)
    did_nothing = Table(0, 0, 1, dtype=np.int8)
    has_bonus = Table(0, 0, 1, dtype=np.int8)
    rho = Variable(0.0)
    experience = Variable(0.0)
    hidden_share = Variable(0.0)
    end_noise = Variable(0.0)
    step_noise = Variable(0.0)
    step_reward = Variable(0.0)
    are_steps_alike = Variable(0, 0, 1, dtype=int)
    tries_needed = Variable(1.0)
    has_slipped = Variable(0, 0, 1, dtype=int)
    n_unknown = Variable(1, 0, dtype=int)

    # forecast.py
    expected_return = Variable(None, none=-math.inf)
    standard_error = Variable(0.0)
    start_error = Variable(0.0)
    uses = Table(is_scratch=True)
    present = Table(per_action=False, is_scratch=True)
    arriving = Table(per_action=False, is_scratch=True)

    # routes.py
    route = Table(NO_ACTION, NO_ACTION, last_action, dtype=int, per_action=False)
    distance = Table(dtype=int, per_action=False, is_scratch=True)
    came_from = Table(dtype=int, per_action=False, is_scratch=True)
    came_by = Table(dtype=int, per_action=False, is_scratch=True)
    may_find_route = Variable(1, 0, 1, dtype=int)
    start_state = Variable(0, 0, last_state, dtype=int)

    # change.py
    surprise = Table()
    peak_surprise = Table()
    false_alarm = Variable(0.0)
    last_tried = Table()
    restarts = Variable(0.0, 0)

    # aspiration.py
    best_earned = Variable(-math.inf)
    may_raise_record = Variable(1, 0, 1, dtype=int)
    is_replaying = Variable(0, 0, 1, dtype=int)

    # When to plan.
    is_outdated = Variable(1, 0, 1, dtype=int)
    has_drifted = Variable(0, 0, 1, dtype=int)
    has_searched = Variable(0, 0, 1, dtype=int)
    searches = Variable(0.0, 0)
    next_plan = Variable(0.0)
