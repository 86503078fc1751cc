"""The table of outcomes that every view, the solver and the engine read."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from satisficing_rl.envs import matrices

MAX_OUTCOMES = 20_000_000
"""The most entries (states × actions × outcomes) that a table may have: about 0.7 GB."""

_DTYPES = {"next_state": np.int64, "terminated": np.bool_, "action_mask": np.bool_}
_FLOAT32_ROUNDING, _FLOAT64_ROUNDING = 1e-5, 1e-9


@dataclass(frozen=True, eq=False, repr=False, init=False)
class World:
    """A finite Markov decision process, as an immutable table of outcomes.

    The first five arrays have the shape (n_states, n_actions, n_outcomes), and are broadcast to
    that of `probability`. An action with fewer outcomes is padded with ones of probability 0.

    Attributes:
        probability: The chance of each outcome. Those of one state and action sum to 1.
        next_state: The state that the outcome leads to.
        reward: The outcome's mean reward.
        reward_noise: The standard deviation of Gaussian noise added to that reward.
        terminated: Whether the outcome ends the episode.
        start: The chance that an episode starts in each state, with the shape (n_states,).
        action_mask: Whether each action may be chosen, with the shape (n_states, n_actions).
    """

    probability: NDArray[np.float64]
    next_state: NDArray[np.int64]
    reward: NDArray[np.float64]
    reward_noise: NDArray[np.float64]
    terminated: NDArray[np.bool_]
    start: NDArray[np.float64]
    action_mask: NDArray[np.bool_]

    def __init__(
        self,
        probability: ArrayLike,
        next_state: ArrayLike,
        reward: ArrayLike,
        reward_noise: ArrayLike,
        terminated: ArrayLike,
        start: ArrayLike,
        action_mask: ArrayLike = True,
    ) -> None:
        shape = np.shape(probability)
        if len(shape) != 3 or 0 in shape:
            raise ValueError(
                f"probability must have the shape (n_states, n_actions, n_outcomes), not {shape}"
            )
        check_size(*shape)
        arrays = {
            "probability": _normalised("probability", _checked("probability", probability, shape)),
            "next_state": _checked("next_state", next_state, shape),
            "reward": _checked("reward", reward, shape),
            "reward_noise": _checked("reward_noise", reward_noise, shape),
            "terminated": _checked("terminated", terminated, shape),
            "start": _normalised("start", _checked("start", start, shape[:1])),
            "action_mask": _checked("action_mask", action_mask, shape[:2]),
        }
        _require(
            arrays["next_state"] < shape[0], "next_state", f"must be below n_states, {shape[0]}"
        )
        arrays["action_mask"] = _with_an_action_everywhere(arrays)
        for name, array in arrays.items():
            # An array over bytes cannot be made writable again.
            vars(self)[name] = np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)

    @classmethod
    def from_arrays(
        cls,
        P: ArrayLike,
        R: ArrayLike,
        start: ArrayLike = 0,
        *,
        terminal: ArrayLike = (),
        reward_noise: float = 0.0,
        action_mask: ArrayLike = True,
    ) -> "World":
        """Make a world from the arrays of a textbook Markov decision process.

        Args:
            P: `P[s, a, s']` is the chance that action a leads from state s to state s'. The rows
                of a terminal state or a forbidden action are not read.
            R: The mean rewards, as `R[s, a]` or `R[s, a, s']`. A reward of −∞ forbids the action.
                A terminal state's own is never paid, so it must be 0 or what most states have.
            start: The state in which episodes start, or the chance of each state.
            terminal: The states that end an episode, as a list or as one boolean for each state.
            reward_noise: The standard deviation of Gaussian noise added to every reward.
            action_mask: Whether each action may be chosen, with the shape (n_states, n_actions).
        """
        chance = matrices.transition_matrices(P)
        ends = matrices.state_set("terminal", terminal, len(chance))
        reward = matrices.reward_matrices(R, chance.shape, ends)
        allowed = _checked("action_mask", action_mask, chance.shape[:2])
        allowed = allowed & ~np.isneginf(reward).all(axis=-1)
        unread = ~allowed | ends[:, None]
        probability, next_state, reward = matrices.outcomes(chance, reward, unread)
        probability = _normalised("P", _checked("P", probability, probability.shape))
        start = matrices.start_chances(start, len(chance))
        return cls(probability, next_state, reward, reward_noise, ends[next_state], start, allowed)

    @classmethod
    def from_transitions(cls, P: Any, start: ArrayLike = 0) -> "World":
        """Make a world from a `P` like that of Gymnasium's toy-text environments.

        Args:
            P: `P[state][action]` lists the outcomes as (probability, next state, reward,
                terminated). An action that a state does not list is forbidden there.
            start: The state in which episodes start, or the chance of each state.
        """
        probability, next_state, reward, terminated, allowed = matrices.padded_outcomes(P)
        start = matrices.start_chances(start, len(probability))
        world = cls(probability, next_state, reward, 0.0, terminated, start, allowed)
        moves = (world.probability > 0) & (next_state != np.arange(len(reward))[:, None, None])
        is_terminal = ~moves.any(axis=(1, 2)) & (world.start == 0)
        is_terminal[world.next_state[moves & ~world.terminated]] = False
        is_own = ~np.isin(world.reward, np.append(world.reward[~is_terminal], 0)).all(axis=(1, 2))
        rule = "has a reward that is never paid, since episodes end there. Pay it on arriving"
        _require(~(is_terminal & is_own), "P", rule)
        return world

    @property
    def n_states(self) -> int:
        return self.probability.shape[0]

    @property
    def n_actions(self) -> int:
        return self.probability.shape[1]

    @property
    def n_outcomes(self) -> int:
        return self.probability.shape[2]

    @cached_property
    def has_masks(self) -> bool:
        """Whether any action is forbidden in any state."""
        return not self.action_mask.all()

    @cached_property
    def is_bandit(self) -> bool:
        """Whether there is one state, and every action ends the episode."""
        return self.n_states == 1 and bool(self.terminated[self.probability > 0].all())

    @cached_property
    def mean_reward(self) -> NDArray[np.float64]:
        """The expected reward of each state and action."""
        means = (self.probability * self.reward).sum(axis=-1)
        means.flags.writeable = False
        return means

    @cached_property
    def transitions(self) -> matrices.Transitions:
        """The table as toy text's `P`."""
        columns = self.probability, self.next_state, self.reward, self.terminated
        return matrices.transitions_of(*columns)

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


def _checked(name: str, values: ArrayLike, shape: tuple[int, ...]) -> NDArray[Any]:
    """The values in the type and the shape of this column of the table."""
    given, dtype = np.asarray(values), np.dtype(_DTYPES.get(name, np.float64))
    if given.dtype.kind not in "biuf":
        raise TypeError(f"{name} must hold {dtype} values, not {given.dtype}")
    if given.dtype.kind == "f":
        _require(np.isfinite(given), name, "must be finite")
    array = given.astype(dtype, copy=False)
    if array is not given and dtype.kind != "f":
        _require(array == given, name, f"must hold {dtype} values")
    if name != "reward" and dtype.kind != "b":
        _require(array >= 0, name, "must not be negative")
    if array.shape == shape:
        return array
    # NumPy would match these two axes to the actions and the outcomes, if their lengths allow.
    if len(shape) == 3 and array.shape == shape[:2] and array.size > 1:
        raise ValueError(
            f"{name} must have the shape {shape}, not {array.shape}. For one value for each "
            f"state and action, write {name}[..., None]"
        )
    try:
        return np.broadcast_to(array, shape)
    except ValueError:
        raise ValueError(
            f"{name} must have the shape {shape}, or one that broadcasts to it, not {array.shape}"
        ) from None


def _normalised(name: str, chances: NDArray[np.float64]) -> NDArray[np.float64]:
    """Chances that sum to 1, given ones that do so as nearly as float32 can."""
    sums = chances.sum(axis=-1)
    errors = abs(sums - 1)
    if errors.max() <= _FLOAT64_ROUNDING:
        return chances
    _require(errors <= _FLOAT32_ROUNDING, name, "must sum to 1")
    return chances / sums[..., None]


def _with_an_action_everywhere(arrays: dict[str, NDArray[Any]]) -> NDArray[np.bool_]:
    """Lift the mask of a state that allows nothing, provided that no agent has to act there."""
    mask = arrays["action_mask"]
    if mask.all():
        return mask
    goes_on = (arrays["probability"] > 0) & ~arrays["terminated"] & mask[..., None]
    acted_in = arrays["start"] > 0
    acted_in[arrays["next_state"][goes_on]] = True
    stuck = mask.sum(axis=1) == 0
    _require(~(stuck & acted_in), "action_mask", "must allow an action, as episodes go on there")
    return mask | stuck[:, None]


def _require(holds: NDArray[np.bool_], name: str, rule: str) -> None:
    if not holds.all():
        place = [int(index) for index in np.unravel_index(holds.argmin(), holds.shape)]
        raise ValueError(f"{name}{place or ''} {rule}")
