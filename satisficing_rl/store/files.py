"""Each kind of file in a results folder: written whole or not at all, and read with checks."""

import errno
import hashlib
import io
import json
import re
import zlib
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from threading import Lock
from typing import IO, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from satisficing_rl import __version__
from satisficing_rl.files import atomic_write, lock_for_reading
from satisficing_rl.store.earlier_formats import load_version_1

Arrays = dict[str, NDArray[Any]]
Versions = dict[str, str]
"""By package. If runs were made with several versions of one, commas separate them."""

FORMAT = "satisficing-rl results"
FORMAT_VERSION = 2
"""Version 2 added checksums of whole files, and made all JSON strict."""
MANIFEST, INPUTS = "experiment.json", "experiment.inputs.json"

_FLOAT = "$float"
_CHUNK_NAME = re.compile(r"(?P<stem>[^.]+)\.(?P<point>\d+)\.(?P<start>\d+)-(?P<stop>\d+)\.npz")
_LABEL, _VERSIONS = "arr_0", "arr_1"  # NumPy's names for unnamed arrays
_MARK, _BLANK = b"satisficing-rl CRC-32 ", b"00000000"
_HEAD_BYTES, _BLOCK_BYTES = 2**16, 2**20
_OPEN_FLAG = 20  # HDF5 sets this byte while a program has the file open for writing.


class DamagedFile(ValueError):
    """A file's bytes could be read, but they are not what this library wrote."""


def to_json(value: Any, indent: int | None = None) -> str:
    """JSON that any parser accepts. It has no NaN or infinity, so one is `{"$float": "nan"}`."""
    tagged = json.loads(json.dumps(value), parse_constant=lambda word: {_FLOAT: str(float(word))})
    return json.dumps(tagged, indent=indent, ensure_ascii=False)


def from_json(text: str) -> Any:
    return json.loads(text, object_hook=lambda it: float(it[_FLOAT]) if [*it] == [_FLOAT] else it)


def file_stem(name: str) -> str:
    """A file name for a condition: safe on any system, and different for different names."""
    if re.fullmatch(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9][a-z0-9_-]{0,59}", name):
        return name
    readable = "-".join(re.findall(r"[a-z0-9]+", name.lower()))[:40] or "condition"
    return f"{readable}~{hashlib.sha256(name.encode()).hexdigest()[:10]}"


def results_file(folder: Path, name: str) -> Path:
    return folder / f"{file_stem(name)}.nc"


def read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        manifest = from_json(path.read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise DamagedFile(f"{path} is damaged, or is not ours ({error})") from None
    _check_format(manifest, path)
    if not all(isinstance(manifest.get(key), dict) for key in ("conditions", "fingerprints")):
        raise DamagedFile(f"{path} is damaged: it lists no conditions")
    if manifest["format_version"] > 1 and manifest.get("checksum") != manifest_checksum(manifest):
        raise DamagedFile(f"{path} is damaged: it does not match its checksum")
    return manifest


def manifest_checksum(manifest: dict[str, Any]) -> str:
    text = to_json([manifest["conditions"], manifest["fingerprints"]])
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def write_results(dataset: xr.Dataset, path: Path) -> None:
    """Write a file with checksums, whole or not at all."""
    # On a thread of its own, because a KeyboardInterrupt raised inside HDF5 may be lost.
    with (
        atomic_write(path) as temporary,
        _Stream(temporary, "w+") as stream,
        ThreadPoolExecutor(1) as thread,
    ):
        try:
            thread.submit(_dump, dataset, stream).result()
        except BaseException as error:
            stream.failure = stream.failure or error
        if stream.failure:
            raise stream.failure


def read_results(path: Path) -> xr.Dataset:
    """Load a file whole.

    Raises:
        DamagedFile: It is damaged, or is not a results file.
        OSError: It is missing, or it may be sound but cannot be read just now.
    """
    try:
        with path.open("rb") as file:
            lock_for_reading(file)  # A file that HDF5 is writing elsewhere would look damaged.
            dataset = _load(file, path)
    except FileNotFoundError:
        raise
    except OSError as error:
        raise _unreadable(path, error) from error
    _check_format(dataset.attrs, path)
    return dataset


def check_belongs(dataset: xr.Dataset, path: Path, name: str, fingerprint: str | None) -> None:
    if (dataset.attrs["condition"], dataset.attrs["fingerprint"]) != (name, fingerprint):
        raise ValueError(f"{path} is from a different experiment or condition. Move it away")


def results_in(folder: Path) -> dict[str, xr.Dataset]:
    """Every sound results file in a folder, under its own condition's name."""
    found = {}
    for path in sorted(folder.glob("*.nc")):
        with suppress(DamagedFile):
            dataset = read_results(path)
            if path == results_file(folder, name := dataset.attrs["condition"]):
                found[name] = dataset
    return found


def chunk_name(stem: str, point: int, runs: range) -> str:
    return f"{stem}.{point}.{runs.start}-{runs.stop}.npz"


def find_chunks(folder: Path) -> dict[tuple[str, int], dict[range, Path]]:
    """The files in a folder, by their condition's stem and their point's number, then by runs."""
    found: dict[tuple[str, int], dict[range, Path]] = {}
    for path in folder.glob("*.npz"):
        if parts := _CHUNK_NAME.fullmatch(path.name):
            runs = range(int(parts["start"]), int(parts["stop"]))
            found.setdefault((parts["stem"], int(parts["point"])), {})[runs] = path
    return found


def write_chunk(path: Path, fingerprint: str, arrays: Arrays, versions: Versions) -> None:
    label = _label(path, fingerprint, arrays)
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        np.savez(file, label, json.dumps(versions), allow_pickle=False, **arrays)


def read_chunk(path: Path, fingerprint: str) -> tuple[Arrays, Versions]:
    """Raises `DamagedFile`, or an `OSError` if the file may be sound but cannot be read."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            if archive.zip.testzip() is None:
                arrays = {name: archive[name] for name in archive}
                label, versions = arrays.pop(_LABEL), json.loads(arrays.pop(_VERSIONS).item())
                if label == _label(path, fingerprint, arrays):
                    return arrays, versions
    except MemoryError:
        raise
    except Exception as error:  # Damage varies. EINVAL is a seek to a damaged offset.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            raise _unreadable(path, error) from error
    raise DamagedFile(f"{path} is damaged, or is from another experiment")


def _label(path: Path, fingerprint: str, arrays: Arrays) -> str:
    """Ties a chunk to its experiment and place, so that a stray copy is not taken for it."""
    return f"{__version__} {fingerprint} {path.name} {' '.join(sorted(arrays))}"


def _unreadable(path: Path, error: OSError) -> OSError:
    reason = error.strerror or error
    return OSError(error.errno, f"{path} cannot be read just now ({reason}). It is left as it is")


def _check_format(header: Any, path: Path) -> None:
    is_ours = isinstance(header, Mapping) and header.get("format") == FORMAT
    if not (is_ours and isinstance(header.get("format_version"), int | np.integer)):
        raise DamagedFile(f"{path} is damaged, or was not written by satisficing-rl")
    if header["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {header['format_version']}, and this release of "
            f"satisficing-rl reads up to version {FORMAT_VERSION}"
        )


def _load(file: IO[bytes], path: Path) -> xr.Dataset:
    place, stored, computed = _checksum(file)
    file.seek(0)
    if place and stored == computed:
        return xr.load_dataset(file, engine="h5netcdf")
    if not place and (dataset := load_version_1(file, path)) is not None:
        return dataset
    raise DamagedFile(f"{path} is damaged, has been altered, or is not a results file")


def _dump(dataset: xr.Dataset, stream: "_Stream") -> None:
    numeric = [name for name, each in dataset.variables.items() if each.dtype.kind not in "OU"]
    encoding = {name: {"fletcher32": True, "_FillValue": None} for name in numeric}
    # `to_netcdf` would ask any running Dask cluster for a lock on the stream.
    with xr.backends.H5NetCDFStore.open(stream, "w", lock=Lock()) as store:
        # Room for the checksum, in a group of its own, which xarray does not load.
        group, room = store.ds.create_group("integrity"), np.frombuffer(_MARK + _BLANK, np.uint8)
        group.dimensions["character"] = len(room)
        group.create_variable("checksum", ("character",), data=room)
        dataset.dump_to_store(store, encoding=encoding)
    if not stream.failure:
        place, _, computed = _checksum(stream)
        stream.seek(place)
        stream.write(computed)


def _checksum(file: IO[bytes]) -> tuple[int, bytes, bytes]:
    """The place of a NetCDF file's checksum, or 0, what stands there, and what should.

    HDF5's own checksums leave out attributes, and it can loop for ever on a damaged file. This one
    is checked without HDF5, and lies in the file so that the file can outlive its manifest.
    """
    file.seek(0)
    head = bytearray(file.read(_HEAD_BYTES))
    if (mark := head.find(_MARK, _OPEN_FLAG)) < 0:
        return 0, b"", b""
    room = slice(mark + len(_MARK), mark + len(_MARK) + len(_BLANK))
    stored = bytes(head[room])
    head[room], head[_OPEN_FLAG] = _BLANK, 0
    crc = zlib.crc32(head)
    while block := file.read(_BLOCK_BYTES):
        crc = zlib.crc32(block, crc)
    return room.start, stored, b"%08x" % crc


class _Stream(io.FileIO):
    """A file that notes a failed write and carries on. HDF5 would crash the process on one."""

    failure: BaseException | None = None

    def write(self, data: Any) -> int:
        rest = memoryview(data)
        with self._noting_failure():
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        with self._noting_failure():
            super().truncate(size)
        return size or 0

    @contextmanager
    def _noting_failure(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self.failure = self.failure or error
