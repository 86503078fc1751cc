import subprocess
import sys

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
