"""Figures 1, 3 and 4 of Yano, Aonuma and Asama."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from satisficing_rl.analysis import style
from satisficing_rl.analysis.figures import episode_axis, plot_band, plot_curves
from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.statistics import estimate_mean, estimate_share
from satisficing_rl.exchanges.contests import Contests
from satisficing_rl.studies.study import Claim, Study, above, all_of, under

PROBE = 36
"""The paper's cell P, at (7, 4)."""
SOLVED_UNDER = 10
LADDER = np.linspace(0.7, 1.0, 4)
QUIET_ROUNDS = 200
ROUNDS_PER_EPISODE = 3
CHANGES = {1500: "leave", 3500: "join", 5500: "join", 6000: "leave"}
"""The paper's failures and newcomers, by contest round."""

GROUP, NO_PROBE, OGAWA, FIXED = "Group of 4", "Group of 4, no probe", "Ogawa's learner", "Fixed"
FAULTS = {
    f"{group}, {leaver} member fails": (group, leaver)
    for group in (GROUP, NO_PROBE)
    for leaver in ("random", "top")
}

_EPISODES = {round(turn / ROUNDS_PER_EPISODE): change for turn, change in CHANGES.items()}
_DEFAULTS = {"agent": "meta-gamma", "size": 4, "exchange": "hierarchy"}
_GROUPS = {GROUP: _DEFAULTS | {"params": {"probe": PROBE}}, NO_PROBE: _DEFAULTS}


def _with_changes(group: str, leaver: str) -> dict[str, Any]:
    return _GROUPS[group] | {
        "schedule": [
            {"episode": episode, change: leaver if change == "leave" else {}}
            for episode, change in _EPISODES.items()
        ],
        "summaries_only": group != GROUP,
        "record": ["episode_length", "gamma"] if group == GROUP else None,
    }


EXPERIMENT = {
    "env": "WindyGridworld-v0",
    "episodes": 3000,
    "runs": 400,
    "summaries_only": True,
    "conditions": {
        **_GROUPS,
        OGAWA: {"agent": "meta-gamma", "params": {"probe": PROBE}},
        FIXED: {"agent": "actor-critic", "sweep": {"params.gamma": [0.7, 0.9, 1.0]}},
        **{name: _with_changes(*case) for name, case in FAULTS.items()},
    },
}


def judge(results: Results) -> Iterator[Claim]:
    yield from _judge_contests(results[GROUP].attrs["runs"])

    steps = {name: results.summary(name)["final_length"] for name in results}
    solved = {name: estimate_share(each < SOLVED_UNDER) for name, each in steps.items()}
    for name, which in ((GROUP, "the group"), (NO_PROBE, "also without the probe, it")):
        final = estimate_mean(steps[name])
        yield Claim(
            f"Figure 3: {which} ends close to the shortest path, of 7 steps.",
            f"{final} steps, with {solved[name]:.1%} of runs solved. The bars are 7.5 and 97%",
            all_of([under(final, 7.5), above(solved[name], 0.97)]),
        )
    yield Claim(
        "Figure 3: both do at least as well as Ogawa's learner, to half a step.",
        f"Ogawa's: {estimate_mean(steps[OGAWA])} steps, with {solved[OGAWA]:.1%} of runs solved",
        all_of(under(estimate_mean(steps[name] - steps[OGAWA]), 0.5) for name in _GROUPS),
    )
    effort = results.summary(GROUP)["mean_length"]
    far_sighted = results.summary(FIXED)["mean_length"].sel(gamma=1.0)
    yield Claim(
        "Not from the paper: a fixed γ = 1 learns faster than the group.",
        f"Steps over all episodes: {estimate_mean(far_sighted)} with γ = 1, "
        f"{estimate_mean(effort)} in the group",
        under(estimate_mean(far_sighted - effort), 0),
    )

    settled = [episode - 1 for episode in _EPISODES] + [-1]
    traced = [results[name]["gamma"] for name in FAULTS if "gamma" in results[name]]
    worst = max(gap_variance(gammas.isel(episode=settled)).max().item() for gammas in traced)
    yield Claim(
        "Figure 4: the ranks even out again after each failure and newcomer.",
        f"The variance of neighbouring gaps in γ settles at {worst:.1g} or less in every run",
        worst < 0.01**2,
    )
    for group, which in ((GROUP, ""), (NO_PROBE, "also without the probe, ")):
        random, top = (solved[name] for name, case in FAULTS.items() if case[0] == group)
        yield Claim(
            f"Figure 4: {which}the task is still solved, whichever member fails.",
            f"Runs solved: {random:.1%} if it is a random one, and {top:.1%} if it is the top one. "
            "The bar is 95%",
            all_of([above(random, 0.95), above(top, 0.95)]),
        )


def gap_variance(gammas: xr.DataArray) -> xr.DataArray:
    """The variance of the gaps between neighbours in rank, among the members who are present."""
    by_member = gammas.transpose(..., "processor")
    ordered = by_member.copy(data=np.sort(by_member))
    return ordered.diff("processor").var("processor")


def draw(results: Results, folder: Path) -> Iterator[Picture]:
    with style.figure(folder / "social-discount-1", panels=2) as axes:
        axes[1].sharey(axes[0])
        for ax, kind in zip(axes, ("mean-field", "sampled"), strict=True):
            for member, ranks in enumerate(_late_start(0, kind)[0].T):
                ax.plot(ranks, linewidth=1.4, **style.line_style(member))
            ax.axvline(QUIET_ROUNDS, color=style.GREY, linewidth=0.8, linestyle=":")
            episode_axis(ax, "Round")
            ax.set(title=f"{kind.capitalize()} contests", ylabel="Rank h")
    yield Picture("social-discount-1", f"Figure 1. Contests start at round {QUIET_ROUNDS}.")

    with style.figure(folder / "social-discount-3") as (ax,):
        plot_curves(results, "episode_length", conditions=[*_GROUPS, OGAWA, FIXED], ax=ax)
        ax.axhline(7, color=style.GREY, linewidth=0.8, linestyle=(0, (4, 4)), zorder=1)
        ax.set(title="Steps to the goal in the windy gridworld", ylim=(0, None))
    yield Picture(
        "social-discount-3", "Figure 3. The grey line is the shortest path, and 80 the limit."
    )

    gammas = results[next(iter(FAULTS))]["gamma"]
    with style.figure(folder / "social-discount-4", panels=2) as (left, right):
        for member, gamma in enumerate(gammas[0]):
            left.plot(gamma["episode"] + 1, gamma, **style.line_style(member))
        unevenness = estimate_mean(gap_variance(gammas))
        plot_band(gammas["episode"] + 1, unevenness, right, smooth=1, **style.line_style(0))
        left.set(title="Each member's γ in run 0", ylabel="Discount factor γ")
        right.set(title="Unevenness over all runs", ylabel="Variance of the gaps in γ")
        for ax in (left, right):
            episode_axis(ax)
            for episode, change in _EPISODES.items():
                mark, top = "kx" if change == "leave" else "ko", ax.get_xaxis_transform()
                ax.plot(episode, 0.98, mark, fillstyle="none", transform=top, clip_on=False)
            ax.set_ymargin(0.1)
    yield Picture("social-discount-4", "Figure 4. A cross is a failure, and a circle a newcomer.")


def _judge_contests(runs: int) -> Iterator[Claim]:
    starts = [_late_start(seed) for seed in range(runs)]
    before = max(np.ptp(ranks[QUIET_ROUNDS - 1]) for ranks, _ in starts)
    error = max(abs(np.sort(gammas) - LADDER).max() for _, gammas in starts)
    yield Claim(
        "Figure 1: once contests start, equals spread into an even ladder.",
        f"Ranks were within {before:.1g} of each other. In all of {runs} runs, γ ends within "
        f"{error:.1g} of 0.7, 0.8, 0.9, 1",
        bool(before < 0.01 and error < 0.01),
    )

    threshold = Contests().threshold
    weak, strong = (
        np.ptp(Contests(rho=factor * threshold, seed=0).run(5000)[-1]) for factor in (0.9, 1.1)
    )
    yield Claim(
        f"Figure 1: a hierarchy needs contests above a threshold, here ρ = {threshold:g}.",
        f"Ranks end {weak:.1g} apart at 10% under it, and {strong:.2g} apart at 10% over it",
        bool(weak < 1e-6 and strong > 0.01),
    )

    ladder = np.sort(starts[0][0][-1])
    ends = np.sort([_late_start(seed, "sampled")[0][-1] for seed in range(runs)])
    rungs = [estimate_mean(rung) for rung in ends.T]
    margin = np.diff(ladder).mean() / 10
    yield Claim(
        "Conjectured: sampled pairwise contests give the same ladder, to a tenth of a gap.",
        f"Mean ranks {', '.join(map(str, rungs))}, against {', '.join(f'{h:.1f}' for h in ladder)}",
        all_of(
            verdict
            for rung, expected in zip(rungs, ladder, strict=True)
            for verdict in (above(rung, expected - margin), under(rung, expected + margin))
        ),
    )


def _late_start(seed: int, kind: str = "mean-field") -> tuple[np.ndarray, np.ndarray]:
    """Four members' ranks as (round, member), with no contests at first, and their last γ."""
    contests = Contests(4, seed=seed, contests=kind)
    rho, contests.rho = contests.rho, 0.0
    quiet = contests.run(QUIET_ROUNDS)
    contests.rho = rho
    return np.concatenate([quiet, contests.run(QUIET_ROUNDS)]), contests.gammas


STUDY = Study(
    "social-discount",
    "Figures 1, 3 and 4 of Yano, Aonuma and Asama: a hierarchy that hands out discount factors.",
    EXPERIMENT,
    draw,
    judge,
)
