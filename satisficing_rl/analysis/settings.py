"""Which world a condition plays in, read from the settings that are stored with its results."""

import inspect
import json
from collections import Counter
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import gymnasium as gym

from satisficing_rl import checks

_WORLD_KEYS = ("env", "env_kwargs", "max_episode_steps", "reset_options", "members", "schedule")


class Setting(NamedTuple):
    """One thing that makes a world what it is. `value` is JSON, or the name of the environment."""

    name: str
    value: str


WorldKey = tuple[Setting, ...]
"""Equal for conditions that face the same task. Settings at their defaults are left out."""


def may_change_world(swept_key: str) -> bool:
    return swept_key.partition(".")[0] in _WORLD_KEYS


def at_point(settings: dict[str, Any], swept: dict[str, Any]) -> dict[str, Any]:
    """The settings that bear on the world, with a sweep's values put in by their dotted keys."""
    point = {key: settings.get(key) for key in _WORLD_KEYS}
    for dotted, value in swept.items():
        point = replaced(point, dotted.split("."), value)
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
    defaults = _defaults(env)
    shared = {key: point[key] for key in ("max_episode_steps", "reset_options") if point[key]}
    shared |= arguments

    def departures(member: dict[str, Any]) -> WorldKey:
        given = sorted((shared | member.get("env_kwargs", {})).items())
        return tuple(
            Setting(name, _text(value))
            for name, value in given
            if name not in defaults or _text(value) != _text(defaults[name])
        )

    newcomers = [event["join"] for event in point["schedule"] if "join" in event]
    worlds = sorted(set(map(departures, [*(point["members"] or [{}]), *newcomers])))
    found = [Setting("env", env)]
    if len(worlds) == 1:
        found += worlds[0]
    else:
        described = (", ".join(map(" = ".join, each)) or "the defaults" for each in worlds)
        found.append(Setting("members' worlds", "; ".join(described)))
    for event in sorted(changes(point), key=lambda event: event["episode"]):
        when = f"from episode {event['episode']:,.0f}"
        when += f" for members {_text(event['members'])}" if "members" in event else ""
        kwargs = sorted(event["env_kwargs"].items())
        found += [Setting(f"{when}, {name}", _text(value)) for name, value in kwargs]
    return tuple(found)


def changes(point: dict[str, Any]) -> list[dict[str, Any]]:
    """The events that change a world, as opposed to those in which members come and go."""
    return [event for event in point["schedule"] if "env_kwargs" in event]


def titles(worlds: list[WorldKey]) -> dict[WorldKey, str]:
    """Each environment's name, with the settings that tell its worlds apart."""
    having = Counter((world[0], setting) for world in worlds for setting in world)
    varied = {
        (env, setting.name): None for (env, setting), n in having.items() if n < having[env, env]
    }
    found = {}
    for world in worlds:
        env, variants = world[0], having[world[0], world[0]]
        values = {name: _text(value) for name, value in _defaults(env.value).items()} | dict(world)
        own = [
            name for owner, name in varied if owner == env and values.get(name, "null") != "null"
        ]
        parts = [f"{name} = {_shortened(values[name])}" for name in own]
        found[world] = ", ".join([_shortened(env.value), *(parts or ["as usual"] * (variants > 1))])
    return found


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

    plain = json.loads(json.dumps(value, default=repr), parse_float=number)
    return json.dumps(plain, ensure_ascii=False, sort_keys=True)


@cache
def _defaults(env: str) -> dict[str, Any]:
    """What a registered id takes when given nothing. An id that is not registered here has none."""
    if (spec := gym.registry.get(env)) is None:
        return {}
    found = {}
    with suppress(ImportError, gym.error.Error):  # Results can be read without the simulator.
        make: Any = spec.entry_point
        make = gym.envs.registration.load_env_creator(make) if isinstance(make, str) else make
        parameters = inspect.signature(make).parameters.values()
        found = {each.name: each.default for each in parameters if each.default is not each.empty}
    return found | {"max_episode_steps": spec.max_episode_steps} | spec.kwargs
