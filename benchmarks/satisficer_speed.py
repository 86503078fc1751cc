"""What a Satisficer's step costs in large worlds, in CPU time, and the regret that goes with it.

python benchmarks/satisficer_speed.py

It uses only public names, so it also runs with an earlier release on PYTHONPATH.
"""

import time

import gymnasium as gym
import numpy as np

import satisficing_rl as srl

SEEDS = 3
RANDOM_MDPS = {
    "30 states": ({}, 100_000),
    "300 states": ({"n_states": 300}, 100_000),
    "30,000 states": ({"n_states": 30_000}, 100_000),
    "400 actions": ({"n_actions": 400}, 50_000),
    "A time limit of 30,000": ({"max_episode_steps": 30_000}, 300_000),
}
"""The world's options, and the steps of a run."""


def timed(agent: srl.Satisficer, **budget: int) -> tuple[float, srl.History]:
    began = time.process_time()
    history = agent.learn(**budget, progress=False)
    return time.process_time() - began, history


def main() -> None:
    print("| Random MDP | Steps | µs a step | Regret |\n|---|--:|--:|--:|")
    for name, (options, steps) in RANDOM_MDPS.items():
        env = gym.make("RandomMDP-v0", **options)
        timed(srl.Satisficer(env), steps=1)  # To compile.
        runs = [timed(srl.Satisficer(env, seed=seed), steps=steps) for seed in range(SEEDS)]
        cost = min(seconds / history.lengths.sum() for seconds, history in runs) * 1e6
        best = srl.best_return(env)
        regret = np.mean([(best - history.returns).sum() for _, history in runs])
        print(f"| {name} | {steps:,} | {cost:.1f} | {regret:,.0f} |", flush=True)


if __name__ == "__main__":
    main()
