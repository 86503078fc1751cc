"""A group driven by the user's own PettingZoo loop, through `act` and `observe`."""

from collections.abc import Collection, Iterable, Mapping
from operator import index
from typing import Any

import numpy as np

from satisficing_rl.envs.reader import mask_of, snapshot
from satisficing_rl.members.calls import (
    ACT,
    OBSERVE,
    TERMINAL_STEP,
    TRUNCATED_STEP,
)
from satisficing_rl.play.roster import Roster

ByName = Mapping[Any, Any]

_WHOLE = frozenset([int, np.int64])


class Shortcut:
    """The usual case, with nothing between it and the compiled rule.

    It serves tabular agents whose observations and actions are their tables' indices. Given
    anything else it changes nothing and says so, and `Turns` takes the general way.
    """

    def __init__(self, members: Mapping[Any, Any]) -> None:
        is_usual = all(
            each.is_compiled() and each.is_direct() and not each.agent._restarts
            for each in members.values()
        )
        agents = {name: member.agent for name, member in members.items() if is_usual}
        self._calls = {
            name: (it._step, it._values, it._table, it.n_states, it.n_actions, it._tables)
            for name, it in agents.items()
        }

    def act(self, observations: ByName, finished: set[Any]) -> dict[Any, Any] | None:
        calls, actions = self._calls, {}
        for name, observation in observations.items():
            if (
                type(observation) not in _WHOLE
                or name not in calls
                or not 0 <= index(observation) < calls[name][3]
                or calls[name][5].masks is not None
            ):
                return None
        for name, state in observations.items():
            if name not in finished:
                step, values, table, _, _, _ = calls[name]
                actions[name] = step(values, table, 0, 0, 0.0, state, ACT)
        return actions

    def check(
        self,
        seen: ByName,
        actions: ByName,
        rewards: ByName,
        after: ByName,
        terminations: ByName,
        truncations: ByName,
    ) -> list[Any] | None:
        """What `learn` takes, if every transition is sound and of the usual types."""
        calls, lessons = self._calls, []
        try:
            for name, action in actions.items():
                step, values, table, n_states, n_actions, tables = calls[name]
                state, reward, next_state = seen[name], rewards[name], index(after[name])
                flags = TRUNCATED_STEP if truncations[name] else OBSERVE
                if not (
                    type(state) in _WHOLE
                    and type(reward) is float
                    and reward - reward == 0.0
                    and 0 <= (state := index(state)) < n_states > next_state >= 0
                    and 0 <= index(action) < n_actions
                    and tables.masks is None
                ):
                    return None
                flags = TERMINAL_STEP if terminations[name] else flags
                lessons.append(
                    (name, tables, step, values, table, state, action, reward, next_state, flags)
                )
        except (KeyError, TypeError):
            return None
        return lessons

    @staticmethod
    def learn(lessons: list[Any]) -> list[Any]:
        """Gives the names of those whose episode has ended."""
        ended = []
        for name, tables, step, values, table, state, action, reward, next_state, flags in lessons:
            step(values, table, state, action, reward, next_state, flags)
            tables.under_way = flags == OBSERVE
            if flags != OBSERVE:
                ended.append(name)
        return ended


_COMMON = "common"  # PettingZoo's key for what all players see.


class Turns:
    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._shown: dict[Any, tuple[Any, Any]] = {}
        """What each last acted on, and a copy, in case the environment changes it in place."""

    def act(self, observations: ByName, infos: ByName | None) -> dict[Any, Any]:
        roster = self._roster
        if not roster.playing:
            self._start(observations)
        if (shortcut := roster.kept.get("shortcut")) and not (infos and any(infos.values())):
            actions = shortcut.act(observations, roster.finished)
            if actions is not None:
                return actions
        members, actions = roster.by_name, {}
        if roster.exchange.one_body:
            names = _one_body([name for name in observations if name != _COMMON])
            members = dict.fromkeys(names, roster.members[roster.position_of("leader")])
        for name, observation in observations.items():
            if name not in roster.finished and (name in members or not self._is_extra(name)):
                self._shown[name] = observation, (seen := snapshot(observation))
                actions[name] = members[name].act(seen, mask_of(seen, infos and infos.get(name)))
        return actions

    def observe(self, parts: tuple[ByName, ...], infos: ByName | None) -> None:
        """`parts` are the other arguments of `Group.observe`. A bad one changes no member."""
        roster = self._roster
        shortcut = None if infos and any(infos.values()) else roster.kept.get("shortcut")
        usual = shortcut and shortcut.check(*parts)
        lessons = usual or self._check(parts, infos)
        if not roster.playing:
            self._start(parts[1])
        ended = Shortcut.learn(lessons) if usual else _learn(lessons)
        roster.playing.update(parts[1])
        if ended:
            roster.playing.difference_update(ended)
            roster.finished.update(ended)
            roster.meet_if_all_have_finished()

    def _check(self, parts: tuple[ByName, ...], infos: ByName | None) -> list[Any]:
        roster, lessons = self._roster, []
        one_body = roster.exchange.one_body and _one_body(parts[1])
        for name in parts[1]:
            try:
                seen, *rest = (part[name] for part in parts)
            except KeyError as missing:
                raise ValueError(f"{missing} acted, but is missing from another argument") from None
            if not one_body and name not in roster.by_name:
                raise self._unknown(name)
            shown, copy = self._shown.get(name, (None, seen))
            transition: Any = copy if shown is seen else seen, *rest
            mask = mask_of(transition[3], infos and infos.get(name))
            for member in roster.members if one_body else [roster.by_name[name]]:
                member.check_step(transition)
                lessons.append((name, member, transition, mask))
        return lessons

    def _start(self, names: Iterable[Any]) -> None:
        """Nobody is playing. If those who were done start again, the others sat the episode out."""
        roster = self._roster
        if not roster.finished.isdisjoint(names):
            roster.meet()
        if roster.exchange.one_body:
            roster.kept.pop("shortcut", None)
        elif "shortcut" not in roster.kept:
            roster.kept["shortcut"] = Shortcut(roster.by_name)

    def _is_extra(self, name: Any) -> bool:
        """Observations may have keys that are no player's. Any other stranger is an error."""
        players = getattr(self._roster.game or self._roster.members[0].env, "possible_agents", None)
        if name == _COMMON or (players is not None and name not in players):
            return True
        raise self._unknown(name)

    def _unknown(self, name: Any) -> ValueError:
        return ValueError(
            f"No member is named {name!r}: the group has {list(self._roster.by_name)}. To choose "
            "the names, give Group a dict of members."
        )


def _learn(lessons: list[Any]) -> list[Any]:
    """Gives the names of those whose episode has ended."""
    for _, member, transition, mask in lessons:
        member.observe(transition, mask)
    return [name for name, _, transition, _ in lessons if transition[4] or transition[5]]


def _one_body(names: Collection[Any]) -> Collection[Any]:
    if len(names) > 1:
        raise ValueError(
            f"One body takes one observation, not {len(names)}. Use an environment with one "
            "agent, or Hierarchy(one_body=False) to give each member its own copy."
        )
    return names
