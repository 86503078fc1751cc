"""Gather a condition's chunks, in any order, into its results."""

import json
import math
from collections import defaultdict
from typing import Any

import numpy as np
from rich.filesize import decimal

from satisficing_rl.analysis import summaries
from satisficing_rl.analysis.results import Variables, assemble, merged_versions
from satisficing_rl.experiments.capacity import free_memory
from satisficing_rl.experiments.plan import Condition
from satisficing_rl.experiments.point import Point
from satisficing_rl.experiments.runs import Chunk, Outcome
from satisficing_rl.store.files import FORMAT, FORMAT_VERSION, Arrays, Versions, to_json
from satisficing_rl.store.folder import Store

_WORTH_CHECKING = 2**26


class Collector:
    """It starts from whatever the folder holds, and keeps the other runs there as they arrive.

    Attributes:
        gaps: The runs that the folder did not hold.
        results: The condition's `Dataset`, once it is finished.
    """

    def __init__(self, condition: Condition, folder: Store | None = None) -> None:
        self.condition, self._folder = condition, folder
        self.gaps: list[tuple[Point, range]] = []
        self._missing = dict.fromkeys(condition.points, condition.runs)
        self._index = dict(zip(condition.points, np.ndindex(condition.grid_shape), strict=True))
        self._versions: Versions = {}
        self._variables: Variables = {}
        # Summaries keep about log₂(runs) nodes of each unfinished point, and the others' summary.
        self._nodes: dict[Point, dict[range, Arrays]] = defaultdict(dict)
        self._summaries = [{"best_return": point.scoring.best} for point in condition.points]
        self.results: Any = folder.finished_results(condition) if folder else None
        if self.results is None or self.results.attrs["runs"] < condition.runs:
            earlier, self.results = self.results, None
            self._restore(None if condition.summaries_only else earlier)

    def add(self, chunk: Chunk, outcome: Outcome) -> None:
        runs, arrays, merged = self._take(chunk.point, chunk.runs, outcome.arrays, outcome.versions)
        if folder := self._folder:
            folder.note(outcome.opened)
            folder.save_chunk(self.condition, chunk.point.number, runs, arrays, self._versions)
            folder.remove_chunks(self.condition, chunk.point.number, merged)
        self.close_if_finished()

    def close_if_finished(self) -> None:
        if any(self._missing.values()):
            return
        condition, settings = self.condition, self.condition.settings
        attributes = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "condition": condition.name,
            "experiment": to_json({"conditions": {condition.name: settings}}),
            "fingerprint": condition.fingerprint,
            "versions": json.dumps(self._versions),
            "swept": json.dumps(list(condition.swept)),
            "seed": settings["seed"],
            "runs": condition.runs,
            "summaries_only": int(condition.summaries_only),
            "final_episodes": summaries.final_episodes(settings["episodes"] or 0),
        }
        if condition.functions_of:
            attributes["functions_of"] = condition.functions_of
        dims = {name: each.dims for name, each in condition.layout.items()}
        kept = {} if condition.summaries_only else {name: self._variables[name] for name in dims}
        self.results = assemble(kept, self._summaries, dims, condition.swept, attributes)
        if self._folder:
            self._folder.save_results(condition, self.results)

    def _restore(self, earlier: Any) -> None:
        condition, points = self.condition, self.condition.points
        ends = [0 if earlier is None else earlier.attrs["runs"]] * len(points)
        for point in () if earlier is None else points:
            arrays = {name: earlier[name].data[self._index[point]] for name in condition.layout}
            self._take(point, range(ends[0]), arrays, json.loads(earlier.attrs["versions"]))
        chunks = self._folder.chunks(condition) if self._folder else ()
        for number, runs, arrays, versions in chunks:
            if runs.start >= ends[number]:
                self._take(points[number], runs, arrays, versions)
                self.gaps.append((points[number], range(ends[number], runs.start)))
                ends[number] = runs.stop
        self.gaps += [(point, range(ends[point.number], condition.runs)) for point in points]

    def _take(self, point: Point, runs: range, arrays: Arrays, versions: Versions) -> Any:
        """Gives the runs and arrays of the chunk to store, and the earlier ones merged into it."""
        self._missing[point] -= len(runs)
        self._versions = merged_versions([self._versions, versions])
        if self.condition.summaries_only:
            return self._merge(point, runs, arrays)
        rows: Any = *self._index[point], slice(runs.start, runs.stop)
        for name, values in arrays.items():
            view = self._with_room(name, values.shape[-1])[*rows, *map(slice, values.shape[1:])]
            view[...] = values
            if name == "episode_length" and view.dtype.kind == "f":
                view[view == 0] = np.nan
        return runs, arrays, []

    def _merge(self, point: Point, runs: range, node: Arrays) -> Any:
        nodes, size, merged = self._nodes[point], len(runs), []
        while (sibling := range(runs.start ^ size, (runs.start ^ size) + size)) in nodes:
            pair = nodes.pop(sibling), node
            left, right = pair if sibling.start < runs.start else pair[::-1]
            node, size = summaries.merge(left, size, right, size), 2 * size
            runs = range(min(runs.start, sibling.start), max(runs.stop, sibling.stop))
            merged.append(sibling)
        nodes[runs] = node
        if not self._missing[point]:
            self._summaries[point.number] |= summaries.conclude(self._nodes.pop(point))
        return runs, node, merged

    def _with_room(self, name: str, length: int) -> np.ndarray:
        """A variable over all points and runs. Under a budget of steps, it grows as runs need."""
        condition, (dims, shape, dtype) = self.condition, self.condition.layout[name]
        is_open = condition.settings["steps"] and dims[-1:] in (("episode",), ("evaluation",))
        if name not in self._variables:
            shape = (*shape[:-1], 0) if is_open else shape
            values = np.zeros((*condition.grid_shape, condition.runs, *shape), dtype)
            layouts = {point.layout.get(name) for point in condition.points}
            if len(layouts) > 1 and dtype.kind == "f":
                values.fill(np.nan)
            self._variables[name] = (*condition.swept, "run", *dims), values
        labels, values = self._variables[name]
        if is_open and length > values.shape[-1]:
            needed = math.prod(shape := (*values.shape[:-1], length)) * values.itemsize
            if needed > _WORTH_CHECKING and needed > (free := free_memory()):
                raise MemoryError(
                    f"A run of {condition.name!r} has {length:,} episodes, so the results need "
                    f"{decimal(needed)} more memory, and {decimal(free)} is free. "
                    "Set summaries_only = true"
                )
            self._variables[name] = labels, summaries.padded(values, shape, dtype)
        return self._variables[name][1]
