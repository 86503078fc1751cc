"""The library's way of compiling is its own, and leaves Numba as users know it."""

import ast
import re
from pathlib import Path

import gymnasium as gym
import numba
import numpy as np

import satisficing_rl as srl
from satisficing_rl.engine import kernel

PACKAGE = Path(srl.__file__).parent


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (package + alias.name for alias in node.names)


def test_one_file_imports_numbas_private_parts():
    is_private = re.compile(r"numba\.(?!(types|extending|TypingError)\b)|llvmlite\.binding").match
    users = [path for path in PACKAGE.rglob("*.py") if any(map(is_private, imported_names(path)))]
    assert users == [PACKAGE / "engine" / "compiler.py"]


@numba.njit
def second_best(values):
    return np.argsort(np.array([-value for value in values]))[1]


@kernel
def choose(agent, table, state):
    return second_best(table[state].q)


class RunnerUp(srl.QLearning):
    rule = srl.QLearning.rule._replace(choose=choose)


def test_a_users_kernel_may_allocate_and_call_their_own_compiled_code():
    agent = RunnerUp(gym.make("SuboptimaWorld-v0"), seed=0)
    agent.q[40] = 1, 9, 3, 5
    assert agent.act(40) == 3
    assert second_best(np.array([2.0, 1.0, 3.0])) == 0
