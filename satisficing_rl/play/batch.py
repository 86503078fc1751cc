"""Runs of one group, packed into arrays and played by the compiled loop."""

import math
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import loky
import numba
import numpy as np

from satisficing_rl.engine import loop, worlds
from satisficing_rl.engine.compiler import Structs, direct_call
from satisficing_rl.engine.fields import copy_fields, struct_dtype
from satisficing_rl.engine.greedy import greedy_returns
from satisficing_rl.engine.masks import MASK_FIELDS, MASKS
from satisficing_rl.engine.memory import Mirror
from satisficing_rl.engine.rules import CLOCK, STEP, nothing_to_share
from satisficing_rl.envs.reader import Backstop, step_limit, table_of
from satisficing_rl.envs.table_env import TableEnv
from satisficing_rl.envs.world import World
from satisficing_rl.members.member import Member
from satisficing_rl.play.driver import Poll
from satisficing_rl.play.history import ACTION, ARM_MEAN, Log
from satisficing_rl.play.roster import Roster
from satisficing_rl.satisfice.holder import telling

SLICE_SECONDS = 0.03
"""How long compiled code runs before Python can notice Ctrl-C."""
MEMBERS_FOR_A_THREAD = 2048
"""One run of a group is shared among threads if each gets at least this many members."""
CACHE_BYTES = 2**25
"""Tables larger than this in all are not in the processor's cache when they are needed."""
MAX_SHARED_STEPS = 100_000_000
"""The most steps that room is made for at once, for members that share them."""

_NEVER = 2**31
_LOOPS: dict[Any, Callable[..., tuple[int, bool]]] = {}


class Task(NamedTuple):
    """A world and its step limit. `changing` is its environment, if it changes with time."""

    world: World
    step_limit: int
    must_end: bool
    changing: Any = None


Phase = tuple[list[Task], np.ndarray]
"""Distinct tasks, and the number of each seat's among them, by (run, seat) or just by seat."""


def tasks_if_compiled(
    roster: Roster, envs: Sequence[Any], max_episode_steps: int | None, options: Any
) -> list[Task] | None:
    """The one choice of compiled or stepped play: each environment's task, or None to step."""
    if roster.game is not None or options or not all(each.is_compiled() for each in roster.members):
        return None
    if "packs" not in roster.kept:
        roster.kept["packs"] = _can_be_packed(roster)
    found = {id(env): env for env in envs}
    found = {key: _task_of(env, max_episode_steps) for key, env in found.items()}
    is_compiled = roster.kept["packs"] and all(found.values())
    return [found[id(env)] for env in envs] if is_compiled else None


def phases_of(tasks: Sequence[Task], *shape: int) -> list[Phase]:
    """From each seat's task in every phase, in the order of (run, seat, phase) or (seat, phase)."""
    numbers: dict[Task, int] = {}
    found = np.reshape([numbers.setdefault(task, len(numbers)) for task in tasks], (*shape, -1))
    return [(list(numbers), phase) for phase in np.moveaxis(found, -1, 0)]


class Batch:
    """Independent runs that start as copies of a roster. Nobody is in them until they `join`.

    `groups` has a struct for each run, and `members` one for each member of each run. A mixed
    group's structs hold the fields of all its kinds, and each rule reads its own.

    Args:
        phases: Where the members play at the start, and after each `move`.
        exchange: One like the roster's, with a graph of its own.
    """

    members: Structs
    tables: Structs
    waiting: Structs
    _waiting_tables: Structs
    threads: int | None = None
    """The most to use. By default, one for each core."""
    _out: Any = None
    _arguments: Any

    def __init__(
        self, roster: Roster, phases: Sequence[Phase], runs: int = 1, exchange: Any = None
    ) -> None:
        seated: Any = roster.members
        kinds = {member: _kind(member) for member in dict.fromkeys(seated)}
        self.kinds = list(dict.fromkeys(kinds.values()))
        self.rules, self.exchange = tuple(it.rule for it in self.kinds), exchange or roster.exchange
        self.meetings: Any = self.exchange.rule_for(self.rules)
        self.workspace, self._phases = self.exchange.workspace(seated), list(phases)
        self._n_states, self._updates = seated[0].agent.n_states, 50_000
        self._loops = roster.kept.setdefault("loops", {})
        self._steps = np.empty((runs, len(seated), 0), STEP)

        has_masks = any(task.world.has_masks for tasks, _ in phases for task in tasks)
        member, row = _layout(roster, has_masks)
        if "earlier_aspiration" in (member.names or ()):
            self.meetings = telling(self.meetings, self.exchange.all_hear_all)
        members = np.zeros(len(seated), member)
        for name in member.names or ():
            if member[name] == np.float64:
                members[name] = np.nan  # Stays so for a member whose kind lacks the field.
        members["kind"] = [self.kinds.index(kinds[it]) for it in seated] if self.kinds[1:] else 0
        members["row"], members["table_rows"] = range(len(seated)), self._n_states
        members["n_actions"] = [each.tables.actions.count for each in seated]
        self._fill(roster, members, row, runs)

    @property
    def rows(self) -> np.ndarray:
        return self.members["row"][0]

    def prepare(self, log: Log) -> None:
        fields: Any = self.members.dtype.fields
        words = np.zeros((len(log.traced), len(self.kinds)), np.int64)
        for trace, name in enumerate(log.traced):
            sources = (dict(kind.recorded_from).get(name, name) for kind in self.kinds)
            words[trace] = [
                fields[each][1] // 8 if each in fields else loop.ARM_MEAN * (name == ARM_MEAN)
                for each in sources
            ]
        self._out = loop.Outputs(
            log.returns, log.lengths, log.traces, words, log.visits, log.steps_left
        )
        self._bind()
        members = self.members
        looks_ahead = members.size * self._n_states * self.tables.dtype.itemsize > CACHE_BYTES
        keeps = log.counts_visits, self.exchange.uses_steps, ACTION in log.traced
        mode = loop.Mode(self.exchange.one_body, *keeps, self.exchange.advises, looks_ahead)
        if (key := (self.meetings, mode, members.dtype)) not in self._loops:
            self._loops[key] = self._compile(mode)
        self._loop = self._loops[key]

    def play(self, log: Log, stop: int, poll: Poll) -> None:
        if self._is_changing:
            stop = min(stop, log.played + self._pack_worlds())
        if self.exchange.uses_steps:
            stop = min(stop, log.played + self._make_room_for_steps())
        first, done = log.played, 0
        if len(self._shares) > 1:
            self._play_in_threads(log, stop, poll)
            return
        while True:
            poll()
            began = time.perf_counter()
            done, finished = self._loop(
                *self._arguments, first, stop, done, self._updates, 0, loop.EVERYONE
            )
            log.played = min(first + done, stop)
            if finished:
                return
            speedup = SLICE_SECONDS / max(time.perf_counter() - began, 1e-6)
            self._updates = max(round(self._updates * min(max(speedup, 0.1), 20)), 1)

    def _play_in_threads(self, log: Log, stop: int, poll: Poll) -> None:
        """Members do not touch each other until they meet, so the bits are those of one thread."""
        with ThreadPoolExecutor(len(self._shares)) as pool:
            while log.played < stop and log.steps_left.max(initial=not len(log.steps_left)) > 0:
                poll()
                episode = partial(self._loop, *self._arguments, log.played, log.played + 1, 0, 1)
                try:
                    list(pool.map(episode, *zip(*self._shares, strict=True)))
                except KeyboardInterrupt:
                    pool.shutdown()  # The episode is finished all the same, so count it.
                    episode(loop.EVERYONE, loop.EVERYONE)
                    raise
                episode(loop.EVERYONE, loop.EVERYONE)
                log.played += 1

    def evaluate(self, log: Log, episodes: int) -> np.ndarray:
        row: Any = self.tables.dtype
        offsets = np.array([row.fields[kind.policy_table][1] for kind in self.kinds])
        means = np.full((len(self.members), log.shape[2]), np.nan)
        found = greedy_returns(self.members, offsets[self.members["kind"]], row, episodes)
        np.put_along_axis(means, self.members["row"], found, axis=1)
        return means

    def release(self) -> None:
        """Let go of the log's arrays, which may be far larger than the group."""
        self._out = self._arguments = None

    def replace(self, seat: int, members: Sequence[Any]) -> None:
        """Give a waiting member the state of one agent in each run."""
        for run, member in enumerate(members):
            copy_fields(member.values, self.waiting[run, seat : seat + 1])
            copy_fields(member.tables.rows, self._waiting_tables[run, seat])

    def join(self, count: int) -> None:
        """Let the next members in."""
        self._regroup(
            lambda present, waiting: (
                np.hstack([present, waiting[:, :count]]) if present.size else waiting[:, :count]
            )
        )
        self.waiting = self.waiting[:, count:]
        self._waiting_tables = self._waiting_tables[:, count:]

    def leave(self, who: int | str) -> None:
        """Let a member of each run leave."""
        positions = self.exchange.positions(who, self.groups, self.members)
        runs, staying = np.ogrid[: len(positions), : self.members.shape[1] - 1]
        self._regroup(lambda present, _: present[runs, staying + (staying >= positions[:, None])])

    def move(self) -> None:
        """Go on to the next phase."""
        del self._phases[0]
        self._enter_phase()

    def _fill(self, roster: Roster, members: Structs, row: np.dtype, runs: int) -> None:
        self.groups = _as_bytes(roster.state).repeat(runs).view(roster.state.dtype)
        copy_fields(self.exchange._values, self.groups)
        copy_fields(roster.seats, members)
        tables, first = np.empty((runs, len(members), self._n_states), row), 0
        for member, alike in groupby(roster.members):
            seats = slice(first, first := first + len([*alike]))
            rows = np.zeros(self._n_states, row)
            copy_fields(member.values, members[seats])
            for own in member.rows:  # type: ignore[attr-defined]
                copy_fields(own, rows)
            _as_bytes(tables)[:, seats] = _as_bytes(rows)
        self.waiting = _as_bytes(members)[None].repeat(runs, axis=0).view(members.dtype)
        self.waiting["run"], self._waiting_tables = np.arange(runs)[:, None], tables
        self.members, self.tables = self.waiting[:, :0], tables[:, :0]

    def _regroup(self, change: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        pairs = (self.members, self.waiting), (self.tables, self._waiting_tables)
        self.members, tables = (
            np.ascontiguousarray(change(_as_bytes(present), _as_bytes(waiting))).view(present.dtype)
            for present, waiting in pairs
        )
        self._hold_tables(tables)
        self._enter_phase()
        if (call := self.meetings.regroup) is not nothing_to_share:
            arrays = self.groups, self.members, self.tables
            loop.compiled_meeting(call, *(each.dtype for each in arrays))(*arrays, self.workspace)

    def _enter_phase(self) -> None:
        self._tasks, numbers = self._phases[0]
        by_run = np.broadcast_to(numbers, (len(self.members), numbers.shape[-1]))
        self.members["world_number"] = np.take_along_axis(by_run, self.members["row"], axis=1)
        self._pack_worlds()
        self._bind()

    def _bind(self) -> None:
        members = self.members.ravel()
        self._arguments = self.groups, members, self.tables, self.workspace, self._out
        can_share = len(self.groups) == 1 and not self.exchange.one_body
        threads = len(members) // MEMBERS_FOR_A_THREAD if can_share else 1
        threads = min(threads, self.threads or loky.cpu_count()) if threads > 1 else 1
        self._shares = list(pairwise(len(members) * at // threads for at in range(threads + 1)))

    def _compile(self, mode: loop.Mode) -> Callable[..., tuple[int, bool]]:
        structs = self.groups.dtype, self.members.dtype, self.tables.dtype
        compiled = loop.compiled_loop(self.rules, self.meetings, mode, *structs)
        key = compiled, numba.typeof(self.workspace)  # All other types follow from the structs.
        if key not in _LOOPS:
            _LOOPS[key] = direct_call(compiled, *self._arguments, *[0] * 6)
        return _LOOPS[key]

    def _pack_worlds(self) -> int:
        """Put each member in its world as it is now. Gives the episodes until one next changes."""
        members, tasks = self.members, self._tasks
        numbers, until = members["world_number"], _NEVER
        members["step_limit"] = np.array([task.step_limit for task in tasks])[numbers]
        members["must_end"] = np.array([task.must_end for task in tasks])[numbers]
        current = [task.world for task in tasks]
        self._is_changing = any(task.changing for task in tasks)
        if self._is_changing:
            every = np.array(
                [task.changing.changes_every if task.changing else _NEVER for task in tasks]
            )[numbers]
            late = members["episodes"] % every
            pairs = np.stack([numbers, members["episodes"] - late], axis=-1).reshape(-1, 2)
            distinct, numbers = np.unique(pairs, axis=0, return_inverse=True)
            current = [
                tasks[n].changing.world_at(episode) if tasks[n].changing else tasks[n].world
                for n, episode in distinct.tolist()
            ]
            numbers, until = numbers.reshape(members.shape), int((every - late).min())
        _check_fit(members, current, numbers)
        places, self._world_arrays = worlds.pack(current)
        copy_fields(places[numbers], members)
        return until

    def _make_room_for_steps(self) -> int:
        """Gives how many episodes are sure to fit, beside the steps that are yet to be shared."""
        members, before, every = self.members, self._steps, self.exchange.every
        longest, kept = int(members["step_limit"].max()), int(members["steps_kept"].max())
        if longest * members.shape[1] > MAX_SHARED_STEPS:
            raise ValueError(
                f"Members that share experience may take {MAX_SHARED_STEPS:,} steps in one episode "
                "between them. Set a lower max_episode_steps"
            )
        episodes = min(every, max(MAX_SHARED_STEPS // 10 // (longest * members.size), 1))
        if kept + episodes * longest > before.shape[-1]:
            self._steps = np.empty((*before.shape[:2], 2 * kept + episodes * longest), STEP)
            self._steps[..., : min(kept, before.shape[-1])] = before[..., :kept]
        addresses = _addresses(self._steps, before.shape[:2])
        members["trajectory_address"] = addresses[members["run"], members["row"]]
        return _NEVER if episodes == every else episodes

    def _hold_tables(self, tables: np.ndarray) -> None:
        self.tables = tables
        self.members["table_address"] = _addresses(tables, self.members.shape)


class InPlace(Batch):
    """The roster's own run. It plays on the members' tables, and hands all else back each time."""

    def play(self, log: Log, stop: int, poll: Poll) -> None:
        self._mirror.pull()
        try:
            super().play(log, stop, poll)
        finally:
            self._mirror.push()
            for at, member in enumerate(self._sharers):
                member.trajectory = self._steps[0, at, : self.members["steps_kept"][0, at]].tolist()

    def _make_room_for_steps(self) -> int:
        self.members["steps_kept"] = [len(member.trajectory) for member in self._sharers]
        episodes = super()._make_room_for_steps()
        for at, member in enumerate(self._sharers):
            self._steps[0, at, : len(member.trajectory)] = member.trajectory
        return episodes

    def _fill(self, roster: Roster, members: Structs, row: np.dtype, runs: int) -> None:
        self.groups, self.members = roster.state, members[None]
        seated: Any = roster.members
        self.has_only_own_worlds = all(isinstance(it.env.unwrapped, TableEnv) for it in seated)
        own, self._sharers = [it.agent._table for it in seated], seated * self.exchange.uses_steps
        pairs = [(self.exchange._values, self.groups), (roster.seats, members)]
        pairs += [(each.values, members[at : at + 1]) for at, each in enumerate(roster.members)]
        if self.exchange.table_fields or any(table.dtype != row for table in own):
            self._hold_tables(np.zeros((1, len(own), self._n_states), row))
            pairs += [
                (rows, self.tables[0, at]) for at, it in enumerate(seated) for rows in it.rows
            ]
        else:
            self.tables = np.zeros((1, len(own), 0), row)
            members["table_address"] = [table.ctypes.data for table in own]
        self._mirror = Mirror(pairs)
        self._mirror.pull()
        self._enter_phase()


def _task_of(env: Any, max_episode_steps: int | None) -> Task | None:
    if (table := table_of(env)) is None:
        return None
    limit, core = step_limit(table[1], max_episode_steps), env.unwrapped
    if getattr(core, "changes_every", None):
        return Task(core.world_at(0), limit, isinstance(limit, Backstop), core)
    return Task(table[0], limit, isinstance(limit, Backstop))


def _can_be_packed(roster: Roster) -> bool:
    """Not if its exchange is plain, its tables differ in size, or two kinds disagree on a field."""
    members = dict.fromkeys(roster.members)
    try:
        _layout(roster, False)
    except TypeError:
        return False
    rules = tuple(dict.fromkeys(each.agent.rule for each in members))
    is_even = len({each.agent.n_states for each in members}) == 1
    return is_even and roster.exchange.rule_for(rules) is not None


def _check_fit(members: Structs, current: list[World], numbers: np.ndarray) -> None:
    sizes = np.array([(world.n_states, world.n_actions) for world in current])[numbers]
    misfits = (sizes[..., 0] != members["table_rows"]) | (sizes[..., 1] != members["n_actions"])
    for member, number in zip(members[misfits], numbers[misfits], strict=True):
        raise ValueError(
            f"The agent's tables, for {member['table_rows']:,} states and {member['n_actions']:,} "
            f"actions, do not fit the spaces of its environment, which is a {current[number]}"
        )


def _addresses(array: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """Where each member's part of an array starts."""
    count = math.prod(shape)
    return array.ctypes.data + np.arange(count).reshape(shape) * (array.nbytes // count)


class _Kind(NamedTuple):
    rule: Any
    policy_table: str
    recorded_from: tuple[tuple[str, str], ...]


def _as_bytes(structs: np.ndarray) -> np.ndarray:
    """NumPy copies structs field by field, but plain bytes at the speed of memory."""
    return structs.view((np.void, structs.dtype.itemsize))


def _kind(member: Member) -> _Kind:
    agent = member.agent
    sources = {**agent._recorded_from, ACTION: "first_action"}
    return _Kind(agent.rule, agent.policy_table, tuple(sources.items()))


def _layout(roster: Roster, has_masks: bool) -> tuple[np.dtype, np.dtype]:
    """The types of a member's struct and of a table's row, which hold the fields of every kind."""
    members: Any = dict.fromkeys(roster.members)
    kinds = dict.fromkeys((it.values.dtype, rows.dtype) for it in members for rows in it.rows)
    extras = [
        roster.seats.dtype,
        *[MASKS] * has_masks,
        *[CLOCK] * roster.exchange.advises,
        *[loop.TRAJECTORY] * roster.exchange.uses_steps,
    ]
    return _merged(tuple(kinds), *extras)


@cache
def _merged(kinds: tuple[tuple[Any, np.dtype], ...], *extras: np.dtype) -> Any:
    values = ([(n, own[n]) for n in own.names if n not in MASK_FIELDS] for own, _ in kinds)
    member = struct_dtype(loop.PROGRESS, worlds.PLACE, *values, *extras)
    return member, struct_dtype(*(row for _, row in kinds))
