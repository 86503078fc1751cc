"""Exchanges in which every member posts a message, and then hears those of its neighbours."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import cache
from inspect import signature
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from satisficing_rl import checks
from satisficing_rl.engine import Parameter
from satisficing_rl.engine.compiler import Struct, Structs, kernel
from satisficing_rl.engine.fields import copy_fields
from satisficing_rl.engine.rules import ExchangeRule, nothing_to_share
from satisficing_rl.exchanges.base import Exchange
from satisficing_rl.exchanges.links import (
    COMPLETE,
    Links,
    find_speakers,
    open_links,
    speakers_by_listener,
)
from satisficing_rl.exchanges.topology import Topology
from satisficing_rl.members.member import Member

Kernel = Callable[..., Any]


class Mail(NamedTuple):
    """`posts` and `heard` have a row for each member, and `heard` has one to spare."""

    links: Links
    posts: np.ndarray
    heard: np.ndarray
    values: np.ndarray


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
        return self.topology.shape == COMPLETE and max(self.loss, self.link_loss) < 1.0

    def found(self, founders: Sequence[Member], seats: int, seed: int, names: Any) -> None:
        self.topology.lay_out(seats, seed, names)

    def admit(self, members: Sequence[Member], seats: Sequence[int]) -> None:
        super().admit(members, seats)
        kind = type(self)
        methods = [kind.post is not Sharing.post, kind.hear is not Sharing.hear]
        if hasattr(self, "exchange") or methods != [self.is_plain] * 2:
            raise TypeError(
                f"{kind.__name__} needs either the two methods post(member) and hear(member, "
                "heard), or rule = sharing_rule(post, hear), and no method named exchange"
            )
        self.topology.check_seat(max(seats))

    def workspace(self, members: Sequence[Member]) -> Any:
        size = len(members)
        width = checks.whole_number("message_size", self.message_size(members[0].learner), 1)
        room = np.empty((size, width)), np.empty((size + 1, width)), np.empty(size)
        return Mail(self.topology.links(size), *room)

    def meet_in_python(self, group: Structs, members: Sequence[Member], seats: Structs) -> None:
        # The posts are copies, which hearing cannot change.
        posts = [
            deepcopy(self.post(self._shown(each))) if each.learner.episodes else None
            for each in members
        ]
        group["numbers_sent"] += sum(_count(post) for post in posts if post is not None)
        copy_fields(self._values, group)
        links = self.topology.links(len(seats))
        for listener, others in enumerate(speakers_by_listener(group, seats, links)):
            if heard := [at for at in (listener, *others) if posts[at] is not None]:
                weights = [links.weights[heard].tolist()] if self.uses_weights else []
                self.hear(self._shown(members[listener]), [posts[at] for at in heard], *weights)

    def _shown(self, member: Member) -> Any:
        """A member, as `post` and `hear` are given it."""
        return member.learner

    def __repr__(self) -> str:
        return super().__repr__().replace("(", f"(graph={self.topology!r}, ", 1)


def meeting(post: Kernel, hear: Kernel, pool: Kernel, *parts: Kernel) -> ExchangeRule:
    """The one compiled meeting: every member posts, and then every member hears.

    Its workspace may be any tuple that begins with `Links`.

    Args:
        post: `(group, members, tables, workspace, speaker)` gives the length of the message.
        hear: `(group, members, tables, workspace, listener)`.
        pool: `(group, members, tables, workspace)` runs in between, for work that serves many.
        parts: The kernels that these close over, which decide how the code is cached.
    """

    def meet(group: Struct, members: Structs, tables: Structs, workspace: Any) -> None:
        open_links(group, members, workspace[0])
        for speaker in range(len(members)):
            group.numbers_sent += post(group, members, tables, workspace, speaker)
        pool(group, members, tables, workspace)
        for listener in range(len(members)):
            hear(group, members, tables, workspace, listener)

    rule = ExchangeRule(kernel(meet))
    modules = [str(part.__module__) for part in (hear, *parts)]
    meet.__qualname__ = "_".join(["meet", *modules, *(part.__name__ for part in parts)])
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
    def write(group: Struct, members: Structs, tables: Structs, mail: Mail, speaker: int) -> int:
        message = mail.posts[speaker]
        for column in range(len(message)):
            message[column] = -np.inf
        post(group, members[speaker], tables[speaker], message)
        return len(message) * (message[0] != -np.inf)

    @kernel
    def read(group: Struct, members: Structs, tables: Structs, mail: Mail, listener: int) -> None:
        (links, posts, heard, weights), count = mail, 0
        for at in range(-1, find_speakers(group, members, links, listener)):
            speaker = listener if at < 0 else links.speakers[at]
            if posts[speaker, 0] != -np.inf:
                for column in range(posts.shape[1]):
                    heard[count, column] = posts[speaker, column]
                weights[count], count = links.weights[speaker], count + 1
        if count:
            weighs(group, members[listener], tables[listener], heard[:count], weights[:count])

    return meeting(write, read, nothing_to_share, post, hear)


def _count(post: Any) -> int:
    if isinstance(post, Real) or isinstance(getattr(post, "size", None), int):
        return getattr(post, "size", 1)
    if isinstance(post, Mapping | list | tuple):
        return sum(map(_count, post.values() if isinstance(post, Mapping) else post))
    raise TypeError(f"A post holds numbers, in arrays, lists, tuples or dicts, but not {post!r}")
