"""What tables and figures compare: each condition, or each point of its sweep, in its world."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple, TypeVar

import numpy as np
import xarray as xr

from satisficing_rl import checks
from satisficing_rl.analysis import settings
from satisficing_rl.analysis.results import Results, settings_of
from satisficing_rl.analysis.settings import Setting, WorldKey
from satisficing_rl.analysis.statistics import last_evaluation, over_members
from satisficing_rl.analysis.summaries import EVALUATIONS, Scoring

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


class Source:
    """One condition's results, with its summary worked out once.

    Attributes:
        kept: Every run's episodes, or None if only summaries were kept.
        steps: The budget, if it is one of steps.
    """

    def __init__(self, results: Results, name: str) -> None:
        self.name, self.swept, self.summary = name, results.swept(name), results.summary(name)
        self.kept = None if results[name].attrs["summaries_only"] else results[name]
        if self.kept is not None and self.kept.sizes.get("evaluation"):
            self.summary[EVALUATIONS] = last_evaluation(over_members(self.kept[EVALUATIONS]))
        self.settings = settings_of(results[name])
        self.steps: int | None = self.settings.get("steps")
        self.runs = int(results[name].attrs["runs"])
        self.mean_returns = self.summary["mean_return"].to_numpy().mean(axis=-1)
        self.values = {dim: self.summary[dim].to_numpy().tolist() for dim in self.swept}
        # The dimensions are in the order of the sweep's keys.
        self.world_keys = {
            dim: key
            for dim, key in zip(self.swept, self.settings["sweep"], strict=True)
            if settings.may_change_world(key)
        }
        self._worlds: dict[tuple[int, ...], tuple[dict[str, Any], WorldKey]] = {}

    def world_at(self, index: tuple[int, ...]) -> tuple[dict[str, Any], WorldKey]:
        """The settings that bear on a point's world, and that world. Many points share one."""
        at = {key: index[self.swept.index(dim)] for dim, key in self.world_keys.items()}
        if (positions := tuple(at.values())) not in self._worlds:
            chosen = {key: self.settings["sweep"][key][position] for key, position in at.items()}
            point = settings.at_point(self.settings, chosen)
            world = settings.world_of(point)
            # Results name a function but do not hold it, and every lambda has the same name.
            if "<" in world[0].value and "final_best_return" not in self.summary:
                best = np.fmax.reduce(self.summary["best_return"].to_numpy()[index]).item()
                world += (
                    (Setting("best return", settings.short(best)),) if np.isfinite(best) else ()
                )
            self._worlds[positions] = point, world
        return self._worlds[positions]


@dataclass(frozen=True, eq=False)
class Entry:
    """A condition, or the point of its sweep at `index`."""

    source: Source
    index: tuple[int, ...]

    @property
    def condition(self) -> str:
        return self.source.name

    @cached_property
    def place(self) -> dict[str, Any]:
        return {dim: self.source.values[dim][at] for dim, at in self._positions.items()}

    @property
    def label(self) -> str:
        return self.label_without()

    def label_without(self, *dims: str) -> str:
        swept = [
            f"{dim} = {settings.short(value)}"
            for dim, value in self.place.items()
            if dim not in dims
        ]
        return ", ".join([self.condition, *swept])

    @cached_property
    def summary(self) -> xr.Dataset:
        return self.source.summary.isel(self._positions)

    @cached_property
    def kept(self) -> xr.Dataset | None:
        return None if self.source.kept is None else self.source.kept.isel(self._positions)

    @cached_property
    def clocks(self) -> list[np.ndarray]:
        """For each run that was kept, the steps of its budget spent after each episode."""
        scoring = Scoring.of(np.empty(0), self.source.settings)
        return (
            [] if self.kept is None else [*map(scoring.clock, self.kept["episode_length"].values)]
        )

    @property
    def mean_return(self) -> float:
        return self.source.mean_returns[self.index].item()

    @property
    def world_settings(self) -> dict[str, Any]:
        return self.source.world_at(self.index)[0]

    @cached_property
    def world(self) -> WorldKey:
        return self.source.world_at(self.index)[1]

    @property
    def _positions(self) -> dict[str, int]:
        return dict(zip(self.source.swept, self.index, strict=True))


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
        positions = [_chosen(source, dim, at) for dim in source.swept]
        found += [Entry(source, index) for index in product(*positions)]
    return found


def grouped(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def by_world(found: Iterable[Entry]) -> dict[WorldKey, list[Entry]]:
    return grouped(found, lambda each: each.world)


class Rivals(NamedTuple):
    """The entries of one world, with their labels there."""

    title: str
    labels: dict[Entry, str]


def rivals(found: list[Entry]) -> list[Rivals]:
    worlds = by_world(found)
    titles = settings.titles(list(worlds))
    return [Rivals(titles[world], _labels(each)) for world, each in worlds.items()]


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
