"""Independent runs of one group, packed into arrays and driven through the compiled loop."""

import copy
import time
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from threading import Event
from typing import Any, NamedTuple

import numpy as np

from satisficing_rl.engine import worlds
from satisficing_rl.engine.fields import copy_fields, record_dtype
from satisficing_rl.engine.history import History
from satisficing_rl.engine.loop import PROGRESS, Log, compiled_loop, hold_meeting
from satisficing_rl.engine.rules import ExchangeRule, Rule
from satisficing_rl.envs.world import World

SLICE_SECONDS = 0.03
"""How long compiled code runs before Python can notice Ctrl-C."""

GROUP = np.dtype(
    [("stream", np.uint64, (1,))]
    + [(name, np.int64) for name in ("episodes", "every", "numbers_sent")]
)
"""What every group keeps, whatever its exchange."""


class Player(NamedTuple):
    """One member, as the engine takes it."""

    rule: Rule
    values: np.ndarray
    table: np.ndarray
    world: World
    step_limit: int


class Gathering(NamedTuple):
    """What makes players a group. The defaults suit an agent that learns alone."""

    group: np.ndarray = np.array([([0], 0, 1, 0)], GROUP)
    seats: np.ndarray = np.zeros(1, [("seat", np.int64)])
    """What the exchange keeps for each member."""
    rule: ExchangeRule = ExchangeRule()
    workspace: Callable[[], Any] = tuple
    one_body: bool = False


class Batch:
    """`groups` has a record for each run, and `members` and `tables` one for each member of it.

    A mixed group's records hold the fields of all its kinds, and each rule reads its own.
    """

    def __init__(self, players: Sequence[Player], gathering: Gathering) -> None:
        self.rules = tuple(dict.fromkeys(player.rule for player in players))
        self.gathering = gathering
        self.worlds, places = worlds.pack([player.world for player in players])
        self.groups = gathering.group.copy()

        own = dict.fromkeys(player.values.dtype for player in players)
        member = record_dtype(PROGRESS, places.dtype, *own, gathering.seats.dtype)
        self.members = np.zeros((1, len(players)), member)
        for name in member.names or ():
            if member[name] == np.float64:
                self.members[name] = np.nan  # Stays so for a member whose kind lacks the field.
        self.members["kind"] = [self.rules.index(player.rule) for player in players]
        self.members["row"] = range(len(players))
        self.members["step_limit"] = [player.step_limit for player in players]
        self.members["n_actions"] = [player.world.n_actions for player in players]
        copy_fields(places, self.members)
        copy_fields(gathering.seats, self.members)
        for index, player in enumerate(players):
            copy_fields(player.values, self.members[:, index])

        # One player's table is used where it is, so that a short `learn` is cheap in any world.
        self.tables = players[0].table[None, None]
        if len(players) > 1:
            row = record_dtype(*dict.fromkeys(player.table.dtype for player in players))
            self.tables = np.zeros((1, len(players), len(players[0].table)), row)
            for index, player in enumerate(players):
                copy_fields(player.table, self.tables[0, index])

    def write_back(self, players: Sequence[Player]) -> None:
        """Return the first run's state to the arrays that it was packed from."""
        for index, player in enumerate(players):
            copy_fields(self.members[:, index], player.values)
            if len(players) > 1:
                copy_fields(self.tables[0, index], player.table)
        copy_fields(self.members[0], self.gathering.seats)

    def repeat(self, runs: int) -> "Batch":
        """A batch of `runs` copies of this one run."""
        batch = copy.copy(self)
        for name in ("groups", "members", "tables"):
            records = getattr(self, name)
            setattr(batch, name, _as_bytes(records).repeat(runs, axis=0).view(records.dtype))
        return batch

    def put(self, run: int, position: int, values: np.ndarray, table: np.ndarray) -> None:
        """Give one member of one run an agent's state."""
        copy_fields(values, self.members[run, position : position + 1])
        copy_fields(table, self.tables[run, position])

    def first(self, count: int) -> "Batch":
        """A newly formed batch of the first `count` members of each run."""
        batch = copy.copy(self)
        batch._regroup(lambda records, _: records[:, :count], self)
        return batch

    def add(self, source: "Batch", position: int) -> None:
        """Let each run's member at `position` in `source` join."""
        self._regroup(lambda own, new: np.concatenate([own, new[:, position, None]], 1), source)

    def remove(self, positions: np.ndarray) -> None:
        """Let the member at each run's position leave."""
        runs, staying = np.ogrid[: len(positions), : self.members.shape[1] - 1]
        staying = staying + (staying >= positions[:, None])
        self._regroup(lambda records, _: records[runs, staying], self)

    def _regroup(self, change: Callable[[Any, Any], np.ndarray], source: "Batch") -> None:
        for name in ("members", "tables"):
            records = getattr(self, name)
            changed = change(_as_bytes(records), _as_bytes(getattr(source, name)))
            setattr(self, name, np.ascontiguousarray(changed).view(records.dtype))
        arrays = self.groups, self.members, self.tables
        hold_meeting(self.gathering.rule.regroup, *arrays, self.gathering.workspace)

    def learn(self, history: History, episodes: range, stop: Event | None = None) -> None:
        """Play `episodes` in every run, into a history whose arrays lead with a run axis."""
        arrays = self.groups, self.members, self.tables
        rule, one_body = self.gathering.rule, self.gathering.one_body
        loop = compiled_loop(self.rules, rule, one_body, *(array.dtype for array in arrays))
        self.members["run"] = np.arange(len(self.groups))[:, None]
        members = self.members.ravel()
        words = members[:, None].view(np.float64)
        offsets = [self.members.dtype.fields[name][1] for name in history.traced]
        log = Log(history.returns, history.lengths, history.traces, np.array(offsets, int) // 8)
        state = self.groups, members, words, self.tables.reshape(len(members), -1), self.worlds
        workspace = self.gathering.workspace()

        done, budget = 0, 50_000
        while episodes and done >= 0:
            if stop is not None and stop.is_set():
                raise CancelledError
            began = time.perf_counter()
            done = loop(*state, workspace, log, episodes.start, episodes.stop, done, budget)
            speedup = SLICE_SECONDS / max(time.perf_counter() - began, 1e-6)
            budget = max(round(budget * np.clip(speedup, 0.1, 20)), 1)


def _as_bytes(records: np.ndarray) -> np.ndarray:
    """NumPy copies records field by field, but plain bytes at the speed of memory."""
    return records.view((np.void, records.dtype.itemsize))
