"""An evaluation measures the task and the policy that training does, and Ctrl-C loses nothing."""

import signal
import threading

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Discrete
from gymnasium.wrappers import TransformObservation
from stable_baselines3 import A2C
from stable_baselines3.common.evaluation import evaluate_policy
from stable_baselines3.common.vec_env import DummyVecEnv, VecFrameStack, VecMonitor, VecNormalize

import satisficing_rl as srl


class Walk(gym.Env):
    """Six cells. Action 1 advances in cells 0 to 2, and action 0 in the rest. The end pays 1."""

    observation_space, action_space = Discrete(6), Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cell = self.time = 0
        return 0, {}

    def step(self, action):
        self.cell, self.time = (
            max(self.cell + 2 * (action == (self.cell < 3)) - 1, 0),
            self.time + 1,
        )
        return self.cell, float(self.cell == 5), self.cell == 5, self.time == 30, {}


class Testbed(Walk):
    """Pays 1 for the one of four arms that was drawn when it was seeded."""

    __test__, action_space = False, Discrete(4)

    def reset(self, *, seed=None, options=None):
        start = super().reset(seed=seed)
        self.best = self.best if seed is None else self.np_random.integers(4)
        return start

    def step(self, action):
        return 0, float(action == self.best), True, False, {}


def test_a_wrappers_lambda_reads_the_copy():
    base = Walk()
    agent = srl.QLearning(TransformObservation(base, lambda _: base.cell, Discrete(6)), seed=0)
    assert agent.learn(400, evaluate_every=400).evaluations.tolist() == [1]
    cell = base.cell
    assert srl.evaluate(agent, episodes=2) == 1
    assert srl.certify(agent, agent.env, 1).met
    assert base.cell == cell


@pytest.mark.parametrize("seed", range(4))
def test_a_loaded_group_is_evaluated_in_the_layout_that_it_learnt(seed, tmp_path):
    env = Testbed()
    group = srl.Group([srl.QLearning(env, epsilon=0.5, seed=seed + at) for at in (0, 9)])
    group.learn(80)
    group.save(tmp_path / "group.npz")
    for each in (group, srl.load(tmp_path / "group.npz", Testbed())):
        assert srl.evaluate(each, episodes=1, seed=seed) == 1


@pytest.mark.parametrize("is_late", [False, True])
def test_what_cannot_be_copied_is_refused_before_learning_and_the_advice_works(is_late):
    class Locked(Walk):
        def __init__(self):
            self.lock = None if is_late else threading.Lock()

        def reset(self, **settings):
            self.lock = threading.Lock()
            return super().reset(**settings)

    agent, scores = srl.QLearning(Locked(), seed=0), []
    with pytest.raises(TypeError, match=r"Cannot copy.*srl.evaluate\(agent, another_env\)"):
        agent.learn(400, evaluate_every=200)
    assert agent.episodes == 0
    agent.learn(
        400, callback=lambda _: scores.append(srl.evaluate(agent, Locked(), 1)), callback_every=400
    )
    assert scores == [1]


def test_a_model_gets_its_masks_and_its_recurrent_state():
    class Masked(Walk):
        def action_masks(self):
            return np.arange(2) == (self.cell < 3)

    class Maskable:
        def predict(self, observation, deterministic, action_masks=None):
            return np.argmax(action_masks), None

    class Counting:
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            steps = 0 if episode_start[0] else state
            return int(steps < 3), steps + 1

    assert srl.evaluate(Maskable(), Masked(), 2) == srl.evaluate(Counting(), Walk(), 2) == 1


@pytest.mark.slow
def test_a_model_is_evaluated_through_its_wrappers_as_by_its_own_tools(tmp_path):
    def fixed_start():
        env = gym.make("CartPole-v1")
        env.reset = lambda _reset=env.reset, **_: _reset(options={"low": 0.03, "high": 0.03})
        return env

    plain = VecMonitor(DummyVecEnv([fixed_start]), str(tmp_path))
    copies = VecFrameStack(normalised := VecNormalize(plain), 4)
    for seed in range(3):
        model = A2C("MlpPolicy", copies, seed=seed, device="cpu")
        normalised.training = True
        score = srl.Group([model]).learn(3, evaluate_every=3).evaluations.item()
        count = normalised.obs_rms.count
        ours = [srl.evaluate(model, env, 1) for env in (None, fixed_start(), copies)]
        assert normalised.obs_rms.count == count
        normalised.training = False
        assert {score, *ours} == {evaluate_policy(model, copies, 1)[0]}


class Interrupted(gym.Wrapper):
    def __init__(self, interrupt):
        super().__init__(gym.make("SuboptimaWorld-v0", slip=0.1))
        self.interrupt, self.resets = interrupt, 0

    def reset(self, **settings):
        self.resets += 1
        if self.resets == 4 * 5 + 3:
            self.interrupt()
        return super().reset(**settings)


def four_in(env):
    return srl.Group([srl.GRC(env, seed=seed) for seed in range(4)], srl.ShareRecord())


def press():
    signal.raise_signal(signal.SIGINT)


@pytest.fixture
def ctrl_c():
    """A process that was started in the background ignores Ctrl-C."""
    yield
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


@pytest.mark.parametrize("interrupt", [press, lambda: signal.default_int_handler(2, None)])
def test_after_ctrl_c_the_history_is_kept_and_the_group_goes_on_exactly(interrupt, ctrl_c):
    group, whole = four_in(Interrupted(interrupt)), four_in(Interrupted(list)).learn(10).returns
    with pytest.raises(KeyboardInterrupt):
        group.learn(100)
    assert [member.episodes for member in group.members] == [6] * 4
    np.testing.assert_array_equal(group.interrupted_history.returns, whole[:, :6])
    np.testing.assert_array_equal(group.learn(4).returns, whole[:, 6:])


def test_a_second_ctrl_c_acts_at_once(ctrl_c):
    group = four_in(Interrupted(lambda: (press(), press())))
    with pytest.raises(KeyboardInterrupt):
        group.learn(100)
    assert group.interrupted_history.returns.shape == (4, 5)


def test_ctrl_c_in_compiled_play_keeps_every_episode(ctrl_c):
    group = four_in("SuboptimaWorld-v0")
    group.learn(1)
    threading.Timer(0.05, press).start()
    with pytest.raises(KeyboardInterrupt):
        group.learn(10**7)
    played = group.interrupted_history.returns.shape[1]
    assert [member.episodes for member in group.members] == [1 + played] * 4
