"""An experiment checked from end to end, and laid out on its sweeps, before any work starts."""

import itertools
import json
import math
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from satisficing_rl import checks
from satisficing_rl.analysis.settings import replaced
from satisficing_rl.analysis.summaries import EXTRA_SCORES, SCORES
from satisficing_rl.exchanges.topology import as_graph
from satisficing_rl.experiments import registry, spec
from satisficing_rl.experiments.point import Point
from satisficing_rl.experiments.recipes import Worlds, namesakes
from satisficing_rl.experiments.spec import Settings, key_path, located, plain
from satisficing_rl.experiments.variables import Layout
from satisficing_rl.store.folder import Description

_DIMS = ("condition", "run", "member", "episode", "step", "evaluation")
_RESERVED = (*_DIMS, "best_return", *SCORES, *EXTRA_SCORES)
MAX_POINTS = 10_000
_SETTINGS = ("size", "agent", "exchange", "env", "max_episode_steps", "bins")
_PREFIXES = {"params": "agent", "exchange_params": "exchange", "env_kwargs": "env"}
_SECTIONS = (*_PREFIXES, "reset_options", "members", "schedule")


@dataclass(frozen=True, eq=False)
class Condition(Description):
    """A condition, ready to run. `layout` has room for each variable of its largest point.

    `functions_of` is what `namesakes` gives for it.
    """

    points: list[Point]
    swept: dict[str, NDArray[Any]]
    layout: dict[str, Layout]
    functions_of: str | None

    @property
    def episodes(self) -> int:
        """Under a budget of steps, a guess."""
        return self.layout["episode_return"].shape[-1]

    @property
    def grid_shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.swept.values()))


def plan(source: spec.Source) -> list[Condition]:
    """Lay out every condition, or raise a ValueError that names the first mistake."""
    return lay_out(*spec.read_experiment(source))


def lay_out(given: dict[str, Settings], file: Path | None) -> list[Condition]:
    worlds, owners = Worlds(file), {} if file else namesakes(given)
    conditions = [_condition(name, own, worlds, owners.get(name)) for name, own in given.items()]
    _check_record(given, conditions)
    return conditions


def _condition(name: str, given: Settings, worlds: Worlds, functions_of: str | None) -> Condition:
    points: list[Point] = []
    given = _with_graphs_read(given)
    for label, settings in _grid(name, given):
        point = Point(key_path("conditions", name), label, settings, worlds, len(points))
        for taken in point.layout.keys() & _RESERVED:
            raise ValueError(f"{point.where}: cannot record {taken}, which results use themselves")
        points.append(point)
    if (moves := any(it.moves for it in points)) or any(it.is_drawn for it in points):
        for point in points:
            point.record_best_return(by_episode=moves)
    variables = dict.fromkeys(variable for point in points for variable in point.layout)
    layout = {variable: _widest(variable, points) for variable in variables}
    dims = {dim for each in layout.values() for dim in each.dims}
    swept = _coordinates(given.sweep, {*_RESERVED, *layout, *dims})
    record = list(dict.fromkeys(each for point in points for each in point.record))
    settings = plain(_with_defaults(given.as_table()) | {"record": record})
    parts = [point.fingerprint for point in points]
    fingerprint = spec.digest([settings | {"runs": None}, [*swept], parts])
    described = name, settings, fingerprint, given.runs, given.summaries_only
    return Condition(*described, points, swept, layout, functions_of)


def _with_graphs_read(given: Settings) -> Settings:
    """Turn networkx graphs and sparse or labelled matrices into networks, to describe them."""

    def read(key: str, value: Any) -> Any:
        is_object = type(value).__module__.startswith(("networkx.", "scipy.", "pandas", "xarray"))
        with located(key):
            return as_graph(value) if is_object and key.rpartition(".")[2] == "graph" else value

    params = {key: read(key, value) for key, value in given.exchange_params.items()}
    sweep = {
        key: [read(key, each) for each in values] if isinstance(values, list) else values
        for key, values in given.sweep.items()
    }
    return given.model_copy(update={"exchange_params": params, "sweep": sweep})


def _widest(variable: str, points: list[Point]) -> Layout:
    """A layout with room for the variable at every point of a sweep."""
    layouts = [point.layout[variable] for point in points if variable in point.layout]
    if len(kinds := {each.dims for each in layouts}) > 1:
        raise ValueError(
            f"{points[0].where}: the sweep changes the dimensions of {variable}, between "
            f"{' and '.join(map(str, sorted(kinds)))}. Make these separate conditions"
        )
    shapes, dtype = {each.shape for each in layouts}, np.result_type(*(it.dtype for it in layouts))
    if dtype.kind in "iu" and (len(shapes) > 1 or len(layouts) < len(points)):
        dtype = np.dtype(float)  # Gaps are NaN rather than 0, so that a plain mean is right.
    return Layout(layouts[0].dims, tuple(map(max, zip(*shapes, strict=True))), dtype)


def _with_defaults(condition: dict[str, Any]) -> dict[str, Any]:
    """Spell out the parameters of the condition's agent and exchange, unless they are swept."""
    sweep = condition["sweep"]
    for key, table in (("agent", "params"), ("exchange", "exchange_params")):
        with located(key):
            if key not in sweep and (factory := registry.look_up(key, condition[key])):
                params = registry.checked_params(factory, {}) | condition[table]
                condition[table] = {k: params[k] for k in params if f"{table}.{k}" not in sweep}
    return condition


def _check_record(given: dict[str, Settings], conditions: list[Condition]) -> None:
    """A shared `record` may name what only some conditions have, but not what none has."""
    asked = {name: settings.record or () for name, settings in given.items()}
    for name, variables in asked.items():
        for variable in variables:
            points = (p for each in conditions if variable in asked[each.name] for p in each.points)
            with located(key_path("conditions", name, "record")):
                checks.one_of("variable", variable, {n: 0 for p in points for n in p.recordable})


def _grid(name: str, condition: Settings) -> Iterator[tuple[str, Settings]]:
    """Yield each point's label, and the condition with its values put in."""
    with located(key_path("conditions", name, "sweep")):
        for key, values in (sweep := condition.sweep).items():
            _check_axis(key, values)
        if (count := math.prod(map(len, sweep.values()))) > MAX_POINTS:
            raise ValueError(f"{count:,} points is over the limit of {MAX_POINTS:,}. Sweep fewer")
    for values in itertools.product(*sweep.values()):
        chosen = dict(zip(sweep, values, strict=True))
        point = condition.as_table()
        for key, value in chosen.items():
            with located(key_path("conditions", name, "sweep", key)):
                point = replaced(point, key.split("."), value)
        label = ", ".join(f"{key} = {_label(value)}" for key, value in chosen.items())
        yield label, spec.validated(Settings, point, "conditions", name)


def _coordinates(sweep: dict[str, list[Any]], taken: Collection[str]) -> dict[str, NDArray[Any]]:
    """Name each swept dimension by its key's last word, or at more length if that is taken."""
    last_words = [key.rpartition(".")[2] for key in sweep]
    named = {}
    for (key, values), word in zip(sweep.items(), last_words, strict=True):
        if key != word and (word in (*taken, *_SETTINGS) or last_words.count(word) > 1):
            word = "_".join(_PREFIXES.get(part, part) for part in key.split("."))
        numeric = all(isinstance(value, Real) and not isinstance(value, bool) for value in values)
        named[word] = np.array(plain(values) if numeric else list(map(_label, values)))
    return named


def _check_axis(key: str, values: Any) -> None:
    first, *rest = key.split(".")
    if key in ("seed", "params.seed"):
        raise ValueError("Cannot sweep the seed: every run has its own already. Raise runs instead")
    if not rest and first not in _SETTINGS:
        sections = [f"{section}.{first}" for section in _PREFIXES]
        raise ValueError(
            f"Cannot sweep {key!r}. Sweep one of {', '.join(_SETTINGS)}, "
            f"or a parameter with its table: {', '.join(sections)}"
        )
    if rest:
        checks.one_of("table", first, _SECTIONS)
    if not isinstance(values, list) or not values:
        raise ValueError(f"{key} must be a list of one or more values, not {values!r}")
    labels = Counter(value if isinstance(value, Real) else _label(value) for value in values)
    for label in (label for label, count in labels.items() if count > 1):
        raise ValueError(f"{key} has the value {label} twice")


def _label(value: Any) -> str:
    described = plain(value)
    if isinstance(described, dict) and isinstance(described.get("generator"), str):
        arguments = (f"{name}={each}" for name, each in described.items() if name != "generator")
        return f"{described['generator']}({', '.join(arguments)})"
    if isinstance(described, dict) and list(described) == ["path"]:
        return str(described["path"])
    return described if isinstance(described, str) else json.dumps(described, ensure_ascii=False)
