"""What a Satisficer does with an episode, what it posts as its record, and what it has proven.

Its *policy* is the one that `predict` gives: the first action of greatest Q, whatever the time.
"""

import math

import numpy as np

from satisficing_rl.agents.model_based.search import PRECISION
from satisficing_rl.engine import Parameter, Struct, Variable, kernel
from satisficing_rl.engine.fields import Flag
from satisficing_rl.satisfice.holder import Aspirer
from satisficing_rl.satisfice.proof import SCREENING, Proof, add_return, is_proven, start_proof

ROUNDING = 1e-7
"""Returns that differ by less than this share of the largest reward are equal."""
VAGUE = 0.4
"""A follower does not stop while its margin of error is above this share of the largest reward."""
FIRST_CHECK = 25.0
"""From this episode on, a searcher now and then plays its policy, to check Ĝ against a return."""
PATIENCE = 300.0
"""The k-th policy on trial is kept unchanged for up to k times so many episodes."""


@kernel
def is_searching(agent: Struct) -> bool:
    """It searches while it expects less than ℵ, and its own record never satisfies it.

    To wait at a record pays only where a try can cost a whole episode, and only if the record is
    near the truth. So a follower stops only once it has seen an ending and its margin is small.
    """
    shortfall = agent.aspiration - agent.expected_return
    if not agent.aspiration_is_heard:
        return shortfall > ROUNDING * agent.reward_scale
    margin = agent.confidence * agent.standard_error
    if agent.holds_record == 1.0 or not agent.endings or margin > VAGUE * agent.reward_scale:
        return True
    return shortfall > margin + PRECISION * agent.reward_scale


@kernel
def explores(agent: Struct) -> bool:
    # Others will chase its first ending, so it repeats that: it may have been luck.
    is_replaying = agent.is_replaying and agent.aspiration_is_heard == 1.0
    return not (agent.is_checking or is_replaying) and is_searching(agent)


@kernel
def is_on_trial(agent: Struct) -> bool:
    """Whether its policy is to stay as it is, since its returns may prove a user's ℵ or have."""
    count = agent.proof_count
    if agent.aspiration_is_heard or is_searching(agent):
        return False
    if agent.proof_risk > 0.0 and (count < SCREENING or agent.satisfied):
        return True
    margin = agent.confidence * math.sqrt(agent.proof_squares) / count
    is_promising = agent.proof_mean + margin + ROUNDING * agent.reward_scale >= agent.aspiration
    return is_promising and 0.0 < count < PATIENCE * max(agent.policies_tested, 1.0)


@kernel
def leave_policy(agent: Struct) -> None:
    """The policy has changed, or the agent has done something else."""
    start_proof(agent)
    agent.follows_policy = 0


@kernel
def score_forecast(agent: Struct, earned: float) -> None:
    """Keep the mean and variance of G − Ĝ, with weights that grow as the square of the count."""
    error = earned - max(agent.promised, min(agent.worst_earned, earned)) - agent.mean_error
    agent.checks += 1.0
    rate = 3.0 / (agent.checks + 2.0)
    agent.mean_error += rate * error
    agent.error_variance = (1.0 - rate) * (agent.error_variance + rate * error * error)
    agent.promised, agent.is_checking = -math.inf, 0


@kernel
def judge_episode(agent: Struct) -> None:
    """Count the return, and decide whether the next episode is to check the forecast."""
    earned = agent.episode_return
    if agent.promised > -math.inf:
        score_forecast(agent, earned)
    if agent.follows_policy:
        add_return(agent, earned, agent.aspiration)
    agent.best_earned = max(agent.best_earned, earned)
    agent.worst_earned = min(agent.worst_earned, earned)
    agent.endings += agent.has_terminated
    agent.is_replaying = agent.has_terminated and agent.endings == 1.0

    age, is_due = agent.model_age, agent.model_age >= agent.next_check
    if is_due:  # Where only the clock ends an episode, a check forgoes the plan for its last steps.
        agent.next_check = age + (math.sqrt(age) if agent.endings else age / 5.0)
    # A check is free if its search has come to the same actions for several episodes.
    agent.is_checking = is_due or (agent.proof_count >= 4.0 and agent.proof_count % 2.0 == 0.0)


@kernel
def announce(agent: Struct) -> None:
    """Its record is Ĝ − z se, or less if Ĝ has been too high before, or it never earned so much."""
    # Under the weights of `score_forecast`, m errors count for as much as m / 1.8 equal ones.
    # A variance from few of them is itself in doubt, so four are not counted.
    doubt = agent.confidence * math.sqrt(1.8 * agent.error_variance / max(agent.checks - 4.0, 1.0))
    doubt = doubt - agent.mean_error if agent.checks >= SCREENING else 0.0
    margin = max(agent.confidence * agent.standard_error, doubt)
    rounding = ROUNDING * agent.reward_scale
    agent.record = min(agent.expected_return - margin * (margin > rounding), agent.best_earned)
    is_new = agent.has_searched and agent.record > agent.aspiration + rounding
    if agent.aspiration_is_heard and not (agent.holds_record or is_new):
        # Otherwise noise would pass the record, and so the search, from member to member.
        agent.record = min(agent.record, agent.aspiration)
    agent.searching, agent.satisfied = is_searching(agent), is_proven(agent, agent.aspiration)


class Decision(Aspirer, Proof):
    """What it knows of its own returns. `promised` is Ĝ in an episode that checks it, or −∞."""

    confidence = Parameter(2.0, 0)
    yields_ties = Variable(1.0, 0, 1)
    searching = Flag(lambda agent: is_searching(agent._values.view(np.recarray)[0]))
    satisfied = Flag(lambda agent: is_proven(agent, agent._level))

    best_earned = Variable(-math.inf)
    worst_earned = Variable(math.inf)
    follows_policy = Variable(0, 0, 1, dtype=int)
    is_checking = Variable(0, 0, 1, dtype=int)
    is_replaying = Variable(0, 0, 1, dtype=int)
    endings = Variable(0.0, 0)
    next_check = Variable(FIRST_CHECK)
    promised = Variable(-math.inf)
    checks = Variable(0.0, 0)
    mean_error = Variable(0.0)
    error_variance = Variable(0.0, 0)
