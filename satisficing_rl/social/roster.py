"""Who is in a group, and what the group and its exchange keep about them."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from satisficing_rl import checks
from satisficing_rl.agents import Agent, archive
from satisficing_rl.agents.guest import Guest, unwrapped
from satisficing_rl.agents.learner import Learner
from satisficing_rl.engine.batch import GROUP, Gathering, Player
from satisficing_rl.engine.compiler import Records
from satisficing_rl.engine.fields import copy_fields, record_dtype
from satisficing_rl.engine.history import History
from satisficing_rl.engine.loop import hold_meeting, meeting_is_due
from satisficing_rl.engine.rules import nothing_to_share
from satisficing_rl.engine.streams import checked_seed, next_words, scramble, seed_streams
from satisficing_rl.envs.tabular import table_of
from satisficing_rl.social.exchange import Exchange

LEAVERS = ("top", "bottom", "leader", "random")


class Roster:
    """The learners, with a record in `seats` for each and one in `group` for them all.

    A seat's number is never used again, so it names one member for the life of the group.
    """

    def __init__(self, exchange: Any, seed: int) -> None:
        python_exchange = getattr(exchange, "exchange", None)
        if isinstance(exchange, type) or not (
            exchange is None or isinstance(exchange, Exchange) or callable(python_exchange)
        ):
            raise TypeError(
                "exchange must be an instance such as srl.ShareRecord(), or an object with a "
                f"method exchange(members), not {exchange!r}"
            )
        self.given_exchange, self.python_exchange = exchange, python_exchange
        self.exchange = exchange if isinstance(exchange, Exchange) else Exchange()
        self.learners: list[Learner] = []
        fields = [(name, float) for name in self.exchange.member_fields]
        self.seats: Records = np.zeros(0, record_dtype([("seat", int)], fields))
        self.group: Records = np.zeros(
            1, record_dtype(GROUP, [("next_seat", int)], self.exchange._dtype)
        )
        seed_streams(self.group, seed)

    def add(self, members: Sequence[Any]) -> None:
        self.seat(members)
        self._hold(self.exchange.rule.regroup)

    def seat(self, members: Sequence[Any]) -> None:
        """Check newcomers and give them seats, without the exchange taking note of them."""
        newcomers = [as_learner(member) for member in members]
        if not self.learners:
            if not newcomers:
                raise ValueError("A group needs at least one member")
            self.exchange.found(newcomers)
        seats = np.zeros(len(newcomers), self.seats.dtype)
        seats["seat"] = self.group["next_seat"] + np.arange(len(seats))
        for name, default in self.exchange.member_fields.items():
            seats[name] = default
        self._become([*self.learners, *newcomers], np.concatenate([self.seats, seats]))
        self.group["next_seat"] += len(seats)
        for learner in newcomers:
            learner.leave_hierarchy()  # Any earlier one. A hierarchy here ranks it afresh.
            if isinstance(learner, Guest):
                seed_streams(learner._values, next_words(self.group["stream"]))

    def remove(self, position: int) -> Learner:
        if len(self.learners) == 1:
            raise ValueError("The last member of a group cannot leave")
        leaver = self.learners.pop(position)
        self.seats = np.delete(self.seats, position)
        leaver.leave_hierarchy()
        leaver.close()
        self._hold(self.exchange.rule.regroup)
        return leaver

    def restore(self, members: Sequence[Learner], group: np.ndarray, seats: np.ndarray) -> None:
        """Take up saved records."""
        own = np.zeros(
            checks.whole_number("The number of members", len(members), 1), self.seats.dtype
        )
        archive.restore(own, seats)
        archive.restore(self.group, group)
        if (np.diff(own["seat"], prepend=-1, append=self.group["next_seat"]) <= 0).any():
            raise ValueError("its seat numbers are out of order")
        self._become(list(members), own)

    def _become(self, learners: list[Learner], seats: np.ndarray) -> None:
        self._check(learners, seats)
        self.learners, self.seats = learners, seats

    def _check(self, learners: list[Learner], seats: np.ndarray) -> None:
        if len({id(unwrapped(learner)) for learner in learners}) < len(learners):
            raise ValueError("The same agent is in the group twice: make one for each member")
        self.exchange.admit(learners, seats["seat"].tolist())
        if self.exchange.one_body:
            _check_one_body(learners, self.exchange)

    def players(self, max_episode_steps: int | None) -> list[Player] | None:
        """The members as the engine takes them, or None if the group has to be stepped."""
        self._check(self.learners, self.seats)  # The exchange's settings may have changed.
        players = [learner.as_player(max_episode_steps) for learner in self.learners]
        compiled = [player for player in players if player is not None]
        if self.python_exchange or len(compiled) < len(players):
            return None
        try:  # Only one size of table, and only fields that agree, fit into one array.
            record_dtype(*{player.values.dtype for player in compiled}, self.seats.dtype)
            record_dtype(*{player.table.dtype for player in compiled})
        except TypeError:
            return None
        return compiled if len({len(player.table) for player in compiled}) == 1 else None

    def gathering(self) -> Gathering:
        exchange = self.exchange
        copy_fields(exchange._values, self.group)
        workspace = partial(exchange.workspace, self.learners)
        return Gathering(self.group, self.seats, exchange.rule, workspace, exchange.one_body)

    def keep_exchange_values(self) -> None:
        """Show, on the exchange, what its rule did to its own variables."""
        copy_fields(self.group, self.exchange._values)

    def numbers(self, name: str) -> list[float]:
        """Each member's own number of this name, or else the one that is kept for it."""
        kept = self.seats[name] if name in self.exchange.member_fields else [np.nan] * len(self)
        return [
            each.number(name, default) for each, default in zip(self.learners, kept, strict=True)
        ]

    def number_names(self) -> list[str]:
        """What can be recorded after each episode."""
        declared = (name for each in self.learners for name in each.fields)
        names = dict.fromkeys([*declared, "aspiration", "gamma", "seconds"])
        own = [name for name in names if any(each.has_number(name) for each in self.learners)]
        return list(dict.fromkeys([*own, *self.exchange.member_fields]))

    def leader(self) -> Learner:
        return self.learners[self.position("leader")]

    def position(self, who: int | str) -> int:
        return int(leavers(who, self.group, self.seats[None])[0])

    def play(
        self, history: History, episode: int, rows: Sequence[int], max_episode_steps: int | None
    ) -> None:
        """Step the real environments for one episode, and log it in the members' rows."""
        if self.exchange.one_body:
            bodies = [(0, self.leader(), self.learners)]
        else:
            bodies = [(row, each, [each]) for row, each in zip(rows, self.learners, strict=True)]
        for row, actor, learners in bodies:
            played = actor.play_episode(max_episode_steps, learners)
            history.returns[row, episode], history.lengths[row, episode] = played
        for trace, name in zip(history.traces, history.traced, strict=True):
            trace[rows, episode] = self.numbers(name)
        self.finish_episode()

    def finish_episode(self) -> None:
        """Count an episode that was stepped, and hold the meeting if one is due."""
        self.group["every"] = self.exchange.every
        if not meeting_is_due(self.group.view(np.recarray)[0]):
            return
        if self.python_exchange:
            sent = self.python_exchange([each for each in self.learners if each.episodes])
            self.group["numbers_sent"] += int(checks.number("What exchange returns", sent or 0, 0))
        else:
            self._hold(self.exchange.rule.meet)

    def _hold(self, call: Callable[..., None]) -> None:
        """Run one of the exchange's kernels on copies of just the fields that it declares."""
        if call is nothing_to_share:
            return
        exchange, learners, seats = self.exchange, self.learners, self.seats
        for name in exchange.member_fields:
            seats[name] = self.numbers(name)
        before, tables = seats.copy(), self._gather_tables()
        gathering = self.gathering()
        hold_meeting(call, gathering.group, seats[None], tables[None], gathering.workspace)

        self.keep_exchange_values()
        for name in exchange.member_fields:
            for position in np.flatnonzero(seats[name] != before[name]):
                if learners[position].has_number(name):
                    setattr(learners[position], name, seats[name][position].item())
        for name in exchange.table_fields:
            for learner, table in zip(learners, tables[name], strict=True):
                getattr(learner, name)[...] = table

    def _gather_tables(self) -> np.ndarray:
        shapes = {n: getattr(self.learners[0], n).shape for n in self.exchange.table_fields}
        row = record_dtype((name, (float, shape[1:])) for name, shape in shapes.items())
        n_states = max((shape[0] for shape in shapes.values()), default=0)
        tables = np.empty((len(self), n_states), row if shapes else float)
        for name in shapes:
            tables[name] = [getattr(learner, name) for learner in self.learners]
        return tables

    def __len__(self) -> int:
        return len(self.learners)


def leavers(who: int | str, groups: np.ndarray, members: np.ndarray) -> np.ndarray:
    """In each run, the position of the member that a seat number or one of `LEAVERS` picks."""
    if who == "random":
        return (next_words(groups["stream"]) % members.shape[1]).astype(int)
    if not isinstance(who, str):
        return (members["seat"] == who).argmax(axis=1)
    if "rank" not in (members.dtype.names or ()):
        raise ValueError(f"Only a hierarchy has a {who!r} member")
    scores = {"top": members["rank"], "bottom": -members["rank"], "leader": members["leads"]}
    return scores[who].argmax(axis=1)


def as_learner(member: Any, env: Any = None) -> Learner:
    if isinstance(member, Learner):
        return member
    if any(base.__module__.startswith("stable_baselines3.") for base in type(member).__mro__):
        from satisficing_rl.sb3.member import SB3Member

        return SB3Member(member)
    if isinstance(member, type) or not all(hasattr(member, name) for name in ("act", "observe")):
        raise TypeError(f"A member must be an agent with act and observe methods, not {member!r}")
    return Guest(member, env)


def seed_from(members: Sequence[Any]) -> int:
    """A seed that follows from the members' own, so that seeded agents make a seeded group."""
    own = (
        member._values["stream"].item()
        if isinstance(member, Agent)
        else getattr(member, "seed", None)
        for member in members
    )
    words = np.array([word % 2**64 for word in own if isinstance(word, int)], np.uint64)
    return int(scramble(~words).sum()) if len(words) else checked_seed(None)


def _check_one_body(learners: Sequence[Learner], exchange: Exchange) -> None:
    advice = "Pass one_body=False to give each member its own copy of the world"
    first = learners[0]
    first_table = table_of(first.env)
    for learner in learners:
        if learner.steps_itself:
            raise exchange.refusal(learner, f"it cannot learn from another's steps. {advice}")
        table = table_of(learner.env)
        other_world = table and first_table and not table[0].same_as(first_table[0])
        if other_world or (learner.env and first.env and _spaces(learner) != _spaces(first)):
            raise exchange.refusal(learner, f"one body lives in one world. {advice}")


def _spaces(learner: Learner) -> list[Any]:
    spaces = (getattr(learner.env, name, None) for name in ("observation_space", "action_space"))
    return [None if callable(space) else space for space in spaces]
