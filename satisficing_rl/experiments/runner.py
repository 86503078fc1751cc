"""Run an experiment: find what is already done, compute the rest, and label the results."""

import json
import os
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xarray as xr

from satisficing_rl.analysis.results import Results
from satisficing_rl.experiments import capacity, identity, replay
from satisficing_rl.experiments.collectors import Collector, RunCollector, SummaryCollector
from satisficing_rl.experiments.plan import Condition, plan
from satisficing_rl.experiments.point import Point, sample
from satisficing_rl.experiments.runs import Chunk, Outcome
from satisficing_rl.experiments.spec import Source
from satisficing_rl.experiments.workers import Backlog, Workers, connect, start_workers
from satisficing_rl.progress import Bar
from satisficing_rl.store.files import Arrays
from satisficing_rl.store.folder import DifferentExperiment, Store

if TYPE_CHECKING:
    from distributed import Client


def run(
    experiment: Source,
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    progress: bool | None = None,
) -> Results:
    """Run every condition of an experiment, and return its results.

    The results are the same, bit for bit, whatever the workers, and however often it is stopped.

    Args:
        experiment: The path of a TOML file, or a dict of the same shape.
        out: A folder to store the results in as they arrive. Runs already there are reused.
            Where your own code takes part, one of them is first made again, and must be the same.
        workers: How many cores of this machine to use. The default is all of them, or as many as
            there is memory for.
        scheduler: A Dask `Client`, or its scheduler's address, to compute on in their place.
        progress: Whether to show progress. The default is to show it on a terminal.

    Raises:
        ValueError: The experiment has a mistake, or `out` holds a different one.
        MemoryError: The results would not fit in memory.
        OSError: `out` is in use, has too little room or cannot be read, or a worker died.
    """
    if workers is not None and scheduler is not None:
        raise ValueError("Give workers or a scheduler, not both: a cluster has its own workers")
    with ExitStack() as stack:
        stack.callback(sample.cache_clear)
        conditions = plan(experiment)
        cores = capacity.cores_that_fit(conditions, workers)
        client, folder = connect(scheduler, stack), None
        if out is not None:
            capacity.check_folder(
                folder := Store(Path(out), conditions, identity.installation()), conditions
            )
            stack.enter_context(folder.claimed())
        try:
            work = _Work(conditions, folder)
            work.finish(cores, client, progress, stack)
        except (KeyboardInterrupt, OSError) as error:
            error.add_note(
                f"Finished runs are kept in {folder.path}. Run the same command again to continue."
                if folder
                else "To keep finished runs, and continue from them, give a folder as out."
            )
            raise
        return Results({condition.name: work.datasets[condition.name] for condition in conditions})


class _Work:
    """What is done and what is left. It starts from whatever the folder already holds.

    Attributes:
        gaps: The runs that are still to do.
        to_replay: For each point whose stored runs may be stale, one that must be made again.
        datasets: The finished conditions.
    """

    def __init__(self, conditions: list[Condition], folder: Store | None) -> None:
        self.gaps: list[tuple[Point, range]] = []
        self.to_replay: dict[Point, replay.StoredRun] = {}
        self.datasets: dict[str, xr.Dataset] = {}
        self._collectors: dict[Point, Collector] = {}
        self._folder, self._total = folder, sum(it.runs * len(it.points) for it in conditions)
        for condition in conditions:
            self._restore(condition)
        self.gaps = [(point, runs) for point, runs in self.gaps if runs]
        self._done = self._total - sum(len(runs) for _, runs in self.gaps)
        self._share_done = 0.0

    def finish(self, cores: int, client: Any, progress: bool | None, stack: ExitStack) -> None:
        bar = Bar(progress, self._total, "runs", lambda: (self._done, self._share_done))
        stack.callback(bar.close)
        if self._done:
            bar.say(f"Found {self._done:,} of {self._total:,} runs already finished.")
        if count := len(self.to_replay):
            bar.say(f"Making {count:,} of them again, to check that the code still gives them.")
        again = [
            (point, range(run.number, run.number + 1)) for point, run in self.to_replay.items()
        ]
        pools: dict[bool, Workers] = {}
        for compiled in (True, False):
            if own := [each for each in again + self.gaps if each[0].compiled == compiled]:
                count = min(cores, sum(len(runs) for _, runs in own))
                pools[compiled] = start_workers(count, [point for point, _ in own], client, stack)
                chunks = (Chunk(*each) for each in again if each[0].compiled == compiled)
                for chunk, outcome in pools[compiled].computed(chunks):
                    self._check_replay(chunk, outcome)
        if self._folder:
            self._folder.mend_manifest()
        for collector in dict.fromkeys(self._collectors.values()):
            self._close_if_finished(collector)  # It may have been stopped just short of its end.

        effort = sum(point.effort * len(runs) for point, runs in self.gaps)
        for compiled, pool in pools.items():
            backlog = Backlog([gap for gap in self.gaps if gap[0].compiled == compiled], cores)
            for chunk, outcome in pool.computed(backlog.chunks(pool.count)):
                backlog.timed(chunk, outcome)
                self._add(chunk, outcome)
                self._share_done += chunk.point.effort * len(chunk.runs) / effort
                bar.poll()

    def _add(self, chunk: Chunk, outcome: Outcome) -> None:
        collector, point = self._collectors[chunk.point], chunk.point
        kept = collector.add(point, chunk.runs, outcome.arrays, outcome.versions)
        if self._folder:
            self._folder.save_chunk(collector.condition, point.number, *kept, collector.versions)
        self._done += len(chunk.runs)
        self._close_if_finished(collector)

    def _close_if_finished(self, collector: Collector) -> None:
        if collector.finished:
            self.datasets[collector.condition.name] = dataset = collector.dataset()
            if self._folder:
                self._folder.save_results(collector.condition, dataset)

    def _restore(self, condition: Condition) -> None:
        earlier = self._folder.finished_results(condition) if self._folder else None
        stored = range(0 if earlier is None else earlier.attrs["runs"])
        if earlier is not None:
            for point in condition.points:
                self._may_reuse(point, stored, replay.arrays_of(earlier, point))
            if len(stored) == condition.runs:
                self.datasets[condition.name] = earlier
                return
        collector = (SummaryCollector if condition.summaries_only else RunCollector)(condition)
        for point in condition.points:
            self._collectors[point], start = collector, 0
            if earlier is not None and not condition.summaries_only:
                versions, start = json.loads(earlier.attrs["versions"]), stored.stop
                collector.add(point, stored, replay.arrays_of(earlier, point), versions)
            chunks = self._folder.chunks(condition, point.number, start) if self._folder else ()
            for runs, arrays, versions in chunks:
                if self._may_reuse(point, runs, arrays):
                    collector.add(point, runs, arrays, versions)
                    self.gaps.append((point, range(start, runs.start)))
                    start = runs.stop
            self.gaps.append((point, range(start, condition.runs)))

    def _may_reuse(self, point: Point, runs: range, arrays: Arrays) -> bool:
        """Whether a fingerprint vouches for these runs, or a replay can. This books the replay."""
        assert self._folder
        is_vouched_for = self._folder.has_same_installation and not point.has_users_code
        if is_vouched_for or point in self.to_replay:
            return True
        if run := replay.telling_run(point, runs, arrays):
            self.to_replay[point] = run
        return run is not None

    def _check_replay(self, chunk: Chunk, outcome: Outcome) -> None:
        assert self._folder
        if name := self.to_replay.pop(chunk.point).first_difference(outcome.arrays):
            raise DifferentExperiment.in_folder(
                self._folder.path,
                f"run {chunk.runs[0]} of {chunk.point.where} now gives another {name}. Some code "
                "or a value that it reads has changed, or it depends on more than its seed, such "
                "as a clock or an unseeded generator",
            )
