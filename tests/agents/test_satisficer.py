"""Satisficer: its equations by hand, its plans against the exact solver, and its promises."""

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx

import satisficing_rl as srl

REWARDS = np.array([8, 1, 3, 5, 6, 4, 2, 7])
FAR_GOAL = {"env": "GridWorld-v0", "path": "envs/far_goal.toml"}
ROOMS = """
. . . # . . . {}
. {} . # . . . .
. . . . . # # .
S . . # . . {} .
"""


def world(env="SuboptimaWorld-v0", **options):
    return gym.make(env, **options)


def play(agent, *steps):
    """Show it one episode of (state, action, reward, next state) that terminates."""
    for index, step in enumerate(steps, 1):
        agent.observe(*step, index == len(steps), False)


def group(env, seed=0, size=4, **parameters):
    members = [srl.Satisficer(env, seed=size * seed + i, **parameters) for i in range(size)]
    return srl.Group(members, srl.ShareRecord())


def returns_of(env, runs, **settings):
    """Shaped (run, episode), as a mean over members."""
    return np.array(
        [group(env, run, **settings).learn(1000).returns.mean(0) for run in range(runs)]
    )


def test_the_sober_plan_is_discounted_and_the_expected_return_is_not():
    agent = srl.Satisficer(world(), gamma=0.5)
    play(agent, (0, 1, -1.0, 1), (1, 2, 8.0, 2))
    assert (agent.q[0, 1], agent.q[1, 2]) == (3, 8)  # −1 + 0.5 · 8
    assert agent.q[0, 0] == -2  # Untried: the lowest reward, for the longest episode.
    assert (agent.expected_return, agent.standard_error, agent.record) == (7, 0, 7)
    assert agent.hope[0].tolist() == [8000, 3999, 8000, 8000]  # −1 + 0.5 · 1,000 · 8


def test_noise_widens_the_margins_and_gives_other_endings_a_chance():
    agent = srl.Satisficer(world())
    for action, reward in [(0, 5.0), (0, 9.0), (1, 6.0)]:
        play(agent, (0, action, reward, 1))
    assert agent.noise == 8  # The sample variance of 5 and 9.
    assert (agent.expected_return, agent.standard_error) == (7, 2)  # √(8 / 2)
    assert agent.record == 3  # 7 − 2 · 2
    assert agent.hope[0, :2] == approx([7, 6 + 2 * 8**0.5])


def test_only_outcomes_above_the_mean_widen_the_margin():
    agent = srl.Satisficer(world(), gamma=1)
    for after, reward in [(1, 8.0), (1, 8.0), (1, 8.0), (2, 0.0)]:
        play(agent, (0, 0, 0.0, after), (after, 0, reward, 3))
    assert agent.expected_return == 6
    assert agent.standard_error == approx((0.75 * 2**2 / 4) ** 0.5)


def test_it_posts_no_more_than_it_has_earned():
    agent = srl.Satisficer(world())
    play(agent, (0, 0, -1.0, 0), (0, 1, 5.0, 1))
    assert (agent.expected_return, agent.record) == (5, 4)


@pytest.mark.parametrize(("slip", "tries"), [(0, 1), (0.1, 3), (0.2, 5)])
def test_a_slippery_world_needs_more_tries(slip, tries):
    # ρ = 1 − (1 − slip)² − slip²/2 is 0, 0.185 and 0.34, and m is the least n with ρⁿ ≤ 0.01.
    agent = srl.Satisficer(world(slip=slip), seed=0)
    agent.learn(50)
    assert agent.tries_needed == tries


def test_more_outcomes_than_slots_stay_unbiased():
    env, shares = world(), []
    for seed in range(300):
        agent = srl.Satisficer(env, seed=seed)
        for after in [1, 2, 3, 4, 5, 6, 6, 6, 7, 8]:
            agent.observe(0, 0, float(after), after, False, False)
        counts = agent.outcome_count[0, 0]
        assert counts @ agent.outcome_reward[0, 0] == approx(48)
        shares.append(np.bincount(agent.successor[0, 0], counts, minlength=9))
    assert np.mean(shares, axis=0) == approx([0, 1, 1, 1, 1, 1, 3, 1, 1], abs=0.3)


def test_with_no_aspiration_it_tries_everything_once_and_its_plan_is_exact():
    env = world("GridWorld-v0", desc=ROOMS.format(9, 2, 5), step_cost=0.25)
    agent = srl.Satisficer(env, seed=0)
    history = agent.learn(50)
    entered = agent.is_entered == 1
    assert entered.sum() == 24
    assert agent.worth[entered] == approx(srl.solve(env).values[entered])
    assert history.returns[-1] == agent.expected_return == srl.best_return(env)


@pytest.mark.parametrize("aspiration", [1, 4.5, 7, 8])
def test_it_searches_until_its_aspiration_is_met_and_then_stops(aspiration):
    for seed in range(20):
        agent = srl.Satisficer(world(), aspiration=aspiration, seed=seed)
        returns = agent.learn(60).returns
        first = (returns >= aspiration).argmax()
        assert returns[first] >= aspiration
        assert (returns[first:] == returns[first]).all()
        assert agent.searches == first + 1


def test_a_modest_aspiration_is_not_met_by_a_way_that_leads_nowhere():
    env = world("GridWorld-v0", desc=["S" + " ." * 30 + " 0"], step_cost=1)
    for seed in range(10):
        assert srl.Satisficer(env, aspiration=-500, seed=seed).learn(1).returns[0] > -500


@pytest.mark.parametrize("options", [{}, {"reward_noise": 1}, {"slip": 0.1}])
def test_an_aspiration_out_of_reach_ends_in_the_best_goal(options):
    agent = srl.Satisficer(world(**options), aspiration=100, seed=0)
    history = agent.learn(3000, record=["searches"])
    assert history.returns[200:].mean() > 7.9
    assert history["searches"][-1] == history["searches"][-500]


def test_a_higher_record_wakes_a_satisfied_member():
    env = world()
    content = srl.Satisficer(env, aspiration=1, seed=0)
    assert content.learn(50).returns[-1] < 8
    ambitious = srl.Satisficer(env, aspiration=8, seed=2)
    assert srl.Group([content, ambitious], srl.ShareRecord()).learn(60).returns[0, -1] == 8


def test_a_lucky_record_does_not_last():
    members = [srl.Satisficer(world(reward_noise=1), seed=seed) for seed in range(4)]
    play(members[0], (40, 0, 0.0, 31), (31, 0, 0.0, 22), (22, 0, 0.0, 13), (13, 0, 0.0, 4))
    play(members[0], (40, 0, 0.0, 31), (31, 0, 20.0, 22))
    history = srl.Group(members, srl.ShareRecord()).learn(1000, record=["aspiration"])
    assert history["aspiration"][:, 1].min() > 9
    assert history["aspiration"][:, -1].max() < 8.1
    assert history.returns[1:, -200:].mean() > 7.85


@pytest.mark.parametrize("factor", [2.0**-40, 2.0**40])
@pytest.mark.parametrize(("step_cost", "slip", "noise"), [(0, 0, 0), (0, 0.1, 1), (0.125, 0.1, 1)])
def test_the_scale_of_the_rewards_changes_no_action(factor, step_cost, slip, noise):
    def learn(unit):
        desc = ROOMS.format(*(np.format_float_positional(unit * goal) for goal in (9, -2, 5)))
        options = {"step_cost": unit * step_cost, "slip": slip, "reward_noise": unit * noise}
        return group(world("GridWorld-v0", desc=desc, **options)).learn(200)

    plain, scaled = learn(1.0), learn(factor)
    assert np.array_equal(plain.lengths, scaled.lengths)
    assert np.array_equal(plain.returns * factor, scaled.returns)


@pytest.mark.parametrize(
    ("options", "regret"),
    [({}, 46), ({"reward_noise": 1}, 78), ({"size": 21}, 100), (FAR_GOAL, 150)],
)
def test_a_group_of_four_meets_its_targets(options, regret, request, monkeypatch):
    monkeypatch.chdir(request.config.rootpath)
    returns = returns_of(world(**options), runs=100)
    assert (8 - returns).sum(1).mean() < regret
    assert returns[:, -100:].mean() > 7.9


def test_it_takes_fewer_steps_than_the_papers_group():
    papers = srl.Group([srl.GRC(world(), seed=seed) for seed in range(4)], srl.ShareRecord())
    assert group(world()).learn(1000).lengths.sum() < papers.learn(1000).lengths.sum()


def test_the_record_is_what_lets_members_stop_early_and_safely():
    together, apart = (8 - returns_of(world(), runs=100, size=size) for size in (4, 1))
    assert apart.sum(1).mean() > 2 * together.sum(1).mean()
    assert (8 - srl.Satisficer(world(), seed=0).learn(1000).returns).sum() == 84  # 3 (1 + … + 7)


def test_members_survey_whatever_aspiration_they_began_with():
    assert (8 - returns_of(world(), runs=100, aspiration=0)).sum(1).mean() < 50


@pytest.mark.parametrize(
    ("env", "shortfall"),
    [
        (world("GridWorld-v0", desc=ROOMS.format(-1, -9, -4), step_cost=0.1, slip=0.1), 0.1),
        (world(rewards=REWARDS + 100), 0.01),
        (world(slip=0.1, reward_noise=1), 0.1),
        (world("FrozenLake-v1"), 0.06),
        (world("FrozenLake-v1", map_name="8x8", is_slippery=False), 0),
        (world("CliffWalking-v1"), 0),
    ],
    ids=["negative", "offset", "slip and noise", "lake", "sparse reward", "cliff"],
)
def test_the_defaults_suit_other_worlds(env, shortfall):
    assert returns_of(env, runs=5)[:, -500:].mean() >= srl.best_return(env) - shortfall


def test_noise_on_every_step_does_not_lure_it_into_a_loop():
    random = np.random.default_rng(0)
    env = gym.wrappers.TransformReward(world(), lambda reward: reward + random.normal(0, 0.2))
    history = srl.Satisficer(env, seed=0).learn(150)
    assert history.lengths[-50:].mean() < 7
    assert history.returns[-50:].mean() > 7.7


def test_planning_stays_within_its_budget_in_a_large_world():
    agent = srl.Satisficer(world(size=101), aspiration=8, seed=0, planning=8)
    history = agent.learn(200, record=["credit"])
    assert history.returns[-1] == 8
    assert history["credit"].min() > -20 * agent.n_states  # The debt of a single plan.


def test_any_transitions_leave_the_model_consistent():
    random, agent = np.random.default_rng(0), srl.Satisficer(world(size=5), seed=0)
    for _ in range(5000):
        (state, after), (terminated, truncated) = (
            random.integers(25, size=2),
            random.random(2) < 0.1,
        )
        agent.observe(state, random.integers(4), random.normal(), after, terminated, truncated)
    assert np.array_equal(agent.outcome_count.sum(-1), agent.tries)
    assert agent.tries.sum() == 5000
    assert np.isfinite([agent.q, agent.hope]).all()


@pytest.mark.parametrize(("size", "limit"), [(9, 8), (21, 20)])
def test_it_gives_up_on_what_lies_beyond_the_step_limit(size, limit):
    env = gym.make("SuboptimaWorld-v0", size=size, max_episode_steps=limit)
    assert srl.Satisficer(env, seed=0).learn(1000).returns[-100:].mean() == 8
    group = srl.Group([srl.Satisficer(env, seed=seed) for seed in range(4)], srl.ShareRecord())
    assert group.learn(1000).returns[:, -100:].mean() == 8


def test_an_aspiration_may_be_set_before_the_first_episode():
    env = gym.make("SuboptimaWorld-v0")
    given, told = srl.Satisficer(env, aspiration=3, seed=0), srl.Satisficer(env, seed=0)
    told.aspiration = 3
    assert told.learn(30).returns.tolist() == given.learn(30).returns.tolist()


def test_an_abandoned_episode_still_counts_as_a_start():
    agent = srl.Satisficer(gym.make("SuboptimaWorld-v0"))
    for _ in range(3):
        agent.observe(40, 0, 0.0, 31, False, False)
        agent.abandon_episode()
    assert (agent.starts[40], agent.longest_episode) == (3, 1)
