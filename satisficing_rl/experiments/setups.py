"""From one point of a condition to the members, exchange and schedule of its simulation."""

import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import gymnasium as gym

from satisficing_rl import __version__, checks
from satisficing_rl.envs import catalog, maps, solver
from satisficing_rl.envs.tabular import table_of
from satisficing_rl.experiments import registry
from satisficing_rl.experiments.identity import digest, world_digest
from satisficing_rl.experiments.machine import free_memory, in_units
from satisficing_rl.experiments.schedule import Join, Leave, Recipe
from satisficing_rl.experiments.simulation import Simulation
from satisficing_rl.experiments.spec import MAX_GROUP_SIZE, Condition, located
from satisficing_rl.social.hierarchy import Hierarchy

CACHED_SIMULATIONS = 4
TABLE_COPIES = 2
"""How many copies of a group's tables a simulation holds, and how many more each run makes."""

_LARGE_GROUP = 16
_MAKE_OPTIONS = ("max_episode_steps", "disable_env_checker")


@dataclass(frozen=True)
class Setup:
    """What a worker in any process needs to build a simulation."""

    members: list[Recipe] = field(compare=False)
    make_exchange: Callable[[], Any] | None = field(compare=False)
    schedule: list[Join | Leave] = field(compare=False)
    max_episode_steps: int | None = field(compare=False)
    version: str = __version__
    token: int = field(default_factory=lambda: uuid4().int)


@lru_cache(maxsize=CACHED_SIMULATIONS)
def simulation_of(setup: Setup) -> Simulation:
    """Build a simulation once for all its chunks, without keeping a whole sweep's worlds."""
    if setup.version != __version__:
        raise ValueError(
            f"A worker has satisficing-rl {__version__}, but the experiment was started with "
            f"{setup.version}. Install the same release on every machine"
        )
    return Simulation(setup.members, setup.make_exchange, setup.schedule, setup.max_episode_steps)


@dataclass(frozen=True)
class Place:
    """One member's environment."""

    make_env: Callable[[], gym.Env[Any, Any]]
    best_return: float
    fingerprint: str


class Builder:
    """Builds the setups of one experiment, making and solving each distinct world once."""

    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._places: dict[tuple[Any, ...], Place] = {}

    def build(self, where: str, point: Condition) -> tuple[Setup, list[float], str]:
        """Return the setup, each member's best return, and a hash of its worlds and code."""
        if point["env"] is None:
            raise ValueError(f'{where}: env is missing. Add, say, env = "SuboptimaWorld-v0"')
        if point["members"] and point["size"] != 1:
            raise ValueError(f"{where}: give size or members, not both")
        tables = {f"{where}.members.{n}": member for n, member in enumerate(point["members"])}
        founders = [
            self._member(where, key, member, point)
            for key, member in (tables or {where: {"count": point["size"]}}).items()
        ]
        schedule, newcomers = self._schedule(where, point)
        everyone = founders + newcomers
        _check_size(where, [(recipe, count) for recipe, _, count in everyone])
        if point["params"] and not any(map(partial(_inherits, point), _member_tables(point))):
            raise ValueError(f"{where}.params would be ignored: no member is a {point['agent']}")

        _check_sweep_is_heeded(where, point)

        make_exchange = _exchange(where, point)
        members = [recipe for recipe, _, count in founders for _ in range(count)]
        setup = Setup(members, make_exchange, schedule, point["max_episode_steps"])
        best = [place.best_return for _, place, count in everyone for _ in range(count)]
        parts = [(recipe.agent, recipe.params, place.fingerprint) for recipe, place, _ in everyone]
        return setup, best, digest([make_exchange, parts])

    def _member(
        self, where: str, key: str, member: dict[str, Any], point: Condition
    ) -> tuple[Recipe, Place, int]:
        if (agent := member.get("agent", point["agent"])) is None:
            raise ValueError(f'{key}: agent is missing. Add, say, agent = "grc"')
        with located(f"{key if 'agent' in member else where}.agent"):
            factory = registry.agent_class(agent)
        inherited = point["params"] if _inherits(point, member) else {}
        for table, params in ((where, inherited), (key, member.get("params", {}))):
            with located(f"{table}.params"):
                registry.check_names(factory, params)
        with located(f"{where}.env"):
            env = point["env"]
            if not callable(env):
                env = registry.env_spec(env, may_import=self._file is None)
        with located(f"{key if 'env_kwargs' in member else where}.env_kwargs"):
            arguments = point["env_kwargs"] | member.get("env_kwargs", {})
            place = self._place(env, arguments, point["max_episode_steps"])
        params = registry.given_defaults(factory) | inherited | member.get("params", {})
        return Recipe(factory, params, place.make_env), place, member.get("count", 1)

    def _schedule(
        self, where: str, point: Condition
    ) -> tuple[list[Join | Leave], list[tuple[Recipe, Place, int]]]:
        for position, event in enumerate(point["schedule"]):
            with located(f"{where}.schedule.{position}"):
                _check_event(event)
        schedule: list[Join | Leave] = []
        newcomers = []
        for position, event in sorted(enumerate(point["schedule"]), key=lambda e: e[1]["episode"]):
            if "leave" in event:
                schedule.append(Leave(event["episode"], event["leave"]))
            else:
                key = f"{where}.schedule.{position}.join"
                newcomers.append(self._member(where, key, event["join"], point))
                recipe, _, count = newcomers[-1]
                schedule += [Join(event["episode"], recipe)] * count
        return schedule, newcomers

    def _place(self, env: Any, arguments: dict[str, Any], limit: int | None) -> Place:
        # By identity, since values need not be hashable. The experiment keeps them all alive.
        key = id(env), limit, *((name, id(value)) for name, value in arguments.items())
        if key not in self._places:
            make_env = self._env_maker(env, arguments, limit)
            made = make_env()
            if not isinstance(made, gym.Env):
                raise TypeError(f"env must return a Gymnasium environment, not {made!r}")
            with made:
                table = table_of(made)
                code = env if callable(env) else registry.env_class(env)
                fingerprint = digest([code, world_digest(table[0]) if table else arguments])
                limited = gym.wrappers.TimeLimit(made, limit) if limit else made
                self._places[key] = Place(make_env, _best_return(limited), fingerprint)
        return self._places[key]

    def _env_maker(
        self, env: Any, arguments: dict[str, Any], limit: int | None
    ) -> Callable[[], gym.Env[Any, Any]]:
        if callable(env):
            return partial(env, **arguments)
        factory = registry.env_class(env)
        registry.check_names(
            factory, arguments, also=[*inspect.signature(factory).parameters, *_MAKE_OPTIONS]
        )
        if factory is catalog.GridWorld and arguments.get("path") is not None:
            arguments = self._with_world_file(arguments)
        if limit is not None and "max_episode_steps" in arguments:
            raise ValueError("give max_episode_steps here or beside env, not both")
        arguments = {"max_episode_steps": limit, **arguments}
        return registry.env_maker(env, arguments)

    def _with_world_file(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Read the file once, so that workers need no copy and an edit cannot alter a live job."""
        path = (self._file.parent if self._file else Path()) / arguments["path"]
        gym.make("GridWorld-v0", **(arguments | {"path": path})).close()
        given = {key: value for key, value in arguments.items() if value is not None}
        in_file = maps.read_world_file(path, registry.defaults(catalog.GridWorld))
        return in_file | given | {"path": None}


def _check_size(where: str, kinds: list[tuple[Recipe, int]]) -> None:
    """Refuse a group that is too large to build, from the size of one member of each kind."""
    if (size := sum(count for _, count in kinds)) > MAX_GROUP_SIZE:
        raise ValueError(f"{where}: {size:,} members is over the limit of {MAX_GROUP_SIZE:,}")
    if size < _LARGE_GROUP:
        return
    with located(where):
        tables = sum(Simulation([recipe]).state_bytes * count for recipe, count in kinds)
    if (needed := 2 * TABLE_COPIES * tables) > (free := free_memory()):
        raise MemoryError(
            f"{where}: {size:,} members need {in_units(needed)} of memory for their tables, and "
            f"{in_units(free)} is free. Use fewer members or a smaller world."
        )


def _check_sweep_is_heeded(where: str, point: Condition) -> None:
    """Refuse a sweep whose points would be the same experiment under different labels."""
    for key in point["sweep"]:
        table, _, name = key.partition(".")
        if table not in ("params", "env_kwargs"):
            continue
        members = _member_tables(point)
        heirs = members if table == "env_kwargs" else filter(partial(_inherits, point), members)
        if all(name in member.get(table, {}) for member in heirs):
            raise ValueError(f"{where}: the sweep of {key} would be ignored: each member sets it")
        ranked = (
            point["exchange"] in (Hierarchy, Hierarchy.name) and "exchange" not in point["sweep"]
        )
        if key == "params.gamma" and ranked:
            raise ValueError(f"{where}: the sweep of {key} would be ignored: the hierarchy sets it")


def _member_tables(point: Condition) -> list[dict[str, Any]]:
    joining = [event["join"] for event in point["schedule"] if "join" in event]
    return (point["members"] or [{}]) + joining


def _inherits(point: Condition, member: dict[str, Any]) -> bool:
    """Whether the condition's params are meant for this member."""
    return point["agent"] in (None, member.get("agent", point["agent"]))


def _exchange(where: str, point: Condition) -> Callable[[], Any] | None:
    with located(f"{where}.exchange"):
        factory = registry.exchange_class(point["exchange"])
    with located(f"{where}.exchange_params"):
        if factory is None:
            if point["exchange_params"]:
                raise ValueError('there is no exchange. Add, say, exchange = "record"')
            return None
        registry.check_names(factory, point["exchange_params"])
    return partial(factory, **(registry.given_defaults(factory) | point["exchange_params"]))


def _check_event(event: dict[str, Any]) -> None:
    if "episode" not in event or ("leave" in event) == ("join" in event):
        raise ValueError("an event needs an episode, and either leave or join")
    if not isinstance(event.get("leave", ""), str):
        checks.whole_number("leave", event["leave"])


def _best_return(env: gym.Env[Any, Any]) -> float:
    try:
        return solver.best_return(env)
    except ValueError:  # Its table is unknown, or its return is unbounded.
        return math.nan
