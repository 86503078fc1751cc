"""Reading observations as rows of numbers, and finding the units to measure them in."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from satisficing_rl.members.spaces import Numbering, leaves_of

LARGEST = 1e100
"""The largest observation or reward. Far beyond it, a variance would overflow."""
USUAL_SHARE, WILD = 0.99, 3.0
"""A deviation counts for at most `WILD` times the size that this share of them stay within."""


class Observations:
    """Reads the elements of any space that is made of arrays. A `Box`'s bounds are never used.

    Attributes:
        categories: For each number in a row, the values that it may take if they are mere labels,
            as in a `Discrete` space. For a quantity, none.
    """

    def __init__(self, space: spaces.Space[Any]) -> None:
        self.space, self.parts = space, [part for part, _ in leaves_of(space, space)]
        self.categories: list[range] = []
        for part in self.parts:
            if isinstance(part, spaces.Discrete | spaces.MultiDiscrete):
                labels = Numbering("observation", part)
                self.categories += map(range, labels.starts, np.add(labels.starts, labels.sizes))
            elif isinstance(part, spaces.Box | spaces.MultiBinary):
                self.categories += [range(0)] * math.prod(part.shape)
            else:
                raise TypeError(f"Observations must be a fixed number of numbers, not {part}")

    def is_batch(self, observations: Any) -> bool:
        return self._arrays(observations)[0].ndim == len(self.parts[0].shape) + 1

    def rows(self, observations: Any, is_batch: bool = False) -> np.ndarray:
        """A copy, with one row for each observation. A batch is as vector environments give it."""
        columns = []
        for part, array in zip(self.parts, self._arrays(observations), strict=True):
            if array.shape[is_batch:] != part.shape:
                raise ValueError(f"An observation must have shape {part.shape}, not {array.shape}")
            columns.append(array.reshape(-1, math.prod(part.shape)))
        rows = np.concatenate(columns, axis=1)
        if not np.abs(rows).max(initial=0) < LARGEST:
            raise ValueError(
                f"An observation holds NaN, infinity or a number beyond {LARGEST}: {rows}. If "
                "that is intended, replace it with gymnasium.wrappers.TransformObservation"
            )
        return rows

    def _arrays(self, observations: Any) -> list[np.ndarray]:
        try:
            return [np.asarray(part, float) for _, part in leaves_of(self.space, observations)]
        except (LookupError, TypeError, ValueError):
            raise ValueError(
                f"An observation must hold numbers, laid out as {self.space}, not {observations!r}"
            ) from None


def units_of(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's median, and the root mean square of its deviations from that.

    Only rows that deviate count, so a one-hot number stays 0 or 1 however rarely it is hot. A wild
    reading counts for little.
    """
    centre, spread = np.quantile(rows, 0.5, axis=0, method="lower"), np.ones(rows.shape[1])
    for at, column in enumerate(np.abs(rows - centre).T):
        if len(deviations := np.sort(column[column > 0])):
            usual = deviations[int(USUAL_SHARE * (len(deviations) - 1))]
            spread[at] = usual * math.sqrt(np.square(np.minimum(deviations / usual, WILD)).mean())
    return centre, spread
