"""The engine on two cores, with other agents and exchanges, and at sizes far from the paper's."""

from collections.abc import Iterator
from functools import cache, partial

import gymnasium as gym
from numpy_loop import engine_job
from timing import Comparison, best_speed

WORLD = "SuboptimaWorld-v0"
GROUP = {"agent": "grc", "size": 4, "exchange": "record"}
SATISFICER = {"agent": "satisficer"}


@cache
def usual_speed() -> float:
    return best_speed(engine_job(WORLD, GROUP, episodes=4000, runs=1000), repeats=5)


def beside_usual(label: str, speed: float) -> Comparison:
    return Comparison(label, "GRC × 4", speed, usual_speed())


def varied(label: str, changes: dict, episodes: int, runs: int, workers: int = 1) -> Comparison:
    job = engine_job(WORLD, GROUP | changes, episodes, runs, workers)
    return beside_usual(label, best_speed(job))


def comparisons() -> Iterator[Comparison]:
    yield varied("Two workers", {}, 4000, 1000, workers=2)
    yield varied("A 201 × 201 world", {"env_kwargs": {"size": 201}}, 1000, 10)
    yield varied("`ShareExperience`", {"exchange": "experience"}, 1000, 200)
    yield varied("`SharePolicy`", {"exchange": "policy"}, 1000, 200)
    yield varied("`ShareChoices`", {"exchange": "choices"}, 1000, 200)
    yield varied("`Satisficer`", SATISFICER, 1000, 500)
    yield varied("`Satisficer`, random MDP", SATISFICER | {"env": "RandomMDP-v0"}, 1000, 20)


def more() -> Iterator[Comparison]:
    yield varied("`Satisficer`, RiverSwim", SATISFICER | {"env": "RiverSwim-v0"}, 1000, 50)
    yield varied("A group of 1,000", {"size": 1000}, 1000, 8)
    for exchange in ("policy", "choices"):
        yield varied(f"1,000 share {exchange}", {"size": 1000, "exchange": exchange}, 1000, 2)
    yield varied("A million episodes", {}, 1_000_000, 2)
    yield varied("A single run", {}, 4000, 1)
    yield varied("A budget of steps", {"steps": 25_000}, 4000, 200)
    yield varied("An env that is a function", {"env": partial(gym.make, WORLD)}, 4000, 200)
    yield varied("A world drawn for each run", {"env_kwargs": {"world_seed": "run"}}, 4000, 200)
