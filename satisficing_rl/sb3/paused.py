"""One call to a model's `learn`, in a thread that waits at the end of each episode.

Stopping `learn` after each episode and calling it again would break training without a sign: DQN
would drop every final transition, and PPO would never fill a rollout.
"""

import inspect
import math
import threading
import weakref
from collections import deque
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
from stable_baselines3.common.vec_env import DummyVecEnv

from satisficing_rl.envs.episodes import Watcher
from satisficing_rl.envs.reader import checked_reward
from satisficing_rl.sb3.vec_env import rewrapped

_FOREVER = 2**62


class PausedLearning:
    """The caller and the thread take turns. The thread ends with `close`, or with this object.

    A copy of the model may take its place, and then finishes the episodes that are under way.

    Attributes:
        episodes: Is given the return and length of each episode, in any copy of the environment.
    """

    def __init__(self, total_timesteps: int) -> None:
        self.episodes: deque[tuple[float, int]] = deque()
        self._total_timesteps = total_timesteps
        self._gates: list[_Gate] = []
        self._model: Any = None
        self._left: Any = None
        self._observation: Any = None
        self._end_thread: Any = lambda: None

    def play_on(self, model: Any, pay: Any, limit: int, watchers: Sequence[Watcher]) -> None:
        """Let `learn` go on to the end of the last copy's next episode. `pay` replaces rewards."""
        is_as_left = self._left == (model.env, model.num_timesteps) and model._last_obs is None
        if model is self._model and not is_as_left:
            self.close()  # Somebody has trained the model or moved it in the meantime.
        if is_new := model is not self._model:
            self._hand_over(model, model.env.unwrapped)
        base, envs, gate = model.env.unwrapped, model.env.unwrapped.envs, self._gates[-1]
        self._open_gates(envs, limit, watchers)
        # All this is undone between turns, so that the model can be saved, evaluated or trained.
        base.envs, model._last_obs = self._gates, self._observation
        base.step_wait = partial(_paid_step, base.step_wait, self._gates, pay)
        model._update_current_progress_remaining = self._update_progress
        try:
            if is_new:
                self._start_thread()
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
            self._left, self._observation = (model.env, model.num_timesteps), model._last_obs
            base.envs, model._last_obs = envs, None
            del base.step_wait, model._update_current_progress_remaining

    def play_greedily(self, model: Any, base: Any, limit: int, watchers: Any) -> list[float]:
        """End one episode in each copy, side by side. Gives the returns of those that it began."""
        self._hand_over(None, base)
        self._open_gates(base.envs, limit, watchers, episodes=1)
        begun = [gate for gate in self._gates if not gate.length]
        env = rewrapped(model.env, DummyVecEnv([gate.__enter__ for gate in self._gates]), True)
        reads_masks = "action_masks" in inspect.signature(model.predict).parameters
        observations, state = env.reset(), None
        while any(gate.episodes_left for gate in self._gates):
            masks = (
                {"action_masks": np.stack(env.env_method("action_masks"))} if reads_masks else {}
            )
            actions, state = model.predict(observations, state, deterministic=True, **masks)
            observations = env.step(actions)[0]
        return [gate.total for gate in begun]

    def close(self) -> None:
        """The episodes under way are cut short, but their steps count."""
        self._end_thread()
        self.episodes += [(gate.total, gate.length) for gate in self._gates[:-1] if gate.length]
        self._gates, self._model = [], None

    def _hand_over(self, model: Any, base: Any) -> None:
        """The last copy is between episodes, and its gate belongs to the thread that ends."""
        self._end_thread()
        self._gates = self._gates[:-1]
        self._gates += [_Gate(env, self.episodes) for env in base.envs[len(self._gates) :]]
        self._model, self._observation = model, None

    def _open_gates(self, envs: Any, limit: int, watchers: Any, episodes: float = math.inf) -> None:
        for gate, env in zip(self._gates, envs, strict=True):
            gate.env, gate.limit, gate.watchers, gate.episodes_left = env, limit, watchers, episodes

    def _start_thread(self) -> None:
        (gate := self._gates[-1]).holds_back = True
        # A daemon, since Python waits for any other thread before it runs finalizers.
        thread = threading.Thread(
            None, _learn, "satisficing-rl-sb3", (self._model, gate), daemon=True
        )
        self._end_thread = weakref.finalize(self, _stop, gate, thread)
        thread.start()

    def _count_paused_step(self, sign: int) -> None:
        """The model has yet to count and log the step that it is paused in. Do or undo that."""
        model, summary = self._model, self._gates[-1].summary
        model.num_timesteps += sign * model.n_envs
        if summary and sign > 0:
            model.ep_info_buffer.append(summary)
        elif summary:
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
        self.limit, self.length, self.episodes_left = 0, 0, math.inf
        self.total, self.final_return = 0.0, math.inf

    def reset(self, **arguments: Any) -> Any:
        if not self.length:
            self._seen, self._info = self.env.reset(**arguments)
        return self._seen, self._info

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        if not self.episodes_left:  # It waits for the other copies.
            return self._seen, 0.0, False, False, {}
        step = self._last_step if self.length + 1 >= self.limit else self.env.step
        observation, reward, terminated, truncated, info = step(action)
        self.total = (self.total if self.length else 0.0) + checked_reward(reward)
        self.final_return = self.total if terminated else math.inf
        self._seen, self.length = observation, self.length + 1
        for watcher in self.watchers:  # Those that a model can have read only its action.
            watcher((None, action, reward, observation, terminated, truncated), None)
        if terminated or truncated:
            self._episodes.append((self.total, self.length))
            self.length, self.episodes_left = 0, self.episodes_left - 1
            if self.holds_back:
                observation, info = deepcopy((observation, info))  # Some environments reuse them.
                self.summary = info.get("episode")
                self.pauses.put(None)
                self.turns.get()
        if self.stopped:
            raise _Stopped
        return observation, reward, terminated, truncated, info

    def _last_step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        """Truncate the episode beneath SB3's `Monitor`, which would otherwise never log it."""
        holder = unwrap_wrapper(self.env, Monitor) or self
        limited: Any = gym.wrappers.TimeLimit(inner := holder.env, 1)
        holder.env, limited._elapsed_steps = limited, 0
        try:
            return self.env.step(action)
        finally:
            holder.env = inner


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


def _stop(gate: _Gate, thread: threading.Thread) -> None:
    gate.stopped = True
    gate.turns.put(None)
    if thread.is_alive():
        thread.join()
