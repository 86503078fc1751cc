"""How often a proof is wrong, and how soon a true one comes."""

import math

import gymnasium as gym
import numba
import numpy as np
import pytest

import satisficing_rl as srl
from satisficing_rl.satisfice.proof import Proof, add_return, is_proven, start_proof

RUNS = 1000


@numba.njit
def first_claims(proofs, returns, aspiration, change_every):
    found = np.full(len(returns), np.inf)
    for run in range(len(returns)):
        for episode, earned in enumerate(returns[run]):
            if episode % change_every == 0:
                start_proof(proofs[run])
            add_return(proofs[run], earned, aspiration)
            if is_proven(proofs[run], aspiration):
                found[run] = episode + 1
                break
    return found


def claims(draw, aspiration, change_every=10**9):
    """For each run, after how many of its 3,000 returns it first claims a proof."""
    returns = draw(np.random.default_rng(0), (RUNS, 3000)).astype(float)
    return first_claims(np.zeros(RUNS, Proof._dtype), returns, aspiration, change_every)


@pytest.mark.parametrize("change_every", [100, 300, 10**9], ids="a new policy every {}".format)
@pytest.mark.parametrize(
    ("draw", "aspiration"),
    [
        (lambda r, n: np.where(r.random(n) < 0.1, -10, 1), 0.9),
        (lambda r, n: np.where(r.random(n) < 0.05, -10, 1), 0.9),
        (lambda r, n: np.where(r.random(n) < 0.2, -100, r.normal(250, 20, n)), 200),
        (lambda r, n: r.choice([-1, 0, 1], n, p=[0.475, 0.09, 0.435]), 0.1),
        (lambda r, n: r.random(n) < 0.499, 0.5),
        (lambda r, n: r.normal(6.999, 1, n), 7),
        (lambda r, n: -r.exponential(1, n), -0.99),
        (lambda r, n: -r.lognormal(0, 2, n), -0.5 * math.exp(2)),
    ],
    ids=["crash", "rarer crash", "noisy crash", "cards", "coin", "normal", "skewed", "heavy tail"],
)
def test_a_policy_that_falls_short_is_seldom_proven(draw, aspiration, change_every):
    assert np.isfinite(claims(draw, aspiration, change_every)).mean() <= 0.05


@pytest.mark.parametrize(
    ("draw", "aspiration"),
    [
        (lambda r, n: np.full(n, 0.1) + 0.2, 0.3),
        (lambda r, n: r.integers(475, 501, n), 475),
        (lambda r, n: r.normal(8, 1, n), 7),
        (lambda r, n: r.random(n) < 0.9, 0.6),
        (lambda r, n: -r.exponential(1, n), -2),
    ],
    ids=["exact", "always", "normal", "coin", "skewed"],
)
def test_a_true_claim_comes_within_150_episodes(draw, aspiration):
    assert (claims(draw, aspiration) <= 150).mean() >= 0.97


def test_equal_returns_prove_after_a_count_worked_by_hand():
    # Five screen it. Then 0.95ⁿ must fall under 0.6 × 0.05 / 2, which takes 82.
    assert set(claims(lambda r, n: np.full(n, 8), 8)) == {5 + 82}


class Pull:
    def predict(self, observation, deterministic=True):
        return 0, None


def certified(chance, aspiration, **settings):
    env = gym.make("BernoulliBandit-v0", probabilities=[chance])
    return srl.certify(Pull(), env, aspiration, **settings)


def test_certify_stops_as_soon_as_it_knows():
    assert certified(1, 1) == (True, 82, 1, (1, 1))
    assert certified(0, 0.5) == (False, 82, 0, (0, 0))
    assert certified(1, 1, episodes=20) == (None, 20, 1, (-math.inf, math.inf))
    assert [certified(0.7, each).met for each in (0.6, 0.7, 0.8)] == [True, None, False]


@pytest.mark.slow
def test_the_interval_holds_the_mean_wherever_certify_stops():
    verdicts = [certified(0.5, 0.4, seed=seed, episodes=300) for seed in range(100)]
    assert np.mean([low <= 0.5 <= high for *_, (low, high) in verdicts]) >= 0.95


def test_only_an_agent_that_can_prove_learns_until_satisfied():
    with pytest.raises(ValueError, match="until_satisfied needs"):
        srl.QLearning(gym.make("SuboptimaWorld-v0")).learn(10, until_satisfied=True)
