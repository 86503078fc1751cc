"""The class behind every tabular agent: it validates and allocates, and the rule does the rest."""

import math
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.lib.recfunctions import repack_fields

from satisficing_rl.agents import archive
from satisficing_rl.agents.base import BaseAgent
from satisficing_rl.engine.fields import Table
from satisficing_rl.engine.loop import refuse_engine_names
from satisficing_rl.engine.masks import MASK_FIELDS, MASKS
from satisficing_rl.engine.rules import Rule
from satisficing_rl.engine.streams import checked_seed, seed_streams
from satisficing_rl.envs.reader import checked_reward
from satisficing_rl.members.calls import (
    ACT,
    OBSERVE,
    TERMINAL_STEP,
    TRUNCATED_STEP,
    compiled_choices,
    compiled_step,
)
from satisficing_rl.members.member import Member
from satisficing_rl.members.tabular import Tables, TabularMember

_NOTHING = ...


class Agent(BaseAgent):
    """A tabular agent. A subclass declares its fields, its `rule`, and a `name` to go by.

    Args:
        env: An environment or its id, which is where `learn` plays. Any finite spaces will do.
        seed: Seeds the agent's choices, and the environment during `learn`.
        player: In a PettingZoo environment, the name of the agent whose spaces it takes.
    """

    rule: ClassVar[Rule]
    policy_table: ClassVar[str] = "q"
    """The table whose greatest entry `predict(deterministic=True)` takes."""
    _unsaved = MASKS

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        refuse_engine_names(cls, cls._fields)

    def __init__(
        self, env: Any, *, seed: int | None = None, player: Any = None, **parameters: Any
    ) -> None:
        self._tables = Tables(self._fields, *self._take_env(env, player))
        self._actions = self._tables.actions
        # The latest observation, and the state that it was then.
        self._acted_on: list[Any] = [_NOTHING, 0]
        self._assign(parameters)
        self._tables.attach(self._values)
        seed_streams(self._values, checked_seed(seed))
        self.prepare()

    @property
    def n_states(self) -> int:
        """The rows of its tables. In a vast space, it grows as observations are first seen."""
        return len(self._tables.rows)

    @property
    def n_actions(self) -> int:
        return self._actions.count

    def prepare(self) -> None:
        """Finish setting up, once the parameters are in place. For subclasses."""

    def act(self, observation: Any, mask: Any = None) -> Any:
        """Choose an action, exploring as the rule says.

        `mask` has a 1 for each action that is allowed. It is remembered for that state, until
        the agent is given another `env`.
        """
        tables = self._tables
        self._acted_on[:] = observation, (state := tables.state_of(observation))
        if mask is not None:
            tables.set_mask(state, mask)
        return self._actions.element(self._step(self._values, tables.rows, 0, 0, 0.0, state, ACT))

    def observe(
        self,
        observation: Any,
        action: Any,
        reward: Any,
        next_observation: Any,
        terminated: bool,
        truncated: bool,
        next_mask: Any = None,
    ) -> None:
        """Learn from one transition. Either flag ends the episode; termination wins over both.

        `next_mask` is the mask of `next_observation`, whose masked actions then add no value.
        """
        state, action, reward, next_state, terminated = self._checked_step(
            observation, action, reward, next_observation, terminated
        )
        flags = TERMINAL_STEP if terminated else TRUNCATED_STEP if truncated else OBSERVE
        tables = self._tables
        if self._restarts and self._restarts.is_restart(state, next_state, flags != OBSERVE):
            return
        if next_mask is not None and not terminated:
            tables.set_mask(next_state, next_mask, may_be_empty=True)
        self._acted_on[0], tables.under_way = _NOTHING, flags == OBSERVE
        self._step(self._values, tables.rows, state, action, reward, next_state, flags)

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = False,
        mask: Any = None,
    ) -> tuple[Any, None]:
        """An action for an observation or a batch of them, with Stable-Baselines3's signature.

        It never affects learning. A deterministic prediction is the first greedy action. Without
        a `mask`, or a batch of them, the one last seen in each state applies.
        """
        tables = self._tables
        batch = tables.states.indices(observation)
        states = np.array([tables.states.known_index(observation)]) if batch is None else batch
        masks = None if mask is None else self._actions.allowed(mask, len(states))
        if deterministic:
            actions = tables.greedy(self.policy_table, states, masks)
        else:
            twin, actions = self._values.copy(), np.empty(len(states), np.int64)
            twin["stream"] = twin["predict_stream"]
            choices = compiled_choices(self.rule, twin.dtype, tables.rows.dtype)
            address = 0 if masks is None else masks.ctypes.data
            choices(twin, tables.rows, np.ascontiguousarray(states), address, actions)
            self._values["predict_stream"] = twin["stream"]
        if batch is None:
            return self._actions.element(actions.item()), None
        return self._actions.elements(actions), None

    def abandon_episode(self) -> None:
        super().abandon_episode()
        self._tables.under_way = False

    def _leave_world(self) -> None:
        if "_tables" in vars(self):
            self._tables.use_masks(None)

    def _as_member(self) -> Member:
        return TabularMember(self, Agent)

    def _checked_step(
        self, observation: Any, action: Any, reward: Any, next_observation: Any, terminated: bool
    ) -> tuple[int, int, float, int, bool]:
        if type(reward) is not float or not math.isfinite(reward):
            reward = checked_reward(reward)
        action, state_of = self._actions.index(action), self._tables.state_of
        # The environment may have changed the observation in place since the agent acted on it.
        acted_on, state = self._acted_on
        state = state if observation is acted_on else state_of(observation)
        return state, action, reward, state_of(next_observation), bool(terminated)

    def _arrays(self) -> dict[str, np.ndarray]:
        structs = {name: repack_fields(each) for name, each in self._saved_structs().items()}
        return structs | self._tables.arrays()

    def _restore(self, arrays: Mapping[str, Any]) -> None:
        for what, numbering in (("observations", self._tables.states), ("actions", self._actions)):
            archive.check_space(what, arrays[what], numbering.description())
        self._tables.restore(arrays)
        for name, structs in self._saved_structs().items():
            archive.restore(structs, arrays[name], self)

    def _saved_structs(self) -> dict[str, np.ndarray]:
        numbers = [name for name in self._dtype.names or () if name not in MASK_FIELDS]
        kept = [n for n, f in self._fields.items() if isinstance(f, Table) and not f.is_scratch]
        return {
            "values": self._values[numbers],
            "table": self._table[kept] if kept else self._table,
        }

    @property
    def _table(self) -> np.ndarray:
        return self._tables.rows

    @cached_property
    def _step(self) -> Callable[..., int]:
        return compiled_step(self.rule, self._dtype, self._table.dtype)

    def __setattr__(self, name: str, value: Any) -> None:
        """Refuse a misspelt parameter or table, such as `Q`, which would be ignored."""
        kind = self.__class__
        is_new = name[0] != "_" and name != "env" and not hasattr(kind, name)
        if is_new and kind.__module__.startswith("satisficing_rl."):
            for meant in get_close_matches(name.lower(), self._fields, n=1, cutoff=0.75):
                raise AttributeError(f"{kind.__name__} has no {name!r}. Did you mean {meant!r}?")
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        return {name: part for name, part in super().__getstate__().items() if name != "_step"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._tables.attach(self._values)
