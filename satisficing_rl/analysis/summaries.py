"""Means, spreads and scores over runs, to the same last bit however the runs are shared out.

Floating-point sums depend on their order, so the order is fixed: runs are the leaves of a binary
tree, and only siblings are merged. A chunk of 2^k runs that starts at a multiple of 2^k is one
node, whichever worker computes it.
"""

import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from satisficing_rl.store.files import Arrays

MAX_SCORED_RUNS = 10_000
BATCH_BYTES = 2**21
"""The most that is recorded before it is summarised, so that it stays in the processor's cache."""
CURVES = ("episode_return", "episode_length")
SCORES: tuple[str, ...] = ("mean_return", "mean_length", "final_return", "final_length", "regret")
EXTRA_SCORES: tuple[str, ...] = ("final_best_return", "final_arm_mean", "satisficing_regret")
"""Where the worlds vary, on a bandit, and where the experiment gives an aspiration."""
EVALUATIONS = "evaluation_return"
STEP_POINTS = 200
"""Under a budget of steps, the curves have a value for each of so many equal parts of it."""

Dims = tuple[str, ...]

_MOMENTS = ("mean", "m2", "peak")
_AVERAGED = (*CURVES, EVALUATIONS, "arm_mean")  # Over the members, within each run.


class Scoring(NamedTuple):
    """What scores need to know besides the runs' own variables.

    Attributes:
        best: Each member's best return, unless the runs record their own `best_return`.
        steps: The budget, if it is one of steps.
    """

    best: NDArray[np.float64]
    steps: int | None = None
    has_callback: bool = False
    has_schedule: bool = False
    aspiration: float | None = None

    @classmethod
    def of(cls, best: NDArray[np.float64], settings: Mapping[str, Any]) -> "Scoring":
        steps, callback, schedule = map(settings.get, ("steps", "callback", "schedule"))
        return cls(best, steps, bool(callback), bool(schedule), settings.get("aspiration"))

    @property
    def may_end_early(self) -> bool:
        """Whether runs differ in their number of episodes."""
        return bool(self.steps) or self.has_callback

    def clock(self, lengths: NDArray[Any]) -> NDArray[np.float64]:
        """The budget that a run had spent after each episode, from its lengths by member.

        As in `driver.train`, that is the fewest steps of any member present. A newcomer starts
        from the fewest of those who stay, and to sit out a game's episode costs one step.
        """
        played = np.flatnonzero((lengths > 0).any(axis=0))[-1] + 1
        if played == self.steps:  # Every episode cost one, perhaps for a player who never played.
            return np.arange(1.0, played + 1)
        present = lengths[:, :played] > 0
        if not self.has_schedule:
            present |= present.any(axis=1, keepdims=True)
        taken = np.where(present, np.fmax(lengths[:, :played], 1.0), 0).cumsum(axis=1)
        arrivals = present.argmax(axis=1)
        for episode in np.unique(arrivals[arrivals > 0]):
            before = present[:, episode - 1]
            staying = before & present[:, episode]
            start = taken[staying if staying.any() else before, episode - 1].min()
            taken[arrivals == episode] += start
        clock = taken.min(axis=0, where=present, initial=np.inf)
        if not self.has_callback:  # The run may have ended when the member with the fewest left.
            clock[-1] = max(clock[-1], self.steps or 0)
        return clock


def dimensions(name: str, recorded: Mapping[str, Dims], has_steps: bool) -> Dims:
    """Those of a summary's variable, from those that the recorded ones have in one run."""
    if name in (*SCORES, *EXTRA_SCORES):
        return ("run",)
    if name == "best_return":
        return recorded.get(name, ("member",))
    variable = name.rpartition("_")[0]  # Without its "mean" or "std"
    if variable in CURVES:
        return ("step",) if has_steps else ("episode",)
    return recorded[variable][1:] if variable in _AVERAGED else recorded[variable]


def step_marks(steps: int) -> NDArray[np.int64]:
    points = min(steps, STEP_POINTS)
    return np.array([steps * point // points for point in range(1, points + 1)])


def by_step(curve: NDArray[Any], clock: Any, steps: int, is_total: bool = False) -> NDArray[Any]:
    """In each part of the budget, the mean of the episodes that end there, or the one under way.

    A running total is always that of the one under way. After a callback has stopped a run, NaN.
    """
    marks, curve = step_marks(steps), curve[: len(clock)]
    under_way = np.append(curve, np.nan)[clock.searchsorted(marks)]
    parts, size = marks.searchsorted(clock), len(marks)
    sums, counts = (np.bincount(parts, each, size)[:size] for each in (curve, None))
    return under_way if is_total else np.divide(sums, counts, out=under_way, where=counts > 0)


def padded(values: NDArray[Any], shape: tuple[int, ...], dtype: Any = float) -> NDArray[Any]:
    """An array at this shape, with NaN or False where a run has nothing."""
    if values.shape == shape:
        return values.astype(dtype, copy=False)
    whole = np.full(shape, np.nan if np.dtype(dtype).kind == "f" else 0, dtype)
    whole[tuple(map(slice, values.shape))] = values
    return whole


def stacked(parts: list[NDArray[Any]]) -> NDArray[Any]:
    """Runs as one array, as long as the longest of them."""
    if len(parts) == 1:
        return parts[0]
    _, *shape = np.max([part.shape for part in parts], axis=0)
    return np.concatenate([padded(part, (len(part), *shape), part.dtype) for part in parts])


def safe_scale(peak: NDArray[np.float64]) -> NDArray[np.float64]:
    """A unit in which values up to `peak` can be squared or cubed without leaving float range.

    It is a power of two, so dividing by it changes no digit. For ordinary values it is 1.
    """
    return np.ldexp(1.0, np.trunc(np.frexp(peak)[1] / 200).astype(np.int32) * 200)


def final_episodes(episodes: int) -> int:
    """How many of the last episodes make up a run's final score."""
    return min(100, math.ceil(episodes / 10))


def aligned(start: int, at_most: int) -> range:
    """The largest node of the tree that begins at `start` and has at most so many runs."""
    size = 1 << (at_most.bit_length() - 1)
    return range(start, start + min(size, start & -start or size))


def summarise_in_batches(
    runs: range, record: Callable[[range], Arrays], run_bytes: int, scoring: Scoring, scored: int
) -> Arrays:
    """The node for some runs, recorded a few at a time. Runs below `scored` keep their scores."""
    size = len(runs)
    at_once = 1 if scoring.may_end_early else max(BATCH_BYTES // run_bytes, 1)
    if size <= at_once and size.bit_count() == 1:
        return _summarise(record(runs), scoring, max(scored - runs.start, 0))
    last = min(size & -size, size // 2)  # The last node that is whole, or else the second half
    left, right = (
        summarise_in_batches(part, record, run_bytes, scoring, scored)
        for part in (runs[:-last], runs[-last:])
    )
    return merge(left, size - last, right, last)


def of_all_runs(recorded: Arrays, scoring: Scoring) -> Arrays:
    """The summary of runs that were all kept."""
    runs = range(len(recorded["episode_return"]))
    run_bytes = sum(values[0].nbytes for values in recorded.values())

    def rows(part: range) -> Arrays:
        return {name: values[part.start : part.stop] for name, values in recorded.items()}

    return conclude({runs: summarise_in_batches(runs, rows, run_bytes, scoring, len(runs))})


def merge(left: Arrays, n_left: int, right: Arrays, n_right: int) -> Arrays:
    """The node for two neighbouring spans of runs."""
    node = {name: np.concatenate([left[name], right[name]]) for name in _scores(left)}
    for name in _variables(left):
        keys = [f"{name}_{part}" for part in _MOMENTS]
        shape = tuple(map(max, left[keys[0]].shape, right[keys[0]].shape))
        means, m2s, peaks = ([padded(side[key], shape) for side in (left, right)] for key in keys)
        unit = safe_scale(peak := np.maximum(*peaks))
        within = sum(
            m2 * np.square(np.minimum(safe_scale(own), unit) / unit)
            for m2, own in zip(m2s, peaks, strict=True)
        )
        mean, m2 = _pooled(means[0] / unit, within, means[1] / unit, n_left, n_right)
        node |= zip(keys, (mean * unit, m2, peak), strict=True)
    return node


def conclude(nodes: Mapping[range, Arrays]) -> Arrays:
    """Means, standard deviations and scores, from the largest nodes that cover all the runs."""
    spans = sorted(nodes, key=lambda span: span.start)
    whole = nodes[spans[0]]
    for span in spans[1:]:
        whole = merge(whole, span.start, nodes[span], len(span))
    degrees_of_freedom = spans[-1].stop - 1 or math.nan
    summary: Arrays = {}
    for name in _variables(whole):
        summary[f"{name}_mean"] = whole[f"{name}_mean"]
        variance = whole[f"{name}_m2"] / degrees_of_freedom
        summary[f"{name}_std"] = np.sqrt(variance) * safe_scale(whole[f"{name}_peak"])
    if "best_return_mean" in summary:
        summary["best_return"], _ = summary.pop("best_return_mean"), summary.pop("best_return_std")
    return summary | {name: whole[name] for name in _scores(whole)}


def _summarise(recorded: Mapping[str, NDArray[Any]], scoring: Scoring, keep: int) -> Arrays:
    """The node for 2^k runs, with the scores of the first `keep` of them.

    For each variable it holds the `_mean` over runs, the largest magnitude as `_peak`, and the
    sum of squared deviations as `_m2`, in the unit that `safe_scale` gives for that peak.
    """
    returns = recorded["episode_return"]
    absent = _gaps(returns)
    per_run = {"episode_length": returns[:, 0] * np.nan} | dict(recorded)
    for name in recorded.keys() & _AVERAGED:
        gaps = _gaps(recorded[name]) if name == EVALUATIONS else absent
        per_run[name] = _over_members(recorded[name], gaps)

    played = slice(None)
    if scoring.may_end_early:  # Such a run is summarised by itself, so its own end is known here.
        played = slice(np.flatnonzero(~np.isnan(per_run["episode_return"][0]))[-1] + 1)
    best = recorded.get("best_return", scoring.best[None])
    best = best if best.ndim == 3 else best[..., None]
    attainable = _over_members(
        best if absent is None else np.broadcast_to(best, returns.shape), absent
    )
    attainable = np.broadcast_to(attainable, per_run["episode_return"].shape)[:keep, played]
    earned = per_run.get("arm_mean", per_run["episode_return"])[:keep, played]
    last = final_episodes(earned.shape[-1])

    node: Arrays = {"regret": (attainable - earned).sum(axis=1)}
    for word in ("return", "length"):
        curves = per_run[f"episode_{word}"][:keep, played]
        node[f"mean_{word}"] = curves.mean(axis=1)
        node[f"final_{word}"] = curves[:, -last:].mean(axis=1)
    if "best_return" in recorded:
        node["final_best_return"] = attainable[:, -last:].mean(axis=1)
    if "arm_mean" in recorded:
        node["final_arm_mean"] = earned[:, -last:].mean(axis=1)
    if scoring.aspiration is not None:
        shortfall = np.maximum(scoring.aspiration - recorded.get("arm_mean", returns), 0)
        node["satisficing_regret"] = _over_members(shortfall, absent)[:keep, played].sum(axis=1)
    if scoring.steps:
        clock = scoring.clock(recorded["episode_length"][0])
        per_run |= {name: by_step(per_run[name][0], clock, scoring.steps)[None] for name in CURVES}
    for name in dict.fromkeys([*CURVES, *per_run]):
        moments = _moments(per_run[name].astype(np.float64, copy=False))
        node |= zip((f"{name}_{part}" for part in _MOMENTS), moments, strict=True)
    return node


def _gaps(values: NDArray[Any]) -> NDArray[np.bool_] | None:
    return np.isnan(values) if values.size and np.isnan(values.min()) else None


def _scores(node: Arrays) -> list[str]:
    return [name for name in (*SCORES, *EXTRA_SCORES) if name in node]


def _variables(node: Arrays) -> list[str]:
    return [name.removesuffix("_m2") for name in node if name.endswith("_m2")]


def _over_members(values: NDArray[Any], absent: NDArray[np.bool_] | None) -> NDArray[np.float64]:
    """Average (run, member, episode) over the members who are present."""
    members = values.shape[1]
    if absent is None:
        return values.sum(axis=1) / members
    with np.errstate(invalid="ignore"):
        return np.where(absent, 0, values).sum(axis=1) / (members - absent.sum(axis=1))


def _moments(values: NDArray[np.float64]) -> tuple[NDArray[np.float64], ...]:
    unit = safe_scale(peak := np.maximum(values.max(axis=0), -values.min(axis=0)))
    mean, m2, n = values if (unit == 1).all() else values / unit, np.zeros((1,) * values.ndim), 1
    while len(mean) > 1:
        within = m2[0::2] + m2[1::2] if n > 1 else m2
        mean, m2 = _pooled(mean[0::2], within, mean[1::2], n, n)
        n *= 2
    return mean[0] * unit, m2[0] + np.zeros(mean.shape[1:]), peak


def _pooled(
    left: NDArray[np.float64], within: Any, right: NDArray[np.float64], n_left: int, n_right: int
) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Pool two means, by the update of Chan, Golub and LeVeque.

    δ = right − left;  mean = left + δ n_right / n;  M2 = within + δ² n_left n_right / n
    """
    share = n_right / (n_left + n_right)
    delta = right - left
    return left + delta * share, within + delta * delta * (n_left * share)
