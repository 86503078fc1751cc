"""The commands. Each imports what it needs, so that `--help` is immediate."""

import importlib
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

from satisficing_rl import __version__, checks, files
from satisficing_rl.experiments.terms import Terms

app = App(
    name="satisficing-rl",
    help="Satisficing and social reinforcement learning.",
    version=__version__,
    default_parameter=Parameter(negative=()),
    result_action="return_none",
    suppress_keyboard_interrupt=False,
)

imported: set[str] = set()
"""The files and folders of the modules that were given to `--import`."""

_YOURS = "A module or .py file that registers your own agents, exchanges or environments."
Imports = Annotated[Sequence[str], Parameter(name="--import", help=_YOURS)]
Workers = Annotated[int | None, Parameter(help="How many cores to use. By default, all of them.")]
Scheduler = Annotated[str | None, Parameter(help="The address of a Dask scheduler to compute on.")]


@Parameter(name="*")
@dataclass(frozen=True)
class StudyOptions:
    out: Path = Path("results")
    """The folder to make each study's folder in."""
    runs: int | None = None
    """Runs of each condition. The default is the study's own."""
    workers: Workers = None


@app.command(sort_key=0)
def run(
    file: Path,
    /,
    *,
    out: Path | None = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    dry_run: bool = False,
    ignore_edits: bool = False,
    imports: Imports = (),
) -> None:
    """Run an experiment file, or continue one that was stopped.

    Args:
        file: The experiment, in TOML.
        out: The folder for the results. The default is results/ and the file's name.
        dry_run: Only check the file, and print its conditions and the memory and disk they need.
        ignore_edits: Reuse the stored runs although code, files or packages have changed.
    """
    _import(imports)
    from satisficing_rl.cli import overview
    from satisficing_rl.experiments import runner

    out = out or Path("results", file.stem)
    if dry_run:
        overview.print_plan(file, out, workers, ignore_edits)
        return
    results = runner.run(
        file,
        out=out,
        workers=workers,
        scheduler=scheduler,
        progress=True,
        ignore_edits=ignore_edits,
    )
    overview.print_scores(results, out)


@app.command(sort_key=1)
def report(directory: Path, /, *, threshold: float | None = None) -> None:
    """Write an HTML report and figures from stored results.

    Args:
        directory: The folder that `run` wrote.
        threshold: The return that counts as solved. The default is 5% under the best attainable.
    """
    from satisficing_rl.analysis.report import write_report

    print(f"Wrote {write_report(directory, threshold=threshold)}")


@app.command(sort_key=2)
def export(
    directory: Path,
    csv: Annotated[Path, Parameter(allow_leading_hyphen=True)],
    /,
    *,
    table: Literal["episodes", "runs", "curves", "evaluations"] | None = None,
    variable: Sequence[str] = (),
) -> None:
    """Write stored results as a CSV file.

    Args:
        directory: The folder that `run` wrote.
        csv: The file to write, or - for the standard output.
        table: A row for each run, member and episode; each run's scores; curves over runs; or the
            greedy policy's evaluations.
        variable: A column to write, in place of the table's usual ones. May be repeated.
    """
    from satisficing_rl.analysis.results import load_results

    load_results(directory).to_csv(csv, table, variable)
    if files.descriptor_of(csv) is None:
        print(f"Wrote {csv}")


@app.command(sort_key=3)
def reproduce(name: str | None = None, /, *, options: StudyOptions | None = None) -> None:
    """Reproduce a paper's figures, and judge its claims.

    Args:
        name: social-satisficing or social-discount. The default is both.
    """
    from satisficing_rl.studies import PAPERS

    for paper in PAPERS if name is None else [checks.one_of("paper", name, PAPERS)]:
        study(paper, options=options)


@app.command(sort_key=4)
def study(name: str, /, *, options: StudyOptions | None = None) -> None:
    """Run a named study, and draw its figure.

    Args:
        name: One of the studies that `list` shows.
    """
    from satisficing_rl.studies import run_study

    run_study(name, **vars(options or StudyOptions()))


@app.command(sort_key=5)
def compare(
    env_id: str = "SuboptimaWorld-v0",
    /,
    *,
    out: Path = Path("results/compare"),
    agent: Sequence[str] = (),
    terms: Annotated[Terms | None, Parameter(name="*")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    imports: Imports = (),
) -> None:
    """Compare satisficers with Stable-Baselines3 on an environment.

    Args:
        env_id: Any Gymnasium id.
        out: The folder for the table and the figure.
        agent: An agent to compare. May be repeated. The default is satisficer, grc, sb3-ppo,
            sb3-dqn and sb3-a2c, with continuous-satisficer for grc on continuous observations.
    """
    _import(imports)
    from satisficing_rl.experiments.compare import compare

    given = vars(terms or Terms())
    compare(env_id, out, agents=agent, workers=workers, scheduler=scheduler, **given)


@app.command(name="list", sort_key=6)
def list_names(
    kind: Literal["environments", "agents", "exchanges", "studies"] | None = None,
    /,
    *,
    imports: Imports = (),
) -> None:
    """Show the environments, agents, exchanges and studies, with their parameters.

    Args:
        kind: Show only these.
    """
    _import(imports)
    from satisficing_rl.cli.overview import print_names

    print_names(kind)


def _import(modules: Sequence[str]) -> None:
    """Import each module's name or .py file."""
    for module in modules:
        file = Path(module)
        if file.suffix == ".py" and not file.is_file():
            raise FileNotFoundError(f"There is no file {file} to import")
        folder, name = (file.parent, file.stem) if file.suffix == ".py" else (Path(), module)
        # Through sys.path, so that worker processes can import it too.
        sys.path.insert(0, str(folder.resolve()))
        found = Path(getattr(importlib.import_module(name), "__file__", None) or "").resolve()
        if file.suffix == ".py" and found != file.resolve():
            raise ImportError(f"Another module is already called {name}. Rename {file}")
        package = sys.modules[name.partition(".")[0]]
        imported.update(getattr(package, "__path__", None) or [str(package.__file__)])
