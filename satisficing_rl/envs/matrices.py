"""The forms in which people hold a Markov decision process, to and from a `World`'s columns."""

from collections.abc import Mapping
from typing import Any, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from satisficing_rl import checks

Array = NDArray[Any]


def transition_matrices(P: ArrayLike) -> Array:
    """`P[s, a, s']` as an array."""
    chance = np.asarray(P)
    if chance.dtype.kind not in "biuf":
        raise TypeError(
            "P must be a dense array of numbers. Convert a sparse matrix with toarray(), and "
            "give a toy-text P to World.from_transitions"
        )
    if chance.ndim != 3 or chance.shape[0] != chance.shape[2] or not chance.size:
        raise ValueError(
            f"P must have the shape (n_states, n_actions, n_states), not {chance.shape}. If the "
            "actions come first, write P.swapaxes(0, 1)"
        )
    return chance


def reward_matrices(R: ArrayLike, shape: tuple[int, ...], ends: NDArray[np.bool_]) -> Array:
    """`R[s, a]` or `R[s, a, s']` as an array of the shape of P. `ends` marks terminal states."""
    reward = np.asarray(R, np.float64)
    fits = all(length in (1, wanted) for length, wanted in zip(reward.shape, shape, strict=False))
    if reward.ndim not in (0, 2, 3) or not fits:
        raise ValueError(
            f"R must have the shape {shape[:2]} or {shape}, not {reward.shape}. With one reward "
            "for each state, write R[:, None] to pay it on leaving, or R[None, None] on arriving"
        )
    reward = np.atleast_3d(reward)
    # Refuse a reward for acting in a terminal state, unless it is the usual one of all states.
    if len(reward) == len(ends) and ends.any() and not ends.all():
        usual = np.quantile(reward[~ends], 0.5, axis=0, method="lower")
        is_own = (reward != 0) & (reward != usual) & ~np.isneginf(reward)
        for state in np.flatnonzero(ends & is_own.any(axis=(1, 2))):
            raise ValueError(
                f"R[{state}] would never be paid, since nobody acts in a terminal state. Set it to "
                "0, or pay it on arriving, as R[s, a, s']: for one reward for each state, write "
                "R[None, None]"
            )
    return np.broadcast_to(reward, shape)


def state_set(name: str, states: ArrayLike, n_states: int) -> NDArray[np.bool_]:
    """Whether each state is among `states`, which lists them or has a boolean for each."""
    given = np.ravel(list(states) if isinstance(states, set | frozenset) else states)
    if given.dtype == np.bool_ and given.size == n_states:
        return given
    indices = [checks.whole_number(name, each, 0, n_states - 1) for each in given.tolist()]
    if len(set(indices)) < len(indices):
        raise ValueError(f"{name} lists a state twice. To mark states with 0 and 1, use booleans")
    return np.isin(np.arange(n_states), indices)


def start_chances(start: ArrayLike, n_states: int) -> ArrayLike:
    """The chance of starting in each state, given those chances or one state."""
    if np.shape(start) == (n_states,):
        return start
    if np.ndim(start):
        raise ValueError(f"start must be one state, or {n_states} chances, not {start!r}")
    state = checks.whole_number("start", np.asarray(start).item(), 0, n_states - 1)
    return np.arange(n_states) == state


def outcomes(chance: Array, reward: Array, unread: NDArray[np.bool_]) -> tuple[Array, ...]:
    """The probability, next state and reward of what can happen. Unread rows stay in place."""
    possible = (chance != 0) & ~unread[..., None]
    counts = possible.sum(axis=-1)
    shape = (*counts.shape, max(counts.max(), 1))
    probability, mean, next_state = np.zeros(shape), np.zeros(shape), np.zeros(shape, np.int64)
    filled = np.arange(shape[2]) < counts[..., None]
    probability[filled], mean[filled] = chance[possible], reward[possible]
    next_state[filled] = possible.nonzero()[2]
    probability[unread, 0], next_state[unread, 0] = 1, unread.nonzero()[0]
    return probability, next_state, mean


def padded_outcomes(P: Any) -> tuple[Array, ...]:
    """The four columns of a toy-text `P`, and which actions each state lists.

    Outcomes stay apart, since two may differ only in their reward or in ending the episode.
    """
    states = _numbered("P", P)
    if not states or set(states) != set(range(len(states))):
        raise ValueError("The states of P must be numbered 0, 1, 2 and so on, with none missing")
    by_state = [_numbered(f"P[{state}]", states[state]) for state in range(len(states))]
    actions = [checks.whole_number("An action of P", each) for each in set().union(*by_state)]
    n_actions = max(actions, default=0) + 1
    rows, listed = [], []
    for state, by_action in enumerate(by_state):
        for action in range(n_actions):
            row = list(by_action.get(action, ()))
            if not all(hasattr(each, "__len__") and len(each) == 4 for each in row):
                raise ValueError(
                    f"P[{state}][{action}] must list (probability, next state, reward, "
                    f"terminated), not {by_action[action]!r}"
                )
            listed.append(bool(row))
            rows.append(row or [(1.0, state, 0.0, False)])
    width = max(map(len, rows))
    padded = [each for row in rows for each in row + [(0.0, 0, 0.0, False)] * (width - len(row))]
    shape = (len(states), n_actions, width)
    columns = (np.reshape(column, shape) for column in zip(*padded, strict=True))
    return *columns, np.reshape(listed, shape[:2])


def _numbered(name: str, items: Any) -> dict[Any, Any]:
    if isinstance(items, Mapping):
        return {key: items[key] for key in items}
    if isinstance(items, list | tuple):
        return dict(enumerate(items))
    raise TypeError(f"{name} must be a dict or a list, not {type(items).__name__}")


Transitions = dict[int, dict[int, list[Any]]]
"""`P[state][action]` lists the outcomes as (probability, next state, reward, terminated)."""


def transitions_of(*arrays: Array) -> Transitions:
    """A world's four columns as a read-only `P`. A deep copy of it can be edited."""
    return _ReadOnlyDict(
        (state, _ReadOnlyDict(enumerate(map(_outcomes, *row))))
        for state, row in enumerate(zip(*(array.tolist() for array in arrays), strict=True))
    )


def _outcomes(*columns: list[Any]) -> list[Any]:
    return _ReadOnlyList(outcome for outcome in zip(*columns, strict=True) if outcome[0] > 0)


def _refuse(*_: Any, **__: Any) -> NoReturn:
    raise TypeError("P is read-only: to change the world, give a new World to TableEnv")


class _ReadOnlyDict(dict[int, Any]):
    __setitem__ = __delitem__ = __ior__ = _refuse
    clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


class _ReadOnlyList(list[Any]):
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return list, (list(self),)
