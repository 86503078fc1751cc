"""Agents, one algorithm to a file. Every file here is loaded, and its agent joins `AGENTS`."""

import pkgutil
from importlib import import_module

from satisficing_rl.agents.base import AGENTS, Agent

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["AGENTS", "Agent"]
