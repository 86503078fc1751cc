"""What every benchmark shares: a job and its peer, timed in turn in one run."""

import time
from collections.abc import Callable
from dataclasses import dataclass

Job = Callable[[], float]
"""Does some work and returns how much, in steps or another unit that its peer shares."""


@dataclass(frozen=True)
class Comparison:
    """One row of the report. Speeds are units of work per second."""

    interface: str
    peer: str
    speed: float
    peer_speed: float

    @property
    def ratio(self) -> float:
        return self.speed / self.peer_speed


def speed(job: Job) -> float:
    began = time.perf_counter()
    return job() / (time.perf_counter() - began)


def best_speed(job: Job, repeats: int = 3) -> float:
    job()  # It may compile.
    return max(speed(job) for _ in range(repeats))


def compare(interface: str, ours: Job, peer: str, theirs: Job, repeats: int = 3) -> Comparison:
    """Warm our job up, alternate it with the peer, and keep the best speed of each."""
    ours()
    speeds, peer_speeds = zip(*((speed(ours), speed(theirs)) for _ in range(repeats)), strict=True)
    return Comparison(interface, peer, max(speeds), max(peer_speeds))
