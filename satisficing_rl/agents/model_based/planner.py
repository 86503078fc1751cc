"""When a Satisficer plans, and how it keeps the cost down."""

import math

import numpy as np

from satisficing_rl.agents.model_based import decision, induction, optimism, search
from satisficing_rl.agents.model_based.change import forget
from satisficing_rl.agents.model_based.forecast import MAX_WORK, forecast
from satisficing_rl.agents.model_based.model import is_due_mid_episode
from satisficing_rl.agents.model_based.uncertainty import measure_uncertainty, unknown_action
from satisficing_rl.engine import Parameter, Struct, Structs, Table, Variable, kernel, last_state
from satisficing_rl.engine.compiler import subroutine
from satisficing_rl.engine.masks import first_best
from satisficing_rl.engine.rules import NO_ACTION


@kernel
def back_up_in_place(agent: Struct, table: Structs, state: int) -> float:
    """Gives how far either of the state's values rose, beyond what is too small to count."""
    row = table[state]
    optimism.back_up(agent, table, row, 0, 0.0, agent.lowest_reward * induction.horizon(agent))
    value = row.q[first_best(agent, state, row.q)]
    hope = row.hope[first_best(agent, state, row.hope)]
    rise = max(value - row.value, hope - row.best_hope - search.PRECISION * abs(hope))
    row.value, row.best_hope = value, hope
    return rise - search.PRECISION * agent.reward_scale


induce = induction.backward_induction(optimism.back_up)
settle = search.value_iteration(back_up_in_place)


@subroutine
def plan(agent: Struct, table: Structs) -> None:
    """Make both plans anew, and forecast the policy's return.

    In a world too large to plan for every step, it plans for fewer. If no step pays, only the
    endings matter, however far they are, so it plans without regard to time instead.
    """
    agent.credit = min(agent.credit, MAX_WORK)  # So that plans never come in a long burst.
    if agent.memory < math.inf and decision.is_searching(agent):
        forget(table, agent.episodes - agent.memory)
    branches, steps_pay = measure_uncertainty(agent, table)
    # A backup has four actions that are certain. It takes longer with more outcomes, and once the
    # model has outgrown the processor's cache. Small worlds are not made to wait for that.
    actions = max(agent.n_listed * len(table[0].q), 1)
    cost = actions / 4.0 * min(1.0 + actions / 15_000, 6.0) + 2.5 * max(branches - 1000.0, 0.0)
    agent.credit -= len(table) + 4.0 * cost
    steps, affordable = induction.horizon(agent), max(int(4.0 * MAX_WORK / (actions + branches)), 8)
    if steps_pay:  # The values never settle, but the policy does.
        steps = min(steps, max(4 * agent.n_listed, 1000))
    has_settled = induce(agent, table, min(steps, affordable), cost)
    if affordable < steps and not (has_settled or steps_pay):
        floor, agent.timed_steps = agent.lowest_reward * steps, 0
        for row in table:
            row.best_hope, row.greedy_policy[0] = floor, NO_ACTION
        settle(agent, table, agent.start_state, floor, affordable)
    for at in range(agent.n_listed):
        state = table[at].listed
        action = first_best(agent, state, table[state].q)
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
    is_due = is_long = False
    if agent.episode_steps > 0.0:
        is_long = is_due_mid_episode(agent)
        agent.is_outdated |= is_long or agent.discount != min(agent.gamma, induction.MAX_GAMMA)
    else:
        earned, is_searching = agent.episode_return, decision.is_searching(agent)
        is_let_down = earned < agent.aspiration and not (is_searching or agent.aspiration_is_heard)
        agent.is_outdated |= is_let_down or (agent.has_searched and agent.has_terminated)
        is_news = earned > agent.expected_return + decision.ROUNDING * agent.reward_scale
        is_time = agent.episodes >= agent.next_plan and (is_searching or agent.has_drifted != 0)
        is_due = is_time or (is_news and agent.is_outdated != 0)
    if (is_due or (agent.is_outdated and not has_route)) and agent.credit > 0.0:
        # A policy on trial must not be left to go round in circles for ever.
        is_lost = is_long and agent.episode_steps == agent.longest_episode
        if is_lost or not decision.is_on_trial(agent):
            plan(agent, table)


@subroutine
def find_route(agent: Struct, table: Structs, origin: int) -> bool:
    """Mark the way to the nearest unknown action, and say whether there is one in the steps left.

    That is far cheaper than a plan.
    """
    head, count, goal, action = 0, 1, origin, NO_ACTION
    table[0].listed, table[origin].distance = origin, 1
    while head < count and action == NO_ACTION:
        goal, head = table[head].listed, head + 1
        action = unknown_action(agent, table, goal)
        if action == NO_ACTION and table[goal].distance < induction.steps_left(agent):
            count = search.list_successors(agent, table, goal, count)
    for at in range(count):
        table[table[at].listed].distance = 0
    table[goal].route = action
    while goal != origin and action != NO_ACTION:
        goal, action = divmod(table[goal].came_from, len(table[0].q))
        table[goal].route = action
    return action != NO_ACTION


class Planner(induction.FiniteHorizon):
    """The plans, beyond their values, and what has happened since they were made."""

    planning = Parameter(256.0, 0)

    greedy_action = Table(0, 0, induction.last_action, dtype=int, per_action=False)
    has_bonus = Table(0, 0, 1, dtype=np.int8)
    is_outdated = Variable(1, 0, 1, dtype=int)
    has_drifted = Variable(0, 0, 1, dtype=int)
    next_plan = Variable(0.0)

    route = Table(NO_ACTION, NO_ACTION, induction.last_action, dtype=int, per_action=False)
    may_find_route = Variable(1, 0, 1, dtype=int)
    start_state = Variable(0, 0, last_state, dtype=int)
