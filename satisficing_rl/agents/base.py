"""The class behind every agent of this library, tabular or not."""

import os
import weakref
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import gymnasium as gym
import numpy as np

from satisficing_rl.agents import archive
from satisficing_rl.engine.fields import register
from satisficing_rl.engine.streams import checked_seed, scramble
from satisficing_rl.envs.reader import Restarts, as_env, spaces_of
from satisficing_rl.members.member import Learner, Member
from satisficing_rl.members.plain import PlainAgent
from satisficing_rl.members.spaces import in_order, key_paths
from satisficing_rl.play.roster import Roster
from satisficing_rl.play.training import Trainable

AGENTS: dict[str, type["BaseAgent"]] = {}
"""The agents that experiments and saved files can name."""


class BaseAgent(Learner, Trainable):
    """An agent that can `learn` by itself, and be saved. It is made as `kind(env, seed=...)`."""

    name: ClassVar[str]
    _streams = ("stream", "world_stream", "predict_stream")
    _alone: Roster | None = None
    _player: Any = None
    _env: Any = None
    _restarts = Restarts()

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        register(cls, AGENTS)

    @property
    def env(self) -> Any:
        """Where `learn` plays. Assign another environment, or its id, to go on learning there."""
        return self._env

    @env.setter
    def env(self, env: Any) -> None:
        if env is not self._env:
            self._leave_world()
            self._env = as_env(env)
            self._restarts = Restarts.of(self._env)

    def abandon_episode(self) -> None:
        super().abandon_episode()
        self._restarts.extend([None] * len(self._restarts))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the agent to a file, from which `srl.load` continues exactly."""
        header = {"agent": archive.describe(self, AGENTS), "player": self._player}
        archive.write(path, header, self._saved())

    def _take_env(self, env: Any, player: Any) -> tuple[Any, ...]:
        """Keep the environment that it is made with, and give the two spaces."""
        self.env, self._player = env, player
        self._spaces = spaces_of(self.env, player)
        keys = tuple(key_paths(gym.spaces.Tuple(self._spaces)))
        self._key_order = saved = self._key_order or keys  # `load` sets it beforehand.
        if sorted(keys) != sorted(saved):
            raise ValueError(f"it was saved for spaces with the keys {saved}, not {keys}")
        if keys != saved:
            self._spaces = in_order(gym.spaces.Tuple(self._spaces), saved).spaces
        return self._spaces

    def _leave_world(self) -> None:
        """Forget what holds only in the environment that it has had so far."""

    def _saved(self) -> dict[str, np.ndarray]:
        keys = {"keys": np.array(self._key_order)} if self._key_order else {}
        return self._arrays() | self._resets.arrays() | keys

    def _trained(self) -> tuple[Roster, bool]:
        if self._alone is None:
            # Through a proxy, so that dropping the agent frees its tables at once.
            self._alone = Roster([type(self)._as_member(weakref.proxy(self))])
        return self._alone, True

    def _arrays(self) -> dict[str, np.ndarray]:
        """All its state, by the names that it has in a saved file."""
        raise NotImplementedError

    def _restore(self, arrays: Mapping[str, Any]) -> None:
        """Fill a new agent from what `_arrays` gave, with its structs split by field."""
        raise NotImplementedError

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_alone": None}


def as_member(agent: Any, env: Any = None) -> Member:
    """The one place that looks at what kind of object a user has given."""
    if isinstance(agent, Learner):
        return agent._as_member()
    if any(base.__module__.startswith("stable_baselines3.") for base in type(agent).__mro__):
        from satisficing_rl.sb3.member import SB3Member

        return SB3Member(agent)._as_member()
    if isinstance(agent, type) or not all(hasattr(agent, name) for name in ("act", "observe")):
        raise TypeError(f"A member must be an agent with act and observe methods, not {agent!r}")
    return PlainAgent(agent, env)._as_member()


def seed_from(members: Sequence[Any]) -> int:
    """A seed that follows from the members' own, so that seeded agents make a seeded group."""
    own = (
        member._values["stream"].item()
        if isinstance(member, BaseAgent)
        else getattr(member, "seed", None)
        for member in members
    )
    words = np.array([word % 2**64 for word in own if isinstance(word, int)], np.uint64)
    return int(scramble(~words).sum()) if len(words) else checked_seed(None)
