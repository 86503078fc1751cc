"""One call to `learn`, of a group or of a lone agent."""

import _signal as signal  # `signal` itself takes longer to name a handler than an episode takes.
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

from satisficing_rl import checks
from satisficing_rl.play import driver
from satisficing_rl.play.batch import InPlace, phases_of, tasks_if_compiled
from satisficing_rl.play.driver import Callback
from satisficing_rl.play.greedy import check_copies
from satisficing_rl.play.history import History, Log
from satisficing_rl.play.roster import Roster
from satisficing_rl.play.stepped import SteppedRun, stepped_run
from satisficing_rl.progress import Bar

DELAY_SECONDS = 2.0
"""How long `learn` runs before it shows a bar."""


class Trainable:
    """What an agent and a group have in common: a lone agent learns as a group of one."""

    interrupted_history: History | None = None
    """What `learn` had played when Ctrl-C or an error last stopped it."""

    def learn(
        self,
        episodes: int | None = None,
        *,
        steps: int | None = None,
        max_episode_steps: int | None = None,
        record: Sequence[str] = (),
        evaluate_every: int | None = None,
        evaluate_episodes: int = 10,
        callback: Callback | None = None,
        callback_every: int = 1,
        progress: bool | None = None,
        reset_options: dict[str, Any] | None = None,
        until_satisfied: bool = False,
    ) -> History:
        """Play and learn for a number of episodes or of steps.

        In a group the budget is for each member. With `steps`, all play on together until every
        one of them has taken that many.

        Args:
            episodes: How many more episodes to play.
            steps: How many more steps to take, in place of `episodes`. The episode in progress is
                finished.
            max_episode_steps: Truncates episodes. By default they run to the environment's own
                time limit. If it has none, an episode of over 100,000 steps is an error.
            record: Names of numbers to read after each episode, such as `"e_g"`, or `"visits"`
                for how many steps were taken in each state. A hierarchy also has `"rank"` and
                `"leads"`.
            evaluate_every: Measures the greedy policy's mean return after every so many episodes,
                in a copy of the environment, for the history's `evaluations`.
            evaluate_episodes: How many episodes each of those measurements plays.
            callback: Is called with the history so far. If it returns False, learning stops.
            callback_every: How many episodes pass between its calls.
            progress: Whether to show a bar once two seconds have passed. The default is to show
                it on a terminal or in a notebook.
            reset_options: Is passed to every `env.reset` as its `options`.
            until_satisfied: Stops within the budget, once every member that can be `satisfied` is.
        """
        roster, as_one = self._trained()
        if isinstance(steps, float) and steps.is_integer():
            steps = int(steps)  # Budgets are often written as 1e5.
        controls = driver.Controls(
            episodes, steps, evaluate_every, evaluate_episodes, callback, callback_every
        )
        if not (reset_options is None or isinstance(reset_options, dict)):
            raise TypeError(f"reset_options must be a dict, not {reset_options!r}")
        record = [record] if isinstance(record, str) else record
        record = checks.some_of(
            "value to record", record, roster.recordable(record) if record else ()
        )
        for member in roster.members if controls.evaluate_every else ():
            member.check_predicts()
        log = roster.log(1, controls.episodes, record)
        history = partial(log.history, 0, 0) if as_one else log.history
        runs = _OwnRun(roster, max_episode_steps, reset_options, log)
        if evaluate_every and isinstance(runs.current, SteppedRun):
            check_copies(roster, reset_options)
        if callback:
            controls = replace(controls, callback=partial(runs.call, callback))
        if until_satisfied:
            controls = replace(controls, is_done=_all_satisfied(roster))
        total, unit = (steps, "steps") if steps else (episodes or 0, "episodes")

        def measure() -> tuple[int, float]:
            done = total - int(log.steps_left.max(initial=0)) if steps else log.played
            return done, done / max(total, 1)

        roster.abandon_episode()
        bar = Bar(progress, total, unit, measure, DELAY_SECONDS)
        try:
            with _holding_ctrl_c(bar.poll, runs.level) as poll:
                driver.train(runs, log, controls, poll, history=history)
        except BaseException:
            self.interrupted_history = history()
            for member in roster.members:
                member.learner.abandon_episode()
            raise
        finally:
            runs.release()
            bar.close()
        return history()

    def _trained(self) -> tuple[Roster, bool]:
        """Who learns, and whether the history leaves out the axis of members."""
        raise NotImplementedError


def packed(roster: Roster, max_episode_steps: int | None, options: Any = None) -> InPlace | None:
    """The roster as the engine plays it, unless it is stepped. It is kept until a change."""
    envs, exchange = [member.env for member in roster.members], roster.exchange
    tasks = tasks_if_compiled(roster, envs, max_episode_steps, options)
    key, batch = roster.kept.get("batch", (None, None))
    if key != (key := (tasks, envs, exchange.one_body, exchange.rule, roster.wiring)):
        exchange.admit(roster.members, roster.seats["seat"])  # Its settings may have changed.
        batch = InPlace(roster, phases_of(tasks, len(tasks))) if tasks else None
        roster.kept["batch"] = key, batch
        for member, (world, *_) in zip(roster.members, tasks or (), strict=False):
            member.agent._tables.use_masks(world.action_mask if world.has_masks else None)
    return batch


def _all_satisfied(roster: Roster) -> Callable[[], bool]:
    if not (provers := [each.agent for each in roster.members if each.has_number("satisfied")]):
        raise ValueError(
            "until_satisfied needs an agent that can prove its policy good enough, such as "
            "srl.Satisficer. Wrap any other learner in srl.Aspiring"
        )
    return lambda: all(agent.satisfied for agent in provers)


@contextmanager
def _holding_ctrl_c(poll: driver.Poll, level: Callable[[], None]) -> Iterator[driver.Poll]:
    """Hold Ctrl-C back until all have finished their episode. A second one acts at once."""
    presses: list[None] = []

    def press(*_: Any) -> None:
        if presses:
            raise KeyboardInterrupt
        presses.append(None)

    is_usual = signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if holds := is_usual and threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, press)
    try:
        yield lambda: press() if presses else poll()
        if presses:
            raise KeyboardInterrupt
    except KeyboardInterrupt:
        if not presses:  # Other code has raised it, in the middle of an episode.
            level()
        raise
    finally:
        if holds:
            signal.signal(signal.SIGINT, signal.default_int_handler)


class _OwnRun:
    """The roster's own run, which follows its members if a callback gives them another `env`."""

    def __init__(self, roster: Roster, limit: int | None, options: Any, log: Log) -> None:
        self._roster, self._settings, self._log = roster, (limit, options), log
        self._members, self.rows = roster.members, range(len(roster.members))
        self._choose()

    def call(self, callback: driver.Callback, history: History) -> Any:
        answer, before = callback(history), self.current
        if self._roster.members is not self._members:
            raise RuntimeError(
                "Members cannot join or leave during learn. Return False from the callback, "
                "change the group, and call learn again"
            )
        has_moved = self._envs != [each.env for each in self._members]
        meets = self._roster.exchange.rule, self._roster.wiring
        if has_moved or self._may_change or self._meets != meets:
            self._choose()
        # A batch is released if the callback has called learn too.
        if self.current is not before or getattr(before, "_out", self) is None:
            self.prepare(self._log)
        return answer

    def level(self) -> None:
        if isinstance(self.current, SteppedRun):
            self.current.level(self._log)

    def release(self) -> None:
        if isinstance(self.current, InPlace):
            self.current.release()

    def _choose(self) -> None:
        roster, settings = self._roster, self._settings
        self._envs = [each.env for each in self._members]
        self._meets = roster.exchange.rule, roster.wiring
        self.current = runs = packed(roster, *settings) or stepped_run(roster, *settings)
        # Our own worlds are immutable, but a callback could edit FrozenLake's P.
        self._may_change = isinstance(runs, InPlace) and not runs.has_only_own_worlds
        self.prepare, self.play, self.evaluate = runs.prepare, runs.play, runs.evaluate
