"""Cutting the runs that are still to do into chunks, and computing those on an executor."""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Future,
    ThreadPoolExecutor,
    wait,
)
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import loky
import psutil

from satisficing_rl.analysis import summaries
from satisficing_rl.experiments.packing import Packer
from satisficing_rl.experiments.point import Point
from satisficing_rl.experiments.runs import Chunk, Outcome

CHUNK_BYTES = 2**25
"""The most that a chunk records, unless one run is larger."""

# Until one has been timed, a compiled chunk has at most so many episodes and bytes of tables.
_FIRST_EFFORT, _FIRST_STATE_BYTES = 2**17, 2**21
_SECONDS = (0.01, 0.2, 10.0)  # a chunk's shortest, first and longest duration


class Backlog:
    """Hands out chunks, sized by how long earlier ones took. No result depends on their size.

    Chunks lengthen as the work goes on, so a long experiment makes few files and an interruption
    loses little of it. They shorten at the end, so that the workers finish together.
    """

    def __init__(self, gaps: Iterable[tuple[Point, range]], cores: int = 1) -> None:
        self._gaps = deque(gaps)
        self._runs_left = sum(len(runs) for _, runs in self._gaps)
        self._threads = max(cores // max(self._runs_left, 1), 1)  # Spare cores share a large group.
        self._seconds_per_run: dict[Point, float] = {}
        self._bytes_per_run: dict[Point, int] = {}
        self._began = time.monotonic()

    def chunks(self, workers: Callable[[], int]) -> Iterator[Chunk]:
        while self._gaps:
            yield self._take(workers())

    def timed(self, chunk: Chunk, outcome: Outcome) -> None:
        size = sum(each.nbytes for each in outcome.arrays.values())
        self._bytes_per_run[chunk.point] = size // len(chunk.runs) + 1
        self._seconds_per_run[chunk.point] = max(outcome.seconds, 1e-6) / len(chunk.runs)

    def _take(self, workers: int) -> Chunk:
        point, gap = self._gaps.popleft()
        size = min(self._good_size(point, workers), len(gap))
        if not point.summaries_only:
            size = min(size, CHUNK_BYTES // self._bytes_per_run.get(point, point.run_bytes))
        runs = summaries.aligned(gap.start, max(size, 1))
        if rest := range(runs.stop, gap.stop):
            self._gaps.appendleft((point, rest))
        self._runs_left -= len(runs)
        return Chunk(point, runs, self._threads)

    def _good_size(self, point: Point, workers: int) -> int:
        fair_share = self._runs_left // (2 * workers)
        if point not in self._seconds_per_run:
            if not point.compiled or point.controls.steps:
                return 1
            guess = min(_FIRST_EFFORT // point.effort, _FIRST_STATE_BYTES // point.state_bytes)
            return min(guess, fair_share)
        shortest, first, longest = _SECONDS
        per_run = self._seconds_per_run[point]
        seconds = min(max((time.monotonic() - self._began) / 20, first), longest)
        return int(min(seconds / per_run, max(fair_share, shortest / per_run)))


@dataclass(frozen=True)
class Workers:
    """`count` says how many chunks they can compute at once, which on a cluster may change."""

    submit: Callable[[Chunk], Future[Outcome]]
    count: Callable[[], int]

    def computed(self, chunks: Iterator[Chunk]) -> Iterator[tuple[Chunk, Outcome]]:
        """Yield each chunk as it is finished. One is taken only when a worker is nearly ready."""
        pending: dict[Future[Outcome], Chunk] = {}
        while True:
            # Two for each, so that no worker waits while this thread stores a result.
            while len(pending) < 2 * self.count() and (chunk := next(chunks, None)):
                with _located(chunk):
                    pending[future := self.submit(chunk)] = chunk
                if future.done():
                    break
            if not pending:
                return
            done = wait(pending, timeout=0.5, return_when=FIRST_COMPLETED).done
            # Finished work is stored before a failure is raised.
            for future in sorted(done, key=lambda each: each.cancelled() or bool(each.exception())):
                with _located(chunk := pending.pop(future)):
                    outcome = future.result()
                yield chunk, outcome


def start_workers(count: int, points: list[Point], client: Any, stack: ExitStack) -> Workers:
    """Workers for points that are all compiled, or all stepped. `stack` abandons their work."""
    if client is not None:
        cluster, pack = client.get_executor(pure=False), Packer().pack
        stack.callback(cluster.shutdown, wait=False)
        # It is asked once a second. With no workers yet, chunks wait for the first.
        threads = lru_cache(1)(lambda second: max(sum(client.nthreads().values()), 1))
        return Workers(lambda it: cluster.submit(pack(it)), lambda: threads(int(time.monotonic())))
    if points[0].compiled and (count > 1 or not any(each.controls.callback for each in points)):
        # Compiled runs release the GIL, so threads serve them.
        pool, stop = ThreadPoolExecutor(count, "satisficing-rl"), threading.Event()
        # A thread that is compiling cannot be stopped, and Ctrl-C must not wait for it.
        stack.callback(pool.shutdown, wait=False, cancel_futures=True)
        stack.callback(stop.set)
        return Workers(lambda chunk: pool.submit(chunk.compute, stop), lambda: count)
    if count == 1 or multiprocessing.current_process().daemon:  # A `Pool` worker has no children.
        return Workers(_compute_now, lambda: 1)
    # Unlike multiprocessing, loky needs no `if __name__` guard, and can send a notebook's class.
    processes = loky.ProcessPoolExecutor(count, initializer=_follow, initargs=(os.getpid(),))
    stack.callback(processes.shutdown, kill_workers=True)
    pack = Packer().pack
    return Workers(lambda chunk: processes.submit(pack(chunk)), lambda: count)


def connect(scheduler: Any, stack: ExitStack) -> Any:
    """Return a Dask client. One made here from an address is closed with `stack`."""
    if scheduler is None or hasattr(scheduler, "get_executor"):
        return scheduler
    if not isinstance(scheduler, str):
        raise TypeError(f"scheduler must be an address or a Dask Client, not {scheduler!r}")
    try:
        from distributed import Client
    except ImportError:
        raise ImportError(
            'A scheduler needs Dask. In a clone of satisficing-rl, run: pip install ".[cluster]"'
        ) from None
    try:
        return stack.enter_context(Client(scheduler, set_as_default=False, timeout=10))
    except (OSError, ValueError) as error:
        raise ConnectionError(f"No Dask scheduler answers at {scheduler}: {error}") from None


def _compute_now(chunk: Chunk) -> Future[Outcome]:
    """Only in the calling thread can Ctrl-C and a debugger reach Python code that is stuck."""
    done: Future[Outcome] = Future()
    done.set_result(chunk.compute())
    return done


@contextmanager
def _located(chunk: Chunk) -> Iterator[None]:
    """Say where an error arose."""
    try:
        yield
    except CancelledError:
        raise ConnectionError("The Dask scheduler went away, or cancelled the work") from None
    except Exception as error:
        # By name, since Dask may not be installed.
        if isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker":
            raise ChildProcessError(
                f"A worker died while it ran {chunk.point.where}. It may have run out of memory or "
                "of time, or code in it may have crashed. Try fewer workers, or workers=1 to see a "
                "crash"
            ) from error
        error.add_note(f"In {chunk.point.where}, in runs {chunk.runs[0]} to {chunk.runs[-1]}.")
        raise


def _follow(parent_id: int) -> None:
    """Leave Ctrl-C to the parent process, and do not outlive it if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = psutil.Process(parent_id)

    def watch() -> None:
        try:
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(0.5)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
