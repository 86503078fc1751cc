"""Which world a condition plays in, read from the settings that are stored with its results."""

import inspect
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

import gymnasium as gym

from satisficing_rl import checks

WORLD_KEYS = ("env", "env_kwargs", "max_episode_steps", "reset_options", "members", "schedule")

WorldKey = tuple[tuple[str, str], ...]
"""Equal for conditions that face the same task. It has `("env", name)`, and then the name and JSON
of each setting that is not at its default."""


def at_point(settings: dict[str, Any], positions: dict[str, int]) -> dict[str, Any]:
    """The settings that bear on the world, with the sweep's values at these positions put in."""
    point = {key: settings.get(key) for key in WORLD_KEYS}
    for dotted, position in positions.items():
        point = replaced(point, dotted.split("."), settings["sweep"][dotted][position])
    return point


def replaced(table: Any, path: list[str], value: Any) -> Any:
    """A copy of nested dicts and lists, with the entry at `path` set to `value`."""
    if not path:
        return value
    key, *rest = path
    if isinstance(table, dict):
        return table | {key: replaced(table.get(key) or {}, rest, value)}
    if not isinstance(table, list):
        raise ValueError(f"{table!r} has no entry {key!r}")
    position = int(checks.one_of("position", key, map(str, range(len(table)))))
    return [*table[:position], replaced(table[position], rest, value), *table[position + 1 :]]


def world_of(point: dict[str, Any]) -> WorldKey:
    """The agents, their number and their `bins` are no part of a world. Its changes are."""
    env, arguments = _environment(point["env"], point["env_kwargs"])
    shared = {key: point[key] for key in ("max_episode_steps", "reset_options") if point[key]}
    shared |= arguments

    def departures(member: dict[str, Any]) -> WorldKey:
        given = {name: _text(it) for name, it in (shared | member.get("env_kwargs", {})).items()}
        return tuple(sorted(given.items() - _defaults(env).items()))

    newcomers = [event["join"] for event in point["schedule"] if "join" in event]
    worlds = sorted(set(map(departures, [*(point["members"] or [{}]), *newcomers])))
    found = [("env", env)]
    if len(worlds) == 1:
        found += worlds[0]
    else:
        described = (", ".join(map(" = ".join, each)) or "the defaults" for each in worlds)
        found.append(("members' worlds", "; ".join(described)))
    for event in sorted(changes(point["schedule"]), key=lambda event: event["episode"]):
        when = f"from episode {event['episode']:,.0f}"
        when += f" for members {_text(event['members'])}" if "members" in event else ""
        kwargs = sorted(event["env_kwargs"].items())
        found += [(f"{when}, {name}", _text(value)) for name, value in kwargs]
    return tuple(found)


def changes(schedule: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """The events that change a world, as opposed to those in which members come and go."""
    return [event for event in schedule if "env_kwargs" in event]


def titles(worlds: list[WorldKey]) -> Iterator[str]:
    """Each world's environment, with the settings that tell it from the others of that name."""
    having = Counter((world[0][1], *setting) for world in worlds for setting in world)
    varied = {(env, name): 0 for (env, name, _), n in having.items() if n < having[env, "env", env]}
    for (_, env), *departures in worlds:
        values = _defaults(env) | dict(departures)
        own = [name for it, name in varied if it == env and values.get(name, "null") != "null"]
        parts = [f"{name} = {_shortened(values[name])}" for name in own]
        yield ", ".join([_shortened(env), *(parts or ["as usual"] * (having[env, "env", env] > 1))])


def short(value: Any) -> str:
    """A swept value as a label."""
    return f"{value:.10g}" if isinstance(value, float) else str(value)


def _environment(env: Any, arguments: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Its name and arguments. A `partial` is stored as [function, *args, keywords]."""
    if not (isinstance(env, list) and isinstance(env[-1], dict)):
        return env if isinstance(env, str) else _text(env), arguments
    function, *given, keywords = env
    return f"{function}({_text(given)[1:-1]})", keywords | arguments


def _shortened(text: str) -> str:
    return text if len(text) <= 100 else f"{text[:60]} … {text[-35:]}"


def _text(value: Any) -> str:
    """JSON in which 1.0 is 1, since they are the same setting."""

    def number(digits: str) -> float:
        return int(float(digits)) if float(digits).is_integer() else float(digits)

    plain = json.loads(json.dumps(value, default=repr, skipkeys=True), parse_float=number)
    return json.dumps(plain, ensure_ascii=False, sort_keys=True)


@cache
def _defaults(env: str) -> dict[str, str]:
    """As JSON, what an id takes when given nothing. One that is not registered here has none."""
    if (spec := gym.registry.get(env)) is None:
        return {}
    found = {}
    with suppress(ImportError, gym.error.Error):  # Results can be read without the simulator.
        make: Any = spec.entry_point
        make = gym.envs.registration.load_env_creator(make) if isinstance(make, str) else make
        parameters = inspect.signature(make).parameters.values()
        found = {each.name: each.default for each in parameters if each.default is not each.empty}
    found |= {"max_episode_steps": spec.max_episode_steps} | spec.kwargs
    return {name: _text(value) for name, value in found.items()}
