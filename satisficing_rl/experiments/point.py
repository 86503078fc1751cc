"""One point of a condition's sweep: a checked plan for a group, which builds any of its runs."""

import math
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np

from satisficing_rl.analysis.summaries import Scoring
from satisficing_rl.envs.reader import spaces_of
from satisficing_rl.experiments import variables
from satisficing_rl.experiments.recipes import Worlds, check_schedule, exchange_maker, read_members
from satisficing_rl.experiments.spec import Settings, digest, located
from satisficing_rl.experiments.variables import Layout
from satisficing_rl.members.member import Member
from satisficing_rl.members.tabular import TabularMember
from satisficing_rl.play.batch import Phase, phases_of, tasks_if_compiled
from satisficing_rl.play.driver import Controls, Move
from satisficing_rl.play.greedy import check_copies
from satisficing_rl.play.roster import Roster
from satisficing_rl.play.stepped import check_players

CACHED_SAMPLES = 4


class Point:
    """It holds all that a worker on another machine needs. A condition with no sweep has one.

    Attributes:
        recipes: One for each member who ever takes part: the `founders`, then the newcomers.
        layout: The variables that one run gives.
        state_bytes: The memory that the members of one run take.
    """

    def __init__(self, key: str, label: str, settings: Settings, worlds: Worlds, at: int) -> None:
        self.where, self.number = f"{key} (at {label})" if label else key, at
        self.seed, self.summaries_only = settings.seed, settings.summaries_only
        self.limits = settings.max_episode_steps, settings.reset_options
        self.recipes, self.founders, self.events = read_members(key, settings, worlds)
        self.players = list(self.recipes[0].envs[0].players)
        self.make_exchange = exchange_maker(key, settings, worlds.folder)
        self.moves = [event.episode for event in self.events if isinstance(event, Move)]
        self.comes_and_goes = len(self.moves) < len(self.events)

        kinds = dict.fromkeys(self.recipes)
        parts = [(each.agent, each.params, [env.digest for env in each.envs]) for each in kinds]
        self.fingerprint = digest([self.make_exchange, parts])
        self.is_drawn = any(env.drawn_for for recipe in kinds for env in recipe.envs)
        with located(self.where):
            self.controls = Controls(**{k: it for k, it in settings if k in Controls.__slots__})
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
        self.record = {name: it for name, it in self.recordable.items() if name in wanted}
        self.logged = list(dict.fromkeys(filter(None, self.record.values())))
        self.layout = variables.layouts(roster, self.controls, self.record, self.comes_and_goes)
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
        roster.exchange.found(founders, len(self.recipes), seed, self.players)
        return roster

    def build(self, run: int | None) -> tuple[Roster, list[Member], list[tuple[Any, ...]]]:
        """The one way to make a run. With None, one agent stands for all that share its recipe.

        Gives an empty roster, everyone who will take part, and their environments in each phase.
        """
        size, players = len(self.recipes), self.players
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
        return self.roster(seed, members[: self.founders], game), members, envs


@lru_cache(maxsize=CACHED_SAMPLES)
def sample(point: Point) -> tuple[Roster, list[Phase] | None]:
    """A checked roster of everyone who ever takes part, and its phases if it plays compiled.

    It is built once for all a point's chunks, without keeping a whole sweep's worlds.
    """
    roster, members, envs = point.build(None)
    roster.seat(members, point.players)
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
