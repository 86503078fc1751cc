import gymnasium as gym
import numpy as np
import pytest
import torch
from stable_baselines3 import A2C, DQN, PPO, SAC, TD3
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import SubprocVecEnv, VecNormalize

import satisficing_rl as srl
from satisficing_rl.experiments.compare import comparison
from satisficing_rl.sb3 import AGENTS, StopWhenSatisfied, make_vec_env, tuned_settings

REPLAY = {"train_freq": 10, "batch_size": 8, "buffer_size": 1000}
IN_PROCESSES = {"vec_env_cls": SubprocVecEnv, "vec_env_kwargs": {"start_method": "fork"}}
CORRIDOR = {"desc": ["5 S . . . . . 9"], "max_episode_steps": 30}


class Line(gym.Env):
    """Five steps that pay 1 each, or one that pays 1 or at times −10. It counts its steps."""

    observation_space, steps = gym.spaces.Box(0, 5, (1,)), 0

    def __init__(self, actions=None, crashes=False):
        self.action_space, self.crashes = actions or gym.spaces.Discrete(2), crashes

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.at = 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.at, self.steps = self.at + 1, self.steps + 1
        reward = -10 if self.crashes and self.np_random.random() < 0.1 else 1
        return np.full(1, self.at, np.float32), reward, self.crashes or self.at == 5, False, {}


def small():
    return {"policy_kwargs": {"net_arch": [8]}, "seed": 0, "device": "cpu"}


def weights(model):
    return torch.nn.utils.parameters_to_vector(model.policy.parameters()).tolist()


@pytest.mark.slow
def test_ppo_in_many_copies_leaves_the_lesser_goal_and_its_best_can_be_saved(tmp_path):
    copies = VecNormalize(make_vec_env("GridWorld-v0", 8, **CORRIDOR), norm_obs=False)
    model = PPO("MlpPolicy", copies, 0.03, n_steps=16, batch_size=128, n_epochs=3, **small())
    agent = srl.Aspiring(model, 8.9, patience=1000)
    history = agent.learn(steps=20_000, until_satisfied=True)
    env = gym.make("GridWorld-v0", **CORRIDOR)
    assert srl.evaluate(model, env, 1) == 5
    assert (agent.satisfied, srl.evaluate(agent, episodes=1)) == (True, 9)
    assert set(history.returns) <= {0, 5, 9}
    agent.best.save(tmp_path / "best")
    assert srl.evaluate(PPO.load(tmp_path / "best"), env, 1) == 9
    with pytest.raises(TypeError, match=r"PPO cannot be saved.*`best`"):
        agent.save(tmp_path / "agent.npz")


def test_a_model_that_has_not_stalled_has_the_weights_that_it_would_have_alone():
    def make():
        return A2C("MlpPolicy", VecNormalize(make_vec_env("CartPole-v1", 3)), **small())

    srl.Aspiring(wrapped := make(), 475).learn(steps=300)
    alone = make().learn((wrapped.num_timesteps - 1) // 15 * 15)
    assert weights(wrapped) == weights(alone)


@pytest.mark.slow
@pytest.mark.parametrize("kind", [A2C, DQN, SAC, TD3])
def test_every_step_counts_through_fresh_starts_and_the_best_stays_as_it_was(kind):
    settings, where = ({}, IN_PROCESSES) if kind is A2C else (REPLAY, {})
    actions = gym.spaces.Box(-1, 1, (1,)) if kind in (SAC, TD3) else None
    copies = VecNormalize(make_vec_env(lambda: Line(actions), 3, **where))
    agent = srl.Aspiring(model := kind("MlpPolicy", copies, **settings, **small()), 6, patience=50)
    lengths = [*agent.learn(10).lengths]
    best, before = agent.best, weights(agent.best)
    mean = best.get_vec_normalize_env().obs_rms.mean.copy()
    learners = set()
    history = agent.learn(steps=400, callback=lambda _: learners.add(agent.learner))
    assert len(learners - {model}) >= 1
    assert (history.returns == history.lengths).all()
    under_way = sum(copies.get_attr("steps")) - sum(lengths) - history.lengths.sum()
    assert 0 <= under_way <= 2 * 5
    evaluate_policy(best, best.get_env(), 3)
    assert (weights(best), best.get_vec_normalize_env().obs_rms.mean) == (before, mean)
    copies.close()


def test_proof_is_played_in_all_copies_and_counts_only_whole_episodes():
    copies = VecNormalize(make_vec_env(Line, 4))
    agent = srl.Aspiring(A2C("MlpPolicy", copies, **small()), 5)
    history = agent.learn(1000, until_satisfied=True)
    steps = copies.get_attr("steps")
    assert (agent.satisfied, agent.record, set(history.returns)) == (True, 5, {5})
    assert min(steps) >= 5 * 82 // 4
    assert sum(steps) - 3 * 5 <= history.lengths.sum() <= sum(steps)


def test_the_callback_stops_on_proof_and_keeps_the_model():
    callback = StopWhenSatisfied(env := Line(), 5, eval_freq=10)
    model = A2C("MlpPolicy", Line(), **small()).learn(1000, callback)
    assert (model.num_timesteps, callback.satisfied) == (10, True)
    assert env.steps == 5 * (5 + 82)  # 0.95⁸² is the first power under 0.6 × 0.05 / 2.
    assert weights(callback.best) == weights(model)
    with pytest.raises(ValueError, match="eval_env is one that the model learns in"):
        model.learn(10, StopWhenSatisfied(model.env, 5))


def test_the_callback_does_not_stop_on_luck():
    (env := Line(crashes=True)).reset(seed=0)
    callback = StopWhenSatisfied(env, 0.9, eval_freq=1)
    assert A2C("MlpPolicy", Line(), **small()).learn(50, callback).num_timesteps == 50
    assert not callback.satisfied


@pytest.mark.slow
def test_an_experiment_names_it_and_sweeps_the_parameters_of_both():
    params = {"policy_kwargs": {"net_arch": [8]}, "normalize": True}
    deep = {"agent": "aspiring-sb3-a2c", "params": params, "size": 2, "exchange": "record"}
    sweep = {"params.aspiration": [1, 1000], "params.alpha": [0.5]}
    table = {"agent": "aspiring-q-learning", "bins": 3, "sweep": sweep}
    shared = {"env": "CartPole-v1", "episodes": 8, "runs": 1, "record": ["searching"]}
    results = srl.run(shared | {"conditions": {"deep": deep, "table": table}}, workers=1)
    assert results["deep"]["searching"].all()
    assert results["table"]["searching"].isel(episode=-1).to_numpy().ravel().tolist() == [0, 1]


@pytest.mark.parametrize(
    ("env_id", "rate"), [("Pendulum-v1", 1e-3), ("MountainCarContinuous-v0", 3e-4)]
)
def test_sac_takes_the_zoos_settings(env_id, rate):
    member = AGENTS["sb3-sac"](gym.make(env_id), **tuned_settings("sb3-sac", env_id))
    assert (member.use_sde, member.learning_rate) == (rate < 0.001, rate)


def test_a_comparison_gives_it_the_target_and_its_learners_settings():
    names = ["aspiring-sb3-sac", "aspiring-q-learning"]
    deep, table = comparison("Pendulum-v1", agents=names, target=-200)["conditions"].values()
    assert (deep["params"]["aspiration"], deep["params"]["learning_rate"]) == (-200, 0.001)
    assert "action_bins" not in deep
    assert (table["size"], table["params"]["aspiration"], "bins" in table) == (1, -200, True)
