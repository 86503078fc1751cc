"""Every figure of docs/algorithms/satisficer.md and baselines.md, as Markdown tables.

python benchmarks/satisficer_study.py [targets] [ablation] [baselines] [held-out]
"""

import argparse
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import xarray as xr
from scipy import ndimage

import satisficing_rl as srl

EPISODES = RUNS = 1000
TUNING_SEED, SCORING_SEED = 1, 2


@dataclass
class World:
    """An environment. `unit` is the size of its rewards beside SuboptimaWorld's."""

    env: str = "SuboptimaWorld-v0"
    options: dict[str, Any] = field(default_factory=dict)
    unit: float = 1.0

    @cached_property
    def best(self) -> float:
        return srl.best_return(gym.make(self.env, **self.options))


FAR_GOAL = str(Path(__file__).parents[1] / "envs" / "far_goal.toml")
TARGETS = {
    "Standard": World(),
    "Noise": World(options={"reward_noise": 1}),
    "Size 21": World(options={"size": 21}),
    "Far goal": World("GridWorld-v0", {"path": FAR_GOAL}),
}
SLIP = {"Slip": World(options={"slip": 0.1})}
LIMIT = {"max_episode_steps": 1000}
TOY_TEXT = {
    "FrozenLake": World("FrozenLake-v1", unit=1 / 8),
    "CliffWalking": World("CliffWalking-v1", LIMIT, unit=2),
    "Slippery cliff": World("CliffWalking-v1", LIMIT | {"is_slippery": True}, unit=8),
    "Taxi": World("Taxi-v4", unit=2),
}
FAMILIES = {
    "Open": {},
    "Walls": {"walls": 0.2},
    "Rewards × 100": {"walls": 0.1, "unit": 100},
    "Rewards × 0.01": {"walls": 0.1, "unit": 0.01},
    "Step cost": {"step_cost": 0.1},
    "All negative": {"step_cost": 0.1, "shift": -12},
    "Slip": {"slip": 0.1},
    "Noise": {"noise": 1},
    "All at once": {"walls": 0.1, "step_cost": 0.1, "shift": -12, "slip": 0.1, "noise": 1},
}

# Baselines are told the best return: `initial_value` is an offset from it, in the world's unit.
OPTIMISM = (-8, -4, -2, -1, -0.5, -0.2, 0, 2, 8, 32)
TEMPORAL_DIFFERENCE = {
    "initial_value": OPTIMISM,
    "alpha": (0.03, 0.1, 0.3, 0.6, 1.0),
    "gamma": (0.9, 0.97, 0.99, 1.0),
    "epsilon": (0.0, 0.01),
}
GRIDS = {
    "q-learning": TEMPORAL_DIFFERENCE,
    "sarsa": TEMPORAL_DIFFERENCE,
    "ucb-q-learning": {
        "initial_value": OPTIMISM,
        "c": (0.0, 0.03, 0.3),
        "horizon": (1, 3, 10, 100),
        "gamma": (0.9, 0.97, 0.99),
    },
    "r-max": {"initial_value": OPTIMISM, "known_after": (1, 2, 4, 8), "gamma": (0.97, 0.999)},
}


def random_world(seed, walls=0.0, unit=1.0, shift=0, step_cost=0.0, slip=0.0, noise=0.0) -> World:
    """7 to 15 cells a side, with the start, 4 to 8 goals from 1 to 10 and the walls anywhere."""
    random = np.random.default_rng(seed)
    while True:
        shape, n_goals = random.integers(7, 16, size=2), random.integers(4, 9)
        goals = [str((goal + 1 + shift) * unit) for goal in random.permutation(10)[:n_goals]]
        cells = ["S", *goals, *"#" * int(walls * shape.prod())]
        cells = random.permutation(cells + ["."] * (shape.prod() - len(cells))).reshape(shape)
        rooms, _ = ndimage.label(np.isin(cells, [".", "S"]))
        within_reach = ndimage.binary_dilation(rooms == rooms[cells == "S"])
        if within_reach[np.isin(cells, goals)].all():
            options = {"step_cost": step_cost * unit, "reward_noise": noise * unit, "slip": slip}
            return World("GridWorld-v0", {"desc": [*map(" ".join, cells)], **options}, unit)


def group(size: int = 4, agent: str = "satisficer", **params: Any) -> dict[str, Any]:
    return {"agent": agent, "size": size, "exchange": "record", "params": params}


def alone(agent: str = "satisficer", **params: Any) -> dict[str, Any]:
    return {"agent": agent, "params": params}


def baseline(agent: str, setting: dict[str, float], world: World) -> dict[str, Any]:
    params = {**setting, "initial_value": world.best + setting["initial_value"] * world.unit}
    if "c" in params:
        params["c"] *= world.unit
    return alone(agent, **params)


def play(world: World, conditions: Iterable[dict], runs: int, seed: int) -> list[xr.Dataset]:
    """Each condition's scores, one for each run."""
    named = {str(index): condition for index, condition in enumerate(conditions)}
    settings = {"episodes": EPISODES, "runs": runs, "seed": seed, "summaries_only": True}
    experiment = {"env": world.env, "env_kwargs": world.options, **settings, "conditions": named}
    return list(srl.run(experiment, progress=False).values())


def score(world: World, condition: dict[str, Any], runs: int) -> xr.Dataset:
    return play(world, [condition], runs, SCORING_SEED)[0]


def tune(agent: str, worlds: Sequence[World]) -> dict[str, float]:
    """The setting with the least regret: 4 runs of the whole grid, then 100 of the best dozen."""
    grid = GRIDS[agent]
    settings = [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]
    for runs, keep in ((4, 12), (100, 1)):
        regrets = np.zeros(len(settings))
        for world in worlds:
            conditions = [baseline(agent, setting, world) for setting in settings]
            scores = play(world, conditions, runs // len(worlds), TUNING_SEED)
            regrets += [each.regret.mean() for each in scores]
        settings = [settings[index] for index in regrets.argsort(kind="stable")[:keep]]
    return settings[0]


def with_error(values: Any) -> str:
    """A mean and its standard error."""
    mean, error = np.mean(values), np.std(values, ddof=1) / np.sqrt(len(values))
    return (
        f"{mean:,.1f} ± {error:,.1f}" if error < 1 and mean < 100 else f"{mean:,.0f} ± {error:,.0f}"
    )


def print_row(*cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---|" + "--:|" * (len(cells) - 1))


def targets() -> None:
    print_head("World", "Regret", "Final return", "Steps", "GRC: regret", "Final return", "Steps")
    for name, world in TARGETS.items():
        cells = []
        for agent in ("satisficer", "grc"):
            scores = score(world, group(4, agent), RUNS)
            final, steps = scores.final_return.mean(), scores.mean_length.mean() * EPISODES
            cells += [with_error(scores.regret.values), f"{final:.3f}", f"{steps:,.0f}"]
        print_row(name, *cells)


def ablation() -> None:
    variants = {
        "Group of four": group(),
        "No record: each searches to the end": alone(),
        "Only its own record": group(1),
        "No survey, `survey=0`": group(survey=0),
        "No margins, `confidence=0`": group(confidence=0),
        "The paper's discount, `gamma=0.9`": group(gamma=0.9),
    }
    worlds = TARGETS | SLIP
    print_head("Variant", *worlds)
    for name, condition in variants.items():
        regrets = (score(world, condition, RUNS).regret.values for world in worlds.values())
        print_row(name, *map(with_error, regrets))


def baselines() -> None:
    worlds = TARGETS | SLIP | TOY_TEXT
    tuned = {}
    print_head("World", "Four", "Two", "Alone", "Alone, told", "GRC × 4", *GRIDS)
    for name, world in worlds.items():
        tuned |= {(agent, name): tune(agent, [world]) for agent in GRIDS}
        conditions = [group(4), group(2), alone(), alone(aspiration=world.best), group(4, "grc")]
        conditions += [baseline(agent, tuned[agent, name], world) for agent in GRIDS]
        scores = play(world, conditions, 100 if name in TOY_TEXT else RUNS, SCORING_SEED)
        print_row(name, *(with_error(each.regret.values) for each in scores))
    print_head("World", *(f"{agent}: {', '.join(grid)}" for agent, grid in GRIDS.items()))
    for name in worlds:
        print_row(name, *(", ".join(f"{x:g}" for x in tuned[a, name].values()) for a in GRIDS))


def held_out() -> None:
    """Twenty new worlds of each family. Baselines are tuned on four other worlds of that family."""
    print_head("Family", "Four", "Solved", "Two", "Solved", "GRC × 4", *GRIDS)
    for family, (name, options) in enumerate(FAMILIES.items()):
        practice = [random_world([TUNING_SEED, family, index], **options) for index in range(4)]
        tuned = {agent: tune(agent, practice) for agent in GRIDS}
        regrets, solved = [], []
        for index in range(20):
            world = random_world([SCORING_SEED, family, index], **options)
            conditions = [group(4), group(2), group(4, "grc")]
            conditions += [baseline(agent, tuned[agent], world) for agent in GRIDS]
            scores = play(world, conditions, 25, SCORING_SEED)
            regrets.append([each.regret.mean() / world.unit for each in scores])
            solved.append([(s.final_return > world.best - world.unit / 2).mean() for s in scores])
        four, two, *others = map(with_error, np.transpose(regrets))
        shares = [f"{share:.1%}" for share in np.mean(solved, axis=0)]
        print_row(name, four, shares[0], two, shares[1], *others)


PARTS = {"targets": targets, "ablation": ablation, "baselines": baselines, "held-out": held_out}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(PARTS)}; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is named {unknown.pop()!r}")
    for part in arguments.parts or PARTS:
        PARTS[part]()
