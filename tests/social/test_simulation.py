"""Packed runs against stepped ones, under schedules of members that leave and join."""

import gymnasium as gym
import numpy as np
import pytest

import satisficing_rl as srl
from satisficing_rl.experiments.schedule import Join, Leave, Recipe
from satisficing_rl.experiments.simulation import Simulation

SUBOPTIMA, WINDY = "SuboptimaWorld-v0", "WindyGridworld-v0"


def simulation(env_id, kinds, exchange, who, wrap=lambda env: env):
    recipes = [Recipe(kind, {}, lambda: wrap(gym.make(env_id))) for kind in kinds]
    return Simulation(recipes, exchange, [Join(12, recipes[-1]), Leave(6, who)])


@pytest.mark.parametrize(
    "plan",
    [
        (SUBOPTIMA, [srl.GRC] * 3, lambda: srl.ShareRecord(graph=np.tri(4)), 1),
        (SUBOPTIMA, [srl.GRC, srl.QLearning, srl.RS], srl.ShareRecord, "random"),
        (SUBOPTIMA, [srl.RS] * 3, srl.ShareStateAspiration, "random"),
        (SUBOPTIMA, [srl.QLearning] * 3, srl.ShareQValues, 0),
        (WINDY, [srl.MetaGamma] * 3, srl.Hierarchy, "top"),
        (WINDY, [srl.MetaGamma] * 3, lambda: srl.Hierarchy(one_body=False), "leader"),
    ],
)
def test_packed_and_stepped_runs_are_identical(plan):
    packed, stepped = simulation(*plan), simulation(*plan, gym.Wrapper)
    assert (packed.compiled, stepped.compiled) == (True, False)
    ours = packed.run(7, range(5), 20, packed.recordable)
    theirs = stepped.run(7, range(2, 5), 20, stepped.recordable)
    np.testing.assert_equal({name: values[2:] for name, values in ours.items()}, theirs)
    assert ours["present"].sum(axis=1).tolist() == [[3] * 6 + [2] * 6 + [3] * 8] * 5
    assert (np.isnan(ours["e_g"]) == ~ours["present"]).all()


def test_the_top_member_is_the_one_that_leaves():
    plan = simulation(WINDY, [srl.MetaGamma] * 4, srl.Hierarchy, "top")
    results = plan.run(0, range(20), 20, plan.default_record)
    leavers = results["present"][:, :4, 6].argmin(axis=1)
    assert leavers.tolist() == results["rank"][:, :4, 5].argmax(axis=1).tolist()
    assert len(set(leavers)) > 1
    assert np.take_along_axis(results["present"], results["leader"][:, None], axis=1).all()
    assert results["episode_return"].shape == (20, 1, 20)


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        ([Leave(1, 0), Leave(2, 1), Leave(3, 2)], "last member"),
        ([Leave(1, 3)], "has not joined"),
        ([Leave(1, "random"), Leave(2, 0)], "may have left"),
        ([Leave(1, "top")], "hierarchy"),
        ([Leave(1, "randon")], "Did you mean 'random'"),
        ([Leave(10, 0)], "episode of a schedule"),
    ],
)
def test_an_impossible_schedule_is_refused_before_any_run(schedule, message):
    recipes = [Recipe(srl.GRC, {}, lambda: gym.make(SUBOPTIMA))] * 3
    with pytest.raises(ValueError, match=message):
        Simulation(recipes, srl.ShareRecord, schedule).layout(10, ["episode_return"])


def test_a_world_that_changes_with_every_make_is_refused():
    with pytest.raises(ValueError, match="different world each time"):
        Simulation([Recipe(srl.GRC, {}, lambda: gym.make("FrozenLake-v1", map_name=None))])


class RandomStart(srl.QLearning):
    def __init__(self, env, seed=None):
        super().__init__(env, seed=seed)
        self.q = np.random.default_rng(seed).normal(size=self.q.shape)


@pytest.mark.parametrize("agent", [RandomStart, lambda env, seed: srl.QLearning(env, seed=seed)])
def test_a_users_constructor_gets_each_runs_seed(agent):
    plan = SUBOPTIMA, [agent] * 2, None, 0
    packed, stepped = simulation(*plan), simulation(*plan, gym.Wrapper)
    assert packed.compiled
    np.testing.assert_equal(*(each.run(0, range(3), 15, ["tables"]) for each in (packed, stepped)))


def test_runs_do_not_share_a_mutable_parameter():
    class Notebook(srl.QLearning):
        def __init__(self, env, seed, notes):
            super().__init__(env, seed=seed)
            notes.append(seed)
            assert len(notes) == 1

    notes = []
    Simulation([Recipe(Notebook, {"notes": notes}, lambda: gym.make(SUBOPTIMA))] * 2)
    assert not notes


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ({"exchange": "hierarchy", "sweep": {"params.gamma": [0.5, 1]}}, "hierarchy sets it"),
        ({"members": [{"params": {"alpha": 1}}], "sweep": {"params.alpha": [0, 1]}}, "each member"),
        ({"members": [{"env_kwargs": {"size": 5}}], "sweep": {"env_kwargs.size": [7, 9]}}, "each"),
        ({"env_kwargs": {"max_episode_steps": 5}, "sweep": {"max_episode_steps": [7, 9]}}, "both"),
    ],
)
def test_a_sweep_that_would_be_ignored_is_refused(condition, message):
    with pytest.raises(ValueError, match=message):
        srl.run({"env": SUBOPTIMA, "conditions": {"c": {"agent": "grc", **condition}}})
