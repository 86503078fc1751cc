"""A large sweep, stored as summaries, beside the bare engine on the same points.

Run on its own, this also prints the sweep's peak memory.
"""

import resource
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from unittest.mock import patch

import numpy as np
from engine import beside_usual
from timing import Comparison, speed

import satisficing_rl as srl
from satisficing_rl.experiments import runs as chunks
from satisficing_rl.experiments.plan import plan
from satisficing_rl.experiments.point import sample

EPISODES, SIZE = 1000, 4


def experiment(runs: int) -> dict:
    sweep = {"params.alpha": np.linspace(0.05, 0.5, 10), "params.gamma": np.linspace(0.8, 0.98, 10)}
    group = {"agent": "grc", "size": SIZE, "exchange": "record", "sweep": sweep}
    shared = {"env": "SuboptimaWorld-v0", "episodes": EPISODES, "summaries_only": True}
    return shared | {"runs": runs, "conditions": {"group": group}}


def whole_sweep(runs: int) -> float:
    """From the dict to the NetCDF file, on one core."""
    with tempfile.TemporaryDirectory() as out:
        results = srl.run(experiment(runs), out=out, workers=1, progress=False)
    return float(results["group"]["episode_length_mean"].sum()) * runs * SIZE


def engine_alone(runs: int) -> float:
    """Steps per second, with nothing checked, summarised or stored while the clock runs."""
    [condition] = plan(experiment(runs))
    samples = {each: sample(each) for each in condition.points}

    def steps() -> float:
        each = (chunks.Chunk(it, range(runs))._record(range(runs), None) for it in condition.points)
        return float(sum(arrays["episode_length"].sum() for arrays in each))

    with patch.object(chunks, "sample", samples.get):  # No group is built while the clock runs.
        return speed(steps)


def comparisons() -> Iterator[Comparison]:
    whole_sweep(2)  # It may compile.
    yield beside_usual("Sweep, 100 × 1,000 runs", speed(partial(whole_sweep, 1000)))


def more() -> Iterator[Comparison]:
    before, tenth = engine_alone(100), speed(partial(whole_sweep, 100))
    full, after = speed(partial(whole_sweep, 1000)), engine_alone(100)
    name = "Sweep of 100 points × 1,000 runs, summaries only"
    yield Comparison(name, "The engine alone", full, max(before, after))
    yield Comparison(name, "The same with 100 runs", full, tenth)


if __name__ == "__main__":
    for row in more():
        print(f"{row.speed:,.0f} steps/s, which is {row.ratio:.2f}× {row.peer.lower()}")
    unit = 1 if sys.platform == "darwin" else 1024
    print(f"Peak memory: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6:.0f} MB")
