"""Measuring an agent's greedy policy, and proving it good enough."""

from contextlib import closing
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from satisficing_rl import checks
from satisficing_rl.engine.streams import checked_seed
from satisficing_rl.envs.reader import is_game
from satisficing_rl.groups.group import Group
from satisficing_rl.members.member import Learner, Member
from satisficing_rl.members.plain import PlainAgent
from satisficing_rl.play.batch import InPlace, phases_of, tasks_if_compiled
from satisficing_rl.play.greedy import greedy_episodes, greedy_return, greedy_returns_in_game
from satisficing_rl.play.history import Log
from satisficing_rl.play.roster import Roster
from satisficing_rl.play.stepped import check_players
from satisficing_rl.satisfice.proof import Proof, add_return, begin_test, is_proven, proven_return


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
        return _mean_return(_predictor(agent, env), env, *settings)
    roster = agent._roster
    if roster.game is None and not is_game(env):
        return float(
            np.mean(
                [
                    _mean_return(_predictor(each.learner, env), env, *settings)
                    for each in roster.members
                ]
            )
        )
    check_players(roster, game := roster.game if env is None else env)
    for member in roster.members:
        member.check_predicts()
    return float(np.nanmean(greedy_returns_in_game(roster, game, *settings)))


class Verdict(NamedTuple):
    """What `certify` found.

    Attributes:
        met: Whether the mean return is at least the aspiration. None, if the budget ran out.
        episodes: How many were played.
        mean: Their mean return.
        interval: Holds the true mean with 95% confidence. It is unbounded before 82 episodes.
    """

    met: bool | None
    episodes: int
    mean: float
    interval: tuple[float, float]


def certify(
    policy: Any,
    env: Any,
    aspiration: float,
    *,
    episodes: int = 2000,
    seed: int = 0,
    max_episode_steps: int | None = None,
    reset_options: dict[str, Any] | None = None,
) -> Verdict:
    """Play a greedy policy until its returns prove that it meets an aspiration, or falls short.

    A verdict is wrong at most 5% of the time. It leaves aside returns beyond all that were seen,
    which then have a chance under 5% on either side. The other arguments are those of `evaluate`.

    Args:
        policy: Anything with Stable-Baselines3's `predict`.
        aspiration: The mean return that is good enough.
        episodes: The most to play.
    """
    aspiration = checks.number("aspiration", aspiration)
    checks.whole_number("episodes", episodes, 1, 2**62)
    member, limits = _predictor(policy, env), (max_episode_steps, reset_options)
    gains, losses, met = Proof(), Proof(), None  # To fall short is to be sure of losing as much.
    begin_test(gains)
    begin_test(losses)
    with closing(greedy_episodes(member, env, checked_seed(seed), *limits)) as returns:
        while met is None and gains.proof_count < episodes:
            add_return(gains, earned := next(returns), aspiration)
            add_return(losses, -earned, -aspiration)
            if is_proven(gains, aspiration) or is_proven(losses, -aspiration):
                met = is_proven(gains, aspiration)
    interval = proven_return(gains), -proven_return(losses)
    return Verdict(met, int(gains.proof_count), gains.proof_mean, interval)


def _predictor(agent: Any, env: Any) -> Member:
    """Not `as_member`, which would seed a Stable-Baselines3 model, and asks for `act`."""
    member = (agent if isinstance(agent, Learner) else PlainAgent(agent, env))._as_member()
    member.check_predicts()
    if not isinstance(member.env if env is None else env, gym.Env):
        raise TypeError("Give evaluate one Gymnasium environment to play in, as gym.make returns")
    return member


def _mean_return(
    member: Member, env: Any, episodes: int, seed: int, limit: int | None, options: Any
) -> float:
    roster, played = Roster([member]), member.env if env is None else env
    if (tasks := tasks_if_compiled(roster, [played], limit, options)) is None:
        return greedy_return(member, env, episodes, seed, limit, options)
    batch = InPlace(roster, phases_of(tasks, 1))
    batch.members["world_stream"] = seed
    return batch.evaluate(Log((1, 1, 1), 0), episodes).item()
