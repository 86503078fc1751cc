"""How fast a discovery spreads over a graph, and who gains from it."""

from collections.abc import Iterator
from pathlib import Path

import xarray as xr

from satisficing_rl.analysis import style
from satisficing_rl.analysis.figures import plot_curves, plot_intervals
from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.statistics import episodes_to_threshold, estimate_mean
from satisficing_rl.studies.study import SATISFICERS, Claim, Study, less_regret, mean_above

BEST = 8
RARE_GOAL = [
    ". . . 8 . . .",
    ". . 4 . 4 . .",
    ". 4 . . . 4 .",
    "4 . . S . . 4",
    ". 4 . . . 4 .",
    ". . 4 . 4 . .",
    ". . . 4 . . .",
]
"""Twelve goals, each three steps away. Few members come upon the best one by themselves."""
RING, SMALL_WORLD, SCALE_FREE, COMPLETE = "ring", "small-world", "scale-free", "complete"
GRAPHS = {  # The first three have a mean degree of 4, or very nearly.
    RING: {"generator": "small-world", "k": 4, "p": 0.0},
    SMALL_WORLD: {"generator": "small-world", "k": 4, "p": 0.1},
    SCALE_FREE: {"generator": "scale-free", "m": 2},
    COMPLETE: "complete",
}
DEGREES = {"2": (2, 2), "3": (3, 3), "4–7": (4, 7), "8 or more": (8, float("inf"))}
EXPERIMENT = {
    "env": "GridWorld-v0",
    "env_kwargs": {"desc": RARE_GOAL},
    "episodes": 1000,
    "runs": 40,
    "record": ["episode_return", "degree"],
    "conditions": {
        f"{name}, {kind}": {
            "agent": agent,
            "size": 128,
            "exchange": "record",
            "exchange_params": {"graph": graph},
        }
        for name, agent in SATISFICERS.items()
        for kind, graph in GRAPHS.items()
    },
}


def episodes_to_spread(dataset: xr.Dataset) -> xr.DataArray:
    """When three in four first reach the best goal, or else the length of the run."""
    share = (dataset["episode_return"] == BEST).mean("member")
    return episodes_to_threshold(share, 0.75).clip(max=dataset.sizes["episode"])


def regret_by_degree(dataset: xr.Dataset) -> dict[str, xr.DataArray]:
    """In each run, the mean regret of the members in each class of `DEGREES`."""
    regret, degree = (BEST - dataset["episode_return"]).sum("episode"), dataset["degree"]
    return {
        label: regret.where((degree >= low) & (degree <= high)).mean("member")
        for label, (low, high) in DEGREES.items()
    }


def judge(results: Results) -> Iterator[Claim]:
    for name in SATISFICERS:
        episodes = {kind: episodes_to_spread(results[f"{name}, {kind}"]) for kind in GRAPHS}
        for kind in (SMALL_WORLD, SCALE_FREE, COMPLETE):
            yield Claim(
                f"{name}: the best goal spreads to three in four sooner on a {kind} graph "
                "than on a ring.",
                f"After {estimate_mean(episodes[kind])} episodes, "
                f"against {estimate_mean(episodes[RING])}",
                mean_above(episodes[RING] - episodes[kind], 0),
            )
        least, *_, hubs = regret_by_degree(results[f"{name}, {SCALE_FREE}"]).values()
        text = f"{name}: a hub, with 8 or more neighbours, has less regret than a member with 2."
        yield less_regret(text, hubs, least)


def draw(results: Results, folder: Path) -> Iterator[Picture]:
    with style.figure(folder / "networks-spread", panels=2) as axes:
        for ax, name in zip(axes, SATISFICERS, strict=True):
            # The two agents differ so much in speed that each needs its own span of episodes.
            span = slice(3 * int(episodes_to_spread(results[f"{name}, {RING}"]).mean()))
            runs = {kind: results[f"{name}, {kind}"].isel(episode=span) for kind in GRAPHS}
            found = {kind: it.assign(found=it.episode_return == BEST) for kind, it in runs.items()}
            plot_curves(Results(found), "found", ax=ax)
            ax.set(title=f"128 {name}", ylabel="Share at the best goal", ylim=(0, 1.02))
    yield Picture("networks-spread", "How the best goal spreads over each graph.")

    with style.figure(folder / "networks-degree", panels=2) as axes:
        for ax, name in zip(axes, SATISFICERS, strict=True):
            regrets = regret_by_degree(results[f"{name}, {SCALE_FREE}"])
            plot_intervals(list(regrets), list(map(estimate_mean, regrets.values())), ax)
            ax.set(title=f"128 {name}", xlabel="Regret", ylabel="Neighbours", xlim=(0, None))
    yield Picture("networks-degree", "A member's regret by its degree in a scale-free graph.")


STUDY = Study("networks", "How does a discovery spread, and who gains?", EXPERIMENT, draw, judge)
