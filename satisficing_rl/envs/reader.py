"""Reading any environment: its spaces, masks and step limit, and its table if it is one."""

import inspect
import math
from collections import deque
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any
from weakref import WeakKeyDictionary

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.wrappers import OrderEnforcing, PassiveEnvChecker, TimeLimit
from pettingzoo import AECEnv, ParallelEnv

from satisficing_rl import checks
from satisficing_rl.envs import catalog
from satisficing_rl.envs.table_env import TableEnv
from satisficing_rl.envs.world import World

LONGEST_UNLIMITED = 100_000
"""The most steps that an episode may take if nobody has set a time limit."""
TOO_LONG = (
    f"An episode has gone on for over {LONGEST_UNLIMITED:,} steps, and may never end. Say where to "
    "cut it off with max_episode_steps, which may be larger than that"
)
_LONGEST = 2**31 - 1
_NUMBERS = (float, int)

_OURS = {TableEnv, *catalog.CLASSES}
# By name, so that they are imported only by those who use them.
_TOY_TEXT = {
    ("gymnasium.envs.toy_text.frozen_lake", "FrozenLakeEnv"),
    ("gymnasium.envs.toy_text.cliffwalking", "CliffWalkingEnv"),
    ("gymnasium.envs.toy_text.taxi", "TaxiEnv"),
}
_TRANSPARENT = {TimeLimit, OrderEnforcing, PassiveEnvChecker}

# Each toy-text environment's last table, and a copy of what it was made from.
_converted: WeakKeyDictionary[Any, tuple[World, Any, Any]] = WeakKeyDictionary()


def as_env(env: Any) -> Any:
    """The environment itself, or a new one if this is a Gymnasium id."""
    return gym.make(env) if isinstance(env, str) else env


def spaces_of(env: Any, player: Any = None) -> tuple[Any, Any]:
    """The observation and action spaces of one copy of `env`, or of one of its players."""
    if not hasattr(env, "observation_space"):
        raise TypeError(f"env must be an environment or its Gymnasium id, not {env!r}")
    names = "observation_space", "action_space"
    seen, actions = (getattr(env, f"single_{name}", None) or getattr(env, name) for name in names)
    if seen is None or actions is None:
        raise TypeError(
            f"{env} has no observation_space or no action_space. If it has several players, as "
            "RLlib's MultiAgentEnv does, make it a PettingZoo environment"
        )
    if type(seen).__module__.startswith("gym."):
        raise TypeError(
            f"{env} is from the old gym package, and the Gymnasium API is needed. Convert it with "
            "shimmy.GymV26CompatibilityV0(env=...), or GymV21CompatibilityV0 for gym 0.21"
        )
    if not callable(seen):
        if player is not None:
            raise ValueError(f"player is for a PettingZoo environment, and {env} is not one")
        return seen, actions
    players = players_of(env)
    if player is not None:
        if player not in players:
            checks.one_of("player", player, map(str, players))
        return seen(player), actions(player)
    first = seen(players[0]), actions(players[0])
    for other in players[1:]:
        if (seen(other), actions(other)) != first:
            raise ValueError(
                f"The players {players[0]!r} and {other!r} have different spaces. Say which one "
                f"this agent is, as in player={other!r}"
            )
    return first


def is_game(env: Any) -> bool:
    return isinstance(env, ParallelEnv | AECEnv)


def players_of(game: Any) -> list[Any]:
    if not hasattr(game, "possible_agents"):
        raise TypeError(f"Each player needs a member, so {game} must list them in possible_agents")
    return list(game.possible_agents)


def random_parts(env: Any) -> list[Any]:
    """Whatever has an `np_random`: the environment, and the players' own copies in our games."""
    copies = getattr(env.unwrapped, "envs", None)
    parts = (each.unwrapped for each in (env, *(copies.values() if type(copies) is dict else ())))
    sources = ((part, getattr(part, "np_random", None)) for part in parts)
    return [
        part for part, it in sources if type(getattr(it, "bit_generator", 0)) is np.random.PCG64
    ]


def reset(env: Any, options: Any) -> Any:
    return env.reset() if options is None else env.reset(options=deepcopy(options))


def seeded_reset(env: Any, seed: int | None, options: Any) -> Any:
    arguments = {"seed": seed} | ({} if options is None else {"options": deepcopy(options)})
    try:
        inspect.signature(env.unwrapped.reset).bind(**arguments)
    except TypeError:
        raise old_api(env, f"reset must take {' and '.join(arguments)}") from None
    start = env.reset(**arguments)
    is_pair = isinstance(start, tuple) and len(start) == 2 and isinstance(start[1], Mapping)
    if not (is_pair or isinstance(env, AECEnv)):
        raise old_api(env, "reset must return (observation, info)")
    return start


def old_api(env: Any, fault: str = "step must return five values") -> TypeError:
    if is_game(env):
        return TypeError(f"{env} does not follow the PettingZoo API: its {fault}")
    return TypeError(
        f"{env} does not follow the Gymnasium API: its {fault}. Update it, or convert it with "
        "shimmy.GymV21CompatibilityV0(env=...)"
    )


def mask_of(observation: Any, info: Any) -> Any:
    """The action mask that is in the observation or in `info`, or None."""
    mask = info.get("action_mask") if info else None
    if isinstance(observation, dict) and "action_mask" in observation:
        return _agreed(observation["action_mask"], mask)
    return mask


def mask_reader(env: Any) -> Callable[[Any, Any], Any]:
    """Like `mask_of`, but it also asks an environment that has sb3-contrib's `action_masks()`."""
    ask = env.has_wrapper_attr("action_masks") and env.get_wrapper_attr("action_masks")
    return partial(_asked_mask, ask, env.action_space) if callable(ask) else mask_of


def _asked_mask(ask: Callable[[], Any], actions: Any, observation: Any, info: Any) -> Any:
    mask: Any = np.array(joined(ask()))
    if len(mask) == (sizes := np.ravel(getattr(actions, "nvec", ()))).sum():
        mask = tuple(np.split(mask, sizes.cumsum()[:-1]))  # By that convention, one for each part.
    return _agreed(mask, mask_of(observation, info))


def joined(mask: Any) -> np.ndarray:
    """The masks of an action's parts, end to end."""
    is_parts = isinstance(mask, tuple)
    return np.concatenate(list(map(joined, mask)), axis=-1) if is_parts else np.atleast_1d(mask)


def _agreed(mask: Any, other: Any) -> Any:
    if other is not None and not np.array_equal(joined(mask), joined(other)):
        raise ValueError(f"The environment gives two different masks, {mask!r} and {other!r}")
    return mask


def checked_masks(masks: Any, count: int, n_actions: int) -> np.ndarray:
    """One mask for all, or one for each of `count` observations, as (count, action) booleans."""
    array = np.asarray(masks)
    if array.shape not in ((n_actions,), (count, n_actions)) or array.dtype.kind not in "biuf":
        raise ValueError(f"A mask needs a 0 or 1 for each of {n_actions} actions, not {masks!r}")
    allowed = np.empty((count, n_actions), bool)
    allowed[:] = array
    if np.count_nonzero(allowed != array):
        raise ValueError(f"A mask must hold only 0 and 1, not {masks!r}")
    if not (np.count_nonzero(allowed) if count == 1 else allowed.any(axis=1).all()):
        raise ValueError(
            "A mask must allow some action. If this is a game whose players wait for their turns, "
            "use its AEC form"
        )
    return allowed


def snapshot(observation: Any) -> Any:
    """An observation that stays as it is, although the environment may reuse its arrays."""
    if type(observation) is int:
        return observation
    if isinstance(observation, np.ndarray):
        return observation.copy()
    if type(observation) is tuple:
        return tuple(map(snapshot, observation))
    return deepcopy(observation) if isinstance(observation, dict | list) else observation


def checked_reward(reward: Any) -> float:
    try:
        number = reward if isinstance(reward, _NUMBERS) else np.asarray(reward).item()
        if math.isfinite(number):
            return float(number)
    except (TypeError, ValueError):
        pass
    raise ValueError(f"The reward must be one finite number, not {reward!r}")


class Backstop(int):
    """A step limit that nobody has set. To reach it is an error, since the return is unknown."""


def check_ended(length: int, limit: int) -> None:
    if length >= limit and isinstance(limit, Backstop):
        raise ValueError(TOO_LONG)


def step_limit(own: int | None, asked: int | None) -> int:
    """The tighter of a table's own limit and the one that the user asked for."""
    if asked is not None:
        checks.whole_number("max_episode_steps", asked, 1, _LONGEST)
    limits = [limit for limit in (own, asked) if limit is not None]
    return min(*limits, _LONGEST) if limits else Backstop(LONGEST_UNLIMITED + 1)


def stepped_limit(env: Any, asked: int | None) -> int:
    """Where to stop an environment that is stepped, and so applies its own limit itself.

    A wrapper may join several limited episodes into one, so only a far longer one is stopped.
    """
    if asked is not None:
        return step_limit(None, asked)
    if isinstance(env, gym.Env):
        name = "_max_episode_steps"  # TimeLimit's. A wrapped environment need not have a spec.
        own = env.get_wrapper_attr(name) if env.has_wrapper_attr(name) else None
    else:
        own = getattr(env.unwrapped, "max_cycles", None)
    return Backstop(min(max(100 * (own or 0), LONGEST_UNLIMITED + 1), _LONGEST))


class Restarts(deque[Any]):
    """Follows a vector environment that spends a step on restarting each finished copy.

    It holds each copy's final state, if the copy's last step had a flag set. For any other
    environment it is empty.
    """

    @classmethod
    def of(cls, env: Any) -> "Restarts":
        modes = None, AutoresetMode.NEXT_STEP
        is_late = isinstance(env, VectorEnv) and env.metadata.get("autoreset_mode") in modes
        return cls([None] * env.num_envs, env.num_envs) if is_late else cls()

    def is_restart(self, state: Any, next_state: Any, has_ended: bool) -> bool:
        """Take the next copy's step. A step from another state means that the user has reset."""
        final_state = self[0]
        self.append(next_state if has_ended else None)
        return final_state == state and not has_ended


def table_of(env: Any) -> tuple[World, int | None] | None:
    """Return the environment's table and step limit, or None if it has to be stepped.

    There is a table only if reading it cannot differ from stepping `env`, with observations as
    state indices and actions as action indices. That holds for this library's environments and
    for FrozenLake, CliffWalking and Taxi, under no wrappers but those that `gym.make` adds. It
    does not hold for a subclass, a replaced `step` or `reset`, a fickle passenger or a window.
    For a world that changes, it is the table of the next episode.
    """
    if (plain := plain_env(env)) is None:
        return None
    core, limit = plain
    if isinstance(core, TableEnv):
        world: World | None = core.world_at(core.episode) if core.changes_every else core.world
    else:
        world = None if type(core) in _OURS else _toy_text_world(core)
    sizes = _size(env.observation_space), _size(env.action_space)
    return (world, limit) if world and sizes == (world.n_states, world.n_actions) else None


def plain_env(env: Any) -> tuple[Any, int | None] | None:
    """The unwrapped environment and its step limit, if its rules are known and unaltered."""
    limit = None
    while type(env) in _TRANSPARENT and _unpatched(env, TimeLimit.__module__):
        if type(env) is TimeLimit:
            steps = env._max_episode_steps
            if not isinstance(steps, int) or steps < 1:
                return None
            limit = steps if limit is None else min(limit, steps)
        env = env.env
    kind = type(env)
    if kind not in _OURS and (kind.__module__, kind.__name__) not in _TOY_TEXT:
        return None
    module = TableEnv.__module__ if isinstance(env, TableEnv) else kind.__module__
    return (env, limit) if env.render_mode != "human" and _unpatched(env, module) else None


def _unpatched(env: Any, module: str) -> bool:
    """Whether `step` and `reset` are still the methods that `module` defines, with no masks."""
    is_masked = hasattr(env, "action_masks")
    return _is_own(env, "step", module) and _is_own(env, "reset", module) and not is_masked


def _is_own(env: Any, name: str, module: str) -> bool:
    method = getattr(env, name)
    try:
        defined = method.__globals__["__name__"] == module and method.__name__ == name
        return defined and method.__self__ is env
    except (AttributeError, KeyError):
        return False


def _size(space: gym.Space[Any]) -> int | None:
    return int(space.n) if type(space) is gym.spaces.Discrete and not space.start else None


def _toy_text_world(env: Any) -> World | None:
    masked = hasattr(env, "action_mask")
    if getattr(env, "fickle_passenger", False) or (
        masked and not _is_own(env, "action_mask", type(env).__module__)
    ):
        return None
    try:
        # A subclass of dict may answer with something other than what it holds.
        if {type(env.P), *map(type, env.P.values())} != {dict}:
            return None
        layout = (env.desc.tobytes(), list(env.locs)) if masked else None
        if env in _converted:
            world, *source = _converted[env]
            if source == [env.P, layout] and np.array_equal(world.start, env.initial_state_distrib):
                return world
        # The copy shares the outcome tuples, so the comparison above is mostly of identities.
        seen = {
            state: {action: list(map(tuple, outcomes)) for action, outcomes in row.items()}
            for state, row in env.P.items()
        }
        world = World.from_transitions(seen, env.initial_state_distrib)
        if world.has_masks:
            return None  # An action was removed from P, and the environment would fail on it.
        if masked:
            masks = np.array([env.action_mask(state) for state in range(world.n_states)])
            world = replace(world, action_mask=masks)
    except (AttributeError, LookupError, TypeError, ValueError):
        return None  # P was edited into something that only the environment can interpret.
    _converted[env] = world, seen, layout
    return world
