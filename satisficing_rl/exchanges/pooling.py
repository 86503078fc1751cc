"""Exchanges in which a member adopts the greatest, the mean or a quantile of what it hears.

A number that is −inf was not posted. A member pools its own true numbers, even if it misreports.
"""

from collections.abc import Mapping, Sequence
from copy import copy
from functools import cache
from typing import Any, ClassVar, NamedTuple

import numpy as np

from satisficing_rl import checks
from satisficing_rl.engine import ExchangeRule, Parameter, Struct, Structs, kernel
from satisficing_rl.engine.fields import Field
from satisficing_rl.exchanges.links import Links, hear_alike
from satisficing_rl.exchanges.network import identity
from satisficing_rl.exchanges.sharing import Kernel, Sharing, meeting
from satisficing_rl.members.member import Member

MEAN, GREATEST = -1.0, 1.0
POOLS = {"max": GREATEST, "mean": MEAN, "median": 0.5, "min": 0.0}
"""What a kernel reads as `group.pool`: a quantile from 0 to 1, or else `MEAN`."""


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


class Bias(Field):
    """One number for all, a list by seat, or a dict by seat or name. It is set once."""

    is_parameter = True

    def __get__(self, owner: Any, _: type | None = None) -> Any:
        return self if owner is None else copy(owner._bias)

    def __set__(self, owner: Any, bias: Any) -> None:
        if hasattr(owner, "_bias"):
            raise AttributeError("bias is read-only")
        if isinstance(bias, Mapping):
            owner._bias = {who: checks.number(f"The bias of {who!r}", bias[who]) for who in bias}
        elif isinstance(bias, list | tuple | np.ndarray):
            owner._bias = [checks.number("Each bias", each) for each in bias]
        else:
            owner._bias = checks.number("bias", bias)


class Pooling(Sharing):
    """A `Sharing` exchange that pools each number of the posts that a member hears.

    Attributes:
        pool: `"max"`, `"mean"`, `"median"`, `"min"`, or a quantile from 0 to 1.
        bias: What members add to their posts, and so misreport by. It is one number for all, a
            list with one for each seat, or a dict by seat or name, such as `{0: 2.0}`.
    """

    message: ClassVar[tuple[Kernel, Kernel]]
    """Two kernels of `(member, table, numbers)`, which post its own numbers and adopt the pooled
    ones. There is one number, or one for each entry of the last of its `table_fields`."""
    uses_weights = True
    _bias: Any

    pool = Pool("max", 0, 1)
    bias = Bias(0.0)

    @property
    def rule(self) -> ExchangeRule:  # type: ignore[override]
        is_greatest = self.pool == "max" and not self._bias
        alike = is_greatest and self.topology.given == "complete" and not self.link_loss
        return _rule(*self.message, 0 if self.table_fields else 1, is_greatest, alike)

    def message_size(self, member: Any) -> int:
        return getattr(member, self.table_fields[-1]).size if self.table_fields else 1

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

    def workspace(self, members: Sequence[Member]) -> Any:
        bias = np.array([*self._bias, 0.0] if isinstance(self._bias, list) else [self._bias], float)
        links, posts, heard, _ = super().workspace(members)
        return Pools(links, bias, posts, heard.reshape(posts.T.shape), *np.empty((3, len(posts.T))))

    def arguments(self) -> dict[str, Any]:
        return {"bias": self._bias}

    def __repr__(self) -> str:
        bias = self._bias
        if isinstance(bias, list):
            bias = {seat: each for seat, each in enumerate(bias) if each}
        return super().__repr__()[:-1] + f", bias={bias}" * bool(bias) + ")"


class Pools(NamedTuple):
    """Room for a meeting. Every array but `bias` has an entry for each column of a post.

    Attributes:
        bias: By seat. The last is for all later seats.
        posts: A row for each member, without its bias.
        heard: The speakers' numbers in rising order, in a row for each column.
        weights: Σ w over the speakers.
        totals: Σ w·x over the speakers, or their greatest x.
        pooled: What one listener makes of these and of its own numbers.
    """

    links: Links
    bias: np.ndarray
    posts: np.ndarray
    heard: np.ndarray
    weights: np.ndarray
    totals: np.ndarray
    pooled: np.ndarray


@cache
def _rule(post: Kernel, adopt: Kernel, size: int, is_greatest: bool, alike: bool) -> ExchangeRule:
    """`size` is a post's length, or 0 if that varies. A loop of known length is faster."""
    combine, pool = (gather_greatest, greatest) if is_greatest else (gather_any, any_pool)

    @kernel
    def write(group: Struct, members: Structs, tables: Structs, pools: Pools, speaker: int) -> int:
        post(members[speaker], tables[speaker], pools.posts[speaker])
        return (size or len(pools.pooled)) if pools.posts[speaker, 0] > -np.inf else 0

    @kernel
    def gather(group: Struct, members: Any, tables: Any, pools: Pools, speakers: Any) -> int:
        combine(group, members, pools, speakers, size or len(pools.pooled))
        return len(speakers)

    @kernel
    def read(group: Struct, members: Any, tables: Any, pools: Pools, listener: int, _: Any) -> None:
        for column in range(size or len(pools.pooled)):
            pools.pooled[column] = pool(group, members, pools, listener, column)
        adopt(members[listener], tables[listener], pools.pooled)

    return meeting(write, gather, read, post, adopt, pool, alike=alike)


@kernel
def bias_of(member: Struct, pools: Pools) -> float:
    return pools.bias[min(member.seat, len(pools.bias) - 1)]


@kernel
def gather_greatest(group: Struct, members: Any, pools: Pools, speakers: Any, width: int) -> None:
    """The default, kept apart so that it compiles and runs fast. No member may have a bias."""
    for column in range(width):
        pools.totals[column] = -np.inf
    for speaker in speakers:
        for column in range(width):
            pools.totals[column] = greatest(group, members, pools, np.uint64(speaker), column)


@kernel
def greatest(group: Struct, members: Structs, pools: Pools, position: Any, column: int) -> float:
    own, others = pools.posts[position, column], pools.totals[column]
    return own if own > others else others


@kernel
def gather_any(group: Struct, members: Structs, pools: Pools, speakers: Any, width: int) -> None:
    for column in range(width):
        count, weights, total = 0, 0.0, 0.0
        for at in speakers:
            value = pools.posts[at, column] + bias_of(members[at], pools)
            if value > -np.inf:
                pools.heard[column, count], weight = value, pools.links.weights[at]
                count, weights, total = count + 1, weights + weight, total + weight * value
        pools.weights[column], pools.totals[column] = weights, total
        if group.pool != MEAN:
            _sort(pools.heard[column], count)


@kernel
def any_pool(group: Struct, members: Structs, pools: Pools, listener: int, column: int) -> float:
    """The pool of what was gathered, less the `echo` of its own post, with its own true number.

    A quantile lies between the two nearest values, as in NumPy's default method.
    """
    own, links, values = pools.posts[listener, column], pools.links, pools.heard[column]
    has_own, weight = own > -np.inf, links.weights[listener]
    has_echo = has_own and hear_alike(group, links) and links.arrives[listener]
    echo = own + bias_of(members[listener], pools) if has_echo else np.inf
    count = pools.weights[column] / weight - has_echo  # Its own number weighs 1.
    if count == 0:
        return own
    if group.pool == MEAN:
        added = own - echo if has_echo else own if has_own else 0.0
        return (pools.totals[column] / weight + added) / (count + has_own)
    place, first = group.pool * (count + has_own - 1), not has_own  # A missing `own` is −inf.
    lower = _ranked(values, int(count), echo, own, first + int(place))
    upper = _ranked(values, int(count), echo, own, first + int(np.ceil(place)))
    return lower + (place - int(place)) * (upper - lower)


@kernel
def _ranked(values: np.ndarray, others: int, echo: float, own: float, rank: int) -> float:
    """The value of this rank, once `echo` is taken out of the sorted values and `own` put in."""
    below = values[rank - 1 + (values[rank - 1] >= echo)] if rank > 0 else -np.inf
    above = values[rank + (values[rank] >= echo)] if rank < others else np.inf
    return min(max(own, below), above)


@kernel
def _sort(values: np.ndarray, count: int) -> None:
    """Shell's sort. Numba's own allocates, which the loop's kernels cannot."""
    gap = count
    while gap > 1:
        gap = (gap // 4) | 1
        for at in range(gap, count):
            value = values[at]
            while at >= gap and values[at - gap] > value:
                values[at], at = values[at - gap], at - gap
            values[at] = value
