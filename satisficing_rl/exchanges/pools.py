"""Pooling the numbers that a member hears into one: the greatest, the mean or a quantile.

A number that is −inf was not posted. A member pools its own true numbers, even if it misreports.
"""

from typing import NamedTuple

import numpy as np

from satisficing_rl.engine import kernel
from satisficing_rl.engine.compiler import Struct, Structs
from satisficing_rl.exchanges.links import COMPLETE, Links, find_speakers

MEAN, GREATEST = -1.0, 1.0
"""`group.pool` is a quantile from 0 to 1, or else `MEAN`."""


class Pools(NamedTuple):
    """A `Mail`, with each seat's `bias` (the last for all later seats). `values` is for sorting.

    `outbox` and `inbox` are its `posts` and `heard`, in the type that the message has.
    """

    links: Links
    posts: np.ndarray
    heard: np.ndarray
    values: np.ndarray
    bias: np.ndarray
    outbox: np.ndarray
    inbox: np.ndarray


@kernel
def pool_greatest_of_all(group: Struct, members: Structs, pools: Pools, width: int) -> None:
    """The default, kept apart so that it compiles and runs fast: all hear all, and none lies."""
    size, posts, heard = len(members), pools.posts, pools.heard
    for column in range(width):
        heard[size, column] = -np.inf
    for member in range(size):
        if pools.links.arrives[member]:
            for column in range(width):
                heard[size, column] = _greater(posts[member, column], heard[size, column])
    for member in range(size):
        for column in range(width):
            heard[member, column] = _greater(posts[member, column], heard[size, column])


@kernel
def pool_on_graph(group: Struct, members: Structs, pools: Pools, width: int) -> None:
    """heard[i] = the pool of i's own numbers and of the posts that reach it."""
    size, (links, posts, heard, values, bias, _, _) = len(members), pools
    for member in range(size):
        added = bias[min(members[member].seat, len(bias) - 1)] if len(bias) > 1 else bias[0]
        for column in range(width):
            heard[member, column] = posts[member, column]
            posts[member, column] += added

    if links.shape == COMPLETE and group.link_loss == 0.0:
        for column in range(width):
            _pool_for_all(group.pool, pools, size, column)
        return
    for listener in range(size):
        count = find_speakers(group, members, links, listener)
        if group.pool == GREATEST:
            for at in range(count):
                speaker = links.speakers[at]
                for column in range(width):
                    best = _greater(posts[speaker, column], heard[listener, column])
                    heard[listener, column] = best
            continue
        for column in range(width):
            own, weight = heard[listener, column], links.weights[listener]
            posted, total = _collect(group.pool, pools, count, column)
            posted, total = posted / weight, total / weight  # So that its own number weighs 1.
            heard[listener, column] = _pooled(group.pool, values, posted, total, np.inf, own)


@kernel
def _pool_for_all(pool: float, pools: Pools, size: int, column: int) -> None:
    """All hear the same posts, so one sum or one sort serves them all."""
    posts, heard, links, count = pools.posts, pools.heard, pools.links, 0
    for member in range(size):
        links.speakers[count] = member
        count += links.arrives[member]
    posted, total = _collect(pool, pools, count, column)
    for member in range(size):
        own = heard[member, column]
        echo = posts[member, column] if links.arrives[member] and own > -np.inf else np.inf
        heard[member, column] = _pooled(pool, pools.values, posted, total, echo, own)


@kernel
def _collect(pool: float, pools: Pools, speakers: int, column: int) -> tuple[float, float]:
    """Put the speakers' numbers in `values`, sorted for a quantile. Gives Σ w and Σ w·x."""
    count, weights, total = 0, 0.0, 0.0
    for at in range(speakers):
        speaker = pools.links.speakers[at]
        value, weight = pools.posts[speaker, column], pools.links.weights[speaker]
        if value > -np.inf:
            pools.values[count] = value
            count, weights, total = count + 1, weights + weight, total + weight * value
    if pool != MEAN:
        _heapsort(pools.values, count)
    return weights, total


@kernel
def _pooled(
    pool: float, values: np.ndarray, count: float, total: float, echo: float, own: float
) -> float:
    """The pool of `values[:count]` and `own`, less the member's own post, `echo`, if it is finite.

    A quantile lies between the two nearest values, as in NumPy's default method.
    """
    count, has_own = count - (echo < np.inf), own > -np.inf
    if count == 0:
        return own
    if pool == MEAN:
        if has_own:
            total += own - echo if echo < np.inf else own
        return total / (count + has_own)
    others, place = int(count), pool * (count + has_own - 1)
    rank = int(place) + (not has_own)  # A missing `own` is −inf, and so comes first.
    low, middle = _other(values, others, echo, rank - 1), _other(values, others, echo, rank)
    lower = min(max(own, low), middle)
    if place == int(place):
        return lower
    upper = min(max(own, middle), _other(values, others, echo, rank + 1))
    return lower + (place - int(place)) * (upper - lower)


@kernel
def _other(values: np.ndarray, others: int, echo: float, rank: int) -> float:
    """The value of this rank once `echo` is taken out. Past either end it is infinite."""
    if not 0 <= rank < others:
        return -np.inf if rank < 0 else np.inf
    return values[rank + (values[rank] >= echo)]


@kernel
def _heapsort(values: np.ndarray, count: int) -> None:
    """Numba's own sort allocates, which the loop's kernels cannot."""
    start, end = count // 2, count
    while end > 1:
        if start > 0:
            start -= 1
        else:
            end -= 1
            values[0], values[end] = values[end], values[0]
        parent, child, sinking = start, 2 * start + 1, values[start]
        while child < end:
            child += child + 1 < end and values[child + 1] > values[child]
            if sinking >= values[child]:
                break
            values[parent] = values[child]
            parent, child = child, 2 * child + 1
        values[parent] = sinking


@kernel
def _greater(first: float, second: float) -> float:
    return first if first > second else second
