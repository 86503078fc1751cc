"""The PettingZoo view: each agent has its own copy of an environment, and ends in its own time."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from operator import index
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.error import ResetNeeded
from numpy.typing import NDArray
from pettingzoo import AECEnv, ParallelEnv
from pettingzoo.utils import AssertOutOfBoundsWrapper, parallel_to_aec

from satisficing_rl import checks
from satisficing_rl.envs import catalog, rendering
from satisficing_rl.envs.base import listed, whole_value
from satisficing_rl.envs.copying import copy_of
from satisficing_rl.envs.reader import mask_of, mask_reader

MAX_AGENTS = 100_000

Env = gym.Env[Any, Any]
ByAgent = dict[str, Any]


class ParallelCopies(catalog.FixedSettings, ParallelEnv[str, Any, Any]):
    """Agents named "agent_0", "agent_1", ..., each in its own Gymnasium environment.

    An agent is reported on its last step and then leaves `agents`.

    Attributes:
        envs: Each agent's environment, by name.
        max_cycles: The step limit, or None.
        np_random: A generator for wrappers, seeded by `reset`. No agent's world draws from it.
    """

    def __init__(self, envs: Sequence[Env], max_cycles: int | None, window: bool) -> None:
        for env in envs:
            if not isinstance(env, gym.Env):
                raise TypeError(f"Each agent needs a Gymnasium environment, not {env!r}")
        if len({id(env.unwrapped) for env in envs}) < len(envs):
            raise ValueError("Each agent needs its own environment, but two are the same object")
        self.max_cycles = None
        if max_cycles not in (None, -1):
            self.max_cycles = checks.whole_number("max_cycles", max_cycles, 1)
        self.envs = {f"agent_{number}": env for number, env in enumerate(envs)}
        self.possible_agents = list(self.envs)
        self.agents: list[str] = []
        first = envs[0]
        self.metadata = first.metadata | {"name": first.spec.id if first.spec else str(first)}
        self.render_mode = "human" if window else first.render_mode

        self._window, self._cycles = window, 0
        self.np_random = np.random.default_rng()
        # PettingZoo wants NumPy integers. Adding an int to one is five times as quick as a cast.
        self._zero = {
            agent: np.dtype(env.observation_space.dtype or np.int64).type(0)
            for agent, env in self.envs.items()
        }
        readers = {agent: mask_reader(env) for agent, env in self.envs.items()}
        self._asked = {agent: read for agent, read in readers.items() if read is not mask_of}
        self._seeds: dict[str, int] = {}
        self._latest: ByAgent = {}
        # How many actions from 0 every agent has, for a quick check of a whole step.
        self._n_common = min(
            int(space.n) if isinstance(space, spaces.Discrete) and not space.start else 0
            for space in map(self.action_space, self.envs)
        )

    def observation_space(self, agent: str) -> spaces.Space[Any]:
        return self.envs[agent].observation_space

    def action_space(self, agent: str) -> spaces.Space[Any]:
        return self.envs[agent].action_space

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[ByAgent, ByAgent]:
        """Start an episode for everyone, or for the names in `options["agents"]`.

        Other options go to the environments. Each agent's seed is derived from `seed`, and does
        not depend on who else is present.
        """
        options = dict(options or {})
        present = self._present(options.pop("agents")) if "agents" in options else list(self.envs)
        if seed is not None:
            sequence = np.random.SeedSequence(checks.whole_number("seed", seed))
            seeds = sequence.generate_state(len(self.envs), np.uint64).tolist()
            self._seeds = dict(zip(self.envs, seeds, strict=True))
            self.np_random = np.random.default_rng(sequence.spawn(1)[0])
        observations, infos = {}, {}
        for agent in present:
            own_seed = self._seeds.pop(agent, None)
            seen, infos[agent] = self.envs[agent].reset(seed=own_seed, options=options or None)
            observations[agent] = self._zero[agent] + seen if type(seen) is int else seen
        self.agents, self._cycles, self._latest = present, 0, observations.copy()
        self._show(observations, infos)
        return observations, infos

    def step(self, actions: ByAgent) -> tuple[ByAgent, ByAgent, ByAgent, ByAgent, ByAgent]:
        """Step each agent in `agents`. Actions of agents that have finished are ignored."""
        agents, envs, n_common = self.agents, self.envs, self._n_common
        try:
            for agent in agents:
                if not 0 <= index(actions[agent]) < n_common:
                    raise LookupError
            suspect = len(actions) != len(agents) or not agents
        except (LookupError, TypeError):
            suspect = True
        if suspect:
            actions = self._checked(actions)

        self._cycles += 1
        out_of_time = self.max_cycles is not None and self._cycles >= self.max_cycles
        observations, rewards, terminations, truncations, infos = {}, {}, {}, {}, {}
        latest, zero, playing = self._latest, self._zero, []
        for agent in agents:
            seen, rewards[agent], ended, cut, infos[agent] = envs[agent].step(actions[agent])
            observations[agent] = latest[agent] = zero[agent] + seen if type(seen) is int else seen
            if ended or cut or out_of_time:
                terminations[agent], truncations[agent] = bool(ended), bool(cut or out_of_time)
            else:
                terminations[agent] = truncations[agent] = False
                playing.append(agent)
        self.agents = playing
        if self._window or self._asked:
            self._show(observations, infos, terminations)
        return observations, rewards, terminations, truncations, infos

    @cached_property
    def state_space(self) -> spaces.Box:
        """For each agent in turn: 1 if it takes part in the episode, then its last observation."""
        bounds = [_bounds(env.observation_space) for env in self.envs.values()]
        low = np.concatenate([np.r_[0, np.minimum(low, 0)] for low, _ in bounds])
        high = np.concatenate([np.r_[1, np.maximum(high, 1)] for _, high in bounds])
        return spaces.Box(low.astype(np.float64), high.astype(np.float64), dtype=np.float64)

    def state(self) -> NDArray[np.float64]:
        """Everyone's last observation, as `state_space` lays it out. Absent agents have zeros."""
        parts: list[Any] = []
        for agent, env in self.envs.items():
            space = env.observation_space
            if agent not in self._latest:
                parts += [[0], np.zeros_like(_bounds(space)[0])]
            elif isinstance(space, spaces.Discrete):
                parts += [[1], [self._latest[agent]]]
            else:
                parts += [[1], spaces.flatten(space, self._latest[agent])]
        return np.concatenate(parts, dtype=np.float64)

    def render(self) -> Any:
        """The frames of the agents in this episode, as one text or one image."""
        if not self._latest:
            raise ResetNeeded("Call reset before render")
        frames: ByAgent = {agent: self.envs[agent].render() for agent in self._latest}
        if self.render_mode == "ansi":
            return "\n".join(f"{agent}\n{frame}" for agent, frame in frames.items())
        if self._window:
            return rendering.show(rendering.tile(list(frames.values())), self.metadata)
        return rendering.tile(list(frames.values())) if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        for env in self.envs.values():
            env.close()
        if self._window:
            rendering.close_window()

    def _show(self, observations: ByAgent, infos: ByAgent, ended: ByAgent | None = None) -> None:
        """Draw the window, and put what `action_masks()` gives where PettingZoo has masks."""
        for agent in self._asked.keys() & infos.keys():
            if not (ended and ended[agent]):
                mask = self._asked[agent](observations[agent], infos[agent])
                infos[agent] = {**infos[agent], "action_mask": mask}
        if self._window:
            self.render()

    def _present(self, names: object) -> list[str]:
        chosen = listed('options["agents"]', names, None, "agent present")
        self._check_names(chosen)
        wanted = set(chosen)
        return [agent for agent in self.envs if agent in wanted]

    def _check_names(self, names: Iterable[Any]) -> None:
        for name in names:
            if name not in self.envs:
                last = self.possible_agents[-1]
                raise ValueError(f"Unknown agent {name!r}: the agents are agent_0 to {last}")

    def _checked(self, actions: ByAgent) -> ByAgent:
        """Refuse a faulty step before any agent has moved, and make discrete actions ints."""
        if not isinstance(actions, Mapping):
            raise TypeError(f"actions must be a dict from agent to action, not {actions!r}")
        if not self._latest or (actions and not self.agents):
            raise ResetNeeded("No agent is playing: call reset before step")
        self._check_names(actions)
        checked = dict(actions)
        for agent in self.agents:
            if agent not in actions:
                raise ValueError(f"There is no action for {agent}, which is still playing")
            space = self.action_space(agent)
            if isinstance(space, spaces.Discrete):
                checked[agent] = number = whole_value(actions[agent])
                if number is None or not 0 <= number - int(space.start) < int(space.n):
                    raise ValueError(
                        f"The action of {agent}, {actions[agent]!r}, is not in {space}"
                    )
        return checked


def _bounds(space: spaces.Space[Any]) -> tuple[Any, Any]:
    if isinstance(space, spaces.Discrete):
        return [space.start], [space.start + space.n - 1]
    box: Any = spaces.flatten_space(space)
    return box.low, box.high


def make_parallel(
    env: str | Env | Callable[[], Env] | Sequence[Env],
    n_agents: int | None = None,
    *,
    max_cycles: int | None = None,
    agent_kwargs: Sequence[Mapping[str, Any]] | None = None,
    **kwargs: Any,
) -> ParallelCopies:
    """Make any Gymnasium environment a PettingZoo parallel one, with a copy for each agent.

    Args:
        env: An id, an environment to copy, a function that makes one, or one for each agent.
        n_agents: By default, the length of `env` or `agent_kwargs`, or else 4.
        max_cycles: A step limit, in addition to any that the environments have.
        agent_kwargs: With an id, further arguments of `gym.make` for each agent's own world.
        kwargs: With an id, the arguments of `gym.make`.
    """
    if n_agents is not None:
        n_agents = checks.whole_number("n_agents", n_agents, 1, MAX_AGENTS)
    window = kwargs.get("render_mode") == "human"
    if window:
        kwargs["render_mode"] = "rgb_array"

    envs: list[Env]
    if isinstance(env, str) and agent_kwargs is not None:
        own = listed("agent_kwargs", agent_kwargs, n_agents, "agent")
        envs = [gym.make(env, **{**kwargs, **each}) for each in own]
    elif isinstance(env, str):
        envs = _copies(gym.make(env, **kwargs), n_agents or 4)
    elif kwargs or agent_kwargs is not None:
        raise TypeError(f"{next(iter(kwargs), 'agent_kwargs')} needs an environment id, not {env}")
    elif isinstance(env, gym.Env):
        envs = _copies(env, n_agents or 4)
    elif callable(env):
        envs = [env() for _ in range(n_agents or 4)]
    else:
        envs = listed("env", env, n_agents, "agent")
    return ParallelCopies(envs, max_cycles, window)


def _copies(env: Env, count: int) -> list[Env]:
    copies = [copy_of(env) for _ in range(count)]
    if env.unwrapped._np_random is None and env.action_space._np_random is None:
        return copies  # Each will seed itself.
    # Exact copies would all draw the same random numbers.
    for copy, generator in zip(copies, env.np_random.spawn(count), strict=True):
        copy.np_random = generator
        copy.action_space.seed(int(generator.integers(2**31)))
    return copies


def parallel(env_id: str, max_cycles: int | None = None, **kwargs: Any) -> ParallelCopies:
    """What `pettingzoo.make` calls for the registered environments, as it does `aec`."""
    # One count of cycles does the work of a TimeLimit for each agent.
    max_cycles = kwargs.pop("max_episode_steps", max_cycles)
    return make_parallel(env_id, max_cycles=max_cycles, max_episode_steps=-1, **kwargs)


def aec(env_id: str, **kwargs: Any) -> AECEnv[str, Any, Any]:
    return _CheckedTurns(parallel_to_aec(parallel(env_id, **kwargs)))


class _CheckedTurns(AssertOutOfBoundsWrapper[str, Any, Any]):
    """Refuses a bad action on its own turn, not when the last agent of the cycle has acted."""

    def step(self, action: Any) -> None:
        number = action if type(action) is int else whole_value(action)
        super().step(action if number is None else number)
