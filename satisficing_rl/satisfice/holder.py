"""Who searches in a group.

A member that sets the record is its holder, and the others are followers. A follower may stop when
it matches the record. The holder's aspiration is only its own record handed back, which says
nothing of what is possible, so it goes on. Someone therefore finishes the search.

Every meeting ends with `tell`, whatever the exchange, so an exchange need only set `aspiration`.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from types import SimpleNamespace
from typing import Any

from satisficing_rl.engine import ExchangeRule, Parameter, Struct, Structs, Variable, kernel
from satisficing_rl.engine.fields import Declared
from satisficing_rl.engine.rules import nothing_to_share
from satisficing_rl.members.member import Member


class Aspiration(Parameter):
    """Once a user sets it, it is no longer one that was heard."""

    def __set__(self, owner: Any, value: Any) -> None:
        super().__set__(owner, value)
        owner.aspiration_is_heard = owner.holds_record = 0.0


class Aspirer(Declared):
    """The fields of an agent that is told where its aspiration came from.

    Attributes:
        aspiration_is_heard: 1 if an exchange set its aspiration, and 0 if a user did.
        holds_record: 1 if what it heard came from itself.
    """

    aspiration = Aspiration(None, none=math.inf)
    aspiration_is_heard = Variable(0.0, 0, 1)
    holds_record = Variable(0.0, 0, 1)
    earlier_aspiration = Variable(0.0)  # As the latest meeting began.
    yields_ties = Variable(0.0, 0, 1)

    @property
    def _level(self) -> float:
        """ℵ, or ∞ with none. A policy that is proven to meet it satisfies."""
        return self._values["aspiration"].item()

    @property
    def _goal(self) -> float:
        """The return that ends its search. Its own record, handed back by a group, does not."""
        return math.inf if self.holds_record else self._level


@kernel
def tell(members: Structs, all_hear_all: bool) -> None:
    """After a meeting, tell each member whether its aspiration was heard, and whether from itself.

    A member takes the record by raising it, and not by drawing level. It loses the record only
    when another raises it. If no holder is left, the first member that matches the record takes it.
    Those that raise it together all hold it, but one that `yields_ties` leaves it to the first.
    """
    is_held, taken = False, math.nan
    for member in members:
        if math.isnan(member.holds_record):  # In a mixed group, a kind that is not told.
            continue
        earlier = member.earlier_aspiration if member.aspiration_is_heard else -math.inf
        if member.aspiration != member.earlier_aspiration:
            member.aspiration_is_heard = 1.0
        if member.aspiration_is_heard and max(member.record, member.aspiration) > earlier:
            yields = all_hear_all and member.yields_ties == 1.0 and member.record == taken
            member.holds_record = 1.0 if member.record >= member.aspiration and not yields else 0.0
            taken = member.record if member.holds_record else taken
        is_held |= member.holds_record == 1.0
    for member in members:
        if not is_held and member.aspiration_is_heard == 1.0 and member.record >= member.aspiration:
            member.holds_record, is_held = 1.0, True


@cache
def telling(rule: ExchangeRule, all_hear_all: bool) -> ExchangeRule:
    """A compiled exchange's rule, for a group in which some members are told."""
    if (exchange := rule.meet) is nothing_to_share:
        return rule

    def meet(group: Struct, members: Structs, tables: Structs, workspace: Any) -> None:
        for member in members:
            member.earlier_aspiration = member.aspiration
        exchange(group, members, tables, workspace)
        tell(members, all_hear_all)

    told = rule._replace(meet=kernel(meet))
    # These decide how the code is cached.
    meet.__qualname__ = f"telling_{all_hear_all}_{exchange.__qualname__}"
    meet.__module__ = exchange.__module__
    return told


def meet_and_tell(meet: Callable[[], None], members: Sequence[Member], all_hear_all: bool) -> None:
    """The same for stepped members. A plain agent is told if it has the two attributes."""
    told = ("aspiration_is_heard", "holds_record")  # Setting an aspiration in Python clears them.
    structs = [SimpleNamespace(**{name: it.number(name) for name in told}) for it in members]
    aspirations = [member.number("aspiration", math.inf) for member in members]
    meet()
    for member, struct, was in zip(members, structs, aspirations, strict=True):
        struct.earlier_aspiration, struct.aspiration = was, member.number("aspiration", math.inf)
        struct.record, struct.yields_ties = member.number("record"), member.number("yields_ties")
        struct.holds_record = struct.holds_record or member.number("holds_record")  # If so named.
    tell(structs, all_hear_all)
    for member, struct in zip(members, structs, strict=True):
        for name in told:
            setattr(member.learner, name, getattr(struct, name))
