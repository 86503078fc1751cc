"""How figures look and are saved, and how a user's text gets into them unchanged."""

import math
import textwrap
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties, findfont, fontManager, get_font
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.legend import Legend
from matplotlib.transforms import ScaledTranslation

from satisficing_rl.files import atomic_write

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#222222")
"""Okabe and Ito's palette for colour-blind readers, without its yellow, which is faint on white."""
GREY = "#6b7280"

WIDE, NARROW = 7.0, 3.5
"""The widths in inches of a journal's page and of its column. Each figure is saved at both."""
NARROW_SUFFIX = "-narrow"

Look = dict[str, Any]
"""What `Axes.plot` takes besides the data."""

_GAPPED = (4, 1.5), (1, 1.2), (5, 1.2, 1, 1.2), (9, 2), (3, 1, 1, 1, 1, 1), (2, 2.5), (7, 1, 2.5, 1)
_DASHES = ("-", *((0, pattern) for pattern in _GAPPED))  # One more than there are colours.
_MARKERS = "os^DvPX*<>ph"
_INK = "#1f2937"
_LOOK = {
    "font.size": 9,
    "text.color": _INK,
    "axes.labelcolor": _INK,
    "axes.edgecolor": "#9ca3af",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9.5,
    "axes.titleweight": "bold",
    "axes.titlepad": 7,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    "grid.color": "#e5e7eb",
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": _INK,
    "ytick.labelcolor": _INK,
    "lines.linewidth": 1.5,
    "pdf.fonttype": 42,  # Journals refuse Matplotlib's default, Type 3.
    "savefig.dpi": 200,
}
_LEGEND: dict[str, Any] = {
    "fontsize": 8.5,
    "title_fontsize": 8.5,
    "frameon": False,
    "alignment": "left",
    "handlelength": 3,
    "columnspacing": 1.4,
    "borderaxespad": 0.2,
}
_SYSTEM_FONTS = (
    "Noto Sans CJK JP",
    "Microsoft YaHei",
    "Malgun Gothic",
    "Nirmala UI",
    "Arial Unicode MS",
)


@contextmanager
def figure(
    stem: Path, panels: int = 1, size: tuple[float, float] | None = None
) -> Iterator[list[Axes]]:
    """Yield a row of panels to draw on, then save them as PNG and PDF.

    `stem` is 7 inches wide, in the proportions of `size`, and `stem`-narrow has the panels in a
    column of 3.5 inches. One legend for all the panels stands underneath.
    """
    height = max(WIDE * size[1] / size[0], 2.5) if size else 3.3 if panels == 1 else 2.7
    with style.context(["default", _LOOK]):
        drawing = Figure((WIDE, height), layout="constrained")
        axes = list(drawing.subplots(1, panels, squeeze=False)[0])
        yield axes
        stem.parent.mkdir(parents=True, exist_ok=True)
        title = ""
        for box in filter(None, map(Axes.get_legend, axes)):
            title = box.get_title().get_text()
            box.remove()
        _save(drawing, str(stem), (WIDE, height), title, WIDE / panels)
        column = drawing.add_gridspec(panels, 1)
        for row, ax in enumerate(axes):
            ax.set_subplotspec(column[row])
        _save(drawing, f"{stem}{NARROW_SUFFIX}", (NARROW, 0.4 + 2.1 * panels), title, NARROW)


def given_or_new(ax: Axes | None, height: float = 0) -> Axes:
    """The given axes, or those of a new figure that is at least so many inches high."""
    if ax is not None:
        return ax
    from matplotlib import pyplot  # Only here, since it may start a window system.

    width, usual = mpl.rcParams["figure.figsize"]
    return pyplot.subplots(figsize=(width, max(usual, height)), layout="constrained")[1]


def line_style(position: int) -> Look:
    """The colour and dashes of the line at this position among a figure's lines."""
    colour, dashes = COLOURS[position % len(COLOURS)], _DASHES[position % len(_DASHES)]
    return {"color": colour, "linestyle": dashes}


def marked_line(position: int, label: str) -> Look:
    """With a shape too, which tells the line from others in print, or where dashes do not show."""
    marker = _MARKERS[position % len(_MARKERS)]
    return line_style(position) | {"marker": marker, "markersize": 4.5, "label": literal(label)}


def legend(ax: Axes, title: str = "") -> None:
    """Label the lines where no data can be: beside wide axes, and under narrow ones."""
    drawing, title = ax.figure, literal(title)
    is_first, is_beside = ax.get_legend() is None, ax.bbox.width > 5.5 * drawing.dpi
    if is_beside:
        box = _legend(ax, [ax], title, loc="upper left", bbox_to_anchor=(1, 1))
    else:
        under_ticks = ax.xaxis.get_tightbbox() or ax.bbox
        drop = max((ax.bbox.y0 - under_ticks.y0) / drawing.dpi, 0.4) + 0.05
        below = ax.transAxes + ScaledTranslation(0, -drop, drawing.dpi_scale_trans)
        place = {"loc": "upper center", "bbox_to_anchor": (0.5, 0), "bbox_transform": below}
        box = _legend(ax, [ax], title, ax.bbox.width, **place)
    if is_first and drawing.get_layout_engine() is None:
        # Nothing else will make room, and the legend would fall off the figure.
        extent, (left, bottom, width, height) = box.get_window_extent(), ax.get_position().bounds
        across = min(extent.width / drawing.bbox.width, width / 2) * is_beside
        spare = min(ax.bbox.y0, 0.3 * drawing.dpi)
        up = np.clip((ax.bbox.y0 - extent.y0 - spare) / drawing.bbox.height, 0, height * 0.6)
        up *= not is_beside
        ax.set_position((left, bottom + up, width - across, height - up))
        ax.set_in_layout(True)


def literal(text: str, width: int = 36) -> str:
    """A user's text, in a form that Matplotlib draws as it is written, given `fonts()`.

    A character that no font has becomes its code, such as `\\u0e01`, rather than a box.
    """
    faces = [get_font(findfont(FontProperties(family=[family]))) for family in fonts()]
    drawable = "".join(
        each if any(face.get_char_index(ord(each)) for face in faces) else ascii(each)[1:-1]
        for each in text
    )
    lines = textwrap.wrap(drawable, width)
    if len(lines) > 3:  # Similar names tend to differ at the end.
        lines = [lines[0], "…", lines[-1]]
    wrapped = "\n".join(lines).replace("$", r"\$")
    # Legends leave out a label that starts with an underscore.
    return f"\N{ZERO WIDTH SPACE}{wrapped}" if wrapped.startswith("_") else wrapped


def fonts() -> list[str]:
    """The current font, and after it those to take other scripts' characters from."""
    return list(dict.fromkeys([*mpl.rcParams["font.family"], *_fallback_fonts()]))


def _save(
    drawing: Figure, stem: str, size: tuple[float, float], title: str, panel_width: float
) -> None:
    """`size` is that of the panels. The legend adds to the height."""
    drawing.legends.clear()
    if any(ax.get_legend_handles_labels()[0] for ax in drawing.axes):
        room = 0.97 * size[0] * drawing.dpi
        _legend(drawing, drawing.axes, title, room, loc="outside lower center")
    extra = sum(box.get_window_extent().height for box in drawing.legends) / drawing.dpi
    drawing.set_size_inches(size[0], size[1] + extra)
    for ax in drawing.axes:
        across = panel_width - 0.7
        ax.set_title(_folded(ax.get_title("left"), 11.5 * across))
        ax.xaxis.label.set_text(_folded(ax.get_xlabel(), 15 * across))
        ax.yaxis.label.set_text(_folded(ax.get_ylabel(), 28))
    # Laid out once for both files, which is most of the work.
    ConstrainedLayoutEngine().execute(drawing)
    drawing.set_layout_engine("none")
    # Without its date, a PDF of the same results is the same file.
    for kind, notes in (("png", {}), ("pdf", {"CreationDate": None})):
        with atomic_write(f"{stem}.{kind}") as temporary:
            drawing.savefig(temporary, format=kind, metadata=notes)
    drawing.set_layout_engine("constrained")


def _folded(text: str, letters: float) -> str:
    return textwrap.fill(text, max(int(letters), 10), break_long_words=False)


def _legend(owner: Any, axes: list[Axes], title: str, room: float = 0, **place: Any) -> Legend:
    """Each label of these axes once, in as many columns as fit in so many pixels."""
    pairs = (pair for ax in axes for pair in zip(*ax.get_legend_handles_labels(), strict=True))
    lines = {label: line for line, label in pairs}
    box = owner.legend(lines.values(), lines, title=title or None, **_LEGEND, **place)
    box.get_title().set_color(GREY)
    for text in (box.get_title(), *box.get_texts()):
        text.set_fontfamily(fonts())
    if not room:
        return box
    column = max(text.get_window_extent().width for text in box.get_texts())
    column += 5.2 * _LEGEND["fontsize"] / 72 * box.figure.dpi  # The handle and the gaps.
    rows = math.ceil(len(lines) / max(room // column, 1))
    box.remove()  # It served only to measure the labels.
    return _legend(owner, axes, title, ncols=math.ceil(len(lines) / rows), **place)


@cache
def _fallback_fonts() -> list[str]:
    # Importing this package would change the font of all users' plots.
    package = metadata.distribution("matplotlib-fontja")
    fontManager.addfont(str(package.locate_file("matplotlib_fontja/fonts/ipaexg.ttf")))
    installed = fontManager.get_font_names()
    return ["DejaVu Sans", "IPAexGothic", *(name for name in _SYSTEM_FONTS if name in installed)]
