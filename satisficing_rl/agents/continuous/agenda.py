"""What each episode is for: searching, trying a new policy, or following the best one."""

import math
from collections.abc import Mapping
from copy import copy

import numpy as np

from satisficing_rl import checks
from satisficing_rl.agents.archive import Part
from satisficing_rl.agents.continuous import settings
from satisficing_rl.agents.continuous.memory import NO_ACTION, Units
from satisficing_rl.agents.continuous.network import Array
from satisficing_rl.agents.continuous.settings import CONFIDENCE, FEWEST_RETURNS, WINDOW

UNDECIDED, SEARCH, TRIAL, BEST, REST = range(5)
"""`REST` follows the best policy as `BEST` does, but with no search left, and so no training."""


class Policy(Part):
    """A critic as it was at one moment, and the returns that it has earned, the latest first."""

    saved = ("weights", "units", "latest", "count")

    def __init__(self, weights: Array, units: Units) -> None:
        self.weights, self.units = weights.copy(), copy(units)
        self.latest, self.count = np.zeros(WINDOW), 0

    @property
    def returns(self) -> Array:
        return self.latest[: self.count]

    def add(self, episode_return: float) -> None:
        self.latest[1:] = self.latest[:-1]
        self.latest[0], self.count = episode_return, min(self.count + 1, WINDOW)

    def has_collapsed(self) -> bool:
        """Whether its latest returns are all so far below the rest that the world has changed."""
        if self.count < 4 * FEWEST_RETURNS:
            return False
        new, old = self.returns[:FEWEST_RETURNS], self.returns[FEWEST_RETURNS:]
        return bool(new.max() < min(old.min(), old.mean() - settings.CHANGE * old.std()))


def mean(returns: Array) -> float:
    """Equal returns have exactly that mean."""
    return float(returns[0] + (returns - returns[0]).mean())


def cautious_mean(returns: Array) -> float:
    """The mean less two standard errors, but at least the worst return, or just that of a few."""
    if len(returns) < FEWEST_RETURNS:
        return float(returns.min())
    error = returns.std(ddof=1) / math.sqrt(len(returns))
    return float(max(mean(returns) - CONFIDENCE * error, returns.min()))


def beats(challenger: Array, best: Array) -> bool:
    """Whether these returns lead once there are as many as of the best, or clearly lead before."""
    lead, n, m = mean(challenger) - mean(best), len(challenger), len(best)
    if n >= m:
        return lead > 0
    variance = (n * challenger.var() + m * best.var()) / (n + m - 2)
    return n > 1 and lead > CONFIDENCE * math.sqrt(variance * (1 / n + 1 / m))


class Agenda(Part):
    """Races one challenger at a time against the best policy, and shares out the episodes.

    Attributes:
        best: The best policy so far. Like `challenger`, it stands for none if it has no returns.
        retests: The returns that it has earned since it won. Those that it won by were lucky.
        chosen: The action that `act` gave last, until it is observed.
        allowed: The mask under which it was chosen.
        strayed: Whether this episode has had a step that was not the policy's own next one.
        is_interleaved: Whether steps are coming from several episodes at once.
    """

    saved = (
        *("best", "challenger", "retests", "steps", "search_steps", "episodes", "is_interleaved"),
        *("trials_since_retest", "purpose", "episode_steps", "chosen", "allowed", "strayed"),
    )

    def __init__(self, untrained: Policy, n_actions: int) -> None:
        self.best, self.challenger = untrained, Policy(untrained.weights, untrained.units)
        self.retests = self.steps = self.search_steps = self.episodes = self.trials_since_retest = 0
        self.allowed, self.is_interleaved = np.ones(n_actions, bool), False
        self.chosen: int
        self.strayed: bool
        self.close_episode()

    def seems_to_earn(self, bar: float) -> bool:
        return self.best.count >= FEWEST_RETURNS and cautious_mean(self.best.returns) >= bar

    def record(self, earlier: float | None) -> float | None:
        """What the best policy earns. Until it has been retested, luck may not raise that."""
        if self.retests >= FEWEST_RETURNS:
            return cautious_mean(self.best.returns[: self.retests])
        if not self.best.count:
            return None
        return min(cautious_mean(self.best.returns), math.inf if earlier is None else earlier)

    def next_purpose(self, bar: float, has_signal: bool) -> int:
        """For an agent that has not yet stopped searching for a return of `bar`."""
        if 0 < self.best.count < 2 * FEWEST_RETURNS and mean(self.best.returns) >= bar:
            return BEST
        if not has_signal:
            return SEARCH if (self.episodes + 1) % settings.BLIND_TRIAL_EVERY else TRIAL
        pace = settings.IDLE_PACE if bar == math.inf else settings.SHORT_PACE
        share = min(settings.SEARCH_SHARE, pace / math.sqrt(self.episodes + 1))
        if self.search_steps < share * self.steps:
            return SEARCH
        return BEST if self.trials_since_retest >= settings.RETEST_EVERY - 1 else TRIAL

    def count_step(self, action: int, follows_on: bool) -> None:
        if self.episode_steps:
            self.is_interleaved = not follows_on
        self.strayed |= self.is_interleaved or action != self.chosen
        self.chosen = NO_ACTION
        self.episode_steps += 1
        if self.purpose not in (REST, UNDECIDED):
            self.steps += 1
            self.search_steps += self.purpose == SEARCH

    def finish(self, episode_return: float) -> bool:
        """Credit a return to the policy that chose all its actions. Says if that was the best."""
        is_retest = self.purpose in (BEST, REST) and not self.strayed
        self.episodes += self.purpose not in (REST, UNDECIDED)
        if self.purpose in (BEST, REST):
            self.trials_since_retest = 0
        if is_retest:
            self.best.add(episode_return)
            self.retests += 1
        elif self.purpose == TRIAL and self.strayed:
            self.challenger.count = 0
        elif self.purpose == TRIAL:
            self._judge(episode_return)
        self.close_episode()
        return is_retest

    def start_over(self) -> None:
        """Search as a new agent would. The best policy keeps its place, on its latest returns."""
        self.best.count, self.challenger.count = FEWEST_RETURNS, 0
        self.retests = self.steps = self.search_steps = self.episodes = self.trials_since_retest = 0

    def close_episode(self) -> None:
        self.purpose, self.episode_steps, self.chosen, self.strayed = UNDECIDED, 0, NO_ACTION, False

    def restore(self, arrays: Mapping[str, np.ndarray]) -> None:
        super().restore(arrays)
        checks.whole_number("The episode's purpose", self.purpose, UNDECIDED, REST)
        for policy in (self.best, self.challenger):
            checks.whole_number("A policy's number of returns", policy.count, 0, WINDOW)

    def _judge(self, episode_return: float) -> None:
        """The challenger stays for as long as it leads, until it has won."""
        self.challenger.add(episode_return)
        self.trials_since_retest += 1
        if not self.best.count or beats(self.challenger.returns, self.best.returns):
            self.best, self.challenger = self.challenger, self.best
            self.challenger.count = self.retests = self.trials_since_retest = 0
        elif mean(self.challenger.returns) <= mean(self.best.returns):
            self.challenger.count = 0
