"""ContinuousSatisficer on classic control, beside tuned PPO and DQN.

    python benchmarks/continuous.py PART [--seeds N] [--first-seed N] [TASK ...]

Each part prints the figures of one table in docs/results/continuous-satisficer.md.
"""

import argparse
import time
from collections.abc import Iterator
from copy import deepcopy
from itertools import islice

import gymnasium as gym
import numpy as np
from continuous_scoring import Policy, Race, Task, mean_return
from continuous_tasks import AWKWARD, CLASSIC, DECEPTIVE, HELD_OUT, ContextualBandit

import satisficing_rl as srl


def stepping(agent: srl.ContinuousSatisficer, seed: int) -> Iterator[int]:
    """Learn one step at a time, so that a budget is kept exactly. Yields the steps so far."""
    env, steps = agent.env, 0
    observation, _ = env.reset(seed=seed)
    while True:
        yield steps
        action = agent.act(observation)
        after, reward, terminated, truncated, _ = env.step(action)
        agent.observe(observation, action, reward, after, terminated, truncated)
        observation, steps = env.reset()[0] if terminated or truncated else after, steps + 1


def greedy(agent: srl.ContinuousSatisficer) -> Policy:
    return lambda observations: agent.predict(observations, deterministic=True)[0]


def scores(
    task: Task, aspiration: float | None, seed: int, marks: list[int], race: Race | None = None
) -> list[float]:
    """The greedy policy's mean return after each of these numbers of steps."""
    agent = srl.ContinuousSatisficer(task.make(), aspiration=aspiration, seed=seed)
    policy, snapshots = greedy(agent), []
    for steps in islice(stepping(agent, seed), marks[-1] + 1):
        if race:
            race.goes_on(steps, policy)
        if steps in marks:
            snapshots.append(greedy(deepcopy(agent, {id(agent.env): None})))
    return [mean_return(task, each) for each in snapshots]


def report(label: str, task: Task, marks: list[int], found: list[list[float]]) -> None:
    for steps, means in zip(marks, np.transpose(found), strict=True):
        print(
            f"{label}, {steps:,} steps: {(means >= task.threshold).sum()} of {len(means)} meet "
            f"{task.threshold:g}; median {np.median(means):.4g}, worst {means.min():.4g}"
        )


def report_races(label: str, races: list[Race]) -> None:
    """A run that never got there counts with the seconds that it had used."""
    steps, seconds = np.median([[race.steps, race.seconds] for race in races], axis=0)
    each = ", ".join(f"{race.steps:,.0f}" for race in races)
    print(f"{label} first meets it after {steps:,.0f} steps and {seconds:.3g} s ({each})")


def solve(name: str, task: Task, seeds: range) -> None:
    marks, races = [task.aim, task.budget], [Race(task) for _ in seeds]
    found = [
        scores(task, task.threshold, seed, marks, race)
        for seed, race in zip(seeds, races, strict=True)
    ]
    report(name, task, marks, found)
    report_races(name, races)


def score(name: str, task: Task, seeds: range) -> None:
    marks = [task.aim, task.budget]
    report(name, task, marks, [scores(task, task.threshold, seed, marks) for seed in seeds])


def claims(name: str, task: Task, seeds: range) -> None:
    """What each run claims when it is satisfied or its budget ends, and what its policy earns."""
    for seed in seeds:
        agent = srl.ContinuousSatisficer(task.make(), aspiration=task.threshold, seed=seed)
        history = agent.learn(steps=task.budget, until_satisfied=True, record=["searching"])
        searched = np.flatnonzero(history["searching"]).max(initial=-1) + 1
        print(
            f"{name} {seed}: satisfied {agent.satisfied}, {agent.episodes - searched} episodes "
            f"since searching; ever stopped {not history['searching'].all()}; record "
            f"{agent.record:.3g}, earns {srl.evaluate(agent, episodes=task.episodes):.3g}"
        )


def sb3(name: str, task: Task, seeds: range) -> None:
    from continuous_sb3 import train

    for algorithm in ("ppo", "dqn"):
        races = [Race(task) for _ in seeds]
        for seed, race in zip(seeds, races, strict=True):
            train(algorithm, name, seed, race.goes_on)
        report_races(f"{name}: {algorithm.upper()}", races)


def lasting(name: str, task: Task, seeds: range) -> None:
    """Five times the budget, and the budget itself with no aspiration."""
    for aspiration, steps in [(task.threshold, 5 * task.budget), (None, task.budget)]:
        found = [scores(task, aspiration, seed, [steps]) for seed in seeds]
        report(f"{name}, aspiration {aspiration}", task, [steps], found)


def ridge_regret(env: ContextualBandit, epsilon: float, seed: int, steps: int) -> float:
    """ε-greedy on one ridge regression for each arm."""
    random = np.random.default_rng(seed)
    grams, sums, weights = np.tile(np.eye(9), (5, 1, 1)), np.zeros((5, 9)), np.zeros((5, 9))
    env.reset(seed=seed + 10**6)
    for _ in range(steps):
        features = np.append(env.reset()[0], 1)
        arm = random.integers(5) if random.random() < epsilon else (weights @ features).argmax()
        grams[arm] += np.outer(features, features)
        sums[arm] += env.step(arm)[1] * features
        weights[arm] = np.linalg.solve(grams[arm], sums[arm])
    return env.regret


def bandit(seeds: range, steps: int = 5000) -> None:
    for name, link in (("linear", np.positive), ("absolute", np.abs)):
        envs = [ContextualBandit(link, seed) for seed in seeds]
        for seed, env in zip(seeds, envs, strict=True):
            srl.ContinuousSatisficer(env, seed=seed).learn(steps)
        regrets = {"ContinuousSatisficer": [env.regret for env in envs]}
        for epsilon in (0.01, 0.03, 0.1):
            regrets[f"ridge, ε = {epsilon}"] = [
                ridge_regret(ContextualBandit(link, seed), epsilon, seed, steps) for seed in seeds
            ]
        for label, found in regrets.items():
            error = np.std(found, ddof=1) / np.sqrt(len(found))
            print(f"{name} rewards, {label}: regret {np.mean(found):,.0f} ± {error:,.0f}")


def cost() -> None:
    """With no aspiration, so that it never stops training."""
    agent = srl.ContinuousSatisficer(gym.make("CartPole-v1"), seed=0)
    starts = {end - min(end, 20_000): end for end in (5000, 10**5, 10**6)}
    began = {}
    for steps in islice(stepping(agent, 0), 10**6 + 1):
        if steps in starts:
            began[starts[steps]] = steps, time.process_time()
        elif steps in began:
            pace = (time.process_time() - began[steps][1]) / (steps - began[steps][0])
            size = sum(array.nbytes for array in agent._arrays().values())
            print(f"Up to step {steps:,}: {pace * 1e6:.0f} µs a step, {size / 1e6:.1f} MB")


if __name__ == "__main__":
    parts = {
        "classic": (solve, CLASSIC),
        "sb3": (sb3, CLASSIC),
        "lasting": (lasting, CLASSIC),
        "held-out": (score, HELD_OUT),
        "awkward": (score, AWKWARD),
        "claims": (claims, DECEPTIVE),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=[*parts, "bandit", "cost"])
    parser.add_argument("tasks", nargs="*")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    given = parser.parse_intermixed_args()
    seeds = range(given.first_seed, given.first_seed + given.seeds)
    srl.ContinuousSatisficer(gym.make("CartPole-v1"), seed=0).learn(steps=100)  # Compiles.
    if given.part == "bandit":
        bandit(seeds)
    elif given.part == "cost":
        cost()
    else:
        measure, tasks = parts[given.part]
        for name in given.tasks or tasks:
            measure(name, tasks[name], seeds)
