"""The library's way of compiling is its own, and leaves Numba as users know it."""

import ast
import re
from pathlib import Path

import gymnasium as gym
import numba
import numpy as np
import pytest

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
def positive(values):
    return [at for at in range(len(values)) if values[at] > 0]


@kernel
def choose(agent, table, state):
    return positive(table[state].q)[-1]


class LastPositive(srl.QLearning):
    rule = srl.QLearning.rule._replace(choose=choose)


@pytest.mark.slow
def test_a_users_kernel_may_allocate_and_call_their_own_compiled_code():
    agent = LastPositive(gym.make("SuboptimaWorld-v0"), seed=0)
    agent.q[40] = 1, 9, 3, 0
    assert agent.act(40) == 2
    assert positive(np.array([2.0, 0.0, 3.0])) == [0, 2]
