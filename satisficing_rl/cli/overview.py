"""What the command line prints: a dry run, the scores at the end, and the names on offer."""

import inspect
import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import starmap
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from rich.console import Console
from rich.filesize import decimal
from rich.table import Column, Table

from satisficing_rl.analysis import scores
from satisficing_rl.analysis.entries import Entry, best_entries, entries
from satisficing_rl.analysis.results import Results
from satisficing_rl.analysis.summaries import EVALUATIONS
from satisficing_rl.envs import ENVIRONMENTS
from satisficing_rl.exchanges import EXCHANGES
from satisficing_rl.experiments import capacity, identity, registry
from satisficing_rl.experiments.plan import Condition, lay_out
from satisficing_rl.experiments.spec import read_experiment
from satisficing_rl.experiments.variables import GUESSED_EPISODE_STEPS
from satisficing_rl.store.folder import Store

_MOST_POINTS_SHOWN = 12
_SCORES = ("mean_return", "final_return", "regret", "satisficing_regret", EVALUATIONS)
# Names are the user's text, so nothing in them is read as markup.
console = Console(markup=False, emoji=False, highlight=False)


def print_plan(file: Path, out: Path, workers: int | None, ignore_edits: bool) -> None:
    """Print the conditions and their needs, then raise any error that a real run would."""
    with ExitStack() as stack:
        given, _ = read_experiment(file)
        inputs, conditions = identity.inputs(given, file, out, stack), lay_out(given, file)
    for condition in conditions:
        console.print(condition.name, style="bold")
        for line in _description(condition):
            console.print(f"  {line}", soft_wrap=True)
    cores = capacity.cores_that_fit(conditions, workers)
    memory = decimal(sum(capacity.memory_needed(conditions, cores).values()))
    free = decimal(capacity.free_memory())
    console.print(f"\nMemory: {memory} besides Python's own, of {free} free, with {cores} cores")
    if any(condition.settings["steps"] for condition in conditions):
        console.print(f"Sizes under a budget of steps suppose {GUESSED_EPISODE_STEPS} an episode.")
    disk, free = decimal(capacity.disk_needed(conditions)), decimal(capacity.free_disk(out))
    console.print(f"Disk: {disk}, of {free} free")
    capacity.check_folder(folder := Store(out, conditions, inputs), conditions)
    folder.check_inputs(ignore_edits)


def print_scores(results: Results, out: Path) -> None:
    """Print each point's mean scores. Of a large sweep, print each world's best points."""
    rows = []
    for name in results:
        points = entries(results, name)
        shown = best_entries(points, _MOST_POINTS_SHOWN)
        rows += [(each.label, _mean_scores(each)) for each in shown]
        if hidden := len(points) - len(shown):
            rows.append((f"and {hidden:,} more points", {}))
    headings = list(dict.fromkeys(heading for _, known in rows for heading in known))
    numbers = (Column(each, justify="right") for each in headings)
    cells = ([label, *(known.get(each, "") for each in headings)] for label, known in rows)
    console.print(_table([Column("Condition", overflow="fold"), *numbers], cells))
    command = f"satisficing-rl report {shlex.quote(str(out))}"
    console.print(f"\nStored in {out}. For figures and intervals: {command}", soft_wrap=True)


def print_names(kind: str | None) -> None:
    """Print the environments, agents, exchanges and studies, or one kind of them."""
    kinds = {
        "environments": _environments(),
        "agents": starmap(_entry, registry.named_agents().items()),
        "exchanges": starmap(_entry, EXCHANGES.items()),
        "studies": _studies(),
    }
    for title in [kind] if kind else kinds:
        names = Column(title.capitalize(), style="bold", no_wrap=True)
        console.print(_table([names, Column(overflow="fold")], kinds[title]), "")


def _mean_scores(entry: Entry) -> dict[str, str]:
    """Those that are known, by heading."""
    means = {scores.TITLES[name]: scores.estimate(entry.summary, name).value for name in _SCORES}
    return {heading: f"{mean:.5g}" for heading, mean in means.items() if not np.isnan(mean)}


def _description(condition: Condition) -> Iterator[str]:
    swept = dict.fromkeys(condition.settings["sweep"], "(swept)")
    settings: dict[str, Any] = condition.settings | swept
    players = condition.points[0].recipes[0].envs[0].players
    members = settings["members"] or [{"count": len(players) or settings["size"]}]
    group = " + ".join(
        f"{each.get('agent', settings['agent'])} × {each.get('count', 1)}" for each in members
    )
    yield f"{group}, exchange {settings['exchange']}, in {settings['env']}"
    if players:
        yield f"players: {', '.join(map(str, players))}"
    for table in ("params", "exchange_params", "env_kwargs"):
        if settings[table]:
            yield f"{table}: {registry.assignments(settings[table])}"
    for event in settings["schedule"]:
        yield f"event: {registry.assignments(event)}"
    for key, values in settings["sweep"].items():
        yield f"swept over {key}: {', '.join(map(str, values))}"
    points = f"{len(condition.points):,} points × " if condition.swept else ""
    engine = "compiled" if all(it.compiled for it in condition.points) else "stepped in Python"
    budget = "steps" if settings["steps"] else "episodes"
    yield f"{points}{condition.runs:,} runs × {settings[budget]:,} {budget}, {engine}"
    if every := settings["evaluate_every"]:
        yield f"evaluated every {every:,} episodes, over {settings['evaluate_episodes']:,}"
    kept = "summaries of " * condition.summaries_only + ", ".join(settings["record"])
    yield f"keeps {kept}: {decimal(capacity.result_bytes(condition))}"


def _environments() -> Iterator[tuple[str, str]]:
    """Ours, and those that the user has registered."""
    for name, spec in gym.registry.items():
        entry = spec.entry_point
        module = entry if isinstance(entry, str) else getattr(entry, "__module__", "gymnasium.")
        if name in ENVIRONMENTS or not module.startswith("gymnasium."):
            yield _entry(name, registry.env_class(spec), spec.kwargs)
    yield "others", "Any other Gymnasium id, such as FrozenLake-v1 or Taxi-v4."


def _studies() -> Iterator[tuple[str, str]]:
    from satisficing_rl.studies import STUDIES

    yield from ((name, study.summary) for name, study in STUDIES.items())


def _entry(
    name: str, factory: registry.Factory, preset: dict[str, Any] | None = None
) -> tuple[str, str]:
    parameters = {}
    with suppress(ImportError):  # Its summary names the extra that it needs.
        parameters = registry.defaults(factory) | (preset or {})
    parameters.pop("render_mode", None)
    summary = (inspect.getdoc(factory) or "").partition("\n")[0]
    return name, "\n".join(filter(None, [summary, registry.assignments(parameters)]))


def _table(columns: Sequence[Column], rows: Iterable[Sequence[str]]) -> Table:
    table = Table(*columns, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    return table
