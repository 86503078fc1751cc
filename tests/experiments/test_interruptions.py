"""Real processes: Ctrl-C, SIGKILL, a full disk, a second user of a folder, and a Dask cluster."""

import importlib
import os
import signal
import subprocess
import sys
import threading
import time

import psutil
import pytest
import xarray as xr

import satisficing_rl as srl

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX signals and limits"),
]

# Long episodes, so that it takes a second or two and yet records little.
FILE = """
env = "SuboptimaWorld-v0"
env_kwargs = { size = 41, reward_noise = 0.5 }
episodes = 100
runs = 150

[conditions.full]
agent = "grc"
size = 4
exchange = "record"

[conditions.summarised]
agent = "grc"
size = 4
exchange = "record"
summaries_only = true
"""

STUCK = """
import os, pathlib, time
from satisficing_rl.agents import AGENTS

class Stuck:
    def __init__(self, env, seed=None): pass
    def act(self, observation):
        pathlib.Path(__file__).with_name(f"{os.getpid()}.pid").touch()
        time.sleep(600)
    def observe(self, *transition): pass

AGENTS["stuck"] = Stuck
"""

PRIZES = """
import gymnasium as gym
PRIZE = 1
def world(): return gym.make("SuboptimaWorld-v0", rewards=[PRIZE] * 8)
"""

# All that only the calling script knows: a kernel, an environment, and an id for it.
SCRIPT = """
import multiprocessing, os
from concurrent.futures import ProcessPoolExecutor
import gymnasium as gym, satisficing_rl as srl
from satisficing_rl.engine import Rule, kernel

class Pay(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None): return 0, {}
    def step(self, action): return 0, float(action), True, False, {}

gym.register("Pay-v0", "__main__:Pay")

@kernel
def one(): return 1
@kernel
def choose(agent, table, state): return one()
@kernel
def update(agent, table, state, action, reward, next_state, terminated): pass

class Compiled(srl.QLearning):
    rule = Rule(choose, update)

class Plain:
    def __init__(self, env, seed=None): pass
    def act(self, observation): return 1
    def observe(self, *step): pass

class Dies(Plain):
    def act(self, observation): os._exit(1)

def total(agent, **how):
    condition = {"env": lambda: gym.make("Pay-v0"), "agent": agent, "runs": 6, "episodes": 2}
    try:
        return srl.run({"conditions": {"c": condition}}, **how)["c"].episode_return.sum().item()
    except ChildProcessError as error:
        return str(error)[:13]

if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply(total, [Plain], {"workers": 2}) == 12
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(total, Compiled, workers=2).result() == 12
    assert total(Dies, workers=2) == "A worker died"
"""


@pytest.fixture(scope="module")
def file(tmp_path_factory):
    path = tmp_path_factory.mktemp("experiment") / "experiment.toml"
    path.write_text(FILE)
    return path


@pytest.fixture(scope="module")
def expected(file):
    return srl.run(file, workers=1)


@pytest.fixture
def start():
    started = []

    def start(*arguments, **options):
        command = [sys.executable, "-m", "satisficing_rl", "run", *map(str, arguments)]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, start_new_session=True, **pipes, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def assert_same(results, expected):
    assert list(results) == list(expected)
    for name in expected:
        xr.testing.assert_identical(results[name], expected[name])


def test_stopped_twice_and_resumed(file, expected, start, tmp_path):
    first = start(file, "--out", tmp_path, "--workers", 1)
    wait_until(lambda: len(list(tmp_path.glob("chunks/full*"))) >= 2)
    first.send_signal(signal.SIGSTOP)
    with pytest.raises(OSError, match="in use"):
        srl.run(file, out=tmp_path)
    first.send_signal(signal.SIGINT)
    first.send_signal(signal.SIGCONT)
    message = first.communicate(timeout=30)[1]
    assert first.returncode == 130
    assert "Run the same command again to continue" in message
    assert "Traceback" not in message

    second = start(file, "--out", tmp_path, "--workers", 2)
    wait_until(lambda: any(tmp_path.glob("chunks/summarised*")))
    second.kill()
    assert "already finished" in second.communicate()[1]
    assert not (tmp_path / "summarised.nc").exists()

    assert_same(srl.run(file, out=tmp_path), expected)
    assert not list(tmp_path.rglob("*.tmp"))


def test_a_write_that_fails_loses_no_finished_work(start, tmp_path):
    import resource

    (file := tmp_path / "quick.toml").write_text(FILE.replace("size = 41, ", ""))

    def limit_files():  # to more than any chunk, and less than the condition's file
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    process = start(file, "--out", tmp_path, "--workers", 2, preexec_fn=limit_files)
    message = process.communicate(timeout=120)[1]
    assert process.returncode == 1
    assert "Could not write" in message
    assert "Traceback" not in message
    assert any(tmp_path.glob("chunks/full.0.*-150.npz"))
    assert_same(srl.run(file, out=tmp_path), srl.run(file))


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL], ids=["Ctrl-C", "SIGKILL"])
def test_no_worker_process_is_left_behind(start, tmp_path, stop):
    (tmp_path / "mine.py").write_text(STUCK)
    (tmp_path / "x.toml").write_text('env = "SuboptimaWorld-v0"\nconditions.a.agent = "stuck"')
    process = start("x.toml", "--import", "mine.py", "--workers", 2, cwd=tmp_path)
    wait_until(lambda: len(list(tmp_path.glob("*.pid"))) == 2)
    workers = [psutil.Process(int(path.stem)) for path in tmp_path.glob("*.pid")]
    # A terminal sends Ctrl-C to the whole process group.
    (os.killpg if stop == signal.SIGINT else os.kill)(process.pid, stop)
    assert "Traceback" not in process.communicate(timeout=30)[1]
    _, alive = psutil.wait_procs(workers, timeout=0.1)
    assert all(worker.status() == psutil.STATUS_ZOMBIE for worker in alive)


def test_workers_know_what_the_script_knows_even_inside_a_pool(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    subprocess.run([sys.executable, tmp_path / "script.py"], check=True)


def test_a_cluster_gives_the_same_results_even_if_a_worker_is_killed(
    file, expected, tmp_path, monkeypatch
):
    from distributed import Client, LocalCluster

    (tmp_path / "prizes.py").write_text(PRIZES)
    monkeypatch.syspath_prepend(tmp_path)
    prizes = importlib.import_module("prizes")
    small = {"env": prizes.world, "agent": "grc", "runs": 4, "episodes": 1}

    local = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **local) as cluster,
        Client(cluster) as client,
    ):
        for prizes.PRIZE in (7, 1):  # A worker must forget an earlier experiment's value.
            found = srl.run({"conditions": {"a": small}}, scheduler=client)["a"]
            assert (found["episode_return"] == prizes.PRIZE).all()

        victim = next(iter(client.run(os.getpid).values()))
        killed_midway = []

        def kill_a_worker():
            wait_until(lambda: any(tmp_path.glob("chunks/*.npz")))
            os.kill(victim, signal.SIGKILL)
            killed_midway.append(not (tmp_path / "summarised.nc").exists())

        killer = threading.Thread(target=kill_a_worker)
        killer.start()
        results = srl.run(file, out=tmp_path, scheduler=cluster.scheduler_address)
        killer.join()
    assert killed_midway == [True]
    assert_same(results, expected)
