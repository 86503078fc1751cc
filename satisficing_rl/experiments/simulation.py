"""Many independent runs of one group: packed for the engine if possible, and otherwise stepped."""

from collections.abc import Callable, Collection, Sequence
from concurrent.futures import CancelledError
from copy import deepcopy
from threading import Event
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from satisficing_rl import checks
from satisficing_rl.agents import Agent
from satisficing_rl.agents.learner import Learner, step_limit
from satisficing_rl.engine.batch import Batch
from satisficing_rl.engine.fields import Table
from satisficing_rl.engine.history import History
from satisficing_rl.engine.streams import seed_streams
from satisficing_rl.envs.tabular import table_of
from satisficing_rl.experiments.schedule import Join, Leave, Recipe, segments, sorted_schedule
from satisficing_rl.experiments.summaries import Arrays
from satisficing_rl.social.roster import Roster, as_learner, leavers

BATCH_BYTES = 2**21
"""How much the runs that are packed together may hold, so that they stay in the CPU's cache."""

_INTERNAL = {"episode_return", "leads", "rank_change", "ranked"}


class Layout(NamedTuple):
    """One run's part of a recorded variable."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype


class Simulation:
    """A checked plan for a group, from which any run can be made on its own."""

    def __init__(
        self,
        members: Sequence[Recipe],
        make_exchange: Callable[[], Any] | None = None,
        schedule: Sequence[Join | Leave] = (),
        max_episode_steps: int | None = None,
    ) -> None:
        step_limit(None, max_episode_steps)
        self.make_exchange = make_exchange or (lambda: None)
        self.max_episode_steps, self.founders = max_episode_steps, len(members)
        # The sample holds everyone who ever takes part, newcomers too.
        self.sample = Roster(self.make_exchange(), 0)
        self.schedule = sorted_schedule(schedule, len(members), self.sample.exchange)
        self.recipes = [*members, *(e.recipe for e in self.schedule if isinstance(e, Join))]
        envs = {make: _repeatable(make) for make in {recipe.make_env for recipe in self.recipes}}
        learners = [_build(recipe, envs[recipe.make_env], 0) for recipe in self.recipes]
        self.sample.seat(learners[: self.founders])
        self.sample.seat(learners[self.founders :])
        for learner in learners:
            learner.check_env()

        players = self.sample.players(max_episode_steps)
        self.compiled = players is not None
        self.template = None if players is None else Batch(players, self.sample.gathering())
        self.state_bytes = sum(each._table.nbytes for each in learners if isinstance(each, Agent))
        if self.template is not None:
            self.state_bytes = self.template.tables.nbytes + self.template.members.nbytes

        self.table_shapes = _table_shapes(learners)
        numbers = self.sample.number_names()
        self.numbers = [name for name in numbers if name not in _INTERNAL]
        own = "present", *["leader"] * ("leads" in numbers), "numbers_sent", "tables"
        self.recordable = ("episode_return", "episode_length", *self.numbers, *own)
        self.default_record = (
            *self.recordable[:2],
            *self.sample.exchange.recorded,
            *["present"] * bool(self.schedule or "leads" in numbers),
            *["numbers_sent"] * (make_exchange is not None),
        )

    def layout(self, episodes: int, record: Collection[str]) -> dict[str, Layout]:
        """The variables that `run` gives, for one run."""
        for event in self.schedule:
            checks.whole_number("The episode of a schedule's event", event.episode, 0, episodes - 1)
        one_body, seats = self.sample.exchange.one_body, len(self.recipes)
        who = "processor" if one_body else "member"
        bodies = ("member", "episode"), (1 if one_body else seats, episodes)
        each = (who, "episode"), (seats, episodes)
        special: dict[str, Any] = {
            "episode_return": (*bodies, float),
            "episode_length": (*bodies, np.int32),
            "present": (*each, bool),
            "leader": (("episode",), (episodes,), np.int32),
            "numbers_sent": ((), (), np.int64),
        }
        names = checks.some_of("value to record", record, self.recordable)
        shapes = {name: special.get(name, (*each, float)) for name in names if name != "tables"}
        for name, shape in self.table_shapes.items() if "tables" in names else ():
            dims = who, *("state", "action")[: len(shape)]
            shapes[f"final_{name}"] = dims, (seats, *shape), float
        return {name: Layout(d, shape, np.dtype(t)) for name, (d, shape, t) in shapes.items()}

    def run(
        self,
        seed: int,
        runs: range,
        episodes: int,
        record: Collection[str],
        stop: Event | None = None,
        out: Arrays | None = None,
    ) -> Arrays:
        """Make the runs with these numbers. Run i depends only on `seed` and i."""
        layout = self.layout(episodes, record)
        if out is None:
            out = {n: np.empty((len(runs), *v.shape), v.dtype) for n, v in layout.items()}
        traced = [name for name in self.numbers if name in layout]
        traced += ["leads"] * ("leader" in layout) + ["n_g"] * ("present" in layout)
        scratch = 8 * (len(traced) + 2) * len(self.recipes) * episodes
        size = max(BATCH_BYTES // (self.state_bytes + scratch), 1) if self.compiled else 1
        for first in range(0, len(runs), size):
            part = {name: out[name][first : first + size] for name in layout}
            seeds = _seeds(seed, runs[first : first + size], 1 + len(self.recipes))
            history = self._history(part, len(seeds), episodes, traced)
            for name in part.keys() & {f"final_{name}" for name in self.table_shapes}:
                part[name][...] = np.nan
            (self._run_packed if self.compiled else self._run_stepped)(seeds, history, part, stop)
            _fill_from_traces(part, history)
        return out

    def _history(self, part: Arrays, runs: int, episodes: int, traced: list[str]) -> History:
        """A history that writes returns and lengths straight into the results."""
        rows = 1 if self.sample.exchange.one_body else len(self.recipes)
        returns, lengths = (
            part[name] if name in part else np.empty((runs, rows, episodes), dtype)
            for name, dtype in (("episode_return", float), ("episode_length", np.int32))
        )
        if self.schedule:
            returns[...], lengths[...] = np.nan, 0
        traces = np.full((len(traced), runs, len(self.recipes), episodes), np.nan)
        return History(returns, lengths, tuple(traced), traces)

    def _run_packed(self, seeds: np.ndarray, history: History, part: Arrays, stop: Any) -> None:
        assert self.template is not None
        everyone = self.template.repeat(len(seeds))
        seed_streams(everyone.groups, seeds[:, 0])
        seed_streams(everyone.members, seeds[:, 1:])
        for seat, recipe in enumerate(self.recipes):
            if not _starts_alike(recipe.agent):
                for run, seed in enumerate(seeds[:, 1 + seat].tolist()):
                    agent: Any = _build(recipe, self.sample.learners[seat].env, seed)
                    everyone.put(run, seat, agent._values, agent._table)
        batch, seat = everyone.first(self.founders), self.founders
        for episodes, event in segments(self.schedule, history.returns.shape[-1]):
            batch.learn(history, episodes, stop)
            if isinstance(event, Join):
                batch.add(everyone, seat)
                seat += 1
            elif isinstance(event, Leave):
                batch.remove(leavers(event.member, batch.groups, batch.members))

        if "numbers_sent" in part:
            part["numbers_sent"][:] = batch.groups["numbers_sent"]
        for name in self.table_shapes:
            if f"final_{name}" in part:
                seats = batch.members["seat"]
                part[f"final_{name}"][np.arange(len(seeds))[:, None], seats] = batch.tables[name]
                lacking = [name not in _tables(learner) for learner in self.sample.learners]
                part[f"final_{name}"][:, lacking] = np.nan

    def _run_stepped(self, seeds: np.ndarray, history: History, part: Arrays, stop: Any) -> None:
        group_seed, *member_seeds = seeds[0].tolist()
        learners = [
            _build(recipe, recipe.make_env(), seed)
            for recipe, seed in zip(self.recipes, member_seeds, strict=True)
        ]
        newcomers = iter(learners[self.founders :])
        try:
            roster = Roster(self.make_exchange(), group_seed)
            roster.add(learners[: self.founders])
            for episodes, event in segments(self.schedule, history.returns.shape[-1]):
                log, rows = history.select(0), roster.seats["seat"].tolist()
                for episode in episodes:
                    if stop is not None and stop.is_set():
                        raise CancelledError
                    roster.play(log, episode, rows, self.max_episode_steps)
                if isinstance(event, Join):
                    roster.add([next(newcomers)])
                elif isinstance(event, Leave):
                    roster.remove(roster.position(event.member))
        finally:
            for learner in learners:
                learner.close()
                learner.env.close()

        if "numbers_sent" in part:
            part["numbers_sent"][:] = roster.group["numbers_sent"]
        for seat in roster.seats["seat"]:
            for name, table in _tables(learners[seat]).items():
                if f"final_{name}" in part:
                    part[f"final_{name}"][(0, seat, *map(slice, table.shape))] = table


def _seeds(seed: int, runs: range, count: int) -> np.ndarray:
    """For each run, a seed for the group and then one for each member."""
    sequences = (np.random.SeedSequence(seed, spawn_key=(run,)) for run in runs)
    return np.array([sequence.generate_state(count, np.uint64) for sequence in sequences])


def _build(recipe: Recipe, env: gym.Env[Any, Any], seed: int) -> Learner:
    ours = isinstance(recipe.agent, type) and issubclass(recipe.agent, Agent)
    # Others' agents may hand their seed to NumPy's global state, which takes 32 bits.
    seed, params = seed if ours else seed >> 33, deepcopy(recipe.params)  # Runs share nothing.
    return as_learner(recipe.agent(env, seed=seed, **params), env)


def _starts_alike(make_agent: Any) -> bool:
    """Whether only its streams depend on its seed, because no user's code sets it up."""
    set_up = (getattr(make_agent, name, None) for name in ("__init__", "prepare"))
    return all(getattr(step, "__module__", "").startswith("satisficing_rl.") for step in set_up)


def _repeatable(make_env: Callable[[], gym.Env[Any, Any]]) -> gym.Env[Any, Any]:
    env = make_env()
    table = table_of(env)
    again = table and table_of(make_env())
    if table and not (again and table[0].same_as(again[0])):
        raise ValueError(
            f"{env.unwrapped} is a different world each time it is made, so the runs could not "
            "be repeated. Fix its map, for example with desc."
        )
    return env


def _tables(learner: Learner) -> Arrays:
    """The tables that results can hold: those of floats, by state or by state and action."""
    return {
        name: getattr(learner, name)
        for name, field in learner.fields.items()
        if isinstance(field, Table) and field.dtype is float and not field.slots
    }


def _table_shapes(learners: Sequence[Learner]) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for learner in learners:
        for name, table in _tables(learner).items():
            shapes[name] = tuple(map(max, shapes.get(name, table.shape), table.shape))
    return shapes


def _fill_from_traces(part: Arrays, history: History) -> None:
    for name in part.keys() & history.traced:
        part[name][...] = history[name]
    if "leader" in part:
        part["leader"][...] = (history["leads"] == 1).argmax(axis=1)
    if "present" in part:
        part["present"][...] = ~np.isnan(history["n_g"])  # Every member has an N_G.
