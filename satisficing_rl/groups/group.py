"""A group of agents that learn side by side and exchange between episodes."""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np

from satisficing_rl.agents.base import as_member, seed_from
from satisficing_rl.engine.streams import checked_seed
from satisficing_rl.envs.reader import is_game, players_of
from satisficing_rl.exchanges import EXCHANGES
from satisficing_rl.groups import saving
from satisficing_rl.groups.turns import ByName, Turns
from satisficing_rl.play.roster import Roster
from satisficing_rl.play.stepped import check_players
from satisficing_rl.play.training import Trainable


class Group(Trainable):
    """Members that each play an episode, and then meet.

    Args:
        members: This library's agents, plain Python agents or Stable-Baselines3 models. They are
            named `agent_0`, `agent_1`, …, unless they are given as a dict by name.
        exchange: What they do when they meet, such as `ShareRecord()`. By default, nothing.
        seed: Seeds the exchange, and the first reset of `env`. By default it follows from the
            members' seeds.
        env: One PettingZoo environment, parallel or AEC, for all to play in together. Without
            it, each member plays in its own `env`.
    """

    def __init__(
        self,
        members: Iterable[Any] | ByName,
        exchange: Any = None,
        *,
        seed: int | None = None,
        env: Any = None,
    ) -> None:
        if not (env is None or is_game(env)):
            raise TypeError(
                f"A group's env must be a PettingZoo environment, not {env!r}. A Gymnasium "
                "environment is given to each member"
            )
        agents = list(members.values() if isinstance(members, Mapping) else members)
        names = list(members) if isinstance(members, Mapping) else None
        if names is None and env is not None and len(agents) == len(players_of(env)):
            names = players_of(env)
        seed = seed_from(agents) if seed is None else checked_seed(seed)
        self._exchange, self._roster = exchange, Roster([], exchange, game=env, seed=seed)
        self._turns = Turns(self._roster)
        if not agents:
            raise ValueError("A group needs at least one member")
        founders = list(map(as_member, agents))
        self._roster.exchange.found(founders, len(founders), seed, names)
        self._roster.admit(founders, names)
        if env is not None:
            check_players(self._roster, env)

    @classmethod
    def _around(cls, roster: Roster, exchange: Any) -> Self:
        group = cls.__new__(cls)
        group._exchange, group._roster, group._turns = exchange, roster, Turns(roster)
        return group

    @property
    def env(self) -> Any:
        """The PettingZoo environment that all play in, or None."""
        return self._roster.game

    @env.setter
    def env(self, game: Any) -> None:
        self._roster.game = game

    @property
    def exchange(self) -> Any:
        """The exchange. Its parameters may be changed; for another one, make a new group."""
        return self._exchange

    @property
    def members(self) -> list[Any]:
        """The members present, in the order of a history's rows."""
        return [member.agent for member in self._roster.members]

    @property
    def names(self) -> list[Any]:
        """Their names, which are the keys of `act` and `observe`."""
        return list(self._roster.by_name)

    @property
    def seats(self) -> list[int]:
        """Their numbers, in order of arrival. A number is never used twice."""
        return self._roster.seats["seat"].tolist()

    @property
    def numbers_sent(self) -> int:
        """How many numbers the members have posted so far, lost or not."""
        return self._roster.state["numbers_sent"].item()

    @property
    def gammas(self) -> np.ndarray:
        """Each member's discount factor."""
        return np.array(self._roster.readings("gamma"))

    @property
    def ranks(self) -> np.ndarray:
        """Each member's rank h, in a hierarchy."""
        self._roster.exchange.check_role("top")
        return self._roster.seats["rank"].copy()

    @property
    def leader(self) -> Any:
        """The member that leads, in a hierarchy."""
        return self._roster.members[self._roster.position_of("leader")].agent

    def act(self, observations: ByName, infos: ByName | None = None) -> dict[Any, Any]:
        """Actions for a PettingZoo parallel environment, from those whose episode is not over.

        Action masks are read from the observations, or from `infos`.
        """
        return self._turns.act(observations, infos)

    def observe(
        self,
        observations: ByName,
        actions: ByName,
        rewards: ByName,
        next_observations: ByName,
        terminations: ByName,
        truncations: ByName,
        infos: ByName | None = None,
    ) -> None:
        """Learn from one step of a parallel environment. The members meet once all are done."""
        parts = observations, actions, rewards, next_observations, terminations, truncations
        self._turns.observe(parts, infos)

    def abandon_episode(self) -> None:
        """Forget an unfinished episode, before resetting the environment in the middle of one."""
        self._roster.abandon_episode()

    def add(self, member: Any, name: Any = None) -> Any:
        """Let a newcomer join, and return its name."""
        newcomer, roster = as_member(member), self._roster
        if roster.topology:
            roster.topology.place(roster.state["next_seat"].item(), name)
        return roster.admit([newcomer], None if name is None else [name])[0]

    def remove(self, member: Any) -> Any:
        """Let a member leave, and return it.

        Give the agent, its name, its seat number, `"random"`, or in a hierarchy `"top"`,
        `"bottom"` or `"leader"`.
        """
        return self._roster.remove(self._position(member)).agent

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the group to a file, from which `srl.load` continues."""
        saving.write(path, self._roster, self.exchange)

    def _trained(self) -> tuple[Roster, bool]:
        return self._roster, False

    def _position(self, who: Any) -> int:
        roster, is_key = self._roster, isinstance(who, str | int | np.integer)
        if is_key and who in roster.by_name:
            return self.names.index(who)
        roles = ["random", *(role for kind in EXCHANGES.values() for role in kind.roles)]
        if is_key and who in (*roles, *self.seats):
            return roster.position_of(who)
        for position, member in enumerate(roster.members):
            if who is member.agent or who is member.learner:
                return position
        raise ValueError(f"{who!r} is not in the group, which has {self.names}")

    def __len__(self) -> int:
        return len(self._roster.members)

    def __repr__(self) -> str:
        return f"Group({len(self)} members, exchange={self.exchange!r})"


def load(path: str | os.PathLike[str], env: Any) -> Any:
    """Read a saved agent or group, which goes on learning from where it stopped.

    It goes on exactly as the original would if the environment, or the game, draws only from its
    `np_random` and carries nothing else from one episode to the next. This library's all do.

    Args:
        path: A file that `save` wrote. It holds only numbers and names, and runs no code.
        env: Where to go on, or its id. For a group, it may be a list with one for each member.
    """
    loaded = saving.read(path, env)
    return Group._around(*loaded) if isinstance(loaded, tuple) else loaded
