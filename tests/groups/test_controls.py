"""Budgets, callbacks, evaluation, the progress bar and what `learn` records."""

import copy
import random

import gymnasium as gym
import numpy as np
import pytest

import satisficing_rl as srl
from satisficing_rl.engine import ExchangeRule, Parameter, kernel
from satisficing_rl.play import batch, training
from satisficing_rl.play.training import packed

NOISY = {"slip": 0.1, "reward_noise": 0.5}
both_paths = pytest.mark.parametrize(
    "wrap", [lambda env: env, gym.Wrapper], ids=["compiled", "stepped"]
)


def world(wrap=lambda env: env, **settings):
    return wrap(gym.make("SuboptimaWorld-v0", **settings))


def group_in(env, size=3, **settings):
    return srl.Group([srl.GRC(env, seed=seed) for seed in range(size)], srl.ShareRecord(**settings))


@both_paths
def test_a_budget_of_steps_finishes_the_episode_that_spends_it(wrap):
    by_steps = srl.GRC(world(wrap, **NOISY), aspiration=7, seed=0).learn(steps=3000)
    assert by_steps.lengths[:-1].sum() < 3000 <= by_steps.lengths.sum()
    assert len(by_steps.lengths) > 64  # So the log has had to grow.
    by_episodes = srl.GRC(world(wrap, **NOISY), aspiration=7, seed=0).learn(len(by_steps.lengths))
    np.testing.assert_array_equal(by_steps.returns, by_episodes.returns)


@both_paths
def test_a_groups_budget_is_for_each_member(wrap):
    lengths = group_in(world(wrap)).learn(steps=2000).lengths
    assert lengths[:, :-1].sum(axis=1).min() < 2000 <= lengths.sum(axis=1).min()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "either episodes or steps.*neither"),
        ({"episodes": 1, "steps": 1}, "either episodes or steps.*both"),
        ({"steps": -1}, "steps must be"),
        ({"episodes": 1, "evaluate_every": 0}, "evaluate_every must be"),
        ({"episodes": 1, "callback": "print"}, "callback must be a function"),
        ({"episodes": 1, "reset_options": 7}, "reset_options must be a dict"),
    ],
)
def test_bad_controls_are_named(settings, message):
    with pytest.raises((TypeError, ValueError), match=message):
        srl.GRC(world()).learn(**settings)


@both_paths
def test_watching_changes_no_result(wrap, monkeypatch, capsys):
    monkeypatch.setattr(training, "DELAY_SECONDS", -1)
    plain, watched, seen = group_in(world(wrap, **NOISY)), group_in(world(wrap, **NOISY)), []

    def callback(history):
        seen.append((history.returns.shape, watched.members[0].episodes))
        srl.evaluate(watched.members[0], watched.members[0].env, episodes=1)

    controls = {"callback": callback, "callback_every": 7, "evaluate_every": 10, "progress": True}
    history = watched.learn(30, evaluate_episodes=2, **controls)
    np.testing.assert_array_equal(history.returns, plain.learn(30).returns)
    assert seen == [((3, episodes), episodes) for episodes in (7, 14, 21, 28)]
    assert (history.evaluations.shape, history.evaluated_at.tolist()) == ((3, 3), [10, 20, 30])
    assert "30/30 episodes" in capsys.readouterr().err


def test_no_bar_is_shown_off_a_terminal(monkeypatch, capsys):
    monkeypatch.setattr(training, "DELAY_SECONDS", -1)
    srl.GRC(world()).learn(3)
    assert capsys.readouterr().err == ""


@both_paths
def test_a_callback_can_stop_or_fail_and_the_agent_goes_on_exactly(wrap):
    agent, twin = (srl.GRC(world(wrap, **NOISY), aspiration=7, seed=0) for _ in range(2))
    assert len(agent.learn(100, callback=lambda history: len(history.returns) < 5).returns) == 5
    with pytest.raises(ZeroDivisionError):
        agent.learn(100, callback=lambda history: 1 / 0, callback_every=10)
    np.testing.assert_array_equal(agent.learn(10).returns, twin.learn(25).returns[15:])


@both_paths
def test_what_a_callback_changes_takes_effect(wrap):
    agent = srl.GRC(world(wrap), seed=0)

    def change(history):
        agent.aspiration, agent.env = 3.0, world(wrap, rewards=[20] * 8)

    history = agent.learn(4, callback=change, callback_every=2, record="aspiration")
    assert history["aspiration"].tolist() == [0, 0, 3, 3]
    assert (history.returns == 20).tolist() == [False, False, True, True]


def test_a_callback_cannot_change_who_is_in_the_group():
    group = group_in(world())
    with pytest.raises(RuntimeError, match="Return False"):
        group.learn(5, callback=lambda _: group.remove(0))


@both_paths
def test_evaluation_is_the_return_of_the_greedy_policy(wrap):
    agent = srl.QLearning(wrap(gym.make("CliffWalking-v1")), epsilon=1, alpha=0, seed=0)
    agent.q = srl.solve(gym.make("CliffWalking-v1", max_episode_steps=100), gamma=0.9).q
    history = agent.learn(2, evaluate_every=1, max_episode_steps=50)
    assert history.evaluations.tolist() == [-13, -13] == [srl.evaluate(agent)] * 2
    assert history.returns.max() < -13


@both_paths
def test_evaluation_agrees_with_the_solver_on_a_slippery_lake(wrap):
    lake = gym.make("FrozenLake-v1", max_episode_steps=1000)
    agent = srl.QLearning(lake)
    agent.q = srl.solve(lake, gamma=0.999).q
    assert srl.evaluate(agent, wrap(lake), episodes=400) == pytest.approx(14 / 17, abs=0.06)


class Plain:
    def __init__(self, env, seed=None):
        self.env, self.loss = env, None

    def act(self, observation):
        return random.randrange(4)

    def observe(self, *transition):
        self.loss = np.float32(0.5)


def test_a_plain_agent_records_its_numbers_and_needs_predict_to_be_evaluated():
    group = srl.Group([Plain(world()), srl.GRC(world())])
    np.testing.assert_array_equal(group.learn(2, record="loss")["loss"], [[0.5] * 2, [np.nan] * 2])
    with pytest.raises(TypeError, match="Plain cannot be evaluated"):
        group.learn(2, evaluate_every=1)


@both_paths
def test_visits_and_the_epsilon_in_force_are_recorded(wrap):
    searcher = srl.GRC(world(wrap), aspiration=8, seed=0)
    visits = searcher.learn(20, record="visits")["visits"]
    np.testing.assert_array_equal(visits, searcher.tau_curr.sum(axis=1))
    falling = srl.QLearning(world(wrap), epsilon=0.75, epsilon_decay_episodes=10)
    assert falling.learn(4, record="epsilon")["epsilon"].tolist() == [1, 0.9, 0.8, 0.75]
    assert srl.QLearning(world(wrap)).learn(1, record="epsilon")["epsilon"].tolist() == [0.1]


def test_a_group_stays_packed_and_its_tables_stay_live():
    group = group_in(world())
    q = group.members[0].q
    group.learn(1)
    first = packed(group._roster, None)
    group.members[0].alpha = 0
    before = q.copy()
    group.learn(5)
    assert packed(group._roster, None) is first
    assert before.any()
    np.testing.assert_array_equal(q, before)


def test_threads_give_the_bits_of_one(monkeypatch):
    one = group_in(world(**NOISY), size=21, loss=0.2)
    two, expected = copy.deepcopy(one), one.learn(steps=500, record="e_g")
    monkeypatch.setattr(batch, "MEMBERS_FOR_A_THREAD", 5)
    monkeypatch.setattr(batch.Batch, "threads", 3)
    history = two.learn(steps=500, record="e_g")
    np.testing.assert_array_equal(history.returns, expected.returns)
    np.testing.assert_array_equal(history["e_g"], expected["e_g"])


@pytest.mark.parametrize(
    "fields",
    [
        {"member_fields": {"total": 0.0}},
        {"member_fields": {"episodes": 0.0}},
        {"episodes": Parameter(5, dtype=int)},
    ],
)
def test_an_exchange_cannot_take_a_name_of_the_engine(fields):
    with pytest.raises(TypeError, match="engine uses"):
        type("Mine", (srl.Exchange,), {"rule": ExchangeRule(kernel(lambda *_: None)), **fields})


def test_a_groups_stream_is_never_a_members():
    members = [srl.GRC(world(), seed=seed) for seed in range(2)]
    first = srl.Group(members, seed=0)
    second = srl.Group([srl.GRC(world(), seed=5)], seed=1)
    second.add(members[1])
    for group in (first, second):
        assert group._roster.state["stream"].item() not in [
            each._values["stream"].item() for each in members
        ]
