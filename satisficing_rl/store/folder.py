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
from typing import Any, NamedTuple

import xarray as xr
from filelock import FileLock, SoftFileLock, Timeout

from satisficing_rl.files import atomic_write, lock_for_reading
from satisficing_rl.store import files
from satisficing_rl.store.files import INPUTS, MANIFEST, Arrays, DamagedFile, Versions, to_json

_WRITTEN = "written"  # It stands in place of a file's hash, since a log, say, is no input.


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


class Inputs(NamedTuple):
    """What the runs depend on besides their settings.

    Attributes:
        code: For each condition, a hash of each part of the program that it leads to.
        named: The files that those parts name.
        opened: The files that they have opened so far, and whether that was ever to write.
    """

    code: dict[str, dict[str, str]]
    named: set[str]
    opened: dict[str, bool]


class Store:
    """An experiment's folder. No file in it is ever lost, but for chunks that another contains."""

    def __init__(self, path: Path, conditions: Sequence[Description], inputs: Inputs) -> None:
        self.path, self._conditions, self._inputs = path, conditions, inputs
        self._fingerprints = {each.name: each.fingerprint for each in conditions}
        settings = {each.name: each.settings for each in conditions}
        self._manifest = files.manifest_of(settings, self._fingerprints)
        self._file_hashes: dict[str, str | None] = {}
        self._is_described = False

    def check(self) -> int | None:
        """Refuse a folder that holds something else. Gives its bytes, or None if it is complete."""
        if self.path.exists() and not self.path.is_dir():
            raise NotADirectoryError(f"{self.path} is a file. Results need a folder")
        present = [path for name in self._fingerprints for path in self._files_of(name)]
        try:
            earlier = files.read_manifest(self.path)
        except (FileNotFoundError, DamagedFile):
            self._check_without_manifest(present)
        else:
            if change := self._change_from(earlier):
                raise self._refusal(change)
            is_finished = sum(each.suffix == ".nc" for each in present) == len(self._conditions)
            if is_finished and earlier.get("checksum") == self._manifest["checksum"]:
                return None
        return sum(each.stat().st_size for each in present)

    def check_inputs(self, ignore_edits: bool) -> None:
        """Refuse runs that were made with other code, values, files or packages than today's."""
        kept, code = [*filter(self._files_of, self._fingerprints)], self._inputs.code
        stored = self._stored_inputs() if kept else {}
        self.note({path: each == _WRITTEN for path, each in stored.get("files", {}).items()})
        changed = {f"{INPUTS} (it is lost or damaged)": None} if kept and not stored else {}
        for name in kept if stored else ():
            then = stored["code"].get(name, {}) | stored["files"]
            now = code[name] | self._file_hashes
            changed |= {part: None for part in now if then.get(part) != now[part] != _WRITTEN}
        if stored.get("code") != code:  # What has appeared since under such a name is an output.
            self.note(dict.fromkeys(self._inputs.named, False))
        listed = ", ".join([*changed][:6]) + f" and {len(changed) - 6} more" * (len(changed) > 6)
        if changed and not ignore_edits:
            remedy = " or, if that alters no run, say so once: ignore_edits=True or --ignore-edits"
            raise self._refusal(f"since it was run, there has been a change in {listed}", remedy)
        if changed:
            warnings.warn(f"{self.path} is reused despite changes in {listed}", stacklevel=3)

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the folder against other processes."""
        self.path.mkdir(parents=True, exist_ok=True)
        with _lock(self.path):
            self.check()  # Again, since another may have held it until just now.
            for folder in (self.path, self.path / files.CHUNKS):
                for half_written in folder.glob(f".{'[0-9a-f]' * 32}.tmp"):
                    half_written.unlink()
            yield

    def note(self, opened: dict[str, bool]) -> None:
        """Count these files, and those that this process has opened, among the inputs."""
        known = self._file_hashes
        for path, is_written in [*opened.items(), *self._inputs.opened.items()]:
            if path not in known or (is_written and known[path] != _WRITTEN):
                known[path], self._is_described = _WRITTEN if is_written else _digest(path), False

    def mend(self) -> None:
        """Describe the stored runs again, once they are known to be this experiment's."""
        with _set_aside_if_damaged(self.path / MANIFEST):
            files.read_manifest(self.path)
        if any(map(self._files_of, self._fingerprints)):
            self._describe()

    def finished_results(self, condition: Description) -> xr.Dataset | None:
        """The condition's file, if it is sound. It may have fewer runs than are wanted now."""
        with _set_aside_if_damaged(files.results_file(self.path, condition.name)):
            dataset = files.read_condition(self.path, condition.name, self._manifest)
            self._refuse_fewer(condition, dataset.attrs["runs"])
            self._drop_chunks(condition, dataset.attrs["runs"])
            return dataset
        return None

    def chunks(self, condition: Description) -> Iterator[tuple[int, range, Arrays, Versions]]:
        """Each sound chunk with its point's number, in order and without overlap."""
        ends: dict[int, int] = {}
        for point, runs, path in files.find_chunks(self.path, condition.name):
            if runs.start >= ends.get(point, 0):
                with _set_aside_if_damaged(path):
                    arrays, versions = files.read_chunk(path, condition.fingerprint)
                    self._refuse_fewer(condition, runs.stop)
                    ends[point] = runs.stop
                    yield point, runs, arrays, versions

    def save_chunk(
        self, condition: Description, point: int, runs: range, arrays: Arrays, versions: Versions
    ) -> None:
        with self._writing(path := files.chunk_file(self.path, condition.name, point, runs)):
            files.write_chunk(path, condition.fingerprint, arrays, versions)

    def remove_chunks(self, condition: Description, point: int, spans: list[range]) -> None:
        for runs in spans:
            files.chunk_file(self.path, condition.name, point, runs).unlink(missing_ok=True)

    def save_results(self, condition: Description, dataset: xr.Dataset) -> None:
        with self._writing(path := files.results_file(self.path, condition.name)):
            files.write_results(dataset, path)
        self._drop_chunks(condition, condition.runs)

    def _drop_chunks(self, condition: Description, stored_runs: int) -> None:
        """Remove the chunks that the condition's file has made redundant."""
        if condition.summaries_only:
            return  # More runs can be merged into its chunks, but not into its file.
        for _, runs, path in files.find_chunks(self.path, condition.name):
            if runs.stop <= stored_runs:
                path.unlink()
        with suppress(OSError):
            (self.path / files.CHUNKS).rmdir()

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
        if not self._is_described:
            record = {"fingerprints": self._fingerprints, "code": self._inputs.code}
            _update(self.path / INPUTS, json.dumps(record | {"files": self._file_hashes}, indent=2))
            _update(self.path / MANIFEST, to_json(self._manifest, 2))
            self._is_described = True

    def _files_of(self, name: str) -> list[Path]:
        chunks = (path for *_, path in files.find_chunks(self.path, name))
        return [*filter(Path.exists, [files.results_file(self.path, name)]), *chunks]

    def _check_without_manifest(self, present: list[Path]) -> None:
        """The record of inputs repeats the fingerprints, and so can stand in for it."""
        others = (files.results_file(self.path, name) for name in files.results_in(self.path))
        found = [*present, *others, *self.path.glob(MANIFEST)]
        if found and self._stored_inputs().get("fingerprints") != self._fingerprints:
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
        if earlier.get("release") != (release := self._manifest["release"]):
            return (
                f"it was run with release {earlier.get('release')}, and this is {release}, "
                "which can report and export its finished conditions, but not add to them"
            )
        if earlier["conditions"].keys() != self._fingerprints.keys():
            return f"its conditions are {', '.join(map(repr, earlier['conditions']))}"
        for condition in self._conditions:
            theirs = earlier["conditions"][condition.name] | {"runs": condition.runs}
            if change := _difference(theirs, condition.settings, f"conditions.{condition.name}"):
                return change
            if earlier["fingerprints"].get(condition.name) != condition.fingerprint:
                return f"in {condition.name!r}, a world, a graph or the sweep's order has changed"
        return None

    def _refusal(self, change: str, remedy: str = "") -> DifferentExperiment:
        return DifferentExperiment(
            f"{self.path} holds a different experiment: {change}. Choose another folder{remedy}"
        )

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


@contextmanager
def _set_aside_if_damaged(path: Path) -> Iterator[None]:
    """End the block quietly if the file is missing, and with a warning if it is damaged."""
    try:
        with suppress(FileNotFoundError):
            yield
    except DamagedFile as damage:
        names = (path.with_name(f"{path.name}.damaged-{number}") for number in count(1))
        aside = path.rename(next(name for name in names if not name.exists()))
        warnings.warn(f"{damage}. It is kept as {aside.name}, and is made again.", stacklevel=2)
