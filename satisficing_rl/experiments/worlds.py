"""The environments of an experiment: how to make each, its best return, and what identifies it."""

import inspect
import math
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import gymnasium as gym

from satisficing_rl import global_random
from satisficing_rl.envs import binning, catalog, maps, solver
from satisficing_rl.envs.reader import is_game, players_of, spaces_of, table_of
from satisficing_rl.experiments import registry
from satisficing_rl.experiments.spec import Settings, digest

_MAKE_OPTIONS = ("max_episode_steps", "disable_env_checker")
_SEED = "world_seed"


@dataclass(eq=False)
class EnvRecipe:
    """How to make one environment, in any process.

    Attributes:
        drawn_for: `"run"` or `"member"` if each of those has a world of its own, or else None.
        players: The names of a PettingZoo environment's agents.
        is_foreign: Whether code from outside this library and Gymnasium makes or runs it.
    """

    factory: partial[Any]
    step_limit: int | None
    is_foreign: bool
    drawn_for: str | None = None
    takes_seed: bool = False
    bins: Any = None
    action_bins: int | None = None
    players: tuple[Any, ...] = ()
    best_return: float = math.nan
    digest: str = ""

    def seed(self, world_seeds: list[int], seat: int) -> int:
        return world_seeds[1 + seat if self.drawn_for == "member" and not self.players else 0]

    def make(self, world_seed: int) -> Any:
        with global_random.seeded(world_seed) if self.is_foreign else nullcontext():
            env = self._construct(world_seed)
        if self.action_bins:
            env = gym.wrappers.DiscretizeAction(env, bins=self.action_bins)
        return env if self.bins is None else binning.binned(env, self.bins)

    def best_return_in(self, env: Any) -> float:
        if self.players:
            return math.nan
        try:
            return solver.best_return(
                gym.wrappers.TimeLimit(env, self.step_limit) if self.step_limit else env
            )
        except ValueError:  # Its table is unknown, or its return is unbounded.
            return math.nan

    def _construct(self, world_seed: int) -> Any:
        env = self.factory(**{_SEED: world_seed} if self.takes_seed else {})
        if not (isinstance(env, gym.Env) or is_game(env)):
            raise TypeError(f"env must return a Gymnasium or PettingZoo environment, not {env!r}")
        return env


class Worlds:
    """Makes and solves each distinct world of one experiment once."""

    def __init__(self, file: Path | None) -> None:
        self.file, self.folder = file, file.parent if file else Path()
        self._known: dict[tuple[Any, ...], tuple[EnvRecipe, Any]] = {}

    def find(self, env: Any, arguments: dict[str, Any], point: Settings) -> EnvRecipe:
        """`env` is a function, or what `registry.env_spec` gave."""
        limit, bins, levels = point.max_episode_steps, point.bins, point.action_bins
        # By identity, since values need not be hashable. They are kept, so that none is reused.
        key = (
            id(env),
            limit,
            id(bins),
            levels,
            *((name, id(value)) for name, value in arguments.items()),
        )
        if key not in self._known:
            recipe = self._recipe(env, dict(arguments), limit)
            recipe.action_bins = levels
            _examine(recipe, bins)
            self._known[key] = recipe, (env, arguments, bins)
        return self._known[key][0]

    def _recipe(self, env: Any, arguments: dict[str, Any], limit: int | None) -> EnvRecipe:
        code = env if callable(env) else registry.env_class(env)
        is_foreign = callable(env) or not registry.is_from(code, "satisficing_rl", "gymnasium")
        drawn_for = arguments.pop(_SEED) if isinstance(arguments.get(_SEED), str) else None
        if drawn_for not in (None, "run", "member"):
            raise ValueError(
                f'{_SEED} must be a whole number, "run" or "member", not {drawn_for!r}'
            )
        takes_seed = bool(drawn_for) and _SEED in inspect.signature(code).parameters
        if callable(env):
            takes_seed |= bool(drawn_for) and registry.takes_any_name(code)
            factory: Any = partial(env, **arguments)
        elif isinstance(env, gym.envs.registration.EnvSpec):
            registry.check_names(
                code, arguments, also=[*inspect.signature(code).parameters, *_MAKE_OPTIONS]
            )
            if code is catalog.GridWorld and arguments.get("path") is not None:
                arguments = self._with_world_file(arguments)
            if limit is not None and "max_episode_steps" in arguments:
                raise ValueError("give max_episode_steps here or beside env, not both")
            is_foreign |= bool(env.additional_wrappers)
            factory = registry.env_maker(env, {"max_episode_steps": limit, **arguments})
        else:
            factory = registry.env_maker(env, arguments)
        return EnvRecipe(factory, limit, is_foreign, drawn_for, takes_seed)

    def _with_world_file(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Read the file once, so that workers need no copy and an edit cannot alter a live run."""
        path = self.folder / arguments["path"]
        gym.make("GridWorld-v0", **(arguments | {"path": path})).close()
        given = {key: value for key, value in arguments.items() if value is not None}
        in_file = maps.read_world_file(path, registry.defaults(catalog.GridWorld))
        return in_file | given | {"path": None}


def _examine(recipe: EnvRecipe, bins: Any) -> None:
    """Make the environment, and fill in what only that can tell."""
    with global_random.seeded(0):
        before = global_random.position()
        made = recipe._construct(0)
        is_random = global_random.position() != before
        try:
            recipe.bins = (
                binning.bin_settings(made, bins) if bins is not None and _has_box(made) else None
            )
            recipe.players = tuple(players_of(made)) if is_game(made) else ()
            table = table_of(made)
            if table and not ((again := table_of(recipe.make(0))) and table[0].same_as(again[0])):
                raise ValueError(
                    f"{made.unwrapped} is a different world each time it is made, so the runs "
                    "could not be repeated. Fix its map, for example with desc, or draw it from a "
                    'world_seed argument, and set world_seed = "run"'
                )
            if table and recipe.drawn_for and not (recipe.takes_seed or is_random):
                raise ValueError(
                    f"{made.unwrapped} draws no world at random, so it takes no {_SEED}"
                )
            recipe.drawn_for = recipe.drawn_for or ("run" if is_random else None)
            recipe.best_return = recipe.best_return_in(made)
        finally:
            made.close()
    recipe.digest = digest([table, recipe.factory.keywords, recipe.bins])


def _has_box(env: Any) -> bool:
    players = players_of(env) if is_game(env) else [None]
    return any(binning.box_in(spaces_of(env, each)[0]) is not None for each in players)
