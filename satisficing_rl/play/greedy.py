"""Playing a greedy policy in a real environment, without disturbing what is being learnt."""

from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager
from copy import deepcopy
from itertools import islice
from typing import Any

import numpy as np

from satisficing_rl import global_random
from satisficing_rl.engine.streams import evaluation_seeds
from satisficing_rl.envs.copying import copy_of
from satisficing_rl.envs.episodes import play_alone, play_game
from satisficing_rl.envs.reader import reset, seeded_reset, stepped_limit
from satisficing_rl.members.member import Member
from satisficing_rl.play.roster import Roster


def greedy_episodes(
    member: Member, env: Any, seed: int, max_episode_steps: int | None, options: Any
) -> Generator[float, None, None]:
    """Each episode's return in `env`, or in a copy if that is None or the member's own."""
    is_own = env is None or env is member.env
    with global_random.seeded(seed), _borrowed(member.env if is_own else env, is_own) as played:
        limit = stepped_limit(played, max_episode_steps)
        # An environment may draw its world when it is seeded, so one in use is not seeded again.
        if in_use := is_own and member.learner.episodes > 0:
            played.unwrapped.np_random = np.random.default_rng(seed)
        start = reset(played, options) if in_use else seeded_reset(played, seed, options)
        while True:
            yield play_alone(played, start, limit, member.act_greedily, ())[0]
            start = reset(played, options)


def greedy_return(member: Member, env: Any, episodes: int, seed: int | None, *limits: Any) -> float:
    """The mean of so many `greedy_episodes`."""
    seed = evaluation_seed(member) if seed is None else seed
    with closing(greedy_episodes(member, env, seed, *limits)) as returns:
        return sum(islice(returns, episodes)) / episodes


def greedy_returns_in_game(
    roster: Roster, game: Any, episodes: int, seed: int, max_episode_steps: int | None, options: Any
) -> np.ndarray:
    """Each member's mean return when all play greedily, in a copy if it is their own game."""
    members, limit = roster.by_name, stepped_limit(game, max_episode_steps)
    returns: dict[Any, list[float]] = {name: [] for name in members}

    def act(name: Any, observation: Any, mask: Any) -> Any:
        return members[name].act_greedily(observation, mask)

    with global_random.seeded(seed), _borrowed(game, game is roster.game) as env:
        for episode in range(episodes):
            start = env.reset(seed=None if episode else seed, options=deepcopy(options))
            for name, (total, _) in play_game(env, start, limit, act, lambda *_: None).items():
                returns[name].append(total)
    return np.array([np.mean(each) if each else np.nan for each in returns.values()])


def evaluation_seed(member: Member) -> int:
    word = member.values["world_stream"] + np.uint64(member.learner.episodes)
    return evaluation_seeds(word).item() >> 33


@contextmanager
def _borrowed(env: Any, as_copy: bool) -> Iterator[Any]:
    if not as_copy:
        yield env
        return
    copy = copy_of(env)
    try:
        yield copy
    finally:
        if getattr(env, "render_mode", None) != "human":  # The two share a window.
            copy.close()
