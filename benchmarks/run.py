"""Time every interface beside its peer, and print the tables of docs/benchmarks.md."""

import argparse
from collections.abc import Iterable, Iterator
from importlib import import_module
from pathlib import Path

from timing import Comparison

TABLES = {
    "The engine": ("numpy_papers", "bandits"),
    "Other jobs": ("engine", "large_group", "sweep"),
    "From Python": ("environments", "against_table_rl", "interfaces", "aspirations", "against_sb3"),
}
"""A suite is a module. Its `comparisons` are the page's rows, and `--all` adds its `more`."""
SUITES = (*(suite for suites in TABLES.values() for suite in suites), "waiting")


def rows_of(heading: str, options: argparse.Namespace) -> Iterator[Comparison]:
    if heading == "The engine" and options.c_yardstick:
        for avx2 in (False, True)[: 1 + options.avx2]:
            yield import_module("c_loop").comparison(options.c_yardstick, avx2)
    for suite in (import_module(name) for name in TABLES[heading] if name in options.only):
        for part in ("comparisons", "more")[: 1 + options.all]:
            yield from getattr(suite, part, list)()


def show(heading: str, columns: str, rule: str, rows: Iterable[Iterable[str]]) -> None:
    for number, cells in enumerate(rows):
        if number == 0:
            print(f"\n## {heading}\n\n{columns}\n{rule}")
        print(f"| {' | '.join(cells)} |", flush=True)


def figure(value: float) -> str:
    if value >= 1e6:
        return f"{figure(value / 1e6)}M"
    return f"{float(f'{value:.3g}'):,g}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="*", choices=SUITES, default=SUITES)
    parser.add_argument("--all", action="store_true", help="add the rows that the page leaves out")
    parser.add_argument("--c-yardstick", type=Path, help="C source of GRC × 4, to compare with")
    parser.add_argument("--avx2", action="store_true", help="compare also in code for AMD's Zen 3")
    options = parser.parse_args()

    for heading in TABLES:
        rows = (
            (row.interface, figure(row.speed), row.peer, f"{figure(row.ratio)}×")
            for row in rows_of(heading, options)
        )
        show(heading, "| Job | Speed | Peer | Ratio |", "|---|--:|---|--:|", rows)
    if "waiting" in options.only:
        waits = ((what, f"{seconds:.1f}") for what, seconds in import_module("waiting").waits())
        show("Waiting", "| Wait | Seconds |", "|---|--:|", waits)


if __name__ == "__main__":
    main()
