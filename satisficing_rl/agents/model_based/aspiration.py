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
def falls_short(agent: Struct, expected: float) -> bool:
    """Whether a return is below ℵ.

    A record is an estimate, and trying everything is costly. So while some actions are unknown,
    a return that is within the margin of error of a record meets it.
    """
    margin = ROUNDING * agent.reward_scale
    if agent.aspiration_is_heard and agent.n_unknown:
        margin += agent.confidence * agent.standard_error
        margin += SLIP_ALLOWANCE * agent.reward_scale * agent.has_slipped
    return expected + margin < agent.aspiration


@kernel
def is_searching(agent: Struct) -> bool:
    """It searches while it falls short, and its own record never satisfies it."""
    if not agent.aspiration_is_heard:
        return falls_short(agent, agent.expected_return)
    return not agent.is_replaying and (
        agent.holds_record == 1.0 or falls_short(agent, agent.expected_return)
    )


@kernel
def has_strayed(agent: Struct, row: Struct) -> bool:
    """Whether a slip has taken a follower where it knows no way to match the record.

    It then tries what is untried there, which is far cheaper than to search everywhere.
    """
    may_stray = agent.has_slipped and agent.aspiration_is_heard == 1.0 and not agent.is_replaying
    prospect = agent.episode_return + row.value
    return may_stray and agent.episode_steps > 0.0 and falls_short(agent, prospect)


@kernel
def record_to_post(agent: Struct) -> float:
    """Ĝ − z se, but no more than it has earned."""
    error = math.hypot(agent.standard_error, agent.start_error)
    record = min(agent.expected_return - agent.confidence * error, agent.best_earned)
    if agent.aspiration_is_heard and not agent.holds_record and not agent.may_raise_record:
        # Otherwise it could take the record from the holder, whose search would stay unfinished.
        return min(record, agent.aspiration)
    return record
