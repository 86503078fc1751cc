"""An experiment checked from end to end and laid out, before any work starts."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satisficing_rl import checks
from satisficing_rl.experiments import registry, sweeps
from satisficing_rl.experiments.identity import digest, plain
from satisficing_rl.experiments.setups import Builder, Setup, simulation_of
from satisficing_rl.experiments.simulation import Layout
from satisficing_rl.experiments.spec import Condition, Source, key_path, located, read_experiment
from satisficing_rl.experiments.summaries import CURVES, SCORES

_RESERVED = ("condition", "run", "member", "episode", "best_return", *SCORES)


@dataclass(frozen=True, eq=False)
class Point:
    """One setting of a condition's sweep, or the whole of a condition that has none."""

    number: int
    index: tuple[int, ...]
    where: str
    setup: Setup
    compiled: bool
    record: tuple[str, ...]
    layout: dict[str, Layout]
    state_bytes: int
    best_return: NDArray[np.float64]
    fingerprint: str

    @property
    def run_bytes(self) -> int:
        """The size of what one run records."""
        return sum(map(layout_bytes, self.layout.values()))

    @property
    def effort(self) -> int:
        """Episodes times members: a first guess at the cost of a run."""
        return math.prod(self.layout["episode_return"].shape)


@dataclass(frozen=True, eq=False)
class Job:
    """A condition, ready to run. `layout` has room for each variable of its largest point."""

    name: str
    settings: dict[str, Any]
    points: list[Point]
    swept: dict[str, NDArray[Any]]
    layout: dict[str, Layout]
    runs: int
    episodes: int
    seed: int
    summaries_only: bool

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that the results depend on, but for the number of runs."""
        points = [point.fingerprint for point in self.points]
        return digest([self.settings | {"runs": None}, list(self.swept), points])

    @property
    def grid_shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.swept.values()))


def plan(source: Source) -> list[Job]:
    """Lay out every condition, or raise a ValueError that names the first mistake."""
    experiment = read_experiment(source)
    builder = Builder(experiment.file)
    offered: dict[str, dict[str, None]] = {}
    jobs = []
    for name, condition in experiment.conditions.items():
        offered[name] = {}
        points = [
            _point(builder, name, number, *each, offered[name])
            for number, each in enumerate(sweeps.grid(name, condition))
        ]
        jobs.append(_job(name, condition, points))
    _check_records(experiment.conditions, offered)
    return jobs


def layout_bytes(layout: Layout) -> int:
    return math.prod(layout.shape) * np.dtype(layout.dtype).itemsize


def _point(
    builder: Builder,
    name: str,
    number: int,
    index: tuple[int, ...],
    label: str,
    settings: Condition,
    offered: dict[str, None],
) -> Point:
    """Build a point, and add what it could record to `offered`."""
    condition = key_path("conditions", name)
    where = f"{condition} (at {label})" if label else condition
    setup, best, fingerprint = builder.build(condition, settings)
    with located(where):
        simulation = simulation_of(setup)
        offered |= dict.fromkeys(simulation.recordable)
        if settings["summaries_only"]:
            wanted = {*CURVES, *(settings["record"] or ())}
        elif settings["record"] is None:
            wanted = set(simulation.default_record)
        else:
            wanted = {"episode_return", *settings["record"]}
        record = tuple(each for each in simulation.recordable if each in wanted)
        layout = simulation.layout(settings["episodes"], record)
        if taken := [variable for variable in layout if variable in _RESERVED]:
            raise ValueError(f"cannot record {taken[0]}, a name that results use for their own")
    # The members of one body share a single row.
    best_return = np.array(best[: layout["episode_return"].shape[0]])
    compiled, state_bytes = simulation.compiled, simulation.state_bytes
    return Point(
        number, index, where, setup, compiled, record, layout, state_bytes, best_return, fingerprint
    )


def _job(name: str, condition: Condition, points: list[Point]) -> Job:
    variables = dict.fromkeys(variable for point in points for variable in point.layout)
    layout = {variable: _widest(variable, points) for variable in variables}
    dims = {dim for each in layout.values() for dim in each.dims}
    swept = sweeps.coordinates(condition["sweep"], {*_RESERVED, *layout, *dims})
    record = list(dict.fromkeys(each for point in points for each in point.record))
    settings = plain(_with_defaults(condition) | {"record": record})
    numbers = (condition[key] for key in ("runs", "episodes", "seed", "summaries_only"))
    return Job(name, settings, points, swept, layout, *numbers)


def _widest(variable: str, points: list[Point]) -> Layout:
    """A layout with room for the variable at every point of a sweep."""
    layouts = [point.layout[variable] for point in points if variable in point.layout]
    if len(kinds := {each.dims for each in layouts}) > 1:
        raise ValueError(
            f"{points[0].where}: the sweep changes the dimensions of {variable}, between "
            f"{' and '.join(map(str, sorted(kinds)))}. Make these separate conditions"
        )
    shapes = {each.shape for each in layouts}
    gaps = len(shapes) > 1 or len(layouts) < len(points)
    gaps |= variable == "episode_length" and any(point.setup.schedule for point in points)
    # Gaps are NaN rather than 0, so that a plain mean is right.
    dtype = np.dtype(layouts[0].dtype)
    dtype = np.dtype(np.float64) if gaps and dtype.kind in "iu" else dtype
    return Layout(layouts[0].dims, tuple(map(max, zip(*shapes, strict=True))), dtype)


def _with_defaults(condition: Condition) -> Condition:
    """Spell out the parameters of the condition's agent and exchange, unless they are swept."""
    sweep, filled = condition["sweep"], dict(condition)
    for key, table, look_up in (
        ("agent", "params", registry.agent_class),
        ("exchange", "exchange_params", registry.exchange_class),
    ):
        if key not in sweep and condition[key] is not None:
            with located(key):
                factory = look_up(condition[key])
            params = (registry.given_defaults(factory) if factory else {}) | condition[table]
            filled[table] = {
                name: params[name] for name in params if f"{table}.{name}" not in sweep
            }
    return filled


def _check_records(conditions: dict[str, Condition], offered: dict[str, dict[str, None]]) -> None:
    """A shared `record` may name what only some conditions have, but not what none has."""
    for name, condition in conditions.items():
        for variable in condition["record"] or ():
            asking = [each for each in conditions if variable in (conditions[each]["record"] or ())]
            with located(key_path("conditions", name, "record")):
                valid = {each: None for other in asking for each in offered[other]}
                checks.one_of("variable", variable, valid)
