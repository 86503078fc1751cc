"""Reading the finished conditions of a folder."""

import warnings
from pathlib import Path

import xarray as xr

from satisficing_rl.store import files
from satisficing_rl.store.files import MANIFEST, DamagedFile


def load(folder: Path) -> dict[str, xr.Dataset]:
    try:
        manifest = files.read_manifest(folder)
    except (FileNotFoundError, NotADirectoryError, DamagedFile) as problem:
        return _without_manifest(folder, problem)
    datasets, unfinished = {}, []
    for name, settings in manifest["conditions"].items():
        try:
            datasets[name] = files.read_condition(folder, name, manifest)
        except FileNotFoundError:
            unfinished.append(f"Condition {name!r} in {folder} is unfinished.")
            continue
        except DamagedFile as error:
            error.add_note("Run the experiment again to remake it, or move it to read the rest.")
            raise
        if (runs := datasets[name].attrs["runs"]) < settings["runs"]:
            unfinished.append(f"Condition {name!r} has {runs:,} of its {settings['runs']:,} runs.")
    advice = " ".join([*unfinished, "Run the experiment again to continue"])
    if not datasets:
        raise FileNotFoundError(advice)
    if unfinished:
        warnings.warn(advice, stacklevel=3)
    return datasets


def _without_manifest(folder: Path, problem: Exception) -> dict[str, xr.Dataset]:
    """Each file describes itself, so only the order of the conditions is lost."""
    is_damaged = isinstance(problem, DamagedFile)
    if datasets := files.results_in(folder):
        cause = problem if is_damaged else f"There is no {MANIFEST} in {folder}"
        warnings.warn(f"{cause}. These conditions have sound files: {[*datasets]}", stacklevel=4)
        return datasets
    if is_damaged:
        raise problem
    inner = ", ".join(str(each.parent) for each in sorted(folder.glob(f"*/{MANIFEST}")))
    hint = f"Did you mean {inner}?" if inner else f"There is no {MANIFEST} in it."
    raise FileNotFoundError(f"{folder} holds no results. {hint}") from None
