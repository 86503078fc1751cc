"""The file that agents and groups are saved in: NumPy's `.npz` with a JSON header, no pickle."""

import json
import os
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np

from satisficing_rl.files import atomic_write
from satisficing_rl.members.member import Member

FORMAT, VERSION = "satisficing-rl", 3


def write(
    path: str | os.PathLike[str], header: Mapping[str, Any], arrays: Mapping[str, Any]
) -> None:
    text = json.dumps({"format": FORMAT, "version": VERSION, **header})
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, allow_pickle=False, header=text, **arrays)


def read(path: str | os.PathLike[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The header and the arrays. An array of structs is given as a dict, by field."""
    with Path(path).open("rb") as file:
        try:
            zipped = np.lib.npyio.NpzFile(file, allow_pickle=False)
            if zipped.zip is None or zipped.zip.testzip():  # NumPy would parse a damaged header.
                raise zipfile.BadZipFile
            arrays = dict(zipped)
            header = json.loads(arrays.pop("header").item())
            version = header["version"] if header["format"] == FORMAT else None
        except _UNREADABLE as error:
            raise ValueError(f"{path} is damaged, or was not saved by satisficing-rl") from error
    if not isinstance(version, int):
        raise ValueError(f"{path} was not saved by satisficing-rl")
    if not 1 <= version <= VERSION:
        raise ValueError(
            f"{path} has format version {version}, and this release reads up to {VERSION}. "
            "Upgrade satisficing-rl."
        )
    return header, {
        n: by_field(it) if it.dtype.names is not None else it for n, it in arrays.items()
    }


_UNREADABLE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError),
    *(AttributeError, KeyError, TypeError, ValueError),
)


def describe(owner: Any, registry: Mapping[str, type]) -> str:
    """The name under which `owner` can be loaded again."""
    if type(owner).__name__ == "Aspiring":
        return f"aspiring-{describe(owner.learner, registry)}"
    name = getattr(owner, "name", None)
    if name is None or registry.get(name) is not type(owner):
        raise TypeError(
            f"{type(owner).__name__} cannot be saved: only a subclass of srl.Agent or "
            "srl.Exchange with a `name` of its own can be loaded again. Save a Stable-Baselines3 "
            "model, such as an Aspiring's `best`, with its own `save`, and any other with pickle"
        )
    return name


def nested(prefix: str, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    """One part's arrays, by the names that they have in a group's file."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def parts(arrays: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    """Undo `nested`."""
    found: dict[str, dict[str, Any]] = defaultdict(dict)
    for path, array in arrays.items():
        prefix, _, name = path.partition("/")
        found[prefix][name] = array
    return found


def check_space(what: str, saved: np.ndarray, given: np.ndarray) -> None:
    if not np.array_equal(saved, given):
        form = "shape" if given.ndim == 1 else "(starts, sizes)"
        raise ValueError(
            f"it was saved for {what} with {form} = {saved.tolist()}, "
            f"but this environment has {given.tolist()}"
        )


def by_field(structs: np.ndarray) -> dict[str, Any]:
    return {name: structs[name] for name in structs.dtype.names or ()}


def restore(target: np.ndarray, saved: Mapping[str, Any], owner: Any = None) -> None:
    """Copy saved fields by name, after checking them against the owner's declarations.

    A field that is given as None stays as it is.
    """
    wanted = by_field(target)
    if saved.keys() != wanted.keys():
        raise ValueError(f"it holds the fields {list(saved)}, where {list(wanted)} are needed")
    for name, values in saved.items():
        if values is None:
            continue
        found, needed = ((it.shape, it.dtype.newbyteorder("=")) for it in (values, wanted[name]))
        if found != needed:
            raise ValueError(f"its fields do not fit: {name} is {found}, not {needed}")
        if owner is not None and name in owner._fields:
            owner._fields[name].verify(owner, values)
        target[name] = values


def state_of(owner: Any, names: Sequence[str] = ()) -> dict[str, np.ndarray]:
    """The named attributes, or else the public ones: numbers, arrays, agents and other objects."""
    arrays: dict[str, np.ndarray] = {}
    for name in names or _public(owner):
        value, key = getattr(owner, name), name.lstrip("_")
        if isinstance(value, Member):
            arrays |= nested(key, value.agent._arrays())
        else:
            is_object = hasattr(value, "__dict__")
            arrays |= nested(key, state_of(value)) if is_object else {key: np.asarray(value)}
    return arrays


def fill(owner: Any, arrays: Mapping[str, Any], names: Sequence[str] = ()) -> None:
    """Give a new object what `state_of` gave. Only an array with no rows may change its shape."""
    for name in names or _public(owner):
        value, key = getattr(owner, name), name.lstrip("_")
        if isinstance(value, Member):
            (value := value.frozen()).agent._restore(parts(arrays)[key])
        elif hasattr(value, "__dict__"):
            fill(value := copy(value), parts(arrays)[key])
        else:
            saved, new = arrays[key], np.asarray(value)
            shape = new.shape if new.size else (len(saved), *new.shape[1:])
            if (saved.shape, saved.dtype.newbyteorder("=")) != (shape, new.dtype):
                raise ValueError(f"its {key} is not {new.dtype} of shape {shape}")
            if np.isnan(saved).any():
                raise ValueError(f"its {key} holds NaN")
            value = saved.astype(new.dtype, order="C") if new.ndim else saved.item()
        setattr(owner, name, value)


def _public(owner: Any) -> list[str]:
    return [name for name in vars(owner) if not name.startswith("_")]
