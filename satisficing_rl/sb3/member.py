"""A Stable-Baselines3 model, as a group sees it."""

import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy, deepcopy
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import is_wrapped, unwrap_wrapper
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.utils import check_for_correct_spaces

from satisficing_rl import checks, global_random
from satisficing_rl.engine.fields import Variable
from satisficing_rl.envs.episodes import Watcher
from satisficing_rl.members.member import Member
from satisficing_rl.members.plain import PlainAgent, PlainMember
from satisficing_rl.sb3.paused import PausedLearning
from satisficing_rl.sb3.tuned import TOTAL_TIMESTEPS
from satisficing_rl.sb3.vec_env import rewrapped, separate


class Recoded(gym.ObservationWrapper[Any, Any, Any]):
    """SB3 takes no tuples and counts from 0. Flattening gives the one-hot code that it uses."""

    def __init__(self, env: gym.Env[Any, Any], policy: Any) -> None:
        super().__init__(env)
        seen, actions = env.observation_space, env.action_space
        is_index = isinstance(seen, spaces.Discrete) and not seen.start
        if policy == "MlpPolicy" and not (is_index or isinstance(seen, spaces.Box)):
            self.observation_space = spaces.flatten_space(seen)
        if isinstance(actions, spaces.Discrete) and actions.start:
            self.action_space = spaces.Discrete(actions.n)
        elif isinstance(actions, spaces.MultiDiscrete):
            self.action_space = spaces.MultiDiscrete(actions.nvec.ravel())

    def observation(self, seen: Any) -> Any:
        """The environment's observation, as the model takes it."""
        return spaces.flatten(self.env.observation_space, seen) if self._observation_space else seen

    def action(self, action: Any) -> Any:
        """The model's action, as the environment takes it."""
        if self._action_space is None:
            return action
        space: Any = self.env.action_space
        return (np.reshape(action, space.shape) + space.start).astype(space.dtype)

    def step(self, action: Any) -> Any:
        return super().step(self.action(action))


class SB3Member(PlainAgent):
    """A model that learns one episode a turn, exactly as it would in one long `learn`.

    `Group` makes one for any model that it is given. Make it yourself to set these arguments.

    Args:
        model: A Stable-Baselines3 model. With many copies of its environment, a turn gives the
            next episode to end in any of them.
        total_timesteps: The steps over which its schedules run, such as DQN's exploration. It
            goes on learning after them, with the schedules at their last values.
        threads: How many threads PyTorch uses in its turns. By default, as many as outside them.

    Attributes:
        seconds: The time that it has spent playing and learning, without the group's own work.
    """

    seconds = Variable(0.0, 0)
    _pay: Any = None

    def __init__(
        self,
        model: BaseAlgorithm,
        total_timesteps: int = TOTAL_TIMESTEPS,
        threads: int | None = None,
    ) -> None:
        if not isinstance(model, BaseAlgorithm):
            raise TypeError(f"model must be a Stable-Baselines3 model, not {model!r}")
        super().__init__(model)
        self._learning = PausedLearning(checks.whole_number("total_timesteps", total_timesteps, 1))
        if threads is not None:
            checks.whole_number("threads", threads, 1)
        _check_env(model)
        self._threads, self._generators = threads, global_random.state()
        self._action_space = deepcopy(model.action_space)
        self._recoded: Any = unwrap_wrapper(self.env.unwrapped.envs[-1], Recoded)
        self._env_generator = np.random.default_rng(model.seed)
        self._seed()

    @property
    def env(self) -> Any:
        """The model's own. Assign a Gymnasium environment, and it learns on in that one."""
        return self.agent.env

    @env.setter
    def env(self, env: gym.Env[Any, Any]) -> None:
        # Unlike the model's `set_env`, this keeps its `VecNormalize` and unfinished rollout.
        if (copies := self.agent.env.unwrapped).num_envs > 1:
            raise ValueError(f"One environment cannot replace a model's {copies.num_envs} copies")
        check_for_correct_spaces(env, self._gym_env.observation_space, self._gym_env.action_space)
        if self._recoded:
            self._recoded.env = env
        else:
            copies.envs[0] = env if is_wrapped(env, Monitor) else Monitor(env)

    @property
    def gamma(self) -> float:
        return self.agent.gamma

    @gamma.setter
    def gamma(self, value: float) -> None:
        # A buffer that works out returns keeps its own copy.
        buffers = (getattr(self.agent, name, None) for name in ("rollout_buffer", "replay_buffer"))
        for holder in (self.agent, *buffers):
            if holder is not None and hasattr(holder, "gamma"):
                holder.gamma = checks.number("gamma", value, 0, 1)

    def _as_member(self) -> Member:
        member = _ModelMember(self.agent, self)
        member.n_copies = self.agent.n_envs
        if rollout := getattr(self.agent, "rollout_buffer", None):
            member.steps_per_update = rollout.buffer_size * rollout.n_envs
        return member

    def _around(self, model: BaseAlgorithm, **changes: Any) -> Member:
        """A member like this one, for a copy of its model."""
        twin = copy(self)
        vars(twin).update(changes, agent=model, _values=self._values.copy())
        return twin._as_member()

    @property
    def _gym_env(self) -> Any:
        """A named agent's model sees a recoded environment, and the group sees the one given."""
        return self._recoded.env if self._recoded else self.agent.env.unwrapped.envs[-1]

    def _seed(self) -> None:
        model = self.agent
        if model.seed is not None and model.env.unwrapped._seeds[0] == model.seed:
            # It has not started. Alone, it would find the generators as its own set-up left
            # them, but any model made since has seeded them again. So set up a spare one.
            with self._own_randomness(), warnings.catch_warnings(action="ignore"):
                copy(model)._setup_model()
        else:
            seed = np.random.randint(2**31 - 1)
            with self._own_randomness():
                model.set_random_seed(seed)

    @contextmanager
    def _own_randomness(self) -> Iterator[None]:
        """Swap in its own generators, also those of an environment that others may share."""
        model, env = self.agent, self._gym_env.unwrapped
        with global_random.set_aside(self._generators), pinned(self._threads):
            shared = model.action_space, env.np_random
            model.action_space, env.np_random = self._action_space, self._env_generator
            try:
                yield
            finally:
                self._generators, self._env_generator = global_random.state(), env.np_random
                model.action_space, env.np_random = shared


class _ModelMember(PlainMember):
    learner: SB3Member
    steps_itself = True

    @property
    def env(self) -> Any:
        return self.learner._gym_env

    def act_greedily(self, observation: Any, mask: Any) -> Any:
        if recoded := self.learner._recoded:
            return recoded.action(super().act_greedily(recoded.observation(observation), mask))
        return super().act_greedily(observation, mask)

    def play_episode(
        self, limit: int, options: Any, watchers: Sequence[Watcher] = ()
    ) -> tuple[float, int]:
        if options is not None:
            raise ValueError(
                "A Stable-Baselines3 model resets its own environment: no reset_options"
            )
        learner, learning = self.learner, self.learner._learning
        if not learning.episodes:
            with learner._own_randomness():
                began = time.perf_counter()
                learning.play_on(self.agent, learner._pay, limit, watchers)
                learner._values["seconds"] += time.perf_counter() - began
        self.finish_episode(learning.episodes[0][0])
        return learning.episodes.popleft()

    def play_in_all_copies(self, policy: Member, limit: int, watchers: Any) -> list[float]:
        learning, base = self.learner._learning, self.agent.env.unwrapped
        with self.learner._own_randomness():
            return learning.play_greedily(policy.agent, base, limit, watchers)

    def take_backlog(self) -> list[tuple[float, int]]:
        episodes = self.learner._learning.episodes
        return [episodes.popleft() for _ in range(len(episodes))]

    def frozen(self) -> Member:
        return self.learner._around(frozen(self.agent))

    def afresh(self, seed: int, pay: Any) -> Member:
        with global_random.seeded(seed), pinned(self.learner._threads):
            model, generators = _untrained(self.agent), global_random.state()
        return self.learner._around(model, _generators=generators, _pay=pay)

    def close(self) -> None:
        self.learner._learning.close()

    def check_env(self) -> None:
        _check_env(self.agent)


@contextmanager
def pinned(threads: int | None) -> Iterator[None]:
    """Let PyTorch use so many threads for a while."""
    usual = torch.get_num_threads()
    torch.set_num_threads(threads or usual)
    try:
        yield
    finally:
        torch.set_num_threads(usual)


def frozen(model: BaseAlgorithm) -> Any:
    """A copy with the same weights and `VecNormalize` statistics, and with empty buffers."""
    with global_random.set_aside():
        twin = _untrained(model, is_frozen=True)
    twin.seed, twin.num_timesteps = model.seed, model.num_timesteps
    twin.set_parameters(deepcopy(model.get_parameters()))
    for name in model._get_torch_save_params()[1]:
        getattr(twin, name).data.copy_(getattr(model, name).data)
    return twin


def _untrained(model: BaseAlgorithm, is_frozen: bool = False) -> Any:
    twin: Any = copy(model)
    twin.set_env(rewrapped(model.env, twin.env.unwrapped, is_frozen))
    twin.seed = twin.replay_buffer = twin.ep_info_buffer = None
    twin.num_timesteps = twin._n_updates = twin._episode_num = 0
    with warnings.catch_warnings(action="ignore"):  # They were given when the model was made.
        twin._setup_model()
    return twin


def _check_env(model: BaseAlgorithm) -> None:
    if model.env is None:
        raise TypeError(f"This {type(model).__name__} has no environment. Call its set_env")
    model.env = separate(model.env)
