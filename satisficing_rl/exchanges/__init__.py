"""Exchanges and their graphs. Every file here is loaded, and its exchange joins `EXCHANGES`."""

import pkgutil
from importlib import import_module

from satisficing_rl.exchanges.base import EXCHANGES, Exchange

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")

__all__ = ["EXCHANGES", "Exchange", "sharing_rule"]
