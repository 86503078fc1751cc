"""Exchanges and their graphs. Every file here is loaded, and its exchange joins `EXCHANGES`."""

import pkgutil
from importlib import import_module

from satisficing_rl.exchanges.base import EXCHANGES, Exchange
from satisficing_rl.exchanges.sharing import sharing_rule

for _module in pkgutil.iter_modules(__path__):
    if _module.name != "edge_list":  # It imports pandas, which is slow.
        import_module(f"{__name__}.{_module.name}")

__all__ = ["EXCHANGES", "Exchange", "sharing_rule"]
