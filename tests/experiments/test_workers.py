"""A worker imports modules afresh, and yet must play with the values that a script set."""

import importlib
import sys

import gymnasium as gym
import numpy as np
import pytest
import xarray as xr

import satisficing_rl as srl

pytestmark = pytest.mark.slow

MODULE = """
import threading
from random import random as draw
from types import SimpleNamespace
import gymnasium as gym
from gymnasium.envs.classic_control import AcrobotEnv

NUMBER, TABLE, GUARDED = 0, {"pay": 0}, SimpleNamespace(pay=0, lock=threading.Lock())
FLOOR, WALL = object(), object()
TILES, _connection = [FLOOR], None

def pay(): return 0

def connection():
    global _connection
    _connection = _connection or threading.Lock()

class Prices:
    pay = 0

class Shop(gym.Env):
    observation_space, action_space, bonus = gym.spaces.Discrete(1), gym.spaces.Discrete(1), 0
    def __init__(self): connection()
    def reset(self, *, seed=None, options=None): return 0, {}
    def step(self, action):
        digits = NUMBER, TABLE["pay"], pay(), Prices.pay, self.bonus, WALL in TILES, AcrobotEnv.dt
        total = sum(digit * 10**place for place, digit in enumerate(digits)) + GUARDED.pay
        return 0, total + draw(), True, False, {}

class Buyer:
    def __init__(self, env, seed): pass
    def act(self, observation): return 0
    def observe(self, *step): pass
"""


@pytest.fixture
def shop(tmp_path, monkeypatch):
    (tmp_path / "shop.py").write_text(MODULE)
    monkeypatch.syspath_prepend(tmp_path)
    yield importlib.import_module("shop")
    del sys.modules["shop"]


def returns(shop, **how):
    condition = {"env": shop.Shop, "agent": shop.Buyer, "runs": 4, "episodes": 2}
    return srl.run({"conditions": {"c": condition}}, **how)["c"]["episode_return"]


def test_whatever_a_script_sets_reaches_the_workers(shop, monkeypatch):
    shop.NUMBER, shop.TABLE["pay"], shop.pay, shop.Prices.pay = 1, 2, lambda: 3, 4
    shop.Shop.bonus, shop.TILES = 5, [shop.WALL]
    shop.draw = lambda pythons=shop.draw, numpys=np.random.rand: pythons() * numpys()
    monkeypatch.setattr(gym.envs.classic_control.AcrobotEnv, "dt", 7)
    in_processes = returns(shop, workers=2)
    assert (in_processes.astype(int) == 7_154_321).all()
    xr.testing.assert_identical(in_processes, returns(shop, workers=1))


def test_a_changed_value_that_cannot_be_sent_is_refused(shop):
    shop.GUARDED.pay = 1
    with pytest.raises(ValueError, match=r"shop\.GUARDED holds something .* workers=1"):
        returns(shop, workers=2)
