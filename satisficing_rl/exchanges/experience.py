"""Sharing every step: the upper baseline, against which one shared number is judged."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from satisficing_rl.engine import ExchangeRule, Rule, Struct, Structs, kernel
from satisficing_rl.engine.memory import table_at
from satisficing_rl.engine.rules import STEP, by_kind, overhearer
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
    uses_steps = is_off_policy = True

    def meet_in_python(self, group: Structs, members: Sequence[Any], seats: Structs) -> None:
        posts, masks = [], []  # The masks of the states that the steps reach come free.
        for member in members:
            posts.append(steps := np.array(member.trajectory, STEP))
            own, member.trajectory = member.tables.masks, []
            masks.append(None if own is None else own[steps["next_state"]])
        group["numbers_sent"] += NUMBERS_IN_A_STEP * sum(map(len, posts))
        for listener, speakers, _ in self._listeners(group, seats):
            member = members[listener]
            values, rows = member.values, member.tables.rows
            for at in (at for at in speakers if masks[at] is not None):
                member.tables.remember(posts[at]["next_state"], masks[at])
            if speakers:
                overhear = compiled_overhearing(member.agent.rule, values.dtype, rows.dtype)
                overhear(values, rows, np.concatenate([posts[at] for at in speakers]))

    def rule_for(self, rules: tuple[Rule, ...]) -> ExchangeRule:
        return _rule(rules)

    def workspace(self, members: Sequence[Member]) -> Any:
        return self.topology.links(len(members)), np.zeros(0, STEP)


@kernel
def _post(group: Struct, members: Structs, tables: Structs, mail: Any, speaker: int) -> int:
    member = members[speaker]
    member.steps_sent, member.steps_kept = member.steps_kept, 0  # The loop has kept them.
    return NUMBERS_IN_A_STEP * member.steps_sent


@cache
def _rule(rules: tuple[Rule, ...]) -> ExchangeRule:
    overhear = by_kind([overhearer(rule) for rule in rules])
    digest = by_kind([rule.digest for rule in rules])

    @kernel
    def hear(group: Struct, members: Any, tables: Any, mail: Any, own: int, speakers: Any) -> None:
        member, has_heard = members[own], False
        table = table_at(member.table_address, member.table_rows, tables)
        for at in speakers:
            if at != own:
                steps = table_at(members[at].trajectory_address, members[at].steps_sent, mail[1])
                overhear(member, table, steps)
                has_heard = True
        if has_heard:
            digest(member, table)

    return meeting(_post, None, hear)
