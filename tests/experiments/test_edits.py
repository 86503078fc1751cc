"""Stored runs are reused only if all that they depend on is as it was."""

import importlib
import json
import os
import subprocess
import sys
from types import ModuleType

import gymnasium as gym
import numpy as np
import pytest
import xarray as xr

import satisficing_rl as srl
from satisficing_rl.cli import main
from satisficing_rl.experiments import identity

CONFIG = {}


class Corridor(gym.Env):
    """It ends at random, so runs differ in length."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, bonus=0):
        self.bonus = bonus

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        ended = self.np_random.random() < 0.3
        return 0, float(ended * CONFIG["prize"] + self.bonus), ended, False, {}


class Walker:
    def __init__(self, env, seed=None, **unused):
        pass

    def act(self, observation):
        return 0

    def observe(self, *step):
        pass


@pytest.fixture(autouse=True)
def config():
    CONFIG["prize"] = 1


def run(out, env=Corridor, ignore_edits=False, **settings):
    budget = {} if "steps" in settings else {"episodes": 6}
    condition = {"env": env, "agent": Walker, "runs": 3} | budget | settings
    return srl.run({"conditions": {"c": condition}}, out=out, workers=1, ignore_edits=ignore_edits)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("summaries_only", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"steps": 30, "sweep": {"size": [1, 2]}},
        {"size": 2, "schedule": [{"episode": 2, "leave": 0}], "record": ["episode_length"]},
        {"callback": lambda history: history.lengths.sum() < 9},
    ],
    ids=["episodes", "steps", "schedule", "callback"],
)
def test_unchanged_code_resumes_and_changed_code_is_refused(tmp_path, settings, summaries_only):
    settings = settings | {"summaries_only": summaries_only}
    run(tmp_path, **settings)
    resumed, fresh = (run(out, runs=5, **settings)["c"] for out in (tmp_path, None))
    xr.testing.assert_identical(resumed, fresh)

    before, CONFIG["prize"] = contents(tmp_path), 2
    for count in (5, 8):
        with pytest.raises(ValueError, match=r"a change in \S*CONFIG\['prize'\]\. "):
            run(tmp_path, runs=count, **settings)
    assert contents(tmp_path) == before


def test_the_chunks_of_an_unfinished_condition_are_guarded_too(tmp_path):
    def stop_at_run_2(history):
        if history.run == 2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, callback=stop_at_run_2)
    CONFIG["prize"] = 2
    with pytest.raises(ValueError, match="prize"):
        run(tmp_path, callback=stop_at_run_2)


def test_what_the_runs_themselves_change_is_no_edit(tmp_path):
    seen = []
    for runs in (3, 3, 4):
        run(tmp_path, runs=runs, episodes=1, callback=lambda history: seen.append(history.run))
    assert seen == [0, 1, 2, 3]


SCRIPT = """
import argparse, dataclasses, enum, functools, importlib, logging, os, random, sys, threading
from pathlib import Path
import gymnasium as gym, numba, numpy as np, pandas as pd, satisficing_rl as srl
import helper
RUNS = 2
{setup}
class Ledge(gym.Env):
    "The pit is never met, so no run could show that it has changed."
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)
    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, dict()
    def step(self, action):
        pit = {pit}
        return 0, float(pit if self.np_random.random() < 1e-9 else action), True, False, dict()
def plot(results):
    return "red"
experiment = dict(env=Ledge, episodes=2, runs=RUNS, conditions=dict(a=dict(agent="q-learning")))
"""
HELPER = "PIT = DEPTH\ndef pit(): return PIT\ndef draw(): return 'red'\n"
KINDS = {
    "literal": ("", "DEPTH"),
    "global": ("PIT = DEPTH", "PIT"),
    "function": ("def f(): return g()\ndef g(): return [DEPTH * n for n in [1]][0]", "f()"),
    "default": ("def f(pit=DEPTH): return pit", "f()"),
    "keyword default": ("def f(*, pit=DEPTH): return pit", "f()"),
    "keyword's name": ("", "dict(xDEPTH=1).get('x10', 0)"),
    "closure": ("f = (lambda pit: lambda: pit)(DEPTH)", "f()"),
    "partial": ("f = functools.partial(max, DEPTH)", "f(0)"),
    "class attribute": ("class A: pit = DEPTH\nclass B(A): runs = RUNS", "B.pit"),
    "property": ("class A:\n @property\n def pit(self): return DEPTH", "A().pit"),
    "class method": ("class A:\n @classmethod\n def pit(cls): return DEPTH", "A.pit()"),
    "local class": ("def f():\n class A: pit = DEPTH\n return A", "f().pit"),
    "slots": ("class A: __slots__ = ['pit']\na = A(); a.pit = DEPTH", "a.pit"),
    "dataclass": ("@dataclasses.dataclass\nclass A: pit: int = DEPTH", "A().pit"),
    "enum": ("E = enum.Enum('E', dict(A=DEPTH, B=0)); S = set(E)", "max(e.value for e in S)"),
    "entry": ("C = dict(pit=DEPTH, runs=RUNS, colour='red')", "C['pit']"),
    "whole dict": ("C = dict(pit=DEPTH, n_runs=RUNS)", "C.get('pit')"),
    "arguments": ("a = argparse.Namespace(pit=DEPTH, n=RUNS, colour='red')", "a.pit"),
    "long array": ("A = np.zeros(9999); A[5000] = DEPTH", "A.sum()"),
    "frame": ("D = pd.DataFrame(dict(x=[0] * 99 + [DEPTH] + [0] * 99))", "D.x.sum()"),
    "deep chain": ("L = [DEPTH]\nfor _ in range(5000): L = [L]", "len(L)"),
    "cached": ("@functools.cache\ndef f(): return DEPTH", "f()"),
    "numba": ("@numba.njit\ndef f(): return DEPTH", "f.py_func()"),
    "generator": ("def f(pit):\n while True: yield pit\ng = f(DEPTH)", "next(g)"),
    "tools": (
        "log, lock, draw = logging.getLogger('a'), threading.Lock(), random.choice",
        "(log, lock, draw, np.random.rand, sys.stderr, DEPTH)[-1]",
    ),
    "module constant": ("", "helper.PIT"),
    "module function": ("from helper import pit as f", "f()"),
    "import within": ("def f():\n from unplotted import PIT\n return PIT", "f()"),
    "import by name": ("import unplotted", "importlib.import_module('unplotted').PIT"),
    "somebody else's constant": (
        "from gymnasium.envs.classic_control import acrobot as a; a.AcrobotEnv.dt = DEPTH",
        "a.AcrobotEnv().dt",
    ),
    "registered id": (
        "def f(): return type('E', (Ledge,), dict(pit=DEPTH))()\n"
        "gym.registry['Pit3-v0'] = gym.envs.registration.EnvSpec('Pit3-v0', f)",
        "gym.make(f'Pit{3}-v0').unwrapped.pit",
    ),
    "environment variable": ("os.environ['PIT'] = 'DEPTH'", "int(os.getenv('PIT'))"),
    "file": ("", "np.loadtxt('pit%d.txt' % len('a'))"),
    "file read beforehand": ("f = functools.cache(lambda: np.loadtxt('pit1.txt')); f()", "f()"),
    "file beside a log": ("", "Path('log').write_text(str(os.times())) * np.loadtxt('pit1.txt')"),
}


@pytest.fixture
def project(tmp_path, monkeypatch):
    """Writes a user's files, and gives the text of a script that has no file, as in a notebook."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setenv("PIT", "0")
    monkeypatch.setattr("gymnasium.envs.classic_control.acrobot.AcrobotEnv.dt", 0.2)

    def forget():
        gym.registry.pop("Pit3-v0", None)
        for name in ("helper", "unplotted"):
            sys.modules.pop(name, None)

    def write(kind, depth=10, runs=2, colour="red"):
        def filled(text):
            text = text.replace("RUNS = 2", f"RUNS = {runs}\n" + "# A comment\n" * runs)
            return text.replace("DEPTH", str(depth)).replace("red'", f"{colour}'")

        forget()
        files = {"helper.py": HELPER, "unplotted.py": "PIT = DEPTH", "pit1.txt": "DEPTH"}
        for name, text in files.items():
            (tmp_path / name).write_text(filled(text))
        importlib.invalidate_caches()
        script = SCRIPT.format(setup=KINDS[kind][0], pit=KINDS[kind][1])
        return filled(script.replace('"red"', "'red'"))

    yield write
    forget()


@pytest.mark.parametrize("kind", KINDS)
def test_any_edit_is_refused_but_one_to_the_runs_or_the_plots(project, monkeypatch, kind):
    def execute(**edits):
        monkeypatch.setitem(sys.modules, "__main__", notebook := ModuleType("__main__"))
        exec(project(kind, **edits), vars(notebook))
        return srl.run(notebook.experiment, out="out", workers=1)["a"]

    execute()
    assert execute(runs=3, colour="blue").sizes["run"] == 3
    with pytest.raises(ValueError, match="there has been a change in"):
        execute(runs=3, depth=1000)


@pytest.mark.parametrize("kind", ["module constant", "module function"])
def test_an_edit_to_a_module_counts_before_it_is_reloaded(project, tmp_path, kind):
    exec(project(kind), notebook := {})
    srl.run(notebook["experiment"], out="out", workers=1)
    (tmp_path / "helper.py").write_text(HELPER.replace("DEPTH", "10") + "# Harmless")
    with pytest.raises(ValueError, match=r"helper.py \(which is not reloaded"):
        srl.run(notebook["experiment"], out="out", workers=1)
    importlib.reload(notebook["helper"])
    srl.run(notebook["experiment"], out="out", workers=1)


@pytest.mark.slow
def test_processes_agree_and_a_file_that_only_workers_read_counts(project, tmp_path):
    def execute(hash_seed, **edits):
        script = project("enum", **edits).replace("pit = ", "pit = np.loadtxt(f'pit{1}.txt') * ")
        (tmp_path / "s.py").write_text(script + "srl.run(experiment, out='out', workers=2)")
        (tmp_path / "pit1.txt").write_text(str(hash_seed))
        environment = os.environ | {"PYTHONHASHSEED": str(hash_seed)}
        return subprocess.run([sys.executable, "s.py"], env=environment, capture_output=True)

    assert execute(1).returncode == 0
    assert b"a change in pit1.txt. " in execute(2, runs=3, colour="blue").stderr


def test_an_edit_can_be_declared_harmless_once(tmp_path):
    def go(**options):
        return run(tmp_path, **options)["c"]

    first, CONFIG["prize"] = go(), 2
    with pytest.warns(UserWarning, match="despite changes in .*prize"):
        xr.testing.assert_identical(go(ignore_edits=True), first)
    xr.testing.assert_identical(go(), first)
    CONFIG["prize"] = 3
    with pytest.raises(ValueError, match="ignore_edits=True"):
        go()
    (tmp_path / "c.nc").unlink()
    assert go()["episode_return"].mean() == 3


@pytest.mark.parametrize("content", [None, "", "[]", '{"code": 1}'])
def test_without_a_record_of_the_inputs_nothing_is_taken_on_trust(tmp_path, content):
    run(tmp_path)
    record = tmp_path / "experiment.inputs.json"
    record.unlink() if content is None else record.write_text(content)
    with pytest.raises(ValueError, match="lost or damaged"):
        run(tmp_path)


def test_an_object_is_not_told_apart_by_its_address(tmp_path):
    generators = [np.random.default_rng(0), np.random.default_rng(0)]
    first, second = (run(tmp_path, params={"random": each})["c"] for each in generators)
    xr.testing.assert_identical(first, second)


@pytest.mark.parametrize("edit", [{"kwargs": {"bonus": 1}}, {"max_episode_steps": 900}])
def test_what_is_registered_with_an_id_is_part_of_the_experiment(tmp_path, monkeypatch, edit):
    def register(**settings):
        spec = gym.envs.registration.EnvSpec("Corridor-v0", Corridor, **settings)
        monkeypatch.setitem(gym.registry, spec.id, spec)

    register()
    run(tmp_path, "Corridor-v0")
    register(**edit)
    with pytest.raises(ValueError, match="a change in the id Corridor-v0"):
        run(tmp_path, "Corridor-v0")


def test_after_an_upgrade_even_our_own_runs_need_the_users_word(tmp_path, monkeypatch, capsys):
    file = tmp_path / "a.toml"
    file.write_text('env = "SuboptimaWorld-v0"\nruns = 2\nconditions.a.agent = "grc"')
    main(command := ["run", str(file), "--out", str(tmp_path / "out")])
    newer = identity.versions() | {"numpy": "99", "torch": "99"}
    monkeypatch.setattr(identity, "versions", lambda: newer)
    for more in ([], ["--dry-run"]):
        with pytest.raises(SystemExit, match=r"a change in numpy\. .*--ignore-edits"):
            main([*command, *more])
    main([*command, "--ignore-edits"])
    assert "despite changes in numpy" in capsys.readouterr().err
    main(command)


@pytest.mark.parametrize("summaries_only", [False, True])
def test_every_version_that_made_runs_is_listed(tmp_path, monkeypatch, summaries_only):
    with monkeypatch.context() as patch:
        older = identity.versions() | {"numpy": "1.0"}
        patch.setattr(identity, "versions", lambda: older)
        run(tmp_path, summaries_only=summaries_only)
    with pytest.warns(UserWarning, match="numpy"):
        results = run(tmp_path, ignore_edits=True, summaries_only=summaries_only, runs=4)
    assert results.versions["numpy"] == f"1.0, {np.__version__}"
    assert json.loads(srl.load_results(tmp_path)["c"].attrs["versions"]) == results.versions
