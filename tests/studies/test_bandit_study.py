import numpy as np
import pytest

import satisficing_rl as srl
from satisficing_rl.analysis.results import Results
from satisficing_rl.studies import bandit

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def results():
    """The conditions that the claims are about."""
    names = [bandit.RS, bandit.THOMPSON, bandit.SAT_UCB, bandit.RS_CH, bandit.FIRST_HALF]
    names += map(bandit.changing, [bandit.RS, bandit.RS_CH])
    conditions = {name: bandit.EXPERIMENT["conditions"][name] for name in names}
    return srl.run(bandit.EXPERIMENT | {"runs": 100, "conditions": conditions}, workers=1)


def verdicts(results):
    return [claim.holds for claim in bandit.judge(results)]


def test_the_claims_hold(results):
    assert verdicts(results) == [True] * 7


def test_the_claims_can_fail(results):
    rs, rs_ch = map(bandit.changing, [bandit.RS, bandit.RS_CH])
    mislabelled = results[bandit.RS].assign_coords(aspiration=[0.9, 0.5, 0.7])
    wrong = {bandit.RS: mislabelled, rs: results[rs_ch], rs_ch: results[rs]}
    wrong[bandit.RS_CH] = bandit.on_fixed_arms(results, bandit.RS, bandit.TOO_HIGH)
    found = verdicts(Results({**results, **wrong}))
    assert found[:3] + found[5:] == [False] * 5


def test_regret_matches_the_closed_form_for_an_aspiration_out_of_reach(results):
    # RS then keeps n(a) (ℵ − p(a)) level, so it pulls each arm in proportion to 1 / (ℵ − p(a)).
    arms = np.array(bandit.ARMS)
    expected = bandit.PULLS * np.average(0.8 - arms, weights=1 / (0.9 - arms))
    regret = bandit.on_fixed_arms(results, bandit.RS, bandit.TOO_HIGH)["regret"]
    assert regret.mean() == pytest.approx(expected, rel=0.02)
