"""The worlds against their published descriptions and against steps worked by hand."""

import copy
from collections import Counter

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from scipy import stats

import satisficing_rl as srl

UP, RIGHT, DOWN, LEFT, UP_RIGHT, DOWN_RIGHT, DOWN_LEFT, UP_LEFT = range(8)


def walk(env, actions):
    env.reset(seed=0)
    return [env.step(action)[:4] for action in actions]


def test_suboptima_world_has_the_published_layout():
    env = gym.make("SuboptimaWorld-v0", render_mode="ansi")
    assert env.reset() == (40, {})
    assert env.render().splitlines() == [
        ". . 8 . . . 1 . .",
        ". . . . . . . . .",
        "3 . . . . . . . 5",
        ". . . . . . . . .",
        ". . . . @ . . . .",
        ". . . . . . . . .",
        "6 . . . . . . . 4",
        ". . . . . . . . .",
        ". . 2 . . . 7 . .",
    ]
    steps = walk(env, [UP] * 5 + [LEFT] * 2)
    assert [step[0] for step in steps] == [31, 22, 13, 4, 4, 3, 2]
    assert [step[1:] for step in steps] == [(0, False, False)] * 6 + [(8, True, False)]


def test_goals_of_a_larger_world_lie_a_quarter_from_the_corners():
    goals = gym.make("SuboptimaWorld-v0", size=21, rewards=range(8)).unwrapped.map.goals
    cells = [(0, 5), (0, 15), (5, 0), (5, 20), (15, 0), (15, 20), (20, 5), (20, 15)]
    assert goals == {row * 21 + column: reward for reward, (row, column) in enumerate(cells)}


@pytest.mark.parametrize(
    ("name", "limit"), [("SuboptimaWorld-v0", 1000), ("WindyGridworld-v0", 80)]
)
def test_episodes_are_cut_off(name, limit):
    assert [step[3] for step in walk(gym.make(name), [UP] * limit)] == [False] * (limit - 1) + [
        True
    ]


def test_windy_gridworld_by_hand():
    env = gym.make("WindyGridworld-v0")
    assert env.unwrapped.probe == 36
    shortest = walk(env, [UP_RIGHT] * 3 + [RIGHT, UP_RIGHT, UP_RIGHT, RIGHT])
    assert [step[0] for step in shortest] == [21, 12, 3, 14, 15, 16, 37]
    assert [step[1:3] for step in shortest] == [(0, False)] * 6 + [(1, True)]
    table = env.unwrapped.P
    assert table[30][LEFT] == [(1, 30, -1, False)]
    assert table[56][RIGHT] == [(1, 67, -1, False)]
    assert table[3][UP] == [(1, 3, 0, False)], "move and wind are added before the edge is checked"


def test_classic_windy_gridworld_has_the_route_in_sutton_and_barto():
    steps = walk(gym.make("ClassicWindyGridworld-v0"), [RIGHT] * 9 + [DOWN] * 4 + [LEFT] * 2)
    assert [step[1:3] for step in steps] == [(-1, False)] * 14 + [(-1, True)]


def test_gusts_vary_the_wind_only_where_it_blows():
    table = gym.make("WindyGridworld-v0", gusts=0.5).unwrapped.P
    assert {(p, state) for p, state, *_ in table[14][RIGHT]} == {(0.5, 25), (0.25, 15), (0.25, 35)}
    assert {state for _, state, *_ in table[10][RIGHT]} == {11}


def test_slips_veer_to_the_neighbouring_directions():
    for moves, sides in ((4, (3, 5)), (8, (0, 2))):
        env = gym.make("GridWorld-v0", desc=[". . .", ". S .", ". . 1"], moves=moves, slip=0.2)
        outcomes = {state: p for p, state, *_ in env.unwrapped.P[4][UP]}
        assert outcomes == {1: 0.8, sides[0]: 0.1, sides[1]: 0.1}


def land(walls, row, column, move, push):
    """The rules, one cell at a time."""
    height, width = walls.shape

    def clipped(row, column):
        return min(max(row, 0), height - 1), min(max(column, 0), width - 1)

    for down, right in [move] + [(np.sign(push), 0)] * abs(push):
        if not walls[clipped(row + down, column + right)]:
            row, column = row + down, column + right
    inside = clipped(row, column)
    return inside[0] * width + inside[1], inside != (row, column)


@pytest.mark.parametrize("seed", range(20))
def test_walls_wind_and_costs_on_random_maps(seed):
    random = np.random.default_rng(seed)
    cells = random.choice([".", "#"], size=(5, 6), p=[0.7, 0.3])
    cells[0, :2] = "S", "3"
    wind = [0, *random.integers(-7, 8, size=5)]
    env = gym.make("GridWorld-v0", desc=cells, moves=8, wind=wind, step_cost=0.25, edge_cost=2)
    moves = [(-1, 0), (0, 1), (1, 0), (0, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)]
    for row, column in np.argwhere((cells == ".") | (cells == "S")):
        for action, move in enumerate(moves):
            state, off_edge = land(cells == "#", row, column, move, wind[column])
            reward = 3 * (state == 1) - 0.25 - 2 * off_edge
            assert env.unwrapped.P[row * 6 + column][action] == [(1, state, reward, state == 1)]


def test_sampled_starts_and_moves_follow_the_table():
    env = gym.make("GridWorld-v0", desc=[". . . .", ". S S .", ". . . 1"], slip=0.4)
    env.reset(seed=0)
    counts = Counter((env.reset()[0], env.step(UP)[0]) for _ in range(10_000))
    expected = {(5, 1): 3, (5, 4): 1, (5, 6): 1, (6, 2): 3, (6, 5): 1, (6, 7): 1}
    assert counts.keys() == expected.keys()
    observed = [counts[key] for key in expected]
    assert stats.chisquare(observed, [1000 * share for share in expected.values()]).pvalue > 0.001


def test_noise_is_gaussian_and_on_goals_alone():
    env = gym.make("GridWorld-v0", desc=["S . 5"], reward_noise=2, step_cost=1)
    env.reset(seed=0)
    rewards = []
    for _ in range(5000):
        env.reset()
        assert env.step(RIGHT)[1] == -1
        rewards.append(env.step(RIGHT)[1])
    assert stats.kstest(rewards, stats.norm(4, 2).cdf).pvalue > 0.001


def test_bandit_arms_pay_with_their_probabilities():
    env = gym.make("BernoulliBandit-v0", probabilities=[0, 0.3, 1])
    env.reset(seed=0)
    for arm, chance in enumerate([0, 0.3, 1]):
        pulls = [env.reset() and env.step(arm) for _ in range(3000)]
        assert {(state, ended) for state, _, ended, *_ in pulls} == {(0, True)}
        assert stats.binomtest(int(sum(pull[1] for pull in pulls)), 3000, chance).pvalue > 0.001


def test_p_cannot_be_edited_in_vain_but_a_copy_can():
    env = gym.make("SuboptimaWorld-v0").unwrapped
    assert env.initial_state_distrib[40] == 1
    for container in (env.P, env.P[0], env.P[0][0]):
        with pytest.raises(TypeError, match="read-only"):
            container[0] = None
    table = copy.deepcopy(env.P)
    table[0][0].append(None)
    assert len(env.P[0][0]) == 1


@pytest.mark.parametrize("action", [1, np.uint8(1), np.array(1), np.array([1]), np.True_, 1.0])
def test_a_whole_value_in_any_type_is_an_action(action):
    assert walk(gym.make("SuboptimaWorld-v0", size=21), [action]) == [(221, 0, False, False)]


@pytest.mark.parametrize("action", [-1, 4, 10**30, 1.5, np.nan, "1", None, [4], np.array([1, 2])])
def test_a_bad_action_is_refused_and_changes_nothing(action):
    env = gym.make("SuboptimaWorld-v0")
    env.reset()
    with pytest.raises(ValueError, match="action must be a whole number from 0 to 3"):
        env.step(action)
    assert env.step(UP)[0] == 31


def test_reset_comes_first():
    env = gym.make("SuboptimaWorld-v0", render_mode="ansi")
    for call in (lambda: env.step(0), env.render):
        with pytest.raises(ResetNeeded):
            call()


@pytest.mark.parametrize(
    ("name", "kwargs", "message"),
    [
        ("SuboptimaWorld", {"size": 8}, "size must be odd"),
        ("SuboptimaWorld", {"size": 3}, "size must be a whole number from 5 to 1,001"),
        ("SuboptimaWorld", {"size": 10**9 + 1}, "size must be"),
        ("SuboptimaWorld", {"rewards": [1, 2]}, "one value for each goal: 8, not 2"),
        ("SuboptimaWorld", {"rewards": "12345678"}, "rewards must be a list"),
        ("SuboptimaWorld", {"rewards": [np.nan] * 8}, "rewards must be a finite number"),
        ("SuboptimaWorld", {"slip": 1.5}, "slip must be a finite number from 0 to 1"),
        ("SuboptimaWorld", {"reward_noise": -1}, "reward_noise must be"),
        ("SuboptimaWorld", {"noise": 1}, "'noise'"),
        ("WindyGridworld", {"moves": 5}, "moves must be 4 or 8"),
        ("WindyGridworld", {"wind": [1]}, "one value for each column: 10, not 1"),
        ("WindyGridworld", {"wind": [0.5] * 10}, "wind must be a whole number"),
        ("WindyGridworld", {"wind": [9] * 10}, "row 4, column 8 is unreachable"),
        ("GridWorld", {"gusts": 0.5}, "no wind"),
        ("GridWorld", {"desc": "S 1", "path": "x.toml"}, "not both"),
        ("BernoulliBandit", {"probabilities": []}, "one value for each arm"),
        ("BernoulliBandit", {"probabilities": [0.5, 2]}, "probabilities must be a finite"),
    ],
)
def test_a_bad_option_is_named(name, kwargs, message):
    with pytest.raises((TypeError, ValueError), match=message):
        gym.make(f"{name}-v0", **kwargs)


def test_a_table_of_your_own_is_an_environment():
    world = srl.World([[[1]], [[1]]], [[[1]], [[1]]], 2, 0, [[[False]], [[True]]], [1, 0])
    env = srl.TableEnv(world, render_mode="ansi")
    assert walk(env, [0, 0]) == [(1, 2, False, False), (1, 2, True, False)]
    assert env.render() == "S @\n# #\n"
    assert srl.best_return(env) == 4


@pytest.mark.parametrize("name", ["SuboptimaWorld-v0", "ContinuousSuboptimaWorld-v0"])
def test_a_world_seed_deals_the_rewards_to_the_goals(name):
    env = gym.make(name, rewards=range(8), world_seed=3).unwrapped
    assert list(env.rewards) == np.random.default_rng(3).permutation(8).tolist()
