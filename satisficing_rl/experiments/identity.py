"""What makes two experiments the same one, in a form that can be stored and compared."""

import hashlib
import inspect
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import fields
from functools import cache, partial
from importlib import metadata
from platform import python_version
from typing import Any

import numpy as np

from satisficing_rl import __version__
from satisficing_rl.envs.world import World

_PACKAGES = ("numpy", "numba", "gymnasium", "pettingzoo", "stable-baselines3", "torch")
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


def difference(stored: Any, wanted: Any, place: str) -> str | None:
    """Say where two plain values first differ, if they do."""
    if stored == wanted:
        return None
    if isinstance(stored, dict) and isinstance(wanted, dict):
        for key in stored | wanted:
            if found := difference(stored.get(key), wanted.get(key), f"{place}.{key}"):
                return found
    return f"{place} is {stored!r} there and {wanted!r} here"


@cache
def versions() -> dict[str, str]:
    found = {"satisficing-rl": __version__, "python": python_version()}
    for package in _PACKAGES:
        with suppress(metadata.PackageNotFoundError):
            found[package] = metadata.version(package)
    return found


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
        name = f"{value.__module__}.{value.__qualname__}"
        return [name, describe(_code(value))] if with_code else name
    if isinstance(value, World):
        return f"World {world_digest(value)}"
    if type(value).__repr__ is object.__repr__:  # which holds an address
        return describe([type(value), getattr(value, "__dict__", {})])
    return repr(value)


def _code(value: Any) -> list[Any]:
    """What a user's class or function does, as far as it can be read."""
    if inspect.isfunction(value):
        seen = inspect.getclosurevars(value)
        settings = {
            name: each
            for name, each in {**seen.globals, **seen.nonlocals}.items()
            if isinstance(each, bool | int | float | str | tuple)
        }
        return [_source(value), value.__defaults__, value.__kwdefaults__, settings]
    return [_source(each) for each in (value.__mro__ if inspect.isclass(value) else [value])]


def _source(value: Any) -> str | None:
    if str(value.__module__).partition(".")[0] in _NOT_THE_USERS:
        return None
    try:
        return inspect.getsource(value)
    except (OSError, TypeError):
        return None
