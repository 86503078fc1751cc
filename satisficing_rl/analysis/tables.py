"""Results as tidy rows, for pandas and for CSV files."""

import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr

from satisficing_rl import checks
from satisficing_rl.files import binary_output
from satisficing_rl.store.files import INPUTS, MANIFEST

ROWS = {
    "episodes": ("episode_return",),
    "runs": ("mean_return",),
    "curves": ("episode_return_mean",),
    "evaluations": ("evaluation_return", "evaluation_return_mean"),
}
"""Each table has a row for every value of one variable: whichever of these a condition has."""

_LAST_DIMS = ("run", "member", "processor", "episode", "step", "evaluation", "state", "action")
_ROWS_AT_ONCE = 200_000
_STORED_FILES = ("*.nc", "*.npz", MANIFEST, INPUTS, ".lock", "report.html")


def choose(
    datasets: Mapping[str, xr.Dataset], table: str, wanted: Sequence[str] | None
) -> dict[str, xr.Dataset]:
    """Each condition's columns. A condition that has none of them is left out."""
    rows = {name: it[row] for name, it in datasets.items() for row in ROWS[table] if row in it}
    if not rows:
        raise ValueError("No condition was evaluated. Set evaluate_every in the experiment")
    known = {str(variable): None for name in rows for variable in datasets[name]}
    wanted = checks.some_of("variable", wanted or (), known)
    chosen = {}
    for name, row in rows.items():
        dataset = datasets[name]
        fitting = dataset.drop_vars("best_return").drop_dims({*dataset.dims} - {*row.dims})
        if columns := [each for each in wanted or fitting if each in dataset]:
            chosen[name] = dataset[columns]
    return chosen


def dataframe(chosen: Mapping[str, xr.Dataset]) -> pd.DataFrame:
    frames = [
        _frame(dataset).assign(condition=name).astype({"condition": pd.CategoricalDtype([*chosen])})
        for name, dataset in chosen.items()
    ]
    return pd.concat(frames, ignore_index=True)[_columns(chosen)]


def write_csv(path: Path, chosen: Mapping[str, xr.Dataset]) -> None:
    if any(map(path.resolve().match, _STORED_FILES)):
        raise ValueError(f"{path} is a name that stored results use. Choose a name such as a.csv")
    columns = _columns(chosen)
    with binary_output(path) as file:
        pd.DataFrame(columns=list(map(spreadsheet_text, columns))).to_csv(file, index=False)
        for name, dataset in chosen.items():
            labels = {
                dim: list(map(spreadsheet_text, index))
                for dim, index in dataset.indexes.items()
                if pd.api.types.is_string_dtype(index)
            }
            for block in _blocks(dataset.assign_coords(labels)):
                frame = _frame(block).assign(condition=spreadsheet_text(name))
                frame.reindex(columns=columns).to_csv(file, index=False, header=False)


def spreadsheet_text(text: str) -> str:
    """Put an apostrophe before text that a spreadsheet would take for a formula."""
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text


def _dims(dataset: xr.Dataset) -> list[str]:
    widest_first = sorted(dataset.data_vars.values(), key=lambda variable: -variable.ndim)
    return list(dict.fromkeys(str(dim) for variable in widest_first for dim in variable.dims))


def _columns(chosen: Mapping[str, xr.Dataset]) -> list[str]:
    dims = dict.fromkeys(dim for dataset in chosen.values() for dim in _dims(dataset))
    usual = [dim for dim in _LAST_DIMS if dim in dims]
    variables = [str(name) for dataset in chosen.values() for name in dataset.data_vars]
    return list(
        dict.fromkeys(["condition", *(d for d in dims if d not in usual), *usual, *variables])
    )


def _frame(dataset: xr.Dataset) -> pd.DataFrame:
    frame = dataset.to_dataframe(_dims(dataset)).reset_index()
    # An absent member has no row, and nor has an episode or an evaluation after a run's end.
    played = frame.columns.intersection(["episode_return", "evaluation_return"])
    return frame.dropna(how="all", subset=played) if len(played) else frame


def _blocks(dataset: xr.Dataset) -> Iterator[xr.Dataset]:
    """Slices of a dataset, in the order of its rows."""
    rows = math.prod(dataset.sizes.values())
    if rows <= _ROWS_AT_ONCE:
        yield dataset
        return
    dim = next(dim for dim in _dims(dataset) if dataset.sizes[dim] > 1)
    step = max(_ROWS_AT_ONCE * dataset.sizes[dim] // rows, 1)
    for start in np.arange(0, dataset.sizes[dim], step):
        yield from _blocks(dataset.isel({dim: slice(start, start + step)}))
