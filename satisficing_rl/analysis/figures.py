"""Learning curves, sweeps and scores, drawn with 95% intervals over runs."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter, MaxNLocator
from numpy.typing import ArrayLike

from satisficing_rl import checks
from satisficing_rl.analysis import scores, settings, style
from satisficing_rl.analysis.curves import Curve, curve_of, is_in_steps
from satisficing_rl.analysis.entries import Entry, best_entries, by_world, entries, grouped, rivals
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.statistics import Estimate
from satisficing_rl.analysis.style import Look

MOST_LINES = 12
VERTICES = 250
TITLES = scores.TITLES | {
    "episode_return": "Return per episode",
    "episode_length": "Steps per episode",
}


def plot_curves(
    results: Results,
    variable: str = "episode_return",
    *,
    conditions: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    smooth: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a mean curve and its band for each condition, and each point of a sweep.

    The x axis counts steps if any of them has a budget of steps, and otherwise episodes. Of more
    than 12 curves, each condition's best in each world are drawn, and the legend says so.

    Args:
        results: What `run` or `load_results` gave.
        variable: Anything recorded for each episode, `"regret"` for its running sum, or
            `"evaluation_return"` for the greedy policy's return.
        conditions: The conditions to draw. By default, all.
        at: Narrows a sweep, such as `{"size": 4}` or `{"alpha": [0.1, 0.5]}`.
        smooth: How many episodes to average into each point of a line. By default, as few as
            give at most 250 points.
        ax: Where to draw. By default, in a new figure.
    """
    if smooth is not None:
        checks.whole_number("smooth", smooth, 1)
    found = entries(results, conditions, at)
    shown = best_entries(found, MOST_LINES)
    in_steps = is_in_steps(shown, variable)
    curves = [curve_of(each, variable, in_steps) for each in shown]
    ax = style.given_or_new(ax)
    title, looks = _looks(shown, [each.label for each in shown], len(found), ax)
    draw_curves(curves, looks, variable, ax, smooth=smooth)
    style.legend(ax, title)
    return ax


def plot_sweep(
    results: Results,
    score: str = "mean_return",
    *,
    over: str | None = None,
    conditions: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a score against a swept value.

    A condition without that sweep is a level line. If the sweep changes the world, it is instead a
    point at the world that it played in.

    Args:
        results: What `run` or `load_results` gave.
        score: `mean_return`, `final_return`, `mean_length`, `final_length`, `regret`,
            `satisficing_regret`, or `evaluation_return` for each run's last evaluation.
        over: The swept dimension for the x axis. By default, the first. Others give more lines.
        conditions: The conditions to draw. By default, all.
        at: Narrows a sweep, such as `{"size": 4}`.
        ax: Where to draw. By default, in a new figure.
    """
    found = entries(results, conditions, at)
    scores.check_score(score, found)
    if not (dims := list(dict.fromkeys(dim for each in found for dim in each.place))):
        raise ValueError("None of these conditions has a sweep. Use plot_scores")
    over = checks.one_of("swept dimension", dims[0] if over is None else over, dims)
    return draw_sweep(found, score, over, style.given_or_new(ax))


def plot_scores(
    results: Results,
    score: str = "mean_return",
    *,
    conditions: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw a row with a score's mean and interval for each condition, and each point of a sweep.

    Where there are several worlds, each has its own block of rows. The arguments are those of
    `plot_sweep`.
    """
    found = entries(results, conditions, at)
    scores.check_score(score, found)
    worlds = rivals(found)
    rows: list[tuple[str, Estimate]] = []
    headings = []
    for title, labels in worlds:
        if len(worlds) > 1:
            headings.append(len(rows))
            rows.append((title, scores.UNKNOWN))
        for each, label in labels.items():
            mean = scores.estimate(each.summary, score)
            note = " (unknown)" * math.isnan(mean.value)
            rows.append(((label if headings else each.label) + note, mean))
    ax = style.given_or_new(ax, height=min(0.9 + 0.4 * len(rows), 60))
    plot_intervals([label for label, _ in rows], [mean for _, mean in rows], ax)
    for row in headings:
        ax.get_yticklabels()[row].set_bbox({"color": "#e5e7eb", "pad": 1})
        ax.axhline(row, color=style.GREY, linewidth=0.8)
    ax.set_xlabel(TITLES[score])
    return ax


def draw_curves(
    curves: list[Curve], looks: list[Look], variable: str, ax: Axes, **smoothing: Any
) -> None:
    """Draw each curve with `plot_band`, which takes the `smoothing`, and label the axes."""
    for position, (curve, look) in enumerate(zip(curves, looks, strict=True)):
        stagger = (position + 0.5) / len(curves)
        plot_band(curve.x, curve.band, ax, **smoothing, **look)
        # A few markers, at other places on each line, so that lines which coincide all show.
        points = len(np.asarray(ax.lines[-1].get_xdata()))
        ax.lines[-1].set_markevery(sorted({int((n + stagger) * points / 4) for n in range(4)}))
        if curve.total:
            bar = {"color": look["color"], "linewidth": 3, "alpha": 0.5, "clip_on": False}
            ax.vlines(curve.x[-1], curve.total.low, curve.total.high, **bar)
    episode_axis(ax, "Step" if curves[0].in_steps else "Episode")
    ax.set_ylabel(style.literal(TITLES.get(variable, variable)), fontfamily=style.fonts())


def draw_sweep(found: list[Entry], score: str, over: str, ax: Axes) -> Axes:
    lines = grouped(found, lambda each: (each.source, each.label_without(over)))
    # A line is judged by its best point in the world where it starts.
    leaders = {
        best_entries(next(iter(by_world(points).values())), 1)[0]: (label, points)
        for (_, label), points in lines.items()
    }
    shown = sorted(best_entries(list(leaders), MOST_LINES), key=lambda each: over not in each.place)
    swept = [each for each in found if over in each.place]
    values = list(dict.fromkeys(each.place[over] for each in swept))
    positions = _sweep_axis(ax, values)
    values_in = {
        world: list(dict.fromkeys(each.place[over] for each in points))
        for world, points in by_world(swept).items()
    }
    title, looks = _looks(shown, [leaders[each][0] for each in shown], len(leaders), ax)

    for line, (leader, look) in enumerate(zip(shown, looks, strict=True)):
        points = leaders[leader][1]
        own = [each.place[over] for each in points if over in each.place]
        estimates = np.array([scores.estimate(each.summary, score) for each in points], float)
        matching = values_in.get(leader.world, [])
        if np.isnan(estimates[:, 0]).all():
            look["label"] += " (unknown)"
        elif not (own or matching):
            look["label"] += "\n(in another world)"
        if not own and 0 < len(matching) < len(values):
            own, estimates = matching, estimates.repeat(len(matching), axis=0)
        if not own:
            ((value, low, high),) = estimates
            look["marker"] = ""
            ax.axhline(value, linewidth=1.2, **look)
            ax.axhspan(low, high, color=look["color"], alpha=0.15, linewidth=0)
            continue
        x = np.array([positions[value] for value in own])
        if any(isinstance(value, str) for value in values):
            # Categories have no line between them, and their points stand side by side.
            x, look["linestyle"] = x + 0.6 * (line - (len(shown) - 1) / 2) / len(shown), "none"
        order = np.argsort(x)
        value, low, high = estimates[order].T
        ax.plot(x[order], value, **look)
        ax.vlines(x[order], low, high, color=look["color"], linewidth=1.2)
    ax.set_xlabel(style.literal(over), fontfamily=style.fonts())
    ax.set_ylabel(TITLES[score])
    style.legend(ax, title)
    return ax


def plot_band(
    x: ArrayLike, curve: Estimate, ax: Axes, *, smooth: int = 0, most: int = VERTICES, **look: Any
) -> None:
    """Draw a line in its band, in blocks of `smooth` points, or else in at `most` so many."""
    parts = np.array([x, *curve], float)
    known = np.flatnonzero(~np.isnan(parts[:2]).any(axis=0))
    parts = parts[:, : known[-1] + 1] if known.size else parts  # Runs may have ended early.
    starts = np.arange(0, parts.shape[1], smooth or math.ceil(parts.shape[1] / most))
    sizes = np.diff(starts, append=parts.shape[1])
    along, value, low, high = np.add.reduceat(parts, starts, axis=1) / sizes
    lone_point: Look = {"marker": "o", "clip_on": False} if len(along) == 1 else {}
    (line,) = ax.plot(along, value, **lone_point | look)
    ax.fill_between(along, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
    ax.update_datalim(parts[:2, [0, -1]].T, updatey=False)  # The blocks' centres fall short.


def plot_intervals(
    labels: Sequence[str], estimates: Sequence[Estimate], ax: Axes, colour: Any = style.COLOURS[0]
) -> None:
    """Draw a labelled row for each estimate, from the top down."""
    rows, (value, low, high) = range(len(labels)), np.array(estimates, float).T
    ax.hlines(rows, low, high, color=colour, linewidth=2)
    ax.scatter(value, rows, 30, color=colour, zorder=3)
    letters = int(np.clip(7 * ax.bbox.width / ax.figure.dpi, 20, 36))
    texts = [style.literal(label, letters) for label in labels]
    ax.set_yticks(rows, texts, fontfamily=style.fonts(), fontsize=8.5)
    ax.set_ylim(len(labels) - 0.5, -0.5)
    ax.grid(True, axis="both")


def episode_axis(ax: Axes, label: str = "Episode") -> None:
    ax.set_xlabel(label)
    ax.set_xmargin(0)
    ax.update_datalim([(0, 0)], updatey=False)
    ax.autoscale_view()
    is_long = ax.get_xlim()[1] >= 10_000  # Numbers such as 50,000 would run into each other.
    gaps = int(np.clip(2 * ax.bbox.width / ax.figure.dpi, 2, 5))  # Half an inch for each number
    ax.xaxis.set_major_locator(MaxNLocator(gaps, integer=True, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(EngFormatter(sep="") if is_long else "{x:,.0f}")


def _looks(shown: list[Entry], labels: list[str], of: int, ax: Axes) -> tuple[str, list[Look]]:
    """The legend's title, and each line's look. One numeric sweep goes from dark to light."""
    title = [f"{len(shown)} of {of:,} shown"] * (len(shown) < of)
    is_one_sweep = len(shown) > 1 and len({each.source for each in shown}) == 1
    if is_one_sweep:
        title.insert(0, shown[0].condition)
        labels = [label.removeprefix(f"{shown[0].condition}, ") for label in labels]
    looks = [style.marked_line(at, label) for at, label in enumerate(labels, len(ax.lines))]
    first, *others = shown[0].place.values() or [""]
    if is_one_sweep and len(shown) > 3 and not (others or isinstance(first, str)):
        shades = mpl.colormaps["viridis"](np.linspace(0, 0.88, len(shown)))
        looks = [look | {"color": tuple(shade)} for look, shade in zip(looks, shades, strict=True)]
    return ". ".join(title), looks


def _sweep_axis(ax: Axes, values: list[Any]) -> dict[Any, float]:
    """Lay out the x axis, and return where each value lies on it."""
    if any(isinstance(value, str) for value in values):
        labels = [style.literal(settings.short(value), 24) for value in values]
        slant: dict[str, Any] = {"rotation": 30, "ha": "right", "rotation_mode": "anchor"}
        slant = slant if sum(map(len, labels)) > 24 else {}
        ax.set_xticks(range(len(values)), labels, fontfamily=style.fonts(), **slant)
        ax.set_xlim(-0.5, len(values) - 0.5)
        return {value: position for position, value in enumerate(values)}
    ordered = np.sort(values)
    if len(values) > 2 and ordered[0] > 0 and _unevenness(np.log(ordered)) < _unevenness(ordered):
        ax.set_xscale("log")
        if len(values) <= MOST_LINES:
            ax.set_xticks(ordered, [f"{value:g}" for value in ordered])
            ax.set_xticks([], minor=True)
    elif 1 < len(values) <= 6 and np.diff(ordered).min() >= np.ptp(ordered) / 8:
        ax.set_xticks(ordered, [f"{value:g}" for value in ordered])
    elif ordered.dtype.kind == "i":
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return {value: value for value in values}


def _unevenness(ordered: np.ndarray) -> float:
    gaps = np.diff(ordered)
    return gaps.std() / gaps.mean()
