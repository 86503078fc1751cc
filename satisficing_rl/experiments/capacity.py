"""The memory and disk that an experiment needs, and the refusal of one that cannot fit."""

import math
import shutil
from contextlib import suppress
from pathlib import Path

import loky
import psutil
from rich.filesize import decimal

from satisficing_rl import checks
from satisficing_rl.analysis.summaries import CURVES, MAX_SCORED_RUNS, SCORES
from satisficing_rl.experiments.plan import Condition
from satisficing_rl.store.folder import Store

_PROCESS_BYTES = 250_000_000  # a worker process, once it has imported the library
_REMEDY = "Set summaries_only = true, record less, or use fewer runs or episodes."


def result_bytes(condition: Condition) -> int:
    """The size of a condition's results, in memory and on disk alike."""
    if not condition.summaries_only:
        per_run = sum(each.nbytes for each in condition.layout.values())
        return len(condition.points) * condition.runs * per_run + 8 * condition.episodes
    moments = sum(
        condition.episodes if name in CURVES else math.prod(layout.shape)
        for name, layout in condition.layout.items()
    )
    scores = len(SCORES) * min(condition.runs, MAX_SCORED_RUNS)
    return len(condition.points) * 8 * (2 * moments + scores)


def memory_needed(conditions: list[Condition], workers: int) -> dict[str, int]:
    """The bytes for each use, besides Python's own."""
    tables = runs = 0
    for condition in conditions:
        busy = min(workers, condition.runs * len(condition.points))
        copies = 1 if condition.summaries_only else 2  # One is played while one is stored.
        for point in condition.points:
            process = _PROCESS_BYTES * (busy > 1 and not point.compiled)
            tables = max(tables, busy * point.state_bytes)
            runs = max(runs, busy * (process + copies * point.run_bytes))
    results = sum(map(result_bytes, conditions))
    return {"the results": results, "the members' tables": tables, "the runs under way": runs}


def disk_needed(conditions: list[Condition]) -> int:
    """At the peak, when a condition is held both as chunks and as its finished file."""
    return 2 * sum(map(result_bytes, conditions))


def cores_that_fit(conditions: list[Condition], workers: int | None) -> int:
    """As many as were asked for or, by default, as this process may use and has memory for."""
    most = loky.cpu_count() if workers is None else checks.whole_number("workers", workers, 1)
    free = free_memory()
    for cores in range(most, 0, -1) if workers is None else [most]:
        if (needed := sum((by_use := memory_needed(conditions, cores)).values())) <= free:
            return cores
    use = max(by_use, key=by_use.__getitem__)
    remedy = _REMEDY if use == "the results" else "Use fewer workers, members, states or episodes."
    raise MemoryError(
        f"The experiment needs {decimal(needed)} of memory, and {decimal(free)} is free. "
        f"Of that, {decimal(by_use[use])} is for {use}. {remedy}"
    )


def check_folder(folder: Store, conditions: list[Condition]) -> None:
    """Refuse a folder that holds something else, or that has too little room."""
    with suppress(FileNotFoundError):  # A live experiment may remove a chunk as we look.
        if (stored := folder.check()) is None:
            return
        if (needed := disk_needed(conditions) - stored) > (free := free_disk(folder.path)):
            raise OSError(
                f"The experiment needs {decimal(needed)} of disk in {folder.path}, and "
                f"{decimal(free)} is free. {_REMEDY} Or make room, or choose another folder."
            )


def free_memory() -> int:
    return min([psutil.virtual_memory().available, *_cgroup_limits()])


def free_disk(out: Path) -> int:
    folder = out.absolute()
    return shutil.disk_usage(next(each for each in (folder, *folder.parents) if each.exists())).free


def _cgroup_limits() -> list[int]:
    """The memory limits that a container or a batch queue has set on this process."""
    limits = []
    with suppress(OSError):
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controller, path = line.split(":", 2)
            if name := {"": "memory.max", "memory": "memory.limit_in_bytes"}.get(controller):
                for group in (Path(path), *Path(path).parents):
                    with suppress(OSError, ValueError):
                        limit = Path(f"/sys/fs/cgroup/{controller}{group}", name).read_text()
                        limits.append(int(limit) - psutil.Process().memory_info().rss)
    return limits
