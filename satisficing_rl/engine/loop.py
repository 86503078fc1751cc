"""The episode loop, compiled once for each combination of rules and structs."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from satisficing_rl.engine.compiler import Struct, Structs, entry_point, kernel
from satisficing_rl.engine.masks import MASK_FIELDS, checked_action
from satisficing_rl.engine.memory import prefetch, table_at
from satisficing_rl.engine.rules import ExchangeRule, Rule, Step, by_kind, observer, taking_advice
from satisficing_rl.engine.vectors import rarely
from satisficing_rl.engine.worlds import (
    PLACE,
    Worlds,
    arm_mean,
    draw_outcome,
    draw_start,
    first_outcome,
)
from satisficing_rl.envs.reader import TOO_LONG

PROGRESS = np.dtype(
    [(name, np.uint64) for name in ("state", "action", "n_actions", "table_address")]
    + [(name, np.int64) for name in ("kind", "run", "row", "steps", "step_limit", "playing")]
    + [("table_rows", np.int64), ("world_number", np.int64), ("must_end", np.int64)]
    + [("total", np.float64), ("first_action", np.float64)]
)
"""What the loop keeps for each member. `row` is the member's row in the log."""

TRAJECTORY = np.dtype([("trajectory_address", np.uint64), ("steps_kept", int), ("steps_sent", int)])
"""Where a member's steps are written, if the exchange needs those since the last meeting."""

GROUP = np.dtype(
    [("stream", np.uint64, (1,))]
    + [(name, np.int64) for name in ("episodes", "every", "numbers_sent", "next_seat")]
)
"""What every group keeps, whatever its exchange."""

LOCKSTEP = 8
"""Members that step together. One member's steps wait on each other; those of several overlap."""

ARM_MEAN = -1
"""In place of a word to trace: the true mean of the bandit's arm that was pulled."""
EVERYONE = 2**62

_IDLE, _STARTING, _HAS_CHOSEN = range(3)


def refuse_engine_names(owner: type, names: Iterable[str], taken: Iterable[str] = ()) -> None:
    """A member's fields share one struct with the loop's own, so their names must differ."""
    own = (name for part in (PROGRESS, PLACE, TRAJECTORY) for name in part.names or ())
    for name in set(names) & {*own, *MASK_FIELDS, "seat", *taken}:
        raise TypeError(f"{owner.__name__}.{name} needs another name: the engine uses this one")


class Outputs(NamedTuple):
    """What the loop writes. The first three arrays end with the dimensions (run, row, episode)."""

    returns: np.ndarray
    lengths: np.ndarray
    traces: np.ndarray
    traced_words: np.ndarray
    """For each trace and kind of member, which 8-byte word of its struct to follow."""
    visits: np.ndarray
    """By run, row and state."""
    steps_left: np.ndarray
    """By row, if the one run has a budget of steps. Otherwise it is empty."""
    trajectories: np.ndarray
    """Empty. It gives compiled code the type of what a `trajectory_address` points to."""


class Mode(NamedTuple):
    """What a loop does besides the usual. Each choice is compiled in, and costs nothing if off.

    Attributes:
        one_body: Each group's leader acts, and all its members learn.
        takes_advice: The tables hold notes, by which the exchange may choose for a member.
        looks_ahead: Memory is fetched before it is needed, which pays if the tables are large.
    """

    one_body: bool
    counts_visits: bool
    keeps_trajectory: bool
    keeps_first_action: bool
    takes_advice: bool
    looks_ahead: bool


@cache
def compiled_loop(
    rules: tuple[Rule, ...],
    exchange: ExchangeRule,
    mode: Mode,
    *structs: np.dtype,
) -> Any:
    """The loop for members with these rules, where `member.kind` says whose rule is which.

    A member's table is wherever its `table_address` points. `tables` is for the exchange.
    """
    choose, observe = [rule.choose for rule in rules], [observer(rule) for rule in rules]
    play, meet = _player(by_kind(choose), by_kind(observe), mode), exchange.meet
    one_body, lanes = mode.one_body, LOCKSTEP * (2 if mode.looks_ahead else 1)

    def loop(
        groups: Structs,
        members: Structs,
        words: np.ndarray,
        tables: Structs,
        worlds: Worlds,
        workspace: Any,
        out: Outputs,
        first: int,
        stop: int,
        done: int,
        updates: int,
        share_start: int,
        share_stop: int,
    ) -> tuple[int, bool]:
        """Play episodes `first` to `stop` of every run, for about so many updates.

        Small groups play in bundles of several runs. `done` counts the episodes played so far over
        all bundles. The new count is returned, and whether that was all.

        Only the members from `share_start` to `share_stop` play. A thread's share stops short of
        `EVERYONE`: it plays one episode, and leaves the meeting to a later call.
        """
        size, episodes = len(members) // len(groups), stop - first
        block = lanes * size if one_body else lanes
        bundle = max(block // size, 1)
        for first_run in range(done // episodes * bundle, len(groups), bundle):
            stop_run = min(first_run + bundle, len(groups))
            start, end = max(first_run * size, share_start), min(stop_run * size, share_stop)
            for episode in range(first + done % episodes, stop):
                if updates <= 0:
                    return done, False
                for low in range(start, end, block):
                    part = members[low : min(low + block, end)]
                    updates -= play(part, tables, worlds, out, _index(episode), size)
                if share_stop != EVERYONE:
                    return done, False
                for trace in range(len(out.traces)):
                    for index in range(first_run * size, stop_run * size):
                        member = members[index]
                        word = out.traced_words[trace, member.kind]
                        value = arm_mean(member, worlds) if word == ARM_MEAN else words[index, word]
                        out.traces[trace, member.run, member.row, episode] = value
                for run in range(first_run, stop_run):
                    if meeting_is_due(groups[run]):
                        team = members[run * size : (run + 1) * size]
                        meet(groups[run], team, tables[run], workspace)
                done += 1
                if spend_steps(out.steps_left, out.lengths, episode):
                    return done, True
        return done, True

    calls = [call for rule in (*rules, exchange) for call in rule]
    return entry_point(loop, calls, mode, structs, nogil=True)


@cache
def compiled_meeting(call: Callable[..., None], *structs: np.dtype) -> Any:
    """Applies one of an exchange's kernels to every run."""

    def meeting(groups: Structs, members: Structs, tables: Structs, workspace: Any) -> None:
        for run in range(len(groups)):
            call(groups[run], members[run], tables[run], workspace)

    return entry_point(meeting, [call], structs)


@kernel
def meeting_is_due(group: Struct) -> bool:
    """Count an episode, and say whether it is one after which the members meet."""
    group.episodes += 1
    return group.every == 1 or group.episodes % group.every == 0


@kernel
def spend_steps(steps_left: np.ndarray, lengths: np.ndarray, episode: int) -> bool:
    """Charge an episode to a budget of steps, and say whether every member has spent its own."""
    spent = len(steps_left) > 0
    for row in range(len(steps_left)):
        steps_left[row] -= max(lengths[0, row, episode], 1)  # Sitting out cannot go on for ever.
        spent &= steps_left[row] <= 0
    return spent


def _player(
    choose: Callable[..., int], observe: Callable[..., None], mode: Mode
) -> Callable[..., int]:
    one_body, counts_visits, keeps_trajectory, keeps_first_action, takes_advice, looks_ahead = mode
    choose = taking_advice(choose) if takes_advice else choose

    @kernel
    def play(
        members: Structs, tables: Structs, worlds: Worlds, out: Outputs, episode: int, size: int
    ) -> int:
        """Play one episode with these members in lockstep, and return the number of updates.

        Each acts in its own copy of its world. Or, with one body, each group's leader acts and
        the `size` members of that group learn.
        """
        playing = updates = 0
        for member in members:
            member.playing = _STARTING if acts(member) else _IDLE
            if keeps_first_action:
                member.first_action = np.nan
            if member.playing:
                member.state, member.steps, member.total = draw_start(member, worlds), 0, 0.0
                playing += 1
                if looks_ahead and not one_body:
                    prefetch(
                        table_at(member.table_address, member.table_rows, tables), member.state
                    )
                    prefetch(out.returns[member.run, member.row], episode)
                    prefetch(out.lengths[member.run, member.row], episode)
        if not playing:
            raise ValueError("One body needs a member that leads")
        while playing:
            for index in range(len(members)):
                member = members[index]
                table = table_at(member.table_address, member.table_rows, tables)
                state = _index(member.state)
                if rarely(member.playing != _HAS_CHOSEN):
                    if member.playing == _IDLE:
                        continue
                    member.playing = _HAS_CHOSEN
                else:
                    row = 0 if one_body else _index(member.row)
                    if counts_visits:
                        out.visits[member.run, row, state] += 1
                    if keeps_first_action and member.steps == 0:
                        member.first_action = member.action
                    step, ended = _advance(member, worlds)
                    keep(member, table, step, out)
                    first, count = (index - index % size, size) if one_body else (index, 1)
                    for position in range(first, first + count):
                        learner = members[position] if one_body else member
                        own = table_at(learner.table_address, learner.table_rows, tables)
                        observe(learner, own if one_body else table, step, ended)
                    if rarely(ended):
                        if member.must_end and member.steps == member.step_limit:
                            raise ValueError(TOO_LONG)
                        out.returns[_index(member.run), row, episode] = member.total
                        out.lengths[_index(member.run), row, episode] = member.steps
                        member.playing, playing = _IDLE, playing - 1
                        updates += count * member.steps
                        continue
                    state = step.next_state
                # Its next action is needed only a round later, so the others' steps overlap this.
                member.action = checked_action(
                    member, state, choose(member, table, state), member.n_actions
                )
                if looks_ahead:
                    prefetch(table, worlds.outcomes[first_outcome(member)].next_state)
        return updates

    acts = _leads if one_body else _always
    keep = _add_to_trajectory if keeps_trajectory else _note if takes_advice else _keep_nothing
    return play


@kernel
def _leads(member: Struct) -> bool:
    return member.leads != 0.0


@kernel
def _always(member: Struct) -> bool:
    return True


@kernel
def _add_to_trajectory(member: Struct, table: Structs, step: Step, out: Outputs) -> None:
    member.steps_kept += 1
    kept = table_at(member.trajectory_address, member.steps_kept, out.trajectories)[-1]
    kept.state, kept.action, kept.reward, kept.next_state, kept.terminated = step


@kernel
def _note(member: Struct, table: Structs, step: Step, out: Outputs) -> None:
    table[step.state].chosen = step.action


@kernel
def _keep_nothing(member: Struct, table: Structs, step: Step, out: Outputs) -> None:
    pass


@kernel
def _advance(member: Struct, worlds: Worlds) -> tuple[Step, bool]:
    reward, next_state, terminated = draw_outcome(member, worlds)
    step = Step(_index(member.state), _index(member.action), reward, next_state, terminated)
    member.state = next_state
    member.steps += 1
    member.total += reward
    return step, terminated or member.steps == member.step_limit


@kernel
def _index(number: Any) -> Any:
    """A signed index that the compiler knows is not negative, so it skips the wraparound."""
    return np.int64(np.uint32(number))
