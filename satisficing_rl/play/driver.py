"""The one driver. It takes any runs, compiled or stepped, through their budget, events,
evaluations and callbacks.
"""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import numpy as np

from satisficing_rl import checks
from satisficing_rl.play.history import ELAPSED, History, Log

Callback = Callable[[History], Any]
Poll = Callable[[], None]
"""Is called now and then. It may raise an error to stop."""


class Runs(Protocol):
    """One or more runs of a group. Those that have events also have a method for each."""

    @property
    def rows(self) -> Any:
        """The log's row for each member that is present in the first run."""

    def prepare(self, log: Log) -> None:
        """Get ready to write in the log's arrays, compiling if need be."""

    def play(self, log: Log, stop: int, poll: Poll) -> None:
        """Play on to episode `stop`, or until the steps are spent, and update `log.played`."""

    def evaluate(self, log: Log, episodes: int) -> np.ndarray:
        """The greedy policy's mean return by run and row, leaving the runs as they are."""


class Join(NamedTuple):
    """So many newcomers take the next seats before this episode, counted from 0."""

    episode: int
    newcomers: int


class Leave(NamedTuple):
    """A member, given by its seat, its role or "random", leaves before this episode."""

    episode: int
    member: int | str


class Move(NamedTuple):
    """The worlds change before this episode: each seat goes on to its world of the next phase."""

    episode: int


Event = Join | Leave | Move


@dataclass(frozen=True, slots=True)
class Controls:
    """How long to train, and what to do on the way. `Agent.learn` describes each."""

    episodes: int | None = None
    steps: int | None = None
    evaluate_every: int | None = None
    evaluate_episodes: int = 10
    callback: Callback | None = None
    callback_every: int = 1
    is_done: Callable[[], bool] | None = None

    def __post_init__(self) -> None:
        if (self.episodes is None) == (self.steps is None):
            given = "neither" if self.steps is None else "both"
            raise ValueError(f"Give either episodes or steps as the budget, not {given}")
        for name, low in (("episodes", 0), ("steps", 0), ("evaluate_every", 1)):
            if (value := getattr(self, name)) is not None:
                checks.whole_number(name, value, low, 2**62)
        for name in ("evaluate_episodes", "callback_every"):
            checks.whole_number(name, getattr(self, name), 1, 2**62)
        if not (self.callback is None or callable(self.callback)):
            raise TypeError(f"callback must be a function of the history, not {self.callback!r}")

    @property
    def may_end_early(self) -> bool:
        """Whether each run ends in its own time, so that runs have to be played one by one."""
        return self.steps is not None or self.callback is not None


def train(
    runs: Runs,
    log: Log,
    controls: Controls,
    poll: Poll,
    events: Sequence[Event] = (),
    history: Callable[[], History] | None = None,
) -> None:
    """Fill the log. `events` are in order of time, and `history` gives what a callback sees."""
    callback, steps, is_timed = controls.callback, controls.steps, ELAPSED in log.traced
    evaluate_every = controls.evaluate_every or math.inf
    callback_every = controls.callback_every if callback else math.inf
    end: Any = math.inf if controls.episodes is None else controls.episodes
    if steps is not None:
        log.steps_left = np.zeros(log.shape[1], np.int64)
        log.steps_left[runs.rows if log.shape[1] > 1 else 0] = steps
    waiting = [list(due) for _, due in groupby(events, lambda event: event.episode)][::-1]
    next_evaluation, next_callback = evaluate_every, callback_every
    runs.prepare(log)

    while (first := log.played) < end and (steps is None or log.steps_left.max() > 0):
        if controls.is_done and controls.is_done():
            return
        if waiting and waiting[-1][0].episode == first:
            _apply(waiting.pop(), runs, log)
            continue  # Whoever left may have been the last with steps to spend.
        if steps is not None and first == log.room:
            log.grow()
            runs.prepare(log)
        stop: Any = min(end if steps is None else log.room, next_evaluation, next_callback)
        if controls.is_done:
            stop = first + 1
        if waiting:
            stop = min(stop, waiting[-1][0].episode)
        if is_timed:  # In growing stretches: a clock costs more than a compiled episode does.
            began = time.perf_counter()
            runs.play(log, min(stop, first + first // 8 + 1), poll)
            log.add_time(first, time.perf_counter() - began)
        else:
            runs.play(log, stop, poll)
        if log.played == next_evaluation:
            next_evaluation += evaluate_every
            log.add_evaluation(runs.evaluate(log, controls.evaluate_episodes))
        if callback and log.played == next_callback:
            next_callback += callback_every
            answer = callback((history or log.history)())
            if answer is False or answer is np.False_:
                return


def _apply(events: list[Event], runs: Any, log: Log) -> None:
    """Under a budget of steps, a newcomer has as many left as the most of any member who stays."""
    before, left = runs.rows, log.steps_left
    for event in events:
        match event:
            case Join(newcomers=count):
                runs.join(count)
            case Leave(member=who):
                runs.leave(who)
            case Move():
                runs.move()
    if len(left) > 1:
        staying = np.intersect1d(before, runs.rows)
        left[np.setdiff1d(runs.rows, before)] = left[staying if len(staying) else before].max()
        left[np.setdiff1d(before, runs.rows)] = 0
