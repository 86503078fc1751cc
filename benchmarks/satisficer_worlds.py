"""The worlds of satisficer_study.py."""

from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from scipy import ndimage
from scipy.stats import poisson

import satisficing_rl as srl


@dataclass
class World:
    """An environment. `unit` is the size of its rewards beside SuboptimaWorld's."""

    env: Any = "SuboptimaWorld-v0"
    options: dict[str, Any] = field(default_factory=dict)
    unit: float = 1.0
    runs: int = 100

    @cached_property
    def best(self) -> float:
        return srl.best_return(self.make())

    def make(self) -> gym.Env:
        return self.env() if callable(self.env) else gym.make(self.env, **self.options)


def limited(world: srl.World, steps: int) -> gym.Env:
    return gym.wrappers.TimeLimit(srl.TableEnv(world), steps)


def inventory() -> gym.Env:
    """A shelf for 10, Poisson demand of 4 a step, a price of 4, and costs to order and to hold."""
    chance, reward = np.zeros((2, 11, 11, 11))
    for stock, order in np.ndindex(11, 11):
        held = min(stock + order, 10)
        sold = np.arange(held + 1)
        chance[stock, order, held - sold] = [*poisson.pmf(sold[:-1], 4), poisson.sf(held - 1, 4)]
        costs = 2 * order + 3 * (order > 0) + 0.2 * (held - sold)
        reward[stock, order, held - sold] = 4 * sold - costs
    return limited(srl.World.from_arrays(chance, reward, start=0), 50)


def second_try() -> gym.Env:
    """One action pays 1. The other pays 10 half the time, and otherwise does nothing."""
    ends = [[[True, True], [True, False]]]
    return limited(srl.World([[[1, 0], [0.5, 0.5]]], 0, [[[1, 0], [10, 0]]], 0, ends, [1]), 100)


def gambler() -> gym.Env:
    """Sutton and Barto's: from 50, stake up to 50 on a coin that wins 40% of the time, for 100."""
    cash = np.arange(101)[:, None, None]
    stake = np.minimum(np.arange(1, 51)[:, None], np.minimum(cash, 100 - cash))
    after = cash + stake * [1, -1]
    chance = np.broadcast_to([0.4, 0.6], after.shape)
    return limited(
        srl.World(chance, after, 1.0 * (after == 100), 0, after % 100 == 0, np.eye(101)[50]), 200
    )


def lottery() -> gym.Env:
    """One action pays 1. The other pays 10 one time in five."""
    return limited(srl.World([[[1, 0], [0.2, 0.8]]], 0, [[[1, 0], [10, 0]]], 0, True, [1]), 1)


def rare_crash() -> gym.Env:
    """One action pays 0.5. The other pays 1, but −10 one time in ten."""
    return limited(srl.World([[[1, 0], [0.9, 0.1]]], 0, [[[0.5, 0], [1, -10]]], 0, True, [1]), 1)


def sticky_cartpole() -> gym.Env:
    """CartPole in 648 bins. One time in four, the previous action is repeated."""
    env, high = gym.wrappers.StickyAction(gym.make("CartPole-v1"), 0.25), [2.4, 2, 0.21, 2]
    box = gym.spaces.Box(-np.float32(high), np.float32(high))
    env = gym.wrappers.TransformObservation(env, lambda seen: seen.clip(box.low, box.high), box)
    return gym.wrappers.DiscretizeObservation(env, bins=(3, 6, 6, 6))


def many_arms() -> gym.Env:
    """50 arms that pay 1 with chances from 0.1 to 0.6."""
    chance = np.linspace(0.1, 0.6, 50)[None, :, None] * [1, -1] + [0, 1]
    return limited(srl.World(chance, 0, np.tile([1.0, 0], (1, 50, 1)), 0, True, [1]), 1)


def grid(cells: Any, unit: float = 1.0, **options: Any) -> World:
    return World("GridWorld-v0", {"desc": [*map(" ".join, cells)], **options}, unit)


def far_corner() -> World:
    cells = np.full((15, 15), ".")
    cells[0, 0], cells[0, 3], cells[3, 0], cells[7, 7], cells[14, 14] = "S3529"
    return grid(cells)


GOALS = {
    "Standard": World(runs=400),
    "Noise": World(options={"reward_noise": 1}, runs=400),
    "Size 21": World(options={"size": 21}),
    "Slip": World(options={"slip": 0.1}, runs=60),
    "Far goal": World(
        "GridWorld-v0", {"path": str(Path(__file__).parents[1] / "envs/far_goal.toml")}
    ),
    "Far corner": far_corner(),
    "100 or 101": grid([["100", "S", *"." * 12, "101"]]),
}
LIMIT = {"max_episode_steps": 1000}
TOY_TEXT = {
    "FrozenLake": World("FrozenLake-v1", unit=1 / 8),
    "CliffWalking": World("CliffWalking-v1", LIMIT, unit=2, runs=20),
    "Slippery cliff": World("CliffWalking-v1", LIMIT | {"is_slippery": True}, unit=8, runs=10),
    "Taxi": World("Taxi-v4", unit=2, runs=10),
}
EXPLORATION = {
    "RiverSwim 6": World("RiverSwim-v0", runs=400),
    "RiverSwim 12": World("RiverSwim-v0", {"size": 12, "max_episode_steps": 60}, runs=200),
    "Random MDP, 3 outcomes": World("RandomMDP-v0", runs=40),
    "Random MDP, 10 outcomes": World("RandomMDP-v0", {"branching": 10}, runs=30),
    "Inventory": World(inventory, unit=10, runs=16),
    "Second try": World(second_try, unit=10, runs=400),
    "DeepSea 20": World("DeepSea-v0", {"size": 20}, runs=10),
}


def random_map(seed, walls=0.0, unit=1.0, shift=0, step_cost=0.0, slip=0.0, noise=0.0) -> World:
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
            return grid(
                cells, unit, step_cost=step_cost * unit, reward_noise=noise * unit, slip=slip
            )


def shortest_path(seed) -> gym.Env:
    """25 states in a line. Each action costs something, and moves by −2 to +3 at random."""
    random, shape = np.random.default_rng(seed), (25, 4, 3)
    after = np.arange(25)[:, None, None] + random.integers(-2, 4, shape)
    chance, cost = random.dirichlet(np.ones(3), shape[:2]), random.random((25, 4, 1)).repeat(3, 2)
    return limited(srl.World(chance, after.clip(0, 24), -cost, 0, after > 24, np.eye(25)[0]), 60)


def machine_repair(seed) -> gym.Env:
    """A machine pays less as it wears. Run it hard or gently, mend it or replace it."""
    random, grade = np.random.default_rng(seed), np.arange(10)
    pay, worse = np.sort(random.random(10))[::-1], np.minimum(grade + 1, 9)
    moved = np.stack([worse, worse, np.maximum(grade - 3, 0), 0 * grade], axis=1)
    after = np.stack([moved, grade[:, None].repeat(4, 1)], axis=2)
    moves = random.uniform([0.4, 0.1, 0.5, 1], [0.8, 0.3, 0.9, 1]) * np.ones((10, 1))
    reward = np.outer(pay, [1, 0.6, 0, 0]) - random.uniform([0, 0, 0.2, 1], [0, 0, 0.8, 2])
    chance, rewards = np.stack([moves, 1 - moves], axis=2), reward[..., None].repeat(2, 2)
    return limited(srl.World(chance, after, rewards, 0.2, False, np.eye(10)[0]), 40)


def sticky_lock(seed) -> gym.Env:
    """A lock of 8 digits that pays 10. A right digit may stick, and a wrong one pays a little."""
    random, digit = np.random.default_rng(seed), np.arange(8)
    is_right = np.eye(4, dtype=bool)[random.integers(4, size=8)]
    works = np.where(is_right, random.uniform(0.4, 0.9, (8, 1)), 1)
    after = np.stack(
        [np.where(is_right, (digit[:, None] + 1) % 8, 0), digit[:, None].repeat(4, 1)], 2
    )
    paid = np.where(is_right, 10.0 * (digit[:, None] == 7), random.uniform(0, 0.02, (8, 4)))
    chance, reward = np.stack([works, 1 - works], 2), np.stack([paid, 0 * paid], 2)
    return limited(srl.World(chance, after, reward, 0, False, np.eye(8)[0]), 20)


def seeded(make, seed) -> World:
    return World(partial(make, seed))


MAPS = {
    "Open": random_map,
    "Walls": partial(random_map, walls=0.2),
    "Step cost": partial(random_map, step_cost=0.1),
    "All negative": partial(random_map, step_cost=0.1, shift=-12),
    "Slip": partial(random_map, slip=0.1),
    "Noise": partial(random_map, noise=1),
    "All at once": partial(random_map, walls=0.1, step_cost=0.1, shift=-12, slip=0.1, noise=1),
}
TASKS = {
    "Shortest path": partial(seeded, shortest_path),
    "Machine repair": partial(seeded, machine_repair),
    "Sticky lock": partial(seeded, sticky_lock),
}
