"""How far a long job has got and how long is left: a bar where it is watched, lines in a log."""

import sys
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

_REDRAW_SECONDS, _SECONDS_BETWEEN_LINES = 0.2, 10


class Bar:
    """It counts up to `total` of some `unit`, and appears once `delay` seconds have passed.

    Args:
        shown: If None, it is shown on a terminal or in a notebook.
        measure: Gives the count so far, and the share of the work that is done.
    """

    def __init__(
        self,
        shown: bool | None,
        total: int,
        unit: str,
        measure: Callable[[], tuple[int, float]],
        delay: float = 0,
    ) -> None:
        self._wanted, self._total, self._unit, self._measure = shown, total, unit, measure
        self._began = time.monotonic()
        self._next = self._began + delay
        self._display: Any = None

    def say(self, text: str) -> None:
        if self._is_shown():
            print(text, file=sys.stderr)

    def poll(self) -> None:
        if (now := time.monotonic()) > self._next:
            self._next = now + (_REDRAW_SECONDS if _is_watched() else _SECONDS_BETWEEN_LINES)
            if self._is_shown():
                self._draw()

    def close(self) -> None:
        if self._display is not None:
            self._draw()
            self._display.stop()

    def _is_shown(self) -> bool:
        return _is_watched() if self._wanted is None else self._wanted

    def _draw(self) -> None:
        (done, share), seconds = self._measure(), time.monotonic() - self._began
        line = f"{done:,}/{self._total:,} {self._unit} in {timedelta(seconds=round(seconds))}"
        if 0 < share < 1:
            line += f", {timedelta(seconds=round(seconds * (1 - share) / share))} left"
        self._display = self._display or _display()
        if _is_watched():
            self._display.update(0, completed=share, description=line, refresh=True)
        else:
            self.say(line)


def _display() -> Any:
    from rich.console import Console
    from rich.progress import BarColumn, Progress

    # A notebook shows a terminal's line too, and needs no widgets for that.
    console = Console(stderr=True, force_terminal=True, force_jupyter=False)
    quiet: Any = dict.fromkeys(["auto_refresh", "redirect_stdout", "redirect_stderr"], False)
    display = Progress(
        BarColumn(), "{task.description}", console=console, disable=not _is_watched(), **quiet
    )
    display.add_task("", total=1)
    display.start()
    return display


def _is_watched() -> bool:
    in_notebook = type(sys.stderr).__module__.startswith("ipykernel.")
    return in_notebook or (sys.stderr is not None and sys.stderr.isatty())
