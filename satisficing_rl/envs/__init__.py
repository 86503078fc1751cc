"""Worlds as tables, and their Gymnasium, vector and PettingZoo views."""

from typing import Any

import gymnasium as gym
import pettingzoo

_CLASSIC_WIND = (0, 0, 0, -1, -1, -1, -2, -2, -1, 0)
_CLASSIC = {"wind": _CLASSIC_WIND, "moves": 4, "goal_reward": 0, "step_cost": 1, "edge_cost": 0}

ENVIRONMENTS: dict[str, tuple[str, int | None, dict[str, Any]]] = {
    "SuboptimaWorld-v0": ("SuboptimaWorld", 1000, {}),
    "WindyGridworld-v0": ("WindyGridworld", 80, {}),
    "ClassicWindyGridworld-v0": ("WindyGridworld", 10_000, _CLASSIC),
    "GridWorld-v0": ("GridWorld", 1000, {}),
    "BernoulliBandit-v0": ("BernoulliBandit", None, {}),
    "GaussianBandit-v0": ("GaussianBandit", None, {}),
    "RiverSwim-v0": ("RiverSwim", 20, {}),
    "DeepSea-v0": ("DeepSea", None, {}),
    "RandomMDP-v0": ("RandomMDP", 30, {}),
    "ContinuousSuboptimaWorld-v0": ("ContinuousSuboptimaWorld", 200, {}),
}
"""Each id's class in `catalog`, its step limit and its arguments."""

for env_id, (name, limit, arguments) in ENVIRONMENTS.items():
    gym.register(
        env_id,
        entry_point=f"{__name__}.catalog:{name}",
        vector_entry_point=f"{__name__}.vector:Vector{name}",
        max_episode_steps=limit,
        kwargs=arguments,
        # The environments check calls themselves, in far less time than these two wrappers take.
        order_enforce=False,
        disable_env_checker=True,
    )
    for form in ("parallel", "aec"):
        entry_point = f"{__name__}.parallel:{form}"
        pettingzoo.register(form, env_id, entry_point, max_cycles=limit, kwargs={"env_id": env_id})
