"""Bonabeau's contests, and the discount factors that they hand out (Yano et al., eqs. 2, 3, 8)."""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from satisficing_rl import checks
from satisficing_rl.engine import Choice, Parameter, Struct, Structs, kernel, normal, uniform
from satisficing_rl.engine.fields import Declared
from satisficing_rl.engine.loop import compiled_meeting
from satisficing_rl.engine.streams import checked_seed, seed_streams

STARTING_SPREAD = 0.01
"""The standard deviation of a founder's or a newcomer's first rank."""

CONTESTANT = {"rank": math.nan, "rank_change": 0.0, "gamma": 1.0}
"""What the contests keep for each member. A rank is NaN until it is first drawn."""


@kernel
def win_probability(model: Struct, rank: float, rival: float) -> float:
    """W_ij = 1 / (1 + exp(−η (h_i − h_j))) (eq. 2)."""
    return 1.0 / (1.0 + math.exp(min(-model.eta * (rank - rival), 700.0)))


@kernel
def payoff(model: Struct, wins: float, contests: float) -> float:
    """Δ_dom for each win, less Δ_sub for each loss."""
    return model.delta_dom * wins - model.delta_sub * (contests - wins)


@kernel
def contest_round(model: Struct, members: Structs) -> int:
    """One Euler step of eq. 3. Returns how many ranks were sent.

    h_i += −μ h_i + (ρ/N) Σ_j (Δ_dom W_ij − Δ_sub (1 − W_ij))

    With sampled contests, each pair meets ρ/N times on average, and each meeting has a winner.
    """
    size = len(members)
    rate, meetings = model.rho / size, 0
    for i in range(size):
        members[i].rank_change = payoff(model, rate / 2, rate) - model.mu * members[i].rank
    for i in range(size):
        for j in range(i):
            one, other = members[i], members[j]
            contests, chance = rate, win_probability(model, one.rank, other.rank)
            wins = rate * chance
            if model.contests:  # Sampled.
                contests, wins = float(int(rate + uniform(model.stream))), 0.0
                for _ in range(int(contests)):
                    wins += uniform(model.stream) < chance
                meetings += int(contests)
            elif abs(one.rank - other.rank) < 1e-12 and forms_hierarchy(model):
                # The mean field would keep even an unstable tie for ever, without this nudge.
                one.rank_change += 1e-9 * normal(model.stream)
            one.rank_change += payoff(model, wins, contests)
            other.rank_change += payoff(model, contests - wins, contests)
    for i in range(size):
        members[i].rank += members[i].rank_change
    return 2 * meetings if model.contests else size


@kernel
def forms_hierarchy(model: Struct) -> bool:
    """ρ > 4μ / (η (Δ_dom + Δ_sub)), above which equal ranks are unstable."""
    return model.rho * model.eta * (model.delta_dom + model.delta_sub) > 4.0 * model.mu


@kernel
def hand_out_gammas(model: Struct, members: Structs) -> None:
    """γ_j = τ + (1 − τ)/2 · (h_j / max|h| + 1) (eq. 8).

    Where there is no hierarchy (one member, equal ranks, or ρ under the threshold), every γ is
    (1 + τ)/2. Dividing by max|h| would blow a decaying remainder up into a full ladder.
    """
    lowest, highest = math.inf, -math.inf
    for member in members:
        lowest, highest = min(lowest, member.rank), max(highest, member.rank)
    ranked = forms_hierarchy(model) and lowest < highest
    for member in members:
        standing = member.rank / max(highest, -lowest) if ranked else 0.0
        member.gamma = min(model.tau + (1.0 - model.tau) / 2 * (standing + 1.0), 1.0)


@kernel
def welcome(model: Struct, members: Structs) -> None:
    """Draw h ~ N(0, 0.01²) for those without a rank, and hand out γ afresh."""
    for member in members:
        if math.isnan(member.rank):
            member.rank = STARTING_SPREAD * normal(model.stream)
    hand_out_gammas(model, members)


@kernel
def hold_rounds(model: Struct, members: Structs, tables: Any, ranks: np.ndarray) -> None:
    welcome(model, members)
    for turn in range(len(ranks)):
        contest_round(model, members)
        for index in range(len(members)):
            ranks[turn, index] = members[index].rank


class ContestModel(Declared):
    """The parameters that `Contests` and `Hierarchy` have in common.

    Attributes:
        contests: `"mean-field"`, as in the paper, or `"sampled"` pairwise contests.
        eta: η, how much a higher rank helps to win.
        mu: μ, how fast a rank is forgotten.
        rho: ρ, how often members meet.
        delta_dom: Δ_dom, what a win adds.
        delta_sub: Δ_sub, what a loss takes away.
        tau: τ, the lowest discount factor.
    """

    contests = Choice("mean-field", "sampled")
    eta = Parameter(5.0, 0)
    mu = Parameter(0.1, 0, 1)
    rho = Parameter(1.0, 0, 10_000)
    delta_dom = Parameter(1.0, 0, 10**9)
    delta_sub = Parameter(1.0, 0, 10**9)
    tau = Parameter(0.7, 0, 1)

    @property
    def threshold(self) -> float:
        """The ρ above which a hierarchy forms."""
        gain = self.eta * (self.delta_dom + self.delta_sub)
        return 4 * self.mu / gain if gain else math.inf


class Contests(ContestModel):
    """The contest model by itself, without any learning.

    Args:
        members: How many there are, or their starting ranks.
        seed: Seeds the starting ranks and the sampled contests.
    """

    _streams = ("stream",)

    def __init__(
        self, members: int | Sequence[float] = 4, *, seed: int | None = None, **parameters: Any
    ) -> None:
        self._assign(parameters)
        seed_streams(self._values, checked_seed(seed))
        if isinstance(members, Integral | int):
            self._seat([math.nan] * checks.whole_number("members", members, 1, 100_000))
        else:
            self._seat([checks.number("A rank", rank) for rank in members])

    @property
    def ranks(self) -> np.ndarray:
        """Each member's h."""
        return self._members["rank"].copy()

    @property
    def gammas(self) -> np.ndarray:
        """Each member's γ."""
        self.run(0)
        return self._members["gamma"].copy()

    def run(self, rounds: int) -> np.ndarray:
        """Hold rounds of contests, and return the ranks after each, as (round, member)."""
        size = len(self._members)
        rounds = checks.whole_number("rounds", rounds, 0, checks.MAX_ENTRIES // size)
        ranks = np.empty((rounds, size))
        hold, step = compiled_meeting(hold_rounds, self._dtype), max(10**6 // size**2, 1)
        for first in range(0, max(rounds, 1), step):  # In slices, so that Ctrl-C is noticed.
            hold(self._values, self._members[None], np.empty(1), ranks[first : first + step])
        return ranks

    def add(self) -> None:
        """Add a newcomer, after the others."""
        self._seat([*self.ranks, math.nan])

    def remove(self, member: int) -> None:
        """Remove the member at this position."""
        position = checks.whole_number("member", member, 0, len(self._members) - 1)
        self._seat(np.delete(self.ranks, position).tolist())

    def _seat(self, ranks: list[float]) -> None:
        if not ranks:
            raise ValueError("Contests need at least one member")
        self._members = np.zeros(len(ranks), [(name, float) for name in CONTESTANT])
        self._members["rank"] = ranks
        self.run(0)
