from functools import cache

import gymnasium as gym
import numpy as np
import pytest

import satisficing_rl as srl
from satisficing_rl.envs import solver


@pytest.mark.parametrize(
    ("name", "kwargs", "best"),
    [
        ("SuboptimaWorld-v0", {"reward_noise": 3}, 8),
        ("SuboptimaWorld-v0", {"max_episode_steps": 6}, 8),
        ("SuboptimaWorld-v0", {"max_episode_steps": 5}, 0),
        ("SuboptimaWorld-v0", {"size": 201}, 8),
        ("SuboptimaWorld-v0", {"rewards": [-1] * 8}, 0),
        ("WindyGridworld-v0", {"max_episode_steps": 7}, 1),
        ("WindyGridworld-v0", {"max_episode_steps": 6}, 0),
        ("ClassicWindyGridworld-v0", {}, -15),
        ("BernoulliBandit-v0", {"probabilities": [0.1, 0.7, 0.3]}, 0.7),
        ("GridWorld-v0", {"desc": ["2 S . . . 4"], "step_cost": 1}, 1),
        ("GridWorld-v0", {"desc": ["S . 1 . . S"], "step_cost": 1}, -1.5),
        # Each try succeeds with chance 0.75: a geometric series, cut short and in full.
        ("GridWorld-v0", {"desc": ["S 1"], "slip": 0.25, "max_episode_steps": 3}, 1 - 0.25**3),
        (
            "GridWorld-v0",
            {"desc": ["S 0"], "slip": 0.25, "step_cost": 3, "max_episode_steps": -1},
            -4,
        ),
        ("CliffWalking-v1", {}, -13),
        # The known chance of crossing the slippery lake, given unlimited time.
        ("FrozenLake-v1", {"max_episode_steps": -1}, 14 / 17),
    ],
)
def test_best_returns_known_by_other_means(name, kwargs, best):
    assert srl.best_return(gym.make(name, **kwargs)) == pytest.approx(best, abs=1e-11)


@pytest.mark.parametrize("seed", range(10))
def test_random_tables_against_plain_recursion(seed):
    random, shape = np.random.default_rng(seed), (6, 3, 4)
    world = srl.World(
        probability=random.dirichlet(np.ones(4), shape[:2]),
        next_state=random.integers(6, size=shape),
        reward=random.normal(size=shape),
        reward_noise=1,
        terminated=random.random(shape) < 0.2,
        start=random.dirichlet(np.ones(6)),
    )
    env = gym.wrappers.TimeLimit(srl.TableEnv(world), 12)

    @cache
    def q(state, action, left):
        return sum(
            p * (reward + (0 if ended or left == 1 else max(q(to, a, left - 1) for a in range(3))))
            for p, to, reward, ended in env.unwrapped.P[state][action]
        )

    expected = np.array([[q(state, action, 12) for action in range(3)] for state in range(6)])
    solution = srl.solve(env)
    assert solution.q == pytest.approx(expected)
    assert solution.policy.tolist() == expected.argmax(axis=1).tolist()
    assert solution.best_return == pytest.approx(world.start @ expected.max(axis=1))
    assert solution.best_return == srl.best_return(env)


def follow(env, policy, seed):
    state, rewards, ended = env.reset(seed=seed)[0], [], False
    while not ended:
        state, reward, terminated, truncated, _ = env.step(policy[state])
        rewards.append(reward)
        ended = terminated or truncated
    return sum(rewards), len(rewards)


@pytest.mark.parametrize(
    ("name", "result"),
    [
        ("SuboptimaWorld-v0", (8, 6)),
        ("WindyGridworld-v0", (1, 7)),
        ("ClassicWindyGridworld-v0", (-15, 15)),
        ("CliffWalking-v1", (-13, 13)),
    ],
)
def test_the_policy_takes_a_shortest_path(name, result):
    env = gym.make(name)
    assert follow(env, srl.solve(env).policy, seed=0) == result


def test_the_policy_does_not_dawdle_in_a_slippery_world():
    env = gym.make("SuboptimaWorld-v0", slip=0.2)
    policy = srl.solve(env).policy
    assert {follow(env, policy, seed)[0] for seed in range(100)} == {8}


def test_what_cannot_be_solved_is_refused(monkeypatch):
    with pytest.raises(ValueError, match="table of outcomes is not known"):
        srl.best_return(gym.make("CartPole-v1"))
    monkeypatch.setattr(solver, "MAX_SWEEPS", 500)
    with pytest.raises(ValueError, match="may be unbounded"):
        srl.best_return(gym.make("GridWorld-v0", step_cost=-1, max_episode_steps=-1))
