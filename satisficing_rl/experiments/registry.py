"""The environments, agents and exchanges that an experiment can name, and their parameters."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import gymnasium as gym
import pettingzoo
from gymnasium.envs.registration import load_env_creator

from satisficing_rl import agents, checks, exchanges, sb3
from satisficing_rl.agents.aspiring import Aspiring

Factory = Callable[..., Any]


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


def named_exchanges() -> Mapping[str, Factory]:
    return exchanges.EXCHANGES


def agent_class(agent: Any) -> Factory:
    return _class("agent", agent, named_agents())


def exchange_class(exchange: Any) -> Factory | None:
    if exchange is None:
        return None
    return _class("exchange", exchange, {"none": None, **named_exchanges()})


def env_spec(env: Any, may_import: bool) -> Any:
    """Look an id up, in Gymnasium's registry and then in PettingZoo's.

    Only code, never a file, may use Gymnasium's "module:id" to import one.
    """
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
    specs = pettingzoo.aec_registry | pettingzoo.parallel_registry | gym.registry
    hint = "If a package registers it, import that first, as in --import mpe2."
    return specs[checks.one_of("environment", name, specs, hint)]


def env_class(spec: Any) -> Factory:
    entry = spec.entry_point
    return entry if callable(entry) else load_env_creator(str(entry))


def env_maker(spec: Any, arguments: Mapping[str, Any]) -> Factory:
    """Makes the environment from its spec and class, as other processes may not know the names."""
    loaded = replace(spec, entry_point=env_class(spec))
    if isinstance(spec, gym.envs.registration.EnvSpec):
        return partial(gym.make, loaded, **arguments)
    kind: Any = "parallel" if pettingzoo.parallel_registry.get(spec.id) is spec else "aec"
    return partial(pettingzoo.make, kind, loaded, **arguments)


def settings_of(spec: Any) -> list[Any]:
    """What was registered with an id, besides its class."""
    names = "kwargs", "max_episode_steps", "max_cycles", "additional_wrappers"
    return [getattr(spec, name, None) for name in names]


def is_from(code: Any, *packages: str) -> bool:
    return str(getattr(code, "__module__", "")).partition(".")[0] in packages


def takes_any_name(factory: Factory) -> bool:
    return any(
        each.kind == each.VAR_KEYWORD for each in inspect.signature(factory).parameters.values()
    )


def defaults(factory: Factory) -> dict[str, Any]:
    """The parameters that an experiment may set, with their defaults or `Parameter.empty`."""
    return {
        name: parameter.default
        for name, parameter in inspect.signature(factory).parameters.items()
        if name not in ("env", "seed", "player")
        and parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)
    }


def given_defaults(factory: Factory) -> dict[str, Any]:
    """The default of each parameter that has one."""
    found = defaults(factory)
    return {name: value for name, value in found.items() if value is not inspect.Parameter.empty}


def assignments(values: Mapping[str, Any]) -> str:
    """`name=value, ...`, with just the name of a parameter that has no default."""
    return ", ".join(
        name if value is inspect.Parameter.empty else f"{name}={value!r}"
        for name, value in values.items()
    )


def check_names(factory: Factory, given: Iterable[str], also: Iterable[str] = ()) -> None:
    """Refuse a parameter that `factory` does not take, with the nearest one that it does."""
    if not takes_any_name(factory):
        for name in given:
            checks.one_of("parameter", name, dict.fromkeys([*defaults(factory), *also]))


def _class(what: str, given: Any, named: Mapping[str, Any]) -> Any:
    if isinstance(given, str):
        return named[checks.one_of(what, given, named)]
    if not callable(given):
        raise TypeError(f"it must be a name or a class, not {given!r}")
    return given
