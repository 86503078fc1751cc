"""A Stable-Baselines3 model, as a group sees it."""

import time
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from copy import copy, deepcopy
from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import is_wrapped
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.utils import check_for_correct_spaces
from torch.distributions import Distribution

from satisficing_rl import checks, global_random
from satisficing_rl.engine.fields import Variable
from satisficing_rl.envs.episodes import Watcher
from satisficing_rl.members.member import Member
from satisficing_rl.members.plain import PlainAgent, PlainMember
from satisficing_rl.sb3.paused import PausedLearning
from satisficing_rl.sb3.tuned import TOTAL_TIMESTEPS
from satisficing_rl.sb3.vec_env import rewrapped, separate


class Recoding:
    """SB3 takes no tuples and counts from 0. Flattening gives the one-hot code that it uses."""

    def __init__(self, env: gym.Env[Any, Any], policy: Any) -> None:
        seen, actions = self._seen, self._actions = env.observation_space, env.action_space
        plain = isinstance(seen, spaces.Box) or (
            isinstance(seen, spaces.Discrete) and not seen.start
        )
        self._flattens = policy == "MlpPolicy" and not plain
        self._from_zero: spaces.Space[Any] | None = None
        if isinstance(actions, spaces.Discrete) and actions.start:
            self._from_zero = spaces.Discrete(actions.n)
        if isinstance(actions, spaces.MultiDiscrete) and (
            actions.start.any() or actions.nvec.ndim > 1
        ):
            self._from_zero = spaces.MultiDiscrete(actions.nvec.ravel())

    def observation(self, observation: Any) -> Any:
        """The environment's observation, as the model takes it."""
        return spaces.flatten(self._seen, observation) if self._flattens else observation

    def action(self, action: Any) -> Any:
        """The model's action, as the environment takes it."""
        if self._from_zero is None:
            return action
        space: Any = self._actions
        return (np.reshape(action, space.shape) + space.start).astype(space.dtype)

    def wrap(self, env: gym.Env[Any, Any]) -> gym.Env[Any, Any]:
        if self._flattens:
            env = gym.wrappers.FlattenObservation(env)
        if self._from_zero is not None:
            env = gym.wrappers.TransformAction(env, self.action, self._from_zero)
        return env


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
    _recoding: Recoding | None = None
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
        self._total_timesteps = checks.whole_number("total_timesteps", total_timesteps, 1)
        if threads is not None:
            checks.whole_number("threads", threads, 1)
        _check_env(model)
        self._learning: PausedLearning | None = None
        self._backlog: deque[tuple[float, int]] = deque()
        self._threads, self._generators = threads, global_random.state()
        self._action_space = deepcopy(model.action_space)
        self._env_generator = np.random.default_rng(model.seed)
        self._seed()

    @property
    def env(self) -> Any:
        """The model's own. Assign a Gymnasium environment, and it learns on in that one."""
        return self.agent.env

    @env.setter
    def env(self, env: gym.Env[Any, Any]) -> None:
        self._move_to(env)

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
        if rollout := getattr(self.agent, "rollout_buffer", None):
            member.steps_per_update = rollout.buffer_size * rollout.n_envs
        return member

    def _play_episode(self, limit: int, watchers: Sequence[Watcher]) -> tuple[float, int]:
        if not self._backlog:
            if self._learning is None or not self._learning.can_continue():
                self._close()
                settings = self._total_timesteps, self._backlog, self._pay
                self._learning = PausedLearning(self.agent, *settings)
            with self._own_randomness():
                began = time.perf_counter()
                self._learning.play_on(limit, watchers)
                self.seconds += time.perf_counter() - began
        return self._backlog.popleft()

    def _around(self, model: BaseAlgorithm, **changes: Any) -> Member:
        """A member like this one, for a copy of its model."""
        twin = copy(self)
        vars(twin).update(changes, agent=model, _values=self._values.copy(), _learning=None)
        return twin._as_member()

    def _close(self) -> None:
        """End its thread. The model keeps what it has learnt."""
        if self._learning is not None:
            self._learning.close()

    @property
    def _gym_env(self) -> Any:
        return self.agent.env.unwrapped.envs[-1]

    def _move_to(self, env: gym.Env[Any, Any]) -> None:
        """Unlike the model's `set_env`, this keeps its `VecNormalize` and unfinished rollout."""
        copies = self.agent.env.unwrapped
        if copies.num_envs > 1:
            raise ValueError(f"One environment cannot replace a model's {copies.num_envs} copies")
        check_for_correct_spaces(env, copies.observation_space, copies.action_space)
        copies.envs[0] = env if is_wrapped(env, Monitor) else Monitor(env)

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


class RecodedMember(SB3Member):
    """A named agent. Its model sees a recoded environment, and the group sees the one given."""

    def __init__(
        self, model: BaseAlgorithm, total_timesteps: int, env: gym.Env[Any, Any], recoding: Recoding
    ) -> None:
        self._given, self._recoding = env, recoding
        super().__init__(model, total_timesteps, threads=1)

    @property
    def _gym_env(self) -> Any:
        return self._given

    def _move_to(self, env: gym.Env[Any, Any]) -> None:
        assert self._recoding
        super()._move_to(self._recoding.wrap(env))
        self._given = env


class _ModelMember(PlainMember):
    learner: SB3Member
    steps_itself = True

    @property
    def env(self) -> Any:
        return self.learner._gym_env

    def act(self, *_: Any) -> NoReturn:
        raise TypeError(
            f"{type(self.agent).__name__} steps its own environment, so its group cannot be "
            "driven with act and observe. Call the group's learn"
        )

    observe = act  # type: ignore[assignment]

    def act_greedily(self, observation: Any, mask: Any) -> Any:
        with _unchecked(self.agent.policy):
            if (recoding := self.learner._recoding) is None:
                return super().act_greedily(observation, mask)
            return recoding.action(super().act_greedily(recoding.observation(observation), mask))

    def play_episode(
        self, limit: int, options: Any, watchers: Sequence[Watcher] = ()
    ) -> tuple[float, int]:
        if options is not None:
            raise ValueError(
                "A Stable-Baselines3 model resets its own environment: no reset_options"
            )
        episode_return, length = self.learner._play_episode(limit, watchers)
        self.finish_episode(episode_return)
        return episode_return, length

    def take_backlog(self) -> list[tuple[float, int]]:
        return [self.learner._backlog.popleft() for _ in range(len(self.learner._backlog))]

    def frozen(self) -> Member:
        return self.learner._around(frozen(self.agent))

    def afresh(self, seed: int, pay: Any) -> Member:
        with global_random.seeded(seed), pinned(self.learner._threads):
            model, generators = _untrained(self.agent), global_random.state()
        return self.learner._around(model, _generators=generators, _pay=pay)

    def close(self) -> None:
        self.learner._close()

    def check_env(self) -> None:
        _check_env(self.agent)


@contextmanager
def _unchecked(policy: Any) -> Iterator[None]:
    """Spare `predict` a third of its time, which goes on checking a mode and a distribution."""
    if policy.training:
        policy.set_training_mode(False)
    vars(policy)["set_training_mode"] = lambda _: None
    validates = Distribution._validate_args
    Distribution.set_default_validate_args(False)
    try:
        yield
    finally:
        del vars(policy)["set_training_mode"]
        Distribution.set_default_validate_args(validates)


@contextmanager
def pinned(threads: int | None) -> Iterator[None]:
    """Let PyTorch use so many threads for a while."""
    usual = torch.get_num_threads()
    if is_other := threads not in (None, usual):
        torch.set_num_threads(threads or usual)
    try:
        yield
    finally:
        if is_other:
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
    twin.set_env(rewrapped(model.env, is_frozen))
    twin.seed = twin.replay_buffer = twin.ep_info_buffer = None
    twin.num_timesteps = twin._n_updates = twin._episode_num = 0
    with warnings.catch_warnings(action="ignore"):  # They were given when the model was made.
        twin._setup_model()
    return twin


def _check_env(model: BaseAlgorithm) -> None:
    if model.env is None:
        raise TypeError(f"This {type(model).__name__} has no environment. Call its set_env")
    model.env = separate(model.env)
