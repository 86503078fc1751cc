"""The episode loop, compiled once for each combination of rules and records."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from satisficing_rl.engine.compiler import Record, Records, entry_point, kernel
from satisficing_rl.engine.rules import ExchangeRule, Rule, by_kind, nothing_to_share, observer
from satisficing_rl.engine.worlds import Worlds, draw_outcome, draw_start

PROGRESS = np.dtype(
    [("state", np.uint64), ("action", np.uint64)]
    + [(name, np.int64) for name in ("kind", "row", "steps", "step_limit", "playing")]
    + [("total", np.float64)]
)
"""What the loop keeps for each member. `row` is the member's row in the log."""

LOCKSTEP = 8
"""Members that step together. One member's steps wait on each other; those of several overlap."""


class Log(NamedTuple):
    """What the loop writes. The arrays' last three dimensions are (run, row, episode)."""

    returns: np.ndarray
    lengths: np.ndarray
    traces: np.ndarray
    traced_words: np.ndarray
    """For each trace, which 8-byte word of a member's record it follows."""


@cache
def compiled_loop(
    rules: tuple[Rule, ...], exchange: ExchangeRule, one_body: bool, *records: np.dtype
) -> Callable[..., int]:
    """The loop for members with these rules, where `member.kind` says whose rule is which."""
    play = (_play_as_one if one_body else _play_apart)(
        _chooser(by_kind([rule.choose for rule in rules])),
        by_kind([observer(rule) for rule in rules]),
    )
    meet = exchange.meet

    def loop(
        groups: Records,
        members: Records,
        words: np.ndarray,
        tables: Records,
        worlds: Worlds,
        workspace: Any,
        log: Log,
        first: int,
        stop: int,
        done: int,
        budget: int,
    ) -> int:
        """Play episodes `first` to `stop` of each run in turn, for about `budget` steps.

        `done` counts the episodes played so far over all runs. The new count is returned.
        """
        for run in range(done // (stop - first), len(groups)):
            group, team, team_tables = groups[run], members[run], tables[run]
            for episode in range(first + done % (stop - first), stop):
                if budget <= 0:
                    return done
                budget -= play(team, team_tables, worlds, log, run, episode)
                for trace in range(len(log.traces)):
                    for index in range(len(team)):
                        value = words[run, index, log.traced_words[trace]]
                        log.traces[trace, run, team[index].row, episode] = value
                if meeting_is_due(group):
                    meet(group, team, team_tables, workspace)
                done += 1
        return done

    calls = [call for rule in (*rules, exchange) for call in rule]
    return entry_point(loop, calls, one_body, records, nogil=True)


def hold_meeting(
    call: Callable[..., None],
    groups: Records,
    members: Records,
    tables: Records,
    workspace: Callable[[], Any],
) -> None:
    """Apply one of an exchange's kernels to every run."""
    if call is not nothing_to_share:
        meeting = _compiled_meeting(call, groups.dtype, members.dtype, tables.dtype)
        meeting(groups, members, tables, workspace())


@cache
def _compiled_meeting(call: Callable[..., None], *records: np.dtype) -> Callable[..., None]:
    def meeting(groups: Records, members: Records, tables: Records, workspace: Any) -> None:
        for run in range(len(groups)):
            call(groups[run], members[run], tables[run], workspace)

    return entry_point(meeting, [call], records)


@kernel
def meeting_is_due(group: Record) -> bool:
    """Count an episode, and say whether it is one after which the members meet."""
    group.episodes += 1
    return group.every == 1 or group.episodes % group.every == 0


def _play_apart(choose: Callable[..., None], observe: Callable[..., None]) -> Callable[..., int]:
    @kernel
    def play(
        team: Records, tables: Records, worlds: Worlds, log: Log, run: int, episode: int
    ) -> int:
        """Each member plays one episode in its own copy of its world."""
        steps = 0
        for first in range(0, len(team), LOCKSTEP):
            stop = min(first + LOCKSTEP, len(team))
            for index in range(first, stop):
                _begin(team[index], worlds)
            playing = stop - first
            while playing:
                for index in range(np.uint64(first), np.uint64(stop)):
                    if team[index].playing:
                        choose(team[index], tables[index])
                for index in range(np.uint64(first), np.uint64(stop)):
                    member = team[index]
                    if member.playing:
                        step, ended = _advance(member, worlds)
                        observe(member, tables[index], step, ended)
                        if ended:
                            member.playing = False
                            playing -= 1
                            steps += _write(member, log, run, member.row, episode)
        return steps

    return play


def _play_as_one(choose: Callable[..., None], observe: Callable[..., None]) -> Callable[..., int]:
    @kernel
    def play(
        team: Records, tables: Records, worlds: Worlds, log: Log, run: int, episode: int
    ) -> int:
        """The leader plays one episode, and every member learns from it."""
        leader = 0
        for index in range(len(team)):
            if team[index].leads:
                leader = index
        body, ended = team[leader], False
        _begin(body, worlds)
        while not ended:
            choose(body, tables[leader])
            step, ended = _advance(body, worlds)
            for index in range(len(team)):
                observe(team[index], tables[index], step, ended)
        return len(team) * _write(body, log, run, 0, episode)

    return play


def _chooser(choose: Callable[..., int]) -> Callable[..., None]:
    @kernel
    def choose_checked(member: Record, table: Records) -> None:
        member.action = choose(member, table, _index(member.state))
        if member.action * member.per_action >= member.per_state or member.action >> 32:
            raise ValueError("The rule's choose returned an action that is out of range")

    return choose_checked


@kernel
def _begin(member: Record, worlds: Worlds) -> None:
    member.state = draw_start(member, worlds)
    member.steps, member.total, member.playing = 0, 0.0, True


@kernel
def _advance(member: Record, worlds: Worlds) -> tuple[Any, bool]:
    reward, next_state, terminated = draw_outcome(member, worlds)
    step = _index(member.state), _index(member.action), reward, next_state, terminated
    member.state = next_state
    member.steps += 1
    member.total += reward
    return step, terminated or member.steps == member.step_limit


@kernel
def _write(member: Record, log: Log, run: int, row: int, episode: int) -> int:
    log.returns[run, row, episode] = member.total
    log.lengths[run, row, episode] = member.steps
    return member.steps


@kernel
def _index(number: Any) -> Any:
    """A signed index that the compiler knows is not negative, so it skips the wraparound."""
    return np.int64(np.uint32(number))
