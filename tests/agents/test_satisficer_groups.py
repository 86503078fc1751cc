"""Satisficers that share a record, in worlds that stay the same and in worlds that change."""

import gymnasium as gym
import numpy as np
import pytest

import satisficing_rl as srl

pytestmark = pytest.mark.slow

REWARDS, SHUFFLED = np.array([8, 1, 3, 5, 6, 4, 2, 7]), np.array([1, 8, 6, 4, 3, 5, 7, 2])
ROOMS = """
. . . # . . . {}
. {} . # . . . .
. . . . . # # .
S . . # . . {} .
"""
DOORS = """
S . . {} . . .
. . . {} . . .
. . . # . . .
. 2 . # . . 8
"""


def world(env="SuboptimaWorld-v0", **options):
    return gym.make(env, **options)


def grid(desc, **options):
    return world("GridWorld-v0", desc=desc, **options)


def far_corner():
    cells = np.full((15, 15), ".")
    cells[0, 0], cells[0, 3], cells[3, 0], cells[7, 7], cells[14, 14] = "S3529"
    return grid([" ".join(row) for row in cells])


def group(env, seed=0, size=4, **parameters):
    members = [srl.Satisficer(env, seed=size * seed + i, **parameters) for i in range(size)]
    return srl.Group(members, srl.ShareRecord())


def returns_of(env, runs, episodes=1000, **settings):
    """Shaped (run, episode), as a mean over members."""
    groups = (group(env, run, **settings) for run in range(runs))
    return np.array([each.learn(episodes).returns.mean(0) for each in groups])


def after_a_change(before, after, seed, episodes=500, **parameters):
    together = group(before, seed, **parameters)
    together.learn(500)
    for member in together.members:
        member.env = after
    return together, together.learn(episodes).returns.mean(0)


@pytest.mark.parametrize(
    ("options", "runs", "regret"),
    [({}, 40, 45), ({"reward_noise": 1}, 40, 80), ({"size": 21}, 15, 55), ({"slip": 0.1}, 8, 80)],
)
def test_a_group_of_four_meets_its_targets(options, runs, regret):
    returns = returns_of(world(**options), runs)
    assert (8 - returns).sum(1).mean() < regret
    assert returns[:, -100:].mean() > 7.9


def scattered_starts():
    table = grid(["8 S" + " ." * 10] + [". " * 12] * 11, step_cost=1).unwrapped.world
    names = ("probability", "next_state", "reward", "reward_noise", "terminated")
    start = (np.arange(144) > 0) / 143
    anywhere = srl.World(**{name: getattr(table, name) for name in names}, start=start)
    return gym.wrappers.TimeLimit(srl.TableEnv(anywhere), 30)


@pytest.mark.parametrize(
    "env", [world("RandomMDP-v0", n_states=10), scattered_starts()], ids=["no endings", "starts"]
)
def test_a_record_costs_little_where_it_cannot_spare_a_search(env):
    alone = [srl.Satisficer(env, seed=seed).learn(300).returns for seed in range(40)]
    best = srl.best_return(env)
    assert best - returns_of(env, 10, 300).mean() < 1.25 * (best - np.mean(alone))


@pytest.mark.parametrize("size", [1, 2, 4])
def test_every_group_finds_a_distant_goal(size):
    assert (returns_of(far_corner(), 20, 100, size=size)[:, -1] == 9).all()


def test_the_holder_of_the_record_finishes_the_search_and_the_others_stop():
    together = group(world(), seed=1)
    together.learn(100)
    holders = [member.holds_record for member in together.members]
    assert sum(holders) == 1
    assert [member.n_unknown == 0 for member in together.members] == holders


def test_members_that_tie_at_a_rare_meeting_leave_the_search_to_one():
    for seed in range(10):
        members = [srl.Satisficer(world(), seed=4 * seed + i) for i in range(4)]
        srl.Group(members, srl.ShareRecord(every=10)).learn(100)
        assert sum(member.holds_record for member in members) == 1
        assert [(member.record, member.aspiration) for member in members] == [(8, 8)] * 4


def test_members_search_whatever_aspiration_they_began_with():
    assert (returns_of(world(), 20, 100, aspiration=0)[:, -1] == 8).all()


def test_a_higher_record_wakes_a_satisfied_member():
    content = srl.Satisficer(world(), aspiration=1, seed=0)
    assert content.learn(50).returns[-1] < 8
    ambitious = srl.Satisficer(world(), aspiration=8, seed=2)
    assert srl.Group([content, ambitious], srl.ShareRecord()).learn(60).returns[0, -1] == 8


def test_a_lucky_record_does_not_last():
    together = group(world(reward_noise=1))
    lucky = together.members[0]
    lucky.observe(40, 0, 0.0, 31, False, False)
    lucky.observe(31, 0, 20.0, 22, True, False)
    history = together.learn(1000, record=["aspiration"])
    assert history["aspiration"][:, 1].min() > 9
    assert history["aspiration"][:, -1].max() < 8.1
    assert history.returns[1:, -200:].mean() > 7.85


@pytest.mark.parametrize("factor", [2.0**-40, 2.0**40])
@pytest.mark.parametrize(("step_cost", "slip", "noise"), [(0, 0, 0), (0, 0.1, 1), (0.125, 0.1, 1)])
def test_the_scale_of_the_rewards_changes_no_action(factor, step_cost, slip, noise):
    def learn(unit):
        desc = ROOMS.format(*(np.format_float_positional(unit * goal) for goal in (9, -2, 5)))
        env = grid(desc, step_cost=unit * step_cost, slip=slip, reward_noise=unit * noise)
        return group(env).learn(200)

    plain, scaled = learn(1.0), learn(factor)
    assert np.array_equal(plain.lengths, scaled.lengths)
    assert np.array_equal(plain.returns * factor, scaled.returns)


@pytest.mark.parametrize(
    ("env", "shortfall"),
    [
        (grid(ROOMS.format(-1, -9, -4), step_cost=0.1, slip=0.1), 0.1),
        (world(rewards=REWARDS + 100), 0.01),
        (world(slip=0.1, reward_noise=1), 0.1),
        (world("FrozenLake-v1"), 0.06),
        (world("FrozenLake-v1", map_name="8x8", is_slippery=False), 0),
    ],
    ids=["negative", "offset", "slip and noise", "lake", "sparse reward"],
)
def test_the_defaults_suit_other_worlds(env, shortfall):
    assert returns_of(env, runs=3)[:, -500:].mean() >= srl.best_return(env) - shortfall


@pytest.mark.parametrize("seed", range(5))
def test_on_the_cliff_all_learn_the_best_path_and_leave_it_only_for_a_rare_check(seed):
    together = group(world("CliffWalking-v1"), seed)
    returns = together.learn(1000).returns
    assert [srl.evaluate(member, episodes=1) for member in together.members] == [-13] * 4
    # Each plan comes a third later than the last, so three fall in the second half.
    assert (returns[:, 500:] < -13).sum(axis=1).max() <= 3
    assert returns[:, 500:].min() > -100


@pytest.mark.parametrize(
    ("before", "after", "regret"),
    [
        (world(), world(rewards=SHUFFLED), 100),
        (world(reward_noise=1), world(rewards=SHUFFLED, reward_noise=1), 200),
        (world(), world(rewards=SHUFFLED / 2), 100),
        (grid(DOORS.format("#", ".")), grid(DOORS.format(".", "#")), 50),
    ],
    ids=["shuffled", "noise", "poorer", "door"],
)
def test_it_recovers_from_a_change(before, after, regret):
    runs = [after_a_change(before, after, seed) for seed in range(8)]
    best = srl.best_return(after)
    assert np.mean([(best - returns).sum() for _, returns in runs]) < regret
    for together, _ in runs:
        assert [member.restarts for member in together.members] == [1] * 4
        holder = max(together.members, key=lambda member: member.holds_record)
        assert holder.expected_return == pytest.approx(best, abs=0.25)
        # A record allows for the error of the few dozen returns that have checked it.
        assert -1e-6 - 0.75 * after.unwrapped.world.reward_noise.max() < holder.aspiration - best
        assert holder.aspiration < best + 1e-6


def test_only_a_limited_memory_finds_a_better_goal_that_appears_elsewhere():
    better = world(rewards=[8, 12, 3, 5, 6, 4, 2, 7])
    for memory, final in ((None, 8), (300, 12)):
        _, returns = after_a_change(world(), better, 0, memory=memory)
        assert np.median(returns[-100:]) == final


def test_it_can_be_told_never_to_start_afresh():
    together, _ = after_a_change(world(), world(rewards=SHUFFLED), 0, change_threshold=None)
    assert [member.restarts for member in together.members] == [0] * 4
