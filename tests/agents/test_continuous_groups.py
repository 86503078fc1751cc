"""ContinuousSatisficer in groups, experiments and its study."""

import gymnasium as gym
import numpy as np
import pytest
import xarray as xr

import satisficing_rl as srl
from satisficing_rl.analysis.results import Results
from satisficing_rl.studies import continuous_goals as study

pytestmark = pytest.mark.slow

WORLD = "ContinuousSuboptimaWorld-v0"


def members(count):
    return [srl.ContinuousSatisficer(gym.make(WORLD), seed=seed) for seed in range(count)]


def test_a_group_that_is_told_nothing_ends_at_the_best_goal():
    group = srl.Group(members(4), srl.ShareRecord())
    group.learn(1000, callback=lambda _: any(each.record != 8 for each in group.members))
    assert [each.record for each in group.members] == [8] * 4
    group.learn(2)
    jobs = {(each.holds_record, each.searching) for each in group.members}
    assert jobs == {(0, 0), (1, 1)}  # A holder searches on, and its followers stop.


def test_the_holder_of_a_record_is_satisfied_by_proof_and_searches_on():
    world = gym.make("GridWorld-v0", desc=["1 S 2"], max_episode_steps=3)
    agents = [srl.ContinuousSatisficer(world, seed=seed) for seed in range(2)]
    srl.Group(agents, srl.ShareRecord()).learn(1000, until_satisfied=True)
    states = sorted((each.record, each.satisfied, each.searching) for each in agents)
    assert states == [(2, True, False), (2, True, True)]


def test_a_group_resumes_exactly(tmp_path):
    group = srl.Group(members(2), srl.ShareRecord())
    group.learn(8)
    group.save(tmp_path / "group.npz")
    twin = srl.load(tmp_path / "group.npz", gym.make(WORLD))
    assert np.array_equal(twin.learn(8).lengths, group.learn(8).lengths)


def test_in_one_body_only_the_member_that_acts_proves_its_policies():
    group = srl.Group(members(3), srl.Hierarchy(), seed=0)
    steps = group.learn(25).lengths.sum()
    saved = [each._arrays() for each in group.members]
    assert len({each.gamma for each in group.members}) == 3
    assert {(each["training/memory/actions"] >= 0).sum() for each in saved} == {steps}
    assert sum(each["training/episodes"] for each in saved) == 25


def test_it_takes_a_record_from_a_stable_baselines3_model():
    pytest.importorskip("stable_baselines3")
    from satisficing_rl.sb3 import AGENTS

    ours = srl.ContinuousSatisficer(gym.make("CartPole-v1"), seed=0)
    theirs = AGENTS["sb3-a2c"](gym.make("CartPole-v1"), seed=0)
    srl.Group([ours, theirs], srl.ShareRecord()).learn(3)
    assert ours.aspiration == theirs.record > ours.record


def test_its_study_runs_and_draws(tmp_path):
    results = srl.run({**study.EXPERIMENT, "episodes": 3, "runs": 2}, workers=1)
    assert next(study.judge(results)).holds is False
    (picture,) = study.draw(results, tmp_path)
    assert (tmp_path / f"{picture.stem}.png").exists()


def test_its_study_needs_every_member_at_the_best_goal():
    def runs(stragglers):
        returns = np.full((40, 4, 60), 8.0)
        returns[:stragglers, 0, 30:] = 7
        returns[:, :, 0] = np.linspace(0, 1, 40)[:, None] ** (1 + stragglers)
        dimensions = "run", "member", "episode"
        return xr.Dataset({"episode_return": (dimensions, returns), "best_return": 8.0})

    assert study.ends_at_best_goal(runs(3)).to_numpy().tolist() == [False] * 3 + [True] * 37
    results = Results({study.SHARING: runs(0), study.ALONE: runs(30), study.MODEST: runs(40)})
    assert [claim.holds for claim in study.judge(results)] == [True] * 3
