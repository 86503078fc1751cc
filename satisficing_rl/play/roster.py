"""Who is in a group, and what its exchange keeps about them. Runs take one of these."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

import numpy as np

from satisficing_rl.engine.compiler import Structs
from satisficing_rl.engine.fields import struct_dtype
from satisficing_rl.engine.loop import GROUP
from satisficing_rl.engine.rules import blank_notes, nothing_to_share
from satisficing_rl.engine.streams import next_words, overlap, scramble, seed_streams
from satisficing_rl.envs.reader import table_of
from satisficing_rl.envs.table_env import TableEnv
from satisficing_rl.exchanges.base import as_exchange
from satisficing_rl.exchanges.sharing import Sharing
from satisficing_rl.members.member import Member, Resets
from satisficing_rl.members.tabular import TabularMember
from satisficing_rl.play.history import ACTION, ARM_MEAN, ELAPSED, VISITS, Log
from satisficing_rl.play.meetings import Meetings


class Roster:
    """Members in their seats. It takes them as they are, and `admit` checks any that come later.

    Attributes:
        state: One struct for the group.
        seats: A struct for each member, with what the exchange keeps about it.
        game: The PettingZoo environment that all play in, or None.
        playing: In an episode that the user's own loop drives, the names of those under way.
        finished: The names of those who have finished that episode.
        kept: Whatever holds the addresses of these members' arrays. A change of members clears it.
    """

    kept: dict[str, Any]
    members: list[Member]

    def __init__(
        self,
        members: Sequence[Member] = (),
        exchange: Any = None,
        names: Any = None,
        game: Any = None,
        seed: int = 0,
    ) -> None:
        self.exchange, self.game = as_exchange(exchange), game
        self.topology = exchange.topology if isinstance(exchange, Sharing) else None
        self.game_resets = Resets(seed % 2**31)
        self.state: Structs = np.zeros(1, struct_dtype(GROUP, self.exchange._dtype))
        fields = [(name, float) for name in self.exchange.member_fields]
        self.seats: Structs = np.zeros(0, struct_dtype([("seat", int)], fields))
        self.by_name: dict[Any, Member] = {}
        self.playing: set[Any] = set()
        self.finished: set[Any] = set()
        seed_streams(self.state, seed)
        self.seat(members, names)

    @property
    def meetings(self) -> Meetings:
        if self.kept.get("wiring", self) is not (wiring := self.wiring):
            if self.topology:  # Another group may have rewired the same exchange.
                self.topology.check_seat(self.seats["seat"][-1])
            self.kept["meetings"] = Meetings(self.exchange, self.members, self.state, self.seats)
            self.kept["wiring"] = wiring
        return self.kept["meetings"]

    @property
    def wiring(self) -> Any:
        """Is another object once the group has been rewired."""
        return self.topology and self.topology.given

    @property
    def bodies(self) -> int:
        """How many play in each episode."""
        return 1 if self.exchange.one_body else len(self.members)

    def seat(self, newcomers: Sequence[Member], names: Any = None) -> list[Any]:
        """Give them the next seats, and return their names."""
        seats = np.zeros(len(newcomers), self.seats.dtype)
        seats["seat"] = self.state["next_seat"] + np.arange(len(seats))
        for field, default in self.exchange.member_fields.items():
            seats[field] = default
        names = names or [f"agent_{seat}" for seat in seats["seat"].tolist()]
        for name in self.by_name.keys() & names:
            raise ValueError(f"The group already has a member named {name!r}")
        self.by_name |= zip(names, newcomers, strict=True)
        self._change(np.concatenate([self.seats, seats]))
        self.state["next_seat"] += len(seats)
        for member in newcomers:
            if isinstance(member, TabularMember) and self.exchange.uses_steps:
                member.trajectory = []
            if isinstance(member, TabularMember) and self.exchange.advises:
                sizes = member.agent.n_states, member.agent.n_actions
                member.notes = blank_notes(*sizes, self.exchange.note_slots)
        return names

    def admit(self, newcomers: Sequence[Member], names: Any = None) -> list[Any]:
        """Check that they can take part, seat them, and let the exchange take them in."""
        everyone, first = [*self.members, *newcomers], self.state["next_seat"].item()
        if len({id(member.agent) for member in everyone}) < len(everyone):
            raise ValueError("The same agent is in the group twice: make one for each member")
        self.exchange.admit(everyone, [*self.seats["seat"], first + len(newcomers) - 1])
        names = self.seat(newcomers, names)
        if self.playing and not self.exchange.one_body:
            self.finished.update(names)  # Nobody waits for them in the episode under way.
        ours = [each.values["stream"].item() for each in newcomers if each.agent is each.learner]
        while overlap(self.state["stream"][0], np.array(ours, np.uint64)):  # As equal seeds give.
            self.state["stream"] = scramble(self.state["stream"] + np.uint64(1))
        for member in newcomers:
            member.leave_group()  # Any earlier one.
            if member.agent is not member.learner:
                seed_streams(member.values, next_words(self.state["stream"]))
        self._regroup()
        return names

    def remove(self, position: int) -> Member:
        if len(self.members) == 1:
            raise ValueError("The last member of a group cannot leave")
        leaver = self.by_name.pop(name := list(self.by_name)[position])
        self._change(np.delete(self.seats, position))
        leaver.leave_group()
        leaver.close()
        self._regroup()
        if not self.exchange.one_body:
            self.playing.discard(name)
            self.finished.discard(name)
            self.meet_if_all_have_finished()
        return leaver

    def meet_if_all_have_finished(self) -> None:
        if len(self.finished) >= self.bodies:
            self.meet()

    def meet(self) -> None:
        self.finished.clear()
        self.meetings.finish_episode()

    def abandon_episode(self) -> None:
        if self.finished and not self.playing:  # The others sat the episode out.
            self.meet()
        self.playing.clear()
        self.finished.clear()
        for member in self.members:
            member.abandon_episode()

    def position_of(self, who: int | str) -> int:
        """Where the member is that a seat number, a role or "random" picks."""
        return self.exchange.positions(who, self.state, self.seats[None]).item()

    def readings(self, name: str) -> list[float]:
        """Each member's own number of this name, or else the one that is kept for it."""
        is_kept = name in self.exchange.member_fields
        defaults = self.seats[name] if is_kept else [np.nan] * len(self.members)
        return [
            member.number(member.learner._recorded_from.get(name, name), default)
            for member, default in zip(self.members, defaults, strict=True)
        ]

    def number_names(self, asked: Iterable[str] = ()) -> list[str]:
        """What `readings` can read. A plain agent's property has to be `asked` for."""
        own = (
            name
            for member in {each.agent.__class__: each for each in self.members}.values()
            for name in (*member.number_names(), *asked)
            if isinstance(name, str) and member.has_number(name)
            if name not in member.learner._recorded_from.values()
        )
        return list(dict.fromkeys([*own, *self.exchange.member_fields]))

    def recordable(self, asked: Iterable[str] = ()) -> list[str]:
        """What `record` may name."""
        visits = [VISITS] * any(isinstance(each, TabularMember) for each in self.members)
        envs = {id(each.env): each.env for each in self.members}.values()
        arms = [ARM_MEAN] * (all(map(_is_bandit, envs)) and not self.exchange.one_body)
        return list(dict.fromkeys([*self.number_names(asked), *visits, *arms, ACTION, ELAPSED]))

    def visited_states(self, record: Collection[str]) -> int:
        """For how many states to count visits. An agent may have its own number so named."""
        if VISITS not in record or VISITS in self.number_names():
            return 0
        return max(each.agent.n_states for each in self.members if isinstance(each, TabularMember))

    def log(
        self, runs: int, episodes: int | None, record: Sequence[str], gaps: bool = False
    ) -> Log:
        shape = runs, self.bodies, len(self.members)
        return Log(shape, episodes, record, self.visited_states(record), gaps)

    def _change(self, seats: Structs) -> None:
        self.members, self.seats = list(self.by_name.values()), seats
        self.kept = {}
        if self.topology and self.members:
            self.topology.present = self.state, seats, list(self.by_name)

    def _regroup(self) -> None:
        if (call := self.exchange.rule.regroup) is not nothing_to_share:
            self.meetings.hold(call)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"kept": {}}


def _is_bandit(env: Any) -> bool:
    table = table_of(env)
    return bool(table and table[0].is_bandit and isinstance(env.unwrapped, TableEnv))
