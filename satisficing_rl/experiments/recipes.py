"""From settings to recipes, which make each world, member and exchange in any process."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, nullcontext, suppress
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cache, partial
from inspect import signature
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from satisficing_rl import checks, global_random
from satisficing_rl.agents import Agent
from satisficing_rl.agents.base import BaseAgent, as_member
from satisficing_rl.envs import binning, catalog, maps, solver
from satisficing_rl.envs.reader import is_game, players_of, spaces_of, table_of
from satisficing_rl.exchanges import Exchange
from satisficing_rl.exchanges.hierarchy import Hierarchy
from satisficing_rl.exchanges.network import Network
from satisficing_rl.exchanges.sharing import Sharing
from satisficing_rl.exchanges.topology import as_graph
from satisficing_rl.experiments import registry
from satisficing_rl.experiments.identity import Reach
from satisficing_rl.experiments.spec import (
    MAX_GROUP_SIZE,
    MemberSettings,
    Settings,
    digest,
    located,
    plain,
)
from satisficing_rl.members.member import Member
from satisficing_rl.play.driver import Event, Join, Leave, Move

_MAKE_OPTIONS = ("max_episode_steps", "disable_env_checker")
_SEED = "world_seed"
_WORLD_KEYS = {"env", "env_kwargs", "reset_options"}


class Worlds:
    """Makes and solves each distinct world of one experiment once."""

    def __init__(self, file: Path | None) -> None:
        self.file, self.folder = file, file.parent if file else Path()
        self._known: dict[tuple[Any, ...], tuple[EnvRecipe, Any]] = {}

    def find(self, env: Any, arguments: dict[str, Any], point: Settings, bins: Any) -> "EnvRecipe":
        # By identity, since values need not be hashable. They are kept, so that none is reused.
        key: Any = id(env), id(bins), point.max_episode_steps, point.action_bins
        if (key := (*key, *((name, id(it)) for name, it in arguments.items()))) not in self._known:
            recipe = EnvRecipe(env, self._with_world_file(env, arguments), point, bins)
            self._known[key] = recipe, (env, arguments, bins)
        return self._known[key][0]

    def _with_world_file(self, env: Any, arguments: dict[str, Any]) -> dict[str, Any]:
        """Read the file once, so that workers need no copy and an edit cannot alter a live run."""
        is_grid = not callable(env) and registry.env_class(env) is catalog.GridWorld
        if not is_grid or arguments.get("path") is None:
            return dict(arguments)
        path, options = self.folder / arguments["path"], registry.defaults(catalog.GridWorld)
        given = {key: value for key, value in arguments.items() if value is not None}
        own = {key: given[key] for key in given.keys() & options}
        catalog.GridWorld(**own | {"path": path})  # So that a mistake names the file.
        return maps.read_world_file(path, options) | given | {"path": None}


class EnvRecipe:
    """How to make one environment in any process, from a function or a registered spec.

    Attributes:
        drawn_for: `"run"` or `"member"` if each of those has a world of its own, or else None.
        players: The names of a PettingZoo environment's agents.
    """

    def __init__(self, env: Any, arguments: dict[str, Any], point: Settings, bins: Any) -> None:
        self._limit, self._levels = point.max_episode_steps, point.action_bins
        self.drawn_for = arguments.pop(_SEED) if isinstance(arguments.get(_SEED), str) else None
        if (given := self.drawn_for) not in (None, "run", "member"):
            raise ValueError(f'{_SEED} must be a whole number, "run" or "member", not {given!r}')
        code, is_gyms = env if callable(env) else registry.env_class(env), isinstance(env, EnvSpec)
        takes_any = given and code is env and registry.takes_any_name(code)
        self._takes_seed = given and (takes_any or _SEED in signature(code).parameters)
        # Only others' code may use the global generators, and to seed those takes time.
        self._is_ours = is_gyms and registry.is_from(code, "satisficing_rl", "gymnasium")
        if is_gyms:
            registry.checked_params(code, arguments, [*signature(code).parameters, *_MAKE_OPTIONS])
            if self._limit is not None and "max_episode_steps" in arguments:
                raise ValueError("give max_episode_steps here or beside env, not both")
            arguments = {"max_episode_steps": self._limit, **arguments}
            self._is_ours &= not env.additional_wrappers
        self._factory = registry.env_maker(env, arguments)
        with global_random.seeded(0):
            self._examine(bins)

    def seed(self, world_seeds: list[int], seat: int) -> int:
        return world_seeds[1 + seat if self.drawn_for == "member" and not self.players else 0]

    def make(self, world_seed: int) -> Any:
        with nullcontext() if self._is_ours else global_random.seeded(world_seed):
            env = self._construct(world_seed)
        if self._levels:
            env = gym.wrappers.DiscretizeAction(env, bins=self._levels)
        return env if self._bins is None else binning.binned(env, self._bins)

    def best_return_in(self, env: Any) -> float:
        with suppress(ValueError):  # Its table is unknown, or its return is unbounded.
            if not self.players:
                limited = gym.wrappers.TimeLimit(env, self._limit) if self._limit else env
                return solver.best_return(limited)
        return math.nan

    def _construct(self, world_seed: int) -> Any:
        env = self._factory(**{_SEED: world_seed} if self._takes_seed else {})
        if not (isinstance(env, gym.Env) or is_game(env)):
            raise TypeError(f"env must return a Gymnasium or PettingZoo environment, not {env!r}")
        return env

    def _examine(self, bins: Any) -> None:
        """Make the environment, and fill in what only that can tell."""
        before = global_random.position()
        with closing(self._construct(0)) as made:
            is_random, table = global_random.position() != before, table_of(made)
            self.players = tuple(players_of(made)) if is_game(made) else ()
            boxes = (binning.box_in(spaces_of(made, each)[0]) for each in self.players or [None])
            is_binned = bins is not None and any(box is not None for box in boxes)
            self._bins = binning.bin_settings(made, bins) if is_binned else None
            if table and not ((again := table_of(self.make(0))) and table[0].same_as(again[0])):
                raise ValueError(
                    f"{made.unwrapped} is a different world each time it is made, so the runs "
                    "could not be repeated. Fix its map, for example with desc, or draw it from a "
                    'world_seed argument, and set world_seed = "run"'
                )
            if table and self.drawn_for and not (self._takes_seed or is_random):
                raise ValueError(f"{made.unwrapped} draws no random world, so it takes no {_SEED}")
            self.drawn_for = self.drawn_for or ("run" if is_random else None)
            self.best_return = self.best_return_in(made)
        self.digest = digest([table, self._factory.keywords, self._bins])


def namesakes(given: dict[str, Settings]) -> dict[str, str]:
    """Tell apart worlds whose functions differ but have one name, which is all that results keep.

    For each condition that has such functions, this gives the first one that has the same.
    """
    used = {condition: [*_functions(own.as_table())] for condition, own in given.items()}
    functions = {id(each): each for own in used.values() for each in own}
    names = {key: str(plain(each)) for key, each in functions.items()}
    if len({*names.values()}) == len(names):
        return {}
    code = {key: digest(Reach(Settings(env=it), False).digests) for key, it in functions.items()}
    meanings = Counter(name for name, _ in {(names[key], code[key]) for key in functions})
    found, first = {}, dict[tuple[str, ...], str]()
    for condition, own in used.items():
        if doubtful := tuple(code[key] for key in map(id, own) if meanings[names[key]] > 1):
            found[condition] = first.setdefault(doubtful, condition)
    return found


def _functions(setting: Any, is_of_world: bool = False) -> Iterator[Any]:
    """Those among a condition's settings that bear on a world, also in sweeps and events."""
    if type(setting) in (dict, list):
        for key, each in setting.items() if type(setting) is dict else enumerate(setting):
            yield from _functions(each, is_of_world or bool(_WORLD_KEYS & {*str(key).split(".")}))
    elif is_of_world and callable(setting):
        yield setting


@dataclass(frozen=True, eq=False)
class Recipe:
    """A member, built as `agent(env, seed=..., **params)`.

    `envs` has its environment at the start, and after each event that changes worlds.
    """

    agent: Callable[..., Any]
    params: Mapping[str, Any]
    envs: tuple[EnvRecipe, ...]

    def build(self, env: Any, seed: int) -> Member:
        params, make = deepcopy(self.params), self.agent
        with nullcontext() if self.starts_alike else global_random.seeded(seed):
            if isinstance(self.agent, type) and issubclass(self.agent, BaseAgent):
                return make(env, seed=seed, **params)._as_member()
            # Others' agents may hand their seed to NumPy's global state, which takes 32 bits.
            agent = make(env, seed=seed >> 33, **params)
        return as_member(agent, env)

    @property
    def starts_alike(self) -> bool:
        """Whether only its streams depend on its seed, because no user's code sets it up."""
        set_up = (getattr(self.agent, name, None) for name in ("__init__", "prepare"))
        return all(registry.is_from(step, "satisficing_rl") for step in set_up)


def read_members(
    where: str, point: Settings, worlds: Worlds
) -> tuple[list[Recipe], int, list[Event]]:
    """A recipe for each seat, how many of them are founders, and the events in order of time."""
    if (env := point.env) is None:
        raise ValueError(f'{where}: env is missing. Add, say, env = "SuboptimaWorld-v0"')
    with located(f"{where}.env"):
        env = env if callable(env) else registry.env_spec(env, may_import=worlds.file is None)
    if point.members and point.size != 1:
        raise ValueError(f"{where}: give size or members, not both")
    tables = {f"{where}.members.{n}": member for n, member in enumerate(point.members)}
    tables = tables or {where: MemberSettings(count=point.size)}
    founders = sum(member.count for member in tables.values())

    events: list[Event] = []
    changes, missed = dict[str, Any](), dict.fromkeys(tables, 0)
    for position, event in sorted(enumerate(point.schedule), key=lambda each: each[1].episode):
        key = f"{where}.schedule.{position}"
        if event.leave is not None:
            events.append(Leave(event.episode, event.leave))
        elif event.join:
            events.append(Join(event.episode, event.join.count))
            tables[f"{key}.join"], missed[f"{key}.join"] = event.join, len(changes)
        else:
            events.append(Move(event.episode))
            changes[key] = event
    if (size := sum(member.count for member in tables.values())) > MAX_GROUP_SIZE:
        raise ValueError(f"{where}: {size:,} members is over the limit of {MAX_GROUP_SIZE:,}")
    for key, change in changes.items():
        with located(f"{key}.members"):
            for seat in change.members or ():
                checks.whole_number("A member's number", seat, 0, size - 1)

    @cache
    def recipe(key: str, *felt: str) -> Recipe:
        """A newcomer finds the changes that it has missed made, but for its own `env_kwargs`."""
        member, start, arguments, envs = tables[key], missed[key], point.env_kwargs, []
        agent, params = _agent(where, key, member, point)
        bins = None if _takes_boxes(agent) else point.bins
        steps = [(at, changes[at].env_kwargs if at in felt else {}) for at in changes]
        steps.insert(start, (key if member.env_kwargs else where, member.env_kwargs))
        for phase, (place, more) in enumerate(steps):
            arguments = arguments | more
            with located(f"{place}.env_kwargs"):
                envs += [worlds.find(env, arguments, point, bins)] if phase >= start else []
        return Recipe(agent, params, (*envs[:1] * start, *envs))

    moved = {at: range(size) if it.members is None else {*it.members} for at, it in changes.items()}
    seats = enumerate(key for key, member in tables.items() for _ in range(member.count))
    recipes = [recipe(key, *[at for at in moved if seat in moved[at]]) for seat, key in seats]
    _check_settings_are_heeded(where, point, list(tables.values()))
    if recipes[0].envs[0].players:
        founders = len(recipes := _players(where, point, recipes))
    return recipes, founders, events


def check_schedule(events: list[Event], founders: int, episodes: int, exchange: Exchange) -> None:
    size, next_seat, surely_present = founders, founders, set(range(founders))
    for event in events:
        checks.whole_number("The episode of a schedule's event", event.episode, 0, episodes - 1)
        if isinstance(event, Join):
            surely_present.update(range(next_seat, next_seat + event.newcomers))
            size, next_seat = size + event.newcomers, next_seat + event.newcomers
        if not isinstance(event, Leave):
            continue
        when, size = f"The schedule at episode {event.episode}", size - 1
        if size < 1:
            raise ValueError(f"{when} removes the last member of the group")
        if isinstance(event.member, str):
            exchange.check_role(event.member)
            surely_present.clear()
        elif checks.whole_number("leave", event.member) in surely_present:
            surely_present.remove(event.member)
        else:
            raise ValueError(
                f"{when} removes member {event.member}, which has not joined or may have left. "
                f"Sure to be there: {sorted(surely_present)}"
            )


def exchange_maker(where: str, point: Settings, folder: Path) -> Callable[[], Any] | None:
    with located(f"{where}.exchange"):
        factory = registry.look_up("exchange", point.exchange)
    with located(f"{where}.exchange_params"):
        if factory is None:
            if point.exchange_params:
                raise ValueError('there is no exchange. Add, say, exchange = "record"')
            return None
        params = registry.checked_params(factory, point.exchange_params)
        if isinstance(factory, type) and issubclass(factory, Sharing):
            graph = as_graph(params.get("graph", "ring"), folder)  # So that workers need no file.
            params |= {"graph": graph} if isinstance(graph, Network) else {}
    return partial(factory, **params)


def _agent(where: str, key: str, member: MemberSettings, point: Settings) -> tuple[Any, Any]:
    if (agent := member.agent or point.agent) is None:
        raise ValueError(f'{key}: agent is missing. Add, say, agent = "grc"')
    with located(f"{key if member.agent else where}.agent"):
        registry.defaults(factory := registry.look_up("agent", agent))  # It may need an extra.
    with located(f"{where}.params"):
        params = registry.checked_params(factory, point.params if _inherits(point, member) else {})
    with located(f"{key}.params"):
        return factory, registry.checked_params(factory, params | member.params)


def _takes_boxes(agent: Any) -> bool:
    """`bins` is not for those of our agents that take continuous observations as they are."""
    agent = agent.learner if isinstance(agent, registry.WithAspiration) else agent
    is_tabular = isinstance(agent, type) and issubclass(agent, Agent)
    return registry.is_from(agent, "satisficing_rl") and not is_tabular


def _players(where: str, point: Settings, recipes: list[Recipe]) -> list[Recipe]:
    """A recipe for each player of a PettingZoo environment, in its order."""
    players = recipes[0].envs[0].players
    if point.schedule or len({recipe.envs for recipe in recipes}) > 1:
        raise ValueError(
            f"{where}: the players of a PettingZoo environment share one world, so they take no "
            "schedule, and no env_kwargs of their own"
        )
    recipes = recipes * len(players) if len(recipes) == 1 and not point.members else recipes
    if len(recipes) != len(players):
        raise ValueError(f"{where}: {len(recipes)} members cannot be the players {list(players)}")

    def told(recipe: Recipe, player: Any) -> Recipe:
        takes_it = "player" in signature(recipe.agent).parameters
        return replace(recipe, params={**recipe.params, "player": player}) if takes_it else recipe

    return list(map(told, recipes, players))


def _check_settings_are_heeded(where: str, point: Settings, members: list[MemberSettings]) -> None:
    """Refuse params that reach nobody, and a sweep whose points differ only in their labels."""
    heirs = {"env_kwargs": members, "params": [one for one in members if _inherits(point, one)]}
    if point.params and not heirs["params"]:
        raise ValueError(f"{where}.params would be ignored: no member is a {point.agent}")
    ranked = point.exchange in (Hierarchy, Hierarchy.name) and "exchange" not in point.sweep
    for key in point.sweep:
        table, _, name = key.partition(".")
        if table in heirs and all(name in getattr(member, table) for member in heirs[table]):
            raise ValueError(f"{where}: the sweep of {key} would be ignored: each member sets it")
        if key == "params.gamma" and ranked:
            raise ValueError(f"{where}: the sweep of {key} would be ignored: the hierarchy sets it")


def _inherits(point: Settings, member: MemberSettings) -> bool:
    """Whether the condition's params are meant for this member."""
    return point.agent in (None, member.agent or point.agent)
