"""What a satisficer gains from the records of other kinds of agent."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xarray as xr

from satisficing_rl.analysis import style
from satisficing_rl.analysis.figures import episode_axis, plot_band
from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.statistics import estimate_mean
from satisficing_rl.studies.study import KINDS, Claim, Study, less_regret

ALONE, GREEDY = "with only its own record", "with 3 ε-greedy"
COMPANY: dict[str, list[dict[str, Any]]] = {
    **{f"with 3 {name}": [{**agent, "count": 3}] for name, agent in KINDS.items()},
    GREEDY: [{"agent": "q-learning", "count": 3, "params": {"epsilon_decay_episodes": 500}}],
    ALONE: [],
}
EXPERIMENT = {
    "env": "SuboptimaWorld-v0",
    "episodes": 1000,
    "runs": 300,
    "record": ["episode_return"],
    "conditions": {
        f"{name} {company}": {"members": [agent, *others], "exchange": "record"}
        for name, agent in KINDS.items()
        for company, others in COMPANY.items()
    },
}


def judge(results: Results) -> Iterator[Claim]:
    for name, other in zip(KINDS, ("Satisficer", "GRC", "Satisficer"), strict=True):
        regret = {each: _own_regret(results, name, each)[:, -1] for each in COMPANY}
        for company, baseline in ((GREEDY, ALONE), (f"with 3 {other}", f"with 3 {name}")):
            text = f"{name} has less regret of its own {company} than {baseline}."
            yield less_regret(text, regret[company], regret[baseline])


def draw(results: Results, folder: Path) -> Iterator[Picture]:
    with style.figure(folder / "mixed-groups", panels=len(KINDS)) as axes:
        for ax, name in zip(axes, KINDS, strict=True):
            for position, company in enumerate(COMPANY):
                curve = estimate_mean(_own_regret(results, name, company))
                look = style.line_style(position)
                plot_band(curve.value["episode"] + 1, curve, ax, label=company, **look)
            episode_axis(ax)
            ax.set(title=f"One {name}", ylabel="Its own regret", ylim=(0, None))
        style.legend(axes[0])
    yield Picture("mixed-groups", "One member's regret, by the company that it keeps.")


def _own_regret(results: Results, name: str, company: str) -> xr.DataArray:
    """The first member's running regret, as (run, episode)."""
    own = results[f"{name} {company}"].sel(member=0, drop=True)
    return (own["best_return"] - own["episode_return"]).cumsum("episode")


STUDY = Study(
    "mixed-groups",
    "Can a satisficer learn from other algorithms' records?",
    EXPERIMENT,
    draw,
    judge,
)
