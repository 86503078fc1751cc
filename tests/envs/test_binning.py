import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from pettingzoo.test import api_test, parallel_api_test
from pettingzoo.utils import parallel_to_aec

import satisficing_rl as srl
from satisficing_rl.envs.binning import bin_settings, binned


def test_cells_by_hand():
    env = srl.BinObservations(gym.make("MountainCar-v0"), [4, 2], low=[0, -1], high=[8, 1])
    assert env.observation_space == gym.spaces.Discrete(8)
    points = [(0, -1), (1.9, 0), (2, -0.1), (8, 1), (-np.inf, 5), (99, -99)]
    assert [env.observation(np.array(point)) for point in points] == [0, 1, 2, 7, 1, 6]
    with pytest.raises(ValueError, match="NaN"):
        env.observation(np.array([0, np.nan]))


def test_the_range_defaults_to_the_bounds_of_the_space():
    env = srl.BinObservations(gym.make("MountainCar-v0"), 3)
    assert env.observation(np.array([-0.5, 0.06])) == 1 * 3 + 2


@pytest.mark.filterwarnings("ignore:.*different from the unwrapped")
def test_binned_cartpole_passes_the_checker_and_can_be_remade():
    high = np.array([2.4, 3, 0.21, 3])
    env = srl.BinObservations(gym.make("CartPole-v1"), [1, 1, 6, 12], -high, high)
    check_env(env, skip_render_check=True)
    assert gym.make(env.spec).reset(seed=0) == env.reset(seed=0)


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("CartPole-v1", {"bins": 4}, "Dimension 1 runs from -inf to inf"),
        ("CartPole-v1", {"bins": 4, "low": 1, "high": 0}, "low below high"),
        ("CartPole-v1", {"bins": [4, 4]}, r"bins must be one value or have the shape \(4,\)"),
        ("CartPole-v1", {"bins": 0}, "bins must be a whole number"),
        ("CartPole-v1", {"bins": 1000}, "more than 10,000,000 cells"),
        ("MountainCar-v0", {"bins": [[1, 0], 2]}, "edges in bins must rise"),
        ("MountainCar-v0", {"bins": 2, "low": "a"}, "low must be a number"),
        ("FrozenLake-v1", {"bins": 4}, "need Box observations"),
    ],
)
def test_bad_bins_are_refused(name, kwargs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        srl.BinObservations(gym.make(name), **kwargs)


def test_edges_and_counts_can_be_mixed():
    env = srl.BinObservations(gym.make("MountainCar-v0"), [[-np.inf, -1, -0.5, 0], 2])
    assert env.observation_space.n == 8
    points = [(-1.1, -0.01), (-1, 0.01), (-0.2, -0.01), (0.5, 0.01)]
    assert [env.observation(np.array(point)) for point in points] == [0, 3, 4, 7]


def test_none_keeps_the_bound_of_the_space():
    low, high = [None, -3, None, -3], [None, 3, None, 3]
    env = srl.BinObservations(gym.make("CartPole-v1"), [4, 3, 1, 1], low, high)
    assert env.observation(np.array([2.3, 1.1, 0, 0])) == 2 * 3 + 2
    assert env.observation(np.array([2.5, 0.9, 0, 0])) == 3 * 3 + 1


class Dials(gym.Env):
    """Unbounded readings: uniform from 10 to 20, constant, and seldom anything but 0."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (3,), float)
    action_space = gym.spaces.Discrete(2)
    steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return np.array([15.0, 7.0, 0.0]), {}

    def step(self, action):
        self.steps += 1
        seen = np.array([self.np_random.uniform(10, 20), 7, self.steps % 500 == 0])
        return seen, 0.0, bool(action), False, {}


def test_missing_bounds_come_from_play_on_a_copy():
    env = Dials()
    settings = bin_settings(env, {"bins": 5, "high": [30, None, None]})
    assert settings["bins"] == [5, 1, 5]
    assert settings["low"] == pytest.approx([10.1, 7, 0], abs=0.1)
    assert settings["high"] == [30, 7, 1]
    assert env.steps == 0
    assert bin_settings(env, 5) == bin_settings(env, 5) == bin_settings(env, bin_settings(env, 5))
    assert binned(env, 5).observation_space.n == 25
    with pytest.raises(ValueError, match="Did you mean 'low'"):
        binned(env, {"lows": 0})


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_each_player_of_a_game_is_binned():
    def game():
        return srl.make_parallel([Dials(), gym.make("MountainCar-v0"), gym.make("FrozenLake-v1")])

    together, in_turn = binned(game(), 3), binned(parallel_to_aec(game()), 3)
    in_turn.reset(seed=0)
    seen, _ = together.reset(seed=0)
    assert seen == {"agent_0": 1, "agent_1": 4, "agent_2": 0}
    assert {player: in_turn.observe(player) for player in in_turn.agents} == seen
    assert [together.observation_space(player).n for player in seen] == [3, 9, 16]
    parallel_api_test(together, 20)
    api_test(in_turn, 20)


def test_a_mask_beside_the_observation_is_kept():
    car = gym.make("MountainCar-v0")
    space = gym.spaces.Dict(
        observation=car.observation_space, action_mask=gym.spaces.MultiBinary(3)
    )
    mask = np.array([1, 0, 1], np.int8)
    env = gym.wrappers.TransformObservation(
        car, lambda seen: {"observation": seen, "action_mask": mask}, space
    )
    env = binned(env, 3)
    seen, _ = env.reset(seed=0)
    np.testing.assert_equal(seen, {"observation": 4, "action_mask": mask})
    assert seen in env.observation_space


@pytest.mark.parametrize(("high", "kind"), [(np.inf, np.int16), (2**31 - 1, np.int32)])
def test_unbounded_integers_need_bounds_as_floats_do(high, kind):
    env = gym.Wrapper(gym.make("CartPole-v1"))
    env.observation_space = gym.spaces.Box(0, high, (1,), kind)
    with pytest.raises(ValueError, match="from 0 to inf"):
        srl.BinObservations(env, 6)
    assert srl.BinObservations(env, 6, high=6).observation(np.array([4])) == 4
