"""What a run of a comparison achieved, and at what cost."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from satisficing_rl.experiments.compare.trials import COSTS, Log

Logs = Mapping[str, Sequence[Log]]

WINDOW = 100
"""The episodes in a mean return, as in Gymnasium's thresholds and Stable-Baselines3's logs."""

_SHORTEST_WINDOW = 10


def window_for(logs: Logs) -> int:
    """`WINDOW`, unless the best run's episodes are too long for a tenth of the steps to hold it.

    A hundred perfect episodes of CartPole would take 50,000 steps, and leave none to learn in.
    """
    best = max((_last_tenth(log) for runs in logs.values() for log in runs), key=np.mean)
    return min(max(len(best), _SHORTEST_WINDOW), WINDOW)


def scores_of(logs: Logs, target: float | None, window: int) -> pd.DataFrame:
    """A row for each agent and run. A cost to the target is infinite if the run never got there."""
    rows = []
    for label, runs in logs.items():
        for run, log in enumerate(runs):
            row = {"agent": label, "run": run, "final_return": _last_tenth(log).mean()}
            row |= {cost: log[cost][-1] for cost in COSTS}
            if target is not None:
                at = first_to_reach(log["return"], target, window)
                row |= {f"{c}_to_target": math.inf if at is None else log[c][at] for c in COSTS}
            rows.append(row)
    return pd.DataFrame(rows).astype({"episodes": int, "steps": int})


def recent_means(returns: np.ndarray, window: int) -> np.ndarray:
    """After each episode, the mean of the latest `window` returns, or of as many as there are."""
    sums = np.convolve(returns, np.ones(window))[: len(returns)]
    return sums / np.minimum(np.arange(1, len(returns) + 1), window)


def first_to_reach(returns: np.ndarray, target: float, window: int = WINDOW) -> int | None:
    """The index of the episode that first brings the mean of a full window to the target."""
    means = recent_means(returns, window)[window - 1 :]
    reached = np.flatnonzero(means >= target - 1e-12 * abs(target))
    return int(reached[0]) + window - 1 if reached.size else None


def _last_tenth(log: Log) -> np.ndarray:
    return log["return"][log["steps"] > 0.9 * log["steps"][-1]]
