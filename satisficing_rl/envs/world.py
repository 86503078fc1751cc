"""The table of outcomes that every view, the solver and the engine read."""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

MAX_OUTCOMES = 20_000_000
"""The most entries (states × actions × outcomes) that a table may have: about 0.7 GB."""


@dataclass(frozen=True, eq=False, repr=False)
class World:
    """A finite Markov decision process, as an immutable table of outcomes.

    Every array but `start` has the shape (n_states, n_actions, n_outcomes). An action with fewer
    outcomes is padded with outcomes of probability 0. A single value stands for a whole array.

    Attributes:
        probability: The chance of each outcome. Those of one state and action sum to 1.
        next_state: The state that the outcome leads to.
        reward: The outcome's mean reward.
        reward_noise: The standard deviation of Gaussian noise added to that reward.
        terminated: Whether the outcome ends the episode.
        start: The chance that an episode starts in each state, with the shape (n_states,).
    """

    probability: NDArray[np.float64]
    next_state: NDArray[np.int64]
    reward: NDArray[np.float64]
    reward_noise: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    start: NDArray[np.float64]

    def __post_init__(self) -> None:
        shape = np.shape(self.probability)
        if len(shape) != 3 or 0 in shape:
            raise ValueError(
                f"probability must have the shape (n_states, n_actions, n_outcomes), not {shape}"
            )
        check_size(*shape)
        for field in fields(self):
            dtype = {"next_state": np.int64, "terminated": np.bool_}.get(field.name, np.float64)
            wanted = shape[:1] if field.name == "start" else shape
            array = _frozen(field.name, getattr(self, field.name), dtype, wanted)
            object.__setattr__(self, field.name, array)

        for name in ("probability", "reward", "reward_noise", "start"):
            _require(np.isfinite(getattr(self, name)), name, "must be finite")
        for name in ("probability", "next_state", "reward_noise", "start"):
            _require(getattr(self, name) >= 0, name, "must not be negative")
        _require(self.next_state < shape[0], "next_state", f"must be below n_states, {shape[0]}")
        for name in ("probability", "start"):
            _require(abs(getattr(self, name).sum(axis=-1) - 1) <= 1e-9, name, "must sum to 1")

    @property
    def n_states(self) -> int:
        return self.probability.shape[0]

    @property
    def n_actions(self) -> int:
        return self.probability.shape[1]

    @property
    def n_outcomes(self) -> int:
        return self.probability.shape[2]

    def same_as(self, other: "World") -> bool:
        """Whether the two tables have equal contents. `==` compares identity."""
        return self is other or all(map(np.array_equal, self._arrays(), other._arrays()))

    def _arrays(self) -> tuple[NDArray[Any], ...]:
        return tuple(getattr(self, field.name) for field in fields(self))

    def __reduce__(self) -> tuple[Any, ...]:
        # Through the constructor, because unpickled arrays are writable and unchecked.
        return World, self._arrays()

    def __deepcopy__(self, memo: dict[int, Any]) -> "World":
        return self

    def __repr__(self) -> str:
        return "World({} states, {} actions, {} outcomes)".format(*self.probability.shape)


def check_size(n_states: int, n_actions: int, n_outcomes: int) -> None:
    """Refuse a table that is too large, before it is built."""
    if n_states * n_actions * n_outcomes > MAX_OUTCOMES:
        raise ValueError(
            f"The world is too large: {n_states:,} states × {n_actions:,} actions × "
            f"{n_outcomes:,} outcomes is over the limit of {MAX_OUTCOMES:,}"
        )


def _frozen(name: str, values: ArrayLike, dtype: type, shape: tuple[int, ...]) -> NDArray[Any]:
    array = np.asarray(values)
    if not np.can_cast(array.dtype, dtype, "same_kind"):
        raise TypeError(f"{name} must hold {np.dtype(dtype)} values, not {array.dtype}")
    if array.shape not in (shape, ()):
        raise ValueError(f"{name} must have the shape {shape}, not {array.shape}")
    # An array over bytes cannot be made writable again.
    contents = np.broadcast_to(array.astype(dtype, copy=False), shape).tobytes()
    return np.frombuffer(contents, dtype).reshape(shape)


def _require(holds: NDArray[np.bool_], name: str, rule: str) -> None:
    if not holds.all():
        place = [int(index) for index in np.unravel_index(holds.argmin(), holds.shape)]
        raise ValueError(f"{name}{place or ''} {rule}")
