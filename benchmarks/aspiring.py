"""`Aspiring` beside the same learner unwrapped, with the same settings and seeds.

python benchmarks/aspiring.py far-corner ppo --seeds 10
python benchmarks/aspiring.py far-corner ppo --seeds 10 --unwrapped
python benchmarks/aspiring.py two-goals ppo --seeds 5 --group 4
python benchmarks/aspiring.py cartpole ppo --seeds 3 --aspiration 600 --steps 60000
python benchmarks/aspiring.py cartpole ppo --overhead --steps 32768
python benchmarks/aspiring.py stopping
"""

import argparse
import time
from functools import partial

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3 import A2C, DQN, PPO, SAC
from stable_baselines3.common.callbacks import EvalCallback, StopTrainingOnRewardThreshold
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecNormalize

import satisficing_rl as srl
from satisficing_rl import sb3

WINDOW = 20
"""Returns reach a threshold when so many in a row average it."""


class TwoGoals(gym.Env):
    """A point in a square, with a goal of 4 nearby and one of 10 in the far corner."""

    observation_space = action_space = gym.spaces.Box(-1, 1, (2,), np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point, self.steps = np.array([-0.6, -0.6], np.float32), 0
        return self.point, {}

    def step(self, action):
        self.point, self.steps = (self.point + 0.1 * action.clip(-1, 1)).clip(-1, 1), self.steps + 1
        x, y = self.point.tolist()
        prize = 4 * (np.hypot(x + 0.9, y + 0.2) < 0.15) + 10 * (np.hypot(x - 0.7, y - 0.7) < 0.2)
        return self.point, prize - 0.005, prize > 0, self.steps == 80, {}


class Crash(gym.Env):
    """One step, which pays 250 ± 20, or −100 one time in five. Every policy's mean is 180."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        random = self.np_random
        return 0, -100.0 if random.random() < 0.2 else random.normal(250, 20), True, False, {}


def far_corner():
    cells = np.full((11, 11), ".")
    cells[0, 0], cells[0, 3], cells[3, 0], cells[5, 5], cells[10, 10] = "S3529"
    return gym.make("GridWorld-v0", desc=[*map(" ".join, cells)], max_episode_steps=100)


TASKS = {
    "far-corner": (far_corner, 8.9),
    "deep-sea": (partial(gym.make, "DeepSea-v0", size=14), 0.9),
    "two-goals": (TwoGoals, 9.5),
    "mountain-car-continuous": (partial(gym.make, "MountainCarContinuous-v0"), 90),
    "cartpole": (partial(gym.make, "CartPole-v1"), 475),
    "acrobot": (partial(gym.make, "Acrobot-v1"), -100),
    "pendulum": (partial(gym.make, "Pendulum-v1"), -200),
    # These two played no part in the design.
    "eight-goals": (partial(gym.make, "ContinuousSuboptimaWorld-v0"), 7.5),
    "mountain-car": (partial(gym.make, "MountainCar-v0"), -160),
}


def ppo(make, seed):
    copies = sb3.make_vec_env(make, 8)
    copies = VecNormalize(copies, norm_obs=isinstance(copies.observation_space, gym.spaces.Box))
    return PPO("MlpPolicy", copies, 0.001, n_steps=256, batch_size=256, seed=seed, device="cpu")


def dqn(make, seed, gamma=0.9):
    settings = {"batch_size": 64, "target_update_interval": 250, "train_freq": 1, "gamma": gamma}
    return DQN("MlpPolicy", sb3.make_vec_env(make, 8), 0.001, seed=seed, device="cpu", **settings)


def sac(make, seed, **settings):
    layers = {"net_arch": [64, 64]}
    return SAC("MlpPolicy", make(), policy_kwargs=layers, seed=seed, device="cpu", **settings)


LEARNERS = {
    "ppo": ppo,
    "dqn": dqn,
    "far-sighted-dqn": partial(dqn, gamma=0.99),
    "sac": sac,
    "quick-sac": partial(sac, learning_rate=0.001),
    "q-learning": lambda make, seed: srl.QLearning(make(), seed=seed),
}


def has_reached(returns, threshold):
    return returns.size >= WINDOW and returns.ravel()[-WINDOW:].mean() >= threshold


def alone(task, learner, seed, options):
    """Notes the steps until its returns reach the threshold, and until it has proof."""
    make, threshold = TASKS[task]
    agent = model = LEARNERS[learner](make, seed)
    if not options.unwrapped:
        agent = srl.Aspiring(model, options.aspiration or threshold)
    reached, began = {}, time.process_time()

    def goes_on(history):
        if "returns" not in reached and has_reached(history.returns, threshold):
            reached["returns"] = int(history.lengths.sum())
        if "proof" not in reached and getattr(agent, "satisfied", False):
            reached["proof"] = int(history.lengths.sum())
        return options.until not in reached

    history = srl.Group([agent]).learn(steps=options.steps, callback=goes_on)
    cost = 1e6 * (time.process_time() - began) / history.lengths.sum()
    greedy = srl.evaluate(agent, make(), 20)
    return f"steps to {reached}, greedy {greedy:.4g}, {cost:.0f} µs a step"


def together(task, learner, seed, options):
    """Told nothing. To save time, nobody searches on from the best goal, and all stop there."""
    make, threshold = TASKS[task]
    seeds = range(100 * seed, 100 * seed + options.group)
    agents = [srl.Aspiring(LEARNERS[learner](make, each)) for each in seeds]

    def goes_on(_):
        there = [each for each in agents if (each.record or -np.inf) >= threshold]
        for each in there:
            each.holds_record = 0
        return len(there) < len(agents)

    history = srl.Group(agents, srl.ShareRecord()).learn(steps=options.steps, callback=goes_on)
    greedy = [round(srl.evaluate(each, make(), 1), 3) for each in agents]
    records = [each.record and round(each.record, 3) for each in agents]
    return f"greedy {greedy}, records {records}, steps {history.lengths.sum(axis=1)}"


def stopping(runs=100, checks=20, aspiration=200):
    """How often each callback stops although no policy is good enough."""

    def theirs(env):
        return EvalCallback(env, StopTrainingOnRewardThreshold(aspiration), eval_freq=1, verbose=0)

    def ours(env):
        return sb3.StopWhenSatisfied(env, aspiration, eval_freq=1)

    model = A2C("MlpPolicy", Crash(), n_steps=checks, seed=0, device="cpu")
    for name, callback in (("StopTrainingOnRewardThreshold", theirs), ("StopWhenSatisfied", ours)):
        stops = 0
        for seed in range(runs):
            (env := Monitor(Crash())).reset(seed=seed)
            stops += model.learn(checks, callback(env)).num_timesteps < checks
        print(f"{name} stopped in {stops} runs of {runs}")


def overhead(task, learner, steps, aspiration):
    """Processor time for each step, as a ratio to that of the model's own `learn`."""
    make, threshold = TASKS[task]
    srl.Aspiring(LEARNERS[learner](make, 0), threshold, patience=5).learn(steps=3000)  # Compiles.
    model = LEARNERS[learner](make, 0)
    agent = srl.Aspiring(LEARNERS[learner](make, 0), aspiration or threshold)
    seconds = np.zeros(2)
    for _ in range(steps // 4096):  # In turns, so that both meet the same load.
        began = time.process_time()
        model.learn(4096, reset_num_timesteps=False)
        between = time.process_time()
        agent.learn(steps=4096)
        seconds += between - began, time.process_time() - between
    # The copies' own counts, since a history leaves out the episodes that are still under way.
    done = [sum(each.get_env().get_attr("total_steps")) for each in (model, agent.learner)]
    alone, wrapped = 1e6 * seconds / done
    print(f"{wrapped:.0f} µs a step against {alone:.0f}: {wrapped / alone:.2f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=[*TASKS, "stopping"])
    parser.add_argument("learner", choices=LEARNERS, nargs="?", default="ppo")
    for flag, default in (("seeds", 10), ("first", 0), ("steps", 100_000), ("group", 1)):
        parser.add_argument(f"--{flag}", type=int, default=default)
    parser.add_argument("--aspiration", type=float)
    parser.add_argument("--unwrapped", action="store_true")
    parser.add_argument("--until", choices=["returns", "proof", "end"], default="proof")
    parser.add_argument("--overhead", action="store_true")
    options = parser.parse_args()
    torch.set_num_threads(1)
    if options.task == "stopping":
        stopping()
    elif options.overhead:
        overhead(options.task, options.learner, options.steps, options.aspiration)
    else:
        for seed in range(options.first, options.first + options.seeds):
            run = together if options.group > 1 else alone
            print(seed, run(options.task, options.learner, seed, options), flush=True)
