"""A callback that stops a model's `learn` on proof, and not on a lucky evaluation."""

import math
from typing import Any

from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.vec_env import VecEnv

from satisficing_rl import checks
from satisficing_rl.envs.episodes import play_alone
from satisficing_rl.envs.reader import as_env, check_ended, stepped_limit
from satisficing_rl.members.plain import PlainAgent
from satisficing_rl.satisfice.shortlist import FAIR_TRIAL, Shortlist
from satisficing_rl.sb3.member import frozen
from satisficing_rl.sb3.vec_env import separate


class StopWhenSatisfied(BaseCallback):
    """Stops once the model's greedy policy is proven to meet an aspiration, as by `srl.certify`.

    Args:
        eval_env: A Gymnasium environment or a `VecEnv`, apart from the one that the model is in.
        aspiration: The mean return that is good enough.
        eval_freq: The model's steps, over all its copies, from one trial to the next.

    Attributes:
        satisfied: Whether it has stopped training. `best` is then a copy of the model as it is.
        best: A copy of the model as it was when its greedy policy earned most, or None.
    """

    def __init__(self, eval_env: Any, aspiration: float, eval_freq: int = 5000) -> None:
        super().__init__()
        is_batch = isinstance(eval_env, VecEnv)
        self._env = separate(eval_env).unwrapped.envs[0] if is_batch else as_env(eval_env)
        self._aspiration = checks.number("aspiration", aspiration)
        self._every = checks.whole_number("eval_freq", eval_freq, 1)
        self._shortlist, self._best_mean, self.satisfied = Shortlist(None), -math.inf, False
        self.best: Any = None

    def _on_training_start(self) -> None:
        if self._env in getattr(self.training_env.unwrapped, "envs", ()):
            raise ValueError("eval_env is one that the model learns in. Make another for trials")

    def _on_step(self) -> bool:
        if self.num_timesteps % self._every >= self.model.n_envs:
            return True
        env, shortlist, aspiration = self._env, self._shortlist, self._aspiration
        member, limit = PlainAgent(self.model, env)._as_member(), stepped_limit(env, None)
        shortlist.forget(kept=0)  # Only the model as it is can end training.
        tried, self.satisfied, plays_on = shortlist.best, False, True
        while plays_on and not self.satisfied:
            member.begin_greedy_episode(env)
            earned, length = play_alone(env, env.reset(), limit, member.act_greedily, ())
            check_ended(length, limit)
            shortlist.count_retest(earned, worth_proving=aspiration)
            self.satisfied, leads = shortlist.is_satisfied(aspiration), tried.mean > self._best_mean
            is_hopeful = len(tried) < FAIR_TRIAL and (leads or tried.mean >= aspiration)
            plays_on = is_hopeful or shortlist.is_settled(aspiration)
        if self.satisfied or leads:
            self.best, self._best_mean = frozen(self.model), tried.mean
        return not self.satisfied
