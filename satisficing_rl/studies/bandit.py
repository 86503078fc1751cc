"""The bandit agents with an aspiration that is too low, right or too high, and on changing arms."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import xarray as xr
from matplotlib.axes import Axes

from satisficing_rl.analysis import style
from satisficing_rl.analysis.figures import episode_axis
from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.statistics import estimate_share
from satisficing_rl.studies.study import Claim, Study, less_regret, under

ARMS = [0.2, 0.4, 0.6, 0.8]
PULLS, SHUFFLE_EVERY = 5000, 1000
TOO_LOW, RIGHT, TOO_HIGH = 0.5, 0.7, 0.9
FORGETTING_FACTORS = [0.9, 0.97, 0.99, 0.997, 0.999, 1.0]

RS, SAT_UCB, THOMPSON, RS_CH = "RS", "Sat-UCB+", "Thompson sampling", "RS-CH"
FIRST_HALF = "RS, first half"
TOLD: dict[str, tuple[str, dict[str, Any]]] = {
    RS: ("rs", {"sample_means": True}),
    "SRS": ("srs", {}),
    "SRS, 2022": ("srs", {"version": 2022}),
    SAT_UCB: ("sat-ucb", {"c": 0.5}),
    "Sat-UCB": ("sat-ucb", {"c": 0.5, "variant": "plain"}),
    "Satisficer": ("satisficer", {}),
}
"""The agents that are told an aspiration."""
UNTOLD: dict[str, tuple[str, dict[str, Any]]] = {
    THOMPSON: ("thompson", {}),
    RS_CH: ("rs-ch", {}),
    "UCB1": ("ucb1", {}),
    "UCB1, c = 0.5": ("ucb1", {"c": 0.5}),
    "Satisficer, no aspiration": ("satisficer", {}),
}
DRAWN = (RS, "SRS", SAT_UCB, "Satisficer", THOMPSON, RS_CH, "UCB1, c = 0.5")


def changing(name: str) -> str:
    return f"{name}, changing arms"


def _condition(name: str, **more: Any) -> dict[str, Any]:
    agent, params = (TOLD | UNTOLD)[name]
    return {
        "agent": agent,
        "params": params | {"aspiration": RIGHT} if name in TOLD else params,
    } | more


def _on_changing_arms(name: str) -> dict[str, Any]:
    condition = _condition(name, env_kwargs={"shuffle_every": SHUFFLE_EVERY, "world_seed": "run"})
    if condition["agent"] == "satisficer":  # It has no forgetting factor.
        return condition
    return condition | {"sweep": {"params.forgetting_factor": FORGETTING_FACTORS}}


_ASPIRATIONS = {"params.aspiration": [TOO_LOW, RIGHT, TOO_HIGH]}
EXPERIMENT = {
    "env": "BernoulliBandit-v0",
    "env_kwargs": {"probabilities": ARMS},
    "episodes": PULLS,
    "runs": 500,
    "aspiration": TOO_LOW,
    "summaries_only": True,
    "conditions": {
        **{name: _condition(name, sweep=_ASPIRATIONS) for name in TOLD},
        **{name: _condition(name) for name in UNTOLD},
        FIRST_HALF: _condition(RS, episodes=PULLS // 2),
        **{changing(name): _on_changing_arms(name) for name in TOLD | UNTOLD},
    },
}


def on_fixed_arms(results: Results, name: str, aspiration: float) -> xr.Dataset:
    return results[name].sel(aspiration=aspiration, drop=True) if name in TOLD else results[name]


def on_changing_arms(results: Results, name: str) -> xr.Dataset:
    """An agent's results with the forgetting factor that suits it best."""
    found = results[changing(name)]
    if "forgetting_factor" not in found.dims:
        return found
    return found.isel(found["regret"].mean("run").argmin(...))


def judge(results: Results) -> Iterator[Claim]:
    def regret(name: str, aspiration: float = RIGHT, kind: str = "regret") -> xr.DataArray:
        return on_fixed_arms(results, name, aspiration)[kind]

    # The shorter runs have the same seeds, and one wrong pull costs at least 0.2.
    restless = estimate_share(regret(RS) - results[FIRST_HALF]["regret"] > 0.1)
    yield Claim(
        "With an aspiration between the two best arms, RS's regret levels off.",
        f"Share of runs that add any in the second half: {restless}. The bar is 0.05",
        under(restless, 0.05),
    )
    yield less_regret("It then beats Thompson sampling.", regret(RS), regret(THOMPSON))
    yield less_regret(
        "With one that is too low, it loses to Thompson sampling.",
        regret(THOMPSON),
        regret(RS, TOO_LOW),
        of="for RS",
    )
    yield less_regret(
        "But it has less satisficing regret, which counts only shortfalls from that aspiration.",
        regret(RS, TOO_LOW, "satisficing_regret"),
        regret(THOMPSON, kind="satisficing_regret"),
    )
    yield less_regret(
        "With one that is too high, Sat-UCB+ has under a quarter of RS's regret.",
        regret(SAT_UCB, TOO_HIGH),
        regret(RS, TOO_HIGH),
        times=0.25,
    )
    yield less_regret(
        "Told no aspiration, RS-CH is within a quarter of Thompson sampling's regret.",
        regret(RS_CH),
        regret(THOMPSON),
        times=1.25,
    )
    yield less_regret(
        "On changing arms, RS with the right aspiration beats RS-CH, when both forget.",
        on_changing_arms(results, RS)["regret"],
        on_changing_arms(results, RS_CH)["regret"],
    )


def draw(results: Results, folder: Path) -> Iterator[Picture]:
    titles = {TOO_LOW: "Too low", RIGHT: "Right", TOO_HIGH: "Too high"}
    with style.figure(folder / "bandit", panels=3) as axes:
        for ax, (aspiration, title) in zip(axes, titles.items(), strict=True):
            _plot_regret(ax, {name: on_fixed_arms(results, name, aspiration) for name in DRAWN})
            ax.set(title=f"{title}: {aspiration}", xticks=[0, PULLS // 2, PULLS])
    yield Picture("bandit", f"Mean regret on arms that pay with probabilities {ARMS}.")

    with style.figure(folder / "bandit-changing") as (ax,):
        _plot_regret(ax, {name: on_changing_arms(results, name) for name in DRAWN})
        ax.set_title(f"Arms shuffled every {SHUFFLE_EVERY:,} pulls")
    yield Picture("bandit-changing", "Mean regret, each agent with its best forgetting factor.")


def _plot_regret(ax: Axes, found: dict[str, xr.Dataset]) -> None:
    for position, (name, dataset) in enumerate(found.items()):
        regret = (max(ARMS) - dataset["arm_mean_mean"]).cumsum("episode")[9::10]
        ax.plot(regret["episode"] + 1, regret, label=name, **style.line_style(position))
    episode_axis(ax, "Pull")
    ax.set(ylabel="Regret", ylim=(0, None))


STUDY = Study(
    "bandit", "Which bandit agent has the least regret, and when?", EXPERIMENT, draw, judge
)
