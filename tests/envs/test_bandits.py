from itertools import pairwise

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import satisficing_rl as srl
from satisficing_rl.envs.reader import table_of

both = pytest.mark.parametrize("name", ["BernoulliBandit-v0", "GaussianBandit-v0"])


def test_gaussian_arms_pay_their_means_with_noise():
    env = gym.make("GaussianBandit-v0", means=[0.1, -3], reward_noise=2)
    env.reset(seed=0)
    rewards = [env.step(1)[1] for _ in range(2000)]
    assert stats.kstest(rewards, stats.norm(-3, 2).cdf).pvalue > 0.01
    assert env.unwrapped.means.tolist() == [0.1, -3]
    assert env.unwrapped.world.is_bandit
    assert srl.best_return(env) == 0.1


@pytest.mark.parametrize(("name", "law"), [("Bernoulli", "uniform"), ("Gaussian", "norm")])
def test_arms_are_drawn_from_the_world_seed(name, law):
    first, again, other = (
        gym.make(f"{name}Bandit-v0", arms=1000, world_seed=seed).unwrapped.means
        for seed in (1, 1, 2)
    )
    assert first.tolist() == again.tolist() != other.tolist()
    assert stats.kstest(first, law).pvalue > 0.01


@both
@pytest.mark.parametrize("arms", [2, 3, 20])
def test_a_shuffle_moves_every_arm_on_time(name, arms):
    env = gym.make(name, arms=arms, shuffle_every=3).unwrapped
    played = []
    for episode in range(60):
        assert env.episode == episode
        coming = table_of(env)[0]
        env.reset()
        assert env.world is coming
        played.append(env.means)
    for episode, (before, after) in enumerate(pairwise(played), 1):
        assert sorted(before) == sorted(after)
        assert (before == after).all() if episode % 3 else (before != after).all()
    for episode in np.random.default_rng(0).permutation(60).tolist():
        assert env.world_at(episode).mean_reward[0].tolist() == played[episode].tolist()


def test_the_episode_can_be_set():
    env = gym.make("BernoulliBandit-v0", probabilities=[0, 1], shuffle_every=10)
    env.unwrapped.episode = 30
    env.reset(seed=0)
    assert (env.step(0)[1], env.unwrapped.episode) == (1, 31)


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"means": [1, 2], "arms": 3}, "arms is 3, but 2 are listed"),
        ({"arms": 0}, "arms must be"),
        ({"arms": 10**9}, "arms must be"),
        ({"arms": 1, "shuffle_every": 5}, "at least two arms"),
        ({"shuffle_every": 0}, "shuffle_every must be"),
        ({"world_seed": "run"}, "world_seed must be a whole number"),
        ({"means": [np.inf]}, "means must be a finite"),
    ],
)
def test_a_bad_option_is_named(kwargs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gym.make("GaussianBandit-v0", **kwargs)
