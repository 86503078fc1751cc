"""The figures of docs/results/groups.md, as Markdown tables.

python benchmarks/social.py [policy] [harm] [choices] [leader]
"""

import time
import timeit
from collections.abc import Callable
from functools import partial
from typing import Any

import gymnasium as gym
import numpy as np
from satisficer_study import SCORING_SEED, play, print_head, print_row, run_parts, with_error
from satisficer_worlds import EXPLORATION, GOALS, MAPS, TASKS, TOY_TEXT, World, grid
from scipy.stats import gmean, sem

import satisficing_rl as srl

SIXTEEN = {"agent": "satisficer", "size": 16, "exchange": "policy"}
NOISY_GROUPS = {"RiverSwim-v0": 200, "Taxi-v4": 24}
"""How many groups play where one group's regret varies by a third or more."""


def policy_worlds() -> dict[str, list[World]]:
    """Every world of the Satisficer's benchmark, with four of each family."""
    worlds = {name: [world] for name, world in (GOALS | TOY_TEXT | EXPLORATION).items()}
    for family, (name, make) in enumerate((MAPS | TASKS).items()):
        worlds[f"Family: {name}"] = [make([SCORING_SEED, family, index]) for index in range(4)]
    return worlds


def policy_scores(worlds: list[World], group: dict[str, Any] = SIXTEEN) -> list[np.ndarray]:
    """By run: regret alone and in the group, and its numbers over those of sharing every step."""
    found = []
    for world in worlds:
        runs = NOISY_GROUPS.get(world.env, max(world.runs // 8 // len(worlds), 2))
        [alone] = play(world, [{"agent": "satisficer"}], 8 * runs)
        record = ["episode_return", "episode_length", "numbers_sent"]
        [played] = play(world, [group], runs, summaries_only=False, record=record)
        regret = (world.best - played.episode_return).sum("episode").mean("member")
        steps = played.episode_length.sum(["member", "episode"])
        found.append([alone.regret, regret, played.numbers_sent / (5 * steps)])
    return [np.concatenate(column) for column in zip(*found, strict=True)]


def policy() -> None:
    print_head("World", "Groups", "Alone", "Sixteen", "Ratio", "Numbers, over sharing experience")
    ratios = []
    for name, worlds in policy_worlds().items():
        alone, shared, numbers = policy_scores(worlds)
        ratios.append(shared.mean() / alone.mean())
        cells = with_error(alone), with_error(shared), f"{ratios[-1]:.2f}", f"{numbers.mean():.3f}"
        print_row(name, len(shared), *cells)
    print_row("Geometric mean", "", "", "", f"{gmean(ratios):.2f}", "")


def harm() -> None:
    """Eight Satisficers in SuboptimaWorld. The first member is not scored."""
    rewards, eight, lie = np.array([8, 1, 3, 5, 6, 4, 2, 7]), [{"count": 8}], {"bias": {0: 10.0}}
    shuffled = [{"env_kwargs": {"rewards": np.roll(rewards, at).tolist()}} for at in range(8)]
    richer = [{"env_kwargs": {"rewards": (rewards + 1).tolist()}}, {"count": 7}]
    blind = [{"agent": "q-learning", "params": {"epsilon": 0}}, {"count": 7}]
    cases = {
        "All honest": (eight, {}),
        "On a ring": (eight, {"graph": "ring"}),
        "Half the posts are lost": (eight, {"loss": 0.5}),
        "They meet every 10th episode": (eight, {"every": 10}),
        "One adds 10 to its record": (eight, lie),
        "A poor learner adds 10": (blind, lie),
        "One world pays 1 more": (richer, {}),
        "Each has its best goal elsewhere": (shuffled, {}),
    }
    print_head("Case", "Regret", "Final return")
    for name, (members, options) in cases.items():
        case = {"agent": "satisficer", "members": members, "exchange": "policy"}
        case["exchange_params"] = options
        [played] = play(World(), [case], 40, summaries_only=False, record=["episode_return"])
        returns = played.episode_return.isel(member=slice(1, None)).mean("member")
        final = f"{returns[:, -100:].mean():.3f}"
        print_row(name, with_error((8 - returns).sum("episode").values), final)


def numpy_any_arms(runs: int, alpha: float, copying: float, conformity: float) -> np.ndarray:
    """The same model with all runs and members at once. Gives the choices, by pull."""
    random, shape = np.random.default_rng(0), (runs, 10)
    means, noise, arms = np.array([1, 1.5]), np.array([0, 1.0]), np.arange(2)[:, None, None]
    q, pulled = np.zeros((len(arms), *shape)), np.zeros((len(arms), *shape), bool)
    weight, choices = (0.1 + np.arange(10)) ** conformity, np.empty((150, *shape), int)
    for pull in range(150):
        chance = np.exp(7 * (q - q.max(axis=0)))
        chance /= chance.sum(axis=0)
        if pull:
            copied = weight[pulled.sum(axis=2, keepdims=True) - pulled]
            chance += copying * (copied / copied.sum(axis=0) - chance)
        choices[pull] = chosen = (random.random(shape) > chance[:-1].cumsum(axis=0)).sum(axis=0)
        pulled = chosen == arms
        q += alpha * pulled * (means[chosen] + noise[chosen] * random.standard_normal(shape) - q)
    return choices


def numpy_two_arms(runs: int, alpha: float, copying: float, conformity: float) -> np.ndarray:
    """The same, written for just this bandit."""
    random, shape = np.random.default_rng(0), (runs, 10)
    safe, risky, choices = np.zeros(shape), np.zeros(shape), np.empty((150, *shape), bool)
    weight = (0.1 + np.arange(10)) ** conformity
    copied = weight / (weight + weight[::-1])
    for pull in range(150):
        chance = 1 / (1 + np.exp(7 * (safe - risky)))
        if pull:
            others = choices[pull - 1].sum(axis=1, keepdims=True) - choices[pull - 1]
            chance += copying * (copied[others] - chance)
        choices[pull] = chosen = random.random(shape) < chance
        risky += alpha * chosen * (1.5 + random.standard_normal(shape) - risky)
        safe += alpha * ~chosen * (1 - safe)
    return choices


def cpu_seconds(job: Callable[[], Any]) -> float:
    return min(timeit.repeat(job, timer=time.process_time, number=1, repeat=3))


def choices(runs: int = 10_000) -> None:
    """Ten softmax Q-learners between a sure 1 and a Normal(1.5, 1), for 150 pulls."""
    arms = {"means": [1, 1.5], "reward_noise": [0, 1]}

    def ours(alpha: float, copying: float, conformity: float) -> Any:
        group = {"agent": "softmax-q", "params": {"alpha": alpha, "beta": 7}, "size": 10}
        group["exchange"] = "choices"
        group["exchange_params"] = {"copying": copying, "conformity": conformity}
        world, settings = World("GaussianBandit-v0", arms), {"episodes": 150, "record": ["action"]}
        return play(world, [group], runs, summaries_only=False, **settings)[0].action

    print_head("α", "σ", "θ", "Risky", "In NumPy")
    for case in (0.5, 0, 1), (0.5, 0.25, 2), (0.5, 0.5, 2), (0.5, 0.5, 1), (0.8, 0.25, 4):
        shares = ours(*case)[..., 75:].mean(), numpy_two_arms(runs, *case)[75:].mean()
        print_row(*case, *(f"{each:.3f}" for each in shares))

    env, case = gym.make("GaussianBandit-v0", **arms), (0.5, 0.25, 2)
    one = srl.Group([srl.SoftmaxQ(env, seed=seed) for seed in range(10)], srl.ShareChoices())
    print_head("Groups", "Speed over NumPy's", "Over its two-armed one")
    for groups, job in (
        (1, partial(one.learn, 150, record=["action"])),
        (runs, partial(ours, *case)),
    ):
        peers = [partial(loop, groups, *case) for loop in (numpy_any_arms, numpy_two_arms)]
        print_row(groups, *(np.array([*map(cpu_seconds, peers)]) / cpu_seconds(job)).round(2))


GAMMAS = (0.7, 0.8, 0.9, 0.95, 0.99, 1.0)
Q_LEARNING = {"alpha": 0.1, "epsilon": 0.02, "epsilon_decay_episodes": 600}
LEADER_TASKS = {
    "SuboptimaWorld": World(),
    "With noise": GOALS["Noise"],
    "Windy gridworld": World("WindyGridworld-v0"),
    "Corridor": grid([["1", ".", "S", *"." * 6, "5"]]),
    "Far goal": GOALS["Far goal"],
    "Random MDP, 3 outcomes": EXPLORATION["Random MDP, 3 outcomes"],
    "Random MDP, 10 outcomes": EXPLORATION["Random MDP, 10 outcomes"],
    "RiverSwim": EXPLORATION["RiverSwim 6"],
    **{name: TOY_TEXT[name] for name in ("FrozenLake", "CliffWalking", "Taxi")},
}
UNSEEN_TASKS = {
    "Slip": GOALS["Slip"],
    "Inventory": EXPLORATION["Inventory"],
    "Map with a step cost": MAPS["Step cost"]([SCORING_SEED, 0]),
    **{name: TASKS[name]([SCORING_SEED, 0]) for name in ("Shortest path", "Machine repair")},
}
"""These played no part in the design."""
LEADER_RUNS = dict.fromkeys(["SuboptimaWorld", "With noise", "Corridor", "Slip"], 2000)
LEADER_RUNS |= dict.fromkeys(["CliffWalking", "Taxi", "Inventory"], 50)
"""The rest have 200 runs."""


def hierarchy(**settings: Any) -> dict[str, Any]:
    four = {"agent": "q-learning", "params": Q_LEARNING, "size": 4}
    return {**four, "exchange": "hierarchy", "exchange_params": settings}


def leader() -> None:
    """Regret over 3,000 episodes, over that of each task's best fixed γ."""
    fixed = [{"agent": "q-learning", "params": Q_LEARNING | {"gamma": it}} for it in GAMMAS]
    bereft = hierarchy(leader="return") | {"schedule": [{"episode": 1000, "leave": "top"}]}
    groups = [hierarchy(), hierarchy(leader="return"), bereft]
    names = [*(f"γ = {it:g}" for it in GAMMAS), "Reliability", "Return", "Return, top lost"]
    for tasks in LEADER_TASKS, UNSEEN_TASKS:
        print_head("Task", *names)
        ratios, errors = [], []
        for name, world in tasks.items():
            scores = play(world, fixed + groups, LEADER_RUNS.get(name, 200), episodes=3000)
            regrets = np.array([each.regret for each in scores])
            best = regrets[regrets[: len(fixed)].mean(axis=1).argmin()]
            ratios.append(regrets.mean(axis=1) / best.mean())
            errors.append(sem(regrets / regrets.mean(axis=1)[:, None] - best / best.mean(), axis=1))
            print_row(name, *(f"{each:.2f}" for each in ratios[-1]))
        means, error = gmean(ratios), np.linalg.norm(errors, axis=0) / len(tasks)
        print_row("Geometric mean", *map("{:.3f} ± {:.3f}".format, means, means * error))
        print_row("Worst", *(f"{each:.2f}" for each in np.max(ratios, axis=0)))


if __name__ == "__main__":
    run_parts(__doc__, policy, harm, choices, leader)
