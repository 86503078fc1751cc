"""Training any learner in rounds: when it stalls, a fresh start of it searches for a while."""

import math
from collections.abc import Sequence
from typing import Any

from satisficing_rl.engine.streams import Stream, next_words
from satisficing_rl.envs.episodes import Watcher, play_alone
from satisficing_rl.members.member import Member
from satisficing_rl.satisfice.novelty import Bonus

BLOCKS = 5
"""Progress is judged so many times within the learner's patience."""
PROGRESS = 0.05
"""The least gain that counts: this share of the shortfall, or of the range of returns if less."""


class Block:
    """The episodes since progress was last judged."""

    def __init__(self) -> None:
        self.steps, self.episodes, self.total, self.peak = 0, 0, 0.0, -math.inf


class Round:
    """One learner's training, until it stalls.

    Attributes:
        aim: What stands in for ℵ in a search that has none.
        mark: The mean return of a block that is to be beaten.
        has_won: Whether it has given the best policy.
    """

    def __init__(self, member: Member, bonus: Bonus, aim: float = math.inf) -> None:
        self.member, self.bonus, self.aim, self.block = member, bonus, aim, Block()
        self.blocks, self.idle_blocks, self.has_won = 0, 0, False
        self.mark, self.worst_trial = -math.inf, math.inf


class Rounds:
    """The round that is under way `now`, and the learner that is `waiting` while one searches."""

    def __init__(self, member: Member) -> None:
        self.untrained = self.waiting = member.frozen()
        self.now = Round(member, _bonus_for(member))
        self.searches, self.lowest, self.highest, self.length = 0, math.inf, -math.inf, 0

    def train(self, limit: int, options: Any, watchers: Sequence[Watcher]) -> list[Any]:
        """Gives the return and length of an episode, and of any that ended in other copies."""
        member, bonus, block = self.now.member, self.now.bonus, self.now.block
        if member.steps_itself or not bonus.is_paid:
            played = member.play_episode(limit, options, watchers)
        else:
            start = member.resets.reset(member.env, member.values["world_stream"], options)
            watchers = bonus.paying(member.observe), *watchers
            played = play_alone(member.env, start, limit, member.act, watchers)
        for earned, self.length in (episodes := [played, *member.take_backlog()]):
            self.lowest, self.highest = min(self.lowest, earned), max(self.highest, earned)
            block.steps, block.episodes = block.steps + self.length, block.episodes + 1
            block.total, block.peak = block.total + earned, max(block.peak, earned)
        return episodes

    def is_block_over(self, patience: int) -> bool:
        least = max(patience / BLOCKS - self.length / 2, self.now.member.steps_per_update)
        return self.now.block.steps >= least

    def end_block(self, goal: float, best: float, stream: Stream) -> None:
        """A learner that stalls gives way to a search, and a search that stalls ends."""
        now, block, is_search = self.now, self.now.block, self.now.bonus.is_paid
        aim, level = now.aim if goal == math.inf else goal, block.total / block.episodes
        now.bonus.weight = max(aim - level, 0) * block.episodes / block.steps
        now.block, now.blocks, now.idle_blocks = Block(), now.blocks + 1, now.idle_blocks + 1
        if self.is_gain(level, now.mark, goal):
            now.mark = level
            if level > now.worst_trial:  # Below that, a learner that gains is only exploring less.
                now.idle_blocks = 0
        patience = max(BLOCKS * (self.searches + is_search), BLOCKS, now.blocks / 3)
        if now.idle_blocks >= patience and is_search:
            self.end_round()
        elif now.idle_blocks >= patience and -math.inf < best < goal:
            # Without ℵ, it aims as far again. What is halfway there is never ruled out.
            stretched = best + (max(abs(best), self.highest - self.lowest) or 1.0)
            bonus = _bonus_for(now.member)
            bonus.ruled_out = min(max(best, block.peak), (best + min(aim, stretched)) / 2)
            source = now.member if now.member.steps_itself else self.untrained
            fresh = source.afresh(next_words(stream).item(), bonus.pay)
            self.waiting, self.now = now.member, Round(fresh, bonus, stretched)
            self.searches += 1

    def end_round(self) -> None:
        """Go back to the environment's own rewards, with the learner that has done best."""
        now = self.now
        member = self.waiting if now.bonus.is_paid and not now.has_won else now.member
        now.bonus.ruled_out = -math.inf
        self.now, self.waiting = Round(member, now.bonus), self.untrained

    def is_gain(self, level: float, earlier: float, goal: float) -> bool:
        return level > earlier + PROGRESS * max(min(goal - earlier, self.highest - self.lowest), 0)


def _bonus_for(member: Member) -> Bonus:
    env = member.learner.env  # A model is paid beneath the wrappers of its `VecEnv`.
    return Bonus((env.unwrapped if member.steps_itself else env).observation_space)
