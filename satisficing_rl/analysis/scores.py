"""Tables that compare the conditions of an experiment, and the points of its sweeps."""

import math
import warnings
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from satisficing_rl import checks
from satisficing_rl.analysis import settings, statistics
from satisficing_rl.analysis.entries import Entry, Source, best_entries, by_world, entries, grouped
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.statistics import Estimate
from satisficing_rl.analysis.summaries import EVALUATIONS, SCORES

TITLES = {
    "mean_return": "Mean return",
    "mean_return_iqm": "Mean return, IQM",
    "mean_length": "Mean steps per episode",
    "final_return": "Final return",
    "evaluation_return": "Greedy return",
    "regret": "Regret",
    "satisficing_regret": "Satisficing regret",
    "solved": "Runs solved",
    "episodes_to_solve": "Episodes to solve",
    "steps_to_solve": "Steps to solve",
    "final_length": "Final steps per episode",
}
OPTIONAL_SCORES = (EVALUATIONS, "satisficing_regret")
"""For experiments with `evaluate_every`, and with an `aspiration`."""
SOLVED_WITHIN = 0.05
"""By default a run is solved if its final return is within this share of the best attainable."""
SOLVED_WINDOW = 10
MAX_WIN_ROWS = 2000

UNKNOWN = Estimate(math.nan, math.nan, math.nan)


def score_table(results: Results, *, threshold: float | None = None) -> pd.DataFrame:
    """A row for each condition and point of a sweep. Each cell is an `Estimate`, NaN if unknown.

    The columns are `mean_return`, `mean_return_iqm`, `final_return`, `final_length`, `regret`,
    `solved` (the share of runs whose final return reaches the threshold) and `episodes_to_solve`
    (the median over all runs, where one that is not solved counts as infinite). Experiments that
    have them add `evaluation_return`, `satisficing_regret` and `steps_to_solve`.

    Args:
        results: What `run` or `load_results` gave.
        threshold: The return that counts as solved. The default is 5% under the best attainable.
    """
    found = entries(results)
    rows = list(score_rows(found, threshold).values())
    table = pd.DataFrame(rows, pd.Index([each.label for each in found], name="condition"))
    return table.map(lambda cell: cell if isinstance(cell, Estimate) else UNKNOWN)


def win_table(
    results: Results,
    score: str = "mean_return",
    *,
    most: int = 8,
    conditions: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
) -> pd.DataFrame:
    """The chance that a run of each row has a higher score than a run of each column.

    A cell is NaN if its row and column played in different worlds.

    Args:
        results: What `run` or `load_results` gave.
        score: Any score that `plot_sweep` takes.
        most: The most rows for one world. Beyond that, each condition's best points are compared,
            and a warning says how many were left out.
        conditions: The conditions to compare. By default, all.
        at: Narrows a sweep, such as `{"size": 4}`.
    """
    checks.whole_number("most", most, 1)
    found = entries(results, conditions, at)
    check_score(score, found)
    best = {each for rivals in by_world(found).values() for each in best_entries(rivals, most)}
    if len(best) > MAX_WIN_ROWS:
        raise ValueError(
            f"{len(best):,} rows is over the limit of {MAX_WIN_ROWS:,}. Choose some worlds with at"
        )
    if left_out := [each.label for each in found if each not in best]:
        warnings.warn(
            f"win_table left out {len(left_out):,} of {len(found):,} rows, such as "
            f"{left_out[0]!r}. Raise most to compare more than {most} in one world",
            stacklevel=2,
        )
    chosen = [each for each in found if each in best]
    labels = [each.label for each in chosen]
    return pd.DataFrame(win_rows(chosen, score), labels, labels)


def score_rows(found: list[Entry], threshold: float | None) -> dict[Entry, dict[str, Estimate]]:
    if threshold is not None:
        checks.number("threshold", threshold)
    rows = {}
    for source, points in grouped(found, lambda each: each.source).items():
        # All the points of a sweep are estimated at once.
        columns = {name: np.stack(it, axis=-1) for name, it in _columns(source, points, threshold)}
        for each in points:
            rows[each] = {name: Estimate(*it[each.index].tolist()) for name, it in columns.items()}
    return rows


def win_rows(chosen: list[Entry], score: str) -> list[list[Estimate]]:
    def chance(one: Entry, other: Entry) -> Estimate:
        ours, theirs = one.summary.get(score), other.summary.get(score)
        if one is other or one.world != other.world or ours is None or theirs is None:
            return UNKNOWN
        paired = one.source.seed == other.source.seed and ours.size == theirs.size
        return statistics.probability_of_beating(ours, theirs, paired=paired)

    return [[chance(one, other) for other in chosen] for one in chosen]


def estimate(summary: xr.Dataset, score: str) -> Estimate:
    """A score's mean over runs, or NaN if the summary does not have it."""
    if score in summary:
        return statistics.estimate_mean(summary[score])
    if not _has(summary, score):
        return UNKNOWN
    mean, std = (statistics.last_evaluation(summary[f"{score}_{it}"]) for it in ("mean", "std"))
    return statistics.mean_band(mean.to_numpy()[()], std.to_numpy()[()], summary.attrs["runs"])


def check_score(score: str, found: list[Entry]) -> None:
    checks.one_of("score", score, (*SCORES, *OPTIONAL_SCORES))
    if score in OPTIONAL_SCORES and not any(_has(each.source.summary, score) for each in found):
        key = "evaluate_every" if score == EVALUATIONS else "aspiration"
        raise ValueError(f"These results have no {score}. It needs {key} in the experiment")


def _has(summary: xr.Dataset, score: str) -> bool:
    return score in summary or (score == EVALUATIONS and bool(summary.sizes.get("evaluation")))


def _columns(
    source: Source, points: list[Entry], threshold: float | None
) -> Iterator[tuple[str, Estimate]]:
    summary = source.summary
    yield "mean_return", estimate(summary, "mean_return")
    yield "mean_return_iqm", statistics.estimate_iqm(summary["mean_return"])
    for score in ("final_return", "final_length", "regret", *OPTIONAL_SCORES):
        if _has(summary, score):
            yield score, estimate(summary, score)

    bar = _solved_from(source, threshold)
    is_solved, known = _ends_solved(summary, bar), bar.notnull().all("run").to_numpy()
    share = statistics.estimate_share(is_solved)
    yield "solved", Estimate(*(np.where(known, part, np.nan) for part in share))

    episodes, steps = np.full((2, *bar.shape), np.nan)
    for point in points:
        if known[point.index] and point.kept is not None:
            episodes[point.index] = counts = episodes_to_solve(point, bar[point.index])
            if source.steps:
                steps[point.index] = cost_until(counts, point.clocks)
    yield "episodes_to_solve", statistics.estimate_median(bar.copy(data=episodes))
    if source.steps:
        yield "steps_to_solve", statistics.estimate_median(bar.copy(data=steps))


def cost_until(episodes: np.ndarray, spent: Any) -> list[float]:
    """What each run had spent after so many episodes, which may be infinitely many."""
    return [n if n == np.inf else own[int(n) - 1] for n, own in zip(episodes, spent, strict=True)]


def _solved_from(source: Source, threshold: float | None) -> xr.DataArray:
    """The return that counts as solved in each run's last world, or NaN if there is none."""
    summary = source.summary
    final = summary["final_return"]
    if threshold is not None:
        return xr.full_like(final, threshold)
    if "final_best_return" in summary:
        best = summary["final_best_return"]
    else:
        each = summary["best_return"]
        best = each.mean("member").where(summary["regret"].notnull())
        if source.settings["schedule"]:  # Who is there at the end matters, if their worlds differ.
            best = best.where(each.min("member") == each.max("member"))
    return (best - SOLVED_WITHIN * abs(best)).transpose(*final.dims)


def _ends_solved(summary: xr.Dataset, bar: Any) -> xr.DataArray:
    """A bandit is judged by the arms that were pulled, since its rewards are mostly luck."""
    return statistics.reaches(summary.get("final_arm_mean", summary["final_return"]), bar)


def episodes_to_solve(entry: Entry, threshold: Any) -> np.ndarray:
    """The episodes until each run first reached its threshold in its last world.

    A run that does not end solved never did: it may have touched the threshold, but by luck.
    """
    bar = xr.zeros_like(entry.summary["final_return"]) + threshold
    earned = statistics.over_members(entry.kept.get("arm_mean", entry.kept["episode_return"]))
    played = earned.count("episode").to_numpy()
    changes = [int(event["episode"]) for event in settings.changes(entry.schedule)]
    starts = np.array([max((at for at in changes if at < end), default=0) for end in played])
    first = np.empty(len(played))
    for start in np.unique(starts):
        runs = starts == start
        since = earned[runs, start:]
        window = min(SOLVED_WINDOW, since.sizes["episode"])
        first[runs] = start + statistics.episodes_to_threshold(since, bar[runs], window=window)
    return np.where(_ends_solved(entry.summary, bar), np.minimum(first, played), np.inf)
