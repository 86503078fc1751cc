"""A group gives one result whether it is compiled, stepped or driven from PettingZoo."""

import copy
import signal
import threading

import gymnasium as gym
import numpy as np
import pettingzoo
import pytest

import satisficing_rl as srl
from satisficing_rl.play.training import packed

SUBOPTIMA, WINDY = "SuboptimaWorld-v0", "WindyGridworld-v0"
GROUPS = {
    "none": (SUBOPTIMA, [srl.GRC] * 2, lambda: None),
    "record": (SUBOPTIMA, [srl.GRC] * 11, srl.ShareRecord),
    "state-aspiration": (SUBOPTIMA, [srl.RS] * 4, srl.ShareStateAspiration),
    "q-values": (SUBOPTIMA, [srl.QLearning] * 4, lambda: srl.ShareQValues(graph="star", loss=0.5)),
    "mixed": (
        SUBOPTIMA,
        [srl.GRC, srl.QLearning, srl.RS, srl.GRC],
        lambda: srl.ShareRecord(graph="ring", every=2, loss=0.2),
    ),
    "one body": (WINDY, [srl.MetaGamma] * 4, srl.Hierarchy),
    "own copies": (
        WINDY,
        [srl.MetaGamma] * 4,
        lambda: srl.Hierarchy(one_body=False, contests="sampled"),
    ),
}


def make(name, wrap=lambda env: env):
    env_id, kinds, exchange = GROUPS[name]
    env = wrap(gym.make(env_id))
    return srl.Group([kind(env, seed=seed) for seed, kind in enumerate(kinds)], exchange())


def learned(group):
    numbers = [[repr(each.number(name)) for name in each.fields] for each in group._roster.members]
    return numbers, [member._table.tobytes() for member in group.members], group.numbers_sent


def drive(group, env, episodes):
    returns = {name: [0.0] * episodes for name in env.possible_agents}
    for episode in range(episodes):
        observations, _ = env.reset()
        while env.agents:
            actions = group.act(observations)
            assert list(actions) == env.agents
            after, rewards, terminations, truncations, _ = env.step(actions)
            group.observe(observations, actions, rewards, after, terminations, truncations)
            observations = after
            for name, reward in rewards.items():
                returns[name][episode] += reward
    return list(returns.values())


@pytest.mark.parametrize("name", GROUPS)
def test_compiled_stepped_and_driven_groups_are_identical(name):
    compiled, halves, stepped, driven = make(name), make(name), make(name, gym.Wrapper), make(name)
    assert packed(compiled._roster, None)
    record = ["e_g", "gamma"]
    history, stepped_history = compiled.learn(20, record=record), stepped.learn(20, record=record)
    parts = np.hstack([halves.learn(episodes).returns for episodes in (9, 11)])
    env = pettingzoo.make("parallel", GROUPS[name][0], n_agents=len(history.returns))

    assert history.returns.tolist() == drive(driven, env, 20) == parts.tolist()
    np.testing.assert_array_equal(history.lengths, stepped_history.lengths)
    np.testing.assert_array_equal(history.traces, stepped_history.traces)
    assert learned(compiled) == learned(stepped) == learned(driven) == learned(halves)


@pytest.mark.parametrize("name", GROUPS)
def test_members_leave_and_join_alike_on_both_paths(name):
    groups = make(name), make(name, gym.Wrapper)
    for group in groups:
        first, last, size = group.members[0], group.members[-1], len(group)
        group.learn(5)
        assert group.remove(first) is first
        group.learn(5)
        assert group.add(type(last)(last.env, seed=99)) == f"agent_{size}"
        group.learn(5)
        assert group.seats == list(range(1, size + 1))
        assert [first.episodes, last.episodes, group.members[-1].episodes] == [5, 15, 5]
    assert learned(groups[0]) == learned(groups[1])


def test_a_member_is_removed_by_name_seat_or_chance():
    group = make("record")
    members = group.members
    assert group.remove("agent_3") is members[3]
    assert group.remove(5) is members[5]
    assert group.remove("random") not in group.members
    assert len(group) == 8
    for who, message in ((5, "not in the group"), (members[3], "not in"), ("top", "hierarchy")):
        with pytest.raises(ValueError, match=message):
            group.remove(who)


def test_members_may_live_in_worlds_of_different_rewards_and_sizes():
    worlds = [{"rewards": [1] * 8}, {"rewards": [-2] * 8}, {"rewards": [3] * 8, "size": 5}]
    members = [srl.GRC(gym.make(SUBOPTIMA, **world), seed=0) for world in worlds]
    assert srl.Group(members[:2], srl.ShareRecord()).learn(1).returns.tolist() == [[1], [-2]]
    assert srl.Group(members, srl.ShareRecord()).learn(1).returns.tolist() == [[1], [-2], [3]]
    assert members[0].aspiration == 3


def test_one_bad_transition_changes_no_member():
    group = make("none")
    before, zeros = learned(group), dict.fromkeys(group.names, 0)
    with pytest.raises(ValueError, match="action 9"):
        group.observe(zeros, {"agent_0": 0, "agent_1": 9}, zeros, zeros, zeros, zeros)
    with pytest.raises(ValueError, match="'agent_1' acted, but is missing"):
        group.observe(zeros, zeros, {"agent_0": 1.0}, zeros, zeros, zeros)
    with pytest.raises(ValueError, match="No member is named 'player'"):
        group.act({"player": 0})
    assert learned(group) == before


def test_the_others_meet_when_the_last_one_playing_leaves():
    env = gym.make(SUBOPTIMA)
    group = srl.Group({"hare": srl.GRC(env), "tortoise": srl.GRC(env)}, srl.ShareRecord())
    zeros = dict.fromkeys(group.names, 0)
    group.observe(
        zeros, zeros, {"hare": 5, "tortoise": 0}, zeros, {"hare": 1, "tortoise": 0}, zeros
    )
    assert list(group.act(zeros)) == ["tortoise"]
    group.remove("tortoise")
    assert group.members[0].aspiration == 5
    assert list(group.act({"hare": 0})) == ["hare"]


def test_bad_groups_are_refused():
    agent = srl.GRC(gym.make(SUBOPTIMA))
    for arguments, message in [
        (([],), "at least one member"),
        (([agent] * 2,), "twice"),
        (([srl.GRC],), "act and observe"),
        (([agent], srl.ShareRecord), "instance"),
        (([agent], "record"), "instance"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            srl.Group(*arguments)
    with pytest.raises(ValueError, match="last member"):
        srl.Group([agent]).remove(agent)


def test_a_copy_of_a_group_is_independent():
    group = make("one body")
    twin = copy.deepcopy(group)
    assert twin.learn(9).lengths.tolist() == group.learn(9).lengths.tolist()
    assert twin.ranks.tolist() == group.ranks.tolist()


def test_ctrl_c_leaves_a_group_that_can_go_on_exactly():
    group, twin = make("record"), make("record")
    group.learn(1)
    threading.Timer(0.05, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        group.learn(20_000_000)
    twin.learn(group.members[0].episodes)
    assert learned(group) == learned(twin)


def test_members_that_play_in_turn_meet_once_a_round():
    env = gym.make(SUBOPTIMA)
    in_turn, together = (make("state-aspiration") for _ in range(2))
    for name in in_turn.names * 5:
        (observation, _), ended = env.reset(), False
        while not ended:
            action = in_turn.act({name: observation})[name]
            after, reward, ended, _, _ = env.step(action)
            in_turn.observe(
                *({name: p} for p in (observation, action, reward, after, ended, False))
            )
            observation = after
    together.learn(5)
    assert learned(in_turn) == learned(together)


def test_those_who_play_meet_without_those_who_sit_out():
    group = make("record")
    drive(group, pettingzoo.make("parallel", SUBOPTIMA, n_agents=3), 4)
    group.learn(0)
    assert group.numbers_sent == 3 * 4


def test_nobody_waits_for_a_member_that_joins_in_the_middle_of_an_episode():
    class Count:
        def exchange(self, members):
            return float(sum(member.record == 5 for member in members))

    env = gym.make(SUBOPTIMA)
    group = srl.Group([srl.GRC(env)], Count())
    group.observe(*({"agent_0": part} for part in (0, 0, 0, 0, False, False)))
    group.add(srl.GRC(env))
    group.observe(*({"agent_0": part} for part in (0, 0, 5, 0, True, False)))
    assert group.numbers_sent == 1


def test_the_exchange_cannot_be_swapped_unnoticed():
    with pytest.raises(AttributeError):
        make("none").exchange = srl.ShareRecord()
