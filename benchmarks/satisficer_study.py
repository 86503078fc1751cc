"""The regrets, records and claims of docs/results/satisficer.md, as Markdown tables.

python benchmarks/satisficer_study.py [goals] [exploration] [held-out] [memory] [records] [claims]

The baselines' best settings are kept in satisficer_tuning.json. One that is missing is tuned and
added, so delete the file to tune them all again. A lone Satisficer gets four times a world's runs,
so that it has as many members as a group.
"""

import argparse
import itertools
import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
import xarray as xr
from satisficer_worlds import (
    EXPLORATION,
    GOALS,
    MAPS,
    TASKS,
    TOY_TEXT,
    World,
    gambler,
    lottery,
    many_arms,
    rare_crash,
    sticky_cartpole,
)

import satisficing_rl as srl
from satisficing_rl.envs.reader import table_of

EPISODES = 1000
TUNING_SEED, SCORING_SEED = 1, 2
TUNING = Path(__file__).with_name("satisficer_tuning.json")

# `initial_value` is an offset from the best return, which the baselines are thereby told.
OPTIMISM = (-8, -4, -2, -1, -0.5, -0.2, 0, 2, 8, 32)
TEMPORAL_DIFFERENCE = {
    "initial_value": OPTIMISM,
    "alpha": (0.03, 0.1, 0.3, 0.6, 1.0),
    "gamma": (0.9, 0.97, 0.99, 1.0),
    "epsilon": (0.0, 0.01),
}
GRIDS = {
    "grc": {
        "alpha": (0.1, 0.3, 1.0),
        "zeta": (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0),
        "gamma": (0.9, 0.97, 0.99, 0.999),
        "gamma_g": (0.0, 0.5, 0.9),
    },
    "q-learning": TEMPORAL_DIFFERENCE,
    "sarsa": TEMPORAL_DIFFERENCE,
    "ucb-q-learning": {
        "initial_value": OPTIMISM,
        "c": (0.0, 0.03, 0.3),
        "horizon": (1, 3, 10, 100),
        "gamma": (0.9, 0.97, 0.99),
    },
    "r-max": {"initial_value": OPTIMISM, "known_after": (1, 2, 4, 8), "gamma": (0.97, 0.999)},
    "psrl": {
        "concentration": (0.03, 0.1, 0.3, 1, 3),
        "reward_mean": (0, 0.3, 1),
        "reward_std": (0.1, 0.5),
    },
}
IN_UNITS_OF_REWARD = ("initial_value", "c", "reward_mean", "reward_std")


def group(size: int = 4, agent: str = "satisficer", **params: Any) -> dict[str, Any]:
    return {"agent": agent, "size": size, "exchange": "record", "params": params}


def alone(agent: str = "satisficer", **params: Any) -> dict[str, Any]:
    return {"agent": agent, "params": params}


def baseline(agent: str, setting: dict[str, float], world: World) -> dict[str, Any]:
    """GRC learns in a group of four, and the others alone."""
    params = {k: v * world.unit if k in IN_UNITS_OF_REWARD else v for k, v in setting.items()}
    if "initial_value" in params:
        params["initial_value"] += world.best
    return group(4, agent, **params) if agent == "grc" else alone(agent, **params)


def play(
    world: World, conditions: Iterable[dict], runs: int, seed: int = SCORING_SEED, **more: Any
) -> list[xr.Dataset]:
    """Each condition's scores, one for each run."""
    named = {str(index): condition for index, condition in enumerate(conditions)}
    settings = {"episodes": EPISODES, "runs": runs, "seed": seed, "summaries_only": True, **more}
    experiment = {"env": world.env, "env_kwargs": world.options, **settings, "conditions": named}
    return list(srl.run(experiment, workers=1, progress=False).values())


def tuned(agent: str, name: str, worlds: Sequence[World]) -> dict[str, float]:
    """The setting with the least regret: a few runs of the whole grid, then more of the best."""
    known = json.loads(TUNING.read_text()) if TUNING.exists() else {}
    if agent not in known.setdefault(name, {}):
        grid = GRIDS[agent]
        settings = [dict(zip(grid, row, strict=True)) for row in itertools.product(*grid.values())]
        for runs, keep in ((2, 3), (8, 1)) if agent == "psrl" else ((4, 20), (40, 1)):
            regrets = np.zeros(len(settings))
            for world in worlds:
                conditions = [baseline(agent, setting, world) for setting in settings]
                scores = play(world, conditions, runs // len(worlds), TUNING_SEED)
                regrets += [each.regret.mean() for each in scores]
            settings = [settings[index] for index in regrets.argsort(kind="stable")[:keep]]
        known[name][agent] = settings[0]
        lines = (f"  {json.dumps(key)}: {json.dumps(each)}" for key, each in known.items())
        TUNING.write_text("{\n" + ",\n".join(lines) + "\n}\n")
    return known[name][agent]


def with_error(values: Any) -> str:
    """A mean and its standard error."""
    mean, error = np.mean(values), np.std(values, ddof=1) / np.sqrt(len(values))
    digits = int(error < 1 and mean < 100)
    return f"{mean:,.{digits}f} ± {error:,.{digits}f}"


def print_row(*cells: Any) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---|" + "--:|" * (len(cells) - 1))


def goals() -> None:
    others = [agent for agent in GRIDS if agent != "psrl"]
    print_head("World", "Alone", "Four", "The paper's GRC", *others)
    for name, world in (GOALS | TOY_TEXT).items():
        conditions = [group(4), group(4, "grc")]
        conditions += [baseline(agent, tuned(agent, name, [world]), world) for agent in others]
        scores = play(world, [alone()], 4 * world.runs) + play(world, conditions, world.runs)
        print_row(name, *(with_error(each.regret.values) for each in scores))


def exploration() -> None:
    print_head("World", "Alone", "Four, record", "Four, experience", "psrl")
    for name, world in EXPLORATION.items():
        groups = [group(), group() | {"exchange": "experience"}]
        psrl = baseline("psrl", tuned("psrl", name, [world]), world)
        scores = play(world, [alone()], 4 * world.runs) + play(world, [*groups, psrl], world.runs)
        print_row(name, *(with_error(each.regret.values) for each in scores))


def held_out() -> None:
    """Twelve new worlds of each family. Baselines are tuned on two other worlds of that family."""
    for families, others in ((MAPS, ("grc", "q-learning", "r-max")), (TASKS, ("psrl", "r-max"))):
        print_head("Family", "Alone", "Four", *others, "Solved: alone, four")
        for name, make in families.items():
            family = [*MAPS, *TASKS].index(name)
            practice = [make([TUNING_SEED, family, index]) for index in range(2)]
            settings = {agent: tuned(agent, f"Family: {name}", practice) for agent in others}
            regrets, solved = [], []
            for index in range(12):
                world = make([SCORING_SEED, family, index])
                runs = 3 if world.options.get("slip", 1) else 10
                scores = play(world, [alone()], 4 * runs, SCORING_SEED + index)
                scores += play(world, [group(4)], runs, SCORING_SEED + index)
                scores += play(world, [baseline(*each, world) for each in settings.items()], runs)
                regrets.append([each.regret.mean() for each in scores])
                solved.append([(s.final_return > world.best - 0.5).mean() for s in scores[:2]])
            shares = ", ".join(f"{share:.1%}" for share in np.mean(solved, axis=0))
            print_row(name, *map(with_error, np.transpose(regrets)), shares)


def memory() -> None:
    """Four members for 2,000 episodes. In one case the goal of 1 becomes 12 at episode 500."""
    event = {"episode": 500, "env_kwargs": {"rewards": [8, 12, 3, 5, 6, 4, 2, 7]}}
    print_head("`memory`", "Nothing changes", "A better goal appears")
    for episodes in (None, 1000, 300, 100):
        condition = group() if episodes is None else group(memory=episodes)
        scores = play(World(), [condition, condition | {"schedule": [event]}], 40, episodes=2000)
        print_row(episodes, *(with_error(each.regret.values) for each in scores))


def expected_return(env: gym.Env, pick: Callable[[np.ndarray], np.ndarray]) -> float:
    """By backward induction on the true table, where `pick` gives V from Q."""
    world, limit = table_of(env)
    goes_on, values = world.probability * ~world.terminated, np.zeros(world.n_states)
    for _ in range(limit or 1000):
        q = world.mean_reward + (goes_on * values[world.next_state]).sum(axis=2)
        values, before = pick(np.where(world.action_mask, q, np.nan)), values
        if np.abs(values - before).max() < 1e-9:
            break
    return world.start @ values


def records() -> None:
    """How often a lone agent's record exceeds its policy's value by 5% of the range of values."""
    families = {f"Family: {name}": make([SCORING_SEED, 0]) for name, make in (MAPS | TASKS).items()}
    textbook = {"Gambler": World(gambler), "Lottery": World(lottery), "50 arms": World(many_arms)}
    print_head("World", "Too high", "Last record", "Its policy's value")
    for name, world in (textbook | GOALS | TOY_TEXT | EXPLORATION | families).items():
        env, pairs = world.make(), []
        allowed, states = table_of(env)[0].action_mask, np.arange(env.observation_space.n)
        margin = 0.05 * (world.best - expected_return(env, partial(np.nanmin, axis=1)))
        for seed in range(10 if name in textbook else 3):
            agent = srl.Satisficer(env, seed=seed)
            for episodes in [100] + [50] * 18:
                agent.learn(episodes, progress=False)
                policy, _ = agent.predict(states, deterministic=True, mask=allowed)
                pairs.append((agent.record, expected_return(env, itemgetter((states, policy)))))
        posted, true = np.transpose(pairs)
        last = (f"{each[18::19].mean():.2f}" for each in (posted, true))
        print_row(name, f"{np.mean(posted > true + margin):.1%}", *last)


def claims() -> None:
    """How often `satisfied` comes true, and how often the policy then earns less than ℵ."""
    print_head("Task", "ℵ", "Runs", "Claims", "False claims", "Least value claimed")
    for name, make, aspiration, runs, steps in [
        ("Blackjack", partial(gym.make, "Blackjack-v1"), 0.1, 40, 3000),
        ("Rare crash", rare_crash, 0.9, 400, 2000),
        *(("Sticky CartPole", sticky_cartpole, level, 20, 60_000) for level in (50, 100, 475)),
    ]:
        agents = (srl.Satisficer(make(), aspiration=aspiration, seed=seed) for seed in range(runs))
        values = []
        for agent in agents:
            agent.learn(steps=steps, until_satisfied=True, progress=False)
            values += [srl.evaluate(agent, episodes=200)] if agent.satisfied else []
        false, least = sum(value < aspiration for value in values), min(values, default=np.nan)
        print_row(name, aspiration, runs, len(values), false, f"{least:.1f}")

    print_head("ℵ", "Episodes", "Runs of 100 that take the rare prize")
    for level, episodes in ((1.5, 1000), (None, 10_000)):
        group = srl.Group([srl.Satisficer(lottery(), aspiration=level, seed=s) for s in range(100)])
        group.learn(episodes, progress=False)
        print_row(
            level, episodes, sum(it.predict(0, deterministic=True)[0] for it in group.members)
        )


def run_parts(description: str | None, *functions: Callable[[], None]) -> None:
    """Run those of the functions that the command line names, or else all."""
    parts = {each.__name__.replace("_", "-"): each for each in functions}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of {', '.join(parts)}; all by default")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part is named {unknown.pop()!r}")
    for name in arguments.parts or parts:
        parts[name]()


if __name__ == "__main__":
    run_parts(__doc__, goals, exploration, held_out, memory, records, claims)
