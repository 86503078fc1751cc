"""Runs the code in the README, the manual and the example folders.

In a page, a block with `title="name"` is saved under that name, `python` blocks run in order in
one process, and so do the `$ satisficing-rl` lines of `console` blocks. `sh` blocks are not run.
"""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import satisficing_rl as srl

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="(.+?)")?\n(.*?)^```', re.DOTALL | re.MULTILINE)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
    if re.search(r"^```(python|console)", page.read_text(encoding="utf-8"), re.MULTILINE)
]


def label(path):
    return path.relative_to(ROOT).as_posix()


@pytest.fixture
def python(tmp_path, monkeypatch):
    """Runs Python in a folder that has the examples, and gives what it printed."""
    for folder in ("agents", "envs"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")

    def run(*arguments):
        done = subprocess.run([sys.executable, *arguments], capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


@pytest.mark.parametrize("page", PAGES, ids=label)
def test_the_code_in_a_page_runs(page, python):
    script = []
    for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            script.append(f"__import__('pathlib').Path({title!r}).write_text({text!r}, 'utf-8')")
        elif language == "python":
            script.append(text)
        elif language == "console":
            for line in re.findall(r"^\$ satisficing-rl (.*)", text, re.MULTILINE):
                command = [
                    sys.executable,
                    "-m",
                    "satisficing_rl",
                    *shlex.split(line, comments=True),
                ]
                script.append(f"__import__('subprocess').run({command!r}, check=True)")
    Path("page.py").write_text("\n".join(script), encoding="utf-8")
    python("page.py")


@pytest.mark.parametrize("example", sorted(ROOT.glob("agents/*.py")), ids=label)
def test_an_example_script_runs_and_reports(example, python):
    assert python(label(example)).strip()


@pytest.mark.parametrize("example", sorted(ROOT.glob("agents/*.toml")), ids=label)
def test_an_example_experiment_runs(example, python):
    python("-m", "satisficing_rl", "run", label(example), "--out", "out")
    results = srl.load_results("out")
    assert all(results.summary(name)["final_return"].notnull().any() for name in results)


def test_the_api_reference_has_every_public_name():
    reference = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    for name in srl.__all__:
        assert f"::: {getattr(srl, name).__module__}.{name}\n" in reference
