"""Stable-Baselines3 as a peer. Importing this package loads neither it nor PyTorch."""

from importlib import import_module
from typing import Any

from satisficing_rl.sb3.algorithms import AGENTS, require_extra
from satisficing_rl.sb3.tuned import tuned_settings

_MODULES = {"SB3Member": "member", "StopWhenSatisfied": "stopping", "make_vec_env": "vec_env"}
__all__ = ["AGENTS", "SB3Member", "StopWhenSatisfied", "make_vec_env", "tuned_settings"]


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    require_extra()
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
