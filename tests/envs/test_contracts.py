"""The ecosystem's own checkers, on every registered environment, with warnings as errors."""

import copy
import inspect
import pickle
import subprocess
import sys
import warnings
from functools import partial

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.utils.env_checker import check_env
from gymnasium.utils.env_match import check_environments_match
from pettingzoo import test as zoo

from satisficing_rl.envs import ENVIRONMENTS
from satisficing_rl.envs.base import DrawnEnv

pytestmark = pytest.mark.filterwarnings("error")

STORMY = {"gusts": 0.5, "slip": 0.2, "reward_noise": 1}
CASES = [(name, {}) for name in ENVIRONMENTS] + [("WindyGridworld-v0", STORMY)]
every_environment = pytest.mark.parametrize(("name", "kwargs"), CASES)


@pytest.fixture(autouse=True)
def hidden_window(monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    monkeypatch.setitem(DrawnEnv.metadata, "render_fps", 10_000)


@every_environment
def test_gymnasium(name, kwargs):
    env = gym.make(name, **kwargs)
    check_env(env.unwrapped)
    again = gym.make(EnvSpec.from_json(env.spec.to_json()))
    check_environments_match(env, again, num_steps=20)


@every_environment
def test_stable_baselines(name, kwargs):
    checker = pytest.importorskip("stable_baselines3.common.env_checker")
    checker.check_env(gym.make(name, render_mode="rgb_array", **kwargs), skip_render_check=False)


@every_environment
def test_pettingzoo(name, kwargs):
    # PettingZoo 1.27 says this of any Discrete observation. 1.28 no longer does.
    warnings.filterwarnings("ignore", "Observation is not a NumPy array")
    parallel = partial(pettingzoo.make, "parallel", name, **kwargs)
    aec = partial(pettingzoo.make, "aec", name, **kwargs)
    zoo.parallel_api_test(parallel())
    zoo.parallel_seed_test(parallel)
    zoo.api_test(aec(), num_cycles=200)
    zoo.seed_test(aec)
    zoo.state_test(aec(), parallel())
    zoo.render_test(aec)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
@pytest.mark.parametrize(
    ("make", "action"),
    [
        (gym.make, 1),
        (partial(gym.make_vec, num_envs=3), [1, 1, 2]),
        (partial(pettingzoo.make, "parallel", n_agents=2), {"agent_0": 1, "agent_1": 2}),
    ],
)
def test_a_clone_carries_on_like_its_original(clone, make, action):
    env = make("WindyGridworld-v0", render_mode="rgb_array", **STORMY)
    env.reset(seed=1)
    env.step(action)
    env.render()
    twin = clone(env)
    for _ in range(5):
        np.testing.assert_equal(twin.step(action), env.step(action))
    np.testing.assert_equal(twin.render(), env.render())


def test_spawned_workers_find_the_environments():
    name = "satisficing_rl:SuboptimaWorld-v0"
    envs = gym.vector.AsyncVectorEnv([partial(gym.make, name)], context="spawn")
    envs.reset(seed=0)
    assert envs.step([0])[0].tolist() == [31]
    envs.close()


def test_making_an_environment_loads_nothing_heavy():
    code = """
import sys, gymnasium, pettingzoo
gymnasium.make("satisficing_rl:SuboptimaWorld-v0")
gymnasium.make_vec("GridWorld-v0"), pettingzoo.make("aec", "WindyGridworld-v0")
print({"numba", "xarray", "matplotlib", "torch", "scipy", "pygame"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_window_shows_the_image():
    pygame = pytest.importorskip("pygame")
    modes = ("human", "rgb_array")
    window, image = (gym.make("WindyGridworld-v0", render_mode=mode) for mode in modes)
    for env in (window, image):
        env.reset()
        env.step(1)
    shown = pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1)
    assert np.array_equal(shown, image.render())
    window.close()
    assert pygame.display.get_surface() is None


def test_a_window_without_pygame_gives_the_install_command(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygame", None)
    with pytest.raises(gym.error.DependencyNotInstalled, match=r"pip install .*\[render\]"):
        gym.make("GridWorld-v0", render_mode="human").reset()


def test_a_step_repaints_only_the_two_cells():
    env = gym.make("GridWorld-v0", desc=["S . -1e-7", ". 2.5e9 #"], render_mode="rgb_array")
    env.reset()
    before = env.render()
    env.step(2)
    changed = (env.render() != before).reshape(2, 48, 3, 48, 3).any(axis=(1, 3, 4))
    assert changed.tolist() == [[True, False, False], [True, False, False]]


def test_the_wind_is_drawn():
    env = gym.make("GridWorld-v0", desc=["S . 1"], wind=[0, 2, -1], render_mode="ansi")
    env.reset()
    assert env.render() == " @  .  1\n   v2 ^1\n"


@pytest.mark.parametrize("name", ENVIRONMENTS)
def test_a_setting_that_would_be_ignored_is_refused(name):
    env = gym.make(name).unwrapped
    arguments = set(inspect.signature(type(env)).parameters) - {"render_mode"}
    views = {"world", "P", "initial_state_distrib", "map", "means"} & set(dir(env))
    for setting in arguments | views:
        assert hasattr(env, setting)
        with pytest.raises(AttributeError, match=f"{setting} is fixed"):
            setattr(env, setting, [1, 2, 3])


def test_the_other_views_refuse_it_too():
    name = "SuboptimaWorld-v0"
    for env in (gym.make_vec(name), pettingzoo.make("aec", name)):
        with pytest.raises(AttributeError, match="rewards is fixed"):
            env.unwrapped.rewards = range(8)


def test_a_subclass_may_store_its_own_arguments():
    env = gym.make("SuboptimaWorld-v0", size=5, rewards=list(range(8))).unwrapped
    env.size, env.rewards = 5, list(range(8))
    assert env.rewards == tuple(range(8))


def test_setting_the_state_takes_effect():
    env = gym.make("SuboptimaWorld-v0")
    env.reset()
    env.unwrapped.s = 11
    assert env.step(0)[:3] == (2, 8, True)


def test_the_start_is_drawn_as_a_ring():
    env = gym.make("GridWorld-v0", desc=["S . 5"], render_mode="rgb_array")
    env.reset()
    env.step(1)
    start = env.render()[:, :48, 0] < 100
    assert start.any()
    assert not start[12:36, 12:36].any()
    assert np.array_equal(start, start.T)


@pytest.mark.parametrize("peek_at", [0, 1, 63, 64, 100])
def test_drawing_ahead_cannot_be_seen(peek_at):
    env, plain = gym.make("BernoulliBandit-v0", probabilities=[0.5]), np.random.default_rng(7)
    env.reset(seed=7)
    plain.random()
    for step in range(130):
        if step == peek_at:
            held = env.np_random
        if step >= peek_at:
            assert held.random() == plain.random()
        assert env.step(0)[1] == (plain.random() < 0.5)
