"""The studies that sweep one setting of a group in SuboptimaWorld."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, NullLocator

from satisficing_rl.analysis import style
from satisficing_rl.analysis.figures import plot_sweep
from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.statistics import estimate_mean
from satisficing_rl.studies.study import (
    NOISE_TUNED_GRC,
    SATISFICERS,
    TUNED_GRC,
    Claim,
    Study,
    less_regret,
    mean_above,
)

Settings = Mapping[str, Any]

SHARING_RECORDS: dict[str, Settings] = {
    label: {"agent": agent, "exchange": "record"} for label, agent in SATISFICERS.items()
}


def with_tuned(grc: Settings) -> dict[str, Settings]:
    """`SHARING_RECORDS`, and then GRC with these tuned settings."""
    return SHARING_RECORDS | {"tuned GRC": {**grc, "exchange": "record"}}


def sweep_study(
    name: str,
    summary: str,
    *,
    sweep: Settings,
    axis: str,
    claims: Callable[..., Iterator[Claim]],
    size: int | None = 4,
    groups: Mapping[str, Settings] = SHARING_RECORDS,
    variants: Mapping[str, Settings] | None = None,
    runs: int = 500,
) -> Study:
    """A study that puts one question to each kind of group, in SuboptimaWorld.

    Args:
        name: What `study` calls it, and the name of its figure.
        summary: The question.
        sweep: The one setting that it sweeps, with its values.
        axis: That setting, in words.
        claims: Given a group's summary in each variant, it yields the claims about that group.
        size: How many members a group has, unless that is swept.
        groups: Each kind of group's agent and exchange, by its name in the figure.
        variants: Further settings, by a few words on them. Each is a condition for each group.
        runs: How many runs it has by default.
    """
    cases = {f", {words}": each for words, each in variants.items()} if variants else {"": {}}
    experiment = {
        "env": "SuboptimaWorld-v0",
        "episodes": 1000,
        "runs": runs,
        "summaries_only": True,
        "sweep": sweep,
        "conditions": {
            label + case: {**group, **({"size": size} if size else {}), **settings}
            for label, group in groups.items()
            for case, settings in cases.items()
        },
    }

    def judge(results: Results) -> Iterator[Claim]:
        for label in groups:
            for claim in claims(*(results.summary(label + case) for case in cases)):
                yield claim._replace(text=f"{label}: {claim.text}")

    return Study(name, summary, experiment, partial(_draw, name, axis), judge)


def regret_axis(ax: Axes) -> None:
    """Label the y axis, and make it logarithmic, since regrets differ many times over."""
    ax.set_ylabel("Regret per member")
    if ax.dataLim.y0 > 0:
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        ax.yaxis.set(major_formatter="{x:,g}", minor_locator=NullLocator())


def _draw(stem: str, swept: str, results: Results, folder: Path) -> Iterator[Picture]:
    """Regret and final return, against the value that `swept` describes."""
    with style.figure(folder / stem, panels=2) as (left, right):
        plot_sweep(results, "regret", ax=left)
        plot_sweep(results, "final_return", ax=right)
        left.set(title="The cost of learning", xlabel=swept)
        regret_axis(left)
        right.set(title="Where it ends", xlabel=swept)
        left.legend().remove()
    yield Picture(stem, "Regret over all episodes, and the return of the last 100.")


def group_size_claims(summary: xr.Dataset) -> Iterator[Claim]:
    alone, pair = (summary["final_return"].sel(size=size) for size in (1, 2))
    yield Claim(
        "two members are enough to end above 7.9.",
        f"Final return {estimate_mean(pair)}, against {estimate_mean(alone)} alone",
        mean_above(pair, 7.9),
    )
    few, many = (summary["regret"].sel(size=size) for size in (4, 64))
    yield less_regret("each of 64 members has less regret than each of 4.", many, few)


GROUP_SIZE = sweep_study(
    "group-size",
    "How small can a group be, and does a large one help?",
    sweep={"size": [1, 2, 3, 4, 8, 16, 32, 64]},
    axis="Members",
    claims=group_size_claims,
    groups=with_tuned(TUNED_GRC),
    size=None,
    runs=200,
)


LIE = 2.0
LIAR_COUNTS = {"honest": 0, "one liar": 1, "two liars": 2}


def liars_claims(*summaries: xr.Dataset) -> Iterator[Claim]:
    honest, one, two = (summary["regret"] for summary in summaries)
    usual = honest.sel(pool=1.0)
    for text, regret in {
        "with the greatest record, one liar in eight": one.sel(pool=1.0),
        "with the 0.75 quantile, one liar in eight": one.sel(pool=0.75),
        "with the 0.75 quantile, a second liar": two.sel(pool=0.75),
        "with no liar, the 0.75 quantile": honest.sel(pool=0.75),
    }.items():
        baseline = "for the greatest of honest records"
        yield less_regret(
            f"{text} adds under a quarter to the regret.", regret, usual, baseline, 1.25
        )


LIARS = sweep_study(
    "liars",
    "What does a member who overstates its record cost, and does a quantile mend that?",
    sweep={"exchange_params.pool": [0.5, 0.6, 0.7, 0.75, 0.85, 0.9, 1.0]},
    axis="Quantile that is pooled",
    claims=liars_claims,
    size=8,
    variants={
        words: {"exchange_params": {"bias": [LIE] * count + [0.0] * (8 - count)}}
        for words, count in LIAR_COUNTS.items()
    },
    runs=200,
)


def reward_noise_claims(summary: xr.Dataset) -> Iterator[Claim]:
    for noise, bar in ((1.0, 7.9), (4.0, 7.0)):
        point = summary.sel(reward_noise=noise)
        final = estimate_mean(point["final_return"])
        yield Claim(
            f"with noise of σ = {noise:g}, a group of four ends above {bar:g}.",
            f"Final return {final}, and regret {estimate_mean(point['regret'])}",
            mean_above(point["final_return"], bar),
        )


REWARD_NOISE = sweep_study(
    "reward-noise",
    "Does sharing a record survive noisy rewards?",
    sweep={"env_kwargs.reward_noise": [0.0, 0.25, 0.5, 1.0, 2.0, 3.0, 4.0]},
    axis="σ of the noise on a goal's reward",
    claims=reward_noise_claims,
    groups=with_tuned(NOISE_TUNED_GRC),
)


def sharing_interval_claims(summary: xr.Dataset) -> Iterator[Claim]:
    always, sparse = (summary["regret"].sel(every=every) for every in (1, 10))
    text = "sharing every 10th episode adds under a quarter to the regret."
    yield less_regret(text, sparse, always, "for every episode", times=1.25)
    final = summary["final_return"].sel(every=100)
    yield Claim(
        "sharing every 100th episode still ends above 7.9.",
        f"Final return {estimate_mean(final)}",
        mean_above(final, 7.9),
    )


SHARING_INTERVAL = sweep_study(
    "sharing-interval",
    "Can a group share its record less often than every episode?",
    sweep={"exchange_params.every": [1, 2, 5, 10, 20, 50, 100, 200, 500]},
    axis="Episodes between exchanges",
    claims=sharing_interval_claims,
    groups=with_tuned(TUNED_GRC),
)


GROUPS: dict[str, Settings] = {
    **{f"{label}, records": group for label, group in SHARING_RECORDS.items()},
    "RS, state aspirations": {"agent": "rs", "exchange": "state-aspiration"},
    "ε-greedy, Q-values": {
        "agent": "q-learning",
        "params": {"epsilon_decay_episodes": 300},
        "exchange": "q-values",
    },
}


def shuffled_rewards_claims(summary: xr.Dataset) -> Iterator[Claim]:
    same, own = (summary["final_return"].sel(world_seed=each) for each in ("run", "member"))
    yield Claim(
        "rewards shuffled for each member lower the final return by under 0.1.",
        f"Final return {estimate_mean(own)}, against {estimate_mean(same)} in one world for all",
        mean_above(own - same, -0.1),
    )


SHUFFLED_REWARDS = sweep_study(
    "shuffled-rewards",
    "Which messages still help when each member's best goal lies elsewhere?",
    sweep={"env_kwargs.world_seed": ["run", "member"]},
    axis="The rewards are shuffled anew for each",
    claims=shuffled_rewards_claims,
    groups=GROUPS,
    runs=200,
)
