"""What a satisficer gains from the records of other kinds of agent."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xarray as xr

from satisficing_rl.experiments import style
from satisficing_rl.experiments.figures import episode_axis, plot_band
from satisficing_rl.experiments.report import Picture
from satisficing_rl.experiments.results import Results
from satisficing_rl.experiments.statistics import estimate_mean
from satisficing_rl.experiments.studies.study import SATISFICERS, Claim, Study, above, gain

ALONE, GREEDY = "alone", "with 3 ε-greedy"
COMPANY: dict[str, list[dict[str, Any]]] = {
    **{f"with 3 {name}": [{"agent": agent, "count": 3}] for name, agent in SATISFICERS.items()},
    GREEDY: [{"agent": "q-learning", "count": 3, "params": {"epsilon_decay_episodes": 500}}],
    ALONE: [],
}
EXPERIMENT = {
    "env": "SuboptimaWorld-v0",
    "episodes": 1000,
    "runs": 300,
    "record": ["episode_return"],
    "conditions": {
        f"{name} {company}": {"members": [{"agent": agent}, *others], "exchange": "record"}
        for name, agent in SATISFICERS.items()
        for company, others in COMPANY.items()
    },
}


def judge(results: Results) -> Iterator[Claim]:
    for name, other in zip(SATISFICERS, reversed(SATISFICERS), strict=True):
        means = {each: _own_returns(results, name, each).mean("episode") for each in COMPANY}
        for company, baseline in ((GREEDY, ALONE), (f"with 3 {other}", f"with 3 {name}")):
            yield Claim(
                f"{name} earns more {company} than {baseline}.",
                f"Its own mean return is {estimate_mean(means[company])}, "
                f"against {estimate_mean(means[baseline])}",
                above(gain(means[company], means[baseline]), 0),
            )


def draw(results: Results, folder: Path) -> Iterator[Picture]:
    with style.figure(folder / "mixed-groups", panels=2) as axes:
        axes[1].sharey(axes[0])
        for ax, name in zip(axes, SATISFICERS, strict=True):
            for position, company in enumerate(COMPANY):
                returns = _own_returns(results, name, company)
                look = style.line_style(position) | {"label": company}
                plot_band(returns["episode"] + 1, estimate_mean(returns), ax, **look)
            episode_axis(ax)
            ax.set(title=f"One {name}", ylabel="Its own return")
        style.legend(axes[1])
    yield Picture("mixed-groups", "One member's return, by the company that it keeps.")


def _own_returns(results: Results, name: str, company: str) -> xr.DataArray:
    return results[f"{name} {company}"]["episode_return"].sel(member=0, drop=True)


STUDY = Study("Can a satisficer learn from other algorithms' records?", EXPERIMENT, draw, judge)
