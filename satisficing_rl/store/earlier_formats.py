"""Results of format 1, which has no checksums."""

import json
import subprocess
import sys
from pathlib import Path
from typing import IO, Any

import xarray as xr

_ATTRIBUTES = ("condition", "fingerprint", "runs", "seed", "summaries_only")
_JSON_ATTRIBUTES = ("experiment", "versions", "swept")
_HDF5 = b"\x89HDF"
# Reads all but a file's numbers, and ends its process if HDF5 is caught in a loop.
_TRIAL_READ = """
import faulthandler, sys, h5py
faulthandler.dump_traceback_later(4, exit=True)
with h5py.File(open(sys.argv[1], "rb")) as file:
    for each in [file, *file.values()]:
        dict(each.attrs), getattr(each, "dtype", None) == object and each[()]
"""


def load_version_1(file: IO[bytes], path: Path) -> xr.Dataset | None:
    """With no checksum to go by, another process tries the file first."""
    if file.read(len(_HDF5)) != _HDF5:
        return None
    if subprocess.run(
        [sys.executable, "-P", "-c", _TRIAL_READ, path], capture_output=True
    ).returncode:
        return None
    file.seek(0)
    try:
        dataset = xr.load_dataset(file, engine="h5netcdf")
        for name in _JSON_ATTRIBUTES:
            json.loads(dataset.attrs[name])
    except MemoryError:
        raise
    except Exception:  # HDF5 reports damage in many ways.
        return None
    is_whole = dataset.attrs.keys() >= {*_ATTRIBUTES} and dataset.attrs.get("format_version") == 1
    return dataset if is_whole else None


def has_other_settings(manifest: dict[str, Any], dataset: xr.Dataset) -> bool:
    """Format 1 has a condition's settings twice, which shows damage to either."""
    if manifest["format_version"] > 1:
        return False
    ((name, own),) = json.loads(dataset.attrs["experiment"])["conditions"].items()
    return _comparable(own) != _comparable(manifest["conditions"][name])


def _comparable(settings: dict[str, Any]) -> Any:
    return json.loads(json.dumps(settings | {"runs": None}), parse_constant=str)
