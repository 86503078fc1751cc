"""The checks that any agent must pass, compiled or plain."""

import copy
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from numpy.lib.recfunctions import repack_fields

from satisficing_rl.agents import AGENTS, Agent
from satisficing_rl.agents.base import BaseAgent
from satisficing_rl.envs.reader import as_env, table_of
from satisficing_rl.groups.group import Group, load

EPISODES, STEP_LIMIT = 20, 200


def check_agent(
    make_agent: Callable[..., Any], env: gym.Env[Any, Any] | None = None, **parameters: Any
) -> None:
    """Raise an AssertionError that says what is wrong, unless the agent follows the protocol.

    Any agent must choose valid actions, keep to its own seed, and learn the same in 10 + 10
    episodes as in 20. An agent built on this library's classes must also learn the same stepped
    as compiled, be left alone by `predict`, and, if it has a name, continue exactly after `save`
    and `load`.

    Args:
        make_agent: Usually the class. It is called as `make_agent(env, seed=..., **parameters)`.
        env: By default SuboptimaWorld, or CartPole for an agent of continuous observations.
    """
    is_ours = isinstance(make_agent, type) and issubclass(make_agent, BaseAgent)
    usual = "CartPole-v1" if is_ours and not issubclass(make_agent, Agent) else "SuboptimaWorld-v0"  # type: ignore[arg-type]
    world = as_env(usual if env is None else env)
    watched = _Watched(world)

    def new(where: gym.Env[Any, Any] = watched) -> Any:
        return make_agent(where, seed=1, **parameters)

    def group_of(agent: Any) -> Group:
        if not hasattr(agent, "env"):
            raise AssertionError("The agent must keep the environment that it was given as `env`")
        return Group([agent], seed=1)

    def actions_in(*stretches: int, group: Group | None = None) -> list[Any]:
        group, watched.actions = group or group_of(new()), []
        for episodes in stretches:
            group.learn(episodes, max_episode_steps=STEP_LIMIT)
        return watched.actions

    agent, twin = group_of(new()), group_of(new())
    whole = actions_in(EPISODES, group=agent)
    _require(
        whole == actions_in(EPISODES, group=twin),
        "Two agents with one seed acted differently: each needs its own random stream and tables",
    )
    _require(
        whole == actions_in(EPISODES // 2, EPISODES // 2), "10 + 10 episodes differ from 20 at once"
    )
    if isinstance(agent.members[0], BaseAgent):
        _check_rule(agent.members[0], new(world))


def _check_rule(stepped: BaseAgent, fresh: Any) -> None:
    _learn(fresh, EPISODES)
    table = table_of(fresh.env)
    if table and (table[0].probability.max(axis=-1) == 1).all() and table[0].start.max() == 1:
        _require(
            table[0].reward_noise.any() or _state(fresh) == _state(stepped),
            "The compiled agent learned something else than the stepped one",
        )

    twin, before = copy.deepcopy(fresh), _state(fresh)
    for deterministic in (True, False):
        twin.predict(fresh.env.reset(seed=0)[0], deterministic=deterministic)
    _require(
        _state(twin) == before, "predict changed the agent: choose must not write to its table"
    )

    if AGENTS.get(getattr(fresh, "name", "")) is type(fresh):
        with tempfile.TemporaryDirectory() as folder:
            fresh.save(Path(folder, "agent.npz"))
            twin = load(Path(folder, "agent.npz"), fresh.env)
        _require(
            _state(_learn(twin, 5)) == _state(_learn(fresh, 5)),
            "The loaded agent learned something else: keep all its state in declared fields",
        )


class _Watched(gym.Wrapper[Any, Any, Any, Any]):
    """Checks and remembers every action. As a wrapper, it also makes the agent step."""

    def __init__(self, env: gym.Env[Any, Any]) -> None:
        super().__init__(env)
        self.actions: list[Any] = []

    def step(self, action: Any) -> Any:
        _require(
            action in self.action_space, f"The action {action!r} is not in {self.action_space}"
        )
        self.actions.append(np.asarray(action).tolist())
        return super().step(action)


def _learn(agent: BaseAgent, episodes: int) -> BaseAgent:
    agent.learn(episodes, max_episode_steps=STEP_LIMIT)
    return agent


def _state(agent: BaseAgent) -> list[bytes]:
    """All that it has learnt. Masks are left out, since a table shows them all at once."""
    arrays = {
        name: each for name, each in agent._arrays().items() if name not in ("values", "masks")
    }
    numbers = [
        agent._values[name]
        for name in agent._dtype.names or ()
        if name in (*agent._fields, "stream")
    ]
    # Without the padding between fields, which a copy does not keep.
    return [repack_fields(each).tobytes() for each in (*arrays.values(), *numbers)]


def _require(holds: Any, complaint: str) -> None:
    if not holds:
        raise AssertionError(complaint)
