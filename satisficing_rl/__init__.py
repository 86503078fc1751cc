"""Satisficing and social reinforcement learning. Importing it registers the environments."""

import lazy_loader

from satisficing_rl import envs as envs

__version__ = "0.3.0"

# The names in __init__.pyi load on first use, so making an environment does not import Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
