"""The meetings of a group whose members are stepped, or are driven by the user's own loop."""

from collections.abc import Callable
from typing import Any

import numpy as np

from satisficing_rl.engine import loop
from satisficing_rl.engine.compiler import Structs, direct_call
from satisficing_rl.engine.fields import struct_dtype
from satisficing_rl.engine.memory import Mirror
from satisficing_rl.engine.rules import nothing_to_share
from satisficing_rl.exchanges.base import Exchange
from satisficing_rl.members.member import Member
from satisficing_rl.members.tabular import TabularMember
from satisficing_rl.satisfice.holder import meet_and_tell


class Meetings:
    """Runs an exchange's kernels on copies of just the fields that it declares.

    It serves one set of members, and holds addresses, so a roster makes a new one after a change.
    """

    def __init__(
        self, exchange: Exchange, members: list[Member], state: Structs, seats: Structs
    ) -> None:
        self._exchange, self._members, self._state, self._seats = exchange, members, state, seats
        # Python reads and writes a memoryview in half the time that an array takes.
        self._episodes, self._every = state["episodes"].data, exchange._values["every"].data
        self._is_plain = exchange.is_plain
        self._is_idle = exchange.rule.meet is nothing_to_share and not exchange.is_plain
        self._told = [member for member in members if member.has_number("holds_record")]
        self._calls: dict[Any, Callable[..., None]] = {}

    def finish_episode(self) -> None:
        """Count an episode, and hold the meeting if one is due."""
        self._episodes[0] += 1
        if self._is_idle or self._episodes[0] % self._every[0]:
            return
        if self._told:
            meet_and_tell(self._meet, self._told, self._exchange.all_hear_all)
        else:
            self._meet()

    def _meet(self) -> None:
        if self._is_plain:
            self._exchange.meet_in_python(self._state, self._members, self._seats)
        else:
            self.hold(self._exchange.rule.meet)

    def hold(self, call: Callable[..., None]) -> None:
        if not self._calls:
            self._set_up()
        if call not in self._calls:
            meeting = loop.compiled_meeting(call, *(each.dtype for each in self._arguments[:3]))
            self._calls[call] = direct_call(meeting, *self._arguments)
        exchange, seats, tables = self._exchange, self._seats, self._tables

        self._mirror.pull()
        for position, member in self._others:
            for name in exchange.member_fields:
                seats[name][position] = member.number(name, seats[name][position])
            for name in exchange.table_fields:
                tables[name][position] = getattr(member.agent, name)
        before = seats.copy() if self._others else seats
        self._calls[call](*self._arguments)
        self._mirror.push()
        for position, member in self._others:
            for name in exchange.member_fields:
                if seats[name][position] != before[name][position] and member.has_number(name):
                    setattr(member.learner, name, seats[name][position].item())
            for name in exchange.table_fields:
                getattr(member.agent, name)[...] = tables[name][position]

    def _set_up(self) -> None:
        """Tabular agents' fields are copied by compiled code, and the others' as attributes."""
        exchange, members, seats = self._exchange, self._members, self._seats
        shapes = {name: getattr(members[0].agent, name).shape for name in exchange.table_fields}
        parts: Any = [[(name, (float, shape[1:]))] for name, shape in shapes.items()]
        n_states = max((shape[0] for shape in shapes.values()), default=0)
        if exchange.advises:
            notes = members[0].notes  # type: ignore[attr-defined]
            parts, n_states = [*parts, notes.dtype], len(notes)
        self._tables = np.empty((len(members), n_states), struct_dtype(*parts) if parts else float)
        pairs, self._others = [(exchange._values, self._state)], []
        for at, member in enumerate(members):
            if isinstance(member, TabularMember):
                pairs += [(member.values, seats[at : at + 1])]
                pairs += [(rows, self._tables[at]) for rows in member.rows if parts]
            else:
                self._others.append((at, member))
        self._mirror = Mirror(pairs)
        self._arguments = self._state, seats[None], self._tables[None], exchange.workspace(members)
