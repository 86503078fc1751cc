import math
from pathlib import Path

import gymnasium as gym
import numba
import numpy as np
import pytest
from scipy import stats

import satisficing_rl as srl
from satisficing_rl.engine.streams import gamma_draw, ziggurat_normal


def bandit():
    return gym.make("BernoulliBandit-v0")


def teach(agent, **rewards_by_arm):
    for arm, rewards in rewards_by_arm.items():
        for reward in rewards:
            agent.observe(0, "abcd".index(arm), reward, 0, True, False)


def shares(agent, draws=20_000):
    return np.bincount([agent.act(0) for _ in range(draws)], minlength=4) / draws


@pytest.mark.parametrize(("c", "arm"), [(math.sqrt(2), 1), (1.03, 1), (1.01, 0)])
def test_ucb1_by_hand(c, arm):
    # 0.75 + c √(ln 9 / 4) = 0 + c √(ln 9 / 1) at c = 1.5 / √(ln 9) = 1.0119.
    agent = srl.UCB1(bandit(), c=c, seed=0)
    teach(agent, a=[1, 0, 1, 1], b=[0], c=[0, 0], d=[0, 0])
    assert agent.q[0].tolist() == pytest.approx([0.75, 0, 0, 0])
    assert agent.pulls[0].tolist() == [4, 1, 2, 2]
    assert agent.act(0) == arm


def test_ucb1_picks_evenly_among_the_arms_that_it_has_not_tried():
    agent = srl.UCB1(bandit(), seed=0)
    teach(agent, b=[1000])
    assert shares(agent) == pytest.approx([1 / 3, 0, 1 / 3, 1 / 3], abs=0.015)


def test_thompson_by_hand():
    agent = srl.ThompsonSampling(bandit(), seed=0)
    teach(agent, a=[1, 1], b=[0])
    assert agent.successes[0].tolist() == [2, 0, 0, 0]
    assert agent.failures[0].tolist() == [0, 1, 0, 0]
    assert agent.q[0].tolist() == pytest.approx([3 / 4, 1 / 3, 1 / 2, 1 / 2])
    # Arm a wins with ∫ 3x² (2x − x²) x² dx = 4/7, and arm b with ∫ 2(1 − x) x³ x² dx = 1/21.
    assert shares(agent) == pytest.approx([4 / 7, 1 / 21, 4 / 21, 4 / 21], abs=0.012)


def test_thompson_counts_a_reward_by_its_place_in_the_range():
    agent = srl.ThompsonSampling(bandit(), low=-2, high=6, seed=0)
    teach(agent, a=[0] * 10_000)
    assert agent.successes[0, 0] == pytest.approx(2500, abs=150)
    assert agent.q[0, 0] == pytest.approx(0, abs=0.12)


def test_thompson_refuses_a_reward_out_of_range_and_learns_nothing_from_it():
    agent = srl.ThompsonSampling(bandit(), seed=0)
    with pytest.raises(ValueError, match="low and high"):
        teach(agent, a=[8])
    assert not (agent.successes.any() or agent.failures.any() or agent.episodes)
    with pytest.raises(ValueError, match="low and high"):
        srl.ThompsonSampling(bandit(), high=0.5, seed=0).learn(100)
    with pytest.raises(ValueError, match="less than high"):
        srl.ThompsonSampling(bandit(), low=1)


def test_gaussian_thompson_by_hand():
    agent = srl.ThompsonSampling(bandit(), likelihood="gaussian", noise=20, seed=0)
    teach(agent, a=[-30, 10, 0, 20], b=[-15], c=[-1000], d=[-1000])
    # θ(a) − θ(b) is normal, with a mean of 15 and a variance of 20² (1/4 + 1).
    wins = stats.norm.cdf(15 / math.sqrt(500))
    assert shares(agent) == pytest.approx([wins, 1 - wins, 0, 0], abs=0.012)


def test_format_1_files_get_the_new_fields():
    env = gym.make("GridWorld-v0", desc=["0.5 S . 1"])
    group = srl.load(Path(__file__).parents[1] / "stored/every-agent-v1.npz", env)
    agents = dict(zip(group.names, group.members, strict=True))
    assert [agents[name].forgetting_factor for name in ("rs", "ucb1", "thompson")] == [1, 1, 1]
    thompson = agents["thompson"]
    assert thompson.likelihood == "bernoulli"
    assert thompson.pulls.any()
    assert np.array_equal(thompson.pulls, thompson.successes + thompson.failures)


def test_draws_follow_their_distributions():
    @numba.njit
    def draws(count, shape):
        stream, found = np.ones(1, np.uint64), np.empty(count)
        for index in range(count):
            found[index] = gamma_draw(shape, stream) if shape else ziggurat_normal(stream)
        return found

    normal = draws(4_000_000, 0.0)
    assert stats.kstest(normal[:500_000], "norm").pvalue > 0.01
    for tail in (normal[normal > 3.5], -normal[normal < -3.5]):
        assert len(tail) == pytest.approx(len(normal) * stats.norm.sf(3.5), rel=0.1)
        assert stats.kstest(tail, stats.truncnorm(3.5, np.inf).cdf).pvalue > 0.01
    for shape in (1.0, 2.5, 1000.0):
        assert stats.kstest(draws(200_000, shape), stats.gamma(shape).cdf).pvalue > 0.01
