"""What a study is made of, and how its claims are judged."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import xarray as xr

from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.statistics import Estimate, estimate_mean

Verdict = bool | None
"""None if the runs cannot tell."""

SATISFICERS = {"GRC": "grc", "Satisficer": "satisficer"}
"""The two agents that each open question is put to, by their names in figures."""

# These settings make a fair rival of GRC. They are from benchmarks/satisficer_study.py.
TUNED_GRC: dict[str, Any] = {
    "agent": "grc",
    "params": {"alpha": 1.0, "zeta": 30.0, "gamma": 0.999, "gamma_g": 0.0},
}
"""The best for a group of four in SuboptimaWorld."""

AGREEING_RUNS = 30
"""Equal scores give no interval. So many show, at 95%, that under a tenth of all runs differ."""


class Claim(NamedTuple):
    """A statement, what was measured about it, and whether that bears it out."""

    text: str
    measured: str
    holds: Verdict

    @property
    def verdict(self) -> str:
        return "unclear" if self.holds is None else "holds" if self.holds else "fails"


@dataclass(frozen=True)
class Study:
    """An experiment with its own figures and claims.

    Attributes:
        summary: One line on what it asks.
        experiment: What `run` takes.
        draw: Saves figures in a folder, and yields each.
        judge: Yields the claims.
    """

    name: str
    summary: str
    experiment: Mapping[str, Any]
    draw: Callable[[Results, Path], Iterator[Picture]]
    judge: Callable[[Results], Iterator[Claim]]


def above(estimate: Estimate, bound: float) -> Verdict:
    """True if the whole interval is above the bound, and False if it is all on the other side."""
    return True if estimate.low > bound else False if estimate.high < bound else None


def under(estimate: Estimate, bound: float) -> Verdict:
    """True if the whole interval is under the bound, and False if it is all on the other side."""
    return True if estimate.high < bound else False if estimate.low > bound else None


def mean_above(scores: xr.DataArray, bound: float) -> Verdict:
    """Whether the mean over runs is above the bound, also when all the runs score the same."""
    if scores.min() == scores.max() and scores.size >= AGREEING_RUNS:
        return bool(scores.min() > bound)
    return above(estimate_mean(scores), bound)


def all_of(verdicts: Iterable[Verdict]) -> Verdict:
    found = set(verdicts)
    return False if False in found else None if None in found else True


def less_regret(
    text: str, regret: xr.DataArray, baseline: xr.DataArray, of: str = "", times: float = 1.0
) -> Claim:
    """The claim that each run's regret is, on average, under so many `times` a baseline's."""
    measured = f"Regret {estimate_mean(regret)}, against {estimate_mean(baseline)} {of}"
    return Claim(text, measured.rstrip(), mean_above(times * baseline - regret, 0))
