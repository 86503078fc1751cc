import warnings

import gymnasium as gym
import numpy as np
import pytest
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common import env_util
from stable_baselines3.common.env_checker import check_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.monitor import Monitor

import satisficing_rl as srl
from satisficing_rl.agents import AGENTS
from satisficing_rl.envs import ENVIRONMENTS
from satisficing_rl.sb3 import make_vec_env
from satisficing_rl.sb3.vec_env import TableVecEnv

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_sb3s_checker_passes_without_warnings(env_id):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(gym.make(env_id, render_mode="rgb_array"), skip_render_check=False)


@pytest.mark.parametrize("env_id", ENVIRONMENTS)
def test_a_model_made_from_an_id_gets_the_images_that_it_asks_for(env_id):
    env = A2C("MlpPolicy", env_id, device="cpu").get_env()
    env.reset()
    assert env.render().shape[-1] == 3


@pytest.mark.parametrize(
    ("kind", "settings", "steps"),
    [
        (PPO, {"n_steps": 32, "n_epochs": 4}, 4096),
        (A2C, {}, 4000),
        (DQN, {"target_update_interval": 100, "exploration_fraction": 0.9, "train_freq": 1}, 3000),
    ],
)
def test_real_models_learn_the_better_goal_in_our_vec_env(kind, settings, steps):
    world = {"desc": ["1 . S . 0.2"], "max_episode_steps": 20}
    copies = make_vec_env("GridWorld-v0", 8, **world)
    model = kind("MlpPolicy", copies, learning_rate=0.003, gamma=0.8, seed=0, **settings)
    model.set_logger(Logger(None, []))
    model.learn(steps)
    returns, lengths = evaluate_policy(model, copies, 8, return_episode_rewards=True)
    assert (set(returns), set(lengths)) == ({1}, {2})


@pytest.mark.parametrize(
    ("env_id", "options"),
    [
        *((env_id, {}) for env_id in ENVIRONMENTS),
        ("BernoulliBandit-v0", {"shuffle_every": 7}),
        ("SuboptimaWorld-v0", {"size": 5, "slip": 0.3, "reward_noise": 1, "max_episode_steps": 4}),
    ],
)
def test_the_vec_env_matches_sb3s_own_while_copies_end_at_different_steps(env_id, options):
    ours = make_vec_env(env_id, 5, seed=3, **options)
    theirs = env_util.make_vec_env(env_id, 5, seed=3, env_kwargs=options)
    choices = np.random.default_rng(0).integers(ours.action_space.n, size=(2, 100, 5))
    for stretch in choices:  # The second reset is not seeded again.
        np.testing.assert_array_equal(ours.reset(), theirs.reset(), strict=True)
        for actions in stretch:
            *arrays, infos = ours.step(actions)
            *expected, expected_infos = theirs.step(actions)
            for array, wanted in zip(arrays, expected, strict=True):
                np.testing.assert_array_equal(array, wanted, strict=True)
            for info, wanted in zip(infos, expected_infos, strict=True):
                episode, wanted_episode = info.pop("episode", {}), wanted.pop("episode", {})
                np.testing.assert_equal(info, wanted)
                assert episode.get("l") == wanted_episode.get("l")
                assert episode.get("r") == pytest.approx(wanted_episode.get("r"), abs=1e-4)


def test_the_vec_env_renders_and_says_what_it_cannot_do():
    copies = make_vec_env("SuboptimaWorld-v0", 4, render_mode="rgb_array")
    copies.reset()
    height, width, _ = copies.get_images()[0].shape
    assert copies.render().shape == (2 * height, 2 * width, 3)
    assert copies.get_attr("action_space", [0, 1]) == [gym.spaces.Discrete(4)] * 2
    assert not copies.has_attr("action_masks")
    with pytest.raises(AttributeError, match="Cannot reach 'slip' on a copy"):
        copies.set_attr("slip", 0.5)
    with pytest.raises(AttributeError, match="Cannot reach 'reset' on a copy"):
        copies.env_method("reset")
    with pytest.raises(ValueError, match="n_envs"):
        make_vec_env("SuboptimaWorld-v0", 0)


@pytest.mark.parametrize("options", [{}, {"start_index": 3}, {"env_kwargs": {"size": 5}}])
def test_the_vec_env_takes_sb3s_arguments_and_stays_one_array(options):
    ours = make_vec_env("SuboptimaWorld-v0", 2, 0, **options)
    theirs = env_util.make_vec_env("SuboptimaWorld-v0", 2, 0, **options)
    assert isinstance(ours.unwrapped, TableVecEnv)
    assert ours.observation_space == theirs.observation_space
    assert ours.render_mode == theirs.render_mode
    assert all(ours.action_space.sample() == theirs.action_space.sample() for _ in range(12))


def test_arguments_that_need_separate_environments_get_them(tmp_path):
    wrapped = make_vec_env(
        "SuboptimaWorld-v0",
        2,
        wrapper_class=gym.wrappers.TransformReward,
        wrapper_kwargs={"func": lambda _: 7.0},
        size=5,
    )
    wrapped.reset()
    assert wrapped.step(np.array([0, 1]))[1].tolist() == [7, 7]
    assert wrapped.observation_space.n == 25
    make_vec_env("SuboptimaWorld-v0", 2, 0, 5, str(tmp_path)).close()
    assert sorted(path.name for path in tmp_path.iterdir()) == ["5.monitor.csv", "6.monitor.csv"]
    assert make_vec_env(lake, 3).reset().tolist() == [0, 0, 0]


def test_another_librarys_id_gets_separate_environments():
    assert make_vec_env("CartPole-v1", 3, seed=0).reset().shape == (3, 4)


def test_sb3_rejects_a_gymnasium_vector_environment():
    with pytest.raises(ValueError, match="not a Gymnasium environment"):
        A2C("MlpPolicy", gym.make_vec("SuboptimaWorld-v0", 2))


def rows_and_columns(env):
    space = gym.spaces.MultiDiscrete([4, 4])
    return gym.wrappers.TransformObservation(env, lambda cell: np.array(divmod(cell, 4)), space)


def lake():
    return gym.make("FrozenLake-v1", is_slippery=False)


@pytest.mark.parametrize("copies", [1, 2, 3])
@pytest.mark.parametrize("make", [lake, lambda: rows_and_columns(lake())])
def test_evaluate_policy_finds_the_shortest_path_that_our_agent_learnt(make, copies):
    agent = srl.QLearning(make(), seed=0)
    for cell, action in {0: 1, 4: 1, 8: 2, 9: 1, 13: 2, 14: 2}.items():
        agent.q[cell, action] = 1
    env = Monitor(make()) if copies == 1 else env_util.make_vec_env(make, copies)
    assert evaluate_policy(agent, env, 6, return_episode_rewards=True) == ([1] * 6, [6] * 6)


@pytest.mark.parametrize("copies", [1, 3])
def test_evaluate_policy_plays_blackjack_as_a_plain_loop_does(copies):
    agent = srl.QLearning(gym.make("Blackjack-v1"), seed=0)
    agent.learn(500)
    expected = []
    for copy in range(copies):
        env = gym.make("Blackjack-v1")
        for episode in range(20):
            (hand, _), done = env.reset(seed=None if episode else copy), False
            while not done:
                hand, reward, done, _, _ = env.step(agent.predict(hand, deterministic=True)[0])
            expected.append(reward)
    tables = env_util.make_vec_env(lambda: gym.make("Blackjack-v1"), copies, seed=0)
    returns, _ = evaluate_policy(agent, tables, 20 * copies, return_episode_rewards=True)
    assert sorted(returns) == sorted(expected)


@pytest.mark.parametrize("name", [name for name in AGENTS if "satisficing_rl" in str(AGENTS[name])])
def test_evaluate_policy_accepts_every_agent(name):
    env = gym.make("BernoulliBandit-v0")
    if name == "continuous-satisficer":
        env = gym.wrappers.FlattenObservation(env)
    agent = AGENTS[name](env, seed=0)
    returns, lengths = evaluate_policy(agent, Monitor(env), 4, return_episode_rewards=True)
    assert set(returns) <= {0, 1}
    assert lengths == [1] * 4
