"""Numbering the elements of a space, so that they can index a table."""

import hashlib
import math
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector.utils import concatenate, create_empty_array

from satisficing_rl.envs.binning import box_in
from satisficing_rl.envs.reader import checked_masks, joined

MAX_NUMBERS = 4096
"""The most numbers in one observation. More than that is an image."""
MAX_SEEN = 1_000_000
"""The most observations that are numbered as they are first seen."""
UNSEEN = 0
"""The state that stands for every observation that has no number yet."""

_KEY_BYTES = 16
_WHOLE = frozenset([int, np.int64])


class Numbering:
    """Maps a finite space to 0, 1, … and back. An element is read as a row of whole numbers.

    `starts` and `sizes` give the range of each. Text counts as one number, of infinite range.
    """

    def __init__(self, what: str, space: spaces.Space[Any]) -> None:
        self.what, self.space = what, space
        ranges = list(islice(_ranges(what, space, space), MAX_NUMBERS + 1))
        if len(ranges) > MAX_NUMBERS:
            raise TypeError(
                f"The {what} space {space} has over {MAX_NUMBERS:,} numbers, which is too large "
                "for a table. For images, use a Stable-Baselines3 model"
            )
        self.starts, self.sizes = [start for start, _ in ranges], [size for _, size in ranges]
        self.count: Any = math.inf if math.inf in self.sizes else math.prod(self.sizes)
        self.is_identity = isinstance(space, spaces.Discrete) and self.starts == [0]

    def known_index(self, element: Any) -> int:
        """An element's index, without giving a number to one that has none."""
        if self.is_identity and type(element) in _WHOLE and 0 <= (at := int(element)) < self.count:
            return at
        return self._number(self._digits(_numbers(self.space, element), element))

    index = known_index

    def indices(self, elements: Any) -> np.ndarray | None:
        """The index of each element, if this is a batch of them and not just one."""
        rows = None if type(elements) in _WHOLE else self._rows(elements)
        if rows is None:
            return None
        if rows.dtype.kind in "iub" and rows.size and type(self) is Numbering:
            digits = rows.astype(np.int64, copy=False)
            digits = digits - self.starts if any(self.starts) else digits
            if digits.min() >= 0 and (digits.max(axis=0) < self.sizes).all():
                return digits[:, 0] if self.is_identity else self._number(digits.T)
        return np.array([self._number(self._digits(row, row)) for row in rows.tolist()], np.int64)

    def element(self, index: int) -> Any:
        if self.is_identity:
            return index
        return _built(self.space, iter(np.add(np.unravel_index(index, self.sizes), self.starts)))

    def elements(self, indices: np.ndarray) -> Any:
        if isinstance(self.space, spaces.Discrete):
            return indices if self.is_identity else indices + self.starts[0]
        batch: Any = create_empty_array(self.space, len(indices))  # As vector environments have it.
        each = [self.element(index) for index in indices.tolist()]
        return concatenate(self.space, each, batch) if each else batch

    def allowed(self, masks: Any, count: int) -> np.ndarray:
        """One mask for all, or one for each of `count` observations, as (count, action) booleans.

        An action of several parts may have a mask for each. Gymnasium gives those in the shape of
        the space, and Stable-Baselines3 end to end.
        """
        if isinstance(self.space, spaces.Discrete):
            return checked_masks(masks, count, self.count)
        is_parts = isinstance(masks, tuple | dict)
        parts = (part for _, part in leaves_of(self.space, masks))
        flat = joined(tuple(parts)) if is_parts else np.asarray(masks)
        if len(self.sizes) == 1 or flat.shape[-1:] != (sum(self.sizes),):
            return checked_masks(flat, count, self.count)
        digits = np.indices(self.sizes).reshape(len(self.sizes), -1).T
        joint = flat[..., digits + np.cumsum([0, *self.sizes[:-1]])].prod(axis=-1)
        if not is_parts and joint.shape == flat.shape and (joint != flat).any():
            raise ValueError(
                f"The mask {masks!r} could be of whole actions, or of each of their parts in turn. "
                "Give a tuple with a mask for each part, or make the action space Discrete"
            )
        return checked_masks(joint, count, self.count)

    def description(self) -> np.ndarray:
        """What a saved file holds, to tell whether another environment has the same space."""
        return np.array([self.starts, [size if size < 2**63 else 0 for size in self.sizes]])

    def matches(self, other: "Numbering") -> bool:
        is_alike = np.array_equal(self.description(), other.description())
        return is_alike and key_paths(self.space) == key_paths(other.space)

    def _number(self, digits: Any) -> Any:
        index = 0
        for digit, size in zip(digits, self.sizes, strict=True):
            index = index * size + digit
        return index

    def _digits(self, numbers: Iterable[Any], element: Any) -> list[Any]:
        """An element's numbers, each counted from the start of its range."""
        try:
            return [
                number if size == math.inf else _digit(number - start, size)
                for number, start, size in zip(numbers, self.starts, self.sizes, strict=True)
            ]
        except (LookupError, TypeError, ValueError):
            raise ValueError(
                f"The {self.what} {element!r} is outside the space {self.space}: it must be whole "
                "numbers of that shape and range"
            ) from None

    def _rows(self, elements: Any) -> np.ndarray | None:
        if isinstance(self.space, spaces.Tuple) and type(elements) is not tuple:
            array = np.asarray(elements)  # Not part by part, as vector environments batch it.
            return array if array.ndim == 2 else None
        try:
            leaves = [(leaf, np.asarray(part)) for leaf, part in leaves_of(self.space, elements)]
        except (LookupError, TypeError, ValueError):
            return None
        if any(part.ndim <= len(leaf.shape or ()) for leaf, part in leaves):
            return None
        if any(math.prod(part.shape[1:]) != math.prod(leaf.shape or ()) for leaf, part in leaves):
            raise ValueError(f"This batch of {self.what}s does not fit the space {self.space}")
        columns = [part.reshape(len(part), math.prod(part.shape[1:])) for _, part in leaves]
        kind = object if math.inf in self.sizes else None  # Text is not to turn numbers into text.
        return columns[0] if len(columns) == 1 else np.hstack(columns, dtype=kind)


class FirstSeen(Numbering):
    """Numbers the elements of a vast space in the order that they are met, after `UNSEEN`."""

    def __init__(self, what: str, space: spaces.Space[Any]) -> None:
        super().__init__(what, space)
        self.count, self.is_identity = 1, False
        self._known: dict[bytes, int] = {}

    def index(self, element: Any) -> int:
        key = _key(self._digits(_numbers(self.space, element), element))
        if key not in self._known:
            if self.count > MAX_SEEN:
                raise ValueError(
                    f"The agent has seen {MAX_SEEN:,} different {self.what}s, which is the limit. "
                    "They rarely repeat, so a table cannot learn from them: show it less"
                )
            self._known[key], self.count = self.count, self.count + 1
        return self._known[key]

    def _number(self, digits: Any) -> int:
        return self._known.get(_key(digits), UNSEEN)

    def keys(self) -> np.ndarray:
        return np.frombuffer(b"".join(self._known), np.uint8).reshape(-1, _KEY_BYTES)

    def restore(self, keys: np.ndarray) -> None:
        self._known = {key.tobytes(): index for index, key in enumerate(keys, 1)}
        self.count = len(self._known) + 1


def key_paths(space: Any, path: str = "") -> list[str]:
    """Every key of a `Dict` in the space, in order. Equal spaces may differ in that order."""
    paths = []
    for key, part in _parts(space):
        paths += [f"{path}/{key}"] * isinstance(space, spaces.Dict)
        paths += key_paths(part, f"{path}/{key}")
    return paths


def in_order(space: Any, paths: Sequence[str], path: str = "") -> Any:
    """An equal space, whose keys come in the order of these `key_paths`."""
    parts = {key: in_order(part, paths, f"{path}/{key}") for key, part in _parts(space)}
    if isinstance(space, spaces.Dict):
        return spaces.Dict(sorted(parts.items(), key=lambda it: paths.index(f"{path}/{it[0]}")))
    return spaces.Tuple(parts.values()) if parts else space


def _parts(space: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(space, spaces.Dict):
        return space.items()
    return enumerate(space) if isinstance(space, spaces.Tuple) else ()


def _key(digits: list[Any]) -> bytes:
    return hashlib.blake2b(repr(digits).encode(), digest_size=_KEY_BYTES).digest()


def _digit(number: Any, size: int) -> int:
    if not 0 <= number < size or number % 1:
        raise ValueError
    return int(number)


def _ranges(what: str, space: Any, whole: Any) -> Iterator[tuple[int, Any]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, part in _parts(space):
            is_mask = key == "action_mask" and isinstance(part, spaces.Box)
            if is_mask and part.low.dtype.kind == "f":  # As RLlib has it.
                part = spaces.MultiBinary(part.shape)
            yield from _ranges(what, part, whole)
    elif isinstance(space, spaces.Discrete):
        yield int(space.start), int(space.n)
    elif isinstance(space, spaces.MultiDiscrete):
        yield from zip(space.start.ravel().tolist(), space.nvec.ravel().tolist(), strict=True)
    elif isinstance(space, spaces.MultiBinary):
        yield from [(0, 2)] * math.prod(space.shape)
    elif isinstance(space, spaces.Box) and space.low.dtype.kind in "iub":
        ends = zip(space.low.flat, space.high.flat, strict=True)
        yield from ((int(low), int(high) - int(low) + 1) for low, high in ends)
    elif what == "observation" and getattr(space.dtype, "kind", "") == "U":
        yield 0, math.inf
    else:
        advice = _advice(what, whole) if isinstance(space, spaces.Box) else ""
        raise TypeError(f"A tabular agent needs a discrete {what} space, not {space}.{advice}")


def _advice(what: str, space: Any) -> str:
    if what == "action":
        fits = isinstance(space, spaces.Box) and space.is_bounded()
        return " Wrap the environment in gymnasium.wrappers.DiscretizeAction." * fits
    first = "gymnasium.wrappers.FlattenObservation and then in " * (box_in(space) is None)
    return (
        f" Use srl.ContinuousSatisficer, or wrap the environment in {first}srl.BinObservations. "
        "For a game, satisficing_rl.envs.binning.binned does that."
    )


def leaves_of(space: Any, element: Any) -> Iterator[tuple[Any, Any]]:
    """Each innermost space, with its part of an element or of a batch."""
    if isinstance(space, spaces.Dict):
        for key, part in space.items():
            yield from leaves_of(part, element[key])
    elif isinstance(space, spaces.Tuple):
        for part, value in zip(space.spaces, element, strict=True):
            yield from leaves_of(part, value)
    else:
        yield space, element


def _numbers(space: Any, element: Any) -> Iterator[Any]:
    for leaf, value in leaves_of(space, element):
        if type(value) in (int, str):
            yield value
            continue
        array = np.asarray(value)
        if array.shape != leaf.shape and not array.size == 1 == math.prod(leaf.shape or ()):
            raise ValueError
        yield from array.ravel().tolist()


def _built(space: Any, numbers: Iterator[Any]) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _built(part, numbers) for key, part in space.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(_built(part, numbers) for part in space)
    if isinstance(space, spaces.Discrete):
        return int(next(numbers))
    return np.fromiter(numbers, space.dtype, math.prod(space.shape)).reshape(space.shape)
