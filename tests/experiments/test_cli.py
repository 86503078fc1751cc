import os
import subprocess
import sys
import threading
from pathlib import Path

import pandas as pd
import pytest

import satisficing_rl as srl
from satisficing_rl.cli import main

FILE = """
env = "SuboptimaWorld-v0"
episodes = 100
runs = 10

[conditions."[/bold]"]
agent = "grc"
size = 4
exchange = "record"
sweep.params.alpha = [0.1, 0.5]
"""


@pytest.fixture(autouse=True)
def experiment_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "trial.toml").write_text(FILE)


def test_run_then_export(capsys):
    main(["run", "trial.toml"])
    printed = capsys.readouterr()
    summary = srl.load_results("results/trial").summary("[/bold]")
    regret = summary["regret"].sel(alpha=0.5).mean().item()
    [row] = [line for line in printed.out.splitlines() if "[/bold], alpha = 0.5" in line]
    assert float(row.split()[-1]) == pytest.approx(regret, rel=1e-4)
    assert "20/20 runs" in printed.err

    main(["export", "results/trial", "runs.csv", "--table", "runs"])
    assert pd.read_csv("runs.csv").query("alpha == 0.5")["regret"].mean() == pytest.approx(regret)


def test_a_dry_run_gives_sizes_and_writes_nothing(capsys, tmp_path):
    main(["run", "trial.toml", "--dry-run"])
    printed = capsys.readouterr().out
    assert not (tmp_path / "results").exists()
    assert "2 points × 10 runs × 100 episodes, compiled" in printed
    assert "Memory: " in printed
    assert "Disk: " in printed
    assert f"{srl.run('trial.toml')['[/bold]'].nbytes / 1000:.0f}" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "missing.toml"], "Error: missing.toml: No such file or directory"),
        (["run", "trial.toml", "--workers", "0"], "workers must be a whole number of at least 1"),
        (["run", "trial.toml", "--out", "trial.toml"], "is a file"),
        (["run", "trial.toml", "--import", "missing.py"], "no file missing.py"),
        (["export", ".", "a.csv"], "holds no results"),
        (["reproduce", "social-satisfying"], "Did you mean 'social-satisficing'?"),
    ],
)
def test_a_mistake_ends_in_one_message(arguments, message):
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert message in stop.value.code
    assert "\n" not in stop.value.code


@pytest.mark.skipif(sys.platform == "win32", reason="uses POSIX pipes and modes")
def test_export_writes_through_and_replaces_nothing_that_it_should_not(capfd):
    srl.run("trial.toml", out="r")

    def export(target):
        main(["export", "r", str(target), "--table", "runs"])

    (private := Path("private.csv")).touch(0o600)
    export(private)
    assert private.stat().st_mode & 0o777 == 0o600
    table = private.read_text()

    capfd.readouterr()
    for name in ("-", "/dev/stdout"):
        export(name)
        assert capfd.readouterr().out == table

    Path("all.csv").write_text("earlier\n")
    with Path("all.csv").open("a") as appended:
        export(f"/dev/fd/{appended.fileno()}")
    assert Path("all.csv").read_text() == "earlier\n" + table

    os.mkfifo(pipe := Path("pipe"))
    (writer := threading.Thread(target=export, args=[pipe])).start()
    assert pipe.read_text() == table
    writer.join()
    assert pipe.is_fifo()

    for own in (*Path("r").iterdir(), "r"):
        with pytest.raises(SystemExit, match=r"stored results use|is a folder"):
            export(own)
    assert srl.load_results("r")


def test_budgets_evaluations_and_changing_worlds(capsys):
    Path("trial.toml").write_text(
        FILE.replace("episodes = 100", "steps = 500\nevaluate_every = 5")
        + "schedule = [{ episode = 3, env_kwargs = { rewards = [1, 2, 3, 4, 5, 6, 7, 20] } }]"
    )
    main(["run", "trial.toml", "--dry-run"])
    assert "10 runs × 500 steps" in capsys.readouterr().out
    main(["run", "trial.toml"])
    assert "Greedy return" in " ".join(capsys.readouterr().out.split())

    results = srl.load_results("results/trial")["[/bold]"]
    for table, variable in [("episodes", "episode_return"), ("evaluations", "evaluation_return")]:
        main(["export", "results/trial", "a.csv", "--table", table])
        assert len(pd.read_csv("a.csv")) == results[variable].count()
    main(["export", "results/trial", "a.csv", "--table", "curves"])
    assert pd.read_csv("a.csv")["step"].max() == 500


@pytest.mark.filterwarnings("ignore")
def test_a_bug_in_your_own_code_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("buggy_agent.py").write_text(
        "import satisficing_rl as srl\n"
        "class Buggy(srl.GRC):\n"
        "    name = 'buggy'\n"
        "    def act(self, observation): return int('left')"
    )
    Path("trial.toml").write_text(FILE.replace('"grc"', '"buggy"'))
    with pytest.raises(SystemExit, match=r"(?s)Traceback.*buggy_agent.py., line 4.*'left'"):
        main(["run", "trial.toml", "--import", "buggy_agent.py", "--workers", "1"])
    del srl.agents.AGENTS["buggy"]


def test_list_shows_names_and_parameters(capsys):
    main(["list"])
    printed = capsys.readouterr().out
    for expected in ("SuboptimaWorld-v0", "slip=0.0", "sb3-ppo", "zeta=1.0", "social-discount"):
        assert expected in printed


def test_help_loads_nothing_heavy():
    program = (
        "import sys; from satisficing_rl.cli import main; main(['--help']);"
        "sys.exit(bool({'numba', 'xarray', 'pandas', 'matplotlib'} & set(sys.modules)))"
    )
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert b"reproduce" in done.stdout
