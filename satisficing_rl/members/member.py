"""The numbers that every learner has, and the one protocol by which the library plays it."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from functools import cache, cached_property
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from satisficing_rl.engine.fields import Declared, Parameter, Variable
from satisficing_rl.engine.streams import next_words, seed_streams
from satisficing_rl.envs.episodes import Transition, Watcher, play_alone
from satisficing_rl.envs.reader import checked_reward, reset, seeded_reset


class Resets:
    """Restarts one learner's episodes. Only the first reset is seeded, as Gymnasium expects.

    The environment then draws from the learner's own generator. So members may share one `env`
    object, and a saved agent continues exactly.
    """

    def __init__(self) -> None:
        self.seed: int | None = None
        self.seeded: Any = None
        """The environment that has had its seed."""
        self._core: Any = None
        self._generator: np.random.Generator | None = None

    def share(self, env: gym.Env[Any, Any]) -> None:
        """Take an environment that another member seeds."""
        self.seeded, self._core = env, None

    def reset(self, env: gym.Env[Any, Any], stream: np.ndarray, options: Any) -> tuple[Any, Any]:
        if self._core is not None and self.seeded is env and options is None:
            self._core.np_random = self._generator
            return env.reset()
        is_first, self._core = self._generator is None, env.unwrapped
        if self._generator is None:
            seed, self._generator = (
                next_words(stream).item(),
                np.random.default_rng(next_words(stream)),
            )
            self.seed = seed >> 33 if self.seed is None else self.seed
        if self.seeded is not env:
            start, self.seeded = seeded_reset(env, self.seed, options), env
            env.action_space.seed(int(next_words(stream.copy()).item()))
            if is_first:
                env.unwrapped.np_random = self._generator
                return start
        env.unwrapped.np_random = self._generator
        return reset(env, options)

    def arrays(self) -> dict[str, np.ndarray]:
        if self._generator is None:
            return {}
        state: Any = self._generator.bit_generator.state
        halves = [half for n in state["state"].values() for half in divmod(n, 2**64)]
        words = [self.seed, *halves, state["has_uint32"], state["uinteger"]]
        return {"resets": np.array(words, np.uint64)}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        if "resets" in arrays:
            self.seed, high, low, step_high, step_low, has_spare, spare = arrays["resets"].tolist()
            self._generator = np.random.default_rng(0)
            self._generator.bit_generator.state = {
                "bit_generator": "PCG64",
                "state": {"state": high << 64 | low, "inc": step_high << 64 | step_low},
                "has_uint32": has_spare,
                "uinteger": spare,
            }


class Learner(Declared):
    """Something that keeps a mean of its returns.

    Attributes:
        gamma_g: γ_G, how slowly E_G forgets earlier episodes.
        e_g: E_G, the discounted mean of its returns.
        n_g: N_G, the weight of the episodes in E_G.
        record: What it posts in a group: E_G unless its rule says otherwise. None at first.
        episodes: How many episodes it has finished.
    """

    env: Any
    _streams: ClassVar[tuple[str, ...]] = ("world_stream",)
    _recorded_from: ClassVar[Mapping[str, str]] = {}
    """The names that `record=` reads from another field."""

    gamma_g = Parameter(0.9, 0, 1)
    e_g = Variable(0.0)
    n_g = Variable(0.0, 0)
    record = Variable(None, none=-np.inf)
    episodes = Variable(0, 0, dtype=int)
    episode_return = Variable(0.0)

    def abandon_episode(self) -> None:
        """Forget an unfinished episode, before resetting the environment in the middle of one."""
        self._values["episode_return"] = 0.0

    def _as_member(self) -> "Member":
        return Member(self, self)

    def _checked_step(
        self, observation: Any, action: Any, reward: Any, next_observation: Any, terminated: bool
    ) -> Any:
        """Raise an error that says what is wrong with a transition, if anything is."""
        checked_reward(reward)

    def _leave_group(self) -> None:
        """Take back whatever an exchange has taken charge of."""

    @cached_property
    def _resets(self) -> Resets:
        return Resets()


class Member:
    """An agent as the driver sees it. Every method takes a mask, whether or not the agent's does.

    Attributes:
        agent: The object that the user gave.
        learner: What keeps its numbers: one of our agents itself, and otherwise a `PlainAgent`.
        values: Those numbers, as one struct.
    """

    steps_itself = False
    """Whether it can only play whole episodes, and not `act` and `observe`."""
    steps_per_update = 1

    def __init__(self, agent: Any, learner: Learner) -> None:
        self.agent, self.learner = agent, learner
        self.values, self.fields = learner._values, learner._fields
        self._masks_act, self._masks_observe, self._masks_predict = _takes_masks(agent.__class__)

    @property
    def env(self) -> Any:
        """The Gymnasium environment that it plays in."""
        return self.learner.env

    @property
    def resets(self) -> Resets:
        return self.learner._resets

    def act(self, observation: Any, mask: Any) -> Any:
        if mask is None or not self._masks_act:
            return self.agent.act(observation)
        return self.agent.act(observation, mask=mask)

    def observe(self, transition: Transition, next_mask: Any) -> None:
        if next_mask is None or not self._masks_observe:
            self.agent.observe(*transition)
        else:
            self.agent.observe(*transition, next_mask=next_mask)

    def act_greedily(self, observation: Any, mask: Any) -> Any:
        masks = {"mask": mask} if mask is not None and self._masks_predict else {}
        return self.agent.predict(observation, deterministic=True, **masks)[0]

    def play_episode(
        self, limit: int, options: Any, watchers: Sequence[Watcher] = ()
    ) -> tuple[float, int]:
        """Act and learn for one episode of at most `limit` steps. Gives its return and length."""
        start = self.resets.reset(self.env, self.values["world_stream"], options)
        return play_alone(self.env, start, limit, self.act, [self.observe, *watchers])

    def take_backlog(self) -> list[tuple[float, int]]:
        """The episodes that it has played in other copies of its environment, and not yet given."""
        return []

    def frozen(self) -> "Member":
        """A copy in the same environment, which later learning leaves as it is."""
        shared = {id(each): each for each in (self.env, self.env.unwrapped, self.resets)}
        return deepcopy(self.learner, shared)._as_member()

    def afresh(self, seed: int, pay: Callable[..., Any]) -> "Member":
        """A copy with new random numbers. One that steps itself is to learn from `pay`."""
        twin = self.frozen()
        seed_streams(twin.values, seed)
        return twin

    def abandon_episode(self) -> None:
        self.learner.abandon_episode()

    def leave_group(self) -> None:
        self.learner._leave_group()

    def close(self) -> None:
        """Let go of anything that it holds while it learns, such as a thread."""

    def check_step(self, transition: Transition) -> None:
        self.learner._checked_step(*transition[:5])

    def check_env(self) -> None:
        if not isinstance(self.env, gym.Env):
            raise TypeError(
                "To learn by itself, an agent needs a Gymnasium environment as its `env`, not "
                f"{self.env!r}. For a PettingZoo game, use srl.Group(members, env=game). "
                "Otherwise drive it with act and observe."
            )

    def check_predicts(self) -> None:
        if not hasattr(self.agent, "predict"):
            raise TypeError(
                f"{type(self.agent).__name__} cannot be evaluated: it needs a method "
                "predict(observation, deterministic=True) that returns (action, None)"
            )

    def is_compiled(self) -> bool:
        """Whether the engine can play for it, in an environment that is a table."""
        return False

    def has_number(self, name: str) -> bool:
        """Whether it has one real number of this name, for an exchange to read or set."""
        field = self.fields.get(name)
        return isinstance(field, Variable) and field.dtype is float

    def number(self, name: str, default: float = np.nan) -> float:
        return self.values[name].item() if self.has_number(name) else default

    def number_names(self) -> list[str]:
        """The names that `has_number` may be true of."""
        return list(self.fields)


@cache
def _takes_masks(kind: type) -> list[bool]:
    """Whether `act`, `observe` and `predict` each have a parameter for a mask."""
    return [
        callable(method := getattr(kind, name, None))
        and parameter in inspect.signature(method).parameters
        for name, parameter in (("act", "mask"), ("observe", "next_mask"), ("predict", "mask"))
    ]
