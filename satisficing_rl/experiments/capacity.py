"""The memory and disk that an experiment needs, and the refusal of one that cannot fit."""

import math
from pathlib import Path

from satisficing_rl.experiments.chunks import CHUNK_BYTES
from satisficing_rl.experiments.machine import free_disk, free_memory, in_units
from satisficing_rl.experiments.plan import Job, layout_bytes
from satisficing_rl.experiments.setups import CACHED_SIMULATIONS, TABLE_COPIES
from satisficing_rl.experiments.storage import results_file
from satisficing_rl.experiments.summaries import BATCH_BYTES, CURVES, MAX_SCORED_RUNS, SCORES

_FLOAT = 8
_FILE_BYTES = 2**15  # a NetCDF file's own structure
_PROCESS_BYTES = 250_000_000  # a worker process, once it has imported the library


def result_bytes(job: Job) -> int:
    """The size of a condition's results, in memory and on disk alike."""
    if job.summaries_only:
        per_point = _node_bytes(job) + _FLOAT * len(SCORES) * min(job.runs, MAX_SCORED_RUNS)
        labels = job.episodes + min(job.runs, MAX_SCORED_RUNS)
    else:
        per_point = job.runs * sum(map(layout_bytes, job.layout.values()))
        labels = job.episodes + job.runs
    return len(job.points) * per_point + _FLOAT * labels


def memory_needed(jobs: list[Job], workers: int) -> int:
    """The results, and the working memory of the hungriest condition. Python's own is extra."""
    states = sorted(point.state_bytes for job in jobs for point in job.points)
    cached = TABLE_COPIES * sum(states[-CACHED_SIMULATIONS:])
    return sum(map(result_bytes, jobs)) + cached + max(_working_bytes(job, workers) for job in jobs)


def disk_needed(jobs: list[Job]) -> int:
    """At the peak, when a condition is held both as chunks and as its finished file."""
    full = [result_bytes(job) for job in jobs if not job.summaries_only]
    nodes = sum(
        result_bytes(job) + len(job.points) * job.runs.bit_length() * _node_bytes(job)
        for job in jobs
        if job.summaries_only
    )
    return sum(map(result_bytes, jobs)) + max(full, default=0) + nodes + _FILE_BYTES * len(jobs)


def check_memory(jobs: list[Job], workers: int, out: Path | None) -> None:
    needed = memory_needed(jobs, workers) + (_extended_bytes(jobs, out) if out else 0)
    if needed > (free := free_memory()):
        raise MemoryError(
            f"The experiment needs {in_units(needed)} of memory, and {in_units(free)} is free. "
            + _remedy(jobs)
        )


def check_disk(jobs: list[Job], out: Path, stored: int) -> None:
    if (needed := disk_needed(jobs) - stored) > (free := free_disk(out)):
        raise OSError(
            f"The experiment needs {in_units(needed)} of disk in {out}, and {in_units(free)} is "
            f"free. {_remedy(jobs)} Or make room, or choose another folder."
        )


def _extended_bytes(jobs: list[Job], out: Path) -> int:
    """A stored condition that is getting more runs is held twice while it is read in."""
    files = ((job, results_file(out, job.name)) for job in jobs)
    sizes = ((job, file.stat().st_size) for job, file in files if file.is_file())
    return max((size for job, size in sizes if size < result_bytes(job)), default=0)


def _node_bytes(job: Job) -> int:
    values = sum(
        job.episodes if name in CURVES else math.prod(layout.shape)
        for name, layout in job.layout.items()
    )
    return 2 * _FLOAT * values


def _working_bytes(job: Job, workers: int) -> int:
    run = max(point.run_bytes for point in job.points)
    state = TABLE_COPIES * max(point.state_bytes for point in job.points)
    busy = min(workers, job.runs * len(job.points))
    if busy > 1 and not all(point.compiled for point in job.points):
        state += _PROCESS_BYTES
    if not job.summaries_only:
        return busy * (state + min(max(run, CHUNK_BYTES), job.runs * run))
    nodes = job.runs.bit_length() * _node_bytes(job)
    return nodes + busy * (state + nodes + 3 * min(max(run, BATCH_BYTES), job.runs * run))


def _remedy(jobs: list[Job]) -> str:
    if all(job.summaries_only or job.runs == 1 for job in jobs):
        return "Use fewer episodes, members, sweep points or workers, or record less."
    return "Set summaries_only = true, record less, or use fewer runs or episodes."
