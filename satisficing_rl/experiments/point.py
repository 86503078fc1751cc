"""One point of a condition's sweep: a checked plan for a group, which builds any of its runs."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import uuid4

import numpy as np

from satisficing_rl import __version__
from satisficing_rl.analysis.summaries import Scoring
from satisficing_rl.envs.reader import spaces_of
from satisficing_rl.experiments import variables
from satisficing_rl.experiments.recipes import check_schedule, exchange_maker, read_members
from satisficing_rl.experiments.spec import Settings, digest, located
from satisficing_rl.experiments.variables import Layout
from satisficing_rl.experiments.worlds import Worlds
from satisficing_rl.members.member import Member
from satisficing_rl.members.tabular import TabularMember
from satisficing_rl.play.batch import Phase, phases_of, tasks_if_compiled
from satisficing_rl.play.driver import Controls, Move
from satisficing_rl.play.greedy import check_copies
from satisficing_rl.play.roster import Roster
from satisficing_rl.play.stepped import check_players

CACHED_SAMPLES = 4


class Cast(NamedTuple):
    """What one run starts from. The roster's exchange is ready, and nobody is seated yet.

    Attributes:
        members: Everyone who ever takes part: the founders, then the newcomers.
        envs: For each of them, its environment in each phase of the schedule.
    """

    roster: Roster
    members: list[Member]
    envs: list[tuple[Any, ...]]


class Point:
    """It holds all that a worker on another machine needs. A condition with no sweep has one.

    Attributes:
        recipes: One for each member who ever takes part: the `founders`, then the newcomers.
        layout: The variables that one run gives.
        state_bytes: The memory that the members of one run take.
    """

    def __init__(
        self,
        key: str,
        label: str,
        settings: Settings,
        worlds: Worlds,
        number: int,
        index: tuple[int, ...],
    ) -> None:
        self.where = f"{key} (at {label})" if label else key
        self.number, self.index = number, index  # Its place in the sweep.
        self.seed, self.summaries_only = settings.seed, settings.summaries_only
        self.limits = settings.max_episode_steps, settings.reset_options
        self.release, self._token = __version__, uuid4().int
        self.recipes, self.founders, self.events = read_members(key, settings, worlds)
        self.make_exchange = exchange_maker(key, settings, worlds.folder)
        self.moves = [event.episode for event in self.events if isinstance(event, Move)]
        self.comes_and_goes = len(self.moves) < len(self.events)

        kinds = dict.fromkeys(self.recipes)
        parts = [(each.agent, each.params, [env.digest for env in each.envs]) for each in kinds]
        self.fingerprint = digest([self.make_exchange, parts])
        self.is_drawn = any(env.drawn_for for recipe in kinds for env in recipe.envs)
        with located(self.where):
            self.controls = Controls(
                **{
                    it.name: getattr(settings, it.name)
                    for it in fields(Controls)
                    if it.name in Settings.model_fields
                }
            )
            roster, phases = sample(self)
            budget = self.controls.episodes or self.controls.steps or 0
            check_schedule(self.events, self.founders, budget, roster.exchange)
            evaluates = settings.evaluate_every or variables.GREEDY in (settings.record or ())
            for member in dict.fromkeys(roster.members) if evaluates else ():
                member.check_predicts()
            if evaluates and phases is None:
                check_copies(roster, settings.reset_options)
        self.compiled = phases is not None
        self.state_bytes = (2 if self.events else 1) * sum(  # Joining and leaving copy the tables.
            each.values.nbytes + (each.tables.rows.nbytes if isinstance(each, TabularMember) else 0)
            for each in roster.members
        )

        self.recordable = variables.recordable(roster, settings.record or ())
        wanted = variables.wanted(roster, settings, self.comes_and_goes)
        self.record = tuple(each for each in self.recordable if each in wanted)
        self.layout = variables.layouts(roster, self.controls, self.record)
        self.logged = variables.to_log(roster, self.record)
        best = np.array([recipe.envs[0].best_return for recipe in self.recipes[: roster.bodies]])
        self.scoring = Scoring.of(best, settings.as_table())

    @property
    def run_bytes(self) -> int:
        """The size of what one run records. Under a budget of steps, it is a guess."""
        return sum(each.nbytes for each in self.layout.values())

    @property
    def effort(self) -> int:
        """Episodes times members: a first guess at the cost of a run."""
        return math.prod(self.layout["episode_return"].shape)

    def record_best_return(self, by_episode: bool) -> None:
        """Keep each run's best return, for a condition in which some point's worlds vary."""
        dims, shape, dtype = self.layout["episode_return"]
        self.layout["best_return"] = Layout(dims[: 1 + by_episode], shape[: 1 + by_episode], dtype)

    def seeds(self, runs: Sequence[int], count: int, dtype: type = np.uint64, *key: int) -> Any:
        """For each run, so many seeds. With no `key`, the group's and then each member's."""
        sequences = (np.random.SeedSequence(self.seed, spawn_key=(run, *key)) for run in runs)
        return np.array([sequence.generate_state(count, dtype) for sequence in sequences])

    def world_seeds(self, run: int) -> list[int]:
        """The seed of a run's world, of each member's, and of the global generators."""
        return (self.seeds([run], 2 + len(self.recipes), np.uint32, 0)[0] >> 1).tolist()

    def envs(self, seeds: list[int], shared: dict[Any, Any] | None) -> list[tuple[Any, ...]]:
        """Each seat's environments. With `shared`, which keeps them, equal ones are one object."""
        found = []
        for seat, recipe in enumerate(self.recipes):
            made = {} if shared is None else shared
            keys = [(each, each.seed(seeds, seat) * bool(each.drawn_for)) for each in recipe.envs]
            for key in keys:
                if key not in made:
                    made[key] = key[0].make(key[0].seed(seeds, seat))
            found.append(tuple(made[key] for key in keys))
        return found

    def roster(self, seed: int, founders: Sequence[Member], game: Any = None) -> Roster:
        """An empty roster, whose exchange is ready for everyone who will take part."""
        roster = Roster([], self.make_exchange and self.make_exchange(), game=game, seed=seed)
        roster.exchange.found(founders, len(self.recipes), seed, self.recipes[0].envs[0].players)
        return roster

    def build(self, run: int | None) -> Cast:
        """The one way to make a run. With None, one agent stands for all that share its recipe."""
        size, players = len(self.recipes), self.recipes[0].envs[0].players
        seed, *seeds = self.seeds([run or 0], 1 + size)[0].tolist()
        world_seeds = [0] * (2 + size) if run is None else self.world_seeds(run)
        envs = self.envs(world_seeds, {} if players or run is None else None)
        built: dict[Any, Member] = {}
        keys = self.recipes if run is None else range(size)
        for seat, (key, recipe) in enumerate(zip(keys, self.recipes, strict=True)):
            if key not in built:
                for env in envs[seat]:
                    for space in spaces_of(env, players[seat] if players else None):
                        with suppress(NotImplementedError):
                            space.seed(seeds[seat] >> 33)
                built[key] = recipe.build(envs[seat][0], seeds[seat])
                built[key].resets.seed = recipe.envs[0].seed(world_seeds, seat)
        members = [built[key] for key in keys]
        game = envs[0][0] if players else None
        return Cast(self.roster(seed, members[: self.founders], game), members, envs)

    def __hash__(self) -> int:
        return hash(self._token)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Point) and self._token == other._token


@lru_cache(maxsize=CACHED_SAMPLES)
def sample(point: Point) -> tuple[Roster, list[Phase] | None]:
    """A checked roster of everyone who ever takes part, and its phases if it plays compiled.

    It is built once for all a point's chunks, without keeping a whole sweep's worlds.
    """
    if point.release != __version__:
        raise ValueError(
            f"A worker has satisficing-rl {__version__}, but the experiment was started with "
            f"{point.release}. Install the same release on every machine"
        )
    roster, members, envs = point.build(None)
    roster.seat(members, list(point.recipes[0].envs[0].players))
    roster.exchange.admit(members, roster.seats["seat"])
    if roster.game is not None:
        check_players(roster, roster.game)
        return roster, None
    for member, own in dict(zip(members, envs, strict=True)).items():
        member.check_env()
        if any(spaces_of(env) != spaces_of(own[0]) for env in own):
            raise ValueError("An event's env_kwargs must leave the world's spaces as they are")
    tasks = tasks_if_compiled(roster, [env for own in envs for env in own], *point.limits)
    return roster, phases_of(tasks, len(members)) if tasks else None
