"""Reading a map, as people type or save it."""

import csv
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from satisficing_rl import checks
from satisficing_rl.envs.rendering import Map

MAX_SIDE = 1001
FILE_VERSION = 1

Description = str | Iterable[str | bytes | Iterable[str | bytes | float]]
Rows = tuple[tuple[str, ...], ...]

_CELL = re.compile(r"[.#SPFHG]|[+-]?(\d+\.?\d*|\.\d+)(E[+-]?\d+)?")
_DECIMAL = r"\d\.\d"
_LAKE_REWARDS = {"G": 1.0, "H": 0.0}


def read_rows(desc: Description) -> Rows:
    """The cells of a rectangular map, in upper case. Blank lines are left out."""
    lines = _lines(desc)
    if "," in lines[0] or ";" in lines[0]:
        rows = _spreadsheet_rows(lines)
    elif _is_walled_maze(lines):
        rows = [[line.replace(" ", ".")] for line in lines]
    else:
        rows = [line.split() for line in lines]
    if not rows:
        raise ValueError("The map is empty")
    if all(len(row) == 1 for row in rows) and not all(_CELL.fullmatch(row[0]) for row in rows):
        rows = _one_character_each([row[0] for row in rows])
    _check(rows)
    return tuple(map(tuple, rows))


def _lines(desc: Description) -> list[str]:
    if not isinstance(desc, Iterable) or isinstance(desc, bytes | dict | set):
        raise TypeError(f"desc must be a string or a list of rows, not {desc!r}")
    if isinstance(desc, str) and desc.endswith((".txt", ".csv", ".toml")):
        raise ValueError(f"desc is the map itself. For a file, write path={desc!r}")
    lines: list[str] = []
    for row in desc.splitlines() if isinstance(desc, str) else desc:
        if not isinstance(row, Iterable):
            raise TypeError(f"Row {len(lines) + 1} of the map must be a string, not {row!r}")
        text = _text(row) if isinstance(row, str | bytes) else " ".join(map(_text, row))
        # Full-width characters and a typeset minus sign become ASCII.
        if line := unicodedata.normalize("NFKC", text).replace("−", "-").upper().strip():
            lines.append(line)
            _check_side(len(lines))
    if not lines:
        raise ValueError("The map is empty")
    return lines


def _text(value: Any) -> str:
    # FrozenLake keeps its own map as bytes.
    return value.decode() if isinstance(value, bytes) else str(value)


def _spreadsheet_rows(lines: list[str]) -> list[list[str]]:
    """Cells between commas or semicolons, without the empty rows and columns around them."""
    reader = csv.reader(lines, delimiter=";" if ";" in lines[0] else ",", skipinitialspace=True)
    rows = [cells for row in reader if any(cells := [cell.strip() for cell in row])]
    used = [column for row in rows for column, cell in enumerate(row) if cell]
    span = slice(min(used, default=0), max(used, default=0) + 1)
    return [row[span] for row in rows]


def _is_walled_maze(lines: list[str]) -> bool:
    """Whether unbroken walls enclose the map, so that a space inside can only be floor."""
    closed = all(line[0] == line[-1] == "#" for line in lines)
    return closed and len(lines[0]) > 2 and set(lines[0] + lines[-1]) == {"#"}


def _one_character_each(lines: list[str]) -> list[list[str]]:
    """Split rows that have no spaces, unless neighbouring digits may be meant as one number."""
    # The lengths of the other rows can show that 1.5 is three cells. Nobody would read 15 as two.
    decimals_fit = len({len(re.sub(_DECIMAL, "0", line)) for line in lines}) == 1
    for number, line in enumerate(lines, 1):
        if not all(map(_CELL.fullmatch, set(line))):
            break  # `_check` names the character.
        if doubtful := re.search(r"\d\d+", line) or (decimals_fit and re.search(_DECIMAL, line)):
            raise ValueError(
                f"{doubtful[0][:20]!r} in row {number} of the map may be one goal or several "
                "cells. Separate the cells with spaces"
            )
    return [list(line) for line in lines]


def _check(rows: list[list[str]]) -> None:
    width = len(rows[0])
    for number, row in enumerate(rows, 1):
        _check_side(len(row))
        if unknown := {cell for cell in set(row) if not _CELL.fullmatch(cell)}:
            column = min(map(row.index, unknown))
            raise ValueError(
                f"Cannot read {row[column][:20]!r} at row {number}, column {column + 1} of the "
                "map. Write . or F (floor), # (wall), S (start), P (probe), H (hole), and G or a "
                "number such as -1.5 (goal). Separate the cells with spaces in every row, or "
                "write one character for each and no spaces"
            )
        if len(row) != width:
            raise ValueError(
                f"The map is ragged at row {number}, column {min(len(row), width) + 1}: "
                f"row {number} has {len(row)} cells, but row 1 has {width}"
            )


def _check_side(length: int) -> None:
    if length > MAX_SIDE:
        raise ValueError(f"The map is too large: the limit is {MAX_SIDE:,} rows and columns")


def map_of(rows: Rows) -> Map:
    """The map whose cells `read_rows` has read."""
    width = len(rows[0])
    cells = [cell for row in rows for cell in row]
    goals = {}
    for state, cell in enumerate(cells):
        if cell in _LAKE_REWARDS:
            goals[state] = _LAKE_REWARDS[cell]
        elif cell not in (".", "F", "#", "S", "P"):
            goals[state] = checks.number(f"The goal at {place_of(state, width)}", float(cell))
    starts = [state for state, cell in enumerate(cells) if cell == "S"]
    probes = [state for state, cell in enumerate(cells) if cell == "P"]
    holes = frozenset(state for state in goals if cells[state] == "H")
    if not starts:
        raise ValueError("The map has no start: mark a cell with S")
    if len(goals) == len(holes):
        raise ValueError("The map has no goal: write G, or a reward such as 5, in a cell")
    if len(probes) > 1:
        raise ValueError(f"The map has a second probe, P, at {place_of(probes[1], width)}")
    walls = np.array([cell == "#" for cell in cells]).reshape(-1, width)
    return Map(walls, goals, starts, probes[0] if probes else None, holes)


def read_world_file(path: str | os.PathLike[str], options: Iterable[str]) -> dict[str, Any]:
    """Return `desc` and any of `options` from a TOML file, or `desc` from a file of plain text."""
    text = Path(path).read_text(encoding="utf-8-sig")
    if "=" not in text:  # Every TOML setting has one, and no map does.
        return {"desc": text}
    settings = tomllib.loads(text)
    checks.some_of("key", settings, ["desc", *options, "version"])
    if (version := settings.pop("version", FILE_VERSION)) != FILE_VERSION:
        raise ValueError(f"This release reads version {FILE_VERSION}, not version {version!r}")
    if "desc" not in settings:
        raise ValueError('The file has no map: add desc = """ ... """')
    return settings


def place_of(state: int, width: int) -> str:
    return f"row {state // width + 1}, column {state % width + 1}"
