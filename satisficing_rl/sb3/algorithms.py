"""PPO, DQN, A2C and SAC as agents that an experiment can name."""

import inspect
import math
from copy import deepcopy
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box

from satisficing_rl import checks, global_random
from satisficing_rl.sb3.tuned import TOTAL_TIMESTEPS

_OUR_DEFAULTS: dict[str, Any] = {
    "policy": "MlpPolicy",
    "device": "cpu",
    "total_timesteps": TOTAL_TIMESTEPS,
    "normalize": False,
}
_SCHEDULES = ("learning_rate", "clip_range", "clip_range_vf")
_SHARES = ("gamma", "gae_lambda", "tau", "exploration_initial_eps", "exploration_final_eps")
_LEAST = {"learning_starts": 0, "gradient_steps": -1, "sde_sample_freq": -1}
_NOT_SETTINGS = ("verbose", "tensorboard_log", "stats_window_size", "_init_setup_model")


class Algorithm:
    """Makes members of one of SB3's classes, whose own parameters and defaults it takes."""

    def __init__(self, name: str, summary: str) -> None:
        self.__qualname__ = name
        self.__doc__ = f"Stable-Baselines3's {name}, {summary}. Needs the extra sb3."

    @property
    def __signature__(self) -> inspect.Signature:
        require_extra()
        theirs = inspect.signature(self._kind).parameters
        defaults = {name: each.default for name, each in theirs.items()} | _OUR_DEFAULTS
        keyword = partial(inspect.Parameter, kind=inspect.Parameter.KEYWORD_ONLY)
        names = [name for name in defaults if name not in ("env", *_NOT_SETTINGS)]
        return inspect.Signature([theirs["env"], *(keyword(n, default=defaults[n]) for n in names)])

    @property
    def _kind(self) -> Any:
        return getattr(import_module("stable_baselines3"), self.__qualname__)

    def __call__(self, env: gym.Env[Any, Any], **given: Any) -> Any:
        signature = self.__signature__
        (arguments := signature.bind(env, **given)).apply_defaults()
        for name, value in given.items():
            _check(name, value, signature.parameters[name].default)
        from stable_baselines3.common.logger import Logger
        from stable_baselines3.common.monitor import Monitor
        from stable_baselines3.common.utils import LinearSchedule
        from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

        from satisficing_rl.sb3.member import Recoded, SB3Member, pinned

        settings = deepcopy(_OUR_DEFAULTS | given)  # SB3 writes into policy_kwargs.
        total_timesteps, kind = settings.pop("total_timesteps"), self._kind
        if isinstance(settings["policy"], str):
            checks.one_of("policy", settings["policy"], kind.policy_aliases)
        for name in _SCHEDULES:
            if isinstance(settings.get(name), dict):
                settings[name] = LinearSchedule(**settings[name], end_fraction=1.0)
        played: Any = Recoded(env, settings["policy"])
        if settings.pop("normalize"):
            is_box, gamma = isinstance(played.observation_space, Box), arguments.arguments["gamma"]
            copies = DummyVecEnv([partial(Monitor, played)])
            played = VecNormalize(copies, norm_obs=is_box, gamma=gamma)
        # The global generators are put back afterwards, so unseeded models would all be alike.
        seed = np.random.randint(2**31 - 1) if settings.get("seed") is None else 0
        # With one thread, sums are the same on any number of cores, and workers do not compete.
        with global_random.seeded(seed), pinned(1):
            try:
                model = kind(env=played, **settings)
            except (AssertionError, NotImplementedError, RuntimeError, TypeError) as error:
                message = f"Stable-Baselines3 cannot make this {kind.__name__}: {error}"
                raise ValueError(message) from error
        model.set_logger(Logger(None, []))  # The default one leaves a temporary folder behind.
        return SB3Member(model, total_timesteps, threads=1)


AGENTS = {
    "sb3-ppo": Algorithm("PPO", "proximal policy optimisation"),
    "sb3-dqn": Algorithm("DQN", "a deep Q-network"),
    "sb3-a2c": Algorithm("A2C", "advantage actor-critic"),
    "sb3-sac": Algorithm("SAC", "soft actor-critic, for continuous actions"),
}


def _check(name: str, value: Any, default: Any) -> None:
    """A setting must be of its default's kind. SB3 would learn nonsense, or fail much later."""
    if name in _SCHEDULES and isinstance(value, dict):
        if value.keys() != {"start", "end"}:
            raise ValueError(f"A schedule for {name} has the keys start and end, not {value!r}")
        for key, number in value.items():
            checks.number(f"The {key} of {name}", number, 0)
    elif isinstance(default, bool):
        if not isinstance(value, bool):
            raise TypeError(f"{name} must be true or false, not {value!r}")
    elif isinstance(default, int) and name != "max_grad_norm":
        checks.whole_number(name, value, _LEAST.get(name, 1))
    elif isinstance(default, int | float) and not callable(value):
        checks.number(name, value, 0, 1 if name in _SHARES else math.inf)
        if value == 0 and name in ("learning_rate", "exploration_fraction", "max_grad_norm"):
            raise ValueError(f"{name} must be above 0")


def require_extra() -> None:
    if find_spec("stable_baselines3") is None:
        raise ImportError(
            "This needs Stable-Baselines3, from the extra satisficing-rl[sb3]. In a clone of "
            'satisficing-rl, run: pip install ".[sb3]"'
        )
