"""What the engine asks of an agent and of an exchange, and what every agent does alike."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from satisficing_rl.engine.compiler import Struct, Structs, kernel
from satisficing_rl.engine.masks import is_allowed
from satisficing_rl.engine.streams import uniform
from satisficing_rl.engine.vectors import maximum, vector

NO_ACTION = -1
CLOCK = np.dtype([("time_limit", float), ("episode_steps", float)])
"""By these, an agent that has learned its time limit knows how many steps it has left."""


class Step(NamedTuple):
    """One transition."""

    state: int
    action: int
    reward: float
    next_state: int
    terminated: bool


STEP = np.dtype(list(Step.__annotations__.items()), align=True)
"""The same, as a struct."""


@kernel
def nothing_at_end(agent: Struct, table: Structs) -> None:
    pass


@kernel
def nothing_to_share(group: Struct, members: Structs, tables: Structs, workspace: Any) -> None:
    pass


class Rule(NamedTuple):
    """An agent's kernels. `agent` is its struct of numbers; `table` has a row for each state.

    Attributes:
        choose: `(agent, table, state) -> action`. It leaves the table as it is.
        update: `(agent, table, step)`, where `step` has the fields `state`, `action`, `reward`,
            `next_state` and `terminated`. It may also take those five in place of `step`.
        end_episode: `(agent, table)`, while `agent.episode_return` still holds the return.
        overhear: Learns from a neighbour's transition, with the arguments of `update`. It is
            called between the agent's own episodes. A rule without one cannot share experience.
        digest: `(agent, table)`, once after all that it overheard at a meeting.
    """

    choose: Callable[..., int]
    update: Callable[..., object]
    end_episode: Callable[..., None] = nothing_at_end
    overhear: Callable[..., object] | None = None
    digest: Callable[..., None] = nothing_at_end


class ExchangeRule(NamedTuple):
    """An exchange's kernels, each `(group, members, tables, workspace)`.

    Attributes:
        meet: Runs between episodes.
        regroup: Runs when the group forms, and after a member leaves or joins.
    """

    meet: Callable[..., None] = nothing_to_share
    regroup: Callable[..., None] = nothing_to_share


@kernel
def update_mean_return(agent: Struct) -> None:
    """Fold the return G into E_G, which is also its record (Sonota et al., eqs. 7 and 8).

    E_G ← (G + γ_G N_G E_G) / (1 + γ_G N_G)
    N_G ← 1 + γ_G N_G
    """
    weight = agent.gamma_g * agent.n_g
    agent.e_g = (agent.episode_return + weight * agent.e_g) / (1.0 + weight)
    agent.n_g = 1.0 + weight
    agent.record = agent.e_g
    agent.episodes += 1


def blank_notes(n_states: int, n_actions: int, slots: Mapping[str, int]) -> Structs:
    """What a member keeps for each state, if its exchange advises it.

    `plan[k]` is the action that it is told to take with k steps left, and `plan[0]` otherwise.
    Failing those, `advice` is its chance of being told each action. `chosen` is what it last did.
    `slots` names the exchange's lists of actions, with their lengths.
    """
    lists = [(name, np.int16, (length,)) for name, length in {"plan": 1, **slots}.items()]
    row = np.dtype([("advice", float, (n_actions,)), ("chosen", int), *lists], align=True)
    return np.array([(0.0, *[NO_ACTION] * (1 + len(lists)))], row).repeat(n_states)


@kernel
def advised_action(agent: Struct, notes: Structs, state: int, steps_left: float) -> int:
    """An allowed action that it is told to take, or `NO_ACTION`."""
    plan, chances = notes[state].plan, notes[state].advice
    timed = plan[int(steps_left)] if 0.0 < steps_left < len(plan) else NO_ACTION
    planned = np.int64(plan[0] if timed == NO_ACTION else timed)
    if planned != NO_ACTION:
        return int(planned) if is_allowed(agent, state, planned) else NO_ACTION
    if maximum(vector(chances)) == 0.0:  # Without advice, it draws just what it would alone.
        return NO_ACTION
    draw, action = uniform(agent.stream), 0
    for at in range(len(chances)):
        draw -= chances[at]
        action += draw >= 0.0
    return action if action < len(chances) and is_allowed(agent, state, action) else NO_ACTION


def taking_advice(choose: Callable[..., int]) -> Callable[..., int]:
    """A way to choose, for a table whose rows also hold the notes."""

    @kernel
    def advised(agent: Struct, table: Structs, state: int) -> int:
        action = advised_action(agent, table, state, agent.time_limit - agent.episode_steps)
        return choose(agent, table, state) if action == NO_ACTION else action

    return advised


@cache
def observer(rule: Rule) -> Callable[..., None]:
    """The kernel that takes in one transition: `rule.update`, then the episode's accounts."""
    update, end_episode = _taking_a_step(rule.update), rule.end_episode

    @kernel
    def observe(agent: Struct, table: Structs, step: Step, ended: bool) -> None:
        update(agent, table, step)
        agent.episode_return += step.reward
        if ended:
            update_mean_return(agent)
            end_episode(agent, table)
            agent.episode_return = 0.0

    return observe


@cache
def overhearer(rule: Rule) -> Callable[..., None]:
    """The kernel that takes in an array of a neighbour's steps."""
    overhear = _taking_a_step(rule.overhear)

    @kernel
    def hear(agent: Struct, table: Structs, steps: Structs) -> None:
        for it in steps:
            step = Step(it.state, it.action, it.reward, it.next_state, it.terminated)
            overhear(agent, table, step)

    return hear


def by_kind(kernels: list[Callable[..., Any]], kind: int = 0) -> Callable[..., Any]:
    """One kernel for a mixed group, which calls `kernels[member.kind]`."""
    if kind == len(kernels) - 1:
        return kernels[kind]
    this, others = kernels[kind], by_kind(kernels, kind + 1)

    @kernel
    def either(member: Struct, *arguments: Any) -> Any:
        if member.kind == kind:
            return this(member, *arguments)
        return others(member, *arguments)

    return either


def _taking_a_step(update: Any) -> Callable[..., object]:
    if update.__code__.co_argcount == 3:
        return update

    @kernel
    def spread(agent: Struct, table: Structs, step: Step) -> None:
        update(agent, table, step.state, step.action, step.reward, step.next_state, step.terminated)

    return spread
