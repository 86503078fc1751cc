"""Worlds as tables, and their Gymnasium, vector and PettingZoo views."""

from typing import Any

import gymnasium as gym

_CLASSIC_WIND = (0, 0, 0, -1, -1, -1, -2, -2, -1, 0)
_CLASSIC = {"wind": _CLASSIC_WIND, "moves": 4, "goal_reward": 0, "step_cost": 1, "edge_cost": 0}

# id: (class in catalog.py, step limit, arguments)
ENVIRONMENTS: dict[str, tuple[str, int | None, dict[str, Any]]] = {
    "SuboptimaWorld-v0": ("SuboptimaWorld", 1000, {}),
    "WindyGridworld-v0": ("WindyGridworld", 80, {}),
    "ClassicWindyGridworld-v0": ("WindyGridworld", 10_000, _CLASSIC),
    "GridWorld-v0": ("GridWorld", 1000, {}),
    "BernoulliBandit-v0": ("BernoulliBandit", None, {}),
}

for _id, (_name, _limit, _arguments) in ENVIRONMENTS.items():
    gym.register(
        _id,
        entry_point=f"{__name__}.catalog:{_name}",
        max_episode_steps=_limit,
        kwargs=_arguments,
        # The environments make these two wrappers' checks themselves, in less time.
        order_enforce=False,
        disable_env_checker=True,
    )
