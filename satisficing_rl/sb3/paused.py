"""One call to a model's `learn`, in a thread that waits at the end of each episode.

Stopping `learn` after each episode and calling it again would break training without a sign: DQN
would drop every final transition, and PPO would never fill a rollout.
"""

import math
import threading
import weakref
from collections.abc import Sequence
from copy import deepcopy
from functools import partial
from queue import SimpleQueue
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import unwrap_wrapper
from stable_baselines3.common.monitor import Monitor

from satisficing_rl.envs.episodes import Watcher
from satisficing_rl.envs.reader import checked_reward

_FOREVER = 2**62


class PausedLearning:
    """The caller and the thread take turns. The thread ends with `close`, or with this object.

    Args:
        episodes: Is given the return and length of each episode, in any copy of the environment.
        pay: Replaces the rewards of each step, as `Aspiring` does while it searches.
    """

    def __init__(self, model: Any, total_timesteps: int, episodes: Any, pay: Any = None) -> None:
        self._model, self._vec_env, self._base = model, model.env, model.env.unwrapped
        self._gates = [_Gate(env, episodes) for env in self._base.envs]
        self._gate, self._steps, self._observation = self._gates[-1], model.num_timesteps, None
        self._gate.holds_back = True
        self._total_timesteps = total_timesteps
        self._step_wait = partial(_paid_step, self._base.step_wait, self._gates, pay)
        # A daemon, since Python waits for any other thread before it runs finalizers.
        self._thread = threading.Thread(
            target=_learn, args=(model, self._gate), name="satisficing-rl-sb3", daemon=True
        )
        self.close = weakref.finalize(self, _stop, self._gates, self._thread)

    def can_continue(self) -> bool:
        """Whether it is open, and nobody has trained the model or moved it in the meantime."""
        model = self._model
        untouched = model.num_timesteps == self._steps and model._last_obs is None
        return self.close.alive and untouched and model.env is self._vec_env

    def play_on(self, limit: int, watchers: Sequence[Watcher]) -> None:
        """Let `learn` go on to the end of the last copy's next episode."""
        model, gate, base, envs = self._model, self._gate, self._base, self._base.envs
        for each, env in zip(self._gates, envs, strict=True):
            each.env, each.limit, each.watchers = env, limit, watchers
        # All this is undone between turns, so that the model can be saved, evaluated or trained.
        base.envs, base.step_wait, model._last_obs = self._gates, self._step_wait, self._observation
        model._update_current_progress_remaining = self._update_progress
        try:
            if self._thread.ident is None:
                self._thread.start()
            else:
                self._count_paused_step(-1)
                gate.turns.put(None)
            if error := gate.pauses.get():
                raise error
            self._count_paused_step(+1)
        except BaseException:
            self.close()
            raise
        finally:
            self._steps, self._observation = model.num_timesteps, model._last_obs
            base.envs, model._last_obs = envs, None
            del base.step_wait, model._update_current_progress_remaining

    def _count_paused_step(self, sign: int) -> None:
        """The model has yet to count and log the step that it is paused in. Do or undo that."""
        model: Any = self._model
        model.num_timesteps += sign * model.n_envs
        if self._gate.summary and sign > 0:
            model.ep_info_buffer.append(self._gate.summary)
        elif self._gate.summary:
            model.ep_info_buffer.pop()

    def _update_progress(self, steps: int, _: int) -> None:
        """Run the model's schedules over `total_timesteps`, and then hold their last values."""
        self._model._current_progress_remaining = max(1 - steps / self._total_timesteps, 0.0)


class _Stopped(BaseException):
    """Unwinds `learn`."""


class _Gate(gym.Wrapper[Any, Any, Any, Any]):
    """Counts one copy's episodes. The last copy's holds back their final step until the next turn.

    A callback would come too late, after SB3 has reset an environment that others may play in.
    """

    def __init__(self, env: gym.Env[Any, Any], episodes: Any) -> None:
        super().__init__(env)
        self.turns: SimpleQueue[None] = SimpleQueue()
        self.pauses: SimpleQueue[BaseException | None] = SimpleQueue()
        self.summary: dict[str, Any] | None = None
        self.watchers: Sequence[Watcher] = ()
        self._episodes, self.holds_back, self.stopped = episodes, False, False
        self.limit = self._length = 0
        self._total, self.final_return = 0.0, math.inf

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        self._length += 1
        step = self._last_step if self._length >= self.limit else self.env.step
        observation, reward, terminated, truncated, info = step(action)
        self._total += checked_reward(reward)
        self.final_return = self._total if terminated else math.inf
        for watcher in self.watchers:  # Those that a model can have read only its action.
            watcher((None, action, reward, observation, terminated, truncated), None)
        if terminated or truncated:
            self.end_episode()
            if self.holds_back:
                observation, info = deepcopy((observation, info))  # Some environments reuse them.
                self.summary = info.get("episode")
                self.pauses.put(None)
                self.turns.get()
        if self.stopped:
            raise _Stopped
        return observation, reward, terminated, truncated, info

    def end_episode(self) -> None:
        if self._length:
            self._episodes.append((self._total, self._length))
        self._total, self._length = 0.0, 0

    def _last_step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Truncate the episode beneath SB3's `Monitor`, which would otherwise never log it."""
        holder = unwrap_wrapper(self.env, Monitor) or self
        inner, holder.env = holder.env, _Truncating(holder.env)
        try:
            return self.env.step(action)
        finally:
            holder.env = inner


class _Truncating(gym.Wrapper[Any, Any, Any, Any]):
    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, _, info = self.env.step(action)
        return observation, reward, terminated, True, info


def _learn(model: BaseAlgorithm, gate: _Gate) -> None:
    try:
        torch.set_num_threads(torch.get_num_threads())  # The maths libraries count per thread.
        model.learn(_FOREVER, reset_num_timesteps=False)
        raise RuntimeError(f"{type(model).__name__}.learn returned in the middle of an episode")
    except _Stopped:
        pass
    except BaseException as error:
        gate.pauses.put(error)


def _paid_step(step_wait: Any, gates: list[_Gate], pay: Any) -> Any:
    observations, rewards, dones, infos = step_wait()
    if pay:
        rewards[:] = pay(observations, rewards, np.array([gate.final_return for gate in gates]))
    return observations, rewards, dones, infos


def _stop(gates: list[_Gate], thread: threading.Thread) -> None:
    gates[-1].stopped = True
    gates[-1].turns.put(None)
    if thread.is_alive():
        thread.join()
    for gate in gates[:-1]:  # Their episodes are cut short, but their steps count.
        gate.end_episode()
