"""How to build a member, and when members leave and join."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import gymnasium as gym

from satisficing_rl import checks
from satisficing_rl.social import Exchange
from satisficing_rl.social.roster import LEAVERS


class Recipe(NamedTuple):
    """A member, built as `agent(make_env(), seed=..., **params)`."""

    agent: Callable[..., Any]
    params: Mapping[str, Any]
    make_env: Callable[[], gym.Env[Any, Any]]


class Join(NamedTuple):
    """A newcomer takes the next seat before this episode, counted from 0."""

    episode: int
    recipe: Recipe


class Leave(NamedTuple):
    """A member, given by its seat or as one of `LEAVERS`, leaves before this episode."""

    episode: int
    member: int | str


def sorted_schedule(
    schedule: Sequence[Join | Leave], founders: int, exchange: Exchange
) -> list[Join | Leave]:
    """The events in order of time, once it is sure that every run can follow them."""
    events = sorted(schedule, key=lambda event: checks.whole_number("episode", event.episode))
    size, next_seat, surely_present = founders, founders, set(range(founders))
    for event in events:
        if isinstance(event, Join):
            surely_present.add(next_seat)
            size, next_seat = size + 1, next_seat + 1
            continue
        when, size = f"The schedule at episode {event.episode}", size - 1
        if size < 1:
            raise ValueError(f"{when} removes the last member of the group")
        if isinstance(event.member, str):
            checks.one_of("member to leave", event.member, LEAVERS)
            if event.member != "random" and "rank" not in exchange.member_fields:
                raise ValueError(f"{when} removes the {event.member!r} member: use a hierarchy")
            surely_present.clear()
        elif event.member in surely_present:
            surely_present.remove(event.member)
        else:
            raise ValueError(
                f"{when} removes member {event.member}, which has not joined or may have left. "
                f"Sure to be there: {sorted(surely_present)}"
            )
    return events


def segments(
    events: Sequence[Join | Leave], episodes: int
) -> Iterator[tuple[range, Join | Leave | None]]:
    """Each stretch of episodes with no change, and the event that ends it."""
    first = 0
    for event in events:
        yield range(first, event.episode), event
        first = event.episode
    yield range(first, episodes), None
