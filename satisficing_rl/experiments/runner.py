"""Run an experiment: find what is already done, compute the rest, and label the results."""

import json
import os
import warnings
from contextlib import ExitStack
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import xarray as xr

from satisficing_rl.analysis.results import Results
from satisficing_rl.experiments import capacity, identity
from satisficing_rl.experiments.collectors import Collector, RunCollector, SummaryCollector
from satisficing_rl.experiments.plan import Condition, lay_out
from satisficing_rl.experiments.point import Point, sample
from satisficing_rl.experiments.runs import Chunk, Outcome
from satisficing_rl.experiments.spec import Settings, Source, read_experiment
from satisficing_rl.experiments.workers import Backlog, connect, start_workers
from satisficing_rl.progress import Bar
from satisficing_rl.store.folder import DifferentExperiment, Opened, Store

if TYPE_CHECKING:
    from distributed import Client

_left_behind: dict[tuple[Path, str], tuple[Any, Any]] = {}
"""By folder and condition, the program's hashes after this process last ran it, and before."""


def run(
    experiment: Source,
    *,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: "str | Client | None" = None,
    progress: bool | None = None,
    ignore_edits: bool = False,
) -> Results:
    """Run every condition of an experiment, and return its results.

    The results are the same, bit for bit, whatever the workers, and however often it is stopped.

    Args:
        experiment: The path of a TOML file, or a dict of the same shape.
        out: A folder to store the results in as they arrive. Runs already there are reused,
            provided that the code, values, files and packages that they depend on are the same.
        workers: How many cores of this machine to use. The default is all of them, or as many as
            there is memory for.
        scheduler: A Dask `Client`, or its scheduler's address, to compute on in their place.
        progress: Whether to show progress. The default is to show it on a terminal.
        ignore_edits: Says that no change to those so far alters a run, so that `out` is reused.

    Raises:
        ValueError: The experiment has a mistake, or `out` holds a different one.
        MemoryError: The results would not fit in memory.
        OSError: `out` is in use, has too little room or cannot be read, or a worker died.
    """
    if workers is not None and scheduler is not None:
        raise ValueError("Give workers or a scheduler, not both: a cluster has its own workers")
    with ExitStack() as stack:
        stack.callback(sample.cache_clear)
        given, file = read_experiment(experiment)
        inputs = None if out is None else Inputs(given, file, Path(out), stack)
        conditions = lay_out(given, file)
        cores = capacity.cores_that_fit(conditions, workers)
        client, folder = connect(scheduler, stack), None
        if inputs:
            capacity.check_folder(folder := Store(inputs.out, conditions), conditions)
            stack.enter_context(folder.claimed())
            inputs.check(folder, ignore_edits)
        try:
            work = _Work(conditions, folder, inputs.opened if inputs else {})
            work.finish(cores, client, progress, stack)
        except (KeyboardInterrupt, OSError) as error:
            error.add_note(
                f"Finished runs are kept in {folder.path}. Run the same command again to continue."
                if folder
                else "To keep finished runs, and continue from them, give a folder as out."
            )
            raise
        return Results({condition.name: work.datasets[condition.name] for condition in conditions})


def run_in_free_folder(experiment: Source, usual: Path, **options: Any) -> tuple[Path, Results]:
    """Run in the usual folder, or in a numbered one if that holds runs that are out of date."""
    folder, numbers = usual, count(2)
    while True:
        try:
            return folder, run(experiment, out=folder, progress=True, **options)
        except DifferentExperiment:
            folder = usual.with_name(f"{usual.name}-{next(numbers)}")


class Inputs:
    """What an experiment depends on, taken before any of its code is run. `stack` ends it."""

    def __init__(
        self, given: dict[str, Settings], file: Path | None, out: Path, stack: ExitStack
    ) -> None:
        self.out, self._code, self._named = out, {}, set[str]()
        for name, settings in given.items():
            reach, key = identity.Reach(settings, file is None), (out.resolve(), name)
            # What the runs themselves changed, such as a counter or a cache, is no edit.
            after, before = _left_behind.get(key, (None, None))
            self._code[name] = before if reach.digests == after else reach.digests
            self._named |= reach.files
            stack.callback(self._note_what_is_left, key, settings, file is None)
        self.opened = stack.enter_context(identity.opened_files())

    def check(self, folder: Store, ignore_edits: bool) -> None:
        if not (changed := folder.changed_inputs(self._code, self._named, self.opened)):
            return
        listed = ", ".join(changed[:6]) + f" and {len(changed) - 6} more" * (len(changed) > 6)
        if not ignore_edits:
            raise DifferentExperiment(
                f"{self.out} holds a different experiment: since its runs were made, there has "
                f"been a change in {listed}. Choose another folder or, if that alters no run, "
                "say so once with ignore_edits=True or --ignore-edits"
            )
        warnings.warn(
            f"The runs in {self.out} are reused despite changes in {listed}", stacklevel=3
        )

    def _note_what_is_left(self, key: tuple[Path, str], *terms: Any) -> None:
        _left_behind[key] = identity.Reach(*terms).digests, self._code[key[1]]


class _Work:
    """What is done and what is left. It starts from whatever the folder already holds.

    Attributes:
        gaps: The runs that are still to do.
        datasets: The finished conditions.
    """

    def __init__(self, conditions: list[Condition], folder: Store | None, opened: Opened) -> None:
        self.gaps: list[tuple[Point, range]] = []
        self._opened = opened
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
        if self._folder:
            self._folder.mend()
        for collector in dict.fromkeys(self._collectors.values()):
            self._close_if_finished(collector)  # It may have been stopped just short of its end.

        effort = sum(point.effort * len(runs) for point, runs in self.gaps)
        for compiled in {point.compiled: None for point, _ in self.gaps}:
            gaps = [gap for gap in self.gaps if gap[0].compiled == compiled]
            busy, backlog = min(cores, sum(len(runs) for _, runs in gaps)), Backlog(gaps, cores)
            pool = start_workers(busy, [point for point, _ in gaps], client, stack)
            for chunk, outcome in pool.computed(backlog.chunks(pool.count)):
                backlog.timed(chunk, outcome)
                self._add(chunk, outcome)
                self._share_done += chunk.point.effort * len(chunk.runs) / effort
                bar.poll()

    def _add(self, chunk: Chunk, outcome: Outcome) -> None:
        collector, point = self._collectors[chunk.point], chunk.point
        kept = collector.add(point, chunk.runs, outcome.arrays, outcome.versions)
        if self._folder:
            self._folder.note(self._opened)
            self._folder.note(outcome.opened)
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
        if earlier is not None and len(stored) == condition.runs:
            self.datasets[condition.name] = earlier
            return
        collector = (SummaryCollector if condition.summaries_only else RunCollector)(condition)
        for point in condition.points:
            self._collectors[point], start = collector, 0
            if earlier is not None and not condition.summaries_only:
                versions, start = json.loads(earlier.attrs["versions"]), stored.stop
                arrays = {name: earlier[name].to_numpy()[point.index] for name in point.layout}
                collector.add(point, stored, arrays, versions)
            chunks = self._folder.chunks(condition, point.number, start) if self._folder else ()
            for runs, arrays, versions in chunks:
                collector.add(point, runs, arrays, versions)
                self.gaps.append((point, range(start, runs.start)))
                start = runs.stop
            self.gaps.append((point, range(start, condition.runs)))
