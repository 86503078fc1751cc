"""Numbering the elements of a discrete space, so that they can index a table."""

import math
import operator
from typing import Any

import numpy as np
from gymnasium import spaces


class Numbering:
    """Maps a `Discrete`, `MultiDiscrete` or tuple-of-`Discrete` space to 0, 1, … and back."""

    def __init__(self, what: str, space: spaces.Space[Any]) -> None:
        if isinstance(space, spaces.Discrete):
            self.starts, self.sizes = [int(space.start)], [int(space.n)]
        elif isinstance(space, spaces.MultiDiscrete):
            self.starts, self.sizes = space.start.ravel().tolist(), space.nvec.ravel().tolist()
        elif isinstance(space, spaces.Tuple) and all(isinstance(s, spaces.Discrete) for s in space):
            parts: Any = space.spaces
            self.starts, self.sizes = [int(s.start) for s in parts], [int(s.n) for s in parts]
        else:
            hint = " Wrap the environment in srl.BinObservations." if what == "observation" else ""
            raise TypeError(
                f"A tabular agent needs a discrete {what} space (Discrete, MultiDiscrete or a "
                f"Tuple of Discrete), not {space}.{hint if isinstance(space, spaces.Box) else ''}"
            )
        self.what, self.space = what, space
        self.count = math.prod(self.sizes)
        self.shape = (len(self.sizes),) if space.shape is None else space.shape
        self.is_identity = self.shape == () and self.starts == [0]

    def index(self, element: Any) -> int:
        try:
            if self.shape == ():
                index = operator.index(element) - self.starts[0]
                if 0 <= index < self.count:
                    return index
            elif type(element) is tuple or np.shape(element) == self.shape:
                return self._index_of_parts(element)
        except (TypeError, ValueError):
            pass
        raise ValueError(f"The {self.what} {element!r} is outside the space {self.space}")

    def _index_of_parts(self, element: Any) -> int:
        index = 0
        parts = element if len(self.shape) == 1 else np.ravel(element)
        for part, start, size in zip(parts, self.starts, self.sizes, strict=True):
            digit = operator.index(part) - start
            if not 0 <= digit < size:
                raise ValueError
            index = index * size + digit
        return index

    def element(self, index: int) -> Any:
        if self.shape == ():
            return index + self.starts[0]
        parts = np.add(np.unravel_index(index, self.sizes), self.starts)
        if isinstance(self.space, spaces.Tuple):
            return tuple(parts.tolist())
        return parts.reshape(self.shape).astype(self.space.dtype)

    def batch(self, elements: Any) -> np.ndarray | None:
        """The elements along the first axis, if this is a batch and not one element."""
        array = np.asarray(elements)
        if array.ndim <= len(self.shape):
            return None
        # Vector environments batch a tuple part by part.
        return (
            array.T if isinstance(self.space, spaces.Tuple) and type(elements) is tuple else array
        )
