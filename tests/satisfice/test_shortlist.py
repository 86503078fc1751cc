import numpy as np
import pytest

from satisficing_rl.satisfice.shortlist import Candidate, Shortlist


def tried(shortlist, *returns):
    shortlist.rival = candidate = Candidate(None)
    for earned in returns:
        shortlist.judge(candidate, earned)
    return candidate


def test_a_rival_must_lead_for_as_many_episodes_as_the_best_has_played():
    first = tried(shortlist := Shortlist(), 5, 5, 5)
    tried(shortlist, 6, 3)
    assert (shortlist.best, shortlist.rival) == (first, None)
    second = tried(shortlist, 6, 5)
    assert (shortlist.best, shortlist.rival) == (first, second)
    shortlist.judge(second, 5)
    assert (shortlist.best, shortlist.rival) == (second, None)


def test_a_proven_policy_comes_back_when_a_lucky_one_fails():
    proven = tried(shortlist := Shortlist(), *[5] * 92)
    lucky = tried(shortlist, *[6] * 10)
    assert (proven.record, shortlist.best) == (5, lucky)
    shortlist.judge(lucky, -10)
    assert shortlist.best is proven


@pytest.mark.slow
def test_noise_is_seldom_taken_for_a_drop_and_a_drop_is_soon_seen():
    random, alarms = np.random.default_rng(0), 0
    best = tried(shortlist := Shortlist(), 0)
    for earned in random.normal(size=2000):
        shortlist.judge(best, earned)
        alarms += shortlist.has_dropped(0)
    assert alarms == 0
    for earned in random.normal(-2, size=15):
        shortlist.judge(best, earned)
    assert shortlist.has_dropped(0)
