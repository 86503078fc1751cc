"""Whether a record is worth sharing between members whose worlds differ."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from satisficing_rl.analysis import style
from satisficing_rl.analysis.figures import plot_curves
from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results
from satisficing_rl.studies.study import KINDS, Claim, Study, less_regret

REWARDS = np.array([8, 1, 3, 5, 6, 4, 2, 7])
SAME, SHUFFLED, RICHER = "the same world", "shuffled rewards", "one richer world"
WORLDS = {
    SAME: [REWARDS] * 4,
    SHUFFLED: [np.roll(REWARDS, 2 * member) for member in range(4)],
    RICHER: [REWARDS] * 3 + [REWARDS + 1],
}
EXPERIMENT = {
    "env": "SuboptimaWorld-v0",
    "episodes": 1000,
    "runs": 300,
    "record": ["episode_return"],
    "conditions": {
        f"{name}, {kind}": {
            **agent,
            "exchange": "record",
            "members": [{"env_kwargs": {"rewards": rewards.tolist()}} for rewards in worlds],
        }
        for name, agent in KINDS.items()
        for kind, worlds in WORLDS.items()
    },
}
_CASES = {SHUFFLED: "each member's best goal in its own place", RICHER: "a record out of reach"}


def judge(results: Results) -> Iterator[Claim]:
    for name in KINDS:
        same = results.summary(f"{name}, {SAME}")["regret"]
        for kind, case in _CASES.items():
            regret = results.summary(f"{name}, {kind}")["regret"]
            text = f"{name}: with {case}, regret grows by under a quarter."
            yield less_regret(text, regret, same, f"in {SAME}", times=1.25)


def draw(results: Results, folder: Path) -> Iterator[Picture]:
    with style.figure(folder / "differing-worlds", panels=len(KINDS)) as axes:
        for ax, name in zip(axes, KINDS, strict=True):
            plot_curves(results, "regret", conditions=[f"{name}, {kind}" for kind in WORLDS], ax=ax)
            ax.set(title=f"Four {name}", ylabel="Regret per member", ylim=(0, None))
    yield Picture("differing-worlds", "Regret, against the best goal in each member's own world.")


STUDY = Study(
    "differing-worlds", "Does a record help members whose worlds differ?", EXPERIMENT, draw, judge
)
