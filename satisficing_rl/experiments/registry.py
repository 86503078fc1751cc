"""The environments, agents and exchanges that an experiment can name, and their parameters."""

import inspect
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium as gym
import pettingzoo
from gymnasium.envs.registration import load_env_creator

from satisficing_rl import agents, checks, sb3
from satisficing_rl.agents.aspiring import Aspiring
from satisficing_rl.exchanges import EXCHANGES

Factory = Callable[..., Any]
ENV_SPECS = ChainMap[str, Any](gym.registry, pettingzoo.parallel_registry, pettingzoo.aec_registry)


class WithAspiration:
    """Makes an `Aspiring` around a named learner. It takes the parameters of both."""

    def __init__(self, name: str) -> None:
        self.learner: Factory = agents.AGENTS.get(name) or sb3.AGENTS[name]
        self.__qualname__, self.__doc__ = f"aspiring-{name}", f"{name}, inside Aspiring."

    @property
    def __signature__(self) -> inspect.Signature:
        own, theirs = inspect.signature(Aspiring).parameters, inspect.signature(self.learner)
        added = (own[n].replace(kind=own[n].KEYWORD_ONLY) for n in ("aspiration", "patience"))
        return theirs.replace(parameters=[*theirs.parameters.values(), *added])

    def __call__(self, env: Any, *, seed: int, **params: Any) -> Aspiring:
        own = {name: params.pop(name) for name in params.keys() & {"aspiration", "patience"}}
        return Aspiring(self.learner(env, seed=seed, **params), seed=seed, **own)


_ASPIRING = [*map(WithAspiration, ("q-learning", "sarsa", "actor-critic", *sb3.AGENTS))]


def named_agents() -> Mapping[str, Factory]:
    return {**agents.AGENTS, **sb3.AGENTS, **{each.__qualname__: each for each in _ASPIRING}}


def look_up(kind: str, given: Any) -> Any:
    """The class that `given` names or is, as an "agent" or an "exchange". No exchange is None."""
    if isinstance(given, str):
        named = named_agents() if kind == "agent" else {"none": None, **EXCHANGES}
        return named[checks.one_of(kind, given, named)]
    if not (given is None or callable(given)):
        raise TypeError(f"it must be a name or a class, not {given!r}")
    return given


def env_spec(env: Any, may_import: bool) -> Any:
    """Look an id up. Only code, never a file, may use Gymnasium's "module:id" to import one."""
    if not isinstance(env, str):
        raise TypeError(f"it must be an id, or a function that makes an environment, not {env!r}")
    module, _, name = env.rpartition(":")
    if module not in ("", "satisficing_rl"):
        if not may_import:
            raise ValueError(
                f"an experiment file cannot import {module!r}. Write {name!r}, and import the "
                f"module yourself, or with --import {module}"
            )
        __import__(module)
    hint = "If a package registers it, import that first, as in --import mpe2."
    return ENV_SPECS[checks.one_of("environment", name, ENV_SPECS, hint)]


def env_class(spec: Any) -> Factory:
    entry = spec.entry_point
    return entry if callable(entry) else load_env_creator(str(entry))


def loaded(spec: Any) -> Any:
    """The spec with its class in place of the class's name, which other processes may not know."""
    return replace(spec, entry_point=env_class(spec))


def env_maker(spec: Any, arguments: Mapping[str, Any]) -> partial[Any]:
    if callable(spec):
        return partial(spec, **arguments)
    if isinstance(spec, gym.envs.registration.EnvSpec):
        return partial(gym.make, loaded(spec), **arguments)
    kind: Any = "parallel" if pettingzoo.parallel_registry.get(spec.id) is spec else "aec"
    return partial(pettingzoo.make, kind, loaded(spec), **arguments)


def is_from(code: Any, *packages: str) -> bool:
    return str(getattr(code, "__module__", "")).partition(".")[0] in packages


def takes_any_name(factory: Factory) -> bool:
    return any(it.kind == it.VAR_KEYWORD for it in inspect.signature(factory).parameters.values())


def defaults(factory: Factory) -> dict[str, Any]:
    """The parameters that an experiment may set, with their defaults or `Parameter.empty`."""
    return {
        name: parameter.default
        for name, parameter in inspect.signature(factory).parameters.items()
        if name not in ("env", "seed", "player")
        and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def checked_params(factory: Factory, given: Mapping[str, Any], also: Iterable[str] = ()) -> dict:
    """Spell the defaults out. A name that is unknown is refused, with the nearest known one."""
    known = defaults(factory)
    for name in () if takes_any_name(factory) else given:
        checks.one_of("parameter", name, dict.fromkeys([*known, *also]))
    return {name: it for name, it in known.items() if it is not inspect.Parameter.empty} | {**given}


def assignments(values: Mapping[str, Any]) -> str:
    """`name=value, ...`, with just the name of a parameter that has no default."""
    return ", ".join(
        name if value is inspect.Parameter.empty else f"{name}={value!r}"
        for name, value in values.items()
    )
