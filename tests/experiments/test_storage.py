"""Stored results: their format, resuming, and folders that must be left alone."""

import errno
import json
import math
import shutil
from pathlib import Path

import gymnasium as gym
import h5py
import netCDF4
import numpy as np
import pytest
import xarray as xr

import satisficing_rl as srl
from satisficing_rl.experiments import capacity
from satisficing_rl.experiments.runs import Chunk
from satisficing_rl.store import files
from satisficing_rl.store import folder as store
from satisficing_rl.store.files import file_stem
from satisficing_rl.store.folder import Store

pytestmark = pytest.mark.slow

VERSION_1 = Path(__file__).parents[1] / "stored" / "results-v1"
both_modes = pytest.mark.parametrize("summaries_only", [False, True])


def experiment(name="group", **shared):
    sweep = {"size": [2, 3], "exchange": ["record"]}
    conditions = {name: {"agent": "grc", "sweep": sweep}}
    return {
        "env": "SuboptimaWorld-v0",
        "episodes": 20,
        "runs": 11,
        "conditions": conditions,
    } | shared


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flip_a_bit(path, where=0.5):
    data = bytearray(path.read_bytes())
    data[int(where * len(data))] ^= 1
    path.write_bytes(data)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return (folder := tmp_path_factory.mktemp("original")), srl.run(experiment(), out=folder)


@pytest.fixture
def stored(original, tmp_path):
    """The results of `experiment()`, with a copy of their folder in `tmp_path`."""
    shutil.copytree(original[0], tmp_path, dirs_exist_ok=True)
    return original[1]


@pytest.fixture
def computed(monkeypatch):
    """The point and number of every run that is computed."""
    seen, compute = [], Chunk.compute

    def spy(chunk, *arguments):
        seen.extend((chunk.point.number, run) for run in chunk.runs)
        return compute(chunk, *arguments)

    monkeypatch.setattr(Chunk, "compute", spy)
    return seen


@pytest.fixture
def stop_before_the_end(monkeypatch):
    """Compute every chunk, and then run out of disk for the condition's own file."""

    def full(dataset, path):
        raise OSError(errno.ENOSPC, "No space left on device")

    def stop(settings, out):
        with monkeypatch.context() as patch:
            patch.setattr(files, "write_results", full)
            with pytest.raises(OSError, match=r"(?s)No space left.*again to continue"):
                srl.run(settings, out=out)

    return stop


@both_modes
def test_what_is_stored_is_what_was_returned(tmp_path, summaries_only):
    settings = experiment(summaries_only=summaries_only, record=["present", "episode_length"])
    settings["conditions"]["group"]["schedule"] = [{"episode": 5, "leave": 0}]
    results = srl.run(settings, out=tmp_path)
    xr.testing.assert_identical(results["group"], srl.run(settings)["group"])
    xr.testing.assert_identical(results["group"], srl.load_results(tmp_path)["group"])
    xr.testing.assert_identical(results["group"], xr.load_dataset(tmp_path / "group.nc"))


def test_the_reference_netcdf_library_reads_it(tmp_path):
    results = srl.run(experiment(seed=7), out=tmp_path)
    with netCDF4.Dataset(tmp_path / "group.nc") as file:
        assert (file.format_version, file.seed) == (2, 7)
        assert json.loads(file.experiment) == results.experiment
        assert "numba" in json.loads(file.versions)
        np.testing.assert_array_equal(file["episode_return"][:], results["group"]["episode_return"])


@both_modes
def test_raising_runs_computes_only_the_new_ones(tmp_path, computed, summaries_only):
    srl.run(experiment(summaries_only=summaries_only), out=tmp_path)
    computed.clear()
    more = experiment(summaries_only=summaries_only, runs=29)
    srl.run(more, out=tmp_path)
    srl.run(more, out=tmp_path)
    assert sorted(computed) == [(point, run) for point in (0, 1) for run in range(11, 29)]
    xr.testing.assert_identical(srl.load_results(tmp_path)["group"], srl.run(more)["group"])


@both_modes
@pytest.mark.parametrize("damage", ["bit", "cut", "swap"])
def test_a_damaged_chunk_loses_nothing_else(
    tmp_path, computed, stop_before_the_end, summaries_only, damage
):
    settings = experiment(summaries_only=summaries_only, episodes=200)
    stop_before_the_end(settings, tmp_path)
    with pytest.raises(FileNotFoundError, match="unfinished"):
        srl.load_results(tmp_path)
    [chunk], [other] = (tmp_path.glob(f"chunks/group.{point}.0-*") for point in (0, 1))
    if damage == "bit":
        flip_a_bit(chunk, 0.2)
    else:
        chunk.write_bytes(chunk.read_bytes()[:-40] if damage == "cut" else other.read_bytes())
    computed.clear()
    with pytest.warns(UserWarning, match="damaged"):
        resumed = srl.run(settings, out=tmp_path)
    assert sorted(computed) == [(0, run) for run in range(int(chunk.stem.split("-")[-1]))]
    xr.testing.assert_identical(resumed["group"], srl.run(settings)["group"])


def zero_a_sector(data):
    start = data.index(b"GCOL") + 512  # In the heap of strings, where HDF5 would loop for ever
    return data[:start] + bytes(512) + data[start + 512 :]


def alter_a_setting(data):
    return data.replace(b'"gamma": 0.9', b'"gamma": 0.8')


@pytest.mark.parametrize(
    "damage",
    [
        zero_a_sector,
        alter_a_setting,
        lambda data: data.replace(b"CRC-32", b"CRC-33"),
        lambda data: data[:-1],
        lambda data: b"",
    ],
)
def test_a_damaged_results_file_is_set_aside_and_made_again(tmp_path, stored, damage):
    first, file = stored, tmp_path / "group.nc"
    file.write_bytes(damaged := damage(file.read_bytes()))
    with pytest.raises(ValueError, match="damaged"):
        srl.load_results(tmp_path)
    with pytest.warns(UserWarning, match="damaged"):
        srl.run(experiment(), out=tmp_path)
    xr.testing.assert_identical(srl.load_results(tmp_path)["group"], first["group"])
    assert (tmp_path / "group.nc.damaged-1").read_bytes() == damaged


@pytest.mark.parametrize("damage", [zero_a_sector, alter_a_setting])
def test_damage_is_noticed_in_version_1_too(tmp_path, damage):
    file = shutil.copytree(VERSION_1, tmp_path / "old") / "pair.nc"
    file.write_bytes(damage(file.read_bytes()))
    with pytest.raises(ValueError, match="damaged"):
        srl.load_results(tmp_path / "old")


def test_a_file_that_is_open_elsewhere_is_left_alone(tmp_path, stored):
    before = contents(tmp_path)
    with h5py.File(tmp_path / "group.nc", "r+"), pytest.raises(OSError, match="just now"):
        srl.run(experiment(runs=2), out=tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("reader", ["numpy.load", "xarray.load_dataset"])
def test_a_passing_read_error_changes_nothing(tmp_path, monkeypatch, reader):
    def stale(*arguments, **options):
        raise OSError(errno.ESTALE, "Stale file handle")

    srl.run(experiment(summaries_only=True), out=tmp_path)
    before = contents(tmp_path)
    monkeypatch.setattr(reader, stale)
    with pytest.raises(OSError, match=r"cannot be read just now \(Stale file handle"):
        srl.run(experiment(summaries_only=True, runs=12), out=tmp_path)
    assert contents(tmp_path) == before


def test_another_experiments_file_is_not_loaded(tmp_path):
    for seed in (0, 1):
        srl.run(experiment(seed=seed), out=tmp_path / str(seed))
    shutil.copy(tmp_path / "1" / "group.nc", tmp_path / "0")
    with pytest.raises(ValueError, match="different experiment"):
        srl.load_results(tmp_path / "0")


@both_modes
@pytest.mark.filterwarnings("ignore:.*It is kept as")
@pytest.mark.parametrize(
    "damage",
    [
        Path.unlink,
        lambda it: it.write_text(""),
        lambda it: it.write_bytes(alter_a_setting(it.read_bytes())),
    ],
    ids=["lost", "empty", "altered"],
)
def test_results_outlive_their_manifest(tmp_path, computed, summaries_only, damage):
    settings = experiment(summaries_only=summaries_only)
    first = srl.run(settings, out=tmp_path)
    sound = (manifest := tmp_path / "experiment.json").read_bytes()
    damage(manifest)
    with pytest.warns(UserWarning, match="experiment.json"):
        xr.testing.assert_identical(srl.load_results(tmp_path)["group"], first["group"])
    for other in (settings | {"seed": 1}, experiment("other")):
        with pytest.raises(ValueError, match="Move it away, or choose another folder"):
            srl.run(other, out=tmp_path)
    computed.clear()
    srl.run(settings, out=tmp_path)
    assert not computed
    assert manifest.read_bytes() == sound


def test_a_finished_condition_is_readable_beside_an_unfinished_one(tmp_path, monkeypatch):
    settings = experiment(
        conditions={name: {"agent": "grc", "exchange": "record"} for name in "ab"}
    )
    srl.run(settings, out=tmp_path)
    (tmp_path / "b.nc").unlink()
    monkeypatch.setattr(files, "__version__", "99.0")
    with pytest.raises(ValueError, match="this is 99"):
        srl.run(settings, out=tmp_path)
    with pytest.warns(UserWarning, match="'b' .* is unfinished"):
        assert list(srl.load_results(tmp_path)) == ["a"]


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK])
def test_without_flock_a_killed_jobs_lock_comes_with_a_remedy(tmp_path, monkeypatch, code):
    def flock(*arguments):
        raise OSError(code, "No locks")

    monkeypatch.setattr(pytest.importorskip("fcntl"), "flock", flock)
    with store._lock(tmp_path), pytest.raises(OSError, match="in use") as refusal:
        srl.run(experiment(), out=tmp_path)
    lock = Path(str(refusal.value).rpartition("delete ")[2])
    lock.write_text("1\nanother-node\n")
    with pytest.raises(OSError, match="in use"):
        srl.run(experiment(), out=tmp_path)
    lock.unlink()
    assert srl.run(experiment(), out=tmp_path)["group"].attrs["runs"] == 11


def test_the_manifest_is_strict_json_whatever_the_parameters(tmp_path):
    def agent(env, seed, x, y):
        return srl.GRC(env, seed=seed)

    sweep = {"params.x": [1, 10**20], "params.y": [math.inf, 2.0]}
    conditions = {"a": {"agent": agent, "sweep": sweep}}
    conditions["b"] = {"agent": agent, "params": {"x": math.nan, "y": -math.inf}}
    for _ in range(2):
        srl.run(experiment(conditions=conditions, runs=1), out=tmp_path, workers=1)
    json.loads((tmp_path / "experiment.json").read_text(), parse_constant=pytest.fail)
    results = srl.load_results(tmp_path)
    assert results["a"]["x"].values.tolist() == [1, 10**20]
    np.testing.assert_equal(
        results.experiment["conditions"]["b"]["params"], {"x": math.nan, "y": -math.inf}
    )


def test_an_unfinished_extension_keeps_the_earlier_results(tmp_path, stop_before_the_end):
    first = srl.run(experiment(), out=tmp_path)
    stop_before_the_end(experiment(runs=20), tmp_path)
    with pytest.warns(UserWarning, match="11 of its 20 runs"):
        xr.testing.assert_identical(srl.load_results(tmp_path)["group"], first["group"])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (experiment(seed=1), "conditions.group.seed is 0 there and 1 here"),
        (experiment(env_kwargs={"slip": 0.1}), "env_kwargs.slip"),
        (experiment(summaries_only=True), "summaries_only"),
        (experiment("other"), "its conditions are 'group'"),
        (experiment(runs=5), "already holds 11"),
    ],
)
def test_a_different_experiment_is_refused(tmp_path, stored, other, message):
    before = contents(tmp_path)
    with pytest.raises(ValueError, match=message):
        srl.run(other, out=tmp_path)
    assert contents(tmp_path) == before


def test_an_edited_world_file_is_a_different_experiment(tmp_path):
    world = tmp_path / "world.toml"
    settings = experiment(env="GridWorld-v0", env_kwargs={"path": world})
    world.write_text('desc = "S . 5"')
    srl.run(settings, out=tmp_path / "out")
    world.write_text('desc = "S . 6"')
    with pytest.raises(ValueError, match="different experiment"):
        srl.run(settings, out=tmp_path / "out")


@pytest.mark.parametrize("name", ["group.nc", "experiment.json"])
def test_somebody_elses_file_is_not_replaced(tmp_path, name):
    (tmp_path / name).write_text("{}")
    with pytest.raises(ValueError, match=name):
        srl.run(experiment(), out=tmp_path)
    assert contents(tmp_path) == {tmp_path / name: b"{}"}


def test_a_later_format_is_refused(tmp_path, stored):
    manifest = tmp_path / "experiment.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 3}))
    with pytest.raises(ValueError, match="format version 3"):
        srl.load_results(tmp_path)


def test_a_job_too_large_for_the_disk_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(capacity, "free_disk", lambda out: 1000)
    with pytest.raises(OSError, match=r"kB of disk.*1.0 kB is free.*summaries_only"):
        srl.run(experiment(), out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_folder_with_no_finished_work_can_be_used_for_something_else(tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(TypeError):
        patch.setattr(Store, "save_chunk", None)
        srl.run(experiment(), out=tmp_path)
    assert list(srl.run(experiment("other"), out=tmp_path)) == ["other"]


def test_any_name_stays_inside_the_folder(tmp_path):
    names = ["<script>", "=1+1", "../x", "$a_b$", "満足化", "/", "A", "a", "nul", "x" * 300]
    conditions = {name: {"agent": "grc", "exchange": "record"} for name in names}
    srl.run(experiment(conditions=conditions, runs=1), out=tmp_path / "in" / "out")
    assert {path.parent for path in contents(tmp_path)} == {tmp_path / "in" / "out"}
    assert list(srl.load_results(tmp_path / "in" / "out")) == names
    assert len({file_stem(name).lower() for name in names}) == len(names)


def test_a_changed_function_is_a_different_experiment(tmp_path):
    def world_of(size):
        return lambda: gym.wrappers.RecordEpisodeStatistics(
            gym.make("SuboptimaWorld-v0", size=size)
        )

    for _ in range(2):
        srl.run(experiment(env=world_of(5), runs=1, episodes=1), out=tmp_path, workers=1)
    with pytest.raises(ValueError, match="different experiment"):
        srl.run(experiment(env=world_of(7), runs=1, episodes=1), out=tmp_path, workers=1)
