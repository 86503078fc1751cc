"""Stable-Baselines3's `VecEnv`: making one, and reaching the copies in any."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, iterate
from stable_baselines3.common import env_util
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper, VecMonitor

from satisficing_rl import checks
from satisficing_rl.envs import ENVIRONMENTS
from satisficing_rl.envs.reader import table_of
from satisficing_rl.envs.vector import TableVectorEnv, has_one_table

_WORKS_ON_ROWS = {"env_id", "n_envs", "seed", "start_index", "env_kwargs"}


def make_vec_env(
    env_id: str | Callable[..., Any], n_envs: int = 1, *arguments: Any, **options: Any
) -> VecEnv:
    """SB3's own `make_vec_env`, except that any keyword it lacks is added to its `env_kwargs`.

    This library's tables give the same transitions, but are stepped all at once, unless an argument
    such as `wrapper_class` or `monitor_dir` needs separate environments.
    """
    checks.whole_number("n_envs", n_envs, 1)
    signature = inspect.signature(env_util.make_vec_env)
    for_env = {name: options.pop(name) for name in [*options] if name not in signature.parameters}
    given = signature.bind(env_id, n_envs, *arguments, **options).arguments
    given["env_kwargs"] = (given.get("env_kwargs") or {}) | for_env
    copies: Any = env_util.make_vec_env(**given)
    if env_id not in [*ENVIRONMENTS] or any(given[name] for name in given.keys() - _WORKS_ON_ROWS):
        return copies
    table, world = table_of(copies.envs[0].env), copies.envs[0].unwrapped
    if table is None or not has_one_table(world):
        return copies
    rows = TableVectorEnv(world, n_envs, table[1], AutoresetMode.SAME_STEP)
    return VecMonitor(TableVecEnv(copies, rows))


class TableVecEnv(DummyVecEnv):
    """Steps the rows of one array in place of `copies`, which wait for `separate`."""

    def __init__(self, copies: DummyVecEnv, rows: TableVectorEnv) -> None:
        vars(self).update(vars(copies), get_images=rows.render)
        self.copies, self._rows = copies, rows

    def reset(self) -> Any:
        is_seeded = any(seed is not None for seed in self._seeds)
        observations, _ = self._rows.reset(seed=self._seeds if is_seeded else None)
        self._reset_seeds()
        return observations

    def step_wait(self) -> Any:
        observations, rewards, terminated, truncated, ends = self._rows.step(self.actions)
        infos = [{"TimeLimit.truncated": each} for each in (truncated & ~terminated).tolist()]
        for copy in (dones := terminated | truncated).nonzero()[0].tolist():
            infos[copy]["terminal_observation"] = ends["final_obs"][copy]
        return observations, rewards.astype(np.float32), dones, infos

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        name = f"single_{attr_name}" if attr_name.endswith("_space") else attr_name
        return [getattr(self._rows, name) for _ in self._get_indices(indices)]

    def env_method(self, method_name: str, *_: Any, indices: Any = None, **__: Any) -> list[Any]:
        if method_name != "render":
            raise AttributeError(
                f"Cannot reach {method_name!r} on a copy, since the copies are rows of one array. "
                "For separate environments, give make_vec_env vec_env_cls=DummyVecEnv"
            )
        return [self._rows.render()[copy] for copy in self._get_indices(indices)]

    set_attr = env_method  # type: ignore[assignment]


def rewrapped(env: Any, base: VecEnv, is_frozen: bool) -> Any:
    """The same wrappers, made anew around `base`. A `VecNormalize` is frozen, or starts afresh."""
    if not isinstance(env, VecEnvWrapper):
        return base
    twin: Any = object.__new__(type(env))
    vars(twin).update(vars(env), venv=rewrapped(env.venv, base, is_frozen), num_envs=base.num_envs)
    for name in vars(env).keys() & {"obs_rms", "ret_rms"}:
        setattr(twin, name, held := deepcopy(getattr(env, name)))
        twin.training = twin.training and not is_frozen
        for each in (held.values() if type(held) is dict else [held]) if twin.training else ():
            each.__init__(shape=each.mean.shape)
    return twin


def separate(env: VecEnv) -> Any:
    """`env`, on a base whose `envs` can each be played alone."""
    if isinstance(env, TableVecEnv):
        env.copies._seeds = env._seeds
        return env.copies
    if isinstance(env, VecEnvWrapper):
        env.venv = separate(env.venv)
    return env if isinstance(env, VecEnvWrapper | DummyVecEnv) else _Together(env)


class _Together(DummyVecEnv):
    """Copies that live elsewhere, as in a `SubprocVecEnv`. They still step at the same time."""

    def __init__(self, env: VecEnv) -> None:
        self._env, self._copies = env, [_Copy(env, at) for at in range(env.num_envs)]
        super().__init__([each.__enter__ for each in self._copies])
        self._space = batch_space(env.observation_space, env.num_envs)
        for name in ("get_attr", "set_attr", "env_method", "env_is_wrapped", "close", "_seeds"):
            setattr(self, name, getattr(env, name))

    def step_async(self, actions: np.ndarray) -> None:
        super().step_async(actions)
        batch, *rest = self._env.step(actions)
        for each, *step in zip(self._copies, iterate(self._space, batch), *rest, strict=True):
            each.taken = step


class _Copy(gym.Env[Any, Any]):
    """Gives its part of a step that all have `taken`, or else takes one alone."""

    taken: Any = None
    _start: Any = None

    def __init__(self, env: VecEnv, at: int) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self._call = partial(env.env_method, indices=at)

    def reset(self, **arguments: Any) -> Any:
        start, self._start = self._start, None
        return start or self._call("reset", **arguments)[0]

    def step(self, action: Any) -> Any:
        if self.taken is None:
            return self._call("step", action)[0]
        (seen, reward, done, info), self.taken = self.taken, None
        if done:  # It has restarted already.
            self._start, seen = (seen, {}), info["terminal_observation"]
        is_cut = info.get("TimeLimit.truncated", False)
        return seen, reward, done and not is_cut, is_cut, info

    def __reduce__(self) -> NoReturn:
        raise TypeError("it lives in another process")
