"""A plain Python agent, or another library's model, as a member."""

import inspect
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np

from satisficing_rl.envs.episodes import Transition
from satisficing_rl.envs.reader import checked_reward
from satisficing_rl.members.calls import compiled_accounts
from satisficing_rl.members.member import Learner, Member
from satisficing_rl.members.policy import Policy


class PlainAgent(Learner):
    """Keeps E_G and the record for an agent that does not. It is what a plain exchange sees.

    Every attribute that is not a `Learner`'s is read from the `agent` and written to it.
    """

    def __init__(self, agent: Any, env: Any = None) -> None:
        vars(self).update(agent=agent, env=getattr(agent, "env", None) if env is None else env)
        self._assign({})

    def _as_member(self) -> Member:
        return PlainMember(self.agent, self)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or name == "agent":
            raise AttributeError(name)
        return getattr(self.agent, name)

    def __setattr__(self, name: str, value: Any) -> None:
        if name.startswith("_") or hasattr(type(self), name):
            super().__setattr__(name, value)
        else:
            setattr(self.agent, name, value)

    def __repr__(self) -> str:
        return repr(self.agent)


class PlainMember(Member):
    """It keeps the accounts of each episode, and reads the agent's own numbers as attributes."""

    vec_env: Any = None
    """The `VecEnv` whose wrappers it is evaluated through, if that is not its own."""
    _policy: Policy | None = None

    def observe(self, transition: Transition, next_mask: Any) -> None:
        reward = checked_reward(transition[2])
        super().observe(transition, next_mask)
        self._add(reward, transition[4] or transition[5])

    def finish_episode(self, episode_return: float) -> None:
        """Count an episode whose steps it has not been shown."""
        self.values["episode_return"] = 0.0
        self._add(episode_return, True)

    def _add(self, reward: float, has_ended: bool) -> None:
        """The agent's own `record`, if it has one, is posted in place of E_G."""
        compiled_accounts(self.values.dtype)(self.values, reward, has_ended)
        own = getattr(self.agent, "record", None) if has_ended else None
        if own is not None and isinstance(own, Real):
            self.learner.record = None if own == -np.inf else own

    def begin_greedy_episode(self, env: Any) -> None:
        self._policy = self._new_policy(getattr(env, "observation_space", None))

    def act_greedily(self, observation: Any, mask: Any) -> Any:
        return (self._policy or self._new_policy(None)).act(observation, mask)

    def _new_policy(self, space: Any) -> Policy:
        vec_env = self.vec_env or getattr(self.agent, "env", None)
        return Policy(self.agent.predict, self._predict_takes, vec_env, space)

    @cached_property
    def _predict_takes(self) -> set[str]:
        # The first is the observation, although it may be named `state`.
        return set([*inspect.signature(self.agent.predict).parameters][1:])

    def has_number(self, name: str) -> bool:
        value = getattr(self.agent, name, "")
        return super().has_number(name) or value is None or _is_number(value)

    def number(self, name: str, default: float = np.nan) -> float:
        if name in self.fields:
            return super().number(name, default)
        value: Any = getattr(self.agent, name, None)
        if not _is_number(value):
            return default
        return float(value if isinstance(value, Real) else value.item())

    def number_names(self) -> list[str]:
        own = [*getattr(self.agent, "__dict__", ()), "aspiration", "gamma"]
        return [*self.fields, *(name for name in own if not name.startswith("_"))]


def _is_number(value: Any) -> bool:
    """A loss is often an array or a tensor of no dimensions."""
    return isinstance(value, Real) or getattr(value, "ndim", None) == 0
