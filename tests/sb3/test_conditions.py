import inspect
import json
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pytest
import stable_baselines3
import torch
from stable_baselines3.common.callbacks import StopTrainingOnMaxEpisodes
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecNormalize

import satisficing_rl as srl
from satisficing_rl.sb3 import AGENTS, tuned_settings

pytestmark = pytest.mark.slow

SMALL = {"policy_kwargs": {"net_arch": [8]}}


def experiment(**conditions):
    world = {"size": 5, "slip": 0.1, "reward_noise": 0.1}
    shared = {"env": "SuboptimaWorld-v0", "env_kwargs": world, "episodes": 12, "runs": 2}
    return {**shared, "conditions": conditions}


@pytest.mark.parametrize("name", AGENTS)
def test_the_defaults_are_sb3s_own(name):
    theirs = inspect.signature(getattr(stable_baselines3, name[4:].upper())).parameters
    ours = inspect.signature(AGENTS[name]).parameters
    for setting in ours.keys() - {"env", "policy", "device", "total_timesteps", "normalize"}:
        assert ours[setting].default == theirs[setting].default


def test_conditions_give_the_same_bits_with_one_worker_and_two():
    mixed = [{"agent": "sb3-a2c", "params": SMALL}, {"agent": "grc"}]
    spec = experiment(
        ppo={"agent": "sb3-ppo", "params": {"n_steps": 16, "batch_size": 16, "n_epochs": 2}},
        dqn={"agent": "sb3-dqn", "params": {"learning_starts": 10, "total_timesteps": 200}},
        mixed={
            "members": mixed,
            "exchange": "record",
            "record": ["episode_length", "e_g", "aspiration"],
            "schedule": [{"episode": 4, "join": mixed[0]}, {"episode": 8, "leave": 0}],
        },
    )
    one, two = srl.run(spec, workers=1), srl.run(spec, workers=2)
    for name in spec["conditions"]:
        assert one[name].equals(two[name])
        assert not np.array_equal(*one[name]["episode_return"], equal_nan=True)
    assert one["ppo"]["episode_return"].shape == (2, 1, 12)
    best = one["mixed"]["e_g"].max("member")
    np.testing.assert_array_equal(one["mixed"]["aspiration"][:, 1, 1:], best[:, :-1])
    assert one.experiment["conditions"]["ppo"]["params"]["clip_range"] == 0.2


def test_weights_do_not_depend_on_the_callers_threads_or_random_state():
    def trained(threads):
        torch.set_num_threads(threads)
        torch.manual_seed(threads)
        member = AGENTS["sb3-a2c"](gym.make("Taxi-v4"), seed=0, n_steps=100)
        srl.Group([member]).learn(1)
        assert torch.initial_seed() == torch.get_num_threads() == threads
        return torch.nn.utils.parameters_to_vector(member.policy.parameters())

    before = torch.get_num_threads()
    try:
        assert torch.equal(trained(1), trained(2))
    finally:
        torch.set_num_threads(before)


def shifted():
    env = gym.make("GridWorld-v0", desc=["1 S 1"])
    env = gym.wrappers.TransformObservation(
        env, lambda cell: cell + 5, gym.spaces.Discrete(3, start=5)
    )
    return gym.wrappers.TransformAction(env, lambda move: move - 2, gym.spaces.Discrete(4, start=2))


@pytest.mark.parametrize(
    ("make", "possible"), [(shifted, {1}), (lambda: gym.make("Blackjack-v1"), {-1, 0, 1})]
)
def test_spaces_that_sb3_does_not_take_are_recoded(make, possible):
    member = AGENTS["sb3-a2c"](make(), seed=0, normalize=True)
    assert set(srl.Group([member]).learn(20).returns[0]) <= possible
    returns = [srl.evaluate(member, env, 1, max_episode_steps=5) for env in (None, make())]
    assert set(returns) <= {0, *possible}


@pytest.mark.parametrize("normalize", [False, True])
def test_a_model_learns_on_unbroken_when_its_world_changes(normalize):
    def arms(*probabilities):
        return gym.make("BernoulliBandit-v0", probabilities=probabilities)

    members = [AGENTS["sb3-a2c"](arms(1, 1), seed=0, normalize=normalize) for _ in range(2)]
    group = srl.Group(members)
    group.learn(7)
    members[0].env = arms(1, 1)
    group.learn(7)
    assert np.array_equal(*(each.policy.parameters_to_vector() for each in members))
    members[0].env = arms(0, 0)
    assert group.learn(3).returns.tolist() == [[0] * 3, [1] * 3]
    with pytest.raises(ValueError, match="Action spaces do not match"):
        members[0].env = arms(0, 0, 0)


def test_an_experiment_changes_a_models_bandit_and_knows_which_arms_it_pulled():
    change = {"episode": 10, "env_kwargs": {"probabilities": [1, 0]}}
    condition = {"agent": "sb3-a2c", "params": SMALL, "schedule": [change]}
    bandit = {"env": "BernoulliBandit-v0", "env_kwargs": {"probabilities": [0, 1]}}
    spec = bandit | {"episodes": 20, "runs": 2, "conditions": {"c": condition}}
    found = srl.run(spec, workers=1)["c"]
    assert 0 < found["arm_mean"].mean() < 1
    np.testing.assert_array_equal(found["arm_mean"], found["episode_return"])


@pytest.mark.parametrize(
    ("agent", "params", "message"),
    [
        ("sb3-pop", {}, "Did you mean 'sb3-ppo'"),
        ("sb3-ppo", {"learning_rat": 0.1}, "Did you mean 'learning_rate'"),
        ("sb3-ppo", {"learning_rate": "fast"}, "learning_rate must be a number"),
        ("sb3-ppo", {"learning_rate": -1}, "learning_rate must be"),
        ("sb3-ppo", {"batch_size": 1}, "cannot make this PPO: `batch_size` must be greater"),
        ("sb3-a2c", {"gamma": 1.5}, "gamma must be a finite number from 0 to 1"),
        ("sb3-a2c", {"n_steps": 2.5}, "n_steps must be a whole number"),
        ("sb3-a2c", {"use_rms_prop": "no"}, "use_rms_prop must be true or false"),
        ("sb3-a2c", {"policy": "Mlp"}, "Unknown policy 'Mlp'"),
        ("sb3-a2c", {"policy_kwargs": {"layers": 2}}, "cannot make this A2C.*layers"),
        ("sb3-a2c", {"policy_kwargs": [64]}, "cannot make this A2C"),
        ("sb3-dqn", {"exploration_fraction": 0}, "exploration_fraction must be above 0"),
        ("sb3-ppo", {"clip_range": {"from": 0.2, "to": 0}}, "has the keys start and end"),
        ("sb3-ppo", {"learning_rate": {"start": 1, "end": -1}}, "The end of learning_rate"),
        ("sb3-ppo", {"normalize": "yes"}, "normalize must be true or false"),
        ("sb3-dqn", {"total_timesteps": 0}, "total_timesteps must be"),
    ],
)
def test_a_bad_setting_is_named_before_any_work(agent, params, message):
    with pytest.raises(ValueError, match=message):
        srl.run(experiment(deep={"agent": agent, "params": params}))


class Steering(gym.Env):
    observation_space = gym.spaces.Discrete(1)

    def __init__(self, action_space):
        self.action_space, self.seen = action_space, set()

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        assert action in self.action_space
        self.seen.update(action.ravel().tolist())
        return 0, 0.0, True, False, {}


@pytest.mark.parametrize(("sizes", "starts"), [([3], [-1]), ([[2], [2]], [[-1], [0]])])
def test_actions_that_start_anywhere_are_all_played(sizes, starts):
    env = Steering(gym.spaces.MultiDiscrete(sizes, start=starts))
    srl.Group([AGENTS["sb3-ppo"](env, seed=0)]).learn(30)
    assert env.seen == {-1, 0, 1}


def test_unseeded_models_differ_and_follow_numpys_seed():
    def weights():
        return AGENTS["sb3-ppo"](gym.make("CartPole-v1"), **SMALL).policy.parameters_to_vector()

    np.random.seed(0)
    first, second = weights(), weights()
    np.random.seed(0)
    assert np.array_equal(first, weights())
    assert not np.array_equal(first, second)


def test_sb3_logs_every_episode_once_also_those_that_the_group_cuts():
    member = AGENTS["sb3-a2c"](gym.make("SuboptimaWorld-v0", size=5), seed=0, **SMALL)
    history = srl.Group([member]).learn(30, max_episode_steps=6)
    assert {True, False} == set(history.returns[0] == 0)
    assert [each["r"] for each in member.ep_info_buffer] == history.returns[0].tolist()
    assert [each["l"] for each in member.ep_info_buffer] == history.lengths[0].tolist()


def test_a_schedule_falls_in_a_straight_line():
    falling = {"start": 0.2, "end": 0.1}
    model = AGENTS["sb3-ppo"](gym.make("CartPole-v1"), learning_rate=falling, clip_range=falling)
    for schedule in (model.lr_schedule, model.clip_range):
        assert [schedule(left) for left in (1, 0.5, 0)] == pytest.approx([0.2, 0.15, 0.1])


def test_a_normalized_member_learns_as_sb3_does_and_reports_raw_returns():
    settings = {"n_steps": 16, "gamma": 0.9, "seed": 0}
    member = AGENTS["sb3-a2c"](gym.make("CartPole-v1"), normalize=True, **settings)
    history = srl.Group([member]).learn(5)
    assert history.returns.tolist() == history.lengths.tolist()
    env = VecNormalize(make_vec_env("CartPole-v1"), gamma=0.9)
    alone = stable_baselines3.A2C("MlpPolicy", env, device="cpu", **settings)
    alone.set_logger(Logger(None, []))
    alone.learn(10_000, StopTrainingOnMaxEpisodes(5))
    assert np.array_equal(*(each.policy.parameters_to_vector() for each in (member, alone)))


@pytest.mark.parametrize("name", ["sb3-ppo", "sb3-dqn"])
@pytest.mark.parametrize(
    "env_id", ["CartPole-v1", "MountainCar-v0", "Acrobot-v1", "LunarLander-v3"]
)
def test_tuned_settings_are_plain_values_that_the_agent_takes(name, env_id):
    settings = tuned_settings(name, env_id)
    assert settings == json.loads(json.dumps(settings))
    assert AGENTS[name](gym.make("CartPole-v1"), **settings).gamma == settings.pop("gamma")
    assert "gamma" in tuned_settings(name, env_id)
    assert tuned_settings(name, "Taxi-v4") == tuned_settings("sb3-a2c", env_id) == {}


def test_dqn_on_continuous_actions_is_refused():
    with pytest.raises(ValueError, match=r"cannot make this DQN.*action spaces"):
        AGENTS["sb3-dqn"](gym.make("Pendulum-v1"))


def test_without_the_extra_the_error_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "stable_baselines3", None)
    with pytest.raises(ImportError, match=r'pip install "\.\[sb3\]"'):
        srl.run(experiment(deep={"agent": "sb3-ppo"}))
    with pytest.raises(ImportError, match=r'pip install "\.\[sb3\]"'):
        from satisficing_rl.sb3 import make_vec_env  # noqa: F401


def test_naming_the_agents_does_not_load_torch():
    script = "import sys, satisficing_rl.sb3; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
