"""The figures of a report: the conditions together in each world, and then the details."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from satisficing_rl.analysis import curves, figures, style
from satisficing_rl.analysis.curves import REGRET, Curve, NoCurve
from satisficing_rl.analysis.entries import Entry, best_entries, by_world, grouped, rivals
from satisficing_rl.analysis.style import Look
from satisficing_rl.analysis.summaries import EVALUATIONS
from satisficing_rl.store.files import file_stem

MOST_WORLDS = 24
_MOST_LINES = 8
_POINTS = 100
_RETURN, _LENGTH = "episode_return", "episode_length"
_MAIN_PANELS = [_RETURN, REGRET, EVALUATIONS]
_CAPTIONS = {
    _RETURN: "the return while learning",
    REGRET: "the regret so far",
    EVALUATIONS: "the return without exploring",
    _LENGTH: "the length of an episode",
}


class Picture(NamedTuple):
    """A figure that is saved in the report's folder of figures."""

    stem: str
    caption: str


def draw(found: list[Entry], folder: Path) -> tuple[list[list[Picture]], list[Picture]]:
    """Save and give the main figures of each world in turn, and the details."""
    worlds = rivals(found)
    answers: list[list[Picture]] = [[] for _ in worlds]
    across = [dim for dim in _swept(found) if _crosses_worlds(found, dim)]
    details = [_sweep(found, dim, folder, "") for dim in across]
    positions: dict[str, int] = {}  # A condition keeps its look from world to world.

    for number, (title, labels) in enumerate(worlds[:MOST_WORLDS]):
        suffix, prefix = (f"-{number + 1}", f"{title}. ") if len(worlds) > 1 else ("", "")
        shown, note = _chosen([*labels])
        within = [dim for dim in _swept(labels) if dim not in across]
        more = [_sweep([*labels], dim, folder, suffix) for dim in within]
        for first in range(0, len(shown), figures.MOST_LINES):
            lines = {each: labels[each] for each in shown[first:][: figures.MOST_LINES]}
            if len(positions.keys() | lines.values()) > figures.MOST_LINES:
                positions.clear()
            looks = {
                each: style.marked_line(positions.setdefault(label, len(positions)), label)
                for each, label in lines.items()
            }
            name = f"curves{suffix}" + f"-from-{first + 1}" * (first > 0)
            answers[number].append(_curves(looks, _MAIN_PANELS, folder / name, note))
            if any((each.summary[f"{_LENGTH}_mean"] > 1).any() for each in lines):
                more.append(_curves(looks, [_LENGTH], folder / f"steps-{name}", note))
        details += [Picture(stem, prefix + caption) for stem, caption in more]
        for position, each in enumerate(shown, 1):
            details += _members(each, folder / f"members{suffix}-{position}")
    return answers, details


def _chosen(found: list[Entry]) -> tuple[list[Entry], str]:
    """Every condition is drawn, but a large sweep only at its best point."""
    conditions = len({each.condition for each in found})
    if len(found) <= max(_MOST_LINES, conditions):
        return found, ""
    shown = best_entries(found, conditions if conditions > 1 else _MOST_LINES)
    return shown, (
        f" Of the table's {len(found):,} rows, these are the {len(shown)} with the highest mean "
        "return in their condition."
    )


def _curves(looks: dict[Entry, Look], variables: list[str], stem: Path, note: str) -> Picture:
    """A panel for each variable that any entry has. The caption says who is missing, and why."""
    in_steps = {variable: curves.is_in_steps(looks, variable) for variable in variables}
    panels: dict[str, dict[Entry, Curve]] = {}
    for variable in variables:
        found, gaps = {}, []
        for each in looks:
            try:
                found[each] = curves.curve_of(each, variable, in_steps[variable])
            except NoCurve as error:
                gaps.append(f" {error}.")
        if found:
            panels[variable] = found
            note += "".join(gap for gap in gaps if gap not in note)
    with style.figure(stem, len(panels)) as axes:
        for ax, (variable, found) in zip(axes, panels.items(), strict=True):
            lines, own = list(found.values()), [looks[each] for each in found]
            most = figures.VERTICES if variable == REGRET else _POINTS
            figures.draw_curves(lines, own, variable, ax, most=most)
            if variable in (_RETURN, EVALUATIONS):
                _draw_best(list(found), in_steps[variable], ax)

    caption = f"{', and '.join(_CAPTIONS[variable] for variable in panels).capitalize()}."
    if REGRET in variables and REGRET not in panels:
        caption += " There is no regret, because the best return of this world is unknown."
    if any(in_steps.values()):
        caption += " Steps are counted for each member."
    if any(each.source.settings.get("callback") for each in looks):
        caption += " A curve ends where a callback first stopped one of its runs."
    if any(curve.total for curve in panels.get(REGRET, {}).values()):
        caption += " Where only summaries were kept, only the total regret has an interval."
    return Picture(stem.name, caption + note)


def _draw_best(shown: list[Entry], in_steps: bool, ax: Axes) -> None:
    """One line for all, unless a change of world comes at a different step for each."""
    bests = {each: curves.mean_best(each) for each in shown}
    levels = np.hstack(list(bests.values()))
    if np.isnan(levels).all():
        return
    look: Look = {"color": style.GREY, "linewidth": 0.8, "zorder": 1, "label": "Best attainable"}
    longest = max(shown, key=lambda each: bests[each].size)
    if np.isclose(np.nanmin(levels), np.nanmax(levels)):
        ax.axhline(np.nanmax(levels), **look)
    elif bests[longest].ndim and (len(shown) == 1 or not in_steps):
        with suppress(NoCurve):
            ax.plot(*curves.best_curve(longest, in_steps), drawstyle="steps-mid", **look)


def _members(entry: Entry, stem: Path) -> Iterator[Picture]:
    """Players of a game, or members set up differently, whose mean may hide who wins."""
    given = entry.source.settings
    seats = entry.summary.sizes["member"]
    is_game = seats > given["size"] and not (given["members"] or given["schedule"])
    differ = len(given["members"]) > 1 or (is_game and "size" not in given["sweep"])
    if entry.kept is None or not differ or not 1 < seats <= _MOST_LINES:
        return
    lines = curves.member_curves(entry)
    looks = [style.marked_line(seat, f"Member {seat}") for seat in range(len(lines))]
    with style.figure(stem) as (ax,):
        figures.draw_curves(lines, looks, _RETURN, ax, most=_POINTS)
    yield Picture(stem.name, f"{entry.label}: each member's own return.")


def _swept(found: Iterable[Entry]) -> list[str]:
    return list(dict.fromkeys(dim for each in found for dim in each.place))


def _crosses_worlds(found: list[Entry], dim: str) -> bool:
    """A sweep of the world has one figure, and any other sweep has one in each world."""
    lines = grouped(found, lambda each: each.label_without(dim))
    return any(len(by_world(points)) > 1 for points in lines.values())


def _sweep(found: list[Entry], dim: str, folder: Path, suffix: str) -> Picture:
    worlds = {each.world for each in found if dim in each.place}
    found = [each for each in found if each.world in worlds]
    has_regret = all(it.summary[REGRET].notnull().all() for it in {each.source for each in found})
    stem, second = f"sweep-{file_stem(dim)}{suffix}", REGRET if has_regret else "mean_return"
    with style.figure(folder / stem, panels=2) as axes:
        for ax, score in zip(axes, ("final_return", second), strict=True):
            figures.draw_sweep(found, score, dim, ax)
    return Picture(stem, f"Final return and {figures.TITLES[second].lower()} against {dim}.")
