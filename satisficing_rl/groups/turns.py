"""A group driven by the user's own PettingZoo loop, through `act` and `observe`."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from satisficing_rl.envs.reader import mask_of, snapshot
from satisficing_rl.members.calls import ACT, OBSERVE, TERMINAL_STEP, TRUNCATED_STEP
from satisficing_rl.play.roster import Roster

ByName = Mapping[Any, Any]

_WHOLE = frozenset([int, np.int64])
_COMMON = "common"  # PettingZoo's key for what all players see.


class Turns:
    """The usual case goes straight to the compiled rule. That is a tabular agent with no masks,
    whose observations and actions are its tables' indices. All else goes through its `Member`.
    """

    def __init__(self, roster: Roster) -> None:
        self._roster = roster
        self._shown: dict[Any, tuple[Any, Any]] = {}
        """What each last acted on, and a copy, in case the environment changes it in place."""

    def act(self, observations: ByName, infos: ByName | None) -> dict[Any, Any]:
        roster = self._roster
        if not roster.playing:
            self._start(observations)
        members, direct, actions = roster.by_name, roster.kept.get("direct", ()), {}
        if roster.exchange.one_body:
            names = _one_body([name for name in observations if name != _COMMON])
            members = dict.fromkeys(names, roster.members[roster.position_of("leader")])
        for name, seen in observations.items():
            if name in roster.finished:
                continue
            if not (info := infos and infos.get(name)) and name in direct and type(seen) in _WHOLE:
                step, values, tables, n_states = direct[name]
                if 0 <= int(seen) < n_states and tables.masks is None:
                    actions[name] = step(values, tables.rows, 0, 0, 0.0, seen, ACT)
                    continue
            if name in members or not self._is_extra(name):
                self._shown[name] = seen, (copy := snapshot(seen))
                actions[name] = members[name].act(copy, mask_of(copy, info))
        return actions

    def observe(self, parts: tuple[ByName, ...], infos: ByName | None) -> None:
        """`parts` are the other arguments of `Group.observe`. A bad one changes no member."""
        observations, actions, rewards, next_observations, terminations, cuts = parts
        roster = self._roster
        one_body = roster.exchange.one_body and _one_body(actions)
        direct, quick, slow, ended = roster.kept.get("direct", ()), [], [], []
        for name, action in actions.items():
            try:
                seen, reward, after = observations[name], rewards[name], next_observations[name]
                terminated, truncated = terminations[name], cuts[name]
            except KeyError as missing:
                raise ValueError(f"{missing} acted, but is missing from another argument") from None
            if terminated or truncated:
                ended.append(name)
            if not (info := infos and infos.get(name)) and name in direct:
                step, values, tables, n_states = direct[name]
                if (
                    type(seen) in _WHOLE
                    and type(after) in _WHOLE
                    and type(action) in _WHOLE
                    and type(reward) is float
                    and reward - reward == 0.0
                    and 0 <= (seen := int(seen)) < n_states > (after := int(after)) >= 0
                    and 0 <= action < tables.n_actions
                    and tables.masks is None
                ):
                    flags = (
                        TERMINAL_STEP if terminated else TRUNCATED_STEP if truncated else OBSERVE
                    )
                    quick.append((step, values, tables, seen, action, reward, after, flags))
                    continue
            if not one_body and name not in roster.by_name:
                raise self._unknown(name)
            shown, copy = self._shown.get(name, (None, seen))
            seen = copy if shown is seen else seen
            transition = seen, action, reward, after, terminated, truncated
            for member in roster.members if one_body else [roster.by_name[name]]:
                member.check_step(transition)
                slow.append((member, transition, mask_of(after, info)))

        if not roster.playing:
            self._start(actions)
        for step, values, tables, seen, action, reward, after, flags in quick:
            step(values, tables.rows, seen, action, reward, after, flags)
            tables.under_way = flags == OBSERVE
        for member, transition, mask in slow:
            member.observe(transition, mask)
        roster.playing.update(actions)
        if ended:
            roster.playing.difference_update(ended)
            roster.finished.update(ended)
            roster.meet_if_all_have_finished()

    def _start(self, names: Iterable[Any]) -> None:
        """Nobody is playing. If those who were done start again, the others sat the episode out."""
        roster = self._roster
        if alone := [each.agent for each in roster.members if each.steps_itself]:
            raise TypeError(
                f"{type(alone[0]).__name__} steps its own environment, so its group cannot be "
                "driven with act and observe. Call the group's learn"
            )
        if not roster.finished.isdisjoint(names):
            roster.meet()
        if roster.exchange.one_body:
            roster.kept.pop("direct", None)
        elif "direct" not in roster.kept:
            members: Any = roster.by_name
            roster.kept["direct"] = {
                name: (each.agent._step, each.values, each.tables, each.agent.n_states)
                for name, each in members.items()
                if each.is_compiled() and each.is_direct() and not each.agent._restarts
            }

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


def _one_body(names: Collection[Any]) -> Collection[Any]:
    if len(names) > 1:
        raise ValueError(
            f"One body takes one observation, not {len(names)}. Use an environment with one "
            "agent, or Hierarchy(one_body=False) to give each member its own copy."
        )
    return names
