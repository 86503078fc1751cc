"""A map or the unit square, and how it looks: as text, as an image and in a window."""

import math
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium.error import DependencyNotInstalled
from numpy.typing import NDArray

Image = NDArray[np.uint8]
Point = tuple[float, float]

_FLOOR, _WALL, _LINE, _INK = (250, 250, 247), (60, 64, 72), (215, 215, 210), (30, 30, 30)
_GAIN, _LOSS, _WIND, _AGENT = (0, 158, 115), (213, 94, 0), (86, 180, 233), (0, 90, 170)
_HOLE = (150, 156, 168)


@dataclass(frozen=True, eq=False)
class Map:
    """What stands in each cell. States are `row * width + column`.

    Attributes:
        walls: Whether each cell is a wall, with the shape (height, width).
        goals: The reward of each goal, by state.
        starts: The states in which an episode may start.
        probe: The state marked P, if there is one.
        holes: The goals marked H, which end an episode with nothing.
        wind: How far each column pushes down, which is written beneath it. Empty if it is calm.
    """

    walls: NDArray[np.bool_]
    goals: dict[int, float]
    starts: list[int]
    probe: int | None = None
    holes: frozenset[int] = frozenset()
    wind: Sequence[int] = ()

    def labels(self) -> dict[int, str]:
        """What to write on each goal and start."""
        goals = {state: f"{reward:g}" for state, reward in self.goals.items()}
        return goals | dict.fromkeys(self.holes, "H") | dict.fromkeys(self.starts, "S")

    def text(self, state: int) -> str:
        cells = ["#" if wall else "." for wall in self.walls.flat] + [""] * len(self.wind)
        for place, label in (self._writing | {state: "@"}).items():
            cells[place] = label
        pad, width = max(map(len, self._writing.values())), self.walls.shape[1]
        rows = (cells[first : first + width] for first in range(0, len(cells), width))
        return "".join(" ".join(cell.rjust(pad) for cell in row).rstrip() + "\n" for row in rows)

    def image(self, state: int) -> Image:
        cell = self._cell(image := self._background.copy(), state)
        cell[_from_centre(len(cell)) < 0.62] = _AGENT
        return image

    @cached_property
    def _writing(self) -> dict[int, str]:
        labels = self.labels() | ({} if self.probe is None else {self.probe: "P"})
        for place, push in enumerate(self.wind, start=self.walls.size):
            labels[place] = f"{'v' if push > 0 else '^'}{abs(push)}" if push else ""
        return labels

    @cached_property
    def _background(self) -> Image:
        colours = np.full((*self.walls.shape, 3), _FLOOR, np.uint8)
        for column, push in enumerate(self.wind):
            colours[:, column] = _tint(_WIND, 0.5 * abs(push) / max(map(abs, self.wind)))
        colours[self.walls] = _WALL
        for state, colour in _goal_colours(self.goals).items():
            colours.reshape(-1, 3)[state] = _HOLE if state in self.holes else colour
        if self.wind:
            colours = np.pad(colours, ((0, 1), (0, 0), (0, 0)), constant_values=_LINE[0])
        pixels = min(max(640 // max(self.walls.shape), 2), 48)
        image = colours.repeat(pixels, axis=0).repeat(pixels, axis=1)
        if pixels >= 8:
            image[::pixels] = image[:, ::pixels] = _LINE
            for place, label in self._writing.items():
                _write(self._cell(image, place), label)
        return image

    def _cell(self, image: Image, place: int) -> Image:
        pixels = image.shape[1] // self.walls.shape[1]
        top, left = (pixels * index for index in divmod(place, self.walls.shape[1]))
        return image[top : top + pixels, left : left + pixels]

    def __deepcopy__(self, memo: dict[int, object]) -> "Map":
        return self


class Square:
    """The unit square, with round goals on its border and the agent as a point."""

    _PIXELS, _CHARACTERS = 432, 17

    def __init__(self, goals: dict[Any, float], radius: float, start: Point) -> None:
        self._goals, self._radius, self._start = goals, radius, start

    def text(self, point: Point) -> str:
        side = self._CHARACTERS
        regions = {
            place: reward
            for centre, reward in self._goals.items()
            for place in np.flatnonzero(self._disc(centre, self._radius, side)).tolist()
        }
        start, agent = (
            round((1 - y) * (side - 1)) * side + round(x * (side - 1))
            for x, y in (self._start, point)
        )
        return Map(np.zeros((side, side), np.bool_), regions, [start]).text(agent)

    def image(self, point: Point) -> Image:
        image = self._background.copy()
        image[self._disc(point, 0.03, self._PIXELS)] = _AGENT
        return image

    @cached_property
    def _background(self) -> Image:
        image = np.full((self._PIXELS, self._PIXELS, 3), _FLOOR, np.uint8)
        for centre, colour in _goal_colours(self._goals).items():
            image[self._disc(centre, self._radius, self._PIXELS)] = colour
        labels = {centre: f"{reward:g}" for centre, reward in self._goals.items()}
        for (x, y), label in (labels | {self._start: "S"}).items():
            top, left = (
                min(max(round(at * self._PIXELS) - 24, 0), self._PIXELS - 48) for at in (1 - y, x)
            )
            _write(image[top : top + 48, left : left + 48], label)
        return image

    @staticmethod
    def _disc(centre: Point, radius: float, side: int) -> NDArray[np.bool_]:
        steps = np.linspace(0, 1, side)
        return (steps - centre[0]) ** 2 + (1 - steps[:, None] - centre[1]) ** 2 <= radius**2


def tile(images: Sequence[Image]) -> Image:
    """Lay images out row by row in a square, with a white gap between them."""
    columns = math.isqrt(len(images) - 1) + 1
    rows = math.ceil(len(images) / columns)
    height, width = (max(image.shape[axis] for image in images) + 8 for axis in (0, 1))
    sheet = np.full((rows * height, columns * width, 3), 255, np.uint8)
    for number, image in enumerate(images):
        top, left = number // columns * height + 4, number % columns * width + 4
        sheet[top : top + image.shape[0], left : left + image.shape[1]] = image
    return sheet


def show(image: Image, metadata: dict[str, Any]) -> None:
    """Put an image in the window, and wait for one frame."""
    try:
        import pygame
    except ImportError as error:
        raise DependencyNotInstalled(
            "render_mode=\"human\" needs pygame-ce. In a clone: pip install '.[render]'"
        ) from error
    picture = pygame.surfarray.make_surface(image.swapaxes(0, 1))
    window = pygame.display.get_surface()
    if window is None or window.get_size() != picture.get_size():
        window = pygame.display.set_mode(picture.get_size())
        pygame.display.set_caption("satisficing-rl")
    window.blit(picture, (0, 0))
    pygame.event.pump()
    pygame.display.flip()
    time.sleep(1 / metadata.get("render_fps", 8))


def close_window() -> None:
    if pygame := sys.modules.get("pygame"):
        pygame.display.quit()


def _goal_colours(goals: dict[Any, float]) -> dict[Any, NDArray[np.float64]]:
    """Green for a gain and orange for a loss, the stronger the larger it is."""
    largest = max(map(abs, goals.values()), default=0) or 1
    return {
        place: _tint(_LOSS if reward < 0 else _GAIN, 0.2 + 0.7 * abs(reward) / largest)
        for place, reward in goals.items()
    }


def _tint(colour: tuple[int, int, int], share: float) -> NDArray[np.float64]:
    return share * np.array(colour) + (1 - share) * np.array(_FLOOR)


def _from_centre(side: int) -> NDArray[np.float64]:
    """Each pixel's distance from the centre of a cell, where that of its edge is 1."""
    offsets = np.linspace(-1, 1, 2 * side + 1)[1::2]
    return np.hypot(offsets, offsets[:, None])


def _write(cell: Image, label: str) -> None:
    """Write a label in the middle of a cell, if it fits."""
    from PIL import Image, ImageDraw  # Only here, so that making an environment stays quick.

    side = len(cell)
    if label == "S":  # In few pixels the letter looks like a 5, so the start is a ring.
        cell[abs(_from_centre(side) - 0.78) <= max(0.05, 1 / side)] = _AGENT
    elif label and (size := min(side // 2, 1.6 * side // len(label))) >= 7:
        pen = ImageDraw.Draw(picture := Image.fromarray(cell))
        pen.text((side / 2, side / 2), label, _INK, anchor="mm", font_size=size)
        cell[:] = np.asarray(picture)
