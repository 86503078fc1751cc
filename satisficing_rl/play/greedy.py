"""Playing a greedy policy in a real environment, without disturbing what is being learnt."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from itertools import islice
from typing import Any

import numpy as np

from satisficing_rl import global_random
from satisficing_rl.engine.streams import evaluation_seeds
from satisficing_rl.envs.copying import copy_of
from satisficing_rl.envs.episodes import play_alone, play_game
from satisficing_rl.envs.reader import (
    check_ended,
    random_parts,
    reset,
    seeded_reset,
    stepped_limit,
)
from satisficing_rl.members.member import Member, Resets
from satisficing_rl.play.roster import Roster

_ADVICE = "Call srl.evaluate(agent, another_env) with a second one, from a callback if need be"


def greedy_episodes(
    member: Member, env: Any, seed: int, max_episode_steps: int | None, options: Any
) -> Generator[float, None, None]:
    """Each episode's return in `env`, or in a copy if that is None or the member's own."""
    env = member.env if env is None else env
    is_own = env.unwrapped is getattr(member.env, "unwrapped", None)
    is_used = member.learner.episodes > 0 or env.unwrapped._np_random is not None
    limit = stepped_limit(env, max_episode_steps)
    with _played(env, member.resets if is_own else None, is_used, seed, options) as (env, start):
        while True:
            member.begin_greedy_episode(env)
            total, length = play_alone(env, start, limit, member.act_greedily, ())
            check_ended(length, limit)
            yield total
            start = reset(env, options)


def greedy_return(member: Member, env: Any, episodes: int, seed: int | None, *limits: Any) -> float:
    """The mean of so many `greedy_episodes`."""
    seed = evaluation_seed(member) if seed is None else seed
    with closing(greedy_episodes(member, env, seed, *limits)) as returns:
        return sum(islice(returns, episodes)) / episodes


def greedy_returns_in_game(
    roster: Roster, game: Any, episodes: int, seed: int, max_episode_steps: int | None, options: Any
) -> np.ndarray:
    """Each member's mean return when all play greedily, in a copy if it is their own game."""
    limit, resets = stepped_limit(game, max_episode_steps), roster.game_resets
    players = {name: (member.act_greedily, ()) for name, member in roster.by_name.items()}
    returns: dict[Any, list[float]] = {name: [] for name in players}
    is_own, is_used = game is roster.game, roster.state["episodes"].item() > 0
    with _played(game, resets if is_own else None, is_used, seed, options) as (game, start):
        for episode in range(episodes):
            for member in roster.members:
                member.begin_greedy_episode(None)
            start = reset(game, options) if episode else start
            for name, seat in play_game(game, start, limit, players).items():
                if seat.steps or seat.total:
                    returns[name].append(seat.total)
    return np.array([np.mean(each) if each else np.nan for each in returns.values()])


def check_copies(roster: Roster, options: Any) -> None:
    """Say before learning starts if an evaluation could not copy an environment that is in use."""
    envs = [member.env for member in roster.members] if roster.game is None else [roster.game]
    for env in {id(env): env for env in envs}.values():
        with _played(env, Resets(), False, 0, options) as (copy, _):
            copy_of(copy, _ADVICE)


def evaluation_seed(member: Member) -> int:
    word = member.values["world_stream"] + np.uint64(member.learner.episodes)
    return evaluation_seeds(word).item() >> 33


@contextmanager
def _played(
    env: Any, resets: Resets | None, is_used: bool, seed: int, options: Any
) -> Iterator[Any]:
    """Where to play, and its first reset. With the `resets` that training uses, it is a copy.

    An environment may draw its layout when it is seeded. So that copy has had training's seed and
    no other, and only its generators follow from `seed`.
    """
    with global_random.seeded(seed):
        if resets is None:
            yield env, seeded_reset(env, seed, options)
            return
        copy = copy_of(env, _ADVICE)
        try:
            if resets.seeded is not env and (resets.has_started or not is_used):
                seeded_reset(copy, seed if resets.seed is None else resets.seed, options)
            for at, part in enumerate(random_parts(copy)):
                part.np_random = np.random.default_rng([seed, at])
            yield copy, reset(copy, options)
        finally:
            if getattr(env, "render_mode", None) != "human":  # The two share a window.
                copy.close()
