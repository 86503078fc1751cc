"""PPO, DQN and A2C as agents that an experiment can name.

The defaults are Stable-Baselines3's own, repeated here so that they can be listed, checked and
stored with the results without importing it.
"""

from collections.abc import Callable
from copy import deepcopy
from functools import partial
from typing import TYPE_CHECKING, Any

import gymnasium as gym
from gymnasium import spaces

from satisficing_rl import checks
from satisficing_rl.sb3.extra import require_extra

if TYPE_CHECKING:
    from satisficing_rl.sb3.member import SB3Member

TOTAL_TIMESTEPS = 100_000
"""The steps over which a model's schedules run, unless it is told otherwise."""

Schedule = float | Callable[[float], float]


def ppo(
    env: gym.Env[Any, Any],
    *,
    seed: int | None = None,
    learning_rate: Schedule = 3e-4,
    n_steps: int = 2048,
    batch_size: int = 64,
    n_epochs: int = 10,
    gamma: float = 0.99,
    gae_lambda: float = 0.95,
    clip_range: Schedule = 0.2,
    clip_range_vf: Schedule | None = None,
    normalize_advantage: bool = True,
    ent_coef: float = 0.0,
    vf_coef: float = 0.5,
    max_grad_norm: float = 0.5,
    target_kl: float | None = None,
    policy: Any = "MlpPolicy",
    policy_kwargs: dict[str, Any] | None = None,
    device: str = "cpu",
    total_timesteps: int = TOTAL_TIMESTEPS,
) -> "SB3Member":
    """Stable-Baselines3's PPO, proximal policy optimisation. Needs the extra sb3."""
    return _member("PPO", **locals())


def dqn(
    env: gym.Env[Any, Any],
    *,
    seed: int | None = None,
    learning_rate: Schedule = 1e-4,
    buffer_size: int = 1_000_000,
    learning_starts: int = 100,
    batch_size: int = 32,
    tau: float = 1.0,
    gamma: float = 0.99,
    train_freq: int = 4,
    gradient_steps: int = 1,
    n_steps: int = 1,
    target_update_interval: int = 10_000,
    exploration_fraction: float = 0.1,
    exploration_initial_eps: float = 1.0,
    exploration_final_eps: float = 0.05,
    max_grad_norm: float = 10,
    policy: Any = "MlpPolicy",
    policy_kwargs: dict[str, Any] | None = None,
    device: str = "cpu",
    total_timesteps: int = TOTAL_TIMESTEPS,
) -> "SB3Member":
    """Stable-Baselines3's DQN, a deep Q-network. Needs the extra sb3.

    ε falls over the first `exploration_fraction` × `total_timesteps` steps.
    """
    return _member("DQN", **locals())


def a2c(
    env: gym.Env[Any, Any],
    *,
    seed: int | None = None,
    learning_rate: Schedule = 7e-4,
    n_steps: int = 5,
    gamma: float = 0.99,
    gae_lambda: float = 1.0,
    ent_coef: float = 0.0,
    vf_coef: float = 0.5,
    max_grad_norm: float = 0.5,
    rms_prop_eps: float = 1e-5,
    use_rms_prop: bool = True,
    normalize_advantage: bool = False,
    policy: Any = "MlpPolicy",
    policy_kwargs: dict[str, Any] | None = None,
    device: str = "cpu",
    total_timesteps: int = TOTAL_TIMESTEPS,
) -> "SB3Member":
    """Stable-Baselines3's A2C, advantage actor-critic. Needs the extra sb3."""
    return _member("A2C", **locals())


AGENTS: dict[str, Callable[..., "SB3Member"]] = {"sb3-ppo": ppo, "sb3-dqn": dqn, "sb3-a2c": a2c}


def _member(
    algorithm: str, env: gym.Env[Any, Any], total_timesteps: int, **settings: Any
) -> "SB3Member":
    for name in settings.keys() & _CHECKS:
        _CHECKS[name](name, settings[name])
    require_extra()
    import stable_baselines3
    from stable_baselines3.common.logger import Logger

    from satisficing_rl.sb3.global_state import GlobalState
    from satisficing_rl.sb3.member import SB3Member

    kind = getattr(stable_baselines3, algorithm)
    if isinstance(settings["policy"], str):
        checks.one_of("policy", settings["policy"], kind.policy_aliases)
    # With one thread, sums come out the same on any number of cores, and workers do not compete.
    with GlobalState(threads=1).in_place():
        try:
            # SB3 writes into policy_kwargs, which all the runs share.
            model = kind(env=_readable(env, settings["policy"]), **deepcopy(settings))
        except (AssertionError, NotImplementedError, RuntimeError, TypeError) as error:
            raise ValueError(f"Stable-Baselines3 cannot make this {algorithm}: {error}") from error
    model.set_logger(Logger(None, []))  # The default one leaves a temporary folder behind.
    return SB3Member(model, total_timesteps, threads=1)


def _readable(env: gym.Env[Any, Any], policy: Any) -> gym.Env[Any, Any]:
    """SB3 takes no tuples and counts from 0. Flattening gives the one-hot code that it uses."""
    seen, actions = env.observation_space, env.action_space
    plain = isinstance(seen, spaces.Box) or (isinstance(seen, spaces.Discrete) and not seen.start)
    if policy == "MlpPolicy" and not plain:
        env = gym.wrappers.FlattenObservation(env)
    if isinstance(actions, spaces.Discrete) and actions.start:
        env = gym.wrappers.TransformAction(env, actions.start.__add__, spaces.Discrete(actions.n))
    return env


def _positive(name: str, value: Any, high: float = float("inf")) -> None:
    if checks.number(name, value, 0, high) == 0:
        raise ValueError(f"{name} must be above 0")


def _schedule(name: str, value: Any) -> None:
    if not callable(value):
        _positive(name, value)


def _flag(name: str, value: Any) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be true or false, not {value!r}")


def _table(name: str, value: Any) -> None:
    if not isinstance(value, dict):
        raise TypeError(f"{name} must be a table, such as {{ net_arch = [64] }}, not {value!r}")


def _optional(check: Callable[[str, Any], Any]) -> Callable[[str, Any], Any]:
    return lambda name, value: value is None or check(name, value)


_count = partial(checks.whole_number, low=1)
_share = partial(checks.number, low=0, high=1)
_weight = partial(checks.number, low=0)

# SB3 checks few of these, and would learn nonsense or fail much later.
_CHECKS: dict[str, Callable[[str, Any], Any]] = {
    "batch_size": _count,
    "buffer_size": _count,
    "clip_range": _schedule,
    "clip_range_vf": _optional(_schedule),
    "ent_coef": _weight,
    "exploration_final_eps": _share,
    "exploration_fraction": partial(_positive, high=1),
    "exploration_initial_eps": _share,
    "gae_lambda": _share,
    "gamma": _share,
    "gradient_steps": partial(checks.whole_number, low=-1),
    "learning_rate": _schedule,
    "learning_starts": checks.whole_number,
    "max_grad_norm": _positive,
    "n_epochs": _count,
    "n_steps": _count,
    "normalize_advantage": _flag,
    "policy_kwargs": _optional(_table),
    "rms_prop_eps": _positive,
    "seed": _optional(partial(checks.whole_number, high=2**32 - 1)),
    "target_kl": _optional(_positive),
    "target_update_interval": _count,
    "tau": _share,
    "train_freq": _count,
    "use_rms_prop": _flag,
    "vf_coef": _weight,
}
