"""An entry's mean curves, against episodes or against steps."""

from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import xarray as xr

from satisficing_rl import checks
from satisficing_rl.analysis import statistics, summaries
from satisficing_rl.analysis.entries import Entry
from satisficing_rl.analysis.statistics import Estimate
from satisficing_rl.analysis.summaries import CURVES, EVALUATIONS

REGRET = "regret"


class NoCurve(ValueError):
    """The results do not hold what this curve needs."""


class Curve(NamedTuple):
    """The mean over runs and its band, at so many episodes or steps.

    Attributes:
        total: Where there is no band, the last value with its interval.
    """

    x: np.ndarray
    band: Estimate
    in_steps: bool
    total: Estimate | None = None


def is_in_steps(shown: Collection[Entry], variable: str) -> bool:
    """Whether the x axis counts steps, as it does if any budget is one of steps."""
    stepped = [each for each in shown if each.source.steps]
    # Other variables are taken by episode, and summaries by step do not tell when one was played.
    if variable not in (*CURVES, REGRET) and any(each.kept is None for each in stepped):
        return False
    return bool(stepped)


def curve_of(entry: Entry, variable: str, in_steps: bool) -> Curve:
    """With `in_steps`, each episode lies at the mean number of steps taken by its end."""
    if variable == REGRET:
        curve = _regret(entry)
    elif variable in (*CURVES, EVALUATIONS, "arm_mean") and f"{variable}_mean" in entry.summary:
        curve = _summarised(entry, variable)
    else:
        curve = _recorded(entry, variable)
    if np.isnan(curve.band.value).all():
        raise NoCurve(f"{entry.label!r} has no {variable}: it was not recorded")
    if in_steps and not curve.in_steps:
        return curve._replace(x=_mean_clock(entry)[curve.x - 1], in_steps=True)
    return curve


def member_curves(entry: Entry) -> list[Curve]:
    """Each member's own return, against the unit of the budget."""
    returns = entry.kept["episode_return"].dropna("member", how="all").to_numpy()
    return [_over_runs(by_run, entry) for by_run in returns.swapaxes(0, 1)]


def mean_best(entry: Entry) -> np.ndarray:
    """The mean best return, by episode if it changes. NaN if the results do not tell it."""
    best = entry.summary["best_return"]
    all_stay = all("env_kwargs" in event for event in entry.schedule)
    if all_stay or best.min("member").equals(best.max("member")):
        return best.mean("member").to_numpy()
    if entry.kept is None:
        return np.array(np.nan)
    return _over_present(entry.kept["best_return"], entry.kept).mean(axis=0)


def best_curve(entry: Entry, in_steps: bool) -> tuple[np.ndarray, np.ndarray]:
    """The best attainable return as time goes on, in a world that changes."""
    if not (in_steps and entry.source.steps):
        best = mean_best(entry)
        return _mean_clock(entry) if in_steps else np.arange(1, len(best) + 1), best
    if entry.kept is None:
        raise NoCurve(f"{entry.label!r} kept only summaries")
    curve = _over_runs(_over_present(entry.kept["best_return"], entry.kept), entry)
    return curve.x, curve.band.value


def _summarised(entry: Entry, variable: str) -> Curve:
    mean, std = entry.summary[f"{variable}_mean"], entry.summary[f"{variable}_std"]
    (along,) = mean.dims
    band = statistics.mean_band(mean.to_numpy(), std.to_numpy(), entry.source.runs)
    return Curve(mean[along].to_numpy() + (along == "episode"), band, along == "step")


def _regret(entry: Entry) -> Curve:
    """The running sum of each episode's best return less what was earned."""
    summary, kept, steps = entry.summary, entry.kept, entry.source.steps
    if summary[REGRET].isnull().any():
        raise NoCurve(f"{entry.label!r} has no regret: its best return is unknown")
    if kept is not None:
        earned = _over_present(kept.get("arm_mean", kept["episode_return"]), kept)
        by_run = (_over_present(kept["best_return"], kept) - earned).cumsum(axis=1)
        return _over_runs(by_run, entry, is_total=True)

    # Means add up over episodes, but spreads do not, so only the total has an interval.
    total, best = statistics.estimate_mean(summary[REGRET]), mean_best(entry)
    mean = summary.get("arm_mean_mean", summary["episode_return_mean"])
    if np.isnan(best).all() or "episode" not in mean.dims:
        x, value = np.array([steps or summary.sizes["episode"]]), np.array([total.value])
    else:
        value = (best - mean.to_numpy()).cumsum()
        x = np.arange(1, len(value) + 1)  # With a budget of steps, this is a bandit.
    return Curve(x, Estimate(value, value * np.nan, value * np.nan), bool(steps), total)


def _recorded(entry: Entry, variable: str) -> Curve:
    if variable == EVALUATIONS:
        raise NoCurve(f"{entry.label!r} has no {variable}: it has no evaluate_every")
    if (kept := entry.kept) is None:
        offered = ", ".join([*CURVES, REGRET])
        raise NoCurve(f"{entry.label!r} kept only summaries, which have curves for {offered}")
    traces = [str(name) for name in kept.data_vars if "episode" in kept[name].dims]
    checks.one_of(f"variable of {entry.condition!r}:", variable, [*traces, REGRET, EVALUATIONS])
    return _over_runs(statistics.over_members(kept[variable]).to_numpy(), entry)


def _over_runs(by_run: np.ndarray, entry: Entry, is_total: bool = False) -> Curve:
    x = np.arange(1, by_run.shape[1] + 1)
    if steps := entry.source.steps:
        x, by_run = summaries.step_marks(steps), at_steps(by_run, entry, is_total)
    mean = by_run.mean(axis=0)
    unit = summaries.safe_scale(abs(by_run).max(axis=0))
    std = unit * (by_run / unit).std(axis=0, ddof=1) if len(by_run) > 1 else mean * np.nan
    return Curve(x, statistics.mean_band(mean, std, len(by_run)), bool(steps))


def at_steps(by_run: np.ndarray, entry: Entry, is_total: bool = False) -> np.ndarray:
    """Each run's values by episode, as a curve over the budget of steps."""
    runs = zip(by_run, entry.clocks, strict=True)
    return np.array([summaries.by_step(*run, entry.source.steps or 0, is_total) for run in runs])


def _over_present(values: xr.DataArray, kept: xr.Dataset) -> np.ndarray:
    """By run and episode, the mean over the members who played it, with no copy of the values."""
    returns = kept["episode_return"]
    present = ~np.isnan(returns.to_numpy())
    whole = values.variable.set_dims(dict(returns.sizes)).transpose(*returns.dims).to_numpy()
    with np.errstate(invalid="ignore"):
        return whole.sum(axis=1, where=present) / present.sum(axis=1)


def _mean_clock(entry: Entry) -> np.ndarray:
    if entry.kept is not None and entry.source.steps:
        episodes = entry.kept.sizes["episode"]
        return np.mean([summaries.padded(each, (episodes,)) for each in entry.clocks], axis=0)
    lengths = entry.summary["episode_length_mean"]
    if lengths.isnull().all():
        raise NoCurve(
            f"{entry.label!r} did not record episode_length, so it cannot be drawn against steps"
        )
    return lengths.to_numpy().cumsum()
