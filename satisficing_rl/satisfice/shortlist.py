"""Finding the best of a learner's policies from few episodes, and proving it good enough."""

import math
from types import SimpleNamespace
from typing import Any

import numpy as np

from satisficing_rl.satisfice.proof import SCREENING, Proof, add_return, is_proven, proven_return

WINDOW = 100
"""A policy is judged on at most this many of its latest returns. Its proof has them all."""
FAIR_TRIAL = 2 * SCREENING
"""A policy that seems good enough plays so many episodes at once."""
TRIALS_BETWEEN_RETESTS = 3
CONFIDENCE = 2.0
"""How many standard errors make a difference real."""
CHANGE = 3.0
"""How many standard deviations returns must fall by to show a changed world."""


def mean_of(returns: np.ndarray) -> float:
    """Equal returns have exactly that mean."""
    return float(returns[0] + (returns - returns[0]).sum() / len(returns))


def cautious_mean(returns: np.ndarray) -> float:
    """The mean less two standard errors, but at least the worst return, or just that of a few."""
    if len(returns) < SCREENING:
        return float(returns.min())
    error = returns.std(ddof=1) / math.sqrt(len(returns))
    return float(max(mean_of(returns) - CONFIDENCE * error, returns.min()))


class Candidate:
    """A policy that no longer changes. Until it has played, it stands for none.

    Attributes:
        returns: The latest first.
        retests: The episodes that it has played as the best. Those that it won by were lucky.
        proven: The greatest mean return that the retests prove.
    """

    def __init__(self, policy: Any) -> None:
        self.policy, self.returns, self.retests, self.proven = policy, np.zeros(0), 0, -math.inf
        self.proof = SimpleNamespace(**dict.fromkeys(Proof._fields, 0.0))

    def __len__(self) -> int:
        return len(self.returns)

    @property
    def mean(self) -> float:
        return mean_of(self.returns) if self else -math.inf

    def beats(self, best: "Candidate", longest: int) -> bool:
        """Whether it leads after as many episodes as the best has played, or clearly before."""
        lead, n, m = self.mean - best.mean, len(self), len(best)
        if n >= min(m, longest):
            return lead > 0
        variance = (n * self.returns.var() + m * best.returns.var()) / (n + m - 2)
        return n > 1 and lead > CONFIDENCE * math.sqrt(variance * (1 / n + 1 / m))

    def has_collapsed(self) -> bool:
        """Whether its latest returns are all so far below the rest that the world has changed."""
        if len(self) < 4 * SCREENING:
            return False
        new, old = self.returns[:SCREENING].max(), self.returns[SCREENING:]
        return bool(new < old.min() and new < old.mean() - CHANGE * old.std())


class Shortlist:
    """Races one `rival` at a time against the `best` policy.

    A proven policy that loses is kept as the `former`, in case the winner was only lucky.
    """

    def __init__(self, untrained: Any) -> None:
        self.best, self.rival, self.former = (Candidate(untrained) for _ in range(3))
        self.trials_since_retest, self.policies_tested = 0, 0.0

    def is_satisfied(self, aspiration: float) -> bool:
        """A long proof would outlast a drift of the world, so the latest returns must agree."""
        return is_proven(self.best.proof, aspiration) and self.best.mean >= aspiration

    def is_settled(self, aspiration: float) -> bool:
        """Whether the best policy seems good enough to search no more, with or without proof."""
        if len(self.best) < SCREENING or self.best.mean < aspiration:
            return False
        return cautious_mean(self.best.returns) >= aspiration or self.is_satisfied(aspiration)

    def hopeful(self, aspiration: float) -> Candidate | None:
        """A policy that is to play at once, since its few returns may end the search."""
        is_new = (each for each in (self.rival, self.best) if len(each) < FAIR_TRIAL)
        return next((each for each in is_new if each.mean >= aspiration), None)

    @property
    def is_retest_due(self) -> bool:
        """Without retests, a lucky episode could keep a policy the best."""
        return self.trials_since_retest >= TRIALS_BETWEEN_RETESTS

    def count_trial(self, earned: float, enough: float) -> None:
        """The rival stays for as long as it leads. One that seems to earn `enough` wins sooner."""
        rival, best = self.rival, self.best
        rival.returns = np.append(earned, rival.returns[: WINDOW - 1])
        self.trials_since_retest += 1
        if rival.beats(best, FAIR_TRIAL if cautious_mean(rival.returns) >= enough else WINDOW):
            self.former = best if best.proven > -math.inf else self.former
            self.best, self.trials_since_retest = rival, 0
        if rival is self.best or rival.mean <= best.mean:
            self.drop_rival()

    def count_retest(self, earned: float, worth_proving: float = -math.inf) -> None:
        """A policy takes its share of the risk only once it is screened as `worth_proving`."""
        best, proof = self.best, self.best.proof
        best.returns, best.retests = np.append(earned, best.returns[: WINDOW - 1]), best.retests + 1
        proof.policies_tested, self.trials_since_retest = self.policies_tested, 0
        add_return(proof, earned, worth_proving)
        self.policies_tested = proof.policies_tested
        if best.proven == -math.inf or best.retests % FAIR_TRIAL == 0:  # It is slow to work out.
            best.proven = min(proven_return(proof), best.mean)
        if self.former.mean > best.mean:
            self.best, self.former = self.former, Candidate(best.policy)

    def drop_rival(self) -> None:
        self.rival = Candidate(self.best.policy)

    def forget(self, kept: int) -> None:
        """The world has changed. The best policy keeps its place, on so many of its returns."""
        best, returns = self.best.policy, self.best.returns[:kept]
        self.best, self.rival, self.former = (Candidate(best) for _ in range(3))
        self.best.returns, self.trials_since_retest = returns, 0
