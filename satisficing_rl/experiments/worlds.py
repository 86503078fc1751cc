"""The environments of an experiment: how to make each, its best return, and what identifies it."""

import math
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, nullcontext, suppress
from inspect import signature
from pathlib import Path
from typing import Any

import gymnasium as gym
from gymnasium.envs.registration import EnvSpec

from satisficing_rl import global_random
from satisficing_rl.envs import binning, catalog, maps, solver
from satisficing_rl.envs.reader import is_game, players_of, spaces_of, table_of
from satisficing_rl.experiments import registry
from satisficing_rl.experiments.identity import Reach
from satisficing_rl.experiments.spec import Settings, digest, plain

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
