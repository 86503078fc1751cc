"""A policy, its values and its visits, drawn on the map."""

from typing import Any

import gymnasium as gym
import numpy as np
from matplotlib import pyplot as plt
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike, NDArray

from satisficing_rl.envs.grid import MOVES, Grid
from satisficing_rl.envs.table_env import GridEnv

_MAX_LABELLED = 100
# Light enough for arrows to show on it, and distinct from white floor and grey walls.
_SHADES = ListedColormap(plt.get_cmap("YlOrRd")(np.linspace(0.08, 0.75, 256)))


def plot_policy(env: gym.Env[Any, Any], q: ArrayLike, ax: Axes | None = None) -> Axes:
    """Draw an arrow for each best action. A cell whose actions are all equal gets none.

    Args:
        env: An environment of this library that has a map.
        q: Action values or preferences, with the shape (n_states, n_actions), or one action for
            each state.
        ax: Where to draw. By default, in a new figure.
    """
    grid = _grid(env)
    table = _by_state("q", q, grid)
    if table.ndim == 1:
        if not np.isin(table, range(grid.moves)).all():
            raise ValueError(f"A policy must hold actions from 0 to {grid.moves - 1}")
        best = table[:, None] == np.arange(grid.moves)
    else:
        best = table == table.max(axis=1, keepdims=True)
    states, actions = np.nonzero(best & (_floor(grid) & ~best.all(axis=1))[:, None])
    rows, columns = np.divmod(states, grid.map.walls.shape[1])
    down, right = 0.45 * (MOVES / np.hypot(*MOVES.T)[:, None])[actions].T
    ax = _draw_map(grid, ax)
    style: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "units": "xy", "scale": 1}
    ax.quiver(columns, rows, right, down, width=0.05, headwidth=4, color="#10243e", **style)
    return ax


def plot_values(env: gym.Env[Any, Any], values: ArrayLike, ax: Axes | None = None) -> Axes:
    """Colour each cell by its value.

    Args:
        env: An environment of this library that has a map.
        values: One for each state, or action values, of which each state's largest is drawn.
        ax: Where to draw. By default, in a new figure.
    """
    grid = _grid(env)
    table = _by_state("values", values, grid).reshape(grid.map.walls.size, -1).max(axis=1)
    return _shade(grid, table, _floor(grid), Normalize(), "Value", ax)


def plot_visits(env: gym.Env[Any, Any], visits: ArrayLike, ax: Axes | None = None) -> Axes:
    """Colour each cell by its visits, on a log scale. Cells never visited stay white.

    Args:
        env: An environment of this library that has a map.
        visits: A count for each state, or for each state and action.
        ax: Where to draw. By default, in a new figure.
    """
    grid = _grid(env)
    counts = _by_state("visits", visits, grid).reshape(grid.map.walls.size, -1)
    if (counts < 0).any():
        raise ValueError("visits must not be negative")
    totals = counts.sum(axis=1)
    scale = LogNorm(totals.min(where=totals > 0, initial=1), totals.max(initial=10))
    return _shade(grid, totals, (totals > 0) & ~grid.map.walls.ravel(), scale, "Visits", ax)


def _grid(env: gym.Env[Any, Any]) -> Grid:
    core = getattr(env, "unwrapped", None)
    if not isinstance(core, GridEnv):
        raise TypeError(f"{env} has no map to draw on: use one of this library's grid worlds")
    return core.grid


def _by_state(name: str, values: ArrayLike, grid: Grid) -> NDArray[np.float64]:
    table, n_states = np.asarray(values, np.float64), grid.map.walls.size
    if table.shape not in ((n_states,), (n_states, grid.moves)):
        raise ValueError(
            f"{name} must have the shape ({n_states},) or ({n_states}, {grid.moves}) "
            f"in this world, not {table.shape}"
        )
    return table


def _floor(grid: Grid) -> NDArray[np.bool_]:
    """The states in which an agent acts."""
    floor = ~grid.map.walls.ravel()
    floor[list(grid.map.goals)] = False
    return floor


def _shade(
    grid: Grid,
    values: NDArray[np.float64],
    shown: NDArray[np.bool_],
    scale: Normalize,
    label: str,
    ax: Axes | None,
) -> Axes:
    ax = _draw_map(grid, ax)
    cells = np.where(shown, values, np.nan).reshape(grid.map.walls.shape)
    ax.figure.colorbar(ax.imshow(cells, norm=scale, cmap=_SHADES), ax=ax, label=label)
    return ax


def _draw_map(grid: Grid, ax: Axes | None) -> Axes:
    """Walls, goals, starts and wind, unless an earlier plot on these axes has drawn them."""
    ax = ax or plt.subplots(layout="constrained")[1]
    if any(image.get_label() == "map" for image in ax.images):
        return ax
    layout, width = grid.map, grid.map.walls.shape[1]
    kinds = np.where(layout.walls, 2, ~_floor(grid).reshape(layout.walls.shape))
    colours = ListedColormap(["white", "#c7e9dd", "#3c4048"])
    ax.imshow(kinds, cmap=colours, vmin=0, vmax=2, label="map")
    labels = {state: f"{reward:g}" for state, reward in layout.goals.items()}
    labels |= dict.fromkeys(layout.starts, "S")
    box = {"boxstyle": "round,pad=0.15", "facecolor": "white", "linewidth": 0, "alpha": 0.8}
    for state, label in labels.items() if len(labels) <= _MAX_LABELLED else ():
        row, column = divmod(state, width)
        ax.text(column, row, label, ha="center", va="center", bbox=box, fontsize="small")
    ax.set(xlabel="Column", ylabel="Row")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    if grid.column_wind.any() and width <= _MAX_LABELLED:
        winds = [f"{'↓' if w > 0 else '↑'}{abs(w)}" if w else "" for w in grid.column_wind]
        top = ax.secondary_xaxis("top")
        top.set_xticks(range(width), winds)
        top.tick_params(length=0)
    return ax
