"""Figures 2 to 4 of Sonota, Kamiya and Takahashi."""

import math
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import gymnasium as gym
import numpy as np
import xarray as xr
from matplotlib.axes import Axes

from satisficing_rl.analysis import statistics, style
from satisficing_rl.analysis.figures import episode_axis, plot_curves
from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.statistics import Estimate, estimate_mean, estimate_share
from satisficing_rl.envs.plots import plot_policy
from satisficing_rl.studies.study import Claim, Study, Verdict, above, all_of, under

BEST, NEAR_BEST, SECOND_BEST = 8.0, 7.9, 7.0
EPSILON_DECAY = 2000
CONTENT_FOR = 20
"""How many episodes in a row must earn 7 for a member to count as content with it."""

TOLD = "GRC alone, told the best return"
GROUP = "4 GRC, sharing one record"
RS_GROUP = "4 RS, sharing every state's value"
GREEDY = "ε-greedy Q-learning alone"
SMALLER = ("1 GRC, with its own record", "2 GRC, sharing one record", "3 GRC, sharing one record")
TRACED = "4 GRC, member by member"

_SHORT = {TOLD: "GRC told 8", GROUP: "GRC group", RS_GROUP: "RS group", GREEDY: "ε-greedy"}
_TICK: style.Look = {"markersize": 11, "markeredgewidth": 2}
_RECORD = {"agent": "grc", "exchange": "record"}
EXPERIMENT = {
    "env": "SuboptimaWorld-v0",
    "episodes": 4000,
    "runs": 1000,
    "summaries_only": True,
    "conditions": {
        TOLD: {"agent": "grc", "params": {"aspiration": BEST}},
        GROUP: _RECORD | {"size": 4},
        RS_GROUP: {"agent": "rs", "exchange": "state-aspiration", "size": 4},
        GREEDY: {"agent": "q-learning", "params": {"epsilon_decay_episodes": EPSILON_DECAY}},
        **{name: _RECORD | {"size": size} for size, name in enumerate(SMALLER, 1)},
        TRACED: _RECORD | {"size": 4, "episodes": 1000, "summaries_only": False, "record": ["e_g"]},
    },
}


def judge(results: Results) -> Iterator[Claim]:
    arrivals = {short: _arrival(results, name) for name, short in _SHORT.items()}
    yield Claim(
        f"Figure 2: they reach the top in the order {', '.join(arrivals)}.",
        f"The mean return stays at {NEAR_BEST} or more from episode "
        + ", ".join(f"{each:,.0f}".replace("inf", "never") for each in arrivals.values()),
        _in_order(list(arrivals.values())),
    )

    settled = Estimate(*(part[EPSILON_DECAY].item() for part in _band(results, GREEDY)))
    yield Claim(
        "Figure 2: once ε is 0, ε-greedy is just under the top.",
        f"Mean return {settled} after {EPSILON_DECAY:,} episodes, of at most {BEST:g}",
        all_of([above(settled, NEAR_BEST), under(settled, BEST)]),
    )

    finals = [results.summary(name)["final_return"] for name in (*SMALLER, GROUP)]
    yield Claim(
        "Figure 3: each further member raises the group's return.",
        "Final return of 1 to 4 members: " + ", ".join(str(estimate_mean(each)) for each in finals),
        all_of(above(estimate_mean(more - fewer), 0) for fewer, more in pairwise(finals)),
    )

    overtaken, moved_on = second_searches(results[TRACED])
    text = "Figure 4: a member content with 7 searches again once another earns more."
    if overtaken.any():
        share = estimate_share(moved_on[overtaken])
        measured = f"This arose in {overtaken.sum():,} of {len(overtaken):,} runs. "
        measured += f"In {share:.1%} of those, all such members reached 8"
        yield Claim(text, measured, above(share, 0.5))
    else:
        yield Claim(text, "This arose in no run", None)


def second_searches(traced: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """By run: whether a member content with 7 was overtaken, and whether all such reached 8."""
    records, returns = traced["e_g"].to_numpy(), traced["episode_return"].to_numpy()
    # E_G approaches 7 from below, so anything beyond rounding means that a member has earned 8.
    passed = (records.max(axis=1) > SECOND_BEST + 1e-9).argmax(axis=1)
    content = np.zeros(records.shape[:2], bool)
    for run in np.flatnonzero(passed >= CONTENT_FOR):
        latest = returns[run, :, passed[run] - CONTENT_FOR : passed[run]]
        content[run] = (latest == SECOND_BEST).all(axis=1)
    overtaken = np.asarray(content.any(axis=1))
    return overtaken, overtaken & ((records[..., -1] >= NEAR_BEST) | ~content).all(axis=1)


def draw(results: Results, folder: Path) -> Iterator[Picture]:
    runs = results[GROUP].attrs["runs"]
    with style.figure(folder / "social-satisficing-2", size=(7, 3.6)) as (ax,):
        plot_curves(results, conditions=list(_SHORT), smooth=10, ax=ax)
        for position, name in enumerate(_SHORT):
            _mark_arrival(ax, _arrival(results, name).value, position)
        ax.plot([], "|", color=style.GREY, label=f"From here on, at least {NEAR_BEST}", **_TICK)
        _finish(ax, "Sharing one number finds the best goal", runs)
        _draw_world(ax.inset_axes((0.5, 0.05, 0.48, 0.52)))
    yield Picture("social-satisficing-2", "Figure 2. The group beside its three rivals.")

    with style.figure(folder / "social-satisficing-3") as (ax,):
        plot_curves(results, conditions=[GROUP, *reversed(SMALLER)], ax=ax)
        _finish(ax, "Larger groups settle on better goals", runs)
    yield Picture("social-satisficing-3", "Figure 3. Groups of one to four.")

    moved_on = second_searches(results[TRACED])[1]
    run = int(moved_on.argmax())
    with style.figure(folder / "social-satisficing-4") as (ax,):
        for member, record in enumerate(results[TRACED]["e_g"][run]):
            look = style.line_style(member)
            ax.plot(record["episode"] + 1, record, label=f"Member {member}", linewidth=1.4, **look)
        episode_axis(ax)
        ax.set(ylabel="Recent mean return, $E_G$", title=f"One group: run {run}")
    why = ", the first in which a member content with 7 moves on to 8" if moved_on.any() else ""
    yield Picture("social-satisficing-4", f"Figure 4. Run {run} of seed 0{why}.")


def _band(results: Results, name: str) -> Estimate:
    mean, std = (results.summary(name)[f"episode_return_{part}"] for part in ("mean", "std"))
    return statistics.mean_band(mean, std, results[name].attrs["runs"])


def _arrival(results: Results, name: str) -> Estimate:
    """The episodes from which the mean curve, and each edge of its band, stay near the best."""
    value, latest, earliest = (
        statistics.episodes_to_threshold(curve, NEAR_BEST, window=1, lasting=True).item()
        for curve in _band(results, name)
    )
    has_band = results[name].attrs["runs"] > 1
    return Estimate(value, earliest, latest) if has_band else Estimate(value, math.nan, math.nan)


def _in_order(arrivals: list[Estimate]) -> Verdict:
    if any(each.low == math.inf for each in arrivals):
        return False
    return all_of(
        True if first.high < second.low else False if first.low > second.high else None
        for first, second in pairwise(arrivals)
    )


def _mark_arrival(ax: Axes, episode: float, position: int) -> None:
    if math.isfinite(episode):
        colour = style.COLOURS[position]
        ax.plot(episode, NEAR_BEST, "|", color=colour, **_TICK)
        place: style.Look = {"textcoords": "offset points", "ha": "center", "size": 8}
        place["xytext"] = 0, 17 if position == 1 else 8  # The first three lie close together.
        ax.annotate(f"{episode:,.0f}", (episode, NEAR_BEST), color=colour, weight="bold", **place)


def _draw_world(ax: Axes) -> None:
    with gym.make("SuboptimaWorld-v0") as env:
        plot_policy(env, np.zeros((81, 4)), ax)  # With no best action, this is the bare map.
    for label in ax.texts:
        label.set(fontsize=7.5, bbox=None)
    edges = np.arange(8) + 0.5
    ax.set(xlabel=None, ylabel=None, xticks=edges, yticks=edges, axisbelow=False)
    ax.tick_params(length=0, labelbottom=False, labelleft=False)
    ax.grid(True, axis="both", linewidth=0.5)
    ax.spines[:].set(visible=True, color="#d1d5db")
    ax.set_title("SuboptimaWorld", loc="center", size=8, weight="normal", color=style.GREY, pad=4)


def _finish(ax: Axes, title: str, runs: int) -> None:
    ax.grid(False)
    ax.axhline(BEST, color=style.GREY, linewidth=0.8, linestyle=(0, (4, 4)), zorder=1)
    corner: style.Look = {"textcoords": "offset points", "ha": "right", "color": style.GREY}
    ax.annotate("Best goal", (ax.get_xlim()[1], BEST), (0, 5), **corner)
    ax.set(title=title, ylabel="Return per member", ylim=(None, BEST + 0.7))
    style.legend(ax, f"Mean of {runs:,} runs, with 95% bands")


STUDY = Study(
    "social-satisficing",
    "Figures 2 to 4 of Sonota, Kamiya and Takahashi: groups that share only their best record.",
    EXPERIMENT,
    draw,
    judge,
)
