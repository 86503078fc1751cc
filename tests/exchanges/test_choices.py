"""Members that copy their neighbours' choices, and the advice by which they do it."""

import gymnasium as gym
import numpy as np
import pytest

import satisficing_rl as srl

RISKY = {"means": [1, 1.5], "reward_noise": [0, 1]}


def copiers(env, size=3, **settings):
    members = [srl.SoftmaxQ(env, seed=seed) for seed in range(size)]
    return srl.Group(members, srl.ShareChoices(**settings))


def pull(group, arms):
    zeros, ended = dict.fromkeys(group.names, 0), dict.fromkeys(group.names, True)
    group.observe(zeros, dict(zip(group.names, arms, strict=True)), zeros, zeros, ended, ended)


def shares(group, name="agent_0", draws=4000):
    return np.bincount([group.act({name: 0})[name] for _ in range(draws)], minlength=2) / draws


@pytest.mark.slow
@pytest.mark.parametrize(
    ("alpha", "copying", "conformity", "expected"),
    [  # From an independent loop of the model of Toyokawa and Gaissmaier (2022), ± 0.003.
        (0.5, 0, 1, 0.220),
        (0.5, 0.25, 2, 0.483),
        (0.5, 0.5, 2, 0.711),
        (0.5, 0.5, 1, 0.669),
        (0.8, 0.25, 4, 0.036),
    ],
)
def test_the_share_of_risky_choices(alpha, copying, conformity, expected):
    group = {"agent": "softmax-q", "params": {"alpha": alpha, "beta": 7}, "size": 10}
    group["exchange_params"] = {"copying": copying, "conformity": conformity}
    experiment = {"env": "GaussianBandit-v0", "env_kwargs": RISKY, "episodes": 150, "runs": 2000}
    experiment |= {"record": ["action"], "conditions": {"a": {**group, "exchange": "choices"}}}
    actions = srl.run(experiment, workers=1)["a"]["action"]
    assert actions[..., 75:].mean().item() == pytest.approx(expected, abs=0.015)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("graph", "heard"),
    [
        ({"graph": "complete"}, [1, 3]),
        ({"graph": "ring"}, [0, 2]),
        ({"graph": [[0, 0.5, 7, 2, 0], *[[0] * 5] * 4], "weight": "weight"}, [7, 2.5]),
    ],
)
def test_the_chance_of_copying_by_hand(graph, heard):
    group = copiers(gym.make("GaussianBandit-v0", **RISKY), 5, copying=0.6, **graph)
    pull(group, [0, 1, 0, 1, 1])
    weights = (0.1 + np.array(heard)) ** 2
    assert shares(group) == pytest.approx(0.4 * 0.5 + 0.6 * weights / weights.sum(), abs=0.02)
    assert group.numbers_sent == 5


@pytest.mark.slow
def test_a_masked_action_is_never_copied():
    group = copiers(gym.make("GaussianBandit-v0", **RISKY), copying=1, conformity=20)
    pull(group, [0, 1, 1])
    assert shares(group, draws=50)[1] == 1
    infos = {"agent_0": {"action_mask": np.array([1, 0], np.int8)}}
    assert {group.act({"agent_0": 0}, infos)["agent_0"] for _ in range(50)} == {0}


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{"copying": 0}, {"loss": 1}])
def test_a_member_that_copies_nothing_learns_as_it_would_alone(settings):
    env = gym.make("GaussianBandit-v0", **RISKY)
    together = copiers(env, **settings).learn(50, record=["action"])
    alone = srl.SoftmaxQ(gym.Wrapper(env), seed=0).learn(1, record=["action"])
    assert together["action"][0, 0] == alone["action"][0]
    np.testing.assert_array_equal(together.returns[0], srl.SoftmaxQ(env, seed=0).learn(50).returns)
    np.testing.assert_array_equal(together["action"] == 0, together.returns == 1)


def test_members_whose_actions_differ_are_refused():
    members = [srl.SoftmaxQ(gym.make("GaussianBandit-v0", arms=arms)) for arms in (2, 3)]
    with pytest.raises(ValueError, match="not numbered as the others'"):
        srl.Group(members, srl.ShareChoices())


def test_an_arm_keeps_its_noise_when_the_arms_are_shuffled():
    env = gym.make(
        "GaussianBandit-v0", means=[1, 2, 3], reward_noise=[0, 0.2, 0.4], shuffle_every=1
    )
    for episode in (0, 3, 1):
        world = env.unwrapped.world_at(episode)
        assert world.reward_noise.ravel() == pytest.approx((world.mean_reward[0] - 1) / 5)
    for noise, message in [([1, 1], "one value for each arm: 4, not 2"), ([1, 1, 1, -1], "-1")]:
        with pytest.raises(ValueError, match=message):
            gym.make("GaussianBandit-v0", reward_noise=noise)
