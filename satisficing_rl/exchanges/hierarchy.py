"""A hierarchy that hands each member its discount factor (Yano, Aonuma and Asama)."""

import math
from collections.abc import Sequence
from typing import Any

from satisficing_rl.engine import Choice, ExchangeRule, Parameter, kernel
from satisficing_rl.engine.compiler import Struct, Structs
from satisficing_rl.envs.reader import table_of
from satisficing_rl.exchanges.base import Exchange
from satisficing_rl.exchanges.contests import (
    CONTESTANT,
    ContestModel,
    contest_round,
    hand_out_gammas,
    welcome,
)
from satisficing_rl.members.member import Member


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
def meet(group: Struct, members: Structs, tables: Structs, workspace: Any) -> None:
    """Hold the contests, hand out γ, and let the leader's γ* pick the next leader."""
    for _ in range(group.rounds):
        group.numbers_sent += contest_round(group, members)
    hand_out_gammas(group, members)
    for index in range(len(members)):
        if members[index].leads:
            group.numbers_sent += 1
            elect(members, members[index].target_gamma)
            break


@kernel
def regroup(group: Struct, members: Structs, tables: Structs, workspace: Any) -> None:
    """Rank the newcomers. If there is no leader, γ* = γ_0 picks one."""
    welcome(group, members)
    leaders = 0.0
    for index in range(len(members)):
        members[index].ranked = 1.0
        leaders += members[index].leads
    if not leaders:
        elect(members, members[0].gamma_0)


class Hierarchy(ContestModel, Exchange):
    """Contests rank the members, each rank gives a γ, and the best-suited member leads.

    Any agent with a `gamma` can be ranked. One that estimates no reliability has γ* = 1.

    Attributes:
        rounds: Rounds of contests at each meeting.
        one_body: If true, the leader acts and all learn from its steps. If false, each member
            acts in its own copy of the world.
    """

    name = "hierarchy"
    rule = ExchangeRule(meet, regroup)
    member_fields = {**CONTESTANT, "leads": 0.0, "ranked": 0.0, "target_gamma": 1.0, "gamma_0": 1.0}
    recorded = ("rank", "gamma", "leader")
    unrecorded = ("leads", "rank_change", "ranked")
    roles = {"top": ("rank", 1), "bottom": ("rank", -1), "leader": ("leads", 1)}

    rounds = Parameter(3, 0, 10_000, dtype=int)
    one_body = Choice(True, False)

    def admit(self, members: Sequence[Member], seats: Sequence[int]) -> None:
        super().admit(members, seats)
        for member in members:
            if not member.has_number("gamma"):
                raise self.refusal(member, "it has no discount factor named gamma")
        if self.one_body:
            self._admit_to_one_body(members)

    def _admit_to_one_body(self, members: Sequence[Member]) -> None:
        advice = "Pass one_body=False to give each member its own copy of the world"
        first = members[0]
        first_table = table_of(first.env)
        for member in members:
            if member.steps_itself:
                raise self.refusal(member, f"it cannot learn from another's steps. {advice}")
            table = table_of(member.env)
            other_world = table and first_table and not table[0].same_as(first_table[0])
            if other_world or (member.env and first.env and _spaces(member) != _spaces(first)):
                raise self.refusal(member, f"one body lives in one world. {advice}")


def _spaces(member: Member) -> list[Any]:
    spaces = (getattr(member.env, name, None) for name in ("observation_space", "action_space"))
    return [None if callable(space) else space for space in spaces]
