"""Finding the best of a learner's policies from few episodes, and proving it good enough."""

import math
from typing import Any

from satisficing_rl.engine import Variable
from satisficing_rl.satisfice import proof

SCREENING = 10
"""The most episodes that a rival must lead for. A policy's proof rests on its later ones."""
MEMORY = 20
"""About how many episodes a recent mean covers."""
DROP = 4 / math.sqrt(2 * MEMORY - 1)
"""Four standard errors of a recent mean, in standard deviations of one return."""


class Candidate(proof.Proof):
    """A policy that no longer changes, and what it has earned. `record` is what is proven."""

    played = Variable(0.0, 0)
    mean = Variable(0.0)
    squares = Variable(0.0, 0)
    recent = Variable(0.0)
    record = Variable(None, none=-math.inf)

    def __init__(self, policy: Any) -> None:
        super().__init__()
        self.policy = policy

    @property
    def spread(self) -> float:
        return math.sqrt(self.squares / max(self.played, 1))

    def add(self, earned: float) -> None:
        self.played, deviation = self.played + 1, earned - self.mean
        self.mean += deviation / self.played
        self.squares += deviation * deviation * (1 - 1 / self.played)
        self.recent += (earned - self.recent) / min(self.played, MEMORY)
        if self.proof_risk:
            proof.add_return(self, earned, -math.inf)
            if self.record is None or self.played % SCREENING == 0:  # It is slow to work out.
                self.record = None if (least := proof.proven_return(self)) == -math.inf else least

    def is_proven(self, aspiration: float | None) -> bool:
        return aspiration is not None and proof.is_proven(self, aspiration)

    def is_promising(self, aspiration: float) -> bool:
        """Whether it clears ℵ by enough to be proven soon. Each failed test lowers the margin."""
        margin = self.spread / (4 + self.policies_tested) - proof.ROUNDING * abs(self.mean)
        return self.played > 0 and (self.mean - margin >= aspiration or self.is_proven(aspiration))


class Shortlist:
    """The `best` policy by its mean return, a `rival` on trial, and the best that is `proven`.

    A rival drops out as soon as its mean is no better than the best one's. It wins by leading for
    as many episodes as the best has played, from `fewest` up to `SCREENING`.
    """

    def __init__(self, fewest: int = 1) -> None:
        self.best: Candidate | None = None
        self.rival: Candidate | None = None
        self.proven: Candidate | None = None
        self.tested, self._fewest = 0.0, fewest

    def judge(self, candidate: Candidate, earned: float) -> None:
        """Count an episode of the best policy or of its rival."""
        candidate.add(earned)
        if candidate.played == SCREENING:
            candidate.policies_tested = self.tested
            proof.begin_test(candidate)
            self.tested += 1
        best, proven = self.best, self.proven
        if candidate is self.rival:
            if best and candidate.mean <= best.mean:
                self.rival = None
            elif candidate.played >= min(max(best.played if best else 0, self._fewest), SCREENING):
                self.best, self.rival = candidate, None
        elif candidate is best and proven and proven.mean > candidate.mean:
            self.best = proven
        elif candidate is best and candidate.record is not None:
            self.proven = candidate

    def has_dropped(self, aspiration: float) -> bool:
        """Whether the best policy's recent returns fall short, by more than luck explains."""
        if (best := self.best) is None or best.played < MEMORY:
            return False
        slack = DROP * best.spread + proof.ROUNDING * abs(best.mean)
        return best.recent < min(aspiration, best.mean) - slack

    def forget(self) -> None:
        """The world has changed. The best policy stays, but must earn its place again."""
        self.best = self.best and Candidate(self.best.policy)
        self.rival = self.proven = None
