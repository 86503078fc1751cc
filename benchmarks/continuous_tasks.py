"""The tasks of `continuous.py`."""

from functools import partial
from itertools import count

import gymnasium as gym
import numpy as np
from continuous_scoring import Task
from gymnasium.wrappers import (
    FlattenObservation,
    StickyAction,
    TransformAction,
    TransformObservation,
    TransformReward,
)


def unbounded(size: int) -> gym.spaces.Box:
    return gym.spaces.Box(-np.inf, np.inf, (size,), np.float64)


def with_forces(env_id: str, *forces: float) -> gym.Env:
    """A task with one continuous action, of which only these values may be chosen."""
    choices = np.array(forces, np.float32)[:, None]
    return TransformAction(gym.make(env_id), choices.__getitem__, gym.spaces.Discrete(len(forces)))


def odd_cart_pole() -> gym.Env:
    """A longer, heavier pole and a weaker push, seen in wild units beside a constant."""
    env = gym.make("CartPole-v1")
    cart = env.unwrapped
    cart.length, cart.masspole, cart.force_mag = 1.0, 0.5, 7.0
    cart.total_mass, cart.polemass_length = cart.masscart + 0.5, 0.5
    units, zeros = np.array([1e6, 1e-4, 57.3, 1.0]), np.array([-3e7, 0.0, 90.0, 1e3])
    env = TransformObservation(env, lambda seen: np.append(seen * units + zeros, 0.1), unbounded(5))
    return TransformReward(env, lambda reward: reward / 1000)


def noisy_acrobot() -> gym.Env:
    """Acrobot among 24 numbers that are pure noise."""
    env = gym.make("Acrobot-v1")
    return TransformObservation(
        env, lambda seen: np.append(seen, env.np_random.normal(size=24)), unbounded(30)
    )


class Reach(gym.Env):
    """Push a sliding puck to a random target, at a cost of its distance in each of 100 steps."""

    observation_space, action_space = unbounded(6), gym.spaces.Discrete(5)
    PUSHES = np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state, self.steps = self.np_random.uniform(-1, 1, (3, 2)) * [[1], [0], [1]], 0
        return self.state.flatten(), {}

    def step(self, action):
        place, speed, target = self.state
        speed += 0.02 * self.PUSHES[action] - 0.1 * speed + self.np_random.normal(0, 0.005, 2)
        place += speed
        self.steps += 1
        return self.state.flatten(), -np.hypot(*(place - target)), False, self.steps == 100, {}


class ContextualBandit(gym.Env):
    """Five arms pay `link` of a linear function of 8 normal numbers, with noise of 0.5."""

    observation_space, action_space = unbounded(8), gym.spaces.Discrete(5)

    def __init__(self, link, seed):
        self.link, self.regret = link, 0.0
        self.weights = np.random.default_rng(seed).normal(size=(5, 8)) / np.sqrt(8)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.context = self.np_random.normal(size=8)
        return self.context, {}

    def step(self, action):
        means = self.link(self.weights @ self.context)
        self.regret += means.max() - means[action]
        return self.context, self.np_random.normal(means[action], 0.5), True, False, {}


def one_hot(env_id: str, **arguments) -> gym.Env:
    return FlattenObservation(gym.make(env_id, **arguments))


def glitching_cart_pole() -> gym.Env:
    """Its 50th observation reads 9999. Only learning meets it, since `Task.clean` is scored."""
    readings = count(1)
    return TransformObservation(
        gym.make("CartPole-v1"), lambda x: np.full(4, 9999) if next(readings) == 50 else x, None
    )


class Umbrella(gym.Env):
    """After bsuite's chain. The first action must match a bit that is shown, to earn 1 and not −1
    on the tenth step. The other nine rewards are ±1 at random, and 20 more bits are noise.
    """

    observation_space, action_space = gym.spaces.Box(0, 1, (23,), float), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.bits, self.left = self.np_random.integers(2, size=2), 10
        return self._observation(), {}

    def step(self, action):
        if self.left == 10:
            self.bits[1] = action
        self.left -= 1
        pays = self.np_random.integers(2) if self.left else self.bits[0] == self.bits[1]
        return self._observation(), 1.0 if pays else -1.0, not self.left, False, {}

    def _observation(self):
        return np.hstack([self.bits, self.left / 10, self.np_random.integers(2, size=20)])


class RareCrash(gym.Env):
    """One step. The first action pays 0.5. The second pays 1, but −10 one time in ten."""

    observation_space, action_space = unbounded(1), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.random(1), {}

    def step(self, action):
        reward = self.np_random.choice([1, -10], p=[0.9, 0.1]) if action else 0.5
        return self.np_random.random(1), reward, True, False, {}


CLASSIC = {
    name: Task(partial(gym.make, name), gym.spec(name).reward_threshold, aim, budget)
    for name, aim, budget in [
        ("CartPole-v1", 3_000, 10_000),
        ("Acrobot-v1", 5_000, 17_500),
        ("MountainCar-v0", 10_000, 50_000),
        ("LunarLander-v3", 50_000, 100_000),
    ]
}
HELD_OUT = {
    "Pendulum, 3 torques": Task(partial(with_forces, "Pendulum-v1", -2, 0, 2), -200, 5000, 20_000),
    "MountainCarContinuous, 3 forces": Task(
        partial(with_forces, "MountainCarContinuous-v0", -1, 0, 1), 90, 5000, 20_000
    ),
    "CartPole, other physics and units": Task(odd_cart_pole, 0.475, 5000, 20_000),
    "Acrobot among noise": Task(noisy_acrobot, -100, 5000, 20_000),
    "Reach": Task(Reach, -20, 5000, 20_000),
}
"""Not used to tune the agent, except that its rules for dense rewards come from failing Reach."""
AWKWARD = {
    "DeepSea": Task(partial(one_hot, "DeepSea-v0", size=10), 0.9, 10_000, 30_000),
    "Cliff": Task(partial(one_hot, "CliffWalking-v1", max_episode_steps=100), -17, 10_000, 30_000),
    "Umbrella": Task(Umbrella, 0.8, 10_000, 30_000, episodes=4000),
    "Glitch": Task(glitching_cart_pole, 475, 3000, 10_000, clean=CLASSIC["CartPole-v1"].make),
}
DECEPTIVE = {
    "Blackjack": Task(partial(gym.make, "Blackjack-v1"), 0.1, 0, 2000, episodes=2000),
    "Crash": Task(RareCrash, 0.9, 0, 500, episodes=2000),
    "Sticky": Task(lambda: StickyAction(gym.make("CartPole-v1"), 0.25), 475, 0, 80_000),
    "Stickier": Task(lambda: StickyAction(gym.make("CartPole-v1"), 0.4), 475, 0, 80_000),
}
"""Runs of luck make a policy look better than it is."""
