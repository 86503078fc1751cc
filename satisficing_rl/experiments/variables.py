"""What a group's runs can record, the shape of each variable, and where its values come from."""

import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from satisficing_rl.analysis.summaries import CURVES, EVALUATIONS
from satisficing_rl.engine.fields import Table
from satisficing_rl.exchanges.base import Exchange
from satisficing_rl.experiments.spec import Settings
from satisficing_rl.members.member import Member
from satisficing_rl.members.tabular import TabularMember
from satisficing_rl.play.driver import Controls
from satisficing_rl.play.history import ARM_MEAN, ELAPSED, VISITS
from satisficing_rl.play.roster import Roster
from satisficing_rl.store.files import Arrays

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


def recordable(roster: Roster, asked: Collection[str]) -> dict[str, str | None]:
    """Each name that `record` may give, and what the log has to keep for it, if anything."""
    own: dict[str, str | None] = {"present": "n_g"}  # Every member has an N_G.
    if "leader" in roster.exchange.roles:
        own["leader"] = roster.exchange.roles["leader"][0]
    own |= dict.fromkeys(["numbers_sent", *["degree"] * bool(roster.topology), "tables", GREEDY])
    # Some mean nothing across runs, and a plain agent's `episode_length`, say, is not the real one.
    hidden = [*CURVES, *own, EVALUATIONS, "best_return", *roster.exchange.unrecorded]
    hidden += [VISITS] * any(map(_numbers_states_as_seen, roster.members))
    logged = {name: name for name in roster.recordable(asked) if name not in hidden}
    return dict.fromkeys(CURVES) | logged | own


def wanted(roster: Roster, settings: Settings, comes_and_goes: bool) -> set[str]:
    """What to record, where the roster has it. The scores are worked out from some of it."""
    names = {"episode_return", ARM_MEAN, *(settings.record or ())}
    if settings.steps or settings.summaries_only or settings.record is None:
        names.add("episode_length")
    if settings.record is None and not settings.summaries_only:
        names.update(roster.exchange.recorded)
        names.update(["present"] * bool(comes_and_goes or roster.exchange.roles))
        meets = type(roster.exchange) is not Exchange or roster.exchange.is_plain
        names.update(["numbers_sent"] * meets)
        names.update(["degree"] * ("graph" in settings.exchange_params))
    return names


def layouts(roster: Roster, controls: Controls, record: Any, has_gaps: bool) -> dict[str, Layout]:
    """The variables of one run. `roster` holds everyone who ever takes part."""
    episodes = controls.episodes or math.ceil((controls.steps or 1) / GUESSED_EPISODE_STEPS)
    sizes = {"member": roster.bodies, "processor": len(roster.members), "episode": episodes}
    sizes["state"] = roster.visited_states(record)
    sizes["evaluation"] = episodes // (controls.evaluate_every or 1)
    who = "processor" if roster.exchange.one_body else "member"

    def over(*dims: str, dtype: Any = float) -> Layout:
        return Layout(dims, tuple(sizes[dim] for dim in dims), np.dtype(dtype))

    whole = float if controls.may_end_early else np.int32  # What is not played has to be NaN.
    special = {
        "episode_return": over("member", "episode"),
        "episode_length": over("member", "episode", dtype=float if has_gaps else whole),
        "present": over(who, "episode", dtype=bool),
        ELAPSED: over("episode"),
        "numbers_sent": over(dtype=np.int64),
        GREEDY: over(who),
    }
    special |= {"leader": over("episode", dtype=whole)} if "leader" in roster.exchange.roles else {}
    special |= {"degree": over(who)} if roster.topology else {}
    special |= {VISITS: over("member", "state", dtype=np.int64)} if sizes["state"] else {}
    layout = {name: special.get(name, over(who, "episode")) for name in record if name != "tables"}
    layout |= {EVALUATIONS: over(who, "evaluation")} if controls.evaluate_every else {}
    tables = [*map(tables_of, dict.fromkeys(roster.members))] if "tables" in record else []
    for name in (name for own in tables for name in own):
        shape = np.max([own[name].shape for own in tables if name in own], axis=0).tolist()
        sizes |= zip(dims := ("state", "action")[: len(shape)], shape, strict=True)
        layout[name] = over(who, *dims)
    return layout


def tables_of(member: Member) -> Arrays:
    """The tables that results can hold: those of floats, by state or by state and action."""
    return {
        f"final_{name}": getattr(member.agent, name)
        for name, field in member.fields.items()
        if isinstance(field, Table) and field.dtype is float and not field.slots
        if not _numbers_states_as_seen(member)
    }


def _numbers_states_as_seen(member: Member) -> bool:
    return isinstance(member, TabularMember) and member.numbers_states_as_seen()
