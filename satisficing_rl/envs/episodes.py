"""One episode of a Gymnasium, a parallel or a turn-based environment.

Learning, evaluation and random play differ only in who acts, and who watches the steps.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pettingzoo import AECEnv
from pettingzoo.utils import BaseWrapper

from satisficing_rl.envs.reader import (
    check_ended,
    checked_reward,
    mask_of,
    mask_reader,
    old_api,
    snapshot,
)

Transition = tuple[Any, Any, Any, Any, bool, bool]
"""Observation, action, reward, next observation, terminated and truncated."""
Watcher = Callable[[Transition, Any], None]
"""Is shown each transition, and the mask of its next observation."""
Act = Callable[[Any, Any], Any]
"""From an observation and its mask to an action."""
Players = Mapping[Any, tuple[Act, Sequence[Watcher]]]

_ROUNDING = {"rel_tol": 1e-4, "abs_tol": 1e-4}


def play_alone(
    env: Any, start: Any, limit: int, act: Act, watchers: Sequence[Watcher], read_mask: Any = None
) -> tuple[float, int]:
    """Go on from what `reset` gave, for at most `limit` steps. Gives the return and the length."""
    read_mask = read_mask or mask_reader(env)
    after, mask = snapshot(start[0]), read_mask(start[0], start[1])
    total, length = 0.0, 0
    while True:
        observation, action = after, act(after, mask)
        outcome = env.step(action)
        if len(outcome) != 5:
            raise old_api(env)
        after, reward, terminated, truncated, info = outcome
        after, reward = snapshot(after), checked_reward(reward)
        mask = (mask_of if terminated else read_mask)(after, info)
        total, length = total + reward, length + 1
        truncated = truncated or length >= limit
        for watcher in watchers:
            watcher((observation, action, reward, after, terminated, truncated), mask)
        if terminated or truncated:
            return total, length


class Seat:
    """One player's part in an episode of a game.

    A step lasts from a move until the player next sees the game, or to the end of the episode if
    it is the last. It pays all that has come since the step before.
    """

    def __init__(self, act: Act, watchers: Sequence[Watcher]) -> None:
        self._act, self._watchers, self._unshown = act, watchers, 0.0
        self.total, self.steps, self.is_done = 0.0, 0, False
        self._move: Any = None

    def pay(self, reward: Any) -> None:
        self.total += (reward := checked_reward(reward))
        self._unshown += reward

    def see(self, observation: Any, terminated: bool, truncated: bool, info: Any) -> None:
        self._view = snapshot(observation), mask_of(observation, info), terminated, truncated
        self.is_done = terminated or truncated
        if self._move and not self.is_done:
            self.close_step()

    def move(self) -> Any:
        seen, mask, _, _ = self._view
        self._move, self.steps = (seen, action := self._act(seen, mask)), self.steps + 1
        return action

    def close_step(self) -> None:
        (before, action), (after, mask, terminated, truncated) = self._move, self._view
        for watcher in self._watchers:
            watcher((before, action, self._unshown, after, terminated, truncated), mask)
        self._move, self._unshown = None, 0.0


def play_game(env: Any, start: Any, limit: int, players: Players) -> dict[Any, Seat]:
    """The same for a PettingZoo environment, until every player is done. Gives their seats."""
    seats = {name: Seat(act, watchers) for name, (act, watchers) in players.items()}
    if not env.agents:
        raise old_api(env, "reset must fill `agents` with the players")
    if isinstance(env, AECEnv):
        _play_in_turns(env, limit, seats)
    else:
        _play_at_once(env, start, limit, seats)
    for name, seat in seats.items():
        check_ended(seat.steps, limit)
        if seat.steps and not seat.is_done:
            raise old_api(env, f"player {name!r} left `agents`, but was never shown to be done")
    for seat in seats.values():
        if seat.steps:
            seat.close_step()
    return seats


def _play_at_once(env: Any, start: Any, limit: int, seats: dict[Any, Seat]) -> None:
    (seen, infos), cycles = start, 0
    while env.agents and cycles < limit:
        actions, cycles = {}, cycles + 1
        for name in env.agents:
            if not (seat := _seat_of(env, name, seats)).steps:
                if name not in seen:
                    raise old_api(env, f"player {name!r} is in `agents`, but has no observation")
                seat.see(seen[name], False, False, infos.get(name))
            actions[name] = seat.move()
        if len(outcome := env.step(actions.copy())) != 5 or not hasattr(outcome[1], "items"):
            raise old_api(env, "step must return five values, each a dict by player")
        seen, rewards, ended, cut, infos = outcome
        for name, reward in rewards.items():
            if name in seats or reward:  # A player that is done may still be paid.
                (seats.get(name) or _seat_of(env, name, seats)).pay(reward)
        for name in actions:
            try:
                after, _, has_ended, is_cut = seen[name], rewards[name], ended[name], cut[name]
            except (LookupError, TypeError):
                raise old_api(env, f"step must give dicts that hold {name!r}, who acted") from None
            seats[name].see(after, has_ended, is_cut or cycles == limit, infos.get(name))


def _play_in_turns(env: Any, limit: int, seats: dict[Any, Seat]) -> None:
    core, is_plain = env, type(env).last is AECEnv.last
    while isinstance(core, BaseWrapper):
        core, is_plain = core.env, is_plain and type(core.env).last is AECEnv.last
    paid = dict.fromkeys(seats, 0.0)

    def look(name: Any, is_cut: bool) -> Seat:
        seen, reward, terminated, truncated, info = env.last()
        (seat := _seat_of(env, name, seats)).pay(reward)
        if is_plain and seat.steps and not math.isclose(seat.total, paid[name], **_ROUNDING):
            raise old_api(
                env,
                f"`rewards` have paid {name!r} {paid[name]}, but last() has given {seat.total}. "
                "step must zero the mover's _cumulative_rewards, and call _accumulate_rewards",
            )
        paid[name] = seat.total
        seat.see(seen, terminated, truncated or is_cut, info)
        return seat

    for name in env.agent_iter():
        if _seat_of(env, name, seats).steps == limit:
            for core.agent_selection in list(env.agents):  # So that `last` speaks of each in turn.
                look(core.agent_selection, is_cut=True)
            return
        seat = look(name, is_cut=False)
        env.step(None if seat.is_done else seat.move())
        for each, reward in env.rewards.items():
            paid[each] = paid.get(each, 0.0) + checked_reward(reward)


def _seat_of(env: Any, name: Any, seats: dict[Any, Seat]) -> Seat:
    if name not in seats:
        raise old_api(env, f"player {name!r} is missing from `possible_agents`")
    if seats[name].is_done:
        raise old_api(env, f"player {name!r} is terminated or truncated, so it must leave `agents`")
    return seats[name]
