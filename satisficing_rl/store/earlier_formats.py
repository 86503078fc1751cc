"""Results of format 1, which has no checksums."""

import json
import subprocess
import sys
from pathlib import Path
from typing import IO, Any

import xarray as xr

_ATTRIBUTES = {"condition", "fingerprint", "runs", "seed", "summaries_only"}
# Reads all but a file's numbers, and ends its process if HDF5 is caught in a loop.
_TRIAL_READ = """
import faulthandler, sys, h5py
faulthandler.dump_traceback_later(4, exit=True)
with h5py.File(open(sys.argv[1], "rb")) as file:
    for each in [file, *file.values()]:
        dict(each.attrs), getattr(each, "dtype", None) == object and each[()]
"""


def load_version_1(file: IO[bytes], path: Path) -> xr.Dataset:
    """With no checksum to go by, another process tries the file first. Damage raises any error."""
    trial = [sys.executable, "-P", "-c", _TRIAL_READ, str(path)]
    if file.read(4) != b"\x89HDF" or subprocess.run(trial, capture_output=True).returncode:
        raise ValueError("HDF5 cannot read it")
    file.seek(0)
    dataset = xr.load_dataset(file, engine="h5netcdf")
    for name in ("experiment", "versions", "swept"):
        json.loads(dataset.attrs[name])
    if dataset.attrs["format_version"] != 1 or _ATTRIBUTES - dataset.attrs.keys():
        raise ValueError("its checksum or an attribute is missing")
    return dataset


def has_other_settings(manifest: dict[str, Any], dataset: xr.Dataset) -> bool:
    """Format 1 has a condition's settings twice, which shows damage to either."""
    ((name, own),) = json.loads(dataset.attrs["experiment"])["conditions"].items()
    texts = (json.dumps(each | {"runs": None}) for each in (own, manifest["conditions"][name]))
    here, there = (json.loads(text, parse_constant=str) for text in texts)
    return manifest["format_version"] == 1 and here != there
