"""Our agents on other people's environments."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.envs.toy_text import FrozenLakeEnv
from gymnasium.wrappers import TransformObservation, TransformReward
from scipy import stats

import satisficing_rl as srl
from satisficing_rl.play.training import packed


class Guess(gym.Env):
    """Pays 1 for the action that goes with the observation. It reuses its observation array."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space = observation_space, action_space

    def answer(self, observation):
        self.action_space.seed(int(abs(np.sum(observation))))
        return self.action_space.sample()

    def reset(self, *, seed=None, options=None):
        self.observation_space.seed(seed)
        self.observation = self.observation_space.sample()
        return self.observation, {}

    def step(self, action):
        assert action in self.action_space
        reward = float(np.array_equal(action, self.answer(self.observation)))
        if isinstance(self.observation, np.ndarray):
            self.observation[...] = self.observation_space.start
        return self.observation, reward, True, False, {}


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (spaces.Discrete(3, start=-7), spaces.Discrete(4, start=10)),
        (spaces.MultiDiscrete([2, 3], start=[5, -1]), spaces.MultiDiscrete([2, 2])),
        (spaces.MultiDiscrete([[2, 1], [1, 3]]), spaces.Discrete(4)),
        (spaces.Tuple([spaces.Discrete(2), spaces.Discrete(3, start=1)]), spaces.Discrete(4)),
    ],
)
def test_every_discrete_space_is_learned(observations, actions):
    env = Guess(observations, actions)
    agent = srl.RS(env, aspiration=0.5, sample_means=True, seed=0)
    assert agent.learn(200).returns[-50:].all()
    batch = gym.vector.utils.batch_space(observations, 5)
    batch.seed(0)
    sample = batch.sample()
    expected = [env.answer(each) for each in gym.vector.utils.iterate(batch, sample)]
    np.testing.assert_array_equal(agent.predict(sample, deterministic=True)[0], expected)


@pytest.mark.parametrize(
    ("env_id", "message"),
    [
        ("CartPole-v1", "discrete observation space.*BinObservations"),
        (None, "must be an environment"),
    ],
)
def test_what_is_not_discrete_is_refused(env_id, message):
    with pytest.raises(TypeError, match=message):
        srl.GRC(gym.make(env_id) if env_id else None)


@pytest.mark.parametrize(
    ("observations", "actions", "message"),
    [
        (spaces.Discrete(2), spaces.Box(0, 1), "discrete action space"),
        (spaces.Discrete(10**12), spaces.Discrete(2), "too large"),
        (spaces.Box(0, 255, (84, 84), np.uint8), spaces.Discrete(2), "images"),
        (spaces.Discrete(2), spaces.Discrete(10**6), "number of actions"),
    ],
)
def test_spaces_past_the_limits_are_refused_at_once(observations, actions, message):
    with pytest.raises((TypeError, ValueError), match=message):
        srl.GRC(Guess(observations, actions))


@pytest.mark.parametrize("arms", [1, 300])
def test_any_number_of_actions(arms):
    env = gym.make("BernoulliBandit-v0", probabilities=[0.0] * (arms - 1) + [1.0])
    assert srl.RS(env, aspiration=0.5, sample_means=True, seed=0).learn(400).returns[300:].all()


def test_cliff_walking_and_taxi_are_solved_compiled():
    cliff = srl.QLearning(gym.make("CliffWalking-v1"), epsilon=0, gamma=1, alpha=0.5, seed=0)
    taxi = srl.QLearning(gym.make("Taxi-v4"), epsilon=0, gamma=1, alpha=0.5, seed=0)
    assert packed(srl.Group([cliff])._roster, None)
    assert packed(srl.Group([taxi])._roster, None)
    assert cliff.learn(500).returns[-1] == -13
    assert taxi.learn(30_000).returns[-10_000:].mean() == pytest.approx(7.93, abs=0.12)


def test_blackjack_learns_to_stick_on_twenty():
    agent = srl.QLearning(gym.make("Blackjack-v1"), epsilon=0.5, seed=0)
    agent.learn(3000)
    assert agent.predict((20, 10, 0), deterministic=True)[0] == 0


@pytest.mark.parametrize("env_id", ["FrozenLake-v1", "CliffWalkingSlippery-v1"])
def test_compiled_and_stepped_runs_agree_statistically(env_id):
    def samples(env, seeds):
        runs = [srl.QLearning(env, seed=seed).learn(30, max_episode_steps=40) for seed in seeds]
        return [(run.returns.mean(), run.lengths.mean()) for run in runs]

    env = gym.make(env_id)
    assert packed(srl.Group([srl.QLearning(env)])._roster, None)
    compiled, stepped = samples(env, range(100, 1100)), samples(gym.Wrapper(env), range(100))
    difference = np.mean(compiled, 0) - np.mean(stepped, 0)
    assert (abs(difference) <= 4 * np.hypot(stats.sem(compiled), stats.sem(stepped))).all()


def test_a_reward_wrapper_is_not_bypassed():
    env = TransformReward(gym.make("SuboptimaWorld-v0"), lambda reward: -reward)
    assert (srl.GRC(env, seed=0).learn(5).returns <= 0).all()


def test_an_observation_wrapper_is_not_bypassed():
    env = gym.make("SuboptimaWorld-v0")
    agent = srl.GRC(TransformObservation(env, lambda _: 7, env.observation_space), seed=0)
    agent.learn(2)
    assert np.flatnonzero(agent.tau_curr.sum(axis=1)).tolist() == [7]


def test_a_subclass_with_its_own_step_is_not_bypassed():
    class Generous(FrozenLakeEnv):
        def step(self, action):
            return self.s, 42.0, True, False, {}

    assert srl.GRC(Generous()).learn(2).returns.tolist() == [42, 42]


def test_fickle_taxi_is_stepped():
    assert (
        packed(srl.Group([srl.QLearning(gym.make("Taxi-v4", fickle_passenger=True))])._roster, None)
        is None
    )


def test_an_agent_with_its_own_act_is_not_bypassed():
    class Upward(srl.GRC):
        def act(self, observation):
            return 0

    assert Upward(gym.make("SuboptimaWorld-v0")).learn(1).lengths[0] == 1000


def test_a_long_episode_gives_its_true_return():
    class Year(gym.Wrapper):
        def step(self, action):
            self.days = getattr(self, "days", 0) + 1
            return 0, float(self.days == 15_000), self.days == 15_000, False, {}

    agent = srl.QLearning(Year(gym.make("CliffWalking-v1")))
    assert agent.learn(1).returns.tolist() == [1]


@pytest.mark.parametrize("wrap", [gym.Wrapper, lambda env: env], ids=["stepped", "compiled"])
def test_an_environment_without_a_time_limit_cannot_hang_learn(wrap, monkeypatch):
    monkeypatch.setattr("satisficing_rl.envs.reader.LONGEST_UNLIMITED", 100)
    agent = srl.QLearning(wrap(gym.make("CliffWalking-v1")), epsilon=0, alpha=0)
    agent.q[:, 0] = 1  # Up, for ever.
    for play in (lambda: agent.learn(1), lambda: srl.evaluate(agent)):
        with pytest.raises(ValueError, match=r"over 100,000 steps.*max_episode_steps"):
            play()
    assert agent.learn(1, max_episode_steps=101).lengths[0] == 101
    assert srl.evaluate(agent, episodes=1, max_episode_steps=50) == -50
