"""The class behind every exchange."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np

from satisficing_rl import checks
from satisficing_rl.engine import ExchangeRule, Parameter, Struct, Structs, Variable, kernel
from satisficing_rl.engine.fields import Declared, register
from satisficing_rl.engine.loop import GROUP, refuse_engine_names
from satisficing_rl.engine.rules import Rule
from satisficing_rl.engine.streams import next_words
from satisficing_rl.members.member import Member
from satisficing_rl.members.tabular import TabularMember

EXCHANGES: dict[str, type["Exchange"]] = {}
"""The exchanges that experiments and saved files can name."""

RETURNS = {"e_g": 0.0, "n_g": 0.0, "gamma_g": 0.0, "earlier_e_g": 0.0, "earlier_n_g": 0.0}
"""The `member_fields` of an exchange that calls `latest_return`."""


@kernel
def latest_return(group: Struct, member: Struct) -> float:
    """Its return since the last meeting, or the mean of several. Call it once at each meeting.

    Every member keeps E_G, so this is E_G without the share that earlier episodes have in it.
    """
    earlier = member.earlier_n_g * member.gamma_g**group.every
    share = earlier / (member.n_g - earlier) if member.n_g > earlier else 0.0
    latest = member.e_g + share * (member.e_g - member.earlier_e_g)
    member.earlier_e_g, member.earlier_n_g = member.e_g, member.n_g
    return latest


class Exchange(Declared):
    """What members do between episodes. This base class does nothing.

    A subclass gives either a compiled `rule`, or a Python method `exchange(members)` that returns
    how many numbers were sent. For one that works over a graph, subclass `Sharing` instead.

    Attributes:
        every: The members meet after every this many episodes.
    """

    name: ClassVar[str]
    rule: ClassVar[ExchangeRule] = ExchangeRule()
    member_fields: ClassVar[Mapping[str, float]] = {}
    """The numbers that the rule uses on each member. If a member has none of that name, the
    group keeps one for it, starting from the value given here."""
    table_fields: ClassVar[tuple[str, ...]] = ()
    """The tables that the rule uses, which every member must have in the same shape."""
    recorded: ClassVar[tuple[str, ...]] = ()
    """What an experiment records by default, besides returns and lengths."""
    unrecorded: ClassVar[tuple[str, ...]] = ()
    """The `member_fields` that are only the rule's working, and that experiments do not offer."""
    roles: ClassVar[Mapping[str, tuple[str, int]]] = {}
    """Names that pick one member: the one whose field, times the sign given here, is greatest."""
    uses_steps: ClassVar[bool] = False
    """Whether the rule uses the steps that each member has taken since the last meeting."""
    is_off_policy = False
    """Whether members must be able to learn from steps that they did not choose."""
    advises = False
    """Whether it may choose actions for members, by the notes of `engine.rules.blank_notes`."""
    note_slots: ClassVar[Mapping[str, int]] = {}
    one_body: Any = False
    """Whether only the member that `leads` acts, and all learn from its steps."""

    every = Parameter(1, 1, dtype=int)

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        counters = {*(GROUP.names or ())} - {"every"}
        taken = "episodes", "stream", "world_stream", "predict_stream"
        refuse_engine_names(cls, cls.member_fields, taken)
        for name in cls._fields.keys() & counters:
            raise TypeError(f"{cls.__name__}.{name} needs another name: the engine uses this one")
        register(cls, EXCHANGES)

    def __init__(self, **parameters: Any) -> None:
        self._assign(parameters)

    def arguments(self) -> dict[str, Any]:
        """The constructor's arguments that are not declared fields, as JSON, for saving."""
        return {}

    @property
    def is_plain(self) -> bool:
        """Whether stepped members meet in Python."""
        return hasattr(self, "exchange")

    @property
    def all_hear_all(self) -> bool:
        """Whether every member hears every other, sooner or later."""
        return True

    def rule_for(self, rules: tuple[Rule, ...]) -> ExchangeRule | None:
        """How compiled members with these rules meet, or None if they have to be stepped."""
        return None if self.is_plain else self.rule

    def meet_in_python(self, group: Structs, members: Sequence[Member], seats: Structs) -> None:
        """Hold a plain exchange's meeting."""
        sent = self.exchange([each.learner for each in members if each.learner.episodes])  # type: ignore[attr-defined]
        group["numbers_sent"] += int(checks.number("What exchange returns", sent or 0, 0))

    def found(self, founders: Sequence[Member], seats: int, seed: int, names: Any) -> None:
        """Get ready for a group that is to have so many seats, or raise an error.

        `names` are those that the user gave to the founders, or None.
        """

    def admit(self, members: Sequence[Member], seats: Sequence[int]) -> None:
        """Raise an error unless these members can take part together."""
        for member in {type(member.agent): member for member in members}.values():
            for name in self.member_fields.keys() & member.fields.keys():
                if isinstance(member.fields[name], Variable) and not member.has_number(name):
                    reason = f"its {name!r} is a whole number, but member_fields are real numbers"
                    raise self.refusal(member, f"{reason}. Give the exchange's field another name")
        for member in members if self.uses_steps or self.advises else ():
            self._check_numbering(member, members[0])
        for name in self.table_fields:
            for member in members:
                if isinstance(member, TabularMember) and member.numbers_states_as_seen():
                    reason = "it numbers states as it sees them, so its rows match nobody else's"
                    raise self.refusal(member, reason)
                if len({each.learner._key_order for each in (member, members[0])} - {()}) > 1:
                    raise self.refusal(member, "its Dict space has other keys, or another order")
                table = getattr(member.agent, name, None)
                if not (isinstance(table, np.ndarray) and table.dtype == np.float64):
                    raise self.refusal(member, f"it has no table of floats named {name!r}")
                if table.shape != getattr(members[0].agent, name).shape:
                    raise self.refusal(member, f"its {name!r} differs in shape from the others'")

    def _check_numbering(self, member: Member, first: Any) -> None:
        if not isinstance(member, TabularMember):
            raise self.refusal(member, "it is not a tabular agent, a subclass of srl.Agent")
        own, other = member.tables, first.tables
        is_alike = own.states.matches(other.states) and own.actions.matches(other.actions)
        if member.numbers_states_as_seen() or not is_alike:
            raise self.refusal(member, "its states and actions are not numbered as the others'")
        if self.is_off_policy and member.agent.rule.overhear is None:
            raise self.refusal(member, "it cannot learn from another's steps or choices")
        for name in member.fields.keys() & {"advice", "chosen", "plan", "offered"}:
            if self.advises:
                raise self.refusal(member, f"its {name!r} needs another name: the exchange uses it")

    def workspace(self, members: Sequence[Member]) -> Any:
        """Arrays for the rule to work in, enough for these members."""
        return ()

    def positions(self, who: int | str, groups: np.ndarray, members: np.ndarray) -> np.ndarray:
        """In each run, where the member is that a seat number, a role or "random" picks."""
        if who == "random":
            return (next_words(groups["stream"]) % members.shape[1]).astype(int)
        if not isinstance(who, str):
            return (members["seat"] == who).argmax(axis=1)
        self.check_role(who)
        field, sign = self.roles[who]
        return (sign * members[field]).argmax(axis=1)

    def check_role(self, role: str) -> None:
        owners = {each: kind.name for kind in EXCHANGES.values() for each in kind.roles}
        checks.one_of("member", role, {**self.roles, **owners, "random": None})
        if role not in (*self.roles, "random"):
            raise ValueError(f"Only a {owners[role]} has a {role!r} member")

    def refusal(self, member: Member, reason: str) -> ValueError:
        kind = type(member.agent).__name__
        return ValueError(f"{kind} cannot take part in {type(self).__name__}: {reason}")


def as_exchange(exchange: Any) -> Exchange:
    if exchange is None or isinstance(exchange, Exchange):
        return Exchange() if exchange is None else exchange
    if callable(getattr(exchange, "exchange", None)) and not isinstance(exchange, type):
        stand_in: Any = Exchange()
        stand_in.exchange = exchange.exchange
        return stand_in
    raise TypeError(
        "exchange must be an instance such as srl.ShareRecord(), an instance of your own subclass "
        f"of srl.Sharing, or an object with a method exchange(members), not {exchange!r}"
    )
