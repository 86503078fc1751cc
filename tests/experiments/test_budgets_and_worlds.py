"""Experiments with budgets of steps, evaluations and callbacks, in worlds that vary."""

import random

import gymnasium as gym
import numpy as np
import pytest
import xarray as xr

import satisficing_rl as srl
from satisficing_rl.analysis import summaries
from satisficing_rl.analysis.curves import curve_of
from satisficing_rl.analysis.entries import entries

GROUP = {"agent": "grc", "size": 2, "exchange": "record"}


def run(condition=GROUP, out=None, **shared):
    settings = {"env": "SuboptimaWorld-v0", "runs": 5, "conditions": {"a": condition}} | shared
    return srl.run(settings, workers=1, out=out)


def stepped(env_id):
    return lambda **settings: gym.Wrapper(gym.make(env_id, **settings))


def test_each_run_spends_its_steps_and_summaries_agree(tmp_path):
    settings = {"steps": 1500, "evaluate_every": 20, "record": ["e_g"], "sweep": {"size": [1, 2]}}
    run(out=tmp_path, **settings, runs=2)
    full, short = run(out=tmp_path, **settings), run(**settings, summaries_only=True)
    xr.testing.assert_equal(full["a"], run(**settings)["a"])
    xr.testing.assert_equal(full.summary("a"), short["a"])
    pair = full["a"].sel(size=2)
    played = pair["episode_length"].count("episode").max("member")
    assert len(set(played.values)) > 1
    for lengths, count in zip(pair["episode_length"].values, played.values, strict=True):
        assert (
            lengths[:, : count - 1].sum(axis=1).min() < 1500 <= lengths[:, :count].sum(axis=1).min()
        )
    assert (pair["evaluation_return"].count("evaluation") == played // 20).all()
    assert pair["evaluation"][0] == 20
    assert short["a"]["episode_return_mean"].notnull().all()
    assert short["a"]["step"][-1] == 1500
    xr.testing.assert_allclose(
        short["a"]["regret"].sel(size=2), (8 - pair["episode_return"]).mean("member").sum("episode")
    )


def test_a_curve_over_steps_by_hand():
    recorded = {"episode_return": np.array([[[1.0, 2, 6, 9, np.nan]]])}
    recorded["episode_length"] = np.array([[[250.0, 1, 1, 200, np.nan]]])
    summary = summaries.of_all_runs(recorded, summaries.Scoring(np.array([10.0]), 400, True))
    assert summary["episode_return_mean"].tolist() == [1] * 125 + [4] + [9] * 74
    assert (summary["regret"], summary["final_return"]) == (22, 9)


@pytest.mark.parametrize(
    ("lengths", "has_schedule", "clock"),
    [
        ([[1, 1, 9], [5, 5, 5]], False, [1, 2, 11]),
        ([[4, 0, 4, 4], [5, 5, 5, 5]], False, [4, 5, 9, 13]),  # A player sits one out.
        ([[1, 1, 0, 0], [3, 3, 3, 3]], True, [1, 2, 9, 12]),
        ([[1, 1, 0, 0], [3, 3, 3, 3], [0, 0, 2, 2]], True, [1, 2, 8, 10]),
        ([[3, 3, 0, 0], [0, 0, 2, 2]], True, [3, 6, 8, 10]),
    ],
)
def test_the_clock_by_hand(lengths, has_schedule, clock):
    scoring = summaries.Scoring(np.zeros(1), 10, has_schedule=has_schedule)
    assert scoring.clock(np.array(lengths)).tolist() == clock


@pytest.mark.parametrize(
    "schedule",
    [
        [],
        [{"episode": 30, "leave": 0}],
        [{"episode": 30, "leave": 1}],
        [{"episode": 30, "join": {"agent": "grc"}}, {"episode": 30, "leave": 0}],
        [{"episode": 5, "leave": "random"}, {"episode": 9, "join": {"agent": "q-learning"}}],
    ],
)
def test_the_budget_and_the_curves_keep_one_clock(schedule):
    """One member's episodes are far shorter than the other's."""
    quick = {"agent": "grc", "env_kwargs": {"desc": "S 1 # . . . . . . ."}}
    slow = {"agent": "q-learning", "params": {"epsilon": 0.9}}
    condition = {"members": [quick, slow], "schedule": schedule}
    world = {"env": "GridWorld-v0", "env_kwargs": {"desc": "S . . . . . . . . 5"}, "steps": 600}
    kept, brief = (run(condition, **world, summaries_only=each) for each in (False, True))
    summary, [entry] = kept.summary("a"), entries(kept)
    xr.testing.assert_equal(summary[list(brief["a"])], brief["a"])
    assert summary["episode_return_mean"].notnull().all()
    scoring = summaries.Scoring(np.zeros(1), 600, True, bool(schedule))  # Takes nothing on trust.
    for lengths in kept["a"]["episode_length"].to_numpy():
        *_, before_last, last = clock = scoring.clock(lengths)
        assert before_last < 600 <= last or len(clock) in [it["episode"] for it in schedule]
    regret = curve_of(entry, "regret", in_steps=True)
    assert regret.band.value[-1] == pytest.approx(summary["regret"].mean().item())


def test_the_greedy_return_is_that_of_the_policy_at_the_end():
    random = {"agent": "q-learning", "params": {"epsilon": 1, "alpha": 1}, "size": 2}
    world = {"env": "GridWorld-v0", "env_kwargs": {"desc": "1 S . 5"}, "record": "greedy_return"}
    found = run(random, steps=3000, **world)["a"]
    assert found["greedy_return"].dims == ("run", "member")
    assert (found["greedy_return"] == 5).all()
    assert found["episode_return"].mean() == pytest.approx(1 * 2 / 3 + 5 / 3, abs=0.2)


def test_a_newcomer_gets_the_steps_that_are_left():
    schedule = [{"episode": 5, "join": True}, {"episode": 8, "leave": 0}]
    lengths = run(GROUP | {"schedule": schedule}, steps=20, max_episode_steps=2)["a"][
        "episode_length"
    ]
    assert lengths.sum("episode").values.tolist() == [[16, 20, 10]] * 5


def test_a_budget_is_of_one_kind():
    assert run(GROUP | {"steps": 9}, episodes=50, max_episode_steps=3)["a"].sizes["episode"] == 3
    with pytest.raises(ValueError, match="either episodes or steps"):
        run(episodes=5, steps=5)
    with pytest.raises(ValueError, match="Raise runs"):
        run(sweep={"seed": [1, 2]})


def test_a_callback_stops_its_own_run_and_changes_nothing_else():
    def callback(history):
        return history.returns.shape[-1] <= 5 * history.run

    stopped = run(episodes=20, callback=callback, callback_every=5, evaluate_every=10)
    returns = stopped["a"]["episode_return"]
    assert returns.count("episode")[:, 0].values.tolist() == [5, 10, 15, 20, 20]
    xr.testing.assert_equal(
        returns, run(episodes=20)["a"]["episode_return"].where(returns.notnull())
    )
    xr.testing.assert_allclose(
        stopped.summary("a")["mean_return"], returns.mean(["member", "episode"])
    )


@pytest.mark.parametrize(
    "env", ["SuboptimaWorld-v0", stepped("SuboptimaWorld-v0")], ids=["compiled", "stepped"]
)
def test_a_schedule_changes_the_world_of_some_or_all(env):
    schedule = [
        {"episode": 2, "env_kwargs": {"rewards": [20] * 8}, "members": [1]},
        {"episode": 4, "env_kwargs": {"rewards": [30] * 8}},
        {"episode": 5, "join": True},
    ]
    results = run(
        GROUP | {"schedule": schedule}, env=env, env_kwargs={"rewards": [9] * 8}, episodes=6
    )
    expected = [[9, 9, 9, 9, 30, 30], [9, 9, 20, 20, 30, 30], [*[np.nan] * 5, 30]]
    np.testing.assert_array_equal(results["a"]["episode_return"][0], expected)
    if isinstance(env, str):
        np.testing.assert_array_equal(results["a"]["best_return"][0, :2], expected[:2])
        assert (results.summary("a")["regret"] == 0).all()
        assert (results.summary("a")["final_best_return"] == 30).all()


def test_a_change_of_spaces_is_refused():
    with pytest.raises(ValueError, match="spaces as they are"):
        run(GROUP | {"schedule": [{"episode": 2, "env_kwargs": {"size": 5}}]})


@pytest.mark.parametrize(("drawn_for", "distinct"), [("run", 5), ("member", 10)])
def test_a_world_is_drawn_for_each_run_or_member(drawn_for, distinct):
    def lottery():
        return gym.make("SuboptimaWorld-v0", rewards=[random.random()] * 8)

    before = random.getstate()
    first, again = (
        run(env=lottery, env_kwargs={"world_seed": drawn_for}, episodes=1)["a"] for _ in range(2)
    )
    assert first.equals(again)
    assert random.getstate() == before
    assert len(np.unique(first["best_return"])) == distinct
    np.testing.assert_allclose(first["episode_return"][..., 0], first["best_return"])


def test_a_bandits_regret_comes_from_its_true_means():
    arms = {"arms": 4, "world_seed": "run", "shuffle_every": 7}
    results = run(
        {"agent": "q-learning"},
        env="GaussianBandit-v0",
        env_kwargs=arms | {"reward_noise": 0},
        episodes=30,
        aspiration=0.5,
    )
    pulled, summary = results["a"]["arm_mean"], results.summary("a")
    xr.testing.assert_equal(pulled, results["a"]["episode_return"])
    xr.testing.assert_allclose(
        summary["regret"], (results["a"]["best_return"] - pulled).sum(["member", "episode"])
    )
    xr.testing.assert_allclose(
        summary["satisficing_regret"], (0.5 - pulled).clip(0).sum(["member", "episode"])
    )
    assert len(np.unique(results["a"]["best_return"])) == 5


def test_arms_are_shuffled_alike_compiled_and_stepped():
    def returns(wrap):
        env = wrap(
            gym.make("GaussianBandit-v0", means=[1, 2, 3, 4], reward_noise=0, shuffle_every=5)
        )
        group = srl.Group([srl.QLearning(env, epsilon=0, alpha=0, seed=seed) for seed in range(2)])
        for member in group.members:
            member.q[0, 3] = 1
        return np.hstack([group.learn(episodes).returns for episodes in (7, 13)])

    compiled = returns(lambda env: env)
    np.testing.assert_array_equal(compiled, returns(gym.Wrapper))
    assert np.flatnonzero(np.diff(compiled[0])).tolist() == [4, 9, 14]


def test_bins_and_reset_options_reach_the_environment():
    options = {"low": 0.25, "high": 0.3}  # The pole starts so far over that it falls at once.
    results = run(
        {"agent": "q-learning"}, env="CartPole-v1", bins=3, reset_options=options, episodes=3
    )
    assert results["a"]["episode_length"].max() == 1


def test_a_plain_agents_attributes_are_recorded_but_never_replace_the_results_own():
    class Counter:
        def __init__(self, env, seed):
            self.episode_length, self.loss = -1, 0.25

        def act(self, observation):
            return 0

        def observe(self, *transition):
            pass

    results = run(
        {"agent": Counter}, episodes=2, max_episode_steps=3, record=["episode_length", "loss"]
    )
    assert (results["a"]["episode_length"] == 3).all()
    assert (results["a"]["loss"] == 0.25).all()
