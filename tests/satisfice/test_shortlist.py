import numpy as np
import pytest

from satisficing_rl.satisfice.shortlist import Shortlist, cautious_mean


def retested(*returns):
    shortlist = Shortlist(None)
    for earned in returns:
        shortlist.count_retest(earned)
    return shortlist


def outcome(shortlist, *returns, enough=np.inf):
    rival = shortlist.rival
    for earned in returns:
        assert shortlist.rival is rival
        shortlist.count_trial(earned, enough)
    return "wins" if shortlist.best is rival else "stays" if shortlist.rival else "loses"


def test_a_cautious_mean_by_hand():
    assert cautious_mean(np.array([3.0, 9])) == 3
    assert cautious_mean(np.arange(1.0, 6)) == pytest.approx(3 - 2 * (2.5 / 5) ** 0.5)
    assert cautious_mean(np.array([1.0, 1, 1, 1, 100])) == 1


@pytest.mark.parametrize("earned", [0.1, 0.7, -1 / 3])
def test_equal_returns_meet_themselves_exactly(earned):
    for count in range(5, 100, 7):
        shortlist = retested(*[earned] * count)
        assert shortlist.is_settled(earned)
        assert cautious_mean(shortlist.best.returns) == earned
        assert shortlist.is_satisfied(earned) == (count >= 5 + 82)


@pytest.mark.parametrize(
    ("returns", "expected"),
    [([50], "stays"), ([6, 5], "stays"), ([6, 3], "loses"), ([8, 9], "wins")],
)
def test_one_lucky_episode_does_not_unseat_the_best_policy(returns, expected):
    assert outcome(retested(*[4, 6] * 10), *returns) == expected


def test_a_slight_lead_must_last_as_long_as_the_best_has_played_unless_the_rival_is_good_enough():
    assert outcome(retested(*[4, 6] * 10), *[6.1, 4] * 10) == "wins"
    assert outcome(retested(*[4, 6] * 10), *[5.1] * 10, enough=5.05) == "wins"
    assert outcome(retested(*[4, 6] * 10), *[6.2, 4] * 5, enough=5.05) == "stays"


def test_a_proven_policy_comes_back_when_a_lucky_one_fails():
    proven = (shortlist := retested(*[5] * 87)).best
    assert (proven.proven, outcome(shortlist, 6, 6)) == (5, "wins")
    assert not shortlist.is_satisfied(5)
    shortlist.count_retest(-10)
    assert shortlist.best is proven
    assert shortlist.is_satisfied(5)


def test_all_policies_share_one_risk():
    shortlist = retested(*[5] * 5)
    outcome(shortlist, 6, 6)
    for _ in range(5):
        shortlist.count_retest(6)
    assert shortlist.best.proof.proof_risk == 0.05 / (2 * 3)


def test_only_a_lasting_fall_counts_as_a_changed_world():
    usual = [7, 8, 9] * 10
    assert retested(*usual, *[1] * 5).best.has_collapsed()
    assert not retested(*usual, *[1] * 4).best.has_collapsed()
    assert not retested(*usual, *[6.5] * 5).best.has_collapsed()


def test_a_drift_within_the_noise_outweighs_a_long_proof():
    shortlist = retested(*[1, 1, 1, 0] * 200)
    assert shortlist.is_satisfied(0.6)
    for earned in [1, 0, 0, 0] * 8:
        shortlist.count_retest(earned)
    assert not (shortlist.is_satisfied(0.6) or shortlist.is_settled(0.6))


def test_noise_is_seldom_taken_for_a_changed_world_and_a_fall_is_soon_seen():
    random, shortlist = np.random.default_rng(0), retested()
    for earned in random.normal(size=2000):
        shortlist.count_retest(earned)
        assert not shortlist.best.has_collapsed()
    for earned in random.normal(-2, size=15):
        shortlist.count_retest(earned)
    assert not shortlist.is_settled(-0.2)
