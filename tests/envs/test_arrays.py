"""Worlds from the arrays and dicts that people hold, with masks and discounts."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers import TimeLimit

import satisficing_rl as srl
from satisficing_rl import TableEnv, World

P = np.array([[[0.9, 0.1], [0.3, 0.7]], [[0.6, 0.4], [0.1, 0.9]]])
R = np.array([[0.0, 1.0], [2.0, 0.0]])


def two_steps(world):
    return srl.best_return(TimeLimit(TableEnv(world), 2))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("reward", [R, R[..., None], R[..., None].repeat(2, axis=2), R.tolist()])
def test_arrays_by_hand(dtype, reward):
    assert two_steps(World.from_arrays(P.astype(dtype), reward)) == pytest.approx(1 + 0.3 + 1.4)
    assert two_steps(World.from_arrays(P.astype(dtype), reward, 1)) == pytest.approx(2 + 0.6 + 0.8)


def test_the_columns_broadcast():
    world = World(P.astype(np.float32), np.arange(2), R[..., None], 0, 0, [1, 0])
    assert two_steps(world) == pytest.approx(2.7)
    assert abs(world.probability.sum(axis=-1) - 1).max() < 1e-15
    with pytest.raises(ValueError, match=r"write reward\[..., None\]"):
        World(P, np.arange(2), R, 0, False, [1, 0])


@pytest.mark.parametrize("terminal", [1, [1], {1}, [False, True]])
def test_a_terminal_state_ends_the_episode_and_needs_no_rows(terminal):
    world = World.from_arrays(P * [[[1]], [[0]]], R * [[1], [0]], terminal=terminal)
    assert srl.best_return(TableEnv(world)) == pytest.approx(1 / 0.7)


def test_a_reward_that_can_never_be_paid_is_refused_and_the_advice_works():
    chain, by_state = np.eye(3)[[1, 2, 2]][:, None], np.array([-0.04, -0.04, 1.0])
    for reward in (by_state[:, None], chain * by_state[:, None, None]):
        with pytest.raises(ValueError, match=r"R\[2\] would never be paid.*R\[None, None\]"):
            World.from_arrays(chain, reward, terminal=[2])
    arriving = by_state[None, None]
    for reward, best in ((arriving, 0.96), (arriving.repeat(3, 0), 0.96), (-np.ones((3, 1)), -2)):
        world = World.from_arrays(chain, reward, terminal=[2])
        assert srl.best_return(TableEnv(world)) == pytest.approx(best)


def test_so_is_one_in_the_row_of_a_goal_that_ends_the_episode():
    def chain(arriving, staying):
        return World.from_transitions([[[(1, 1, arriving, True)]], [[(1, 1, staying, True)]]])

    with pytest.raises(ValueError, match=r"P\[1\] has a reward that is never paid"):
        chain(0, 1)
    assert [srl.best_return(TableEnv(chain(1, staying))) for staying in (0, 1)] == [1, 1]


def test_only_what_can_happen_is_stored():
    assert World.from_arrays(np.eye(50)[:, None], 0).n_outcomes == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"P": np.ones((3, 2, 2)) / 2}, r"P.swapaxes\(0, 1\)"),
        ({"P": P * 0.9}, r"P\[0, 0\] must sum to 1"),
        ({"P": {0: {}}}, "from_transitions"),
        ({"R": [1, 2]}, r"R\[:, None\]"),
        ({"R": np.zeros((2, 3))}, "R must have the shape"),
        ({"start": 2}, "start must be a whole number from 0 to 1"),
        ({"start": [1, 0, 0]}, "one state, or 2 chances"),
        ({"terminal": [5]}, "terminal must be"),
        ({"action_mask": [[1, 1], [0, 0]]}, r"action_mask\[1\] must allow an action"),
    ],
)
def test_faulty_arrays_are_refused(change, message):
    with pytest.raises((TypeError, ValueError), match=message):
        World.from_arrays(**{"P": P, "R": R} | change)


@pytest.mark.parametrize("name", ["FrozenLake-v1", "CliffWalking-v1"])
def test_a_toy_text_p_is_a_world(name):
    env = gym.make(name).unwrapped
    world = World.from_transitions(env.P, env.initial_state_distrib)
    assert TableEnv(world).P == TableEnv(env.P).P == env.P
    assert srl.solve(TableEnv(world), 0.9).best_return == srl.solve(env, 0.9).best_return


def test_a_faulty_p_is_named():
    with pytest.raises(ValueError, match=r"P\[0\]\[0\] must list \(probability"):
        World.from_transitions({0: {0: [(1.0, 0, 0.0)]}})
    with pytest.raises(ValueError, match="none missing"):
        World.from_transitions({1: {0: [(1.0, 1, 0.0, True)]}})


@pytest.mark.filterwarnings("ignore:.*not having a spec")
@pytest.mark.parametrize(
    "world",
    [
        World.from_arrays(P, R, action_mask=[[1, 0], [1, 1]]),
        World.from_arrays(P, [[0, -np.inf], [2, 0]]),
        World(P, [0, 1], R[..., None], 0, False, [1, 0], [[1, 0], [1, 1]]),
        World.from_transitions(
            [[[(0.9, 0, 0, False), (0.1, 1, 0, False)]], [[(1, 1, 2, False)], [(1, 0, 0, False)]]]
        ),
    ],
)
def test_a_forbidden_action_is_shown_and_never_planned(world):
    env = TableEnv(world)
    assert world.has_masks
    assert two_steps(world) == pytest.approx(0.1 * 2)
    assert srl.solve(env, 0.5).policy.tolist() == [0, 0]
    state, info = env.reset(seed=0)
    for _ in range(50):
        assert info["action_mask"].tolist() == [1, state]
        state, *_, info = env.step(env.action_space.sample(info["action_mask"]))
    check_env(env)


@pytest.mark.parametrize("gamma", [0, 0.5, 0.99, 0.999999])
def test_discounted_values_are_those_of_the_best_of_all_policies(gamma):
    random = np.random.default_rng(0)
    for _ in range(3):
        chance, reward = random.dirichlet(np.ones(3), (3, 2)), random.normal(size=(3, 2))
        rows = [(np.arange(3), np.array(policy)) for policy in np.ndindex(2, 2, 2)]
        each = [np.linalg.solve(np.eye(3) - gamma * chance[at], reward[at]) for at in rows]
        solution = srl.solve(TimeLimit(TableEnv(World.from_arrays(chance, reward)), 5), gamma)
        np.testing.assert_allclose(solution.values, np.max(each, axis=0), rtol=1e-8)
        assert solution.policy.tolist() == rows[np.sum(each, axis=1).argmax()][1].tolist()


def test_a_discount_above_one_is_refused():
    with pytest.raises(ValueError, match="gamma must be"):
        srl.solve(gym.make("FrozenLake-v1"), 1.1)
