"""What an experiment gives back."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray
from xarray.indexes import PandasIndex

from satisficing_rl import checks
from satisficing_rl.analysis import summaries, tables
from satisficing_rl.analysis.summaries import Dims, Scoring
from satisficing_rl.store import loading
from satisficing_rl.store.files import Arrays, Versions, from_json

Variables = dict[str, tuple[Dims, NDArray[Any]]]
"""Each variable's dimensions and values."""


class Results(Mapping[str, xr.Dataset]):
    """Each condition's results as an xarray Dataset, by name, in the experiment's order."""

    def __init__(self, datasets: Mapping[str, xr.Dataset]) -> None:
        self._datasets = dict(datasets)

    def __getitem__(self, name: str) -> xr.Dataset:
        try:
            return self._datasets[checks.one_of("condition", name, self._datasets)]
        except ValueError as error:
            raise KeyError(str(error)) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._datasets)

    def __len__(self) -> int:
        return len(self._datasets)

    def __repr__(self) -> str:
        lines = [
            f"  {name}: {', '.join(map(str, dataset.data_vars))} over {dict(dataset.sizes)}"
            for name, dataset in self.items()
        ]
        return "\n".join(["Results", *lines])

    @property
    def experiment(self) -> dict[str, Any]:
        """The experiment as it was run, with shared settings and defaults spelt out."""
        return {"conditions": {name: settings_of(each.attrs) for name, each in self.items()}}

    @property
    def versions(self) -> dict[str, str]:
        """The versions of Python and of the packages that computed the results.

        If runs were made with several versions of one package, commas separate them.
        """
        return merged_versions(json.loads(each.attrs["versions"]) for each in self.values())

    def swept(self, name: str) -> tuple[str, ...]:
        """The names of a condition's swept dimensions."""
        return tuple(json.loads(self[name].attrs["swept"]))

    def summary(self, name: str) -> xr.Dataset:
        """Curves averaged over runs, and each run's scores: what `summaries_only` would keep."""
        dataset = self[name]
        return dataset if dataset.attrs["summaries_only"] else _summary(dataset, self.swept(name))

    def to_dataframe(
        self, table: str | None = None, variables: Sequence[str] | None = None
    ) -> pd.DataFrame:
        """All conditions in one tidy table.

        Args:
            table: "episodes", with a row for each run, member and episode; "runs", with each
                run's scores; "curves", with means and standard deviations over runs; or
                "evaluations", with a row for each evaluation of the greedy policy. The
                default is "episodes", or "curves" if a condition kept only summaries.
            variables: The columns to give, in place of the table's usual ones.
        """
        return tables.dataframe(self._table(table, variables))

    def to_csv(
        self,
        path: str | os.PathLike[str],
        table: str | None = None,
        variables: Sequence[str] | None = None,
    ) -> None:
        """Write the table that `to_dataframe` gives, without holding it all in memory.

        `path` may be a pipe, or `-` for the standard output.
        """
        tables.write_csv(Path(path), self._table(table, variables))

    def _table(self, table: str | None, variables: Sequence[str] | None) -> dict[str, xr.Dataset]:
        summarised = [name for name in self if self[name].attrs["summaries_only"]]
        table = table or ("curves" if summarised else "episodes")
        if checks.one_of("table", table, tables.ROWS) == "episodes" and summarised:
            raise ValueError(
                f"Condition {summarised[0]!r} kept only summaries. Ask for 'runs' or 'curves'"
            )
        if table in ("runs", "curves"):
            return tables.choose({name: self.summary(name) for name in self}, table, variables)
        return tables.choose(self, table, variables)


def load_results(directory: str | os.PathLike[str]) -> Results:
    """Read the results that `run` stored in `directory`.

    A condition that is not finished is left out, with a warning.

    Raises:
        FileNotFoundError: No condition is finished.
        ValueError: A file is damaged, or is from another experiment.
        OSError: A file cannot be read just now.
    """
    return Results(loading.load(Path(directory)))


def merged_versions(several: Iterable[Versions]) -> Versions:
    found: dict[str, set[str]] = {}
    for versions in several:
        for package, listed in versions.items():
            found.setdefault(package, set()).update(listed.split(", "))
    return {package: ", ".join(sorted(each)) for package, each in found.items()}


def settings_of(attrs: Mapping[str, Any]) -> dict[str, Any]:
    """A condition's settings as it was run, from its Dataset's attributes."""
    (settings,) = from_json(attrs["experiment"])["conditions"].values()
    return settings


def assemble(
    kept: Variables,
    points: list[Arrays],
    recorded: Mapping[str, Dims],
    swept: Mapping[str, NDArray[Any]],
    attrs: Mapping[str, Any],
) -> xr.Dataset:
    """A condition's Dataset, over the arrays that were `kept` and the summary of each point.

    `recorded` has the variables' dimensions in one run. Where a point has less, there is NaN.
    """
    variables, settings, grid = dict(kept), settings_of(attrs), tuple(map(len, swept.values()))
    for name in {name: None for point in points for name in point if name not in kept}:
        own = summaries.dimensions(name, recorded, bool(settings.get("steps")))
        nothing = np.full([0] * len(own), np.nan)
        values = summaries.stacked([point.get(name, nothing)[None] for point in points])
        variables[name] = (*swept, *own), values.reshape(grid + values.shape[1:])
    data = {name: xr.Variable(*variable, fastpath=True) for name, variable in variables.items()}

    labels: Any = {dim: np.arange(n) for each in data.values() for dim, n in each.sizes.items()}
    # These two count the steps and the episodes that had been played.
    if "step" in labels:
        labels["step"] = summaries.step_marks(settings["steps"])
    if "evaluation" in labels:
        labels["evaluation"] = settings["evaluate_every"] * (labels["evaluation"] + 1)
    # The plain constructor would import Dask, where it is installed, which takes half a second.
    indexes = {dim: PandasIndex(_index(each), dim) for dim, each in (labels | dict(swept)).items()}
    coordinates = {dim: index.create_variables()[dim] for dim, index in indexes.items()}
    return xr.Dataset(data, xr.Coordinates(coordinates, indexes), attrs)


def _summary(dataset: xr.Dataset, swept: Dims) -> xr.Dataset:
    recorded = {str(name): it for name, it in dataset.data_vars.items() if "run" in it.dims}
    settings, best = settings_of(dataset.attrs), dataset["best_return"].to_numpy()
    points = []
    for index in np.ndindex(best.shape[: len(swept)]):
        runs = {name: it.to_numpy()[index] for name, it in recorded.items()}
        summary = summaries.of_all_runs(runs, Scoring.of(best[index], settings))
        points.append({"best_return": best[index]} | summary)
    dims: Any = {name: it.dims[len(swept) + 1 :] for name, it in recorded.items()}
    return assemble({}, points, dims, {dim: dataset[dim].values for dim in swept}, dataset.attrs)


def _index(labels: NDArray[Any]) -> pd.Index:
    # Such as whole numbers that are too large for any of the types of NetCDF.
    if labels.dtype == object and not isinstance(labels[0], str):
        rounded = labels.astype(float)
        labels = rounded if len(set(rounded)) == len(labels) else labels.astype(str)
    return pd.Index(labels)
