"""One run of 100,000 GRC members on a small-world graph, beside one of 1,000.

Run on its own, this also prints the peak memory.
"""

import resource
import sys
from collections.abc import Iterator
from functools import partial

from engine import beside_usual
from timing import Comparison, speed

import satisficing_rl as srl


def one_run(size: int, episodes: int = 1000, workers: int | None = None) -> float:
    """From the dict to the summary, drawing the graph and building the group included."""
    graph = {"generator": "small-world", "k": 6, "p": 0.1}
    group = {
        "agent": "grc",
        "size": size,
        "exchange": "record",
        "exchange_params": {"graph": graph},
    }
    shared = {"env": "SuboptimaWorld-v0", "episodes": episodes, "runs": 1, "summaries_only": True}
    results = srl.run(shared | {"conditions": {"a": group}}, workers=workers, progress=False)
    return float(results["a"]["episode_length_mean"].sum()) * size


def comparisons() -> Iterator[Comparison]:
    one_run(1000)  # It may compile.
    yield beside_usual("100,000 members, small world", speed(partial(one_run, 100_000)))


def more() -> Iterator[Comparison]:
    small = max(speed(partial(one_run, 1000)) for _ in range(4))
    for size in (10_000, 100_000):
        name = f"One run of {size:,} members on a small world"
        yield Comparison(name, "The same with 1,000", speed(partial(one_run, size)), small)


if __name__ == "__main__":
    for row in more():
        print(f"{row.interface}: {row.speed:,.0f} steps/s, {row.ratio:.2f}× {row.peer.lower()}")
    unit = 1 if sys.platform == "darwin" else 1024
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:.0f} MB")
