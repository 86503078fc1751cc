"""SARSA, UCB Q-learning and R-Max: values worked by hand, and known results."""

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx

import satisficing_rl as srl


@pytest.fixture
def env():
    return gym.make("SuboptimaWorld-v0")


def test_sarsa_learns_from_the_action_taken_next_not_the_best(env):
    agent = srl.SARSA(env)
    agent.q[0, 1], agent.q[5] = 1, [0, 4, -7, 3]
    agent.observe(0, 1, 2.0, 5, False, False)
    agent.observe(5, 2, 3.0, 6, True, False)
    assert agent.q[0, 1] == approx(0.47)  # 1 + 0.1 (2 + 0.9 · −7 − 1)
    assert agent.q[5, 2] == approx(-6.0)  # −7 + 0.1 (3 + 7)


def test_sarsa_bootstraps_on_truncation_and_carries_nothing_into_the_next_episode(env):
    agent = srl.SARSA(env, epsilon=0)
    agent.q[0, 1], agent.q[5] = 1, [0, 4, -7, 3]
    agent.observe(0, 1, 2.0, 5, False, True)
    agent.observe(5, 2, 0.0, 6, True, False)
    assert agent.q[0, 1] == approx(1.46)  # 1 + 0.1 (2 + 0.9 · 4 − 1)


def test_sarsa_earns_more_than_q_learning_beside_the_cliff():
    # Sutton and Barto's example 6.6: Q-learning walks the edge, and ε pushes it over.
    env, settings = gym.make("CliffWalking-v1"), {"alpha": 0.5, "gamma": 1, "epsilon": 0.1}
    sarsa, q_learning = (
        np.mean([kind(env, seed=s, **settings).learn(500).returns[300:] for s in range(20)])
        for kind in (srl.SARSA, srl.QLearning)
    )
    assert -60 < q_learning < -40 < sarsa < -20


def test_ucb_q_learning_steps(env):
    agent = srl.UCBQLearning(env, initial_value=5, c=2, horizon=1, gamma=0.5)
    agent.q[3] = [9, 0, 0, 0]
    agent.observe(0, 1, 1.0, 3, False, True)
    assert agent.q[0, 1] == approx(5.5)  # α = 1: 1 + 0.5 · min(5, 9) + 2
    agent.observe(0, 1, 1.0, 3, True, False)
    assert agent.q[0, 1] == approx(5.5 / 3 + 2 / 3 * (1 + 2 / 2**0.5))  # α = 2/3
    assert (agent.tries[0, 1], agent.q[0, 0]) == (2, 5)


def test_r_max_is_optimistic_until_an_action_is_known(env):
    agent = srl.RMax(env, initial_value=10, known_after=2, gamma=0.5)
    agent.observe(0, 1, 4.0, 2, True, False)
    assert agent.q[0, 1] == 10
    agent.observe(0, 1, 1.0, 1, False, True)
    assert agent.q[0, 1] == approx(5.0)  # ½ · 4 + ½ (1 + 0.5 · 10)


def test_r_max_tries_every_way_into_every_goal_once(env):
    returns = srl.RMax(env, seed=0).learn(100).returns
    assert np.bincount(returns.astype(int)).tolist() == [0, 3, 3, 3, 3, 3, 3, 3, 79]


@pytest.mark.parametrize("kind", [srl.Satisficer, srl.PSRL, srl.RMax, srl.UCBQLearning])
def test_a_masked_action_is_never_taken_and_adds_no_value(kind, env):
    agent = kind(env, seed=0, **({"initial_value": 100} if "initial_value" in dir(kind) else {}))
    mask = np.array([0, 1, 0, 0])
    agent.observe(1, 0, 50.0, 2, True, False)
    for _ in range(300):
        agent.observe(0, 0, 0.0, 1, False, False, next_mask=mask)
        assert agent.act(1, mask=mask) == 1
        agent.observe(1, 1, 2.0, 2, True, False)
    assert agent.q[0, 0] == approx(2 * agent.gamma, abs=0.05)
