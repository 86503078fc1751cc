"""Check the bandit agents against figures from outside this library. It takes a few minutes."""

import argparse
import math
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

import satisficing_rl as srl

Means = np.ndarray


class Setting(NamedTuple):
    """A bandit, whose arms are given as their means or as how many to draw from U(0, 1)."""

    label: str
    arms: list[float] | int
    pulls: int
    runs: int
    gaussian: bool = False
    target: float | None = None
    """What regret is measured from, if not the best mean."""
    shuffle_every: int | None = None


class Figure(NamedTuple):
    """A mean regret from elsewhere, with its standard error or else its number of runs."""

    agent: str
    regret: float
    error: float | None = None
    runs: int | None = None
    aspiration: float | Callable[[Means], float] | None = None


def between_the_best_two(means: Means) -> float:
    return float(np.sort(means)[-2:].mean())


AGENTS: dict[str, tuple[Any, dict[str, Any]]] = {
    "RS": (srl.RS, {"sample_means": True}),
    "SRS (2022)": (srl.SRS, {"version": 2022}),
    "RS-CH": (srl.RSCH, {}),
    "Sat-UCB+": (srl.SatUCB, {}),
    "Sat-UCB": (srl.SatUCB, {"variant": "plain"}),
    "Thompson": (srl.ThompsonSampling, {}),
    "UCB1": (srl.UCB1, {}),
}
FOUR, TWENTY = [0.2, 0.4, 0.6, 0.8], [arm / 20 for arm in range(20)]

# docs/results/bandit-figures.md gives the source of each figure.
CHECKS = [
    (
        Setting("twenty-gaussian", TWENTY, 10_000, 1000, gaussian=True, target=0.8),
        [Figure("Sat-UCB+", 23.7, 3.7, aspiration=0.8), Figure("Sat-UCB", 58, 9.3, aspiration=0.8)],
    ),
    (
        Setting("four-short", FOUR, 1000, 2000),
        [Figure("SRS (2022)", 5.02, 0.18, aspiration=0.7)],
    ),
    (
        Setting("four-long", FOUR, 5000, 1000),
        [
            Figure("Sat-UCB+", 146.6, 0.6, aspiration=0.9),
            Figure("Sat-UCB", 146.7, 0.6, aspiration=0.9),
            Figure("RS", 695, runs=1000, aspiration=0.9),
        ],
    ),
    (
        Setting("two-short", 2, 1000, 2000),
        [
            Figure("RS", 9.075, runs=1000, aspiration=max),
            Figure("SRS (2022)", 9.312, runs=1000, aspiration=max),
            Figure("RS", 2.026, runs=1000, aspiration=between_the_best_two),
            Figure("SRS (2022)", 2.316, runs=1000, aspiration=between_the_best_two),
            Figure("RS-CH", 5.767, runs=1000),
            Figure("Thompson", 5.899, runs=1000),
            Figure("UCB1", 19.917, runs=1000),
        ],
    ),
    (
        Setting("two-long", 2, 100_000, 2000),
        [Figure("RS-CH", 16.05, runs=10_000), Figure("Thompson", 16.01, runs=10_000)],
    ),
    (
        Setting("twenty-shuffled", 20, 100_000, 200, shuffle_every=2000),
        [
            Figure("RS", 3141, 118, aspiration=between_the_best_two),
            Figure("SRS (2022)", 4049, 112, aspiration=between_the_best_two),
            Figure("Thompson", 6376, 283),
        ],
    ),
]


def regret_of_one_run(setting: Setting, figure: Figure, seed: int) -> float:
    arms = setting.arms
    means = np.random.default_rng(seed).random(arms) if isinstance(arms, int) else np.array(arms)
    kind, parameters = AGENTS[figure.agent]
    if (aspiration := figure.aspiration) is not None:
        parameters = parameters | {
            "aspiration": aspiration(means) if callable(aspiration) else aspiration
        }
    if setting.shuffle_every:
        changing = {"shuffle_every": setting.shuffle_every, "world_seed": seed}
        env = gym.make("BernoulliBandit-v0", probabilities=means, **changing)
        agent = kind(env, seed=seed, forgetting_factor=0.999, **parameters)
        return (means.max() - agent.learn(setting.pulls).returns).sum()
    if setting.gaussian:
        env = gym.make("GaussianBandit-v0", means=means)
    else:
        env = gym.make("BernoulliBandit-v0", probabilities=means)
    agent = kind(env, seed=seed, **parameters)
    agent.learn(setting.pulls)
    pulls = agent.tau_curr if kind is srl.RS else agent.pulls
    return pulls[0] @ np.maximum((setting.target or means.max()) - means, 0)


def rows(setting: Setting, figures: list[Figure]) -> Iterator[str]:
    for figure in figures:
        regrets = np.array([regret_of_one_run(setting, figure, run) for run in range(setting.runs)])
        spread = regrets.std(ddof=1)
        error = spread / math.sqrt(setting.runs)
        their_error = spread / math.sqrt(figure.runs) if figure.runs else figure.error
        gap = (regrets.mean() - figure.regret) / math.hypot(error, their_error)
        aspiration = getattr(figure.aspiration, "__name__", figure.aspiration or "")
        yield (
            f"| {setting.label} | {figure.agent} | {aspiration} | {figure.regret:g} ± "
            f"{their_error:.2f} | {regrets.mean():.2f} ± {error:.2f} | {gap:+.1f}"
            f"{' **disagrees**' if abs(gap) > 4 else ''} |"
        )


def main() -> None:
    labels = [setting.label for setting, _ in CHECKS]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=labels, default=labels)
    wanted = parser.parse_args().only
    print("| Setting | Agent | ℵ | Theirs | Ours | Gap, in standard errors |")
    print("|---|---|---|--:|--:|--:|")
    for setting, figures in CHECKS:
        if setting.label in wanted:
            for row in rows(setting, figures):
                print(row, flush=True)


if __name__ == "__main__":
    main()
