"""A policy, its values and its visits, drawn on the map."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from satisficing_rl.envs.grid import MOVES, GridEnv
from satisficing_rl.envs.maps import Description, Map, map_of, read_rows

_MAX_LABELLED = 100
# Light enough for arrows to show on it, and distinct from white floor and grey walls.
_SHADES = ListedColormap(plt.get_cmap("YlOrRd")(np.linspace(0.08, 0.75, 256)))


class _Board(NamedTuple):
    """A map, each action's (row, column) step, what to write on the cells, and the wind."""

    map: Map
    moves: NDArray[np.int64]
    labels: dict[int, str]
    wind: Sequence[int] = ()


def plot_policy(env: gym.Env[Any, Any], q: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw an arrow for each best action. A cell whose actions are all equal gets none.

    Args:
        env: One of this library's grid worlds, FrozenLake or CliffWalking.
        q: Action values or preferences, with the shape (n_states, n_actions), or one action for
            each state.
        ax: Where to draw. By default, in a new figure.
    """
    board = _board(env)
    table = _by_state("q", q, board)
    if table.ndim == 1:
        if not np.isin(table, range(len(board.moves))).all():
            raise ValueError(f"A policy must hold actions from 0 to {len(board.moves) - 1}")
        best = table[:, None] == np.arange(len(board.moves))
    else:
        best = table == table.max(axis=1, keepdims=True)
    states, actions = np.nonzero(best & (_floor(board) & ~best.all(axis=1))[:, None])
    rows, columns = np.divmod(states, board.map.walls.shape[1])
    down, right = 0.45 * (board.moves / np.hypot(*board.moves.T)[:, None])[actions].T
    ax = _draw_map(board, ax)
    style: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "units": "xy", "scale": 1}
    ax.quiver(columns, rows, right, down, width=0.05, headwidth=4, color="#10243e", **style)
    return ax


def plot_values(env: gym.Env[Any, Any], values: ArrayLike, ax: Axes | None = None) -> Axes:
    """Colour each cell by its value.

    Args:
        env: One of this library's grid worlds, FrozenLake or CliffWalking.
        values: One for each state, or action values, of which each state's largest is drawn.
        ax: Where to draw. By default, in a new figure.
    """
    board = _board(env)
    table = _by_state("values", values, board).reshape(board.map.walls.size, -1).max(axis=1)
    return _shade(board, table, _floor(board), Normalize(), "Value", ax)


def plot_visits(env: gym.Env[Any, Any], visits: ArrayLike, ax: Axes | None = None) -> Axes:
    """Colour each cell by its visits, on a log scale. Cells never visited stay white.

    Args:
        env: One of this library's grid worlds, FrozenLake or CliffWalking.
        visits: A count for each state, such as `history["visits"]`, or for each state and action.
            A group's, with a row for each member, are added up.
        ax: Where to draw. By default, in a new figure.
    """
    board = _board(env)
    visits, n_states = np.asarray(visits), board.map.walls.size
    if visits.shape[1:] == (n_states,) and visits.shape != (n_states, len(board.moves)):
        visits = visits.sum(axis=0)
    counts = _by_state("visits", visits, board).reshape(n_states, -1)
    if (counts < 0).any():
        raise ValueError("visits must not be negative")
    totals = counts.sum(axis=1)
    scale = LogNorm(totals.min(where=totals > 0, initial=1), totals.max(initial=10))
    return _shade(board, totals, (totals > 0) & ~board.map.walls.ravel(), scale, "Visits", ax)


def _board(env: gym.Env[Any, Any]) -> _Board:
    core = getattr(env, "unwrapped", None)
    if isinstance(core, GridEnv):
        return _Board(core.map, MOVES[: core.moves], core.map.labels(), core.wind or ())
    if isinstance(core, FrozenLakeEnv):
        return _lake(core.desc, MOVES[[3, 2, 1, 0]], hole="H")
    if isinstance(core, CliffWalkingEnv):
        cells = np.where(core._cliff, "H", "F")
        cells.flat[int(core.start_state_index)], cells[-1, -1] = "S", "G"
        return _lake(cells, MOVES[:4], hole="C")
    raise TypeError(f"{env} has no map to draw on: use a grid world, FrozenLake or CliffWalking")


def _lake(cells: Description, moves: NDArray[np.int64], hole: str) -> _Board:
    layout = map_of(read_rows(cells))
    labels = {state: hole if state in layout.holes else "G" for state in layout.goals}
    return _Board(layout, moves, labels | dict.fromkeys(layout.starts, "S"))


def _by_state(name: str, values: ArrayLike, board: _Board) -> NDArray[np.float64]:
    table, n_states = np.asarray(values, np.float64), board.map.walls.size
    if table.shape not in ((n_states,), (n_states, len(board.moves))):
        raise ValueError(
            f"{name} must have the shape ({n_states},) or ({n_states}, {len(board.moves)}) "
            f"in this world, not {table.shape}"
        )
    return table


def _floor(board: _Board) -> NDArray[np.bool_]:
    """The states in which an agent acts."""
    floor = ~board.map.walls.ravel()
    floor[list(board.map.goals)] = False
    return floor


def _shade(
    board: _Board,
    values: NDArray[np.float64],
    shown: NDArray[np.bool_],
    scale: Normalize,
    label: str,
    ax: Axes | None,
) -> Axes:
    ax = _draw_map(board, ax)
    cells = np.where(shown, values, np.nan).reshape(board.map.walls.shape)
    bar = ax.inset_axes((1.03, 0, 0.04, 1))  # As tall as the map, whatever its shape.
    ax.figure.colorbar(ax.imshow(cells, norm=scale, cmap=_SHADES), bar, label=label)
    return ax


def _draw_map(board: _Board, ax: Axes | None) -> Axes:
    """Walls, goals, starts and wind, unless an earlier plot on these axes has drawn them."""
    ax = ax or plt.subplots(layout="constrained")[1]
    if any(image.get_label() == "map" for image in ax.images):
        return ax
    layout, width = board.map, board.map.walls.shape[1]
    kinds = np.where(layout.walls, 2, ~_floor(board).reshape(layout.walls.shape))
    kinds.flat[list(layout.holes)] = 3
    colours = ListedColormap(["white", "#c7e9dd", "#3c4048", "#969ca8"])
    ax.imshow(kinds, cmap=colours, vmin=0, vmax=3, label="map")
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0, "alpha": 0.8}
    for state, label in board.labels.items() if len(board.labels) <= _MAX_LABELLED else ():
        row, column = divmod(state, width)
        ax.text(column, row, label, ha="center", va="center", bbox=box, fontsize="small")
    ax.set(xlabel="Column", ylabel="Row")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if any(board.wind) and width <= _MAX_LABELLED:
        winds = [f"{'↓' if w > 0 else '↑'}{abs(w)}" if w else "" for w in board.wind]
        top = ax.secondary_xaxis("top")
        top.set_xticks(range(width), winds)
        top.tick_params(length=0)
    return ax
