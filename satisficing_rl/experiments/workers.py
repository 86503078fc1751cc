"""Cutting the runs that are still to do into chunks, and computing those on an executor."""

import multiprocessing
import os
import signal
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent import futures
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager
from functools import lru_cache
from typing import Any

import loky
import psutil

from satisficing_rl.analysis import summaries
from satisficing_rl.experiments.packing import Packer
from satisficing_rl.experiments.point import Point
from satisficing_rl.experiments.runs import Chunk, Outcome
from satisficing_rl.experiments.spec import Settings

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

    def __init__(self, gaps: list[tuple[Point, range]], cores: int) -> None:
        self.runs_left, self._gaps = sum(len(runs) for _, runs in gaps), deque(gaps)
        self._threads = max(cores // self.runs_left, 1)  # Spare cores share a large group.
        self._per_run: dict[Point, tuple[float, int]] = {}  # seconds and bytes
        self._began = time.monotonic()

    def timed(self, chunk: Chunk, outcome: Outcome) -> None:
        size, runs = sum(each.nbytes for each in outcome.arrays.values()), len(chunk.runs)
        self._per_run[chunk.point] = max(outcome.seconds, 1e-6) / runs, size // runs + 1

    def take(self, workers: int) -> Chunk:
        point, gap = self._gaps.popleft()
        per_run, run_bytes = self._per_run.get(point, (0, point.run_bytes))
        size = self.runs_left // (2 * workers)
        if per_run:
            shortest, first, longest = _SECONDS
            seconds = min(max((time.monotonic() - self._began) / 20, first), longest)
            size = int(min(seconds / per_run, max(size, shortest / per_run)))
        elif point.compiled and not point.controls.steps:
            size = min(size, _FIRST_EFFORT // point.effort, _FIRST_STATE_BYTES // point.state_bytes)
        else:
            size = 1
        size = size if point.summaries_only else min(size, CHUNK_BYTES // run_bytes)
        runs = summaries.aligned(gap.start, max(min(size, len(gap)), 1))
        if rest := range(runs.stop, gap.stop):
            self._gaps.appendleft((point, rest))
        self.runs_left -= len(runs)
        return Chunk(point, runs, self._threads)


class Workers:
    """This machine's cores, or a Dask cluster. `stack` abandons their work."""

    def __init__(self, cores: int, scheduler: Any, given: list[Settings], stack: ExitStack) -> None:
        self._cores, self._given, self._stack = cores, given, stack
        self._client = client = _connect(scheduler, stack)
        # A cluster is asked once a second. With no workers yet, chunks wait for the first.
        self._count = lru_cache(1)(lambda _: sum(client.nthreads().values()) if client else cores)

    def computed(self, gaps: list[tuple[Point, range]]) -> Iterator[tuple[Chunk, Outcome]]:
        """Yield each chunk as it is finished. One is cut only when a worker is nearly ready."""
        for compiled in dict.fromkeys(point.compiled for point, _ in gaps):
            backlog = Backlog(own := [it for it in gaps if it[0].compiled == compiled], self._cores)
            submit = self._start(min(self._cores, backlog.runs_left), [point for point, _ in own])
            pending: dict[Future[Outcome], Chunk] = {}
            while backlog.runs_left or pending:
                workers = max(self._count(int(time.monotonic())), 1)
                # Two for each, so that no worker waits while this thread stores a result.
                while backlog.runs_left and len(pending) < 2 * workers:
                    with _located(chunk := backlog.take(workers)):
                        pending[future := submit(chunk)] = chunk
                    if future.done():
                        break
                done = futures.wait(pending, 0.5, futures.FIRST_COMPLETED).done
                # Finished work is stored before a failure is raised.
                for future in sorted(done, key=lambda it: it.cancelled() or bool(it.exception())):
                    with _located(chunk := pending.pop(future)):
                        backlog.timed(chunk, outcome := future.result())
                    yield chunk, outcome

    def _start(self, count: int, points: list[Point]) -> Callable[[Chunk], Future[Outcome]]:
        """Start an executor for points that are all compiled, or all stepped."""
        is_childless = multiprocessing.current_process().daemon  # As a `Pool`'s worker is
        if self._client is None:
            if points[0].compiled and (count > 1 or not any(it.controls.callback for it in points)):
                # Compiled runs release the GIL, so threads serve them.
                threads, stop = futures.ThreadPoolExecutor(count, "satisficing"), threading.Event()
                # A thread that is compiling cannot be stopped, and Ctrl-C must not wait for it.
                self._stack.callback(threads.shutdown, wait=False, cancel_futures=True)
                self._stack.callback(stop.set)
                return lambda chunk: threads.submit(chunk.compute, stop)
            if count == 1 or is_childless:
                return _compute_now
        # Unlike multiprocessing, loky needs no `if __name__` guard, and sends a notebook's class.
        size, parent = 1 if self._client else count, os.getpid()
        pool = local = loky.ProcessPoolExecutor(size, initializer=_follow, initargs=(parent,))
        self._stack.callback(local.shutdown, kill_workers=True)
        if self._client is not None:
            pool = self._client.get_executor(pure=False)
            self._stack.callback(pool.shutdown, wait=False)
        pack = Packer(self._given, pool if is_childless else local).pack
        return lambda chunk: pool.submit(pack(chunk))


def _connect(scheduler: Any, stack: ExitStack) -> Any:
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
    except futures.CancelledError:
        raise ConnectionError("The Dask scheduler went away, or cancelled the work") from None
    except Exception as error:
        # By name, since Dask may not be installed.
        if isinstance(error, futures.BrokenExecutor) or type(error).__name__ == "KilledWorker":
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
