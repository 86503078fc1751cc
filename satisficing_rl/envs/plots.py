"""A policy, its values and its visits, drawn on the map."""

from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.envs.toy_text import CliffWalkingEnv, FrozenLakeEnv
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from satisficing_rl.envs.grid import MOVES, GridEnv
from satisficing_rl.envs.maps import map_of, read_rows

_MAX_LABELLED = 100
# Light enough for arrows to show on it, and distinct from white floor and grey walls.
_SHADES = ListedColormap(plt.get_cmap("YlOrRd")(np.linspace(0.08, 0.75, 256)))


def plot_policy(env: gym.Env[Any, Any], q: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw an arrow for each best action. A cell whose actions are all equal gets none.

    Args:
        env: One of this library's grid worlds, FrozenLake or CliffWalking.
        q: Action values or preferences, with the shape (n_states, n_actions), or one action for
            each state.
        ax: Where to draw. By default, in a new figure.
    """
    board = _Board(env)
    table = board.by_state("q", q)
    if table.ndim == 1:
        if not np.isin(table, range(len(board.moves))).all():
            raise ValueError(f"A policy must hold actions from 0 to {len(board.moves) - 1}")
        best = table[:, None] == np.arange(len(board.moves))
    else:
        best = table == table.max(axis=1, keepdims=True)
    states, actions = np.nonzero(best & (board.floor & ~best.all(axis=1))[:, None])
    rows, columns = np.divmod(states, board.map.walls.shape[1])
    down, right = 0.45 * (board.moves / np.hypot(*board.moves.T)[:, None])[actions].T
    ax = board.draw(ax)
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
    board = _Board(env)
    table = board.by_state("values", values).reshape(board.n_states, -1).max(axis=1)
    return board.shade(table, board.floor, Normalize(), "Value", ax)


def plot_visits(env: gym.Env[Any, Any], visits: ArrayLike, ax: Axes | None = None) -> Axes:
    """Colour each cell by its visits, on a log scale. Cells never visited stay white.

    Args:
        env: One of this library's grid worlds, FrozenLake or CliffWalking.
        visits: A count for each state, such as `history["visits"]`, or for each state and action.
            A group's, with a row for each member, are added up.
        ax: Where to draw. By default, in a new figure.
    """
    board = _Board(env)
    visits, n_states = np.asarray(visits), board.n_states
    if visits.shape[1:] == (n_states,) and visits.shape != (n_states, len(board.moves)):
        visits = visits.sum(axis=0)
    counts = board.by_state("visits", visits).reshape(n_states, -1)
    if (counts < 0).any():
        raise ValueError("visits must not be negative")
    totals = counts.sum(axis=1)
    scale = LogNorm(totals.min(where=totals > 0, initial=1), totals.max(initial=10))
    return board.shade(totals, (totals > 0) & ~board.map.walls.ravel(), scale, "Visits", ax)


class _Board:
    """An environment's map, with each action's (row, column) step in `moves`."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        core, letters = getattr(env, "unwrapped", None), None
        if isinstance(core, GridEnv):
            self.map, self.moves = core.map, MOVES[: core.moves]
        elif isinstance(core, FrozenLakeEnv):
            self.map, self.moves, letters = map_of(read_rows(core.desc)), MOVES[[3, 2, 1, 0]], "GH"
        elif isinstance(core, CliffWalkingEnv):
            cells = np.where(core._cliff, "H", "F")
            cells.flat[int(core.start_state_index)], cells[-1, -1] = "S", "G"
            self.map, self.moves, letters = map_of(read_rows(cells)), MOVES[:4], "GC"
        else:
            raise TypeError(
                f"{env} has no map to draw on: use a grid world, FrozenLake or CliffWalking"
            )
        self.labels = self.map.labels()
        if letters:  # Toy text has its own, for a goal and for a hole.
            self.labels |= {state: letters[state in self.map.holes] for state in self.map.goals}
        self.n_states, self.floor = self.map.walls.size, ~self.map.walls.ravel()
        self.floor[list(self.map.goals)] = False

    def by_state(self, name: str, values: ArrayLike) -> NDArray[np.float64]:
        table, shape = np.asarray(values, np.float64), (self.n_states, len(self.moves))
        if table.shape not in (shape[:1], shape):
            raise ValueError(
                f"{name} must have the shape {shape[:1]} or {shape} in this world, "
                f"not {table.shape}"
            )
        return table

    def shade(self, values: Any, shown: Any, scale: Normalize, label: str, ax: Axes | None) -> Axes:
        ax = self.draw(ax)
        cells = np.where(shown, values, np.nan).reshape(self.map.walls.shape)
        bar = ax.inset_axes((1.03, 0, 0.04, 1))  # As tall as the map, whatever its shape.
        ax.figure.colorbar(ax.imshow(cells, norm=scale, cmap=_SHADES), bar, label=label)
        return ax

    def draw(self, ax: Axes | None) -> Axes:
        """Walls, goals, starts and wind, unless an earlier plot on these axes has drawn them."""
        ax = ax or plt.subplots(layout="constrained")[1]
        if any(image.get_label() == "map" for image in ax.images):
            return ax
        layout, width = self.map, self.map.walls.shape[1]
        kinds = np.where(layout.walls, 2, ~self.floor.reshape(layout.walls.shape))
        kinds.flat[list(layout.holes)] = 3
        colours = ListedColormap(["white", "#c7e9dd", "#3c4048", "#969ca8"])
        ax.imshow(kinds, cmap=colours, vmin=0, vmax=3, label="map")
        box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0, "alpha": 0.8}
        for state, label in self.labels.items() if len(self.labels) <= _MAX_LABELLED else ():
            row, column = divmod(state, width)
            ax.text(column, row, label, ha="center", va="center", bbox=box, fontsize="small")
        ax.set(xlabel="Column", ylabel="Row")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        if layout.wind and width <= _MAX_LABELLED:
            winds = [f"{'↓' if w > 0 else '↑'}{abs(w)}" if w else "" for w in layout.wind]
            top = ax.secondary_xaxis("top")
            top.set_xticks(range(width), winds)
            top.tick_params(length=0)
        return ax
