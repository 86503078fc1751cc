"""What makes two experiments the same one, in a form that can be stored and compared.

It covers settings, and the text of a class or function that is one. What such code calls or reads
is left to `replay`.
"""

import hashlib
import inspect
import json
import os
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from functools import cache, partial
from importlib import metadata
from platform import python_version
from typing import Any

import numpy as np

from satisficing_rl import __version__
from satisficing_rl.engine.cache import SOURCE_DIGEST
from satisficing_rl.envs.world import World

_PACKAGES = ("numpy", "numba", "gymnasium", "pettingzoo", "stable-baselines3", "torch")
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")
_NOT_THE_USERS = ("satisficing_rl", "gymnasium", "typing", "abc")


def plain(value: Any) -> Any:
    """Describe a setting with JSON's types alone, in the same way in every process."""
    return _described(value, with_code=False)


def digest(value: Any) -> str:
    """A short hash of a setting, which also covers the source of the user's own code in it."""
    text = json.dumps(_described(value, with_code=True), sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def world_digest(world: World) -> str:
    hashed = hashlib.sha256()
    for field in fields(world):
        hashed.update(getattr(world, field.name))
    return hashed.hexdigest()[:16]


@cache
def versions() -> dict[str, str]:
    found = {"satisficing-rl": __version__, "python": python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


def installation() -> str:
    """A hash that changes with any upgrade of those packages, and any edit to this library."""
    return digest([versions(), SOURCE_DIGEST.hex()])


def holds_code(value: Any) -> bool:
    """Whether a setting holds a class, function or object from outside this library."""
    if isinstance(value, Mapping):
        return any(map(holds_code, value.values()))
    if isinstance(value, list | tuple | set | frozenset):
        return any(map(holds_code, value))
    if value is None or isinstance(value, int | float | str | range | os.PathLike):
        return False
    named = value if hasattr(value, "__qualname__") else type(value)
    package = str(getattr(named, "__module__", "")).partition(".")[0]
    return package not in ("satisficing_rl", "numpy")


def _described(value: Any, with_code: bool, within: tuple[int, ...] = ()) -> Any:
    if id(value) in within:
        return "..."
    describe = partial(_described, with_code=with_code, within=(*within, id(value)))
    if isinstance(value, np.ndarray | np.generic):
        return describe(value.tolist())
    if isinstance(value, float) and with_code and value.is_integer():
        return int(value)  # 1 and 1.0 are the same setting.
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {str(key): describe(each) for key, each in value.items()}
    if isinstance(value, list | tuple | range):
        return [describe(each) for each in value]
    if isinstance(value, set | frozenset):
        return sorted(map(describe, value), key=str)
    if isinstance(value, partial):
        return describe([value.func, *value.args, value.keywords])
    if hasattr(value, "__qualname__"):
        module = str(getattr(value, "__module__", None)).replace("__mp_main__", "__main__")
        name = f"{module}.{value.__qualname__}"
        return [name, _sources(value)] if with_code else name
    if isinstance(value, World):
        return f"World {world_digest(value)}"
    if type(value).__repr__ is object.__repr__:  # which holds an address
        return describe([type(value), getattr(value, "__dict__", {})])
    return _ADDRESS.sub("", repr(value))


def _sources(value: Any) -> list[str]:
    sources = []
    for each in value.__mro__ if inspect.isclass(value) else [value]:
        if str(getattr(each, "__module__", "")).partition(".")[0] not in _NOT_THE_USERS:
            with suppress(OSError, TypeError):
                sources.append(inspect.getsource(each))
    return sources
