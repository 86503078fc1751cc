"""Stored runs are reused only if today's code still gives them."""

import json

import gymnasium as gym
import numpy as np
import pytest
import xarray as xr

import satisficing_rl as srl
from satisficing_rl.engine.streams import seed_streams
from satisficing_rl.experiments import identity, runs

CONFIG = {}


class Corridor(gym.Env):
    """It ends at random, so runs differ in length, and its prize is one that no hash can see."""

    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)

    def __init__(self, bonus=0):
        self.bonus = bonus

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        ended = self.np_random.random() < 0.3
        return 0, float(ended * CONFIG["prize"] + self.bonus), ended, False, {}


class Walker:
    def __init__(self, env, seed=None, **unused):
        pass

    def act(self, observation):
        return 0

    def observe(self, *step):
        pass


@pytest.fixture(autouse=True)
def config():
    CONFIG["prize"] = 1


def run(out, env=Corridor, **settings):
    budget = {} if "steps" in settings else {"episodes": 6}
    condition = {"env": env, "agent": Walker, "runs": 3} | budget | settings
    return srl.run({"conditions": {"c": condition}}, out=out, workers=1)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("summaries_only", [False, True])
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"steps": 30, "sweep": {"size": [1, 2]}},
        {"size": 2, "schedule": [{"episode": 2, "leave": 0}], "record": ["episode_length"]},
        {"callback": lambda history: history.lengths.sum() < 9},
    ],
    ids=["episodes", "steps", "schedule", "callback"],
)
def test_unchanged_code_resumes_and_changed_code_is_refused(tmp_path, settings, summaries_only):
    settings = settings | {"summaries_only": summaries_only}
    run(tmp_path, **settings)
    resumed, fresh = (run(out, runs=5, **settings)["c"] for out in (tmp_path, None))
    xr.testing.assert_identical(resumed, fresh)

    before, CONFIG["prize"] = contents(tmp_path), 2
    for count in (5, 8):
        with pytest.raises(ValueError, match=r"different experiment: run \d of .* gives another"):
            run(tmp_path, runs=count, **settings)
    assert contents(tmp_path) == before


def test_the_chunks_of_an_unfinished_condition_are_replayed_too(tmp_path):
    def stop_at_run_2(history):
        if history.run == 2 and CONFIG["prize"] == 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(tmp_path, callback=stop_at_run_2)
    CONFIG["prize"] = 2
    with pytest.raises(ValueError, match="gives another episode_return"):
        run(tmp_path, callback=stop_at_run_2)


def test_the_replayed_run_is_one_that_met_a_reward(tmp_path):
    sparse = {"episodes": 1, "max_episode_steps": 1, "runs": 12}
    returns = run(tmp_path, **sparse)["c"]["episode_return"].to_numpy().ravel()
    assert (returns[0], returns.max()) == (0, 1)
    CONFIG["prize"] = 2
    with pytest.raises(ValueError, match="gives another episode_return"):
        run(tmp_path, **sparse)


def test_clocks_need_not_repeat_and_a_callback_sees_just_one_run_again(tmp_path):
    seen = []
    settings = {"record": ["elapsed"], "callback": lambda history: seen.append(history.run)}
    first = run(tmp_path, **settings)
    seen.clear()
    xr.testing.assert_identical(run(tmp_path, **settings)["c"], first["c"])
    assert len(seen) == 6
    assert len(set(seen)) == 1


def test_an_object_is_not_told_apart_by_its_address(tmp_path):
    generators = [np.random.default_rng(0), np.random.default_rng(0)]
    first, second = (run(tmp_path, params={"random": each})["c"] for each in generators)
    xr.testing.assert_identical(first, second)


@pytest.mark.parametrize("edit", [{"kwargs": {"bonus": 1}}, {"max_episode_steps": 900}])
def test_what_is_registered_with_an_id_is_part_of_the_experiment(tmp_path, monkeypatch, edit):
    def register(**settings):
        spec = gym.envs.registration.EnvSpec("Corridor-v0", Corridor, **settings)
        monkeypatch.setitem(gym.registry, spec.id, spec)

    register()
    run(tmp_path, "Corridor-v0")
    register(**edit)
    with pytest.raises(ValueError, match="registered with its id"):
        run(tmp_path, "Corridor-v0")


def test_after_an_upgrade_even_our_own_code_is_replayed(tmp_path, monkeypatch):
    ours = {"env": "SuboptimaWorld-v0", "agent": "grc", "exchange": "record"}
    run(tmp_path, **ours)
    monkeypatch.setattr(identity, "installation", lambda: "another")
    monkeypatch.setattr(runs, "seed_streams", lambda structs, seeds: seed_streams(structs, ~seeds))
    with pytest.raises(ValueError, match="gives another"):
        run(tmp_path, **ours)


@pytest.mark.parametrize("summaries_only", [False, True])
def test_every_version_that_made_runs_is_listed(tmp_path, monkeypatch, summaries_only):
    with monkeypatch.context() as patch:
        older = identity.versions() | {"numpy": "1.0"}
        patch.setattr(identity, "versions", lambda: older)
        run(tmp_path, summaries_only=summaries_only)
    results = run(tmp_path, summaries_only=summaries_only, runs=4)
    assert results.versions["numpy"] == f"1.0, {np.__version__}"
    assert json.loads(srl.load_results(tmp_path)["c"].attrs["versions"]) == results.versions
