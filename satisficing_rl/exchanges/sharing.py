"""Exchanges in which every member posts a message, and then hears those of its neighbours."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import deepcopy
from functools import cache
from inspect import signature
from numbers import Real
from typing import Any

import numpy as np

from satisficing_rl import checks
from satisficing_rl.engine import ExchangeRule, Parameter, Struct, Structs, kernel
from satisficing_rl.engine.fields import copy_fields
from satisficing_rl.exchanges.base import Exchange
from satisficing_rl.exchanges.links import compiled_search, find_speakers, hear_alike, open_links
from satisficing_rl.exchanges.topology import Topology
from satisficing_rl.members.member import Member

Kernel = Callable[..., Any]


class Sharing(Exchange):
    """An exchange in which each member posts one message, which its neighbours hear.

    A subclass says only what to post and what to do with what is heard. In plain Python it has
    the methods `post` and `hear`. Compiled, it has `rule = sharing_rule(post, hear)`.

    Args:
        graph: Who hears whom. It is `"complete"`, `"ring"`, `"star"`, a networkx graph, a sparse
            or dense matrix, a generator such as `{"generator": "small-world", "k": 6}`, or an
            edge list such as `{"path": "edges.csv"}`. A directed edge from u to v, like a 1 in
            `graph[u][v]`, means that u hears v. A member always hears itself.
        newcomers: How many of the graph's nodes are kept for members who join later.
        weight: The edges' attribute or column that weighs a neighbour. A matrix's is `"weight"`.

    Attributes:
        uses_weights: Whether it takes a `weight`. If so, `hear` has a last argument, `weights`,
            with one for each post that is heard.
        loss: The chance that a post is lost, so that none of the neighbours hears it.
        link_loss: The chance that one neighbour misses a post, whether or not the others do.
    """

    uses_weights: Any = False

    loss = Parameter(0.0, 0, 1)
    link_loss = Parameter(0.0, 0, 1)

    def __init__(
        self, *, graph: Any = "complete", newcomers: int = 0, weight: Any = None, **parameters: Any
    ) -> None:
        if "weight" in self._fields and weight is not None:  # A subclass's own parameter.
            parameters["weight"], weight = weight, None
        self.topology = Topology(graph, newcomers, weight)
        super().__init__(**parameters)
        if weight and not self.uses_weights:
            raise ValueError(f"A weight means nothing to {type(self).__name__}: see uses_weights")

    def post(self, member: Any) -> Any:
        """What a member tells its neighbours: a number, a collection of numbers, or None."""
        raise NotImplementedError

    def hear(self, member: Any, heard: list[Any]) -> None:
        """Change a member, given the posts that reached it, of which its own is the first."""
        raise NotImplementedError

    def message_size(self, member: Any) -> int:
        """How many numbers a member posts under a compiled rule."""
        return 1

    @property
    def graph(self) -> Any:
        """The graph's name if it has one for any size, and otherwise a frozen networkx graph.

        Assign another to rewire the group, between calls to `learn` or from a callback.
        """
        return self.topology.as_given()

    @graph.setter
    def graph(self, graph: Any) -> None:
        self.topology.rewire(graph)

    @property
    def is_plain(self) -> bool:
        return self.rule == Exchange.rule

    @property
    def all_hear_all(self) -> bool:
        return self.topology.given == "complete" and max(self.loss, self.link_loss) < 1.0

    def found(self, founders: Sequence[Member], seats: int, seed: int, names: Any) -> None:
        self.topology.lay_out(seats, seed, names)

    def admit(self, members: Sequence[Member], seats: Sequence[int]) -> None:
        super().admit(members, seats)
        kind = type(self)
        methods = [kind.post is not Sharing.post, kind.hear is not Sharing.hear]
        needs_methods = self.is_plain and kind.meet_in_python is Sharing.meet_in_python
        if hasattr(self, "exchange") or methods != [needs_methods] * 2:
            raise TypeError(
                f"{kind.__name__} needs either the two methods post(member) and hear(member, "
                "heard), or rule = sharing_rule(post, hear), and no method named exchange"
            )
        self.topology.check_seat(max(seats))

    def workspace(self, members: Sequence[Member]) -> Any:
        """The links, a row for each post, and room for what a listener hears and its weights."""
        size = len(members)
        width = checks.whole_number("message_size", self.message_size(members[0].learner), 1)
        return self.topology.links(size), *np.empty((2, size, width)), np.empty(size)

    def meet_in_python(self, group: Structs, members: Sequence[Member], seats: Structs) -> None:
        # The posts are copies, which hearing cannot change.
        posts = [deepcopy(self.post(it.learner)) if it.learner.episodes else None for it in members]
        group["numbers_sent"] += sum(_count(post) for post in posts if post is not None)
        for listener, others, weights in self._listeners(group, seats):
            if heard := [at for at in (listener, *others) if posts[at] is not None]:
                more = [weights[heard].tolist()] if self.uses_weights else []
                self.hear(members[listener].learner, [posts[at] for at in heard], *more)

    def _listeners(self, group: Structs, seats: Structs) -> Iterator[tuple[int, list[int], Any]]:
        """Each position, with those of the others that it hears, and its weights for them all."""
        copy_fields(self._values, group)
        links, find = self.topology.links(len(seats)), compiled_search(group.dtype, seats.dtype)
        for at in range(len(seats)):
            yield at, links.speakers[: find(group, seats, at, *links)].tolist(), links.weights

    def __repr__(self) -> str:
        return super().__repr__().replace("(", f"(graph={self.topology!r}, ", 1)


def meeting(
    post: Kernel, gather: Kernel | None, hear: Kernel, *parts: Kernel, alike: bool = False
) -> ExchangeRule:
    """The one compiled meeting: every member posts, and then every member hears.

    Each kernel takes `(group, members, tables, mail, ...)`, where `mail` begins with `Links`.

    Args:
        post: `(..., speaker)` gives the length of the message.
        gather: `(..., speakers)`, if any, combines the posts that reach a listener, and gives how
            many of the speakers matter. If all `hear_alike`, it runs once, and one list of
            speakers serves all, so that a listener may be among them.
        hear: `(..., listener, speakers)`.
        parts: The kernels that these close over, which decide how the code is cached.
        alike: All are known to hear alike, so no other case is compiled.
    """

    def meet(group: Struct, members: Structs, tables: Structs, mail: Any) -> None:
        links = mail[0]
        count = open_links(group, members, links)
        for speaker in range(len(members)):
            group.numbers_sent += post(group, members, tables, mail, speaker)
        for listener in range(len(members)):
            is_new = listener == 0
            if not alike and not hear_alike(group, links):
                count, is_new = find_speakers(group, members, links, listener), True
            if gather is not None and is_new:
                count = gather(group, members, tables, mail, links.speakers[:count])
            hear(group, members, tables, mail, listener, links.speakers[:count])

    rule = ExchangeRule(kernel(meet))
    modules = [str(part.__module__) for part in (hear, *parts)]
    meet.__qualname__ = "_".join(["meet", str(alike), *modules, *(it.__name__ for it in parts)])
    meet.__module__ = min(modules, key=lambda module: module.startswith("satisficing_rl."))
    return rule


@cache
def sharing_rule(post: Kernel, hear: Kernel) -> ExchangeRule:
    """The rule of a compiled `Sharing` exchange, from two kernels.

    Args:
        post: `(exchange, member, table, message)` writes the member's numbers into `message`.
            If it leaves the first at −inf, the member posts nothing.
        hear: `(exchange, member, table, heard)` is given a row for each message that reached the
            member, its own first. It is not called if there is none. It may also take `weights`.
    """
    weighs = kernel(lambda group, member, table, heard, _: hear(group, member, table, heard))
    weighs = hear if "weights" in signature(hear).parameters else weighs

    @kernel
    def write(group: Struct, members: Structs, tables: Structs, mail: Any, speaker: int) -> int:
        message = mail[1][speaker]
        message.fill(-np.inf)
        post(group, members[speaker], tables[speaker], message)
        return len(message) * (message[0] != -np.inf)

    @kernel
    def read(group: Struct, members: Any, tables: Any, mail: Any, own: int, speakers: Any) -> None:
        (links, posts, heard, weights), count = mail, 0
        for at in range(-1, len(speakers)):
            speaker = own if at < 0 else speakers[at]
            if posts[speaker, 0] != -np.inf and (at < 0 or speaker != own):
                for column in range(posts.shape[1]):
                    heard[count, column] = posts[speaker, column]
                weights[count], count = links.weights[speaker], count + 1
        if count:
            weighs(group, members[own], tables[own], heard[:count], weights[:count])

    return meeting(write, None, read, post, hear)


def _count(post: Any) -> int:
    if isinstance(post, Real) or isinstance(getattr(post, "size", None), int):
        return getattr(post, "size", 1)
    if isinstance(post, Mapping | list | tuple):
        return sum(map(_count, post.values() if isinstance(post, Mapping) else post))
    raise TypeError(f"A post holds numbers, in arrays, lists, tuples or dicts, but not {post!r}")
