"""When a Satisficer plans, and how it keeps the cost down."""

import math

import numpy as np

from satisficing_rl.agents.model_based import decision, induction, optimism
from satisficing_rl.agents.model_based.change import forget_neglected
from satisficing_rl.agents.model_based.forecast import MAX_WORK, forecast
from satisficing_rl.agents.model_based.model import END, is_due_mid_episode, outcomes
from satisficing_rl.agents.model_based.uncertainty import is_unknown, measure_uncertainty
from satisficing_rl.engine import (
    Parameter,
    Struct,
    Structs,
    Table,
    Variable,
    is_allowed,
    kernel,
    last_state,
)
from satisficing_rl.engine.compiler import subroutine
from satisficing_rl.engine.rules import NO_ACTION


@kernel
def back_up_in_place(agent: Struct, table: Structs, state: int) -> float:
    """Gives how far either of the state's values rose, beyond what is too small to count."""
    row = table[state]
    optimism.back_up(agent, table, row, induction.horizon(agent), 0.0)
    value = row.q[induction.first_best(agent, state, row.q)]
    hope = row.hope[induction.first_best(agent, state, row.hope)]
    rise = max(value - row.value, hope - row.best_hope - induction.PRECISION * abs(hope))
    row.value, row.best_hope = value, hope
    return rise - induction.PRECISION * agent.reward_scale


induce = induction.backward_induction(optimism.back_up)
settle = induction.value_iteration(back_up_in_place)


@subroutine
def plan(agent: Struct, table: Structs) -> None:
    """Make both plans anew, and forecast the policy's return.

    In a world too large to plan for every step, it plans for fewer. If no step pays, only the
    endings matter, however far they are, so it plans without regard to time instead.
    """
    agent.credit = min(agent.credit, MAX_WORK)  # So that plans never come in a long burst.
    if agent.memory < math.inf and decision.is_searching(agent):
        forget_neglected(agent, table)
    measure_uncertainty(agent, table)
    steps, affordable = induction.horizon(agent), max(int(MAX_WORK / agent.sweep_cost), 8)
    if agent.steps_pay:  # The values never settle, but the policy does.
        steps = min(steps, max(4 * agent.n_listed, 1000))
    has_settled = induce(agent, table, min(steps, affordable), agent.sweep_cost)
    if affordable < steps and not (has_settled or agent.steps_pay):
        floor, agent.timed_steps = agent.lowest_reward * steps, 0
        for row in table:
            row.best_hope, row.greedy_policy[0] = floor, NO_ACTION
        settle(agent, table, floor, affordable)
    for at in range(agent.n_listed):
        state = table[at].listed
        action = induction.first_best(agent, state, table[state].q)
        if action != table[state].greedy_action:
            table[state].greedy_action = action
            decision.leave_policy(agent)
    forecast(agent, table)
    agent.is_outdated = agent.has_drifted = 0
    agent.next_plan = agent.episodes + 1.0 + min(agent.model_age / 3.0, agent.memory / 4.0)


@kernel
def plan_if_due(agent: Struct, table: Structs, state: int) -> None:
    """The one place that decides to plan. The agent is about to act in `state`.

    A plan is due if it is outdated, and otherwise ever more rarely. It waits for credit, for the
    end of a trial, and for as long as a route leads to an unknown action.
    """
    has_route = False
    if decision.explores(agent):
        if agent.may_find_route and table[state].route == NO_ACTION:
            agent.may_find_route = find_route(agent, table, state)
        has_route = table[state].route != NO_ACTION
    is_long = agent.episode_steps > 0.0 and is_due_mid_episode(agent)
    agent.is_outdated |= is_long
    is_due = agent.is_outdated and not has_route
    if agent.episode_steps == 0.0:
        has_news = (
            agent.episode_return > agent.expected_return + decision.ROUNDING * agent.reward_scale
        )
        is_due |= agent.is_outdated and has_news
        is_due |= agent.episodes >= agent.next_plan and (
            agent.has_drifted or decision.is_searching(agent)
        )
    # A policy on trial must not be left to go round in circles for ever.
    is_lost = is_long and agent.episode_steps == agent.longest_episode
    if is_due and agent.credit > 0.0 and (is_lost or not decision.is_on_trial(agent)):
        plan(agent, table)


@subroutine
def find_route(agent: Struct, table: Structs, origin: int) -> bool:
    """Mark the way to the nearest unknown action, and say whether there is one in the steps left.

    It is a breadth-first search along outcomes that came in most of their action's tries, which
    is far cheaper than a plan.
    """
    head, queued, left = 0, 1, induction.steps_left(agent)
    goal, goal_action = origin, NO_ACTION
    table[0].listed, table[origin].distance = origin, 1
    while head < queued and goal_action == NO_ACTION:
        state, head = table[head].listed, head + 1
        row = table[state]
        for action in range(len(row.q)):
            if not is_allowed(agent, state, action):
                continue
            if is_unknown(agent, row, action):
                goal, goal_action = state, action
            for slot in outcomes(row, action):
                successor = row.successor[action, slot]
                is_usual = 2.0 * row.outcome_count[action, slot] > row.tries[action]
                if is_usual and successor != END and row.distance < left:
                    after = table[successor]
                    if after.distance == 0:
                        after.distance = row.distance + 1
                        after.came_from, after.came_by = state, action
                        table[queued].listed, queued = successor, queued + 1
    for at in range(queued):
        table[table[at].listed].distance = 0
    table[goal].route = goal_action
    while goal != origin:
        table[table[goal].came_from].route, goal = table[goal].came_by, table[goal].came_from
    return goal_action != NO_ACTION


class Planner(induction.FiniteHorizon, induction.Queued):
    """The plans, beyond their values, and what has happened since they were made."""

    planning = Parameter(256.0, 0)

    greedy_action = Table(0, 0, induction.last_action, dtype=int, per_action=False)
    has_bonus = Table(0, 0, 1, dtype=np.int8)
    is_outdated = Variable(1, 0, 1, dtype=int)
    has_drifted = Variable(0, 0, 1, dtype=int)
    next_plan = Variable(0.0)

    route = Table(NO_ACTION, NO_ACTION, induction.last_action, dtype=int, per_action=False)
    distance = Table(dtype=int, per_action=False, is_scratch=True)
    came_from = Table(dtype=int, per_action=False, is_scratch=True)
    came_by = Table(dtype=int, per_action=False, is_scratch=True)
    may_find_route = Variable(1, 0, 1, dtype=int)
    start_state = Variable(0, 0, last_state, dtype=int)
