import gc
import random
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, DQN, PPO
from stable_baselines3.common.callbacks import StopTrainingOnMaxEpisodes
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize

import satisficing_rl as srl
from satisficing_rl.sb3 import SB3Member

pytestmark = pytest.mark.slow

QUICK = {
    PPO: {"n_steps": 32, "batch_size": 16, "n_epochs": 2, "learning_rate": lambda left: left / 500},
    DQN: {"learning_starts": 20, "target_update_interval": 50, "buffer_size": 1000},
    A2C: {},
}
HORIZON = 2000


def noisy_world():
    return gym.make("SuboptimaWorld-v0", size=5, slip=0.2, reward_noise=0.5, max_episode_steps=20)


def model_of(kind, env, seed=0, **settings):
    settings = {**QUICK[kind], "policy_kwargs": {"net_arch": [8]}, **settings}
    model = kind("MlpPolicy", env, seed=seed, device="cpu", **settings)
    model.set_logger(Logger(None, []))
    return model


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).detach().numpy().copy()


def alone(model, episodes, horizon=HORIZON):
    return model.learn(horizon, callback=StopTrainingOnMaxEpisodes(episodes))


def group_with(*members):
    chaser = srl.GRC(gym.make("SuboptimaWorld-v0"), seed=0)
    return srl.Group([*members, chaser], srl.ShareRecord())


def threads():
    return {thread for thread in threading.enumerate() if thread.name == "satisficing-rl-sb3"}


@pytest.fixture(autouse=True)
def no_thread_is_left():
    gc.collect()
    before = threads()
    yield
    gc.collect()
    assert threads() <= before


def test_members_that_share_one_env_end_with_the_weights_they_reach_alone():
    env, kinds = noisy_world(), [PPO, DQN, A2C, DQN]
    models = [model_of(kind, env, seed) for seed, kind in enumerate(kinds)]
    first = [weights(model) for model in models]
    members = [SB3Member(model, total_timesteps=HORIZON) for model in models]
    group = srl.Group([*members, srl.GRC(env, seed=9)], srl.ShareRecord())
    early = group.learn(10)
    torch.rand(3), np.random.rand(), env.reset(), env.step(env.action_space.sample())
    late = group.learn(20)

    for seed, (kind, model) in enumerate(zip(kinds, models, strict=True)):
        twin = alone(model_of(kind, noisy_world(), seed), 30)
        assert not np.array_equal(weights(model), first[seed])
        np.testing.assert_array_equal(weights(model), weights(twin))
        monitor = twin.env.envs[0]
        assert [*early.lengths[seed], *late.lengths[seed]] == monitor.get_episode_lengths()
        returns = [*early.returns[seed], *late.returns[seed]]
        assert returns == pytest.approx(monitor.get_episode_rewards(), abs=1e-12)
        assert model.num_timesteps == twin.num_timesteps


@pytest.mark.parametrize("kind", [DQN, A2C])
def test_a_plain_model_has_schedules_of_100_000_steps(kind):
    model = model_of(kind, gym.make("CartPole-v1"))
    assert srl.Group([model]).learn(8).lengths.sum() > 50
    twin = alone(model_of(kind, gym.make("CartPole-v1")), 8, 100_000)
    np.testing.assert_array_equal(weights(model), weights(twin))


def test_normalised_rewards_reach_the_model_and_real_ones_the_group():
    def normalised():
        return model_of(A2C, VecNormalize(make_vec_env("CartPole-v1", 1)))

    model = normalised()
    history = srl.Group([model]).learn(4)
    np.testing.assert_array_equal(history.returns, history.lengths)
    np.testing.assert_array_equal(weights(model), weights(alone(normalised(), 4)))


def test_a_loaded_model_goes_on_as_it_would_alone(tmp_path):
    model_of(A2C, noisy_world()).learn(20).save(tmp_path / "a2c")
    model = A2C.load(tmp_path / "a2c", noisy_world())
    twin = A2C.load(tmp_path / "a2c", noisy_world())
    for each in (model, twin):
        each.set_logger(Logger(None, []))
    twin.learn(HORIZON, StopTrainingOnMaxEpisodes(8), reset_num_timesteps=False)
    srl.Group([model]).learn(8)
    np.testing.assert_array_equal(weights(model), weights(twin))


def test_stopping_learn_at_each_episode_would_break_training_and_a_member_does_not():
    stopped = {kind: model_of(kind, noisy_world()) for kind in (PPO, DQN)}
    for model in stopped.values():
        for _ in range(20):
            model.learn(HORIZON, StopTrainingOnMaxEpisodes(1), reset_num_timesteps=False)
    assert stopped[PPO]._n_updates == 0
    assert stopped[DQN].replay_buffer.dones.sum() == 0

    ppo, dqn = (model_of(kind, noisy_world()) for kind in (PPO, DQN))
    srl.Group([ppo, dqn]).learn(20)
    assert ppo._n_updates == QUICK[PPO]["n_epochs"] * ((ppo.num_timesteps - 1) // 32) > 0
    assert dqn.replay_buffer.dones.sum() == 19  # It is paused in the last step of the twentieth.


def test_satisficers_chase_its_record():
    model = model_of(A2C, gym.make("GridWorld-v0", desc=["50 S 30"]))
    group = group_with(model)
    history = group.learn(6, record=["e_g", "seconds"])
    discounts = 0.9 ** np.arange(5, -1, -1)
    record = discounts @ history.returns[0] / discounts.sum()
    assert record >= 30
    assert group.members[0] is model
    assert group.members[1].aspiration == pytest.approx(record) == history["e_g"][0, -1]
    assert (np.diff(history["seconds"][0], prepend=0) > 0).all()


def test_schedules_hold_their_last_values():
    ppo, dqn = (model_of(kind, noisy_world()) for kind in (PPO, DQN))
    srl.Group([SB3Member(model, total_timesteps=40) for model in (ppo, dqn)]).learn(20)
    assert ppo.num_timesteps > 80
    assert ppo.policy.optimizer.param_groups[0]["lr"] == 0
    assert dqn.exploration_rate == 0.05


def test_a_hierarchy_sets_the_gamma_that_the_buffers_use():
    ppo, dqn = model_of(PPO, noisy_world()), model_of(DQN, noisy_world(), n_steps=3)
    group = srl.Group([ppo, dqn], srl.Hierarchy(one_body=False), seed=0)
    group.learn(3)
    assert 0.99 not in group.gammas
    assert [ppo.gamma, dqn.gamma] == [ppo.rollout_buffer.gamma, dqn.replay_buffer.gamma]
    assert [ppo.gamma, dqn.gamma] == group.gammas.tolist()


class Endless(gym.Env):
    observation_space = gym.spaces.Discrete(2)
    action_space = gym.spaces.Discrete(2)

    def __init__(self, trouble=lambda step: 1.0):
        self.trouble, self.steps = trouble, 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.steps += 1
        return 1, self.trouble(self.steps), False, False, {}


def test_episodes_are_truncated_at_the_limit_asked_for(monkeypatch):
    model = model_of(DQN, Endless(), learning_starts=10**6, buffer_size=20_000)
    group = srl.Group([model])
    assert group.learn(2, max_episode_steps=7).lengths.tolist() == [[7, 7]]
    monkeypatch.setattr("satisficing_rl.envs.reader.LONGEST_UNLIMITED", 50)
    with pytest.raises(ValueError, match="max_episode_steps"):
        group.learn(1)
    assert model.replay_buffer.timeouts.nonzero()[0].tolist() == [6, 13]


@pytest.mark.parametrize("error", [LookupError, KeyboardInterrupt])
def test_an_error_in_its_thread_reaches_the_caller_and_it_can_go_on(error):
    def trouble(step):
        if step == 8:
            raise error("from the environment")
        return 1.0

    group = srl.Group([model_of(A2C, Endless(trouble))])
    with pytest.raises(error, match="from the environment"):
        group.learn(3, max_episode_steps=5)
    assert group.learn(2, max_episode_steps=5).returns.tolist() == [[5, 5]]


def test_a_reward_of_nan_is_refused_before_the_model_learns_from_it():
    model = model_of(A2C, Endless(lambda step: np.nan if step == 3 else 1.0))
    with pytest.raises(ValueError, match="reward must be one finite number"):
        srl.Group([model]).learn(1, max_episode_steps=50)
    assert np.isfinite(weights(model)).all()


def test_its_thread_ends_when_it_leaves_or_the_group_is_dropped():
    before, models = threads(), [model_of(A2C, noisy_world(), seed) for seed in range(2)]
    wrapped = SB3Member(models[0])
    group = group_with(wrapped, models[1])
    group.learn(1)
    assert len(threads() - before) == 2
    assert group.remove(models[0]) is models[0]
    assert len(threads() - before) == 1
    del group
    assert threads() == before


def test_between_turns_the_model_can_be_saved_evaluated_and_trained(tmp_path):
    model = model_of(A2C, noisy_world())
    group = srl.Group([model])
    group.learn(4)
    model.save(tmp_path / "a2c")
    np.testing.assert_array_equal(weights(A2C.load(tmp_path / "a2c")), weights(model))
    evaluate_policy(model, model.get_env(), 2, deterministic=False)
    group.learn(4)
    np.testing.assert_array_equal(weights(model), weights(alone(model_of(A2C, noisy_world()), 8)))

    model.learn(20, reset_num_timesteps=False)
    steps = model.num_timesteps
    assert group.learn(4).lengths.sum() == model.num_timesteps - steps
    model.set_env(gym.make("SuboptimaWorld-v0", size=5, max_episode_steps=1))
    assert group.learn(2).lengths.tolist() == [[1, 1]]


def test_the_callers_random_states_and_threads_are_left_alone():
    seen = []
    model = model_of(A2C, Endless(lambda step: seen.append(torch.get_num_threads()) or 0.0))
    count = torch.get_num_threads()

    def draws(between):
        random.seed(1), np.random.seed(1), torch.manual_seed(1)
        between()
        return random.random(), np.random.rand(), torch.rand(1).item()

    def learn():
        srl.Group([SB3Member(model, threads=count + 1)]).learn(2, max_episode_steps=3)

    assert draws(learn) == draws(lambda: None)
    assert seen == [count + 1] * 6
    assert torch.get_num_threads() == count


def test_unseeded_members_do_not_copy_each_other():
    env = noisy_world()
    history = srl.Group([model_of(DQN, env, None) for _ in range(2)]).learn(5)
    assert not np.array_equal(*history.returns)


def test_groups_in_two_threads_do_not_disturb_each_other():
    models = [model_of(A2C, noisy_world()) for _ in range(2)]
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda group: group.learn(10), [srl.Group([model]) for model in models]))
    np.testing.assert_array_equal(*map(weights, models))


@pytest.mark.skipif(sys.platform == "win32", reason="It sends itself a POSIX signal")
def test_ctrl_c_returns_and_a_paused_member_does_not_hold_up_the_exit():
    script = """
import os, signal, threading
import gymnasium as gym, satisficing_rl as srl
from satisficing_rl.sb3 import AGENTS
group = srl.Group([AGENTS["sb3-a2c"](gym.make("CliffWalking-v1"), seed=0)])
group.learn(1, max_episode_steps=2)
threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    group.learn(10_000)
except KeyboardInterrupt:
    print(group.learn(1, max_episode_steps=3).lengths)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"[[3]]\n", b"")


def test_what_a_member_cannot_do_is_refused_with_the_cause(tmp_path):
    model = model_of(A2C, noisy_world())
    model.save(tmp_path / "a2c")
    with pytest.raises(TypeError, match=r"A2C has no environment.*set_env"):
        srl.Group([A2C.load(tmp_path / "a2c")])
    with pytest.raises(ValueError, match=r"A2C cannot take part.*one_body=False"):
        srl.Group([model], srl.Hierarchy())
    with pytest.raises(ValueError, match="A2C cannot take part in ShareQValues"):
        srl.Group([model, srl.QLearning(noisy_world())], srl.ShareQValues())
    with pytest.raises(TypeError, match="cannot be driven with act and observe"):
        srl.Group([model]).act({"agent_0": 0})
    with pytest.raises(TypeError, match="A2C"):
        srl.Group([model]).save(tmp_path / "group.npz")
    with pytest.raises(ValueError, match="total_timesteps"):
        SB3Member(model, total_timesteps=0)
    with pytest.raises(TypeError, match="must be a Stable-Baselines3 model"):
        SB3Member(A2C)
