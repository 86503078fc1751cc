"""Computing a chunk: some runs of one point, handed to the driver."""

import threading
import time
from concurrent.futures import CancelledError
from contextlib import ExitStack
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from satisficing_rl import global_random
from satisficing_rl.analysis import summaries
from satisficing_rl.analysis.summaries import EVALUATIONS, MAX_SCORED_RUNS, padded, stacked
from satisficing_rl.engine.loop import LOCKSTEP
from satisficing_rl.engine.streams import seed_streams
from satisficing_rl.experiments import identity
from satisficing_rl.experiments.point import CACHED_SAMPLES, Point, sample
from satisficing_rl.experiments.variables import GREEDY, tables_of
from satisficing_rl.play import driver
from satisficing_rl.play.batch import Batch, phases_of, tasks_if_compiled
from satisficing_rl.play.history import ELAPSED
from satisficing_rl.play.stepped import stepped_run
from satisficing_rl.store.files import Arrays, Versions

BATCH_BYTES = 2**21
"""How much the runs that are packed together may hold, so that they stay in the CPU's cache."""


class Outcome(NamedTuple):
    """A chunk's arrays, how long they took, the worker's packages, and the files it opened."""

    arrays: Arrays
    seconds: float
    versions: Versions
    opened: dict[str, bool]


@dataclass(frozen=True)
class Chunk:
    """Run i depends only on the seed and i. A very large group is shared among `threads`."""

    point: Point
    runs: range
    threads: int = 1

    def compute(self, stop: threading.Event | None = None) -> Outcome:
        point, began = self.point, time.perf_counter()
        record = partial(self._record, stop=stop)
        if point.summaries_only:
            arrays = summaries.summarise_in_batches(
                self.runs, record, point.run_bytes, point.scoring, MAX_SCORED_RUNS
            )
        else:
            arrays = record(self.runs)
        return Outcome(arrays, time.perf_counter() - began, identity.versions(), {})

    def _record(self, runs: range, stop: threading.Event | None) -> Arrays:
        point, size = self.point, _runs_at_once(self.point)
        play = partial(_play, point, stop=stop, threads=self.threads)
        before = point.compiled and global_random.compiled_position()
        parts = [play(runs[at : at + size]) for at in range(0, len(runs), size)]
        if point.compiled and global_random.compiled_position() != before:
            parts = []  # A kernel drew from `np.random`, which runs played together would share.
            for run in runs:
                seed = np.random.default_rng([point.seed, run]).integers(2**31)
                with global_random.seeded(int(seed)):
                    parts.append(play(range(run, run + 1)))
        return {name: stacked([part[name] for part in parts]) for name in point.layout}


def _runs_at_once(point: Point) -> int:
    has_own_graph = (topology := sample(point)[0].topology) and topology.is_random
    has_own_time = point.controls.may_end_early or ELAPSED in point.record
    if has_own_graph or has_own_time or not point.compiled:
        return 1
    size = max(BATCH_BYTES // point.state_bytes, 1)
    return size - size % LOCKSTEP if size > LOCKSTEP else size  # So that no lane stays empty.


def _play(point: Point, runs: range, stop: threading.Event | None, threads: int) -> Arrays:
    def poll() -> None:
        if stop is not None and stop.is_set():
            raise CancelledError

    def train(players: driver.Runs) -> None:
        driver.train(players, log, point.controls, poll, point.events)
        if GREEDY in point.record:
            arrays[GREEDY] = players.evaluate(log, point.controls.evaluate_episodes)

    everyone, layout = sample(point)[0], point.layout
    log = everyone.log(len(runs), point.controls.episodes, point.logged, point.comes_and_goes)
    log.run = runs[0]
    tables = [name for name in layout if name.startswith("final_") and name not in point.record]
    arrays: Arrays = {name: np.full((len(runs), *layout[name].shape), np.nan) for name in tables}
    if point.compiled:
        state, topology, best = _play_compiled(point, runs, train, dict(arrays), threads)
    else:
        if ELAPSED in point.record:
            _warm_up(point)
        state, topology, best = _play_stepped(point, runs[0], train, dict(arrays))

    history = log.history(slice(None))
    arrays |= {"episode_return": history.returns, "episode_length": history.lengths}
    arrays |= {EVALUATIONS: history.evaluations, "numbers_sent": state["numbers_sent"]}
    arrays |= {name: history[logged] for name, logged in point.record.items() if logged}
    if "present" in point.record:
        arrays["present"] = ~np.isnan(arrays["present"])
    if "leader" in point.record and "leader" in everyone.exchange.roles:
        arrays["leader"] = (arrays["leader"] == 1).argmax(axis=1)
    if ELAPSED in point.record:
        arrays[ELAPSED] = arrays[ELAPSED][:, 0]
    if topology and "degree" in point.record:
        arrays["degree"] = np.tile(topology.degrees(len(point.recipes)), (len(runs), 1))
    if "best_return" in layout:
        by_episode = np.searchsorted(point.moves, range(log.played), "right")
        phase = by_episode if "episode" in layout["best_return"].dims else 0
        arrays["best_return"] = best[:, : everyone.bodies, phase]
    for name, (_, shape, dtype) in layout.items():
        whole = arrays[name].shape if point.controls.steps else (len(runs), *shape)
        arrays[name] = padded(arrays[name], whole, dtype)
    return {name: arrays[name] for name in layout}


def _play_compiled(point: Point, runs: range, train: Any, finals: Arrays, threads: int) -> Any:
    (roster, phases), seeds = sample(point), point.seeds(runs, 1 + len(point.recipes))
    envs: list[Any] = [None] * len(runs)
    if point.is_drawn:
        made: dict[Any, Any] = {}
        envs = [point.envs(point.world_seeds(run), made) for run in runs]
        flat = [env for of_run in envs for own in of_run for env in own]
        tasks = tasks_if_compiled(roster, flat, *point.limits)
        phases = phases_of(tasks, len(runs), len(point.recipes)) if tasks else None
    if phases is None:
        raise ValueError("env gave a table of outcomes before, but now something else")
    own = roster
    if roster.topology and roster.topology.is_random and runs[0]:  # The sample has the first graph.
        own = point.roster(seeds[0, 0].item(), roster.members)
    batch = Batch(roster, phases, len(runs), own.exchange)
    batch.threads = threads
    seed_streams(batch.groups, seeds[:, 0])
    seed_streams(batch.waiting, seeds[:, 1:])
    users = {recipe for recipe in set(point.recipes) if not recipe.starts_alike}
    for seat, recipe in enumerate(point.recipes) if users else ():
        if recipe in users:
            firsts = [each[seat][0] if each else roster.members[seat].env for each in envs]
            batch.replace(seat, list(map(recipe.build, firsts, seeds[:, 1 + seat].tolist())))
    batch.join(point.founders)
    train(batch)
    for name, final in finals.items():
        table = batch.tables[name.removeprefix("final_")]
        final[np.arange(len(runs))[:, None], batch.members["seat"]] = table
        final[:, [name not in tables_of(each) for each in roster.members]] = np.nan
    return batch.groups, own.topology, _best_returns(point, envs)


def _play_stepped(point: Point, run: int, train: Any, finals: Arrays, limit: Any = None) -> Any:
    with global_random.seeded(point.world_seeds(run)[-1]), ExitStack() as stack:
        roster, members, envs = point.build(run)
        for each in (*{id(env): env for own in envs for env in own}.values(), *members):
            stack.callback(each.close)
        best, (usual_limit, options) = _best_returns(point, [envs]), point.limits
        roster.admit(members[: point.founders], point.players)
        later = members[point.founders :], list(zip(*envs, strict=True))[1:]
        train(stepped_run(roster, limit or usual_limit, options, *later))
    for seat in roster.seats["seat"] if finals else ():
        for name, table in tables_of(members[seat]).items():
            finals[name][0, seat][tuple(map(slice, table.shape))] = table
    return roster.state, roster.topology, best


def _best_returns(point: Point, envs: list[Any]) -> np.ndarray | None:
    """By run, seat and phase, if they are recorded. `envs` are needed for worlds that are drawn."""
    if "best_return" not in point.layout:
        return None
    best = np.tile([[it.best_return for it in of.envs] for of in point.recipes], (len(envs), 1, 1))
    solved: dict[int, float] = {}
    for run, seat, phase in np.ndindex(best.shape) if point.is_drawn else ():
        if id(env := envs[run][seat][phase]) not in solved:
            solved[id(env)] = point.recipes[seat].envs[phase].best_return_in(env)
        best[run, seat, phase] = solved[id(env)]
    return best


@lru_cache(CACHED_SAMPLES)
def _warm_up(point: Point) -> None:
    """Compiling and first-use imports happen once in a process, and are not to be timed."""
    log = sample(point)[0].log(1, 3, ())
    train = partial(driver.train, log=log, controls=driver.Controls(3), poll=lambda: None)
    _play_stepped(point, 0, train, {}, limit=100)
