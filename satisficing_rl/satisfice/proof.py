"""Proof that a policy is good enough, from returns that it has earned without changing.

Two things are shown. So many returns have come that one below the worst of them, L, has a chance
under 5%. And with L as their floor, the mean is at least ℵ. Both hold however often one looks.
The k-th policy that is tested takes 1 / (k (k + 1)) of the risk, so all together take 5%.

The kernels work on a compiled agent's struct, and from Python on a `Proof` itself.
"""

import math

import numpy as np

from satisficing_rl.engine import Struct, Variable, kernel
from satisficing_rl.engine.fields import Declared

RISK = 0.05
"""The chance that any proof in a learner's whole life is wrong."""
UNSEEN = 0.05
"""The chance that is left for a return worse than any seen."""
UNSEEN_SHARE = 0.6
"""The share of a policy's risk that goes to that claim. The rest goes to the mean."""
SCREENING = 5
"""A policy is tested once so many returns in a row average ℵ. Those are no part of its proof."""
ROUNDING = 1e-9

_STAKES = 0.9 / 2.0 ** np.arange(28)
_PENALTIES = -np.log1p(-_STAKES) - _STAKES
_LOG_WEIGHTS = -np.log(np.arange(1, 29) * np.arange(2, 30))


class Proof(Declared):
    """What one policy's returns have shown so far. An agent may inherit these fields."""

    proof_count = Variable(0.0, 0)
    proof_mean = Variable(0.0)
    proof_squares = Variable(0.0, 0)
    proof_worst = Variable(0.0)
    proof_risk = Variable(0.0, 0, 1)  # 0 while the policy is being screened.
    policies_tested = Variable(0.0, 0)

    def __init__(self) -> None:
        self._assign({})


@kernel
def start_proof(proof: Struct) -> None:
    """The policy, or the world, has changed."""
    proof.proof_count = proof.proof_mean = proof.proof_squares = proof.proof_risk = 0.0


@kernel
def begin_test(proof: Struct) -> None:
    """Give the present policy its share of the risk. Only later returns count."""
    start_proof(proof)
    proof.policies_tested += 1.0
    proof.proof_risk = RISK / (proof.policies_tested * (proof.policies_tested + 1.0))


@kernel
def add_return(proof: Struct, earned: float, aspiration: float) -> None:
    """Count the return of an episode that the policy played from start to end."""
    proof.proof_worst = min(proof.proof_worst, earned) if proof.proof_count else earned
    proof.proof_count += 1.0
    deviation = earned - proof.proof_mean
    proof.proof_mean += deviation / proof.proof_count
    proof.proof_squares += deviation * deviation * (1.0 - 1.0 / proof.proof_count)
    if proof.proof_risk == 0.0 and proof.proof_count == SCREENING:
        if proof.proof_mean >= aspiration - ROUNDING * abs(proof.proof_mean):
            begin_test(proof)
        else:
            start_proof(proof)


@kernel
def is_proven(proof: Struct, aspiration: float) -> bool:
    """Whether the policy's mean return is at least ℵ.

    Staking a share f on each y = (x − ℵ) / (ℵ − L) gives a wealth that, if the mean is less, ever
    reaches 1 / α with a chance under α (Waudby-Smith and Ramdas, 2024). Its logarithm is at least
    f Σ y − (−ln(1 − f) − f) Σ y² (Fan, Grama and Liu, 2015), so three sums serve for any ℵ.
    """
    count, risk = proof.proof_count, proof.proof_risk
    if risk == 0.0 or count * math.log(1.0 - UNSEEN) > math.log(UNSEEN_SHARE * risk):
        return False
    unit = aspiration - proof.proof_worst
    if unit <= ROUNDING * abs(proof.proof_worst):
        return True
    if not proof.proof_mean > aspiration:
        return False
    lead, needed = (proof.proof_mean - aspiration) / unit, -math.log((1.0 - UNSEEN_SHARE) * risk)
    total, squares = count * lead, count * lead * lead + proof.proof_squares / unit / unit
    for at in range(len(_STAKES)):
        if _STAKES[at] * total - _PENALTIES[at] * squares + _LOG_WEIGHTS[at] >= needed:
            return True
    return False


def proven_return(proof: Struct) -> float:
    """The greatest ℵ that the policy is proven to meet, or −∞."""
    low, high = proof.proof_worst, proof.proof_mean
    if not is_proven(proof, low):
        return -math.inf
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (middle, high) if is_proven(proof, middle) else (low, middle)
    return low
