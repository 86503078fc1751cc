"""Measuring an agent's greedy policy, and proving it good enough."""

from contextlib import closing
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np

from satisficing_rl import checks
from satisficing_rl.engine.streams import checked_seed
from satisficing_rl.envs.reader import as_env, is_game, spaces_of
from satisficing_rl.groups.group import Group
from satisficing_rl.members.member import Learner, Member
from satisficing_rl.members.plain import PlainAgent, PlainMember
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
        env: Where to play, or its id. By default, in a copy of the agent's own environment.
        episodes: How many to play.
        seed: Seeds the environment.
        max_episode_steps: As in `learn`.
        reset_options: As in `learn`.
    """
    checks.whole_number("episodes", episodes, 1, 2**62)
    seed, env = checked_seed(seed), as_env(env)
    settings = episodes, seed, max_episode_steps, reset_options
    if not isinstance(agent, Group):
        return _mean_return(agent, env, *settings)
    roster = agent._roster
    if roster.game is None and not is_game(env):
        means = [_mean_return(each.learner, env, *settings) for each in roster.members]
        return float(np.mean(means))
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
    (member, env), limits = _predictor(policy, as_env(env)), (max_episode_steps, reset_options)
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


def _predictor(agent: Any, env: Any) -> tuple[Member, Any]:
    """The member, and where it plays. `as_member` would seed a model, and ask for `act`."""
    vec_env, env = env, _inside(env)
    if not isinstance(agent, Learner):
        agent = PlainAgent(agent, _inside(getattr(agent, "env", None)) if vec_env is env else env)
    member = agent._as_member()
    member.check_predicts()
    if isinstance(member, PlainMember) and vec_env is not env:
        member.vec_env = vec_env
    if not isinstance(env := member.env if env is None else env, gym.Env):
        raise TypeError("Give evaluate one Gymnasium environment to play in, as gym.make returns")
    member.check_spaces(spaces_of(env), "this env")
    return member, env


def _inside(env: Any) -> Any:
    """The first copy in one of Stable-Baselines3's `DummyVecEnv`s. Anything else, as it is."""
    return getattr(env.unwrapped, "envs", [env])[0] if hasattr(env, "env_method") else env


def _mean_return(
    agent: Any, env: Any, episodes: int, seed: int, limit: int | None, options: Any
) -> float:
    member, env = _predictor(agent, env)
    roster = Roster([member])
    if (tasks := tasks_if_compiled(roster, [env], limit, options)) is None:
        return greedy_return(member, env, episodes, seed, limit, options)
    batch = InPlace(roster, phases_of(tasks, 1))
    batch.members["world_stream"] = seed
    return batch.evaluate(Log((1, 1, 1), 0), episodes).item()
