import gymnasium as gym
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv

from satisficing_rl.envs.catalog import SuboptimaWorld
from satisficing_rl.envs.reader import table_of

both_kinds = pytest.mark.parametrize("name", ["SuboptimaWorld-v0", "FrozenLake-v1"])


@pytest.mark.parametrize(
    ("name", "kwargs", "limit"),
    [
        ("SuboptimaWorld-v0", {"slip": 0.1, "disable_env_checker": False}, 1000),
        ("BernoulliBandit-v0", {}, None),
        ("FrozenLake-v1", {}, 100),
        ("FrozenLake-v1", {"map_name": None, "max_episode_steps": 7}, 7),
        ("CliffWalking-v1", {}, None),
        ("CliffWalkingSlippery-v1", {}, None),
        ("Taxi-v4", {}, 200),
        ("Taxi-v4", {"is_rainy": True}, 200),
    ],
)
def test_the_table_holds_every_outcome_of_p(name, kwargs, limit):
    env = gym.make(name, **kwargs)
    world, found = table_of(env)
    assert found == limit
    assert table_of(env)[0] is world
    assert np.array_equal(world.start, env.unwrapped.initial_state_distrib)
    table = np.stack([world.probability, world.next_state, world.reward, world.terminated], -1)
    for state, row in env.unwrapped.P.items():
        for action, outcomes in row.items():
            assert [tuple(each) for each in table[state, action] if each[0]] == outcomes


@both_kinds
def test_the_tightest_of_nested_limits_counts(name):
    assert table_of(wrappers.TimeLimit(gym.make(name, max_episode_steps=5), 9))[1] == 5
    assert table_of(wrappers.TimeLimit(gym.make(name, max_episode_steps=9), 5))[1] == 5
    assert table_of(gym.make(name).unwrapped)[1] is None


class OwnLimit(wrappers.TimeLimit):
    pass


@both_kinds
@pytest.mark.parametrize(
    "wrap",
    [
        gym.Wrapper,
        wrappers.RecordEpisodeStatistics,
        wrappers.Autoreset,
        lambda env: wrappers.TransformReward(env, lambda reward: -reward),
        lambda env: wrappers.TransformObservation(env, lambda _: 0, env.observation_space),
        lambda env: wrappers.TimeLimit(wrappers.ClipReward(env, 0, 0.5), 10),
        lambda env: OwnLimit(env, 10),
    ],
)
def test_no_other_wrapper_is_bypassed(name, wrap):
    assert table_of(wrap(gym.make(name))) is None


@pytest.mark.parametrize("base", [SuboptimaWorld, FrozenLakeEnv])
def test_no_subclass_is_bypassed(base):
    assert table_of(type(base.__name__, (base,), {})()) is None


@both_kinds
@pytest.mark.parametrize("method", ["step", "reset"])
def test_no_replaced_method_is_bypassed(name, method, monkeypatch):
    env, other = gym.make(name), gym.make(name)
    for target, replacement in [
        (env, lambda *_: None),
        (env.unwrapped, lambda *_: None),
        (env.unwrapped, getattr(other.unwrapped, method)),
        (type(env.unwrapped), lambda *_: None),
        (type(env), lambda *_: None),
    ]:
        assert table_of(env) is not None
        with monkeypatch.context() as patch:
            patch.setattr(target, method, replacement)
            assert table_of(env) is None


@both_kinds
def test_a_window_or_a_changed_space_is_not_bypassed(name):
    assert table_of(gym.make(name, render_mode="human")) is None
    env = gym.make(name)
    env.action_space = gym.spaces.Discrete(4, start=1)
    assert table_of(env) is None


def test_other_environments_have_no_table():
    assert table_of(gym.make("Taxi-v4", fickle_passenger=True)) is None
    assert table_of(gym.make("Blackjack-v1")) is None
    assert table_of(gym.make_vec("SuboptimaWorld-v0")) is None


def test_edits_to_toy_text_are_noticed():
    env = gym.make("FrozenLake-v1", is_slippery=False)
    lake = env.unwrapped
    assert table_of(env)[0].reward[0, 1, 0] == 0
    lake.P[0][1][0] = (1.0, 4, 5, False)
    assert table_of(env)[0].reward[0, 1, 0] == 5
    lake.P[0][1][0] = outcome = [1.0, 4, 6, False]
    assert table_of(env)[0].reward[0, 1, 0] == 6
    outcome[2] = 7
    assert table_of(env)[0].reward[0, 1, 0] == 7
    lake.initial_state_distrib[:2] = 0, 1
    assert table_of(env)[0].start[1] == 1
    outcome[1] = 99
    assert table_of(env) is None


def test_taxis_table_has_its_masks():
    env = gym.make("Taxi-v4")
    taxi = env.unwrapped
    for _ in range(2):
        masks = [taxi.action_mask(state).tolist() for state in range(500)]
        assert table_of(env)[0].action_mask.tolist() == masks
        taxi.locs[0] = (2, 2)
    taxi.action_mask = lambda _: np.ones(6, np.int8)
    assert table_of(env) is None
    assert not table_of(gym.make("FrozenLake-v1"))[0].has_masks


def test_a_p_that_computes_its_answers_is_not_bypassed():
    class Computed(dict):
        pass

    whole, row = gym.make("FrozenLake-v1"), gym.make("FrozenLake-v1")
    assert table_of(whole)
    assert table_of(row)
    whole.unwrapped.P = Computed(whole.unwrapped.P)
    row.unwrapped.P[3] = Computed(row.unwrapped.P[3])
    assert table_of(whole) is table_of(row) is None
