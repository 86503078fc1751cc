"""What other processes find in the compile cache."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import satisficing_rl

pytestmark = pytest.mark.slow

# It gives a value from compiled code, with a terminal's stderr merged into what it prints.
PROGRAM = """
import sys
import gymnasium as gym, satisficing_rl as srl
sys.stderr = type("Terminal", (), {"isatty": lambda: True, "write": sys.stdout.write, "flush": int})
agent = srl.GRC(gym.make("SuboptimaWorld-v0"), seed=0)
agent.observe(40, 0, 1.0, 31, False, False)
print(agent.q[40, 0])
"""
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))"


@pytest.fixture
def package(tmp_path):
    source, ignore = Path(satisficing_rl.__file__).parent, shutil.ignore_patterns("__pycache__")
    return shutil.copytree(source, tmp_path / "satisficing_rl", ignore=ignore)


def q_and_compiles(package, first="", **variables):
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    command = [sys.executable, "-B", "-c", first + PROGRAM]
    printed = subprocess.check_output(command, cwd=package.parent, env=env | variables, text=True)
    return float(printed.split()[-1]), printed.count("Compiling")


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX limits")
def test_code_is_reused_only_if_it_is_whole_and_no_rule_was_edited(package):
    assert q_and_compiles(package) == (0.1, 1)
    assert q_and_compiles(package) == (0.1, 0)
    [file] = package.rglob("*.nbc")
    leftover = shutil.copy(file, file.with_name("of-an-older-rule.nbc"))

    rule = package / "agents" / "q_learning.py"
    rule.write_bytes(rule.read_bytes().replace(b"+= agent.alpha *", b"+= 2 * agent.alpha *"))
    assert q_and_compiles(package, FULL_DISK) == (0.2, 1)
    assert q_and_compiles(package) == (0.2, 1)
    assert not leftover.exists()

    file.write_bytes(file.read_bytes()[:-1000])
    assert q_and_compiles(package) == (0.2, 1)


def test_it_works_where_no_folder_can_be_written(package):
    # A file in the folder's place stops even root.
    blocked = package / "agents" / "__pycache__"
    blocked.touch()
    assert q_and_compiles(package, HOME=str(blocked), XDG_CACHE_HOME=str(blocked)) == (0.1, 1)
