"""Contests, the ladder of discount factors, and the choice of leader."""

import math

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx

import satisficing_rl as srl

LADDER = [0.7, 0.8, 0.9, 1.0]
ENV = gym.make("WindyGridworld-v0")


def hierarchy(size=4, kind=srl.MetaGamma, **options):
    return srl.Group([kind(ENV, seed=seed) for seed in range(size)], srl.Hierarchy(**options))


def test_one_round_by_hand():
    # W = 3/4. With a half for meeting itself, the first wins 1.25 of 2 and the second 0.75.
    contests = srl.Contests([1, 0], eta=math.log(3), mu=0.2, rho=0.5, delta_dom=2, delta_sub=1)
    expected = [1 - 0.2 + 0.25 * (2 * 1.25 - 0.75), 0.25 * (2 * 0.75 - 1.25)]
    assert contests.run(1)[0] == approx(expected)


def test_gammas_by_hand():
    assert srl.Contests([-4, 1, 2], tau=0.6).gammas == approx([0.6, 0.85, 0.9])
    assert srl.Contests([0, 0]).gammas == approx([0.85, 0.85])


STARTS = [4, [0] * 4, [5, 5, 5, -9], [1e6, -1e6, 1e-300, 0], [100, 101, 102, 103]]


@pytest.mark.parametrize("start", STARTS + np.random.default_rng(0).normal(0, 9, (5, 4)).tolist())
def test_four_members_settle_on_the_ladder_from_any_start(start):
    contests = srl.Contests(start, seed=0)
    contests.run(400)
    assert np.sort(contests.gammas) == approx(LADDER, abs=0.01)
    assert np.sort(contests.ranks) == approx([-7.5, -2.5, 2.5, 7.5])  # (ρ/Nμ) (wins − losses).


@pytest.mark.parametrize("leaver", range(4))
def test_ranks_even_out_after_each_change(leaver):
    contests = srl.Contests(4, seed=leaver)
    for change in (lambda: None, lambda: contests.remove(leaver), contests.add, contests.add):
        change()
        contests.run(200)
        assert np.sort(contests.gammas) == approx(
            np.linspace(0.7, 1, len(contests.ranks)), abs=0.01
        )


@pytest.mark.parametrize(
    ("size", "model", "threshold"),
    [(4, {}, 0.04), (7, {"eta": 2, "mu": 0.3, "delta_dom": 0.5, "delta_sub": 1.5}, 0.3)],
)
def test_the_threshold_is_where_the_formula_puts_it(size, model, threshold):
    low, high = 0.0, 1.0
    for _ in range(14):
        rho = (low + high) / 2
        spread = np.ptp(srl.Contests(size, rho=rho, seed=0, **model).run(20_000)[-1])
        low, high = (low, rho) if spread > 1e-3 else (rho, high)
    assert rho == approx(threshold, rel=0.01)
    assert srl.Contests(**model).threshold == approx(threshold)


def test_no_ladder_is_made_of_the_remainder_below_the_threshold():
    contests = srl.Contests(4, rho=0.039, seed=0)
    contests.run(100)
    assert contests.ranks.all()
    assert contests.gammas == approx([0.85] * 4)


@pytest.mark.parametrize("rho", [1, 10])
def test_sampled_contests_give_the_mean_field_ladder(rho):
    ranks = srl.Contests(4, contests="sampled", rho=rho, seed=0).run(20_000)[200:]
    ladder = np.sort(ranks, axis=1) / rho
    assert ladder.std(axis=0).min() > 0.05
    assert (
        abs(ladder.mean(axis=0) - [-7.5, -2.5, 2.5, 7.5]) < 0.2 * ladder.std(axis=0) + 0.02
    ).all()


@pytest.mark.parametrize(("uncertainty", "gamma"), [(0.5, 1), (1 / 0.82**2, 0.8), (100, 0.7)])
def test_the_leaders_reliability_picks_the_next_leader(uncertainty, gamma):
    group = hierarchy()
    group.learn(100)
    assert np.sort(group.gammas) == approx(LADDER, abs=0.01)
    group.leader.alpha_r, group.leader.uncertainty = 0, uncertainty
    group.learn(1)
    assert group.leader.gamma == approx(gamma, abs=0.01)


def test_everyone_learns_from_the_leaders_steps_with_its_own_gamma():
    group = hierarchy()
    for member in group.members:
        member.value[1] = 10
    assert group.act({"body": 0}).keys() == {"body"}
    group.observe(*({"body": part} for part in (0, 2, 0.0, 1, False, False)))
    assert [member.value[0] for member in group.members] == approx(group.gammas)
    assert len(set(group.gammas)) == 4
    with pytest.raises(ValueError, match="one_body=False"):
        group.act({"agent_0": 0, "agent_1": 0})


def test_a_failed_leader_is_replaced_by_the_most_far_sighted():
    group = hierarchy()
    group.learn(100)
    failed = group.remove("leader")
    assert group.leader.gamma == group.gammas.max()
    assert not failed.ranked
    history = group.learn(100, record=["rank", "leads"])
    assert np.sort(group.gammas) == approx([0.7, 0.85, 1], abs=0.01)
    assert history.returns.shape == (1, 100)
    assert (history["leads"].sum(axis=0) == 1).all()


def test_a_lone_member_leads_with_the_middle_gamma():
    group = hierarchy(1)
    history = group.learn(3000, record="gamma")
    assert history["gamma"] == approx(0.85)
    assert np.isfinite(group.leader.value).all()


def test_any_agent_with_a_gamma_can_be_ranked():
    kinds = [srl.QLearning, srl.ActorCritic, srl.GRC, srl.MetaGamma]
    group = srl.Group([kind(ENV, seed=0) for kind in kinds], srl.Hierarchy())
    group.learn(100)
    assert sorted(member.gamma for member in group.members) == approx(LADDER, abs=0.01)


def test_one_body_needs_one_world():
    members = [srl.MetaGamma(gym.make("SuboptimaWorld-v0", slip=slip)) for slip in (0, 0.1)]
    with pytest.raises(ValueError, match="one world"):
        srl.Group(members, srl.Hierarchy())


def final_steps(**condition):
    experiment = {"env": "WindyGridworld-v0", "episodes": 3000, "runs": 200}
    results = srl.run(experiment | {"conditions": {"c": {"agent": "meta-gamma", **condition}}})
    return results["c"]["episode_length"].values[:, 0, -100:].mean(axis=1)


def test_the_group_solves_the_task_as_well_as_ogawas_learner():
    group = final_steps(size=4, exchange="hierarchy")
    ogawa = final_steps(params={"probe": ENV.unwrapped.probe})
    assert (group < 10).mean() >= max(0.97, (ogawa < 10).mean())
    assert 7 <= group.mean() < 7.5


@pytest.mark.parametrize("who", ["random", "top"])
def test_the_group_survives_the_papers_failures_and_newcomers(who):
    schedule = [{"episode": episode, "leave": who} for episode in (500, 2000)]
    schedule += [{"episode": episode, "join": {}} for episode in (1167, 1834)]
    assert (final_steps(size=4, exchange="hierarchy", schedule=schedule) < 10).mean() >= 0.95


def test_a_member_taken_out_of_its_hierarchy_adapts_its_own_gamma_again(tmp_path):
    first, second, *_ = hierarchy().members
    first.save(tmp_path / "first.npz")
    srl.Group([second])
    for agent in (srl.load(tmp_path / "first.npz", ENV), second):
        agent.uncertainty = 16
        agent.observe(0, 0, 0.0, 1, False, False)
        assert agent.gamma == 0.25


@pytest.mark.slow
@pytest.mark.parametrize("every", [1, 3])
def test_by_return_the_member_that_earns_most_leads_until_it_no_longer_does(every):
    env = gym.make("WindyGridworld-v0")
    members = [srl.QLearning(env, seed=seed) for seed in range(4)]
    group = srl.Group(members, srl.Hierarchy(leader="return", every=every, memory=30))
    noise = iter(np.random.default_rng(0).normal(size=1000 * every))
    for best in (2, 0):
        led = []
        for _ in range(500 * every):
            led.append(members.index(group.leader))
            reward = 3.0 * (led[-1] == best) + next(noise)
            group.observe(*({"body": part} for part in (0, 0, reward, 0, True, False)))
        assert (
            0.85 < np.mean(np.equal(led[-200 * every :], best)) < 1
        )  # The others still get turns.


@pytest.mark.slow
def test_by_return_a_short_sighted_member_stops_leading_and_the_ladder_mends():
    corridor = ["4 S . . . 5"]  # Only γ > 0.9 prefers the 5.
    env = gym.make("GridWorld-v0", desc=corridor, step_cost=0.01)
    members = [
        srl.QLearning(env, seed=seed, alpha=1, epsilon_decay_episodes=200) for seed in range(4)
    ]
    group = srl.Group(members, srl.Hierarchy(leader="return", tau=0.55))
    history = group.learn(600, record=["leads", "action"])
    assert history["leads"][group.gammas.argmax(), 300:].mean() > 0.9
    np.testing.assert_array_equal(np.isnan(history["action"]), history["leads"] == 0)
    group.remove("top")
    assert (group.learn(200, record=["leads"])["leads"].sum(axis=0) == 1).all()
    assert sorted(group.gammas.round(2)) == pytest.approx([0.55, 0.775, 1.0], abs=0.01)
