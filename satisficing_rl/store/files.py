"""Each kind of file in a results folder: written whole or not at all, and read with checks."""

import errno
import hashlib
import io
import json
import re
import zlib
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from numbers import Integral
from pathlib import Path
from threading import Lock
from typing import IO, Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from satisficing_rl import __version__
from satisficing_rl.files import atomic_write, lock_for_reading
from satisficing_rl.store.earlier_formats import has_other_settings, load_version_1

Arrays = dict[str, NDArray[Any]]
Versions = dict[str, str]
"""By package. If runs were made with several versions of one, commas separate them."""

FORMAT = "satisficing-rl results"
FORMAT_VERSION = 2
"""Version 2 added checksums of whole files, and made all JSON strict."""
MANIFEST, INPUTS, CHUNKS = "experiment.json", "experiment.inputs.json", "chunks"

_FLOAT = "$float"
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


def manifest_of(settings: dict[str, Any], fingerprints: dict[str, str]) -> dict[str, Any]:
    """What a folder holds. Both arguments are by condition."""
    text = to_json([settings, fingerprints]).encode(errors="replace")
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "release": __version__}
    checksum = hashlib.sha256(text).hexdigest()[:16]
    return header | {"conditions": settings, "fingerprints": fingerprints, "checksum": checksum}


def read_manifest(folder: Path) -> dict[str, Any]:
    with _reading(path := folder / MANIFEST) as file:
        manifest = {**from_json(file.read().decode("utf-8-sig"))}
    _check_format(manifest, path)
    tables: Any = [manifest.get("conditions"), manifest.get("fingerprints")]
    if not all(isinstance(each, dict) for each in tables) or (
        manifest["format_version"] > 1
        and manifest.get("checksum") != manifest_of(*tables)["checksum"]
    ):
        raise DamagedFile(f"{path} is damaged: its conditions do not match its checksum")
    return manifest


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
    with _reading(path) as file:
        place, stored, computed = _checksum(file)
        if stored != computed:
            raise ValueError("it does not match its checksum")
        file.seek(0)
        dataset = xr.load_dataset(file, engine="h5netcdf") if place else load_version_1(file, path)
    _check_format(dataset.attrs, path)
    return dataset


def read_condition(folder: Path, name: str, manifest: dict[str, Any]) -> xr.Dataset:
    """A condition's file, if it is the one that the manifest describes."""
    attrs = (dataset := read_results(path := results_file(folder, name))).attrs
    if (attrs["condition"], attrs["fingerprint"]) != (name, manifest["fingerprints"].get(name)):
        raise ValueError(f"{path} is from a different experiment or condition. Move it away")
    if has_other_settings(manifest, dataset):
        raise DamagedFile(f"{path} and {MANIFEST} differ in their settings, so one is damaged")
    return dataset


def results_in(folder: Path) -> dict[str, xr.Dataset]:
    """Every sound results file in a folder, under its own condition's name."""
    found = {}
    for path in sorted(folder.glob("*.nc")):
        with suppress(DamagedFile):
            dataset = read_results(path)
            if path == results_file(folder, name := dataset.attrs["condition"]):
                found[name] = dataset
    return found


def chunk_file(folder: Path, name: str, point: int, runs: range) -> Path:
    return folder / CHUNKS / f"{file_stem(name)}.{point}.{runs.start}-{runs.stop}.npz"


def find_chunks(folder: Path, name: str) -> list[tuple[int, range, Path]]:
    """A condition's chunks with their points, in order, and before any that they contain."""
    paths = (folder / CHUNKS).glob(f"{file_stem(name)}.*.npz")
    matches = ((re.fullmatch(r"[^.]+\.(\d+)\.(\d+)-(\d+)", path.stem), path) for path in paths)
    found = [(int(it[1]), range(int(it[2]), int(it[3])), path) for it, path in matches if it]
    return sorted(found, key=lambda chunk: (chunk[1].start, -chunk[1].stop))


def write_chunk(path: Path, fingerprint: str, arrays: Arrays, versions: Versions) -> None:
    label = _label(path, fingerprint, arrays)
    with atomic_write(path) as temporary, temporary.open("wb") as file:
        np.savez(file, label, json.dumps(versions), allow_pickle=False, **arrays)


def read_chunk(path: Path, fingerprint: str) -> tuple[Arrays, Versions]:
    with _reading(path) as file, np.load(file, allow_pickle=False) as archive:
        arrays = dict(archive)
        label, versions = arrays.pop(_LABEL), json.loads(arrays.pop(_VERSIONS).item())
        if archive.zip.testzip() or label != _label(path, fingerprint, arrays):
            raise ValueError("it fails its checks, and may be from another experiment")
    return arrays, versions


def _label(path: Path, fingerprint: str, arrays: Arrays) -> str:
    """Ties a chunk to its experiment and place, so that a stray copy is not taken for it."""
    return f"{__version__} {fingerprint} {path.name} {' '.join(sorted(arrays))}"


@contextmanager
def _reading(path: Path) -> Iterator[IO[bytes]]:
    """Open a file. An error is `DamagedFile`, or an `OSError` if the file may yet be sound."""
    try:
        with path.open("rb") as file:
            lock_for_reading(file)  # A file that HDF5 is writing elsewhere would look damaged.
            yield file
    except (FileNotFoundError, NotADirectoryError, ImportError, MemoryError):
        raise
    except Exception as error:  # Damage shows in many ways. EINVAL is a seek to a damaged offset.
        if isinstance(error, OSError) and error.errno not in (None, errno.EINVAL):
            problem = f"{path} cannot be read just now ({error.strerror}). It is left as it is"
            raise OSError(error.errno, problem) from error
        raise DamagedFile(f"{path} is damaged, altered or not ours ({error})") from error


def _check_format(header: dict[Any, Any], path: Path) -> None:
    if header.get("format") != FORMAT or not isinstance(header.get("format_version"), Integral):
        raise DamagedFile(f"{path} is damaged, or was not written by satisficing-rl")
    if header["format_version"] > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {header['format_version']}, and this release of "
            f"satisficing-rl reads up to version {FORMAT_VERSION}"
        )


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
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(data)

    def truncate(self, size: int | None = None) -> int:
        try:
            super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
        return size or 0
