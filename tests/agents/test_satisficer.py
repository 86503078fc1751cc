"""Satisficer alone: its equations by hand, and its plans against the exact solver.

Every world here has four actions, so that one compiled loop serves them all.
"""

import math

import gymnasium as gym
import numpy as np
import pytest
from pytest import approx

import satisficing_rl as srl

ROOMS = """
. . . # . . . {}
. {} . # . . . .
. . . . . # # .
S . . # . . {} .
"""


def world(env="SuboptimaWorld-v0", **options):
    return gym.make(env, **options)


def limited(table, steps):
    return gym.wrappers.TimeLimit(srl.TableEnv(table), steps)


def with_four_actions(env, steps):
    """A world of two actions, with each of them twice."""
    table = env.unwrapped.world
    names = ("probability", "next_state", "reward", "reward_noise", "terminated")
    doubled = {name: getattr(table, name).repeat(2, axis=1) for name in names}
    return limited(srl.World(**doubled, start=table.start), steps)


def play(agent, *steps):
    """Show it one episode of (state, action, reward, next state) that terminates."""
    for index, step in enumerate(steps, 1):
        agent.observe(*step, index == len(steps), False)


def test_the_plan_is_discounted_and_the_expected_return_is_not():
    agent = srl.Satisficer(world(), gamma=0.5)
    play(agent, (0, 1, -1.0, 1), (1, 2, 8.0, 2))
    assert (agent.q[0, 1], agent.q[1, 2]) == (3, 8)  # −1 + 0.5 · 8
    assert (agent.expected_return, agent.standard_error, agent.record) == approx((7, 0, 7))
    assert agent.hope[0, 0] == 8 + 30 * (8 + 2)  # The best value, and the prize.


def test_noise_is_pooled_and_gives_a_neglected_ending_a_bonus():
    agent = srl.Satisficer(world(), aspiration=-100)
    for action, reward in [(0, 5.0), (0, 9.0), (1, 6.0)]:
        play(agent, (0, action, reward, 1))
    assert agent.noise[0, :2].tolist() == [8, 8]  # The sample variance of 5 and 9.
    assert (agent.expected_return, agent.standard_error) == (7, 2)  # √(8 / 2)
    assert agent.record == 3  # 7 − 2 · 2
    neglect = math.log(3 + 1 + 3 / 2) / 2  # Episodes, 1, and the mean tries of an action.
    error, hidden = math.sqrt(2 * 8 * neglect), neglect * (0.5 / 2) / 2
    prize = 30 * 20 / (2 * 2) * 9  # Two actions tried, one idle find, and a largest reward of 9.
    assert agent.hope[0, 1] == approx(6 + error + hidden * prize - 0.09)


def test_the_standard_error_of_a_gamble():
    agent = srl.Satisficer(world(), aspiration=-100)
    for after, reward in [(1, 8.0), (1, 8.0), (1, 8.0), (2, 0.0)]:
        play(agent, (0, 0, 0.0, after), (after, 1, reward, 3))
    assert agent.expected_return == 6
    assert agent.standard_error == approx(8 * math.sqrt(0.75 * 0.25 / 4), rel=1e-5)


def test_it_posts_no_more_than_it_has_earned():
    agent = srl.Satisficer(world())
    play(agent, (0, 0, -1.0, 0), (0, 1, 5.0, 1))
    assert (agent.expected_return, agent.record) == approx((5, 4))


def test_more_outcomes_than_slots_stay_unbiased():
    env, shares, seen = world(), [], [*range(1, 19), 18, 18, 19]
    for seed in range(200):
        agent = srl.Satisficer(env, aspiration=0, seed=seed)
        for after in seen:
            agent.observe(0, 0, float(after), after, False, False)
        counts = agent.outcome_count[0, 0]
        assert counts @ agent.outcome_reward[0, 0] == approx(sum(seen))
        shares.append(np.bincount(agent.successor[0, 0], counts, minlength=20))
    assert np.mean(shares, axis=0) == approx(np.bincount(seen), abs=0.35)


@pytest.mark.parametrize("gamma", [0.999999, 1])
def test_with_no_aspiration_it_tries_everything_and_its_plan_is_exact(gamma):
    env = world("GridWorld-v0", desc=ROOMS.format(9, 2, 5), step_cost=0.25)
    agent = srl.Satisficer(env, gamma=gamma, seed=0)
    history = agent.learn(50)
    entered = agent.is_entered == 1
    assert entered.sum() == 24
    assert agent.value[entered] == approx(srl.solve(env).values[entered], abs=1e-3)
    assert history.returns[-1] == agent.expected_return == srl.best_return(env)


def small_mdp(seed):
    """2 to 8 states, with rewards of either sign, and sometimes noise or endings."""
    random = np.random.default_rng(seed)
    shape = states, _, outcomes = random.integers(2, 9), 4, random.integers(1, 4)
    table = srl.World(
        probability=random.dirichlet(np.full(outcomes, 3), shape[:2]),
        next_state=random.integers(states, size=shape),
        reward=random.normal(random.choice([-2, 0, 2]), 1, shape),
        reward_noise=random.choice([0, 0, 0.5]),
        terminated=random.random(shape) < random.choice([0, 0.1, 0.3]),
        start=np.eye(states)[0],
    )
    return limited(table, int(random.integers(2, 40)))


def test_on_small_random_mdps_it_earns_and_expects_what_the_solver_says():
    shortfalls = []
    for seed in range(60):
        env = small_mdp(seed)
        agent, best = srl.Satisficer(env, seed=seed), srl.best_return(env)
        returns = agent.learn(2000).returns[1000:]
        scale, error = max(abs(best), 1), returns.std() / math.sqrt(len(returns))
        shortfalls.append((best - returns.mean() - 3 * error) / scale)
        assert abs(agent.value[0] - returns.mean()) < 0.05 * scale + 4 * error
        earned = srl.evaluate(agent, episodes=4000)  # Its policy does not know the time.
        assert abs(agent.expected_return - earned) < 0.05 * scale + 4 * error
        assert agent.record < best + 2 * error + 1e-9
        assert agent.restarts == 0
    assert np.sort(shortfalls)[-3] < 0.02  # A rare outcome can stay hidden for longer.


@pytest.mark.parametrize(
    ("env", "regret"),
    [
        (with_four_actions(world("RiverSwim-v0"), 20), 100),
        (with_four_actions(world("RiverSwim-v0", size=12), 60), 600),
        (with_four_actions(world("DeepSea-v0", size=12), 12), 60),
        (world("RandomMDP-v0"), 400),
        (world("GridWorld-v0", desc=["100 S" + " ." * 12 + " 101"]), 20),
    ],
    ids=["river 6", "river 12", "deep sea", "random", "100 or 101"],
)
def test_it_explores_hard_worlds(env, regret):
    returns = [srl.Satisficer(env, seed=seed).learn(1000).returns.sum() for seed in range(8)]
    assert 1000 * srl.best_return(env) - np.mean(returns) < regret


def test_an_action_that_did_nothing_once_gets_a_second_try():
    table = srl.World(
        probability=[[[1, 0]] * 3 + [[0.5, 0.5]]],
        next_state=0,
        reward=[[[1, 0]] * 3 + [[10, 0]]],
        reward_noise=0,
        terminated=[[[True, True]] * 3 + [[True, False]]],
        start=[1],
    )
    for seed in range(30):
        assert srl.Satisficer(limited(table, 100), seed=seed).learn(200).returns[50:].mean() > 9.7


def test_an_action_that_sticks_is_tried_again_after_every_state_is_seen():
    # Action 0 moves on half the time, and pays 10 for leaving the last state. The others go back.
    state = np.arange(6)
    after, reward = np.zeros((6, 4, 2), int), np.full((6, 4, 2), 0.01)
    after[:, 0], reward[:, 0] = np.stack([(state + 1) % 6, state], axis=1), 0
    reward[-1, 0, 0] = 10
    env = limited(srl.World(np.full((6, 4, 2), 0.5), after, reward, 0, False, np.eye(6)[0]), 20)
    for seed in range(20):
        assert srl.Satisficer(env, seed=seed).learn(300).returns[-100:].mean() > 10


def one_state(chances, rewards):
    return limited(srl.World([chances], 0, [rewards], 0, True, [1]), 1)


@pytest.mark.parametrize(("aspiration", "episodes", "least"), [(1.5, 1000, 38), (None, 40_000, 36)])
def test_it_keeps_looking_for_a_rare_prize(aspiration, episodes, least):
    env = one_state([[1, 0]] * 3 + [[0.2, 0.8]], [[1, 0]] * 3 + [[10, 0]])
    agents = [srl.Satisficer(env, aspiration=aspiration, seed=seed) for seed in range(40)]
    srl.Group(agents).learn(episodes)
    assert sum(agent.predict(0, deterministic=True)[0] == 3 for agent in agents) >= least


def test_it_is_satisfied_only_once_its_returns_prove_it():
    agent = srl.Satisficer(world(), aspiration=8, seed=0)
    history = agent.learn(300, record=["satisfied", "searching"])
    found = (history.returns == 8).argmax()
    assert history["searching"].tolist() == [1] * found + [0] * (300 - found)
    # Five returns screen the policy, and 82 more make 0.95ⁿ ≤ 0.6 · 0.025.
    assert history["satisfied"].argmax() - found in (86, 87)
    assert agent.satisfied and not agent.searching
    agent.aspiration = 8.5
    assert agent.searching and not agent.satisfied


@pytest.mark.parametrize(
    ("options", "aspiration"), [({"reward_noise": 1}, 7), ({"slip": 0.1}, 7.3)]
)
def test_proof_comes_soon_after_a_good_policy(options, aspiration):
    waits = []
    for seed in range(10):
        agent = srl.Satisficer(
            world(rewards=[8, 1, 3, 5, 4, 4, 2, 1], **options), aspiration=aspiration, seed=seed
        )
        history = agent.learn(1000, until_satisfied=True, record=["searching"])
        assert agent.satisfied and srl.evaluate(agent, episodes=2000) > aspiration
        waits.append((history["searching"] == 0).sum())
    assert np.median(waits) < 150


def test_a_rare_crash_is_seldom_taken_for_proof():
    env = one_state([[0.9, 0.1]] * 4, [[1, -10]] * 4)
    agents = [srl.Satisficer(env, aspiration=0.9, seed=seed) for seed in range(200)]
    assert (
        srl.Group(agents).learn(500, record=["satisfied"])["satisfied"].any(axis=1).mean() <= 0.05
    )


def test_its_record_is_true_where_its_plan_is_fitted_to_luck():
    # The gambler's problem, from 20 to 40 with stakes of 1, 2, 3 or 4. No policy wins 13%.
    cash = np.arange(41)[:, None, None]
    after = cash + np.minimum(np.arange(1, 5)[:, None], np.minimum(cash, 40 - cash)) * [1, -1]
    chance = np.broadcast_to([0.4, 0.6], after.shape)
    env = limited(
        srl.World(chance, after, 1.0 * (after == 40), 0, after % 40 == 0, np.eye(41)[20]), 100
    )
    agents = [srl.Satisficer(env, seed=seed) for seed in range(10)]
    history = srl.Group(agents).learn(300, record=["record", "expected_return"])
    bar = 1.05 * srl.best_return(env)
    assert (
        (history["record"][:, 100:] > bar).mean()
        <= 0.05
        < (history["expected_return"] > bar).mean()
    )


def test_it_does_something_else_when_time_runs_out():
    # Staying pays 1 a step. Leaving pays 3 once, so the best is to leave on the last step.
    rewards, ends = [[[1], [3], [0], [0]]], [[[False], [True], [False], [False]]]
    env = limited(srl.World(np.ones((1, 4, 1)), 0, rewards, 0, ends, [1]), 10)
    agent = srl.Satisficer(env, seed=0)
    assert np.median(agent.learn(200).returns) == 9 + 3
    assert agent.record == srl.evaluate(agent) == 10  # `predict` does not know the time.
    assert agent.time_limit == 10


def test_one_episode_that_is_cut_off_is_not_taken_for_the_time_limit():
    agent = srl.Satisficer(world(), seed=0)
    agent.learn(3)
    agent.learn(1, max_episode_steps=2)
    assert agent.time_limit == 0
    agent.learn(1, max_episode_steps=2)
    assert agent.time_limit == 2
    assert agent.learn(100).returns[-1] == 8


@pytest.mark.parametrize(("size", "limit"), [(9, 8), (21, 20)])
def test_it_leaves_what_lies_beyond_the_time_limit(size, limit):
    env = world(size=size, max_episode_steps=limit)
    assert srl.Satisficer(env, seed=0).learn(1000).returns[-100:].mean() == 8


@pytest.mark.parametrize("aspiration", [1, 4.5, 7, 8])
def test_it_searches_until_its_aspiration_is_met_and_then_stops(aspiration):
    for seed in range(20):
        agent = srl.Satisficer(world(), aspiration=aspiration, seed=seed)
        returns = agent.learn(60).returns
        first = (returns >= aspiration).argmax()
        assert returns[first] >= aspiration
        assert (returns[first:] == returns[first]).all()
        assert agent.searches == first + 1


def test_an_aspiration_may_be_changed_between_episodes():
    agent = srl.Satisficer(world(), aspiration=100, seed=2)
    best = agent.learn(3).returns.max()
    assert best < 8
    agent.aspiration = 1
    assert (agent.learn(20).returns == best).all()
    agent.aspiration = 8
    assert agent.learn(40).returns[-1] == agent.record == 8


def test_a_modest_aspiration_is_not_met_by_a_way_that_leads_nowhere():
    env = world("GridWorld-v0", desc=["S" + " ." * 30 + " 0"], step_cost=1)
    for seed in range(10):
        returns = srl.Satisficer(env, aspiration=-500, seed=seed).learn(3).returns
        assert returns.min() > -500


@pytest.mark.parametrize("options", [{}, {"reward_noise": 1}, {"slip": 0.1}])
def test_an_aspiration_out_of_reach_ends_in_the_best_goal(options):
    agent = srl.Satisficer(world(**options), aspiration=100, seed=0)
    assert agent.learn(2000).returns[200:].mean() > 7.9


class Paths(gym.Wrapper):
    def __init__(self, env):
        super().__init__(env)
        self.finished = []

    def reset(self, **options):
        observation, info = self.env.reset(**options)
        self.path = [observation]
        return observation, info

    def step(self, action):
        step = self.env.step(action)
        self.path.append(step[0])
        if step[2] or step[3]:
            self.finished.append(self.path)
        return step


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("cost", [0, 0.1])
def test_noise_on_every_step_does_not_lure_it_into_a_loop(cost, seed):
    random = np.random.default_rng(seed)
    noisy = gym.wrappers.TransformReward(world(), lambda reward: reward + random.normal(-cost, 0.2))
    env = Paths(noisy)
    history = srl.Satisficer(env, seed=seed).learn(150)
    assert all(len(set(path)) == len(path) for path in env.finished[-50:])
    assert history.returns[-50:].mean() > 7.7 - 6 * cost
    # Where steps are free, the 8 steps to the goal's far side pay as much as the shortest 6.
    assert history.lengths[-50:].max() <= 8
    assert cost == 0 or history.lengths[-50:].mean() < 7


def test_rewards_of_extreme_size_are_learnt_or_refused():
    rewards = np.array([8, 1, 3, 5, 6, 4, 2, 7])
    for unit in (1e-300, 1e90):
        agent = srl.Satisficer(world(rewards=unit * rewards), seed=0)
        assert agent.learn(60).returns[-1] == 8 * unit
    with pytest.raises(ValueError, match="rewards of up to 1e100"):
        srl.Satisficer(world(rewards=1e160 * rewards)).learn(60)


def test_it_learns_a_task_that_has_no_episodes():
    env = with_four_actions(world("RiverSwim-v0"), 10**9)
    agent, (state, _), rewards = srl.Satisficer(env, seed=0), env.reset(seed=0), []
    for _ in range(4000):
        action = agent.act(state)
        after, reward, *_ = env.step(action)
        agent.observe(state, action, reward, after, False, False)
        state, rewards = after, [*rewards[-999:], reward]
    assert np.mean(rewards) > 0.3  # Staying at the bank pays 0.005.


def test_it_learns_from_steps_that_it_did_not_choose():
    env = world("GridWorld-v0", desc=ROOMS.format(9, 2, 5), step_cost=0.25)
    watcher, random = srl.Satisficer(env), np.random.default_rng(0)
    for _ in range(150):
        (state, _), ended = env.reset(), False
        while not ended:
            after, reward, terminated, truncated, _ = env.step(action := random.integers(4))
            watcher.observe(state, action, reward, after, terminated, truncated)
            state, ended = after, terminated or truncated
    assert srl.evaluate(watcher, env, 1) == watcher.expected_return == srl.best_return(env)


def test_planning_stays_within_its_budget_in_a_large_world():
    agent = srl.Satisficer(world(size=61), aspiration=8, seed=0, planning=16)
    history = agent.learn(200, record=["credit"])
    assert history.returns[-1] == 8
    assert history["credit"].min() > -300 * agent.n_states  # The debt of a single plan.


def test_a_way_too_long_to_plan_step_by_step_is_planned_without_the_time():
    # One winding corridor, so the order of the states' numbers is no help.
    rows = np.array([[*"." * 50], [*"#" * 49, "."], [*"." * 50], [".", *"#" * 49]] * 15)
    rows[0, 0], rows[-1, 0] = "S", "1"
    desc = [" ".join(row) for row in rows]
    env = world("GridWorld-v0", desc=desc, step_cost=1, max_episode_steps=20_000)
    agent = srl.Satisficer(env, seed=0)
    agent.learn(20)
    assert agent.timed_steps == 0
    assert agent.expected_return == srl.evaluate(agent, episodes=1) == 1 - (30 * 51 - 1)


def test_any_transitions_leave_the_model_consistent():
    random, agent = np.random.default_rng(0), srl.Satisficer(world(size=5), seed=0)
    for _ in range(3000):
        (state, after), ends = random.integers(25, size=2), random.random(2) < 0.1
        agent.observe(state, random.integers(4), random.normal(), after, *ends)
    assert np.array_equal(agent.outcome_count.sum(-1), agent.tries)
    assert agent.tries.sum() == 3000
    assert np.isfinite([agent.q, agent.hope]).all()


def test_an_abandoned_episode_still_counts_as_a_start():
    agent = srl.Satisficer(world())
    for _ in range(3):
        agent.observe(40, 0, 0.0, 31, False, False)
        agent.abandon_episode()
    assert (agent.starts[40], agent.longest_episode, agent.time_limit) == (3, 1, 0)
