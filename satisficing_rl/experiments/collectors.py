"""Gather a condition's chunks, in any order, into the variables of its results."""

import json
import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike, NDArray
from rich.filesize import decimal

from satisficing_rl.analysis import summaries
from satisficing_rl.analysis.results import Variables, labelled, merged_versions, sizes_of
from satisficing_rl.analysis.summaries import MAX_SCORED_RUNS, STEP_POINTS, final_episodes, padded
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
        self._open_dims = OPEN_DIMS if condition.settings["steps"] else ()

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

    def _reserve(
        self, name: str, dims: tuple[str, ...], shape: tuple[int, ...], dtype: DTypeLike, pad: bool
    ) -> None:
        shape = tuple(
            0 if dim in self._open_dims else n for dim, n in zip(dims, shape, strict=True)
        )
        values = np.zeros((*self.condition.grid_shape, *shape), dtype)
        if pad and values.dtype.kind == "f":
            values.fill(np.nan)
        self.variables[name] = (*self.condition.swept, *dims), values

    def _reserve_best_return(self) -> None:
        """Unless the runs record their own."""
        if "best_return" not in self.variables:
            members = self.condition.layout["episode_return"].shape[:1]
            self._reserve("best_return", ("member",), members, np.float64, pad=True)
            for point in self.condition.points:
                self._corner("best_return", point, point.scoring.best.shape)[:] = point.scoring.best

    def _corner(
        self, name: str, point: Point, shape: tuple[int, ...], *lead: slice
    ) -> NDArray[Any]:
        """The part of a variable that a point fills. The rest is padding."""
        dims, values = self.variables[name]
        if shape and dims[-1] in self._open_dims and shape[-1] > values.shape[-1]:
            self._lengthen(dims[-1], shape[-1])
        place: tuple[Any, ...] = (*point.index, *lead, *map(slice, shape), ...)
        return self.variables[name][1][place]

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


class RunCollector(Collector):
    """Keeps everything that each run records."""

    def __init__(self, condition: Condition) -> None:
        super().__init__(condition)
        for name, layout in condition.layout.items():
            shapes = {name in each.layout and each.layout[name].shape for each in condition.points}
            shape = (condition.runs, *layout.shape)
            self._reserve(name, ("run", *layout.dims), shape, layout.dtype, pad=len(shapes) > 1)
        self._reserve_best_return()

    def _take(self, point: Point, runs: range, arrays: Arrays) -> tuple[range, Arrays]:
        for name, (dims, shape, _) in point.layout.items():
            if dims and dims[-1] in self._open_dims:
                shape = *shape[:-1], arrays[name].shape[-1]
            view = self._corner(name, point, shape, slice(runs.start, runs.stop))
            view[...] = arrays[name][tuple(map(slice, view.shape))]
            if name == "episode_length" and view.dtype.kind == "f":
                view[view == 0] = np.nan
        return runs, arrays


class SummaryCollector(Collector):
    """Keeps about log₂(runs) nodes of each unfinished point, and a summary of the others."""

    def __init__(self, condition: Condition) -> None:
        super().__init__(condition)
        self._nodes: dict[Point, dict[range, Arrays]] = {point: {} for point in condition.points}
        scoring, layouts = condition.points[0].scoring, condition.layout
        sizes = {
            "run": min(condition.runs, MAX_SCORED_RUNS),
            "step": min(scoring.steps or 0, STEP_POINTS),
        }
        sizes |= {
            dim: n
            for each in layouts.values()
            for dim, n in zip(each.dims, each.shape, strict=True)
        }
        recorded = {name: each.dims for name, each in layouts.items()}
        for name, dims in summaries.dimensions(recorded, scoring).items():
            self._reserve(name, dims, tuple(sizes[dim] for dim in dims), np.float64, pad=True)
        self._reserve_best_return()

    def _take(self, point: Point, runs: range, arrays: Arrays) -> tuple[range, Arrays]:
        nodes = self._nodes[point]
        while (sibling := _sibling(runs)) in nodes:
            pair = [(runs, arrays), (sibling, nodes.pop(sibling))]
            (first, left), (second, right) = pair if runs.start < sibling.start else pair[::-1]
            runs = range(first.start, second.stop)
            arrays = summaries.merge(left, len(first), right, len(second))
        nodes[runs] = arrays
        if not self.missing[point]:
            for name, values in summaries.conclude(self._nodes.pop(point)).items():
                self._corner(name, point, values.shape)[...] = values
        return runs, arrays


def _sibling(runs: range) -> range:
    start = runs.start ^ len(runs)
    return range(start, start + len(runs))
