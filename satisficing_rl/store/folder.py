"""Keep finished work in a folder as it arrives, and find it again."""

import hashlib
import json
import warnings
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import xarray as xr
from filelock import FileLock, SoftFileLock, Timeout

from satisficing_rl import __version__
from satisficing_rl.files import atomic_write, lock_for_reading
from satisficing_rl.store.files import (
    FORMAT,
    FORMAT_VERSION,
    INPUTS,
    MANIFEST,
    Arrays,
    DamagedFile,
    Versions,
    check_belongs,
    chunk_name,
    file_stem,
    find_chunks,
    manifest_checksum,
    read_chunk,
    read_manifest,
    read_results,
    results_file,
    results_in,
    to_json,
    write_chunk,
    write_results,
)

Opened = dict[str, bool]
"""Files by their paths, and whether each was opened to be written."""
_WRITTEN = "written"  # A log, say, is no input.


class DifferentExperiment(ValueError):
    """A folder holds runs that this experiment would not give."""


@dataclass(frozen=True, eq=False)
class Description:
    """What a folder knows of a condition. Its `fingerprint` covers all but the number of runs."""

    name: str
    settings: dict[str, Any]
    fingerprint: str
    runs: int
    summaries_only: bool


class Store:
    """An experiment's folder. No file in it is ever lost, but for chunks that another contains."""

    def __init__(self, path: Path, conditions: Sequence[Description]) -> None:
        self.path, self._conditions = path, conditions
        self._manifest = {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "release": __version__,
            "conditions": {condition.name: condition.settings for condition in conditions},
            "fingerprints": {condition.name: condition.fingerprint for condition in conditions},
        }
        self._manifest["checksum"] = manifest_checksum(self._manifest)
        self._chunks: dict[tuple[str, int], dict[range, Path]] = {}
        self._inputs: dict[str, Any] = {"fingerprints": self._manifest["fingerprints"], "files": {}}
        self._described = False
        self._damage: Exception | None = None

    def check(self) -> int | None:
        """Refuse a folder that holds something else. Gives its bytes, or None if it is complete."""
        if self.path.exists() and not self.path.is_dir():
            raise NotADirectoryError(f"{self.path} is a file. Results need a folder")
        self._chunks, self._damage, earlier = find_chunks(self.path / "chunks"), None, None
        present = [path for each in self._conditions for path in self._files_of(each)]
        try:
            earlier = read_manifest(self.path)
        except (FileNotFoundError, DamagedFile) as problem:
            self._damage = problem if isinstance(problem, DamagedFile) else None
            self._check_without_manifest(present)
        else:
            if change := self._change_from(earlier):
                raise DifferentExperiment(
                    f"{self.path} holds a different experiment: {change}. Choose another folder"
                )
        is_same = repr(earlier) == repr(self._manifest)
        is_complete = is_same and all(self._file(each).exists() for each in self._conditions)
        return None if is_complete else sum(each.stat().st_size for each in present)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder against other processes."""
        self.path.mkdir(parents=True, exist_ok=True)
        with _lock(self.path):
            self.check()
            for folder in (self.path, self.path / "chunks"):
                for half_written in folder.glob(f".{'[0-9a-f]' * 32}.tmp"):
                    half_written.unlink()
            yield

    def changed_inputs(self, code: dict[str, Any], named: set[str], opened: Opened) -> list[str]:
        """Take today's inputs, and name those that are not what the stored runs were made with.

        Args:
            code: For each condition, a hash of each part of the program that it depends on.
            named: The files that its strings name.
            opened: The files that it has opened so far.
        """
        kept = [each.name for each in self._conditions if self._files_of(each)]
        stored = self._stored_inputs() if kept else {}
        earlier, files = stored.get("files", {}), self._inputs["files"]
        self._inputs["code"] = code
        self.note({path: each == _WRITTEN for path, each in earlier.items()})
        self.note(opened)
        pairs = [(stored.get("code", {}).get(name, {}), code[name]) for name in kept]
        changed = {
            name: None
            for then, now in [*pairs, (earlier if kept else files, files)]
            for name in now
            if then.get(name) != now[name] != _WRITTEN
        }
        if stored.get("code") != code:  # What has appeared since under such a name is an output.
            self.note(dict.fromkeys(named, False))
        return [f"{INPUTS} (it is lost or damaged)"] if kept and not stored else list(changed)

    def note(self, opened: Opened) -> None:
        """Count these files among the inputs, as they are now, unless the program writes them."""
        files = self._inputs["files"]
        for path, is_written in [*opened.items()]:
            if path not in files or (is_written and files[path] != _WRITTEN):
                files[path] = _WRITTEN if is_written else _digest(path)
                self._described = False

    def mend(self) -> None:
        """Describe the stored runs again, once they are known to be this experiment's."""
        if self._damage:
            _set_aside(self.path / MANIFEST, self._damage)
        if any(map(self._files_of, self._conditions)):
            self._describe()

    def finished_results(self, condition: Description) -> xr.Dataset | None:
        """The condition's file, if it is sound. It may have fewer runs than are wanted now."""
        try:
            dataset = read_results(path := self._file(condition))
        except FileNotFoundError:
            return None
        except DamagedFile as damage:
            _set_aside(path, damage)
            return None
        check_belongs(dataset, path, condition.name, condition.fingerprint)
        self._refuse_fewer(condition, dataset.attrs["runs"])
        self._drop_chunks(condition, dataset.attrs["runs"])
        return dataset

    def chunks(
        self, condition: Description, point: int, start: int
    ) -> Iterator[tuple[range, Arrays, Versions]]:
        """A point's sound chunks from run `start` on, in order and without overlap."""
        spans = self._spans(condition, point)
        for runs in sorted(spans, key=lambda runs: (runs.start, -runs.stop)):
            if runs.start < start:
                continue
            try:
                arrays, versions = read_chunk(spans[runs], condition.fingerprint)
            except DamagedFile as damage:
                _set_aside(spans.pop(runs), damage)
                continue
            self._refuse_fewer(condition, runs.stop)
            start = runs.stop
            yield runs, arrays, versions

    def save_chunk(
        self, condition: Description, point: int, runs: range, arrays: Arrays, versions: Versions
    ) -> None:
        """Store a chunk, in place of any that it contains."""
        name = chunk_name(file_stem(condition.name), point, runs)
        with self._writing(path := self.path / "chunks" / name):
            write_chunk(path, condition.fingerprint, arrays, versions)
        spans = self._spans(condition, point)
        if condition.summaries_only:
            for inner in [each for each in spans if each[0] in runs and each[-1] in runs]:
                if inner != runs:
                    spans.pop(inner).unlink(missing_ok=True)
        spans[runs] = path

    def save_results(self, condition: Description, dataset: xr.Dataset) -> None:
        with self._writing(self._file(condition)):
            write_results(dataset, self._file(condition))
        self._drop_chunks(condition, condition.runs)

    def _drop_chunks(self, condition: Description, stored_runs: int) -> None:
        """Remove the chunks that the condition's file has made redundant."""
        if condition.summaries_only:
            return  # More runs can be merged into its chunks, but not into its file.
        for spans in self._all_spans(condition):
            for runs in [each for each in spans if each.stop <= stored_runs]:
                spans.pop(runs).unlink(missing_ok=True)
        with suppress(OSError):
            (self.path / "chunks").rmdir()

    @contextmanager
    def _writing(self, path: Path) -> Iterator[None]:
        try:
            self._describe()
            path.parent.mkdir(exist_ok=True)
            yield
        except OSError as error:
            reason = error.strerror or error
            raise OSError(error.errno, f"Could not write {path}: {reason}") from error

    def _describe(self) -> None:
        if not self._described:
            _update(self.path / INPUTS, json.dumps(self._inputs, indent=2))
            _update(self.path / MANIFEST, to_json(self._manifest, 2))
            self._described = True

    def _files_of(self, condition: Description) -> list[Path]:
        chunks = [path for spans in self._all_spans(condition) for path in spans.values()]
        return [self._file(condition)] * self._file(condition).exists() + chunks

    def _file(self, condition: Description) -> Path:
        return results_file(self.path, condition.name)

    def _spans(self, condition: Description, point: int) -> dict[range, Path]:
        return self._chunks.setdefault((file_stem(condition.name), point), {})

    def _all_spans(self, condition: Description) -> list[dict[range, Path]]:
        own = file_stem(condition.name)
        return [spans for (stem, _), spans in self._chunks.items() if stem == own]

    def _check_without_manifest(self, present: list[Path]) -> None:
        """The record of inputs repeats the fingerprints, and so can stand in for it."""
        found = [*present, *(results_file(self.path, name) for name in results_in(self.path))]
        found += [self.path / MANIFEST] * bool(self._damage)
        if found and self._stored_inputs().get("fingerprints") != self._manifest["fingerprints"]:
            raise DifferentExperiment(
                f"{found[0]} is in the way: no sound {MANIFEST} shows that it is from this "
                "experiment. Move it away, or choose another folder"
            )

    def _stored_inputs(self) -> dict[str, Any]:
        """Nothing, if the record is lost or damaged."""
        with suppress(FileNotFoundError, ValueError, TypeError, KeyError):
            stored = json.loads((self.path / INPUTS).read_bytes())
            return {key: {**stored[key]} for key in ("fingerprints", "code", "files")}
        return {}

    def _change_from(self, earlier: dict[str, Any]) -> str | None:
        if earlier.get("release") != __version__:
            return (
                f"it was run with release {earlier.get('release')}, and this is {__version__}, "
                "which can report and export its finished conditions, but not add to them"
            )
        if set(earlier["conditions"]) != {condition.name for condition in self._conditions}:
            return f"its conditions are {', '.join(map(repr, earlier['conditions']))}"
        for condition in self._conditions:
            theirs = earlier["conditions"][condition.name] | {"runs": condition.runs}
            place = f"conditions.{condition.name}"
            if change := _difference(theirs, condition.settings, place):
                return change
            if earlier["fingerprints"].get(condition.name) != condition.fingerprint:
                return f"in {condition.name!r}, a world, a graph or the sweep's order has changed"
        return None

    def _refuse_fewer(self, condition: Description, stored_runs: int) -> None:
        if stored_runs > condition.runs:
            raise ValueError(
                f"{self.path} already holds {stored_runs:,} or more runs of {condition.name!r}, "
                f"and runs is {condition.runs:,}. Raise runs, or choose another folder"
            )


def _difference(stored: Any, wanted: Any, place: str) -> str | None:
    """Say where two settings first differ, if they do."""
    if isinstance(stored, dict) and isinstance(wanted, dict):
        found = (_difference(stored.get(k), wanted.get(k), f"{place}.{k}") for k in stored | wanted)
        return next(filter(None, found), None)
    if json.loads(to_json(stored)) == json.loads(to_json(wanted)):  # So NaN equals itself.
        return None
    return f"{place} is {stored!r} there and {wanted!r} here"


def _update(path: Path, text: str) -> None:
    if not path.exists() or path.read_bytes() != f"{text}\n".encode():
        with atomic_write(path) as temporary:
            temporary.write_bytes(f"{text}\n".encode())


def _digest(path: str) -> str | None:
    if not Path(path).is_file():
        return None
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def _lock(folder: Path) -> AbstractContextManager[Any]:
    """The system frees the lock of a killed process, unless the file system has no locks."""
    path = folder / ".lock"
    with TemporaryFile(dir=folder) as trial:
        kind = FileLock if lock_for_reading(trial) else SoftFileLock
    try:
        return kind(path).acquire(blocking=False)
    except Timeout:
        raise BlockingIOError(
            f"{folder} is in use by another run. Wait for it, or choose another folder. If that "
            f"run was killed, on a file system that has no locks, delete {path}"
        ) from None


def _set_aside(path: Path, damage: Exception) -> None:
    names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
    aside = path.rename(next(name for name in names if not name.exists()))
    warnings.warn(f"{damage}. It is kept as {aside.name}, and will be made again.", stacklevel=2)
