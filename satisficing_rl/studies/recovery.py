"""How soon agents find the best goal again after the rewards change."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xarray as xr

from satisficing_rl.analysis import style
from satisficing_rl.analysis.figures import episode_axis, plot_band
from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.statistics import estimate_mean
from satisficing_rl.studies.study import TUNED_GRC, Claim, Study, less_regret, mean_above

CHANGE, SHUFFLED = 500, [1, 8, 6, 4, 3, 5, 7, 2]
CHANGES = {
    "shuffled": ({}, SHUFFLED),
    "shuffled, with noise": ({"reward_noise": 1}, SHUFFLED),
    "shuffled and halved": ({}, [reward / 2 for reward in SHUFFLED]),
}
"""The world before each change, and the rewards after it."""

_FOUR = {"size": 4, "exchange": "record"}
_Q_LEARNING = {
    "agent": "q-learning",
    "params": {"initial_value": 10, "alpha": 0.3, "gamma": 0.97, "epsilon": 0},
}
LEARNERS: dict[str, dict[str, Any]] = {
    "four Satisficers": {"agent": "satisficer", **_FOUR},
    "one Satisficer": {"agent": "satisficer"},
    "four GRC": {"agent": "grc", **_FOUR},
    "four tuned GRC": {**TUNED_GRC, **_FOUR},
    "one tuned GRC, told 8": {"agent": "grc", "params": {**TUNED_GRC["params"], "aspiration": 8}},
    "one tuned Q-learner": _Q_LEARNING,
    "four sharing Q-values": {**_Q_LEARNING, "size": 4, "exchange": "q-values"},
}
EXPERIMENT = {
    "env": "SuboptimaWorld-v0",
    "episodes": 2000,
    "runs": 100,
    "record": ["episode_return"],
    "conditions": {
        f"{name}: {change}": {
            **learners,
            "env_kwargs": before,
            "schedule": [{"episode": CHANGE, "env_kwargs": {"rewards": rewards}}],
        }
        for change, (before, rewards) in CHANGES.items()
        for name, learners in LEARNERS.items()
    },
}


def judge(results: Results) -> Iterator[Claim]:
    group = "four Satisficers"
    for change in CHANGES:
        shortfall = shortfall_after(results, group, change)
        final = -shortfall[:, -100:].mean("episode")
        yield Claim(
            f"Rewards {change}: {group} end within 0.1 of the new best return.",
            f"Final return less the best {estimate_mean(final)}",
            mean_above(final, -0.1),
        )
        for rival in ("four tuned GRC", "one tuned Q-learner"):
            yield less_regret(
                f"Rewards {change}: {group} then have less regret than {rival}.",
                shortfall.sum("episode"),
                shortfall_after(results, rival, change).sum("episode"),
            )


def draw(results: Results, folder: Path) -> Iterator[Picture]:
    with style.figure(folder / "recovery", panels=len(CHANGES)) as axes:
        for ax, change in zip(axes, CHANGES, strict=True):
            for position, name in enumerate(LEARNERS):
                curve = estimate_mean(shortfall_after(results, name, change).cumsum("episode"))
                look = style.line_style(position)
                plot_band(curve.value["episode"] + 1 - CHANGE, curve, ax, label=name, **look)
            episode_axis(ax, "Episodes since the change")
            ax.set(title=change.capitalize(), yscale="log", ylim=(10, 10_000))
            ax.yaxis.set_major_formatter("{x:,g}")
        axes[0].set_ylabel("Regret per member")
    yield Picture("recovery", "Regret since the change, against the new best return.")


def shortfall_after(results: Results, name: str, change: str) -> xr.DataArray:
    """The best return less the members' mean, as (run, episode), from the change on."""
    played = results[f"{name}: {change}"].isel(episode=slice(CHANGE, None))
    shortfall = (played["best_return"] - played["episode_return"]).mean("member")
    return shortfall.transpose("run", "episode")


STUDY = Study("recovery", "Who recovers when the world changes?", EXPERIMENT, draw, judge)
