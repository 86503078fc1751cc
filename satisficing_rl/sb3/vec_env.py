"""Stable-Baselines3's `VecEnv`: making one of a world, and reaching the copies in any."""

import inspect
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space, iterate
from stable_baselines3.common import env_util
from stable_baselines3.common.vec_env import DummyVecEnv, VecEnv, VecEnvWrapper, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from satisficing_rl import checks
from satisficing_rl.envs import ENVIRONMENTS
from satisficing_rl.envs.reader import table_of
from satisficing_rl.envs.vector import TableVectorEnv, has_one_table

_WORKS_ON_ROWS = {"env_id", "n_envs", "seed", "start_index", "env_kwargs"}


def make_vec_env(
    env_id: str | Callable[..., gym.Env[Any, Any]],
    n_envs: int = 1,
    seed: int | None = None,
    *arguments: Any,
    **options: Any,
) -> VecEnv:
    """Monitored copies of an environment for SB3 to learn in. Each restarts in its own time.

    It takes every argument of SB3's own `make_vec_env`, and gives the same transitions. This
    library's tables are stepped all at once, unless an argument such as `wrapper_class` or
    `monitor_dir` needs separate environments.

    Args:
        env_id: A Gymnasium id, or a function that makes an environment.
        n_envs: The number of copies.
        seed: Copy i gets `seed + i`, unless a seeded model seeds it again.
        arguments: SB3's further arguments, in its order.
        options: SB3's further arguments, by name. Any other name is added to its `env_kwargs`.
    """
    checks.whole_number("n_envs", n_envs, 1)
    signature = inspect.signature(env_util.make_vec_env)
    for_env = {name: options.pop(name) for name in [*options] if name not in signature.parameters}
    given = signature.bind(env_id, n_envs, seed, *arguments, **options).arguments
    given["env_kwargs"] = env_kwargs = (given.get("env_kwargs") or {}) | for_env
    needs_separate = any(given[name] for name in given.keys() - _WORKS_ON_ROWS)
    if needs_separate or not isinstance(env_id, str) or env_id not in ENVIRONMENTS:
        return env_util.make_vec_env(**given)
    as_sb3_makes_it: dict[str, Any] = {"render_mode": "rgb_array"} | env_kwargs
    env = gym.make(env_id, **as_sb3_makes_it)
    table = table_of(env)
    if table is None or not has_one_table(env.unwrapped):
        env.close()
        return env_util.make_vec_env(**given)
    world: Any = env.unwrapped
    copies = TableVecEnv(TableVectorEnv(world, n_envs, table[1], AutoresetMode.SAME_STEP))
    copies.seed(seed)
    copies.make_one = partial(gym.make, env_id, **as_sb3_makes_it)
    if seed is not None:
        copies.action_space.seed(seed + given.get("start_index", 0))
    return VecMonitor(copies)


class TableVecEnv(VecEnv):
    """Speaks SB3's interface for a vector environment that restarts a copy as soon as it ends."""

    make_one: Callable[[], gym.Env[Any, Any]]

    def __init__(self, copies: TableVectorEnv) -> None:
        self._copies = copies
        super().__init__(
            copies.num_envs, copies.single_observation_space, copies.single_action_space
        )
        self.metadata["render_fps"] = copies.metadata["render_fps"]

    def reset(self) -> np.ndarray:
        seeded = any(seed is not None for seed in self._seeds)
        observations, _ = self._copies.reset(seed=self._seeds if seeded else None)
        self._reset_seeds()
        self._reset_options()
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, terminated, truncated, ends = self._copies.step(self._actions)
        dones, timed_out = terminated | truncated, truncated & ~terminated
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": each} for each in timed_out.tolist()]
        for copy in dones.nonzero()[0].tolist():
            infos[copy]["terminal_observation"] = ends["final_obs"][copy]
        return observations, rewards.astype(np.float32), dones, infos

    def get_images(self) -> Sequence[np.ndarray]:
        return self._copies.render()

    def close(self) -> None:
        self._copies.close()

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        if attr_name in ("observation_space", "action_space"):
            attr_name = f"single_{attr_name}"
        return [getattr(self._copies, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise _not_separate(f"set {attr_name!r} on")

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name != "render":
            raise _not_separate(f"call {method_name!r} on")
        frames = self._copies.render()
        return [frames[copy] for copy in self._get_indices(indices)]

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]


def _not_separate(action: str) -> AttributeError:
    return AttributeError(
        f"Cannot {action} a copy, since the copies are rows of one array. For separate "
        "environments, give make_vec_env vec_env_cls=DummyVecEnv"
    )


def rewrapped(env: Any, is_frozen: bool) -> VecEnv:
    """New wrappers around the same copies. A `VecNormalize` is frozen, or else starts afresh."""
    if not isinstance(env, VecEnvWrapper):
        return env
    twin: Any = object.__new__(type(env))
    vars(twin).update(vars(env), venv=rewrapped(env.venv, is_frozen))
    for name in vars(env).keys() & {"obs_rms", "ret_rms"}:
        setattr(twin, name, held := deepcopy(getattr(env, name)))
        twin.training = twin.training and not is_frozen
        for each in (held.values() if type(held) is dict else [held]) if twin.training else ():
            each.__init__(shape=each.mean.shape)
    return twin


def separate(env: VecEnv) -> Any:
    """`env`, on a base whose `envs` can each be played alone."""
    if isinstance(env, VecEnvWrapper):
        env.venv = separate(env.venv)
    if isinstance(env, VecEnvWrapper | DummyVecEnv):
        return env
    makers = [env.make_one] * env.num_envs if isinstance(env, TableVecEnv) else None
    base = DummyVecEnv(makers) if makers else _Together(env)
    base._seeds = env._seeds
    return base


class _Together(DummyVecEnv):
    """Copies that live elsewhere, as in a `SubprocVecEnv`. They still step at the same time."""

    def __init__(self, env: VecEnv) -> None:
        self._env, self._copies = env, [_Copy(env, at) for at in range(env.num_envs)]
        super().__init__([each.__enter__ for each in self._copies])
        self._space = batch_space(env.observation_space, env.num_envs)
        for name in ("get_attr", "set_attr", "env_method", "env_is_wrapped", "close"):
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
