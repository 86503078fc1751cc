"""The sharing exchanges in which a member adopts the pool of the numbers that it hears."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from satisficing_rl import checks
from satisficing_rl.engine import ExchangeRule, Parameter, kernel
from satisficing_rl.engine.compiler import Struct, Structs
from satisficing_rl.exchanges.links import COMPLETE
from satisficing_rl.exchanges.network import identity
from satisficing_rl.exchanges.pools import (
    GREATEST,
    MEAN,
    Pools,
    pool_greatest_of_all,
    pool_on_graph,
)
from satisficing_rl.exchanges.sharing import Kernel, Sharing, meeting
from satisficing_rl.members.member import Member

POOLS = {"max": GREATEST, "mean": MEAN, "median": 0.5, "min": 0.0}


class Pool(Parameter):
    """One of `POOLS` by name, or a quantile."""

    def __get__(self, owner: Any, _: type | None = None) -> Any:
        value = super().__get__(owner)
        return {GREATEST: "max", MEAN: "mean"}.get(value, value)

    def encode(self, owner: Any, value: Any) -> float:
        if owner.topology.weight and value != "mean":
            raise ValueError(f'A weight has a meaning only with pool="mean", not {value!r}')
        if isinstance(value, str):
            return POOLS[checks.one_of("pool (or give a quantile from 0 to 1)", value, POOLS)]
        return checks.number("pool, as a quantile,", value, 0, 1)

    def verify(self, owner: Any, stored: np.ndarray) -> None:
        super().verify(owner, stored[stored != MEAN])


class Message(NamedTuple):
    """What is pooled, as two kernels of `(member, table, numbers)`.

    Attributes:
        post: Writes the member's own numbers.
        adopt: Takes the pooled ones.
        size: How many there are, if that never varies. A loop of known length is faster.
    """

    post: Kernel
    adopt: Kernel
    size: int = 0


class Pooling(Sharing):
    """A `Sharing` exchange that pools each number of the posts that a member hears.

    Args:
        bias: What members add to their posts, and so misreport by. It is one number for all, a
            list with one for each seat, or a dict by seat or name, such as `{0: 2.0}`.

    Attributes:
        pool: `"max"`, `"mean"`, `"median"`, `"min"`, or a quantile from 0 to 1.
    """

    message: ClassVar[Message]
    uses_weights = True

    pool = Pool("max", 0, 1)

    def __init__(
        self,
        *,
        graph: Any = "complete",
        newcomers: int = 0,
        weight: Any = None,
        bias: Any = 0.0,
        **parameters: Any,
    ) -> None:
        self._bias = _checked_bias(bias)
        super().__init__(graph=graph, newcomers=newcomers, weight=weight, **parameters)

    @property
    def bias(self) -> Any:
        return self._bias if isinstance(self._bias, float) else self._bias.copy()

    @property
    def rule(self) -> ExchangeRule:  # type: ignore[override]
        is_usual = self.topology.shape == COMPLETE and self.pool == "max"
        is_usual = is_usual and not (self.link_loss or self._bias)
        return _rule(self.message, pool_greatest_of_all if is_usual else pool_on_graph)

    def found(self, founders: Sequence[Member], seats: int, seed: int, names: Any) -> None:
        super().found(founders, seats, seed, names)
        seats += self.topology.newcomers
        if isinstance(self._bias, list) and len(self._bias) != seats:
            raise ValueError(
                f"bias lists {len(self._bias)} numbers, but there are {seats} members, counting "
                "newcomers. To give only some, use a dict by seat"
            )
        if isinstance(self._bias, dict):
            callings = range(seats), map("agent_{}".format, range(seats)), names or ()
            seat_of = {identity(who): at for each in callings for at, who in enumerate(each)}
            for who in (who for who in self._bias if identity(who) not in seat_of):
                raise ValueError(f"bias names {who!r}, but none of the {seats} members is that one")
            by_seat = {seat_of[identity(who)]: bias for who, bias in self._bias.items()}
            self._bias = [by_seat.get(seat, 0.0) for seat in range(seats)]

    def message_type(self, member: Any) -> np.dtype:
        """The type of the elements that `post` and `adopt` see their numbers as."""
        return np.dtype(float)

    def workspace(self, members: Sequence[Member]) -> Pools:
        bias = [*self._bias, 0.0] if isinstance(self._bias, list) else [self._bias]
        mail, kind = super().workspace(members), self.message_type(members[0].learner)
        boxes = mail.posts.view(kind), mail.heard.view(kind)
        return Pools(*mail, np.array(bias, float), *boxes)  # type: ignore[call-arg]

    def arguments(self) -> dict[str, Any]:
        return {"bias": self._bias}

    def __repr__(self) -> str:
        bias = self._bias
        if isinstance(bias, list):
            bias = {seat: each for seat, each in enumerate(bias) if each}
        return super().__repr__()[:-1] + f", bias={bias}" * bool(bias) + ")"


def _checked_bias(bias: Any) -> Any:
    if isinstance(bias, Mapping):
        return {who: checks.number(f"The bias of {who!r}", each) for who, each in bias.items()}
    if isinstance(bias, list | tuple | np.ndarray):
        return [checks.number("Each bias", each) for each in bias]
    return checks.number("bias", bias)


@cache
def _rule(message: Message, pool: Kernel) -> ExchangeRule:
    post, adopt, size = message

    @kernel
    def write(group: Struct, members: Structs, tables: Structs, pools: Pools, speaker: int) -> int:
        post(members[speaker], tables[speaker], pools.outbox[speaker])
        return (size if size else pools.posts.shape[1]) if pools.posts[speaker, 0] > -np.inf else 0

    @kernel
    def combine(group: Struct, members: Structs, tables: Structs, pools: Pools) -> None:
        pool(group, members, pools, size if size else pools.posts.shape[1])

    @kernel
    def read(group: Struct, members: Structs, tables: Structs, pools: Pools, listener: int) -> None:
        adopt(members[listener], tables[listener], pools.inbox[listener])

    return meeting(write, read, combine, post, adopt, pool)
