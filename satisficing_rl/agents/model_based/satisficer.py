"""The recommended agent: it is optimistic while it falls short, and greedy once satisfied."""

import math

from satisficing_rl.agents.model_based import decision, induction
from satisficing_rl.agents.model_based.change import Change, is_disappointed, start_afresh
from satisficing_rl.agents.model_based.forecast import Forecast
from satisficing_rl.agents.model_based.model import END, count_step, count_transition
from satisficing_rl.agents.model_based.planner import Planner, plan_if_due
from satisficing_rl.agents.model_based.uncertainty import Uncertainty, is_unknown, unknown_action
from satisficing_rl.engine import Rule, Struct, Structs, Variable, is_allowed, kernel
from satisficing_rl.engine.masks import first_best
from satisficing_rl.engine.rules import NO_ACTION, Step


@kernel
def choose(agent: Struct, table: Structs, state: int) -> int:
    """While it explores: an unknown action, or the way to one, or argmax H. Otherwise argmax Q."""
    row, is_exploring = table[state], decision.explores(agent)
    if is_exploring and agent.n_unknown:
        action = unknown_action(agent, table, state)
        action = row.route if action == NO_ACTION else action
        if action != NO_ACTION and is_allowed(agent, state, action):
            return action
    is_timed = induction.steps_left(agent) <= agent.timed_steps
    if is_exploring and (is_timed or row.best_hope != row.value):
        return induction.hopeful_action(agent, table, state)
    return first_best(agent, state, row.q)


@kernel
def learn(agent: Struct, table: Structs, step: Step) -> None:
    """Add a transition to the model, or start a new model with it if the world has changed."""
    state, action, reward, next_state, terminated = step
    if abs(reward) > 1e100:  # Its variance would overflow.
        raise ValueError("A Satisficer takes rewards of up to 1e100 in size. Scale them down")
    row, after, successor = table[state], table[next_state], END if terminated else next_state
    if is_disappointed(agent, table, row, action, reward, successor):
        start_afresh(agent, table)
    # Like UCRL2, it plans anew whenever the tries of an action that it hopes for double.
    tries = int(row.tries[action])
    if row.has_bonus[action] and tries & (tries + 1) == 0 and decision.explores(agent):
        agent.is_outdated = 1
    is_new, scatter = count_transition(agent, table, step)
    row.scatter[action] += scatter
    row.last_tried[action] = agent.episodes
    if is_new:
        row.is_seen = agent.is_outdated = agent.may_find_route = 1
        agent.idle_finds = agent.idle_finds + 1.0 if after.is_seen else 0.0
        agent.n_unknown = max(agent.n_unknown, 1)  # The next plan will count them.
    after.is_seen = 1


@kernel
def update(agent: Struct, table: Structs, step: Step) -> None:
    """Note what the step was for, learn from it, and get ready for the next."""
    state, action, _, next_state, terminated = step
    row, is_exploring = table[state], decision.explores(agent)
    if agent.episode_steps == 0.0:
        agent.is_outdated |= row.starts == 0.0
        agent.start_state, agent.has_searched, agent.follows_policy = state, 0, 1
        is_scored = not is_exploring and agent.model_age >= decision.FIRST_CHECK
        agent.promised = agent.expected_return if is_scored else -math.inf
        row.starts += 1.0
    if agent.follows_policy and action != first_best(agent, state, row.q):
        decision.leave_policy(agent)
    if is_exploring:
        unknown = is_unknown(agent, row, state, action)
        agent.is_outdated |= unknown
        agent.has_searched |= unknown or (row.has_bonus[action] and row.q[action] < row.value)
    elif agent.promised > -math.inf and not (row.tries[action] or decision.is_on_trial(agent)):
        # The policy knows no way from here, and what the agent learns next is not to its credit.
        decision.score_forecast(agent, min(agent.worst_earned, agent.episode_return))
    learn(agent, table, step)
    count_step(agent)
    agent.has_terminated, row.route = terminated, NO_ACTION
    if not terminated:
        plan_if_due(agent, table, next_state)


@kernel
def end_episode(agent: Struct, table: Structs) -> None:
    agent.is_outdated |= induction.close_episode(agent) or agent.is_replaying
    agent.model_age += 1.0
    agent.searches += agent.has_searched
    decision.judge_episode(agent)
    digest(agent, table)
    decision.announce(agent)


@kernel
def digest(agent: Struct, table: Structs) -> None:
    """Get ready for the next episode."""
    agent.may_find_route, table[agent.start_state].route = agent.n_unknown > 0, NO_ACTION
    plan_if_due(agent, table, agent.start_state)


class Satisficer(Planner, Uncertainty, Change, Forecast, decision.Decision):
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
        expected_return: Ĝ, the undiscounted return that it expects of its policy, argmax Q.
        standard_error: The standard error of Ĝ.
        satisfied: Whether the returns that its policy has earned prove that it meets ℵ.
        searching: Whether it is still paying to look for something better.
        searches: In how many episodes it tried an action in order to learn about it.
        restarts: How often it has concluded that the world changed.
    """

    name = "satisficer"
    rule = Rule(choose, update, end_episode, learn, digest)

    searches = Variable(0.0, 0)
    has_searched = Variable(0, 0, 1, dtype=int)
