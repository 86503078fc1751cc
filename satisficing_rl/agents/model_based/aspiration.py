"""When a Satisficer is satisfied, and what it posts in a group.

The member that set the group's record is its holder, and the others are followers. A follower
stops searching when it matches the record. The holder goes on, so someone finishes the search.
"""

import math

from satisficing_rl.engine import Struct, kernel

ROUNDING = 1e-7
"""Returns that differ by less than this share of the largest reward are equal."""
SLIP_ALLOWANCE = 0.02
"""The share of the largest reward that slips not yet seen may have added to a record."""


@kernel
def follows_a_record(agent: Struct) -> bool:
    """Whether its aspiration is a group's record, rather than a user's own number."""
    return agent.aspiration == agent.heard_record


@kernel
def holds_the_record(agent: Struct) -> bool:
    """Whether it set the record that it hears. To draw level with a record is not to hold it."""
    heard, earlier = agent.heard_record, agent.earlier_record
    if agent.record > heard or (agent.record == heard != earlier and agent.may_raise_record):
        return True
    return agent.is_holder != 0 and not (heard > earlier and heard > agent.record)


@kernel
def falls_short(agent: Struct, expected: float) -> bool:
    """Whether a return is below ℵ.

    A record is an estimate, and trying everything is costly. So while some actions are unknown,
    a return that is within the margin of error of a record meets it.
    """
    margin = ROUNDING * agent.reward_scale
    if follows_a_record(agent) and agent.n_unknown:
        margin += agent.confidence * agent.standard_error
        margin += SLIP_ALLOWANCE * agent.reward_scale * agent.has_slipped
    return expected + margin < agent.aspiration


@kernel
def is_searching(agent: Struct) -> bool:
    """It searches while it falls short, and its own record never satisfies it."""
    if not follows_a_record(agent):
        return falls_short(agent, agent.expected_return)
    return not agent.is_replaying and (
        holds_the_record(agent) or falls_short(agent, agent.expected_return)
    )


@kernel
def has_strayed(agent: Struct, row: Struct) -> bool:
    """Whether a slip has taken a follower where it knows no way to match the record.

    It then tries what is untried there, which is far cheaper than to search everywhere.
    """
    may_stray = agent.has_slipped and follows_a_record(agent) and not agent.is_replaying
    prospect = agent.episode_return + row.value
    return may_stray and agent.episode_steps > 0.0 and falls_short(agent, prospect)


@kernel
def record_to_post(agent: Struct) -> float:
    """Ĝ − z se, but no more than it has earned."""
    error = math.hypot(agent.standard_error, agent.start_error)
    record = min(agent.expected_return - agent.confidence * error, agent.best_earned)
    if follows_a_record(agent) and not agent.may_raise_record:
        # Otherwise it could take the record from the holder, whose search would stay unfinished.
        return min(record, agent.heard_record)
    if agent.n_unknown and (follows_a_record(agent) or agent.aspiration == math.inf):
        # Of searchers that tie, the one that has found the most is to hold the record.
        return record - ROUNDING * agent.reward_scale / (2.0 + agent.finds)
    return record
