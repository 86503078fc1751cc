"""Members that play the policy with the best record, for as long as it pays."""

import gymnasium as gym
import networkx as nx
import numpy as np
import pytest

import satisficing_rl as srl

pytestmark = pytest.mark.slow


def on_four_arms(size, **settings):
    """Each member's record is its last return, and its own policy is the arm that paid it most."""
    env = gym.make("GaussianBandit-v0")
    members = [srl.QLearning(env, alpha=1, epsilon=0, gamma_g=0, seed=it) for it in range(size)]
    return srl.Group(members, srl.SharePolicy(**settings))


def pull(group, pays, arms=None):
    """One episode, in which member i earns `pays[i][arm]`. Gives the arms that were pulled."""
    zeros, ended = dict.fromkeys(group.names, 0), dict.fromkeys(group.names, True)
    actions = dict(zip(group.names, arms, strict=True)) if arms else group.act(zeros)
    rewards = {name: pays[at][actions[name]] for at, name in enumerate(group.names)}
    group.observe(zeros, actions, rewards, zeros, ended, ended)
    return list(actions.values())


def test_a_policy_moves_one_link_at_each_meeting_and_is_sent_only_when_it_improves():
    group, pays = on_four_arms(4, graph=nx.path_graph(4)), [[1, 1, 5, 7]] * 4
    pull(group, pays, [2, 0, 0, 0])
    assert [pull(group, pays) for _ in range(3)] == [[2, 2, 0, 0], [2, 2, 2, 0], [2, 2, 2, 2]]
    sent = group.numbers_sent
    pull(group, pays)
    assert group.numbers_sent == sent + 4  # Only the records.
    pull(group, pays, [3, 2, 2, 2])
    assert [pull(group, pays) for _ in range(3)] == [[3, 3, 2, 2], [3, 3, 3, 2], [3, 3, 3, 3]]
    assert group.numbers_sent == sent + 5 * 4 + 3 * 2  # And one entry, over each of three links.


def test_a_policy_that_does_not_pay_is_dropped_after_its_trial_and_not_taken_again():
    group, pays = on_four_arms(3, trial=4), [[0, 0, 0, 9], [5, 0, 0, 1], [0, 0, 0, 9]]
    pull(group, pays, [3, 0, 0])
    arms = np.array([pull(group, pays) for _ in range(60)])
    assert arms[:, 1].tolist() == [3] * 4 + [0] * 56
    assert (arms[:, 2] == 3).all()


def test_the_group_turns_from_a_liar_to_the_best_honest_member():
    group, pays = on_four_arms(4, bias={0: 100}), [[1, 2, 3, 4]] * 4
    for member, arm in zip(group.members, (0, 1, 3, 2), strict=True):
        member.q[0, arm], member.alpha = 10, 0
    arms = [pull(group, pays) for _ in range(40)]
    assert arms[1][1:] == [0, 0, 0]
    assert arms[-1][1:] == [3, 3, 3]


def test_a_loan_lapses_when_its_author_leaves():
    group, pays = on_four_arms(3), [[1, 2, 3, 4]] * 3
    pull(group, pays, [2, 0, 0])
    group.remove(0)
    authors = group._roster.seats["loan_author"]
    assert authors.tolist() == [0, 0]
    for _ in range(14):
        pull(group, pays)
    assert group._roster.seats["loan_author"].tolist() == [-1, 1]


@pytest.mark.xdist_group("studies")  # They compile the same loop.
@pytest.mark.parametrize(
    ("options", "settings", "most"),
    [
        ({}, {}, 15),
        ({"reward_noise": 1}, {}, 45),
        ({}, {"bias": {0: 10.0}}, 100),
        ({"world_seed": "member"}, {}, 200),
    ],
)
def test_sixteen_satisficers_end_at_the_best_goal_cheaply(options, settings, most):
    group = {"agent": "satisficer", "size": 16, "exchange": "policy", "exchange_params": settings}
    experiment = {"env": "SuboptimaWorld-v0", "env_kwargs": options, "episodes": 1000, "runs": 8}
    played = srl.run(experiment | {"conditions": {"a": group}}, workers=1)["a"]
    assert (8 - played["episode_return"]).sum("episode").mean() < most
    assert played["episode_return"][..., -200:].mean() > 7.97
    assert played["numbers_sent"].sum() < played["episode_length"].sum()  # A fifth of five a step.


@pytest.mark.xdist_group("studies")
def test_a_plan_for_the_last_steps_is_sent_too():
    """Each step pays 1, or two steps pay 3. No rule that ignores the time earns 7 in five."""
    after, reward = np.zeros((2, 2, 4, 1))
    after[0, 1], reward[0, 0], reward[1] = 1, 1, 3
    world = srl.World(np.ones((2, 4, 1)), after.astype(int), reward, 0, False, [1, 0])
    env = gym.wrappers.TimeLimit(srl.TableEnv(world), 5)
    group = srl.Group([srl.Satisficer(env, seed=seed) for seed in range(3)], srl.SharePolicy())
    history = group.learn(60, record=["loan_author"])
    assert history.returns[history["loan_author"][:, -1] >= 0, -10:].tolist() == [[7] * 10] * 2


def aspiring(desc, seed, aspiration=None):
    env = gym.make("GridWorld-v0", desc=[desc], max_episode_steps=40)
    return srl.Aspiring(srl.QLearning(env, alpha=0.5, seed=seed), aspiration, patience=500)


@pytest.mark.parametrize("settings", [{}, {"graph": "ring"}, {"bias": {1: 3.0}}])
def test_aspiring_learners_end_with_the_best_policy_that_any_has_found(settings):
    members = [aspiring("5 S . . . . . . . 9", seed) for seed in range(4)]
    for member in members[1:]:
        member.patience = 10**9  # They never search, and so would keep to the 5.
    members[0].aspiration = 8.9
    members[0].learn(steps=20_000, until_satisfied=True)
    (group := srl.Group(members, srl.SharePolicy(**settings))).learn(600)
    assert [srl.evaluate(each, episodes=1) for each in members] == [9] * 4
    assert all(each.aspiration == 9 for each in members)
    assert group.numbers_sent < 4 * 600 + 10 * 10


def test_an_aspiring_learner_in_another_world_keeps_its_own_policy_and_record():
    members = [aspiring("9 S . . 1", 0, 9), aspiring("1 . S 5 .", 1, 5)]
    for member in members:
        member.learn(steps=20_000, until_satisfied=True)
    srl.Group(members, srl.SharePolicy()).learn(600)
    assert [(srl.evaluate(each), each.aspiration) for each in members] == [(9, 9), (5, 5)]
    assert members[1].searching
    with pytest.raises(ValueError, match="one kind of learner"):
        srl.Group([members[0], srl.QLearning(members[0].env)], srl.SharePolicy())


def test_members_that_learn_only_from_their_own_choices_are_refused(env):
    with pytest.raises(ValueError, match="SARSA cannot take part in SharePolicy"):
        srl.Group([srl.QLearning(env), srl.SARSA(env)], srl.SharePolicy())
