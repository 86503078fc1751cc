"""What tables and figures compare: each condition, or each point of its sweep, in its world."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import product
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from satisficing_rl import checks
from satisficing_rl.analysis import settings
from satisficing_rl.analysis.results import Results, settings_of
from satisficing_rl.analysis.settings import WORLD_KEYS, WorldKey, short
from satisficing_rl.analysis.statistics import last_evaluation, over_members
from satisficing_rl.analysis.summaries import EVALUATIONS, Scoring

Key = TypeVar("Key", bound=Hashable)


class Source:
    """One condition's results, with its summary worked out once.

    Attributes:
        kept: Every run's episodes, or None if only summaries were kept.
        steps: The budget, if it is one of steps.
        values: Those of each swept dimension.
        world_keys: The sweep's key for each dimension that may change the world.
    """

    def __init__(self, results: Results, name: str) -> None:
        self.name, self.summary, attrs = name, results.summary(name), results[name].attrs
        self.kept = None if attrs["summaries_only"] else results[name]
        if self.kept is not None and self.kept.sizes.get("evaluation"):
            self.summary[EVALUATIONS] = last_evaluation(over_members(self.kept[EVALUATIONS]))
        self.settings, self.runs, self.seed = settings_of(attrs), int(attrs["runs"]), attrs["seed"]
        self.steps: int | None = self.settings.get("steps")
        self.mean_returns = self.summary["mean_return"].to_numpy().mean(axis=-1)
        self.values = {dim: self.summary[dim].to_numpy().tolist() for dim in results.swept(name)}
        keys = zip(self.values, self.settings["sweep"], strict=True)  # They are in the same order.
        self.world_keys = {dim: key for dim, key in keys if key.partition(".")[0] in WORLD_KEYS}
        self._worlds: dict[tuple[int, ...], tuple[WorldKey, list[Any]]] = {}

    def world_at(self, positions: dict[str, int]) -> tuple[WorldKey, list[Any]]:
        """A point's world and its schedule. Many points share one."""
        at = {key: positions[dim] for dim, key in self.world_keys.items()}
        if (index := tuple(at.values())) not in self._worlds:
            point = settings.at_point(self.settings, at)
            world = settings.world_of(point)
            # Functions may share a name. In results from 0.2.0, only the best return shows that.
            if owner := self.summary.attrs.get("functions_of"):
                world += (("functions", f"those of {owner!r}"),)
            elif "<" in world[0][1] and "final_best_return" not in self.summary:
                best = self.summary["best_return"][positions].max().item()
                world += (("best return", short(best)),) if np.isfinite(best) else ()
            self._worlds[index] = world, point["schedule"]
        return self._worlds[index]


class Entry:
    """A condition, or the point of its sweep at `index`. `place` has its swept values."""

    def __init__(self, source: Source, index: tuple[int, ...]) -> None:
        self.source, self.index, self.condition = source, index, source.name
        self._positions = dict(zip(source.values, index, strict=True))
        self.place = {dim: source.values[dim][at] for dim, at in self._positions.items()}
        self.label = self.label_without()
        self.mean_return: float = source.mean_returns[index].item()
        self.world, self.schedule = source.world_at(self._positions)

    def label_without(self, *dims: str) -> str:
        shown = (dim for dim in self.place if dim not in dims)
        return self.condition + "".join(f", {dim} = {short(self.place[dim])}" for dim in shown)

    @cached_property
    def summary(self) -> xr.Dataset:
        return self.source.summary.isel(self._positions)

    @cached_property
    def kept(self) -> Any:
        return None if self.source.kept is None else self.source.kept.isel(self._positions)

    @cached_property
    def clocks(self) -> list[np.ndarray]:
        """For each run that was kept, the steps of its budget spent after each episode."""
        scoring = Scoring.of(np.empty(0), self.source.settings)
        return [scoring.clock(lengths) for lengths in self.kept["episode_length"].to_numpy()]


def entries(
    results: Results,
    conditions: str | Sequence[str] | None = None,
    at: Mapping[str, Any] | None = None,
) -> list[Entry]:
    """The chosen conditions, point by point. `at` narrows swept dimensions to some values."""
    names = checks.some_of("condition", results if conditions is None else conditions, results)
    if not names:
        raise ValueError("Choose at least one condition")
    at = at or {}
    checks.some_of("swept dimension", at, {dim: 0 for name in names for dim in results.swept(name)})
    found = []
    for name in names:
        source = Source(results, name)
        positions = [_chosen(source, dim, at) for dim in source.values]
        found += [Entry(source, index) for index in product(*positions)]
    return found


def grouped(found: Iterable[Entry], key: Callable[[Entry], Key]) -> dict[Key, list[Entry]]:
    groups: dict[Key, list[Entry]] = {}
    for each in found:
        groups.setdefault(key(each), []).append(each)
    return groups


def by_world(found: Iterable[Entry]) -> dict[WorldKey, list[Entry]]:
    return grouped(found, lambda each: each.world)


def rivals(found: list[Entry]) -> list[tuple[str, dict[Entry, str]]]:
    """Each world's title, and its entries with their labels there."""
    worlds = by_world(found)
    return list(zip(settings.titles(list(worlds)), map(_labels, worlds.values()), strict=True))


def _labels(found: list[Entry]) -> dict[Entry, str]:
    """Labels without the swept dimensions that only say which world these are in."""
    values = Counter(dim for dim, _ in {pair for each in found for pair in each.place.items()})
    hidden = {
        dim
        for each in found
        for dim, key in each.source.world_keys.items()
        if values[dim] == 1 and ("env_kwargs" in key or not key.startswith(("members", "schedule")))
    }
    return {each: each.label_without(*hidden) for each in found}


def ranked(found: Iterable[Entry]) -> list[Entry]:
    """The entries of one world, from the highest mean return down."""
    return sorted(found, key=lambda each: np.nan_to_num(-each.mean_return, nan=np.inf))


def best_entries(found: list[Entry], most: int) -> list[Entry]:
    """At most so many, in their own order.

    Every condition's best point in a world comes before any second best, and the worlds take
    turns, so no return is ever weighed against one from another world.
    """
    turn = {}
    for alike in by_world(found).values():
        taken: Counter[str] = Counter()
        for rank, each in enumerate(ranked(alike)):
            turn[each] = taken[each.condition], rank
            taken[each.condition] += 1
    chosen = set(sorted(found, key=turn.__getitem__)[:most])
    return [each for each in found if each in chosen]


def _chosen(source: Source, dim: str, at: Mapping[str, Any]) -> Sequence[int]:
    offered = source.values[dim]
    if dim not in at:
        return range(len(offered))
    if not (wanted := np.ravel(at[dim]).tolist()):
        raise ValueError(f"Choose at least one value of {dim}")
    if missing := [value for value in wanted if value not in offered]:
        raise ValueError(f"{source.name!r} has no {dim} of {missing[0]!r}. It has {offered}")
    return [offered.index(value) for value in wanted]
