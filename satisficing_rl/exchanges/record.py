"""Sharing one number, the record (Sonota, Kamiya and Takahashi, eq. 10)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from satisficing_rl.engine import Struct, Structs, kernel
from satisficing_rl.exchanges.pooling import Pooling
from satisficing_rl.members.member import Member


@kernel
def post_record(member: Struct, table: Structs, numbers: np.ndarray) -> None:
    numbers[0] = member.record


@kernel
def adopt_record(member: Struct, table: Structs, pooled: np.ndarray) -> None:
    """ℵ_G = max over members of E_G, by default. It is replaced each time, so it can fall."""
    if pooled[0] > -np.inf:
        member.aspiration = pooled[0]


class ShareRecord(Pooling):
    """Every member aspires to the best record that it hears: one number from each.

    Any agent can post a record. Those with a global `aspiration` also chase the best one.
    """

    name = "record"
    message = post_record, adopt_record
    member_fields = {"record": -np.inf, "aspiration": -np.inf}

    def found(self, founders: Sequence[Member], seats: int, seed: int, names: Any) -> None:
        if not any(member.has_number("aspiration") for member in founders):
            reason = "no member has one global aspiration to set, as GRC and Satisficer do"
            raise self.refusal(founders[0], reason)
        super().found(founders, seats, seed, names)
