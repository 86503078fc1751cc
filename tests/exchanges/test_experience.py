"""Members that learn from their neighbours' steps."""

import gymnasium as gym
import numpy as np
import pytest

import satisficing_rl as srl


def group_in(env, **settings):
    return srl.Group(
        [srl.QLearning(env, seed=seed) for seed in range(3)], srl.ShareExperience(**settings)
    )


def test_a_step_is_heard_along_the_graph_by_hand():
    env = gym.make("SuboptimaWorld-v0")
    group = group_in(env, graph=[[0, 0, 0], [1, 0, 0], [0, 1, 0]])
    parts = [0, 1, 2], [0] * 3, [10.0, 20.0, 30.0], [5] * 3, [True] * 3, [False] * 3
    group.observe(*(dict(zip(group.names, part, strict=True)) for part in parts))
    assert [member.q[:3, 0].tolist() for member in group.members] == [
        [1, 0, 0],
        [1, 2, 0],
        [0, 2, 3],
    ]
    assert [member.e_g for member in group.members] == [10, 20, 30]
    assert group.numbers_sent == 3 * 5


@pytest.mark.slow
@pytest.mark.parametrize("room", [100_000_000, 40_000])
def test_every_step_arrives_however_the_time_between_meetings_is_spent(room, tmp_path, monkeypatch):
    monkeypatch.setattr("satisficing_rl.play.batch.MAX_SHARED_STEPS", room)
    env = gym.make("SuboptimaWorld-v0")
    whole, parts = group_in(env, every=20), group_in(env, every=20)
    steps = whole.learn(40).lengths.sum()
    parts.learn(7)
    parts.save(tmp_path / "group.npz")
    parts = srl.load(tmp_path / "group.npz", gym.Wrapper(env))
    parts.learn(7)
    for member in parts.members:
        member.env = env
    parts.learn(26, callback=lambda history: None)
    assert whole.numbers_sent == parts.numbers_sent == 5 * steps
    np.testing.assert_array_equal(*([each.q for each in it.members] for it in (whole, parts)))


@pytest.mark.slow
def test_in_an_experiment_each_member_knows_every_step():
    group = {"agent": "rs", "size": 4, "exchange": "experience", "exchange_params": {"every": 50}}
    experiment = {
        "env": "SuboptimaWorld-v0",
        "episodes": 100,
        "runs": 3,
        "conditions": {"a": group},
    }
    found = srl.run(experiment | {"record": ["tables", "episode_length"]}, workers=1)["a"]
    known = found["final_tau_curr"].sum(["state", "action"])
    assert (known == found["episode_length"].sum(["member", "episode"])).all()


def test_members_that_cannot_learn_from_others_are_refused():
    env = gym.make("SuboptimaWorld-v0")
    for other, reason in [
        (srl.SARSA(env), "cannot learn from another's steps"),
        (srl.QLearning(gym.make("FrozenLake-v1")), "not numbered as the others'"),
    ]:
        with pytest.raises(ValueError, match=reason):
            srl.Group([srl.QLearning(env), other], srl.ShareExperience())
