"""The first paper's claim, in a world without a grid."""

from collections.abc import Iterator
from pathlib import Path

import xarray as xr

from satisficing_rl.analysis import style
from satisficing_rl.analysis.figures import plot_curves
from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.statistics import estimate_share
from satisficing_rl.studies.study import Claim, Study, above, less_regret

SHARING, ALONE, MODEST = "Sharing a record", "Alone, no aspiration", "Alone, aspiration 5"
LAST_EPISODES = 50
FOUR = {"agent": "continuous-satisficer", "size": 4}
EXPERIMENT = {
    "env": "ContinuousSuboptimaWorld-v0",
    "episodes": 600,
    "runs": 40,
    "record": ["episode_return"],
    "conditions": {
        SHARING: {**FOUR, "exchange": "record"},
        ALONE: FOUR,
        MODEST: {**FOUR, "params": {"aspiration": 5}},
    },
}


def ends_at_best_goal(runs: xr.Dataset) -> xr.DataArray:
    """For each run, whether every member reached the best goal in most of its last episodes."""
    last = runs["episode_return"].isel(episode=slice(-LAST_EPISODES, None))
    return ((last == runs["best_return"]).mean("episode") > 0.5).all("member")


def judge(results: Results) -> Iterator[Claim]:
    shares = {name: estimate_share(ends_at_best_goal(results[name])) for name in results}
    yield Claim(
        "A group that shares a record ends at the best goal in over 90% of runs.",
        f"The share of runs is {shares[SHARING]}, against {shares[ALONE]} alone, and "
        f"{shares[MODEST]} with an aspiration of 5",
        above(shares[SHARING], 0.9),
    )
    shortfalls = {name: runs.best_return - runs.episode_return for name, runs in results.items()}
    regret = {name: each.sum("episode").mean("member") for name, each in shortfalls.items()}
    for other, how in ((ALONE, "with no aspiration"), (MODEST, "with an aspiration of 5")):
        text = f"Members that share a record have less regret than members alone {how}."
        yield less_regret(text, regret[SHARING], regret[other])


def draw(results: Results, folder: Path) -> Iterator[Picture]:
    with style.figure(folder / "continuous-goals") as (ax,):
        plot_curves(results, ax=ax)
    yield Picture("continuous-goals", "The returns of four continuous satisficers.")


STUDY = Study(
    "continuous-goals",
    "Does one shared number lead a group to the best goal of a continuous world?",
    EXPERIMENT,
    draw,
    judge,
)
