"""Pulls a second of each bandit agent, beside a plain NumPy loop. Run it for every size."""

import random
import time
from collections.abc import Callable, Iterator

import numpy as np
from numpy_bandits import RULES
from timing import Comparison

import satisficing_rl as srl

SIZES = {4: 200, 20: 40, 1000: 2}
"""For each number of arms, how many runs the library plays."""
PULLS, REPEATS = 10_000, 3


def numpy_loop(rule: Callable, arms: list[float]) -> int:
    """One run. Its first pull of each arm is not counted, and takes next to no time."""
    pulls, means = np.ones(len(arms)), np.array([float(random.random() < p) for p in arms])
    for _ in range(PULLS // 4):
        arm = rule(pulls, means)
        pulls[arm] += 1
        means[arm] += ((random.random() < arms[arm]) - means[arm]) / pulls[arm]
    return PULLS // 4


def library(agent: str, params: dict, arms: list[float]) -> int:
    bandit = {"env": "BernoulliBandit-v0", "env_kwargs": {"probabilities": arms}}
    size = {"episodes": PULLS, "runs": SIZES[len(arms)]}
    conditions = {"c": {"agent": agent, "params": params}}
    srl.run(bandit | size | {"conditions": conditions}, workers=1, progress=False)
    return size["episodes"] * size["runs"]


def speed(job: Callable[..., int], *arguments: object) -> float:
    """The best of a few tries in processor time, which leaves out the one that compiles."""
    speeds = []
    for _ in range(REPEATS):
        began = time.process_time()
        speeds.append(job(*arguments) / (time.process_time() - began))
    return max(speeds)


def comparison(label: str, size: int) -> Comparison:
    (rule, agent, params), arms = RULES[label], np.linspace(0.2, 0.8, size).tolist()
    ours, theirs = speed(library, agent, params, arms), speed(numpy_loop, rule, arms)
    return Comparison(f"{label}, {size} arms", "NumPy loop", ours, theirs)


def more() -> Iterator[Comparison]:
    return (comparison(label, 4) for label in RULES)


def main() -> None:
    print("| Agent |", *(f"{size:,} arms |" for size in SIZES))
    print("|---|" + "--:|" * len(SIZES))
    for label in RULES:
        rows = [comparison(label, size) for size in SIZES]
        cells = (f"{row.speed / 1e6:.3g} M ({row.ratio:.3g}×) |" for row in rows)
        print(f"| {label} |", *cells, flush=True)


if __name__ == "__main__":
    main()
