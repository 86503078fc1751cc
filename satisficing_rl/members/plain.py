"""A plain Python agent, or another library's model, as a member."""

from numbers import Real
from typing import Any

import numpy as np

from satisficing_rl.engine.rules import update_mean_return
from satisficing_rl.envs.episodes import Transition
from satisficing_rl.envs.reader import checked_reward
from satisficing_rl.members.member import Learner, Member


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

    def observe(self, transition: Transition, next_mask: Any) -> None:
        _, _, reward, _, terminated, truncated = transition
        episode_return = self.learner.episode_return + checked_reward(reward)
        super().observe(transition, next_mask)
        self.values["episode_return"] = episode_return
        if terminated or truncated:
            self.finish_episode(episode_return)

    def finish_episode(self, episode_return: float) -> None:
        """Update E_G. The agent's own `record`, if it has one, is posted in its place."""
        self.values["episode_return"] = episode_return
        update_mean_return(self.values.view(np.recarray)[0])
        self.values["episode_return"] = 0.0
        if isinstance(own := getattr(self.agent, "record", None), Real):
            self.learner.record = None if own == -np.inf else own

    def act_greedily(self, observation: Any, mask: Any) -> Any:
        if normalize := getattr(self.agent, "get_vec_normalize_env", lambda: None)():
            observation = normalize.normalize_obs(observation)
        action = super().act_greedily(observation, mask)
        return action.item() if getattr(action, "ndim", None) == 0 else action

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
