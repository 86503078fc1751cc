"""A tabular agent as a member: its rows and masks, and its quick way through an episode."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from gymnasium import spaces

from satisficing_rl import checks
from satisficing_rl.engine.fields import Field, Table, struct_dtype
from satisficing_rl.engine.rules import NO_ACTION, STEP
from satisficing_rl.envs.episodes import Transition, Watcher
from satisficing_rl.envs.reader import checked_masks, checked_reward, joined, mask_of, old_api
from satisficing_rl.members.calls import (
    ACT,
    ONWARD_STEP,
    TERMINAL_STEP,
    TRUNCATED_STEP,
    compiled_advice,
)
from satisficing_rl.members.member import Member
from satisficing_rl.members.spaces import UNSEEN, FirstSeen, Numbering

MAX_ACTIONS = 4096
MAX_TABLE_BYTES = 2**32
MAX_LISTED = 2**18
"""A composite space with more elements than this is numbered as its elements are first seen."""


class Tables:
    """`rows` has a field for each declared table. `masks` is None until a mask is seen."""

    under_way: bool | None = None
    """Whether the agent is in an episode. A loaded one may be."""

    def __init__(self, fields: Mapping[str, Field], space: Any, actions: Any) -> None:
        self.actions = Numbering("action", actions)
        n_actions = checks.whole_number("The number of actions", self.actions.count, 1, MAX_ACTIONS)
        tables = {name: field for name, field in fields.items() if isinstance(field, Table)}
        row = struct_dtype((n, (f.dtype, f.shape(n_actions))) for n, f in tables.items())
        self.n_actions, self.states = n_actions, Numbering("observation", space)
        fits = self.states.count * row.itemsize <= MAX_TABLE_BYTES
        if not isinstance(space, spaces.Discrete) and not (
            fits and (self.states.count <= MAX_LISTED or _is_flat(space))
        ):
            self.states = FirstSeen("observation", space)
        _check_size(self.states.count, n_actions, row)
        self.rows = self._room = np.zeros(self.states.count, row)
        for name, field in tables.items():
            if field.default:
                self.rows[name] = field.default
        self.masks: np.ndarray | None = None

    def attach(self, values: np.ndarray) -> None:
        """Tell the agent's struct, now and after any change, where the masks are."""
        self._values, self.rows = values, self._room[: self.states.count]
        self.world_stream = values["world_stream"]  # Taking it anew would slow each episode.
        values["mask_address"] = 0 if self.masks is None else self.masks.ctypes.data
        values["mask_width"] = self.n_actions

    def state_of(self, observation: Any) -> int:
        """An observation's row. A new row starts as the one for all that are unseen."""
        state = self.states.index(observation)
        if state >= len(self.rows):
            self._grow()
            self.rows[state] = self.rows[UNSEEN]
        return state

    def set_mask(self, state: int, mask: Any, may_be_empty: bool = False) -> None:
        """Remember a state's mask, where None allows all. A last state may allow nothing."""
        if mask is None:
            if self.masks is not None:
                self.masks[state] = True
        elif not may_be_empty or joined(mask).any():
            self.remember(state, self.actions.allowed(mask, 1))

    def remember(self, state: Any, allowed: np.ndarray) -> None:
        if self.masks is None:
            self.use_masks(np.ones((len(self._room), self.n_actions), bool))
        self.masks[state] = allowed  # type: ignore[index]

    def use_masks(self, masks: np.ndarray | None) -> None:
        self.masks = None if masks is None else np.array(masks, bool, order="C")
        self.attach(self._values)

    def greedy(self, name: str, states: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        """The first allowed action of greatest value in each of these states."""
        if masks is None and len(states) > len(self.rows):
            return self.greedy(name, np.arange(len(self.rows)), None)[states]
        if masks is None and self.masks is not None:
            masks = self.masks[states]
        values = self.rows[name][states]
        return (values if masks is None else np.where(masks, values, -np.inf)).argmax(axis=1)

    def arrays(self) -> dict[str, np.ndarray]:
        arrays = {"observations": self.states.description(), "actions": self.actions.description()}
        if isinstance(self.states, FirstSeen):
            arrays["seen"] = self.states.keys()
        return arrays if self.masks is None else arrays | {"masks": self.masks[: len(self.rows)]}

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Make room for saved rows, and take up the masks."""
        if isinstance(self.states, FirstSeen):
            self.states.restore(arrays["seen"])
            self._room = self._room.repeat(self.states.count)
        masks, shape = arrays.get("masks"), (len(self._room), self.n_actions)
        self.use_masks(None if masks is None else checked_masks(masks, *shape))

    def _grow(self) -> None:
        if self.states.count > len(self._room):
            _check_size(self.states.count, self.n_actions, self._room.dtype)
            self._room = np.concatenate([self._room, np.zeros_like(self._room)])
            if self.masks is not None:
                self.masks = np.concatenate([self.masks, np.ones_like(self.masks)])
        self.attach(self._values)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"rows": None}  # A view, which `attach` makes again.


class TabularMember(Member):
    """A `srl.Agent`. Its masks go to its tables, since a subclass's `act` may take none.

    Attributes:
        trajectory: Its steps since the last meeting, if its exchange uses them.
        notes: For each state, what it is advised and what it last chose, if its exchange advises.
    """

    trajectory: list[Any] | None = None
    notes: Any = None

    def __init__(self, agent: Any, base: Any) -> None:
        super().__init__(agent, agent)
        self.tables: Tables = agent._tables
        self._base = base

    @property
    def rows(self) -> list[np.ndarray]:
        """All that it keeps by state. If both have a field, the agent's comes last, and wins."""
        return [self.tables.rows] if self.notes is None else [self.notes, self.tables.rows]

    def act(self, observation: Any, mask: Any) -> Any:
        if mask is not None or self.tables.masks is not None:
            self.tables.set_mask(self.tables.state_of(observation), mask)
        if self.notes is not None:
            advice = compiled_advice(self.values.dtype, self.notes.dtype)
            left = self.number("time_limit") - self.number("episode_steps")
            action = advice(self.values, self.notes, self.tables.state_of(observation), left)
            if action != NO_ACTION:
                return self.tables.actions.element(action)
        return self.agent.act(observation)

    def observe(self, transition: Transition, next_mask: Any) -> None:
        if (next_mask is not None or self.tables.masks is not None) and not transition[4]:
            self.tables.set_mask(self.tables.state_of(transition[3]), next_mask, may_be_empty=True)
        self.agent.observe(*transition)
        if self.trajectory is not None:
            self.trajectory.append(self.agent._checked_step(*transition[:5]))
        if self.notes is not None:
            state, action, *_ = self.agent._checked_step(*transition[:5])
            self.notes["chosen"][state] = action

    def act_greedily(self, observation: Any, mask: Any) -> Any:
        if mask is None and self.tables.masks is not None:  # Those may be of another world.
            mask = np.ones(self.tables.n_actions, bool)
        return super().act_greedily(observation, mask)

    def play_episode(
        self, limit: int, options: Any, watchers: Sequence[Watcher] = ()
    ) -> tuple[float, int]:
        # The same episode as any member's, in one compiled call a step.
        if watchers or not self.is_direct():
            return super().play_episode(limit, options, watchers)
        agent, values, tables = self.agent, self.values, self.tables
        env, resets, learn = agent._env, agent._resets, agent._step
        seen, info = resets.reset(env, tables.world_stream, options)
        is_plain = resets.read_mask is mask_of and tables.masks is None
        plain_states = tables.states.count if is_plain and tables.states.is_identity else 0
        state = action = length = 0
        total, reward, flags = 0.0, 0.0, ACT
        while True:
            if type(seen) is int and 0 <= seen < plain_states and not info:
                next_state = seen
            else:
                next_state = tables.state_of(seen)
                if flags != TERMINAL_STEP:
                    tables.set_mask(next_state, mask := resets.read_mask(seen, info), flags != ACT)
                    plain_states *= mask is None
            action = learn(values, tables.rows, state, action, reward, next_state, flags)
            if flags >= TRUNCATED_STEP:
                return total, length
            outcome, state = env.step(action), next_state
            try:
                seen, reward, terminated, truncated, info = outcome
            except ValueError:
                raise old_api(env) from None
            if type(reward) is not float or reward - reward:
                reward = checked_reward(reward)
            total += reward
            length += 1
            if terminated:
                flags = TERMINAL_STEP
            else:
                flags = TRUNCATED_STEP if truncated or length >= limit else ONWARD_STEP

    def abandon_episode(self) -> None:
        if self.tables.under_way is not False:
            self.agent.abandon_episode()

    def kept_arrays(self) -> dict[str, np.ndarray]:
        """What it keeps for its exchange, for a group's file."""
        steps = {"trajectory": np.array(self.trajectory, STEP)} if self.trajectory else {}
        return steps if self.notes is None else {"notes": self.notes}

    def restore_kept(self, arrays: Mapping[str, Any]) -> None:
        """Take back what `kept_arrays` gave, by field, if compiled code can safely use it."""
        states, actions = range(len(self.tables.rows)), range(self.tables.n_actions)
        if self.trajectory is not None and (steps := arrays.get("trajectory")):
            self.trajectory = list(zip(*(steps[name] for name in STEP.names or ()), strict=True))
            if not all(
                s in states and a in actions and t in states for s, a, _, t, _ in self.trajectory
            ):
                raise ValueError("it holds a step whose state or action is out of range")
        for name in () if self.notes is None else self.notes.dtype.names:
            self.notes[name] = arrays["notes"][name]
            if name != "advice" and not np.isin(self.notes[name], [*actions, NO_ACTION]).all():
                raise ValueError(f"its {name} holds an action that is out of range")

    def fits(self, what: str, own: Any, given: Any) -> bool:
        return Numbering(what, own).matches(Numbering(what, given))

    def check_predicts(self) -> None:
        if self.agent.policy_table not in self.fields:
            raise TypeError(
                f"{self.agent.__class__.__name__} cannot be evaluated: it has no table named "
                f"{self.agent.policy_table!r}. Set policy_table to the one that it maximises"
            )

    def is_compiled(self) -> bool:
        tables = self.tables
        return self._follows_rule() and tables.states.is_identity and tables.actions.is_identity

    def is_direct(self) -> bool:
        """Whether its steps may go straight to its compiled rule, past `act` and `observe`."""
        is_unwatched = self.trajectory is None and self.notes is None
        return is_unwatched and self.tables.actions.is_identity and self._follows_rule()

    def numbers_states_as_seen(self) -> bool:
        return isinstance(self.tables.states, FirstSeen)

    def _follows_rule(self) -> bool:
        kind, own, base = self.agent.__class__, self.agent.__dict__, self._base
        is_inherited = kind.act is base.act and kind.observe is base.observe
        return is_inherited and "act" not in own and "observe" not in own


def _is_flat(space: Any) -> bool:
    """Whether it is a plain row of whole numbers, by which users index the tables."""
    parts = space.spaces if isinstance(space, spaces.Tuple) else None
    return isinstance(space, spaces.MultiDiscrete) or bool(
        parts and all(isinstance(each, spaces.Discrete) for each in parts)
    )


def _check_size(n_states: int, n_actions: int, row: np.dtype) -> None:
    if n_states * row.itemsize > MAX_TABLE_BYTES:
        raise ValueError(
            f"The tables for {n_states:,} states and {n_actions:,} actions are too large: "
            f"the limit is {MAX_TABLE_BYTES / 2**30:.0f} GiB. Use fewer states or bins."
        )
