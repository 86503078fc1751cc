"""Measuring an agent's greedy policy."""

from typing import Any

import gymnasium as gym
import numpy as np

from satisficing_rl import checks
from satisficing_rl.engine.streams import checked_seed
from satisficing_rl.envs.reader import is_game
from satisficing_rl.groups.group import Group
from satisficing_rl.members.member import Learner, Member
from satisficing_rl.members.plain import PlainAgent
from satisficing_rl.play.batch import InPlace, phases_of, tasks_if_compiled
from satisficing_rl.play.greedy import greedy_return, greedy_returns_in_game
from satisficing_rl.play.history import Log
from satisficing_rl.play.roster import Roster
from satisficing_rl.play.stepped import check_players


def evaluate(
    agent: Any,
    env: Any = None,
    episodes: int = 100,
    *,
    seed: int = 0,
    max_episode_steps: int | None = None,
    reset_options: dict[str, Any] | None = None,
) -> float:
    """The mean undiscounted return of an agent's greedy policy. The agent learns nothing.

    Args:
        agent: One of this library's agents, a Stable-Baselines3 model, or any agent with their
            `predict`. For a group, the result is the mean over its members.
        env: Where to play. By default, in a copy of the agent's own environment.
        episodes: How many to play.
        seed: Seeds the environment.
        max_episode_steps: As in `learn`.
        reset_options: As in `learn`.
    """
    checks.whole_number("episodes", episodes, 1, 2**62)
    seed = checked_seed(seed)
    settings = episodes, seed, max_episode_steps, reset_options
    if not isinstance(agent, Group):
        # Not `as_member`, which would seed a Stable-Baselines3 model, and asks for `act`.
        learner = agent if isinstance(agent, Learner) else PlainAgent(agent, env)
        return _mean_return(learner._as_member(), env, *settings)
    roster = agent._roster
    if roster.game is None and not is_game(env):
        return float(np.mean([_mean_return(each, env, *settings) for each in roster.members]))
    check_players(roster, game := roster.game if env is None else env)
    for member in roster.members:
        member.check_predicts()
    return float(np.nanmean(greedy_returns_in_game(roster, game, *settings)))


def _mean_return(
    member: Member, env: Any, episodes: int, seed: int, limit: int | None, options: Any
) -> float:
    member.check_predicts()
    if not isinstance(played := member.env if env is None else env, gym.Env):
        raise TypeError("Give evaluate one Gymnasium environment to play in, as gym.make returns")
    roster = Roster([member])
    if (tasks := tasks_if_compiled(roster, [played], limit, options)) is None:
        return greedy_return(member, env, episodes, seed, limit, options)
    batch = InPlace(roster, phases_of(tasks, 1))
    batch.members["world_stream"] = seed
    return batch.evaluate(Log((1, 1, 1), 0), episodes).item()
