"""Sharing every step: the upper baseline, against which one shared number is judged."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from satisficing_rl.engine import ExchangeRule, Rule, Struct, Structs, kernel
from satisficing_rl.engine.memory import table_at
from satisficing_rl.engine.rules import STEP, by_kind, nothing_to_share, overhearer
from satisficing_rl.exchanges.links import find_speakers
from satisficing_rl.exchanges.sharing import Sharing, meeting
from satisficing_rl.members.calls import compiled_overhearing
from satisficing_rl.members.member import Member

NUMBERS_IN_A_STEP = len(STEP.names or ())


class ShareExperience(Sharing):
    """At a meeting, each member learns from its neighbours' steps since the last meeting.

    A step counts as five numbers sent: state, action, reward, next state, and whether it ended.
    The members must be tabular, have the same spaces, and be able to learn off-policy.
    """

    name = "experience"
    uses_steps = True

    def admit(self, members: Sequence[Any], seats: Sequence[int]) -> None:
        super().admit(members, seats)
        for member in members:
            if member.agent.rule.overhear is None:
                raise self.refusal(member, "it cannot learn from another's steps")

    def post(self, member: Any) -> Any:
        steps, masks = np.array(member.trajectory, STEP), member.tables.masks
        member.trajectory = []
        return _Steps(steps, None if masks is None else masks[steps["next_state"]])

    def hear(self, member: Any, heard: list[Any]) -> None:
        if others := heard[bool(member.learner.episodes) :]:
            for post in others:
                if post.masks is not None:
                    member.tables.remember(post.steps["next_state"], post.masks)
            rule, values, rows = member.agent.rule, member.values, member.tables.rows
            steps = np.concatenate([post.steps for post in others])
            compiled_overhearing(rule, values.dtype, rows.dtype)(values, rows, steps)

    def rule_for(self, rules: tuple[Rule, ...]) -> ExchangeRule:
        return _rule(rules)

    def workspace(self, members: Sequence[Member]) -> Any:
        return self.topology.links(len(members)), np.zeros(0, STEP)

    def _shown(self, member: Member) -> Member:
        return member


@dataclass
class _Steps:
    """A post. The masks of the states that its steps reach come free."""

    steps: np.ndarray
    masks: np.ndarray | None

    @property
    def size(self) -> int:
        return NUMBERS_IN_A_STEP * len(self.steps)


@kernel
def _post(group: Struct, members: Structs, tables: Structs, workspace: Any, speaker: int) -> int:
    member = members[speaker]
    member.steps_sent, member.steps_kept = member.steps_kept, 0  # The loop has kept them.
    return NUMBERS_IN_A_STEP * member.steps_sent


@cache
def _rule(rules: tuple[Rule, ...]) -> ExchangeRule:
    overhear = by_kind([overhearer(rule) for rule in rules])
    digest = by_kind([rule.digest for rule in rules])

    @kernel
    def hear(group: Struct, members: Structs, tables: Structs, room: Any, listener: int) -> None:
        (links, steps), member = room, members[listener]
        table = table_at(member.table_address, member.table_rows, tables)
        count = find_speakers(group, members, links, listener)
        for at in range(count):
            speaker = members[links.speakers[at]]
            overhear(member, table, table_at(speaker.trajectory_address, speaker.steps_sent, steps))
        if count:
            digest(member, table)

    return meeting(_post, hear, nothing_to_share)
