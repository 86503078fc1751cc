"""What a group's runs can record, the shape of each variable, and where its values come from."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from satisficing_rl.analysis.summaries import CURVES, EVALUATIONS
from satisficing_rl.engine.fields import Table
from satisficing_rl.exchanges.base import Exchange
from satisficing_rl.experiments.spec import Settings
from satisficing_rl.members.member import Member
from satisficing_rl.members.tabular import TabularMember
from satisficing_rl.play.driver import Controls
from satisficing_rl.play.history import ARM_MEAN, ELAPSED, VISITS, Log
from satisficing_rl.play.roster import Roster
from satisficing_rl.store.files import Arrays

OPEN_DIMS = ("episode", "evaluation")
"""Under a budget of steps, these are as long as the longest run needs."""
GREEDY = "greedy_return"
GUESSED_EPISODE_STEPS = 100
"""What memory is planned with, before any run has shown how long its episodes are."""


class Layout(NamedTuple):
    """One run's part of a recorded variable."""

    dims: tuple[str, ...]
    shape: tuple[int, ...]
    dtype: np.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def logged(roster: Roster, asked: Collection[str]) -> list[str]:
    """The names that `learn` could record, but for those that mean nothing across runs."""
    # A plain agent's own `episode_length`, say, must not stand in for the real one.
    working = [*_results_own(roster), EVALUATIONS, "best_return", *roster.exchange.unrecorded]
    working += [VISITS] * any(map(_numbers_states_as_seen, roster.members))
    return [name for name in roster.recordable(asked) if name not in working]


def recordable(roster: Roster, asked: Collection[str]) -> tuple[str, ...]:
    return *CURVES, *logged(roster, asked), *_results_own(roster)[len(CURVES) :]


def wanted(roster: Roster, settings: Settings, comes_and_goes: bool) -> set[str]:
    """What to record, where the roster has it. The scores are worked out from some of it."""
    names = {"episode_return", ARM_MEAN, *(settings.record or ())}
    if settings.steps or settings.summaries_only or settings.record is None:
        names.add("episode_length")
    if settings.record is None and not settings.summaries_only:
        names.update(roster.exchange.recorded)
        names.update(["present"] * bool(comes_and_goes or roster.exchange.roles))
        names.update(["numbers_sent"] * (type(roster.exchange) is not Exchange))
        names.update(["degree"] * ("graph" in settings.exchange_params))
    return names


def planned_episodes(controls: Controls) -> int:
    return controls.episodes or math.ceil((controls.steps or 1) / GUESSED_EPISODE_STEPS)


def layouts(roster: Roster, controls: Controls, record: Collection[str]) -> dict[str, Layout]:
    """The variables of one run. `roster` holds everyone who ever takes part."""
    one_body, seats, episodes = (
        roster.exchange.one_body,
        len(roster.members),
        planned_episodes(controls),
    )
    who, bodies = ("processor", 1) if one_body else ("member", seats)
    each = (who, "episode"), (seats, episodes)
    special: dict[str, Any] = {
        "episode_return": (("member", "episode"), (bodies, episodes), float),
        "episode_length": (("member", "episode"), (bodies, episodes), np.int32),
        "present": (*each, bool),
        ELAPSED: (("episode",), (episodes,), float),
        "numbers_sent": ((), (), np.int64),
        GREEDY: ((who,), (seats,), float),
    }
    if "leader" in roster.exchange.roles:
        special["leader"] = ("episode",), (episodes,), np.int32
    special |= dict.fromkeys(["degree"] * bool(roster.topology), ((who,), (seats,), float))
    if n_states := roster.visited_states(record):
        special[VISITS] = ("member", "state"), (bodies, n_states), np.int64
    shapes = {name: special.get(name, (*each, float)) for name in record if name != "tables"}
    if every := controls.evaluate_every:
        shapes[EVALUATIONS] = (who, "evaluation"), (seats, episodes // every), float
    for name, shape in _table_shapes(roster.members).items() if "tables" in record else ():
        shapes[f"final_{name}"] = (who, *("state", "action")[: len(shape)]), (seats, *shape), float
    layout = {name: Layout(d, shape, np.dtype(t)) for name, (d, shape, t) in shapes.items()}
    if controls.may_end_early:  # So that the episodes which a run did not play can be NaN.
        for name in layout.keys() & {"episode_length", "leader"}:
            layout[name] = layout[name]._replace(dtype=np.dtype(float))
    return layout


def to_log(roster: Roster, record: Collection[str]) -> list[str]:
    """What the log needs, for `from_log` to give these variables."""
    names = [name for name in logged(roster, record) if name in record]
    names += (
        [roster.exchange.roles["leader"][0]] if "leader" in record and "leader" not in names else []
    )
    return list(dict.fromkeys(names + ["n_g"] * ("present" in record)))


def from_log(log: Log, roster: Roster, wanted: Collection[str]) -> Arrays:
    history = log.history(slice(None))
    arrays = {"episode_return": history.returns, "episode_length": history.lengths}
    arrays |= {
        name: history[name]
        for name in (*history.traced, *[VISITS] * log.counts_visits)
        if name in wanted
    }
    arrays[EVALUATIONS] = history.evaluations
    if ELAPSED in wanted:
        arrays[ELAPSED] = arrays[ELAPSED][:, 0]
    if "leader" in wanted and "leader" not in arrays:
        arrays["leader"] = (history[roster.exchange.roles["leader"][0]] == 1).argmax(axis=1)
    if "present" in wanted:
        arrays["present"] = ~np.isnan(history["n_g"])  # Every member has an N_G.
    return {name: values for name, values in arrays.items() if name in wanted}


def tables_of(member: Member) -> Arrays:
    """The tables that results can hold: those of floats, by state or by state and action."""
    return {
        name: getattr(member.agent, name)
        for name, field in member.fields.items()
        if isinstance(field, Table) and field.dtype is float and not field.slots
        if not _numbers_states_as_seen(member)
    }


def _results_own(roster: Roster) -> tuple[str, ...]:
    leader = ["leader"] * ("leader" in roster.exchange.roles)
    degree = ["degree"] * bool(roster.topology)
    return *CURVES, "present", *leader, "numbers_sent", *degree, "tables", GREEDY


def _numbers_states_as_seen(member: Member) -> bool:
    return isinstance(member, TabularMember) and member.numbers_states_as_seen()


def _table_shapes(members: Sequence[Member]) -> dict[str, tuple[int, ...]]:
    shapes: dict[str, tuple[int, ...]] = {}
    for member in dict.fromkeys(members):
        for name, table in tables_of(member).items():
            shapes[name] = tuple(map(max, shapes.get(name, table.shape), table.shape))
    return shapes
