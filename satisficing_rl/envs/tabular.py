"""Recognise an environment that is exactly a table, so that it need not be stepped."""

from typing import Any
from weakref import WeakKeyDictionary

import gymnasium as gym
import numpy as np
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit

from satisficing_rl.envs import catalog
from satisficing_rl.envs.table_env import TableEnv
from satisficing_rl.envs.toy_text import Transitions, world_from_transitions
from satisficing_rl.envs.world import World

_OURS = {
    TableEnv,
    catalog.SuboptimaWorld,
    catalog.WindyGridworld,
    catalog.GridWorld,
    catalog.BernoulliBandit,
}
# By name, so that they are imported only by those who use them.
_TOY_TEXT = {
    ("gymnasium.envs.toy_text.frozen_lake", "FrozenLakeEnv"),
    ("gymnasium.envs.toy_text.cliffwalking", "CliffWalkingEnv"),
    ("gymnasium.envs.toy_text.taxi", "TaxiEnv"),
}
_TRANSPARENT = {TimeLimit, OrderEnforcing, PassiveEnvChecker}

# Each toy-text environment's last table, and a copy of the P that it was made from.
_converted: WeakKeyDictionary[Any, tuple[World, Transitions]] = WeakKeyDictionary()


def table_of(env: Any) -> tuple[World, int | None] | None:
    """Return the environment's table and step limit, or None if it has to be stepped.

    There is a table only if reading it cannot differ from stepping `env`, with observations as
    state indices and actions as action indices. That holds for this library's environments and
    for FrozenLake, CliffWalking and Taxi, under no wrappers but those that `gym.make` adds. It
    does not hold for a subclass, a replaced `step` or `reset`, a fickle passenger or a window.
    """
    core, limits = env, []
    while type(core) in _TRANSPARENT and _unpatched(core, TimeLimit.__module__):
        if type(core) is TimeLimit:
            limits.append(core._max_episode_steps)
        core = core.env
    world = _world_of(core)
    if world is None or not all(isinstance(limit, int) and limit > 0 for limit in limits):
        return None
    if _counts(env.observation_space, world.n_states) and _counts(
        env.action_space, world.n_actions
    ):
        return world, min(limits, default=None)
    return None


def _world_of(env: Any) -> World | None:
    kind = type(env)
    if getattr(env, "render_mode", None) == "human":
        return None
    if kind in _OURS and _unpatched(env, TableEnv.__module__):
        return env.world
    if (kind.__module__, kind.__name__) in _TOY_TEXT and _unpatched(env, kind.__module__):
        return None if getattr(env, "fickle_passenger", False) else _toy_text_world(env)
    return None


def _unpatched(env: Any, module: str) -> bool:
    """Whether `step` and `reset` are still the methods that `module` defines."""
    return all(
        getattr(method, "__self__", None) is env
        and getattr(method, "__globals__", {}).get("__name__") == module
        and method.__name__ == name
        for name, method in (("step", env.step), ("reset", env.reset))
    )


def _counts(space: gym.Space[Any], n: int) -> bool:
    return type(space) is gym.spaces.Discrete and bool(space.n == n and space.start == 0)


def _toy_text_world(env: Any) -> World | None:
    try:
        if env in _converted:
            world, seen = _converted[env]
            if seen == env.P and np.array_equal(world.start, env.initial_state_distrib):
                return world
        # The copy shares the outcome tuples, so the comparison above is mostly of identities.
        seen = {
            state: {action: list(map(tuple, outcomes)) for action, outcomes in row.items()}
            for state, row in env.P.items()
        }
        world = world_from_transitions(seen, env.initial_state_distrib)
    except (AttributeError, LookupError, TypeError, ValueError):
        return None  # P was edited into something that only the environment can interpret.
    _converted[env] = world, seen
    return world
