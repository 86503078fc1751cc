"""Who hears whom at one meeting, after the graph and the losses."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from satisficing_rl.engine import kernel, uniform
from satisficing_rl.engine.compiler import Struct, Structs, entry_point

COMPLETE, RING, STAR, NETWORK = range(4)


class Links(NamedTuple):
    """A network by seat, and room to work in. A position counts only the members present.

    Attributes:
        shape: `NETWORK`, or one of the shapes that need none.
        starts: Where each seat's part of `sources` starts.
        sources: The seats that each seat hears.
        strengths: The weight of each of those links. It is empty if they have none.
        positions: The position of each seat's member, or −1 if the seat is empty.
        arrives: Whether the post from each position gets out.
        speakers: The positions that were listed last.
        weights: By position, the weights that the same listener gives to them and to itself.
    """

    shape: int
    starts: np.ndarray
    sources: np.ndarray
    strengths: np.ndarray
    positions: np.ndarray
    arrives: np.ndarray
    speakers: np.ndarray
    weights: np.ndarray


@kernel
def open_links(group: Struct, members: Structs, links: Links) -> int:
    """Start a meeting: draw which posts are lost, and list and count the others' speakers."""
    count = 0
    for seat in range(len(links.positions)):
        links.positions[seat] = -1
    for position in range(len(members)):
        links.arrives[position] = group.loss == 0.0 or uniform(group.stream) >= group.loss
        links.speakers[count], count = position, count + links.arrives[position]
        if links.shape == NETWORK:
            links.positions[members[position].seat] = position
    return count


@kernel
def hear_alike(group: Struct, links: Links) -> bool:
    """Whether the same posts reach everyone."""
    return links.shape == COMPLETE and group.link_loss == 0.0


@kernel
def find_speakers(group: Struct, members: Structs, links: Links, listener: int) -> int:
    """List and count the others that a listener hears. Each call draws its links' losses anew."""
    size, shape, count = len(members), links.shape, 0
    first, stop, links.weights[listener] = 0, size, 1.0
    if shape == NETWORK:
        first, stop = links.starts[members[listener].seat], links.starts[members[listener].seat + 1]
    elif shape == RING:
        stop = min(size - 1, 2)
    elif shape == STAR and listener > 0:
        stop = 1
    for at in range(first, stop):
        speaker = at
        if shape == NETWORK:
            speaker = links.positions[links.sources[at]]
            if len(links.strengths) and speaker >= 0:
                links.weights[speaker] = links.strengths[at]
        elif shape == RING:
            speaker = (listener + size + 2 * at - 1) % size
        if speaker < 0 or speaker == listener or not links.arrives[speaker]:
            continue
        if group.link_loss == 0.0 or uniform(group.stream) >= group.link_loss:
            links.speakers[count] = speaker
            count += 1
    return count


@cache
def compiled_search(*structs: np.dtype) -> Callable[..., int]:
    """`find_speakers` for Python to call for each listener in turn, with a kernel's draws."""

    def search(groups: Structs, seats: Structs, listener: int, *parts: Any) -> int:
        links = Links(*parts)
        if listener == 0:
            open_links(groups[0], seats, links)
        return find_speakers(groups[0], seats, links, listener)

    return entry_point(search, [find_speakers], structs)
