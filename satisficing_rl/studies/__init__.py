"""The two papers' experiments, and studies of the questions that they leave open."""

import pkgutil
from importlib import import_module
from pathlib import Path

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from satisficing_rl import checks
from satisficing_rl.analysis import report
from satisficing_rl.experiments import runner
from satisficing_rl.studies.study import Claim, Study

PAPERS = ("social-satisficing", "social-discount")

_FOUND = {
    study.name: study
    for module in pkgutil.iter_modules(__path__)
    for study in vars(import_module(f"{__name__}.{module.name}")).values()
    if isinstance(study, Study)
}
STUDIES = {name: _FOUND[name] for name in (*PAPERS, *sorted(_FOUND))}
"""Every `Study` that a file here defines."""
EARLIER_NAMES = ["differing-worlds", "group-size", "liars", "mixed-groups", "numbers-sent"]
EARLIER_NAMES += ["reward-noise", "sharing-interval", "shuffled-rewards"]
"""The questions that `sharing` now answers."""

_STYLES = {True: "bold green", False: "bold red", None: "bold yellow"}


def run_study(name: str, out: Path, runs: int | None = None, workers: int | None = None) -> None:
    """Run a study, print its verdicts, and write its report and figures in `out`/`name`."""
    study = STUDIES["sharing" if name in EARLIER_NAMES else checks.one_of("study", name, STUDIES)]
    runs = checks.whole_number("runs", study.experiment["runs"] if runs is None else runs, 1)
    folder = Path(out) / name
    console = Console(markup=False, emoji=False, highlight=False)
    console.print(Text.assemble((name, "bold"), f": {study.summary}"), soft_wrap=True)

    experiment = {**study.experiment, "runs": runs}
    store, results = runner.run_in_free_folder(experiment, folder / f"runs-{runs}", workers=workers)
    claims = list(study.judge(results))
    _print_claims(console, claims)
    pictures = study.draw(results, folder / report.FIGURES)
    page = report.write_page(
        folder, results, pictures, title=name, introduction=study.summary, claims=claims
    )
    console.print(
        f"\nReport:  {page}\nFigures: {folder / report.FIGURES}\nResults: {store}\n", soft_wrap=True
    )


def _print_claims(console: Console, claims: list[Claim]) -> None:
    table = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for claim in claims:
        table.add_row()
        verdict = Text(claim.verdict, _STYLES[claim.holds])
        table.add_row(verdict, Text.assemble((claim.text, "bold"), f"\n{claim.measured}."))
    console.print(table)
    if any(claim.holds is None for claim in claims):
        console.print("\nAn unclear claim needs more runs, or a case that these runs lack.")
