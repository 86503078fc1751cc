import threading
from collections import defaultdict

import gymnasium as gym
import numpy as np
import pytest

import satisficing_rl as srl


def corridor(**options):
    """A goal of 5 beside the start, and one of 9 that is eight steps away."""
    return gym.make("GridWorld-v0", desc=["5 S . . . . . . . 9"], max_episode_steps=40, **options)


class Arms(gym.Env):
    """One step, which pays what the arm's function draws. It counts its steps."""

    observation_space, steps = gym.spaces.Discrete(1), 0

    def __init__(self, *arms):
        self.arms, self.action_space = list(arms), gym.spaces.Discrete(len(arms))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        self.steps, arm = self.steps + 1, self.arms[action]
        return 0, arm(self.np_random) if callable(arm) else arm, True, False, {}


class PlainQ:
    def __init__(self, env):
        self.env, self.random = env, np.random.default_rng(0)
        self.q = defaultdict(lambda: np.zeros(env.action_space.n))

    def act(self, state):
        return (self.q[state] + 1e-6 * self.random.random(len(self.q[state]))).argmax()

    def observe(self, state, action, reward, after, terminated, truncated):
        target = reward + 0.95 * self.q[after].max() * (not terminated)
        self.q[state][action] += 0.5 * (target - self.q[state][action])

    def predict(self, state, deterministic=True):
        return self.q[state].argmax(), None


def q_learning(env):
    return srl.QLearning(env, alpha=0.5, seed=0)


@pytest.mark.slow
@pytest.mark.parametrize("make", [q_learning, PlainQ])
def test_a_learner_that_stalls_at_the_lesser_goal_finds_the_greater_and_stops(make):
    srl.Group([alone := make(corridor())], seed=0).learn(steps=3000)
    assert srl.evaluate(alone, episodes=1) == 5

    agent = srl.Aspiring(make(corridor()), 8.9, patience=500, seed=0)
    history = agent.learn(steps=20_000, until_satisfied=True, record=["satisfied", "searching"])
    assert (agent.satisfied, agent.searching, agent.record) == (True, False, 9)
    assert set(history.returns) <= {0, 5, 9}  # No bonus shows.
    assert history["satisfied"].sum() == 1
    assert history["searching"][0] == 1
    assert type(agent.best) is type(alone)
    assert srl.evaluate(agent) == srl.evaluate(agent.best) == 9

    values = np.array(agent.learner.q[1])
    assert (agent.learn(20).returns == 9).all()
    assert (agent.learner.q[1] == values).all()


def test_a_learner_that_makes_progress_learns_exactly_as_it_would_alone():
    wrapped, alone = (q_learning(gym.Wrapper(corridor(slip=0.3))) for _ in range(2))
    history = srl.Aspiring(wrapped, 100, patience=10_000).learn(steps=5000)
    assert wrapped.episodes < len(history.returns)
    alone.learn(wrapped.episodes)
    assert (wrapped.q == alone.q).all()


def test_every_step_is_counted_and_an_aspiration_out_of_reach_keeps_the_best():
    agent = srl.Aspiring(q_learning(env := Arms(1, 3, 2)), 100, patience=200)
    assert agent.learn(steps=3000).lengths.sum() == env.steps == 3000
    assert (agent.satisfied, agent.searching, agent.record) == (False, True, 3)
    assert agent.predict(0) == (1, None)


def test_it_trains_again_when_returns_drop():
    agent = srl.Aspiring(q_learning(env := Arms(2, 0)), 1.5, patience=200)
    agent.learn(1000)
    assert agent.satisfied
    env.arms.reverse()
    agent.learn(10)
    assert (agent.satisfied, agent.searching, agent.record) == (False, True, None)
    agent.learn(2000, until_satisfied=True)
    assert (agent.satisfied, agent.predict(0)[0]) == (True, 1)


@pytest.mark.slow
def test_a_rare_crash_is_not_taken_for_good_enough():
    def crash(random):
        return -10 if random.random() < 0.1 else 1

    for seed in range(5):
        agent = srl.Aspiring(srl.QLearning(Arms(crash, -1), seed=seed), 0.9, patience=100)
        history = agent.learn(1000, record=["satisfied", "record"])
        assert not history["satisfied"].any()
        assert not (history["record"] > -0.1).any()


@pytest.mark.slow
def test_a_group_that_is_told_nothing_ends_at_the_best_that_any_has_proven():
    members = [
        srl.Aspiring(srl.QLearning(corridor(), alpha=0.5, seed=n), patience=2000) for n in (0, 1)
    ]
    srl.Group(members, srl.ShareRecord()).learn(steps=15_000)
    assert [(each.aspiration, each.record, srl.evaluate(each)) for each in members] == [
        (9, 9, 9)
    ] * 2
    assert sorted(each.searching for each in members) == [False, True]


def test_a_learner_that_will_not_do_is_refused_before_training(tmp_path):
    locked = PlainQ(corridor())
    locked.lock = threading.Lock()
    with pytest.raises(TypeError, match="PlainQ cannot be copied"):
        srl.Aspiring(locked, 1)
    with pytest.raises(TypeError, match="needs a method predict"):
        srl.Aspiring(type("Blind", (), {"act": 0, "observe": 0})(), 1, env=corridor())
    with pytest.raises(ValueError, match="aspiration must be a finite number"):
        srl.Aspiring(PlainQ(corridor()), np.nan)
    with pytest.raises(TypeError, match=r"PlainQ cannot be saved.*`best`"):
        srl.Aspiring(PlainQ(corridor()), 1).save(tmp_path / "agent.npz")


@pytest.mark.parametrize("episodes", [0, 150, 1500])
def test_a_saved_agent_goes_on_as_if_it_had_never_stopped(episodes, tmp_path):
    def make():
        return Arms(lambda random: random.normal(1), lambda random: random.normal(2))

    agent = srl.Aspiring(q_learning(make()), 1.5, patience=500)
    agent.learn(episodes)
    agent.save(tmp_path / "agent.npz")
    loaded = srl.load(tmp_path / "agent.npz", make())
    assert (loaded.learn(100).returns == agent.learn(100).returns).all()
    assert (loaded.record, loaded.satisfied) == (agent.record, agent.satisfied)


def test_a_group_that_is_saved_in_a_search_goes_on_with_it(tmp_path):
    group = srl.Group([srl.Aspiring(learner := q_learning(corridor()), 8.9, patience=100)])
    group.learn(steps=5000, callback=lambda _: group.members[0].learner is learner)
    group.save(tmp_path / "group.npz")
    (agent,) = srl.load(tmp_path / "group.npz", corridor()).members
    assert srl.evaluate(agent, episodes=1) == 5
    agent.patience = 500
    agent.learn(steps=20_000, until_satisfied=True)
    assert agent.record == 9


def test_a_greedy_policy_that_loops_for_ever_does_not_end_learning():
    agent = srl.Aspiring(q_learning("CliffWalking-v1"), -13, patience=2000)
    agent.learn(steps=50_000, until_satisfied=True)
    assert agent.record == -13


def test_a_holder_does_not_take_tiny_gains_on_its_own_record_for_progress():
    env = Arms(0, lambda _: 1 + 1e-6 * env.steps)
    learner = srl.QLearning(env, initial_value=2, epsilon=0, seed=0)
    agent = srl.Aspiring(learner, 1, patience=200)
    agent.holds_record = 1
    agent.learn(400)
    assert agent.learner is not learner
