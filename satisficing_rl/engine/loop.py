"""The episode loop, compiled once for each combination of rules and structs."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from satisficing_rl.engine.compiler import Struct, Structs, entry_point, kernel
from satisficing_rl.engine.masks import MASK_FIELDS, checked_action
from satisficing_rl.engine.memory import address_of, prefetch, struct_at, table_at
from satisficing_rl.engine.rules import (
    STEP,
    ExchangeRule,
    Rule,
    Step,
    by_kind,
    observer,
    taking_advice,
)
from satisficing_rl.engine.vectors import rarely
from satisficing_rl.engine.worlds import (
    FLOAT,
    OUTCOME,
    PLACE,
    arm_mean,
    draw_outcome,
    draw_start,
    outcomes_of,
)
from satisficing_rl.envs.reader import TOO_LONG

PROGRESS = np.dtype(
    [(name, np.int64) for name in ("state", "action", "outcome_address", "next_in_lockstep")]
    + [(name, np.int64) for name in ("table_address", "table_rows", "n_actions", "kind", "run")]
    + [(name, np.int64) for name in ("row", "steps", "step_limit", "must_end", "world_number")]
    + [("total", np.float64), ("first_action", np.float64)]
)
"""What the loop keeps for each member. `row` is the member's row in the log.

`steps` counts up to 0 from minus the limit. `outcome_address` is 0 until the member has chosen.
"""

TRAJECTORY = np.dtype([("trajectory_address", np.uint64), ("steps_kept", int), ("steps_sent", int)])
"""Where a member's steps are written, if the exchange needs those since the last meeting."""

GROUP = np.dtype(
    [("stream", np.uint64, (1,))]
    + [(name, np.int64) for name in ("episodes", "every", "numbers_sent", "next_seat")]
)
"""What every group keeps, whatever its exchange."""

LOCKSTEP = 16
"""Members that step together. One member's steps wait on each other; those of several overlap."""

ARM_MEAN = -1
"""In place of a word to trace: the true mean of the bandit's arm that was pulled."""
EVERYONE = 2**62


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
    one_body = mode.one_body

    def loop(
        groups: Structs,
        members: Structs,
        tables: Structs,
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
        block = LOCKSTEP * size if one_body else LOCKSTEP
        bundle = max(block // size, 1)
        for first_run in range(done // episodes * bundle, len(groups), bundle):
            stop_run = min(first_run + bundle, len(groups))
            start, end = max(first_run * size, share_start), min(stop_run * size, share_stop)
            for episode in range(first + done % episodes, stop):
                if updates <= 0:
                    return done, False
                for low in range(start, end, block):
                    part = members[low : min(low + block, end)]
                    updates -= play(part, tables, out, _index(episode), size)
                if share_stop != EVERYONE:
                    return done, False
                for trace in range(len(out.traces)):
                    for member in members[first_run * size : stop_run * size]:
                        word = out.traced_words[trace, member.kind]
                        own = table_at(address_of(member), word + 1, FLOAT)
                        value = arm_mean(member) if word == ARM_MEAN else own[word]
                        out.traces[trace, member.run, member.row, episode] = value
                for run in range(_index(first_run), stop_run):
                    if meeting_is_due(groups[run]):
                        team = table_at(address_of(members[_index(run * size)]), size, members)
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
    def play(members: Structs, tables: Structs, out: Outputs, episode: int, size: int) -> int:
        """Play one episode with these members in lockstep, and return the number of updates.

        Each acts in its own copy of its world. Or, with one body, each group's leader acts and
        the `size` members of that group learn.
        """
        last, playing, updates = members[-1], 0, 0
        for member in members:  # Those who are playing form a ring, which each leaves when it ends.
            if keeps_first_action:
                member.first_action = np.nan
            if one_body and not member.leads:
                continue
            member.state, member.steps, member.total = draw_start(member), -member.step_limit, 0.0
            member.outcome_address, last.next_in_lockstep = 0, address_of(member)
            last, playing = member, playing + 1
            if looks_ahead and not one_body:
                prefetch(table_at(member.table_address, member.table_rows, tables), member.state)
                prefetch(out.returns[member.run, member.row], episode)
                prefetch(out.lengths[member.run, member.row], episode)
        if not playing:
            raise ValueError("One body needs a member that leads")
        last.next_in_lockstep = members[-1].next_in_lockstep

        while playing:
            member = struct_at(last.next_in_lockstep, members)
            table = table_at(member.table_address, member.table_rows, tables)
            state, action = _index(member.state), _index(member.action)
            if not rarely(member.outcome_address == 0):
                if counts_visits:
                    out.visits[member.run, 0 if one_body else member.row, state] += 1
                reward, after, terminated = draw_outcome(member, member.outcome_address)
                member.state = after
                member.steps += 1
                member.total += reward
                # Each branch has its own copy of the rule, so the usual one never tests for an end.
                if rarely(terminated or member.steps == 0):
                    step = Step(state, action, reward, after, terminated)
                    teach(member, table, step, True, members, size)
                    last.next_in_lockstep, playing = member.next_in_lockstep, playing - 1
                    continue
                step, state = Step(state, action, reward, after, False), after
                teach(member, table, step, False, members, size)
            # Its next action is needed only a round later, so the others' steps overlap this.
            action = checked_action(member, state, choose(member, table, state), member.n_actions)
            member.action, member.outcome_address = action, outcomes_of(member, state, action)
            last = member
            if looks_ahead:
                prefetch(table, struct_at(member.outcome_address, OUTCOME).next_state)

        for member in members:
            if one_body and not member.leads:
                continue
            if member.steps == 0 and member.must_end:
                raise ValueError(TOO_LONG)
            entry = _index(member.run), 0 if one_body else _index(member.row), episode
            out.returns[entry], out.lengths[entry] = member.total, member.step_limit + member.steps
            updates += member.step_limit + member.steps
        return updates * size if one_body else updates

    @kernel
    def teach(
        member: Struct, table: Structs, step: Step, ended: bool, members: Structs, size: int
    ) -> None:
        """Show a member's step to all who learn from it or keep it."""
        if keeps_first_action and np.isnan(member.first_action):
            member.first_action = step.action
        if keeps_trajectory:
            member.steps_kept += 1
            kept = table_at(member.trajectory_address, member.steps_kept, STEP)[-1]
            kept.state, kept.action, kept.reward, kept.next_state, kept.terminated = step
        elif takes_advice:
            table[step.state].chosen = step.action
        if one_body:
            first = (member.run - members[0].run) * size
            for learner in members[first : first + size]:
                own = table_at(learner.table_address, learner.table_rows, table)
                observe(learner, own, step, ended)
        else:
            observe(member, table, step, ended)

    return play


@kernel
def _index(number: Any) -> Any:
    """A signed index that the compiler knows is not negative, so it skips the wraparound."""
    return np.int64(np.uint32(number))
