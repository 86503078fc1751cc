"""A hierarchy that hands each member its discount factor (Yano, Aonuma and Asama)."""

import math
from collections.abc import Sequence
from typing import Any

from satisficing_rl.engine import Choice, ExchangeRule, Parameter, Struct, Structs, kernel, normal
from satisficing_rl.envs.reader import table_of
from satisficing_rl.exchanges.base import RETURNS, Exchange, latest_return
from satisficing_rl.exchanges.contests import (
    CONTESTANT,
    ContestModel,
    contest_round,
    hand_out_gammas,
    welcome,
)
from satisficing_rl.members.member import Member

AS_LEADER = {"turns_led": 0.0, "led_return": 0.0, "led_squares": 0.0}
"""The fading count of a member's turns as leader, and the mean and scatter of their returns."""
FORGOTTEN = 0.05
"""A member whose count has faded below this leads next, so that none is written off for good."""


@kernel
def elect(members: Structs, target: float) -> None:
    """The leader is the first member j with the least |γ* − γ_j| (eq. 7)."""
    leader, least = 0, math.inf
    for index in range(len(members)):
        members[index].leads = 0.0
        if abs(target - members[index].gamma) < least:
            leader, least = index, abs(target - members[index].gamma)
    members[leader].leads = 1.0


@kernel
def elect_by_return(group: Struct, members: Structs) -> None:
    """Thompson sampling: the leader has the greatest draw from N(its mean + σγ, σ² / its count).

    The return is not discounted, so σγ favours the far-sighted while noise hides who is better.
    """
    fading, turns, squares = 1.0 - 1.0 / group.memory, 0.0, 0.0
    for member in members:
        deviation = latest_return(group, member) - member.led_return
        member.turns_led *= fading
        member.led_squares *= fading
        if member.leads or group.one_body:  # The second option: each acts for itself.
            member.turns_led += 1.0
            member.led_return += deviation / member.turns_led
            member.led_squares += deviation * deviation * (1.0 - 1.0 / member.turns_led)
            group.numbers_sent += 1
        turns, squares = turns + member.turns_led, squares + member.led_squares
    leader, greatest, spread = 0, -math.inf, math.sqrt(squares / turns)
    for index in range(len(members)):
        member, draw = members[index], math.inf
        member.leads = 0.0
        if member.turns_led > FORGOTTEN:
            luck = normal(group.stream) / math.sqrt(member.turns_led)
            draw = member.led_return + spread * (member.gamma + luck)
        if draw > greatest:
            leader, greatest = index, draw
    members[leader].leads = 1.0


@kernel
def meet(group: Struct, members: Structs, tables: Structs, workspace: Any) -> None:
    """Hold the contests, hand out γ, and pick the next leader."""
    for _ in range(group.rounds):
        group.numbers_sent += contest_round(group, members)
    hand_out_gammas(group, members)
    if group.leader:  # By return.
        elect_by_return(group, members)
        return
    for member in members:
        if member.leads:
            group.numbers_sent += 1
            elect(members, member.target_gamma)
            break


@kernel
def regroup(group: Struct, members: Structs, tables: Structs, workspace: Any) -> None:
    """Rank the newcomers. If there is no leader, γ* = γ_0 picks one."""
    welcome(group, members)
    leaders = 0.0
    for member in members:
        member.ranked = 1.0
        leaders += member.leads
    if not leaders:
        elect(members, members[0].gamma_0)


class Hierarchy(ContestModel, Exchange):
    """Contests rank the members, each rank gives a γ, and the best-suited member leads.

    Any agent with a `gamma` can be ranked. One that estimates no reliability has γ* = 1.

    Attributes:
        leader: `"reliability"`, the paper's rule, or `"return"`, by which the member that has
            lately earned most as leader is the likeliest to lead.
        memory: For about how many meetings those returns count.
        rounds: Rounds of contests at each meeting.
        one_body: If true, the leader acts and all learn from its steps. If false, each member
            acts in its own copy of the world.
    """

    name = "hierarchy"
    rule = ExchangeRule(meet, regroup)
    member_fields = {**CONTESTANT, "leads": 0.0, "ranked": 0.0, "target_gamma": 1.0, "gamma_0": 1.0}
    member_fields |= RETURNS | AS_LEADER
    recorded = ("rank", "gamma", "leader")
    unrecorded = ("leads", "rank_change", "ranked", "earlier_e_g", "earlier_n_g", "led_squares")
    roles = {"top": ("rank", 1), "bottom": ("rank", -1), "leader": ("leads", 1)}

    leader = Choice("reliability", "return")
    memory = Parameter(100.0, 1)
    rounds = Parameter(3, 0, 10_000, dtype=int)
    one_body = Choice(True, False)

    def admit(self, members: Sequence[Member], seats: Sequence[int]) -> None:
        super().admit(members, seats)
        advice = "Pass one_body=False to give each member its own copy of the world"
        first, first_table = members[0], table_of(members[0].env)
        for member in members:
            if not member.has_number("gamma"):
                raise self.refusal(member, "it has no discount factor named gamma")
        for member in members if self.one_body else ():
            if member.steps_itself:
                raise self.refusal(member, f"it cannot learn from another's steps. {advice}")
            table = table_of(member.env)
            other_world = table and first_table and not table[0].same_as(first_table[0])
            if other_world or (member.env and first.env and _spaces(member) != _spaces(first)):
                raise self.refusal(member, f"one body lives in one world. {advice}")


def _spaces(member: Member) -> list[Any]:
    spaces = (getattr(member.env, name, None) for name in ("observation_space", "action_space"))
    return [None if callable(space) else space for space in spaces]
