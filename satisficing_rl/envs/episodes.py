"""One episode of a Gymnasium, a parallel or a turn-based environment.

Learning, evaluation and random play differ only in the `act` and `observe` that they give.
"""

from collections.abc import Callable, Sequence
from typing import Any

from pettingzoo import AECEnv

from satisficing_rl.envs.reader import checked_reward, mask_of, old_api, snapshot

Transition = tuple[Any, Any, Any, Any, bool, bool]
"""Observation, action, reward, next observation, terminated and truncated."""
Watcher = Callable[[Transition, Any], None]
"""Is shown each transition, and the mask of its next observation."""
Act = Callable[[Any, Any, Any], Any]
"""From a player's name, observation and mask to its action."""
Observe = Callable[[Any, Transition, Any], None]
Scores = dict[Any, tuple[float, int]]
"""The return and the steps of each player that took part."""


def play_alone(
    env: Any, start: Any, limit: int, act: Callable[[Any, Any], Any], watchers: Sequence[Watcher]
) -> tuple[float, int]:
    """Go on from what `reset` gave, for at most `limit` steps. Gives the return and the length."""
    after, mask = snapshot(start[0]), mask_of(*start)
    total, length, ended = 0.0, 0, False
    while not ended:
        observation, action = after, act(after, mask)
        outcome = env.step(action)
        if len(outcome) != 5:
            raise old_api(env)
        after, reward, terminated, truncated, info = outcome
        after, mask, reward = snapshot(after), mask_of(after, info), checked_reward(reward)
        total, length = total + reward, length + 1
        truncated = truncated or length >= limit
        for watcher in watchers:
            watcher((observation, action, reward, after, terminated, truncated), mask)
        ended = terminated or truncated
    return total, length


def play_game(env: Any, start: Any, limit: int, act: Act, observe: Observe) -> Scores:
    """The same for a PettingZoo environment, until every player is done."""
    if isinstance(env, AECEnv):
        return _play_in_turns(env, limit, act, observe)
    return _play_at_once(env, start, limit, act, observe)


def _play_at_once(env: Any, start: Any, limit: int, act: Act, observe: Observe) -> Scores:
    scores: Scores = {}
    after, infos = start
    for cycle in range(1, limit + 1):
        if not env.agents:
            break
        seen = {name: snapshot(after[name]) for name in env.agents}
        actions = {
            name: act(name, each, mask_of(each, infos.get(name))) for name, each in seen.items()
        }
        after, rewards, terminations, truncations, infos = env.step(dict(actions))
        for name, action in actions.items():
            reward, then = checked_reward(rewards[name]), snapshot(after[name])
            ends = terminations[name], truncations[name] or cycle == limit
            observe(name, (seen[name], action, reward, then, *ends), mask_of(then, infos.get(name)))
            total, steps = scores.get(name, (0.0, 0))
            scores[name] = total + reward, steps + 1
    return scores


def _play_in_turns(env: Any, limit: int, act: Act, observe: Observe) -> Scores:
    """A player's step lasts from its move to its next turn, and pays all that came in between."""
    scores: Scores = {}
    moves: dict[Any, tuple[Any, Any]] = {}

    def close_step(name: Any, is_cut: bool) -> tuple[Any, Any, bool]:
        seen, reward = snapshot(env.observe(name)), checked_reward(env._cumulative_rewards[name])
        mask, ends = (
            mask_of(seen, env.infos[name]),
            (env.terminations[name], env.truncations[name] or is_cut),
        )
        if name in moves:
            observe(name, (*moves.pop(name), reward, seen, *ends), mask)
        total, steps = scores.get(name, (0.0, 0))
        scores[name] = total + reward, steps
        return seen, mask, any(ends)

    for name in env.agent_iter():
        if scores.get(name, (0, 0))[1] == limit:
            for each in list(moves):
                close_step(each, is_cut=True)
            break
        seen, mask, is_done = close_step(name, is_cut=False)
        if not is_done:
            moves[name] = seen, act(name, seen, mask)
            scores[name] = scores[name][0], scores[name][1] + 1
        env.step(None if is_done else moves[name][1])
    return scores
