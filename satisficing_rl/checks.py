"""Checks on users' values, with errors that name the cause."""

import math
from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

MAX_ENTRIES = 1_000_000_000
"""The most numbers that one call may give back."""


def number(name: str, value: Any, low: float = -math.inf, high: float = math.inf) -> float:
    """Return `value` as a float, if it is a finite number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, (float, int, Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not (math.isfinite(value) and low <= float(value) <= high):
        raise ValueError(f"{name} must be a finite number{_span(low, high)}, not {value}")
    return float(value)


def whole_number(name: str, value: Any, low: float = 0, high: float = math.inf) -> int:
    """Return `value` as an int, if it is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not isinstance(value, (int, Integral)):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if not low <= int(value) <= high:
        raise ValueError(f"{name} must be a whole number{_span(low, high)}, not {value}")
    return int(value)


def one_of(what: str, name: Any, valid: Iterable[str], advice: str = "") -> str:
    """Return `name` if it is valid, or raise an error that gives the nearest valid name.

    It ends with `advice`, or else with all the valid names.
    """
    names = list(valid)
    if isinstance(name, str) and name in names:
        return name
    nearest = get_close_matches(str(name).lower(), names, n=1, cutoff=0.5)
    hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
    hint += f" {advice}" if advice else f" Valid: {', '.join(names) or 'none'}."
    raise ValueError(f"Unknown {what} {name!r}.{hint}")


def some_of(what: str, names: str | Iterable[Any], valid: Iterable[str]) -> list[str]:
    """Return one name or several as a list without repeats, if all are valid."""
    valid = list(valid)
    chosen = [names] if isinstance(names, str) else names
    return list(dict.fromkeys(one_of(what, name, valid) for name in chosen))


def _span(low: float, high: float) -> str:
    if high == math.inf:
        return "" if low == -math.inf else f" of at least {low:,}"
    return f" of at most {high:,}" if low == -math.inf else f" from {low:,} to {high:,}"
