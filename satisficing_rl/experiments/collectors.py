"""Gather a condition's chunks, in any order, into the variables of its results."""

import json
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import xarray as xr
from rich.filesize import decimal

from satisficing_rl.analysis import summaries
from satisficing_rl.analysis.results import Variables, labelled, merged_versions, on_grid, sizes_of
from satisficing_rl.analysis.summaries import final_episodes, padded
from satisficing_rl.experiments.capacity import free_memory
from satisficing_rl.experiments.plan import Condition
from satisficing_rl.experiments.point import Point
from satisficing_rl.experiments.variables import OPEN_DIMS
from satisficing_rl.store.files import FORMAT, FORMAT_VERSION, Arrays, Versions, to_json

_WORTH_CHECKING = 2**26


class Collector(ABC):
    def __init__(self, condition: Condition) -> None:
        self.condition = condition
        self.variables: Variables = {}
        self.versions: Versions = {}
        self.missing = dict.fromkeys(condition.points, condition.runs)

    @property
    def finished(self) -> bool:
        return not any(self.missing.values())

    def add(
        self, point: Point, runs: range, arrays: Arrays, versions: Versions
    ) -> tuple[range, Arrays]:
        """Take a chunk in, and return the chunk that should be stored for it."""
        self.missing[point] -= len(runs)
        self.versions = merged_versions([self.versions, versions])
        return self._take(point, runs, arrays)

    @abstractmethod
    def _take(self, point: Point, runs: range, arrays: Arrays) -> tuple[range, Arrays]: ...

    def dataset(self) -> xr.Dataset:
        condition, settings = self.condition, self.condition.settings
        if "best_return" not in self.variables:  # Unless the runs record their own.
            bests = [{"best_return": point.scoring.best} for point in condition.points]
            self._lay_out(bests, {"best_return": ("member",)})
        labels = condition.swept | summaries.labels(settings, sizes_of(self.variables))
        attributes = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "condition": condition.name,
            "experiment": to_json({"conditions": {condition.name: settings}}),
            "fingerprint": condition.fingerprint,
            "versions": json.dumps(self.versions),
            "swept": json.dumps(list(condition.swept)),
            "seed": settings["seed"],
            "runs": condition.runs,
            "summaries_only": int(condition.summaries_only),
            "final_episodes": 0 if settings["steps"] else final_episodes(condition.episodes),
        }
        return labelled(self.variables, labels, attributes)

    def _lay_out(self, points: list[Arrays], dims: dict[str, tuple[str, ...]]) -> None:
        self.variables |= on_grid(points, dims, self.condition.swept, self.condition.grid_shape)


class RunCollector(Collector):
    """Keeps everything that each run records."""

    def __init__(self, condition: Condition) -> None:
        super().__init__(condition)
        self._open_dims = OPEN_DIMS if condition.settings["steps"] else ()
        for name, (dims, shape, dtype) in condition.layout.items():
            sizes = (0 if dim in self._open_dims else n for dim, n in zip(dims, shape, strict=True))
            values = np.zeros((*condition.grid_shape, condition.runs, *sizes), dtype)
            shapes = {name in each.layout and each.layout[name].shape for each in condition.points}
            if len(shapes) > 1 and dtype.kind == "f":
                values.fill(np.nan)
            self.variables[name] = (*condition.swept, "run", *dims), values

    def _take(self, point: Point, runs: range, arrays: Arrays) -> tuple[range, Arrays]:
        for name, (dims, shape, _) in point.layout.items():
            if dims and dims[-1] in self._open_dims:
                shape = *shape[:-1], arrays[name].shape[-1]
                if shape[-1] > self.variables[name][1].shape[-1]:
                    self._lengthen(dims[-1], shape[-1])
            corner: Any = (*point.index, slice(runs.start, runs.stop), *map(slice, shape))
            view = self.variables[name][1][corner]  # The rest is padding.
            view[...] = arrays[name][tuple(map(slice, view.shape))]
            if name == "episode_length" and view.dtype.kind == "f":
                view[view == 0] = np.nan
        return runs, arrays

    def _lengthen(self, dim: str, length: int) -> None:
        longer = {
            name: values for name, (dims, values) in self.variables.items() if dims[-1] == dim
        }
        needed = sum(
            math.prod(each.shape[:-1]) * length * each.itemsize for each in longer.values()
        )
        if needed > _WORTH_CHECKING and needed > (free := free_memory()):
            raise MemoryError(
                f"A run of {self.condition.name!r} has {length:,} episodes, so the results need "
                f"{decimal(needed)} of memory, and {decimal(free)} is free. "
                "Set summaries_only = true"
            )
        for name, values in longer.items():
            self.variables[name] = (
                self.variables[name][0],
                padded(values, (*values.shape[:-1], length), values.dtype),
            )


class SummaryCollector(Collector):
    """Keeps about log₂(runs) nodes of each unfinished point, and a summary of the others."""

    def __init__(self, condition: Condition) -> None:
        super().__init__(condition)
        self._nodes: dict[Point, dict[range, Arrays]] = {point: {} for point in condition.points}
        self._summaries: list[Arrays] = [{}] * len(condition.points)

    def _take(self, point: Point, runs: range, arrays: Arrays) -> tuple[range, Arrays]:
        nodes = self._nodes[point]
        while (sibling := _sibling(runs)) in nodes:
            pair = [(runs, arrays), (sibling, nodes.pop(sibling))]
            (first, left), (second, right) = pair if runs.start < sibling.start else pair[::-1]
            runs = range(first.start, second.stop)
            arrays = summaries.merge(left, len(first), right, len(second))
        nodes[runs] = arrays
        if not self.missing[point]:
            self._summaries[point.number] = summaries.conclude(self._nodes.pop(point))
        if self.finished:
            recorded = {name: each.dims for name, each in self.condition.layout.items()}
            self._lay_out(self._summaries, summaries.dimensions(recorded, point.scoring))
        return runs, arrays


def _sibling(runs: range) -> range:
    start = runs.start ^ len(runs)
    return range(start, start + len(runs))
