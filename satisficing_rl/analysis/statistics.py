"""Estimates and their intervals, with the run as the unit.

A group's members influence each other, so they are averaged within each run and never counted as
samples. Scores are a sequence with one number for each run, or a DataArray with a `run` dimension,
whose other dimensions are kept.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from scipy import special

from satisficing_rl import checks
from satisficing_rl.analysis.summaries import safe_scale

_ROUNDING = 16 * np.finfo(float).eps
# A sample tends to understate its skew. benchmarks/interval_coverage.py measures what this buys.
_SKEW_ALLOWANCE = 1.5
_RANK_SPREAD = 0.42  # √n times the error of the middle half's position, for normal scores
_MEMBERS = ("member", "processor")


class Estimate(NamedTuple):
    """A value and the ends of its interval: floats, or DataArrays over the dimensions kept.

    The ends are NaN where the runs cannot give an interval.
    """

    value: Any
    low: Any
    high: Any

    def __format__(self, spec: str) -> str:
        """`7.99 [7.98, 8.00]`, by default with as many digits as the interval justifies."""
        if np.ndim(self.value):
            return repr(self)
        value, low, high = map(float, self)
        if not spec:
            spec = ",.0f" if abs(value) >= 1000 else ".4g"
            if 1e-6 * max(abs(value), 1e-3) < high - low < math.inf:
                spec = f",.{max(1 - math.floor(math.log10(high - low)), 0)}f"
        interval = "" if math.isnan(low) else f" [{low:{spec}}, {high:{spec}}]"
        return f"{value:{spec}}{interval}"

    def __str__(self) -> str:
        return format(self)


def estimate_mean(scores: ArrayLike, *, confidence: float = 0.95, seed: int = 0) -> Estimate:
    """The mean over runs, with Student's t interval, lengthened on the side of any skew.

    As in Wilson's interval for a share, the variance is taken to grow with the mean, at a rate
    that the third moment gives. Runs that all score the same have no interval, because they do not
    show how far off a rare run could be. `seed` has no effect.
    """
    values, labelled = _by_run(scores)
    runs, (middle, unit, centred) = values.shape[-1], _standardised(values)
    mean, t = centred.mean(axis=-1), _students_t(runs - 1, confidence)
    deviations = centred - mean[..., None]
    squares = deviations * deviations
    with np.errstate(invalid="ignore"):
        variance = squares.sum(axis=-1) / (runs - 1)
        rate = _SKEW_ALLOWANCE * (squares * deviations).mean(axis=-1) / variance
    margin, shift = t * np.sqrt(variance / runs), t * t * rate / (2 * runs)
    reach = np.hypot(margin, shift)
    low, high = np.minimum(-margin, shift - reach), np.maximum(margin, shift + reach)
    return labelled(*(middle + unit * (mean + offset) for offset in (0, low, high)))


def estimate_iqm(scores: ArrayLike, *, confidence: float = 0.95, seed: int = 0) -> Estimate:
    """The interquartile mean, which is the mean of the middle half of the runs.

    The interval is Tukey and McLaughlin's. That is too short where many runs tie, so it is
    lengthened to hold the mean of a middle half that has slid up or down by its ranks' own error.
    `seed` has no effect.
    """
    values, labelled = _by_run(scores)
    runs, (middle, unit, ordered) = values.shape[-1], _standardised(values)
    cut = runs // 4
    kept = runs - 2 * cut

    def middle_half(slide: float) -> np.ndarray:
        edges = np.clip(np.r_[-np.inf, 1:runs, np.inf], cut + slide, runs - cut + slide)
        return (ordered * np.diff(edges)).sum(axis=-1) / kept

    mean, slide = middle_half(0), -special.ndtri(_tail(confidence)) * _RANK_SPREAD * runs**0.5
    winsorised = np.clip(ordered, ordered[..., [cut]], ordered[..., [-1 - cut]])
    error = winsorised.std(axis=-1) * math.sqrt(runs / (kept * max(kept - 1, 1)))
    margin = _students_t(kept - 1, confidence) * error
    low = np.minimum(mean - margin, middle_half(-slide))
    high = np.maximum(mean + margin, middle_half(slide))
    could_be_luck = (low == high) & (0.75**runs > _tail(confidence))
    ends = (np.where(could_be_luck, np.nan, end) for end in (low, high))
    return labelled(*(middle + unit * part for part in (mean, *ends)))


def estimate_median(scores: ArrayLike, *, confidence: float = 0.95) -> Estimate:
    """The median over runs, between two order statistics. Scores may be infinite."""
    values, labelled = _by_run(scores)
    runs, ordered = values.shape[-1], np.sort(values)
    outside = np.sum(special.bdtr(np.arange(runs), runs, 0.5) <= _tail(confidence))
    median = np.median(values, axis=-1)
    known = ~np.isnan(median) & (outside > 0)
    low, high = (np.where(known, ordered[..., end], np.nan) for end in (outside - 1, -outside))
    return labelled(median, low, high)


def estimate_share(outcomes: ArrayLike, *, confidence: float = 0.95) -> Estimate:
    """The share of runs whose outcome is true, with Wilson's interval."""
    values, labelled = _by_run(outcomes)
    if not np.isin(values, (0, 1)).all():
        raise ValueError("A share needs one true or false for each run, such as final_return > 7.9")
    return labelled(*_wilson(values.mean(axis=-1), values.shape[-1], confidence))


def probability_of_beating(
    scores: ArrayLike, rivals: ArrayLike, *, paired: bool = False, confidence: float = 0.95
) -> Estimate:
    """P(X > Y) + P(X = Y)/2, for a random run X of `scores` and Y of `rivals`.

    `paired` says that the runs at each position share a seed, as those of one experiment do. Such
    runs are not independent, so they are not compared with each other. The interval is Wilson's,
    at the sample size that gives the estimate's variance by DeLong's method.
    """
    ours, theirs = _by_run(scores)[0], _by_run(rivals)[0]
    if ours.ndim > 1 or theirs.ndim > 1:
        raise ValueError("Give one score for each run. Choose a point of a sweep with .sel()")
    if paired and len(ours) != len(theirs):
        raise ValueError(f"{len(ours)} runs cannot be paired with {len(theirs)}")
    if np.isnan(ours).any() or np.isnan(theirs).any():
        return Estimate(math.nan, math.nan, math.nan)
    runs = min(len(ours), len(theirs))
    wins, losses = _count_under(ours, theirs), _count_under(theirs, ours)
    if paired and runs > 1:
        own = (ours > theirs) / 2 + (ours >= theirs) / 2
        wins, losses = (wins - own) / (runs - 1), (losses - (1 - own)) / (runs - 1)
    else:
        wins, losses = wins / len(theirs), losses / len(ours)
    chance = float(wins.mean())
    if runs < 2 + paired:
        return Estimate(chance, math.nan, math.nan)
    parts = [(wins - losses) * (runs - 1) / (runs - 2)] if paired else [wins, losses]
    variance = sum(part.var(ddof=1) / len(part) for part in parts)
    # Ties and near-certain wins show little variance, but an outcome may be too rare to have been
    # seen. Both allowances for that come from benchmarks/interval_coverage.py.
    spread = chance * (1 - chance)
    variance = max(variance + min(0.2 / runs, spread) / runs, 2 * spread / runs**2)
    size = spread / variance if spread > 0 else runs
    return Estimate(*map(float, _wilson(chance, size, confidence)))


def episodes_to_threshold(
    curves: xr.DataArray, threshold: Any, *, window: int = 10, lasting: bool = False
) -> xr.DataArray:
    """After how many episodes the mean of the latest `window` first reaches the threshold.

    It is infinite if that never happens. With `lasting`, the mean must also stay there to the end.
    For a curve that should fall, negate both the curve and the threshold.
    """
    if "episode" not in getattr(curves, "dims", ()):
        raise ValueError("curves must be a DataArray with an episode dimension")
    checks.whole_number("window", window, 1, curves.sizes["episode"])
    if not isinstance(threshold, xr.DataArray):
        checks.number("threshold", threshold)
    surplus = _surplus(over_members(curves), threshold).transpose(..., "episode")
    windows = np.lib.stride_tricks.sliding_window_view(surplus.to_numpy(), window, axis=-1)
    reached = windows.sum(axis=-1) >= 0
    if lasting:
        has_ended = _from_here_on(np.isnan(windows[..., -1]))
        reached &= _from_here_on(reached | has_ended)
    first = np.where(reached.any(axis=-1), reached.argmax(axis=-1) + window, np.inf)
    return surplus.isel(episode=0, drop=True).copy(data=first)


def reaches(values: Any, threshold: Any) -> Any:
    """Whether each value is at least the threshold, or short of it only by rounding error."""
    return _surplus(values, threshold) >= 0


def mean_band(mean: Any, std: Any, runs: int, *, confidence: float = 0.95) -> Estimate:
    """mean ± t std / √runs, for curves, of which a summary keeps only these two moments."""
    margin = _students_t(runs - 1, confidence) / math.sqrt(runs) * std
    return Estimate(mean, mean - margin, mean + margin)


def over_members(values: xr.DataArray) -> xr.DataArray:
    """The mean over the members who are present."""
    members = [dim for dim in _MEMBERS if dim in values.dims]
    return values.mean(members) if members else values


def last_evaluation(values: xr.DataArray) -> xr.DataArray:
    """Runs, and the points of a sweep, may differ in their number of evaluations."""
    return values.isel(evaluation=values.count("evaluation").clip(1) - 1, drop=True)


def _surplus(values: Any, threshold: Any) -> Any:
    return values - threshold + _ROUNDING * abs(values)


def _from_here_on(holds: np.ndarray) -> np.ndarray:
    return np.logical_and.accumulate(holds[..., ::-1], axis=-1)[..., ::-1]


def _standardised(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A middle score, a unit, and the sorted scores measured from the one in the other.

    Equal scores then give an exact result, and powers of the scores stay in range.
    """
    if np.isinf(values).any():
        raise ValueError("Some scores are infinite, so they have no mean. Use estimate_median")
    ordered = np.sort(values)
    middle = ordered[..., [values.shape[-1] // 2]]
    unit = safe_scale(abs(ordered[..., [0, -1]]).max(axis=-1, keepdims=True))
    return middle[..., 0], unit[..., 0], ordered / unit - middle / unit


def _by_run(scores: ArrayLike) -> tuple[np.ndarray, Callable[..., Estimate]]:
    """The scores with runs on the last axis, and a function that labels what is left of them."""
    if not isinstance(scores, xr.DataArray):
        if np.ndim(scores) != 1:
            raise ValueError("Give one score for each run, or a DataArray with a run dimension")
        scores = xr.DataArray(np.asarray(scores, float), dims="run")
    if not scores.sizes.get("run"):
        raise ValueError(f"There are no runs in scores of the sizes {dict(scores.sizes)}")
    by_run = over_members(scores).transpose(..., "run")
    rest = by_run.isel(run=0, drop=True)

    def labelled(*parts: np.ndarray) -> Estimate:
        if not rest.dims:
            return Estimate(*(float(part) for part in parts))
        return Estimate(*(rest.copy(data=part.reshape(rest.shape)) for part in parts))

    return by_run.to_numpy().astype(float, copy=False), labelled


def _count_under(scores: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    """For each score, how many of the rivals are under it, with ties counting half."""
    ordered = np.sort(rivals)
    under, up_to = ordered.searchsorted(scores, "left"), ordered.searchsorted(scores, "right")
    return (under + up_to) / 2


def _wilson(share: Any, runs: float, confidence: float) -> tuple[Any, Any, Any]:
    """Wilson's interval misses too often near 0 and 1, so there it takes the exact end.

    Brown, Cai and DasGupta (2001) advise the like for three successes or fewer.
    """
    tail = _tail(confidence)
    pull = special.ndtri(tail) ** 2 / runs

    def lower_end(share: Any) -> Any:
        margin = np.sqrt(pull * share * (1 - share) + pull**2 / 4)
        end, count = (share + pull / 2 - margin) / (1 + pull), share * runs
        exact = special.betaincinv(count, runs - count + 1, tail)
        return np.clip(np.where((count < 3.5) & (share < 0.5), np.fmin(end, exact), end), 0, share)

    return share, lower_end(share), np.maximum(1 - lower_end(1 - share), share)


def _students_t(degrees_of_freedom: int, confidence: float) -> float:
    return -special.stdtrit(degrees_of_freedom, _tail(confidence))


def _tail(confidence: float) -> float:
    if not 0 < checks.number("confidence", confidence) < 1:
        raise ValueError(f"confidence must lie between 0 and 1, such as 0.95, not {confidence}")
    return (1 - confidence) / 2
