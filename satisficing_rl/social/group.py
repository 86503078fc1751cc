"""A group of agents that learn side by side and exchange between episodes."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from satisficing_rl import checks
from satisficing_rl.agents import AGENTS, Agent, archive
from satisficing_rl.agents.guest import unwrapped
from satisficing_rl.agents.learner import Learner, checked_reward
from satisficing_rl.engine.batch import Batch
from satisficing_rl.engine.history import History
from satisficing_rl.engine.streams import checked_seed
from satisficing_rl.social.exchange import EXCHANGES
from satisficing_rl.social.roster import LEAVERS, Roster, seed_from

ByName = Mapping[Any, Any]


class Group:
    """Members that each play an episode, and then meet.

    Args:
        members: This library's agents, plain Python agents or Stable-Baselines3 models. They are
            named `agent_0`, `agent_1`, …, unless they are given as a dict by name.
        exchange: What they do when they meet, such as `ShareRecord()`. By default, nothing.
        seed: Seeds the exchange. By default it follows from the members' seeds.
    """

    def __init__(
        self, members: Iterable[Any] | ByName, exchange: Any = None, *, seed: int | None = None
    ) -> None:
        if not isinstance(members, Mapping):
            members = {f"agent_{seat}": member for seat, member in enumerate(members)}
        agents = list(members.values())
        self._roster = Roster(exchange, seed_from(agents) if seed is None else checked_seed(seed))
        self._roster.add(agents)
        self._learners = dict(zip(members, self._roster.learners, strict=True))
        self._playing: set[Any] = set()
        self._finished: set[Any] = set()

    @property
    def exchange(self) -> Any:
        """The exchange. Its parameters may be changed; for another one, make a new group."""
        return self._roster.given_exchange

    @property
    def members(self) -> list[Any]:
        """The members present, in the order of a history's rows."""
        return [unwrapped(learner) for learner in self._roster.learners]

    @property
    def names(self) -> list[Any]:
        """Their names, which are the keys of `act` and `observe`."""
        return list(self._learners)

    @property
    def seats(self) -> list[int]:
        """Their numbers, in order of arrival. A number is never used twice."""
        return self._roster.seats["seat"].tolist()

    @property
    def numbers_sent(self) -> int:
        """How many numbers the members have posted so far, lost or not."""
        return self._roster.group["numbers_sent"].item()

    @property
    def gammas(self) -> np.ndarray:
        """Each member's discount factor."""
        return np.array(self._roster.numbers("gamma"))

    @property
    def ranks(self) -> np.ndarray:
        """Each member's rank h, in a hierarchy."""
        self._roster.position("top")  # Refuses a group that is no hierarchy.
        return self._roster.seats["rank"].copy()

    @property
    def leader(self) -> Any:
        """The member that leads, in a hierarchy."""
        return unwrapped(self._roster.leader())

    def learn(
        self, episodes: int, *, max_episode_steps: int | None = None, record: Sequence[str] = ()
    ) -> History:
        """Let every member play and learn for a number of episodes, as `Agent.learn` does.

        In a hierarchy, `record` may also name `"rank"` and `"leads"`.
        """
        roster = self._roster
        traced = checks.some_of("value to record", record, roster.number_names() if record else ())
        rows = 1 if roster.exchange.one_body else len(roster)
        history = History.empty(rows, len(roster), episodes, traced)
        players = roster.players(max_episode_steps)
        self.abandon_episode()
        if players is None:
            for learner in roster.learners:
                learner.check_env()
            history = history.select(0)
            for episode in range(episodes):
                roster.play(history, episode, range(len(roster)), max_episode_steps)
            return history
        batch = Batch(players, roster.gathering())
        try:
            batch.learn(history, range(episodes))
        finally:
            batch.write_back(players)
            roster.group[:] = batch.groups
            roster.keep_exchange_values()
        return history.select(0)

    def act(self, observations: ByName) -> dict[Any, Any]:
        """Actions for a PettingZoo parallel environment, from those whose episode is not over."""
        self._notice_restart(observations)
        names = [name for name in observations if name not in self._finished]
        actors = [self._roster.leader()] if self._is_one_body(names) else map(self._named, names)
        return {
            name: actor.act(observations[name]) for name, actor in zip(names, actors, strict=False)
        }

    def observe(
        self,
        observations: ByName,
        actions: ByName,
        rewards: ByName,
        next_observations: ByName,
        terminations: ByName,
        truncations: ByName,
    ) -> None:
        """Learn from one step of a parallel environment. The members meet once all are done."""
        parts = observations, actions, rewards, next_observations, terminations, truncations
        try:
            steps = {name: [part[name] for part in parts] for name in actions}
        except KeyError as missing:
            raise ValueError(f"{missing} acted, but is missing from another argument") from None
        one_body = self._is_one_body(steps)
        lessons = [
            (learner, step)
            for name, step in steps.items()
            for learner in (self._roster.learners if one_body else [self._named(name)])
        ]
        for learner, step in lessons:  # All of them first, so that a bad one changes nothing.
            if isinstance(learner, Agent):
                learner.checked_step(*step[:5])
            else:
                checked_reward(step[2])
        self._notice_restart(steps)
        for learner, step in lessons:
            learner.observe(*step)
        self._playing.update(steps)
        ended = {name for name in steps if terminations[name] or truncations[name]}
        self._playing -= ended
        self._finished |= ended
        self._meet_if_all_are_done()

    def abandon_episode(self) -> None:
        """Forget an unfinished episode, before resetting the environment in the middle of one."""
        self._notice_restart(self._finished)
        self._playing.clear()
        self._finished.clear()
        for learner in self._roster.learners:
            learner.abandon_episode()

    def add(self, member: Any, name: Any = None) -> Any:
        """Let a newcomer join, and return its name."""
        name = f"agent_{self._roster.group['next_seat'].item()}" if name is None else name
        if name in self._learners:
            raise ValueError(f"The group already has a member named {name!r}")
        self._roster.add([member])
        self._learners[name] = self._roster.learners[-1]
        if self._playing and not self._roster.exchange.one_body:
            self._finished.add(name)  # Nobody waits for it in the episode under way.
        return name

    def remove(self, member: Any) -> Any:
        """Let a member leave, and return it.

        Give the agent, its name, its seat number, `"random"`, or in a hierarchy `"top"`,
        `"bottom"` or `"leader"`.
        """
        position = self._position(member)
        name = self.names[position]
        leaver = self._roster.remove(position)
        del self._learners[name]
        if not self._roster.exchange.one_body:
            self._playing.discard(name)
            self._finished.discard(name)
            self._meet_if_all_are_done()
        return unwrapped(leaver)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the group to a file, from which `srl.load` continues exactly."""
        roster = self._roster
        kinds = [archive.describe(member, AGENTS) for member in self.members]
        if not all(type(name) in (str, int) for name in self.names):
            raise TypeError("Only a group whose names are strings or integers can be saved")
        header = {"members": kinds, "names": self.names}
        header |= {"playing": list(self._playing), "finished": list(self._finished)}
        if self.exchange is not None:
            header["exchange"] = [
                archive.describe(self.exchange, EXCHANGES),
                self.exchange.arguments(),
            ]
        arrays = {"group": roster.gathering().group, "seats": roster.seats}
        for position, member in enumerate(self.members):
            arrays |= archive.arrays_of(member, f"{position}/")
        archive.write(path, header, arrays)

    def _meet_if_all_are_done(self) -> None:
        if len(self._finished) >= (1 if self._roster.exchange.one_body else len(self)):
            self._meet()

    def _notice_restart(self, names: Iterable[Any]) -> None:
        """If those who were done start again while nobody plays, the others sat the episode out."""
        if not self._playing and not self._finished.isdisjoint(names):
            self._meet()

    def _meet(self) -> None:
        self._finished.clear()
        self._roster.finish_episode()

    def _is_one_body(self, names: Any) -> bool:
        if self._roster.exchange.one_body and len(names) > 1:
            raise ValueError(
                f"One body takes one observation, not {len(names)}. Use an environment with one "
                "agent, or Hierarchy(one_body=False) to give each member its own copy."
            )
        return self._roster.exchange.one_body

    def _named(self, name: Any) -> Learner:
        if name not in self._learners:
            raise ValueError(
                f"No member is named {name!r}: the group has {self.names}. To choose the names, "
                "give Group a dict of members."
            )
        return self._learners[name]

    def _position(self, who: Any) -> int:
        if isinstance(who, str | int | np.integer):
            if who in self._learners:
                return self.names.index(who)
            if who in LEAVERS or who in self.seats:
                return self._roster.position(who)  # type: ignore[arg-type]
        for position, learner in enumerate(self._roster.learners):
            if who is learner or who is unwrapped(learner):
                return position
        raise ValueError(f"{who!r} is not in the group, which has {self.names}")

    def __len__(self) -> int:
        return len(self._roster)

    def __repr__(self) -> str:
        return f"Group({len(self)} members, exchange={self.exchange!r})"
