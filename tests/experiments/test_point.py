"""Packed runs against stepped ones, under schedules of members that leave and join."""

import gymnasium as gym
import numpy as np
import pytest

import satisficing_rl as srl
from satisficing_rl.experiments.plan import plan
from satisficing_rl.experiments.runs import Chunk

SUBOPTIMA, WINDY = "SuboptimaWorld-v0", "WindyGridworld-v0"


def point(env=SUBOPTIMA, **condition):
    settings = {"env": env, "episodes": 20, "seed": 7, "conditions": {"c": condition}}
    return plan(settings)[0].points[0]


def runs_of(point, runs):
    return Chunk(point, runs).compute().arrays


def changing(env_id, kinds, exchange, who, wrap=lambda env: env, **settings):
    members = [{"agent": kind} for kind in kinds]
    schedule = [{"episode": 12, "join": members[-1]}, {"episode": 6, "leave": who}]
    settings |= {"members": members, "exchange": exchange, "schedule": schedule}
    return point(lambda: wrap(gym.make(env_id)), **settings)


@pytest.mark.parametrize(
    "group",
    [
        (SUBOPTIMA, [srl.GRC] * 3, lambda: srl.ShareRecord(graph=np.tri(4)), 1),
        (SUBOPTIMA, [srl.GRC, srl.QLearning, srl.RS], srl.ShareRecord, "random"),
        (SUBOPTIMA, [srl.RS] * 3, srl.ShareStateAspiration, "random"),
        (SUBOPTIMA, [srl.QLearning] * 3, srl.ShareQValues, 0),
        (WINDY, [srl.MetaGamma] * 3, srl.Hierarchy, "top"),
        (WINDY, [srl.MetaGamma] * 3, lambda: srl.Hierarchy(one_body=False), "leader"),
    ],
)
def test_packed_and_stepped_runs_are_identical(group):
    record = [name for name in changing(*group).recordable if name != "elapsed"]
    packed, stepped = changing(*group, record=record), changing(*group, gym.Wrapper, record=record)
    assert (packed.compiled, stepped.compiled) == (True, False)
    ours, theirs = runs_of(packed, range(5)), runs_of(stepped, range(2, 5))
    np.testing.assert_equal({name: values[2:] for name, values in ours.items()}, theirs)
    assert ours["present"].sum(axis=1).tolist() == [[3] * 6 + [2] * 6 + [3] * 8] * 5
    assert (np.isnan(ours["e_g"]) == ~ours["present"]).all()


def test_the_top_member_is_the_one_that_leaves():
    results = runs_of(changing(WINDY, [srl.MetaGamma] * 4, srl.Hierarchy, "top"), range(20))
    leavers = results["present"][:, :4, 6].argmin(axis=1)
    assert leavers.tolist() == results["rank"][:, :4, 5].argmax(axis=1).tolist()
    assert len(set(leavers)) > 1
    assert np.take_along_axis(results["present"], results["leader"][:, None], axis=1).all()
    assert results["episode_return"].shape == (20, 1, 20)


@pytest.mark.parametrize(
    ("leavers", "message"),
    [
        ({1: 0, 2: 1, 3: 2}, "last member"),
        ({1: 3}, "has not joined"),
        ({1: "random", 2: 0}, "may have left"),
        ({1: "top"}, "hierarchy"),
        ({1: "randon"}, "Did you mean 'random'"),
        ({20: 0}, "episode of a schedule"),
    ],
)
def test_an_impossible_schedule_is_refused_before_any_run(leavers, message):
    schedule = [{"episode": episode, "leave": who} for episode, who in leavers.items()]
    with pytest.raises(ValueError, match=message):
        point(agent="grc", size=3, exchange="record", schedule=schedule)


def test_a_world_that_changes_with_every_make_is_refused():
    with pytest.raises(ValueError, match="different world each time"):
        point("FrozenLake-v1", agent="grc", env_kwargs={"map_name": None})


class RandomStart(srl.QLearning):
    def __init__(self, env, seed=None):
        super().__init__(env, seed=seed)
        self.q = np.random.default_rng(seed).normal(size=self.q.shape)


@pytest.mark.parametrize("agent", [RandomStart, lambda env, seed: srl.QLearning(env, seed=seed)])
def test_a_users_constructor_gets_each_runs_seed(agent):
    group = SUBOPTIMA, [agent] * 2, "none", 0
    packed, stepped = (changing(*group, *wrap, record="tables") for wrap in ([], [gym.Wrapper]))
    assert packed.compiled
    np.testing.assert_equal(runs_of(packed, range(3)), runs_of(stepped, range(3)))


def test_runs_do_not_share_a_mutable_parameter():
    class Notebook(srl.QLearning):
        def __init__(self, env, seed, notes):
            super().__init__(env, seed=seed)
            notes.append(seed)
            assert len(notes) == 1

    notes = []
    point(agent=Notebook, params={"notes": notes}, size=2)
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
