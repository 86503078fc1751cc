"""Run an experiment: find what is already done, and compute the rest."""

import os
from contextlib import ExitStack, closing
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

from satisficing_rl.analysis.results import Results
from satisficing_rl.experiments import capacity, identity
from satisficing_rl.experiments.collector import Collector
from satisficing_rl.experiments.plan import lay_out
from satisficing_rl.experiments.point import sample
from satisficing_rl.experiments.spec import Source, read_experiment
from satisficing_rl.experiments.workers import Workers
from satisficing_rl.progress import Bar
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
        inputs = None if out is None else identity.inputs(given, file, Path(out), stack)
        conditions, folder = lay_out(given, file), None
        cores = capacity.cores_that_fit(conditions, workers)
        pool = Workers(cores, scheduler, [*given.values()], stack)
        if out is not None and inputs:
            capacity.check_folder(folder := Store(Path(out), conditions, inputs), conditions)
            stack.enter_context(folder.claimed())
            folder.check_inputs(ignore_edits)
        try:
            collectors = [Collector(each, folder) for each in conditions]
            if folder:
                folder.mend()
            _finish(collectors, pool, progress)
        except (KeyboardInterrupt, OSError) as error:
            error.add_note(
                f"Finished runs are kept in {folder.path}. Run the same command again to continue."
                if folder
                else "To keep finished runs, and continue from them, give a folder as out."
            )
            raise
        return Results({each.condition.name: each.results for each in collectors})


def run_in_free_folder(experiment: Source, usual: Path, **options: Any) -> tuple[Path, Results]:
    """Run in the usual folder, or in a numbered one if that holds runs that are out of date."""
    folder, numbers = usual, count(2)
    while True:
        try:
            return folder, run(experiment, out=folder, progress=True, **options)
        except DifferentExperiment:
            folder = usual.with_name(f"{usual.name}-{next(numbers)}")


def _finish(collectors: list[Collector], pool: Workers, progress: bool | None) -> None:
    owners = {point: each for each in collectors for point in each.condition.points}
    gaps = [gap for each in collectors for gap in each.gaps if gap[1]]
    total = sum(each.condition.runs for each in owners.values())
    effort = sum(point.effort * len(runs) for point, runs in gaps)
    done, share_done = total - sum(len(runs) for _, runs in gaps), 0.0
    with closing(Bar(progress, total, "runs", lambda: (done, share_done))) as bar:
        if done:
            bar.say(f"Found {done:,} of {total:,} runs already finished.")
        for collector in collectors:
            collector.close_if_finished()  # It may have been stopped just short of its end.
        for chunk, outcome in pool.computed(gaps):
            owners[chunk.point].add(chunk, outcome)
            done += len(chunk.runs)
            share_done += chunk.point.effort * len(chunk.runs) / effort
            bar.poll()
