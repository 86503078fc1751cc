"""One HTML page that needs no other file: figures, comparison tables and settings."""

import base64
import json
import math
import os
import warnings
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

import jinja2

from satisficing_rl.analysis import overview, scores, style
from satisficing_rl.analysis.entries import Entry, best_entries, entries, ranked, rivals
from satisficing_rl.analysis.overview import Picture
from satisficing_rl.analysis.results import Results, load_results
from satisficing_rl.analysis.statistics import Estimate
from satisficing_rl.files import atomic_write

FIGURES = "figures"

_MOST_WINS = 8
_LONGEST_SETTING = 2000
_FORMATS = {"episodes_to_solve": ",.0f", "steps_to_solve": ",.0f", "solved": ".1%", "chance": ".2f"}


def write_report(directory: str | os.PathLike[str], *, threshold: float | None = None) -> Path:
    """Write report.html beside stored results, and its figures as PNG and PDF in figures/.

    For each world, the page ranks the conditions and draws their return and regret.

    Args:
        directory: The folder that `run` wrote.
        threshold: The return that counts as solved. The default is 5% under the best attainable.

    Returns:
        The page's path.
    """
    # Whoever reads the page must also learn that a condition is unfinished.
    with warnings.catch_warnings(record=True, action="always") as cautions:
        folder, results = Path(directory), load_results(directory)
    for caution in cautions:
        warnings.warn(caution.message, stacklevel=2)
    noted = [str(each.message) for each in cautions if each.category is UserWarning]
    return write_page(folder, results, None, threshold, title=folder.resolve().name, cautions=noted)


def write_page(
    folder: Path,
    results: Results,
    opening: Iterable[Picture] | None,
    threshold: float | None = None,
    **parts: Any,
) -> Path:
    """A study's `opening` figures replace the usual ones. `parts` fill in the template."""
    found = entries(results)
    rows = scores.score_rows(found, threshold)
    answers, details = overview.draw(found, folder / FIGURES) if opening is None else ([], [])
    sections = [_section(title, labels, rows) for title, labels in rivals(found)]
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"budget": _budget, "cell": _cell, "setting": _setting}
    environment.filters["png"] = partial(_png, folder)
    template = Path(__file__).with_suffix(".html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        {"introduction": "", "claims": (), "cautions": ()} | parts,
        opening=list(opening or ()),
        answers=answers,
        details=details,
        threshold=threshold,
        sections=sections,
        shown={column for section in sections for column in section["columns"]},
        headings=scores.TITLES,
        scores=rows,
        solved_within=scores.SOLVED_WITHIN,
        most_worlds=overview.MOST_WORLDS,
        narrow=style.NARROW_SUFFIX,
        conditions=results.experiment["conditions"],
        versions=results.versions,
    )
    with atomic_write(folder / "report.html") as temporary:
        temporary.write_text(page, encoding="utf-8", errors="replace")
    return folder / "report.html"


def _section(title: str, labels: dict[Entry, str], rows: dict[Entry, Any]) -> dict[str, Any]:
    """What the page says about one world, from the highest mean return down."""
    labels = {each: labels[each] for each in ranked(labels)}
    known = {name for each in labels for name, it in rows[each].items() if not math.isnan(it.value)}
    columns = [name for name in scores.TITLES if name in known]
    best = best_entries([*labels], _MOST_WINS)
    wins = dict(zip(best, scores.win_rows(best, "mean_return"), strict=True))
    return {"title": title, "labels": labels, "columns": columns, "wins": wins}


def _budget(entry: Entry) -> str:
    given, steps, runs = entry.source.settings, entry.source.steps, entry.source.runs
    count, unit = (steps, "step") if steps else (given["episodes"], "episode")
    return f"{runs:,} run{'s' * (runs > 1)} of {count:,} {unit}{'s' * (count > 1)}"


def _png(folder: Path, stem: str) -> str:
    return base64.b64encode((folder / FIGURES / f"{stem}.png").read_bytes()).decode()


def _cell(estimate: Estimate | None, column: str) -> tuple[str, str]:
    """An estimate's value and its interval, as text."""
    if estimate is None or math.isnan(estimate.value):
        return "–", ""
    if estimate.value == math.inf:
        return "never", ""
    spec = _FORMATS.get(column, "")
    value, _, interval = format(estimate, spec).replace("inf", "never").partition(" ")
    return value, interval


def _setting(value: Any) -> str:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    cut = len(text) > _LONGEST_SETTING
    return text[:_LONGEST_SETTING] + " … (experiment.json has the rest)" * cut
