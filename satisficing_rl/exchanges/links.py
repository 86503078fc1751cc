"""Who hears whom at one meeting, after the graph and the losses.

A rule calls `open_links` once, and then `find_speakers` for each listener in turn.
"""

from collections.abc import Callable, Iterator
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
        speakers: The positions that `find_speakers` found last.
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
def open_links(group: Struct, members: Structs, links: Links) -> None:
    """Start a meeting: note who is present, and draw which posts are lost."""
    for seat in range(len(links.positions)):
        links.positions[seat] = -1
    for position in range(len(members)):
        links.arrives[position] = group.loss == 0.0 or uniform(group.stream) >= group.loss
        if links.shape == NETWORK:
            links.positions[members[position].seat] = position


@kernel
def find_speakers(group: Struct, members: Structs, links: Links, listener: int) -> int:
    """Put the positions of the others that a listener hears in `links.speakers`, and count them.

    It draws the losses on the listener's links, so call it once for each listener.
    """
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
        elif shape == RING and at == 0:
            speaker = listener - 1 if listener > 0 else size - 1
        elif shape == RING:
            speaker = listener + 1 if listener + 1 < size else 0
        if speaker < 0 or speaker == listener or not links.arrives[speaker]:
            continue
        if group.link_loss == 0.0 or uniform(group.stream) >= group.link_loss:
            links.speakers[count] = speaker
            count += 1
    return count


def speakers_by_listener(group: Structs, seats: Structs, links: Links) -> Iterator[list[int]]:
    """From Python, the positions that each listener hears, with the same draws as a kernel."""
    find = _compiled_search(group.dtype, seats.dtype)
    for listener in range(len(seats)):
        yield links.speakers[: find(group, seats, listener, *links)].tolist()


@cache
def _compiled_search(*structs: np.dtype) -> Callable[..., int]:
    def search(groups: Structs, seats: Structs, listener: int, *parts: Any) -> int:
        links = Links(*parts)
        if listener == 0:
            open_links(groups[0], seats, links)
        return find_speakers(groups[0], seats, links, listener)

    return entry_point(search, [find_speakers], structs)
