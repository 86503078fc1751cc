"""Exchanges that watch or advise their members' steps give the same run however it is played."""

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest

import satisficing_rl as srl
from satisficing_rl.play.training import packed


def drive(group, episodes):
    """Plays SuboptimaWorld in a user's own PettingZoo loop."""
    parallel = pettingzoo.make("parallel", "SuboptimaWorld-v0", n_agents=len(group))
    for _ in range(episodes):
        seen, _ = parallel.reset()
        while parallel.agents:
            actions = group.act(seen)
            after, rewards, terminations, truncations, _ = parallel.step(actions)
            group.observe(seen, actions, rewards, after, terminations, truncations)
            seen = after


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "settings", "record"),
    [
        (srl.ShareExperience, {"graph": "star", "every": 2, "loss": 0.3}, []),
        (srl.ShareChoices, {"graph": "star", "every": 2, "link_loss": 0.3}, ["action"]),
        (srl.SharePolicy, {"graph": "ring", "link_loss": 0.2, "bias": {1: 1.0}}, ["loan_author"]),
    ],
)
def test_compiled_stepped_driven_and_reloaded_groups_agree(kind, settings, record, env, tmp_path):
    compiled, stepped, driven, saved = (
        srl.Group([srl.QLearning(it, seed=seed) for seed in range(5)], kind(**settings))
        for it in (env, gym.Wrapper(env), env, env)
    )
    assert packed(compiled._roster, None)
    history = compiled.learn(40, record=record)
    np.testing.assert_array_equal(history.traces, stepped.learn(40, record=record).traces)
    drive(driven, 40)
    saved.learn(17, record=record)
    saved.save(tmp_path / "group.npz")
    (loaded := srl.load(tmp_path / "group.npz", env)).learn(23, record=record)
    for other in (stepped, driven, loaded):
        for one, two in zip(compiled.members, other.members, strict=True):
            np.testing.assert_array_equal(one.q, two.q)
        assert other.numbers_sent == compiled.numbers_sent

    if kind is srl.ShareExperience:
        assert compiled.numbers_sent == 5 * history.lengths.sum()
    if kind is srl.SharePolicy:  # Policies were both taken and dropped.
        assert {-1, 1} <= {*np.sign(np.diff(history["loan_author"])).ravel()}
