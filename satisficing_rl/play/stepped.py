"""A roster's run in real environments, one Python call at a time."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from satisficing_rl.engine.loop import spend_steps
from satisficing_rl.envs.episodes import Transition, play_game
from satisficing_rl.envs.reader import (
    check_ended,
    players_of,
    random_parts,
    spaces_of,
    stepped_limit,
)
from satisficing_rl.members.member import Member
from satisficing_rl.members.tabular import Tables, TabularMember
from satisficing_rl.play.driver import Poll
from satisficing_rl.play.greedy import evaluation_seed, greedy_return, greedy_returns_in_game
from satisficing_rl.play.history import ACTION, ARM_MEAN, ELAPSED, Log
from satisficing_rl.play.roster import Roster


def stepped_run(roster: Roster, *settings: Any) -> "SteppedRun":
    """The arguments are those of `SteppedRun`."""
    return (SteppedRun if roster.game is None else GameRun)(roster, *settings)


class SteppedRun:
    """Plays each member in its own `env`.

    Args:
        newcomers: Those who wait to `join`.
        phases: For each `move`, the environment of every seat.
    """

    def __init__(
        self,
        roster: Roster,
        max_episode_steps: int | None,
        reset_options: Any,
        newcomers: Sequence[Member] = (),
        phases: Iterable[Sequence[Any]] = (),
    ) -> None:
        self.roster, self.max_episode_steps, self.options = roster, max_episode_steps, reset_options
        self._everyone = [*roster.members, *newcomers]
        self._newcomers, self._phases = iter(newcomers), iter(phases)
        self.rows = list(range(len(roster.members)))
        self._next = 0  # Who is to play next in the episode under way.
        self.check()

    def check(self) -> None:
        """Refuse members that cannot play, and let just one seed an environment that they share."""
        members = self.roster.members
        seeders = {id(each.env): each for each in members if each.resets.seeded is each.env}
        for member in members:
            member.check_env()
            seeder = seeders.setdefault(id(member.env), member)
            if seeder is not member and member.resets.seeded is not member.env:
                member.resets.share(member.env, seeder.resets)
        self._limits = [stepped_limit(each.env, self.max_episode_steps) for each in members]
        cores = (each.env.unwrapped for each in members)
        self._clocks: list[Any] = [it if getattr(it, "changes_every", 0) else None for it in cores]

    def prepare(self, log: Log) -> None:
        pass

    def play(self, log: Log, stop: int, poll: Poll) -> None:
        finish_episode, has_budget = self.roster.meetings.finish_episode, len(log.steps_left)
        self._take_turns(log)
        watched = ELAPSED, ARM_MEAN, ACTION
        traced = [each for each in enumerate(log.traced) if each[1] not in watched]
        for episode in range(log.played, stop):
            poll()
            self.play_episode(episode)
            for trace, name in traced:
                log.traces[trace, 0, self.rows, episode] = self.roster.readings(name)
            finish_episode()
            log.played = episode + 1
            if has_budget and spend_steps(log.steps_left, log.lengths, episode):
                return

    def play_episode(self, episode: int) -> None:
        if self._one_body:
            self._next = self.roster.position_of("leader")
        for at in range(self._next, self._next + 1 if self._one_body else len(self.rows)):
            self._next, limit = at, self._limits[at]
            member, returns, lengths, watchers = self._turns[at]
            if clock := self._clocks[at]:
                clock.episode = member.learner.episodes  # Members may share the environment.
            returns[episode], length = member.play_episode(limit, self.options, watchers)
            lengths[episode] = length
            if length >= limit:
                check_ended(length, limit)
        self._next = 0

    def level(self, log: Log) -> None:
        """After an interruption, let the rest play the episode that some have finished."""
        if self._next and not self._one_body:
            self.roster.members[self._next].abandon_episode()
            self.play(log, log.played + 1, lambda: None)

    def evaluate(self, log: Log, episodes: int) -> np.ndarray:
        means = np.full((1, log.shape[2]), np.nan)
        means[0, self.rows] = [
            greedy_return(each, None, episodes, None, self.max_episode_steps, self.options)
            for each in self.roster.members
        ]
        return means

    def join(self, count: int) -> None:
        self.roster.admit(list(islice(self._newcomers, count)))
        self.rows = self.roster.seats["seat"].tolist()
        self.check()

    def leave(self, who: int | str) -> None:
        self.roster.remove(self.roster.position_of(who))
        self.rows = self.roster.seats["seat"].tolist()
        self.check()

    def move(self) -> None:
        for member, env in zip(self._everyone, next(self._phases), strict=True):
            member.learner.env = env
        self.check()

    def _take_turns(self, log: Log) -> None:
        self._one_body = self.roster.exchange.one_body
        seated = zip(self.roster.members, self.rows, strict=True)
        self._turns = [self._turn(log, *each) for each in seated]

    def _turn(self, log: Log, member: Member, row: int) -> tuple[Any, ...]:
        """A member, its returns and lengths in the log, and all that has to be shown its steps."""
        body, watchers = row, []
        if self._one_body:
            body, watchers = 0, [each.observe for each in self.roster.members if each is not member]
        if log.counts_visits and isinstance(member, TabularMember):
            watchers.append(partial(_count_visit, log, body, member.tables))
        if ARM_MEAN in log.traced:
            watchers.append(partial(_note_arm, log, row, member))
        if ACTION in log.traced:
            watchers.append(partial(_note_first_action, log, row, member))
        return member, log.returns[0, body], log.lengths[0, body], watchers


class GameRun(SteppedRun):
    """All play in one PettingZoo environment, until every player is done. Then they meet."""

    def check(self) -> None:
        check_players(self.roster, self.roster.game)
        self._limit = stepped_limit(self.roster.game, self.max_episode_steps)
        parts = random_parts(self.roster.game)
        self._clocks = [part for part in parts if getattr(part, "changes_every", None)]

    def _take_turns(self, log: Log) -> None:
        super()._take_turns(log)
        self._players = {
            name: (member.act, (member.observe, *watchers))
            for name, (member, _, _, watchers) in zip(self.roster.by_name, self._turns, strict=True)
        }

    def play_episode(self, episode: int) -> None:
        roster = self.roster
        for clock in self._clocks:
            clock.episode = roster.state["episodes"].item()
        start = roster.game_resets.reset(roster.game, None, self.options)
        seats = play_game(roster.game, start, self._limit, self._players)
        for (member, returns, lengths, _), seat in zip(self._turns, seats.values(), strict=True):
            returns[episode] = seat.total if seat.steps or seat.total else np.nan
            lengths[episode] = seat.steps
            if seat.total and not seat.steps:
                member.earn_without_moving(seat.total)

    def evaluate(self, log: Log, episodes: int) -> np.ndarray:
        roster, limit = self.roster, self.max_episode_steps
        seed = evaluation_seed(roster.members[0])
        means = greedy_returns_in_game(roster, roster.game, episodes, seed, limit, self.options)
        return means[None]


def check_players(roster: Roster, game: Any) -> None:
    if set(names := list(roster.by_name)) != set(players := players_of(game)):
        raise ValueError(
            f"The game's players are {players}, but the group's members are {names}. "
            "Give Group a dict with a member for each player"
        )
    if roster.exchange.one_body:
        raise ValueError("Players of one game cannot be one body: use Hierarchy(one_body=False)")
    for name, member in roster.by_name.items():
        member.check_spaces(spaces_of(game, name), f"the seat of {name!r} (see player=)")
        if member.steps_itself:
            raise TypeError(f"{member.agent!r} steps its own environment, so it cannot join a game")


def _count_visit(log: Log, row: int, tables: Tables, transition: Transition, _: Any) -> None:
    if (more := len(tables.rows) - log.visits.shape[-1]) > 0:  # It numbers states as it sees them.
        log.visits = np.pad(log.visits, [(0, 0), (0, 0), (0, more)])
    log.visits[0, row, tables.state_of(transition[0])] += 1


def _note_first_action(log: Log, row: int, member: Member, transition: Transition, _: Any) -> None:
    """It is the action itself if that is one number, and otherwise its column in the tables."""
    actions, action = log.traces[log.traced.index(ACTION), 0, row], transition[1]
    if np.isnan(actions[log.played]):
        if isinstance(action, dict | tuple) or np.size(action) > 1:
            if not isinstance(member, TabularMember):
                raise ValueError(f"Only an action of one number can be recorded, not {action!r}")
            action = member.tables.actions.index(action)
        actions[log.played] = np.asarray(action).item()


def _note_arm(log: Log, row: int, member: Member, transition: Transition, _: Any) -> None:
    world = member.env.unwrapped.world
    log.traces[log.traced.index(ARM_MEAN), 0, row, log.played] = world.mean_reward[0, transition[1]]
