"""Each equation of the two papers, with values worked by hand."""

import math

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx
from scipy import stats

import satisficing_rl as srl


@pytest.fixture
def env():
    return gym.make("SuboptimaWorld-v0")


def frequencies(agent, state, draws=4000):
    return np.bincount([agent.act(state) for _ in range(draws)], minlength=4) / draws


@pytest.mark.parametrize("kind", [srl.QLearning, srl.RS, srl.GRC])
@pytest.mark.parametrize(
    ("terminated", "truncated", "expected"),
    [(False, False, 1.46), (False, True, 1.46), (True, False, 1.1), (True, True, 1.1)],
)
def test_q_learning_step(env, kind, terminated, truncated, expected):
    agent = kind(env)
    agent.q[0, 1], agent.q[5] = 1, [0, 4, -7, 3]
    agent.observe(0, 1, 2.0, 5, terminated, truncated)
    assert agent.q[0, 1] == approx(expected)  # 1 + 0.1 (2 + 0.9 · 4 − 1), or without the 4.
    assert np.count_nonzero(agent.q) == 4


def test_epsilon_falls_in_a_straight_line(env):
    agent = srl.QLearning(env, epsilon_decay_episodes=4, seed=0)
    agent.q[0, 2] = 1
    for epsilon in (1, 0.75, 0.5, 0.25, 0, 0):
        assert frequencies(agent, 0)[2] == approx(1 - 0.75 * epsilon, abs=0.03 if epsilon else 0)
        agent.observe(9, 0, 0.0, 9, True, False)


@pytest.mark.parametrize(
    ("settings", "epsilon"),
    [({}, 0.1), ({"epsilon": 0.4}, 0.4), ({"epsilon": 0.4, "epsilon_decay_episodes": 1}, 0.4)],
)
def test_epsilon_is_the_constant_or_the_floor(env, settings, epsilon):
    agent = srl.QLearning(env, initial_value=-3, seed=0, **settings)
    assert (agent.q == -3).all()
    agent.q[0, 2] = 1
    agent.observe(9, 0, 0.0, 9, True, False)
    assert frequencies(agent, 0)[2] == approx(1 - 0.75 * epsilon, abs=0.02)


@pytest.mark.parametrize(("aspiration", "action"), [(0.0, 1), (1.5, 0), (10.0, 2)])
def test_rs_exploits_what_is_well_tried_and_explores_what_is_not(env, aspiration, action):
    # τ = 2, 10, 1, 3, so RS = (6, 10, 0, 6), then (3, −5, −1.5, 1.5), then (−14, −90, −10, −24).
    agent = srl.RS(env, aspiration=aspiration)
    agent.q[0], agent.tau_curr[0], agent.tau_post[0] = [3, 1, 0, 2], [2, 1, 1, 3], [0, 9, 0, 0]
    assert agent.act(0) == action


@pytest.mark.parametrize("kind", [srl.RS, srl.GRC])
@pytest.mark.parametrize(("terminated", "expected"), [(False, 2.43), (True, 1.8)])
def test_trials_follow_the_greedy_action(env, kind, terminated, expected):
    agent = kind(env)
    agent.tau_post[0, 1] = 2
    agent.q[5], agent.tau_curr[5], agent.tau_post[5] = [0, 0, 1, 0], [50, 0, 4, 0], [0, 0, 3, 0]
    agent.observe(0, 1, 0.0, 5, terminated, not terminated)
    assert agent.tau_curr[0].tolist() == [0, 1, 0, 0]
    assert agent.tau_post[0, 1] == approx(expected)  # 2 + 0.1 (0.9 · 7 − 2), or without the 7.
    assert agent.tau[0, 1] == approx(1 + expected)


def test_a_step_into_the_wall_updates_q_then_reads_tau_then_counts(env):
    agent = srl.GRC(env)
    agent.q[0], agent.tau_curr[0] = [0, 0.5, 0, 0], [3, 20, 0, 0]
    agent.observe(0, 0, 10.0, 0, False, False)  # Q(0,0) = 1.045, so action 0 is now the greedy one.
    assert agent.tau_post[0, 0] == approx(0.1 * 0.9 * 3)


def test_rs_on_sample_means(env):
    agent = srl.RS(env, sample_means=True)
    for reward in (1.0, 2.0, 6.0):
        agent.observe(0, 0, reward, 0, True, False)
    assert agent.q[0, 0] == approx(3)


def test_the_record_is_a_discounted_mean_of_undiscounted_returns(env):
    agent = srl.GRC(env)
    assert agent.record is None
    agent.observe(0, 0, 1.0, 1, False, False)
    agent.observe(1, 0, 3.0, 2, True, False)
    assert (agent.e_g, agent.n_g) == (4, 1)
    agent.observe(0, 0, 8.0, 1, False, True)
    assert (agent.e_g, agent.n_g) == approx((11.6 / 1.9, 1.9))
    agent.observe(0, 0, 0.0, 1, True, False)
    assert (agent.record, agent.n_g, agent.episodes) == approx((10.44 / 2.71, 2.71, 3))


@pytest.mark.parametrize(
    ("aspiration", "local", "action"), [(1.0, 3.0, 0), (4.25, 3.5, 0), (5.0, 5.0, 2)]
)
def test_grc_converts_its_shortfall_to_a_local_aspiration(env, aspiration, local, action):
    agent = srl.GRC(env, aspiration=aspiration, zeta=2)
    agent.observe(9, 0, 4.0, 9, True, False)  # E_G = 4.
    agent.q[0], agent.tau_curr[0] = [3, 1, 0, 2], [4, 10, 1, 3]
    assert agent.local_aspiration[0] == local
    assert agent.act(0) == action  # RS(0) against RS(2): 0 > −3, −2 > −3.5, −8 < −5.


@pytest.mark.parametrize(("terminated", "error"), [(False, 2.0), (True, -1.0)])
def test_actor_critic_step(env, terminated, error):
    agent = srl.ActorCritic(env, gamma=0.5, alpha_v=0.1, alpha_p=0.3)
    agent.value[:2] = 2, 6
    agent.observe(0, 3, 1.0, 1, terminated, True)  # δ = 1 + 0.5 · 6 − 2.
    assert agent.value[0] == approx(2 + 0.1 * error)
    assert agent.preference[0] == approx([0, 0, 0, 0.3 * error])


@pytest.mark.parametrize("offset", [0, 1e6, -1e6])
def test_softmax_neither_overflows_nor_underflows(env, offset):
    agent = srl.ActorCritic(env, beta=2, seed=0)
    agent.preference[0] = np.log([1, 2, 3, 4]) / 2 + offset
    counts = frequencies(agent, 0, 20_000) * 20_000
    assert stats.chisquare(counts, [2000, 4000, 6000, 8000]).pvalue > 0.001
    agent.preference[0] = [-1e308, 1e308, 0, -1e308]
    assert frequencies(agent, 0, 100)[1] == 1


def test_reliability_sets_the_discount(env):
    agent = srl.MetaGamma(env, gamma_0=0.8, gamma_r=0.5)
    agent.uncertainty[:2], agent.value[1] = (4, 2), 10
    agent.observe(0, 0, 1.0, 1, False, False)
    assert agent.gamma == approx(0.4)  # 0.8 √(1/4), so δ = 1 + 0.4 · 10 = 5.
    assert agent.value[0] == approx(0.5)
    assert agent.uncertainty[0] == approx(6.2)  # 4 + 0.1 (25 + 0.5 · 2 − 4).
    assert agent.reliability[0] == approx(1 / 6.2)
    assert agent.target_gamma == approx(0.8 / math.sqrt(6.2))


@pytest.mark.parametrize(("at_probe", "gamma"), [(16, 0.25), (0.01, 1), (0, 1)])
def test_the_probe_is_read_wherever_the_agent_is(env, at_probe, gamma):
    agent = srl.MetaGamma(env, probe=7)
    agent.uncertainty[[0, 7]] = 100, at_probe
    agent.observe(0, 0, 0.0, 1, False, False)
    assert agent.gamma == gamma


def test_q_learning_converges_to_the_closed_form():
    env = gym.make("GridWorld-v0", desc=["S . . 5"])
    agent = srl.QLearning(env, epsilon=1, seed=0)
    agent.learn(3000)
    assert agent.q[:3].max(axis=1) == approx([5 * 0.81, 5 * 0.9, 5])
