"""What each episode is for: searching, trying a new policy, or following the best one."""

import math
from collections.abc import Mapping

import numpy as np

from satisficing_rl import checks
from satisficing_rl.agents.archive import Part
from satisficing_rl.agents.continuous.memory import NO_ACTION
from satisficing_rl.agents.continuous.policies import PROOF, WINDOW, Policy, beats

UNDECIDED, SEARCH, TRIAL, BEST, REST = range(5)
"""`REST` follows the best policy as `BEST` does, but satisfied, and so without training."""

SEARCH_SHARE = 0.25
"""The largest share of the steps that searching takes, once rewards have differed."""
SEARCH_PACE = 3.0
"""Unless it knows that more is possible, the share after n episodes is at most this over √n."""
RETEST_EVERY = 4


class Agenda(Part):
    """Races one challenger at a time against the best policy, and shares out the episodes.

    Attributes:
        best: The best policy so far. Like `challenger`, it stands for none if it has no returns.
        first_aspiration: The aspiration that the agent was made with, which may be out of reach.
            A later one is taken for another member's record, which shows that more is possible.
        aspiration: The aspiration when the latest episode began.
        holds_record: Whether that aspiration was just the agent's own record, handed back to it
            by its group. That says nothing of what is possible, so the holder searches on.
        chosen: The action that `act` gave last, until it is observed.
        allowed: The mask under which it was chosen.
        strayed: Whether this episode has had an action that the agent did not choose.
    """

    saved = (
        *("best", "challenger", "first_aspiration", "aspiration", "holds_record"),
        *("steps", "search_steps", "episodes", "trials_since_retest"),
        *("purpose", "episode_steps", "chosen", "allowed", "strayed"),
    )

    def __init__(self, untrained: Policy, n_actions: int, aspiration: float) -> None:
        self.best, self.challenger = untrained, Policy(untrained.weights, untrained.units)
        self.first_aspiration = self.aspiration = aspiration
        self.holds_record = False
        self.steps = self.search_steps = self.episodes = self.trials_since_retest = 0
        self.allowed = np.ones(n_actions, bool)
        self.chosen: int
        self.strayed: bool
        self.close_episode()

    def is_satisfied(self, aspiration: float) -> bool:
        return self.best.count >= PROOF and self.best.proven_return >= self._bar(aspiration)

    def begin(self, aspiration: float, has_signal: bool) -> None:
        """Decide what the episode is for."""
        self.aspiration, self.holds_record = aspiration, self._is_own_record(aspiration)
        self.purpose = self._next_purpose(aspiration, has_signal)

    def count_step(self, action: int) -> None:
        self.strayed, self.chosen = self.strayed or action != self.chosen, NO_ACTION
        self.episode_steps += 1
        if self.purpose not in (REST, UNDECIDED):
            self.steps += 1
            self.search_steps += self.purpose == SEARCH

    def finish(self, episode_return: float) -> None:
        """Credit a whole episode's return to the policy that chose all its actions."""
        self.episodes += self.purpose not in (REST, UNDECIDED)
        if self.purpose in (BEST, REST):
            self.trials_since_retest = 0
            if not self.strayed:
                self.best.add(episode_return)
        elif self.purpose == TRIAL and self.strayed:
            self.challenger.count = 0
        elif self.purpose == TRIAL:
            self._judge(episode_return)
        self.close_episode()

    def start_over(self) -> None:
        """Search as a new agent would. The best policy keeps its place, on its latest returns."""
        self.best.count, self.challenger.count = PROOF, 0
        self.steps = self.search_steps = self.episodes = self.trials_since_retest = 0

    def close_episode(self) -> None:
        self.purpose, self.episode_steps, self.chosen, self.strayed = UNDECIDED, 0, NO_ACTION, False

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        checks.whole_number("The episode's purpose", self.purpose, UNDECIDED, REST)
        for policy in (self.best, self.challenger):
            checks.whole_number("A policy's number of returns", policy.count, 0, WINDOW)

    def _next_purpose(self, aspiration: float, has_signal: bool) -> int:
        if self.is_satisfied(aspiration):
            return REST
        if 0 < self.best.count < 2 * PROOF and self.best.mean >= self._bar(aspiration):
            return BEST
        if not has_signal:
            return TRIAL if self.episodes % 10 == 9 else SEARCH
        share = SEARCH_SHARE
        if aspiration == self.first_aspiration or self._bar(aspiration) == math.inf:
            share = min(share, SEARCH_PACE / math.sqrt(self.episodes + 1))
        if self.search_steps < share * self.steps:
            return SEARCH
        return BEST if self.trials_since_retest >= RETEST_EVERY - 1 else TRIAL

    def _judge(self, episode_return: float) -> None:
        """The challenger stays for as long as it leads, until it has won."""
        self.challenger.add(episode_return)
        self.trials_since_retest += 1
        if not self.best.count or beats(self.challenger, self.best):
            self.best, self.challenger = self.challenger, self.best
            self.challenger.count = self.trials_since_retest = 0
        elif self.challenger.mean <= self.best.mean:
            self.challenger.count = 0

    def _bar(self, aspiration: float) -> float:
        """The return that would satisfy. No aspiration is stored as −∞."""
        return (
            math.inf if aspiration == -math.inf or self._is_own_record(aspiration) else aspiration
        )

    def _is_own_record(self, aspiration: float) -> bool:
        if aspiration == self.aspiration:
            return self.holds_record
        return self.best.count > 0 and aspiration == self.best.proven_return
