"""Make a stored run again, to see whether today's code still gives it.

A fingerprint covers settings. It cannot cover all that code may read or call, but a run does.
"""

from typing import NamedTuple

import numpy as np
import xarray as xr

from satisficing_rl.analysis.summaries import EXTRA_SCORES, SCORES, padded
from satisficing_rl.experiments.point import Point
from satisficing_rl.play.history import ELAPSED
from satisficing_rl.store.files import Arrays

_CLOCKS = (ELAPSED, "seconds")


class StoredRun(NamedTuple):
    """One run's variables, or its scores if only summaries were kept, without the run axis."""

    number: int
    values: Arrays

    def first_difference(self, replayed: Arrays) -> str | None:
        """The name of a variable in which a chunk of just this run differs."""
        for name, stored in self.values.items():
            if name not in _CLOCKS and not _same(stored, replayed[name][0]):
                return name
        return None


def arrays_of(dataset: xr.Dataset, point: Point) -> Arrays:
    """What a finished condition holds for each run of one point."""
    names = _by_run(point)
    return {name: dataset.variables[name].values[point.index] for name in names if name in dataset}


def telling_run(point: Point, runs: range, arrays: Arrays) -> StoredRun | None:
    """The run to replay, of these. None, if they are summarised and past those that keep scores.

    It is the one that earned most, since a run that never met a reward cannot show that it changed.
    """
    earned = arrays["mean_return" if point.summaries_only else "episode_return"]
    if not len(earned):
        return None
    row = int(np.argmax([np.nansum(run) for run in earned[:1000]]))
    values = {name: np.array(arrays[name][row]) for name in _by_run(point) if name in arrays}
    return StoredRun(runs[row], values)


def _by_run(point: Point) -> tuple[str, ...]:
    return (*SCORES, *EXTRA_SCORES) if point.summaries_only else tuple(point.layout)


def _same(stored: np.ndarray, replayed: np.ndarray) -> bool:
    """But for padding, which is NaN or 0, and depends on the other runs and points."""
    shape = tuple(map(max, stored.shape, replayed.shape))
    return np.array_equal(*(np.nan_to_num(padded(each, shape)) for each in (stored, replayed)))
