"""Every kind of exchange tells a member where its aspiration came from."""

import gymnasium as gym
import numpy as np
import pytest

import satisficing_rl as srl
from satisficing_rl.engine import ExchangeRule, kernel


class Scripted:
    """A plain agent that posts whatever record it is given."""

    aspiration, record, aspiration_is_heard, holds_record = None, 0.0, False, False

    def __init__(self):
        self.env = gym.make("SuboptimaWorld-v0", max_episode_steps=1)

    def act(self, observation):
        return 0

    def observe(self, *transition):
        pass


class BestRecord(srl.Sharing):
    def post(self, member):
        return member.record

    def hear(self, member, heard):
        member.aspiration = max(heard)


class BestOfAll:
    def exchange(self, members):
        for member in members:
            member.aspiration = max(each.record for each in members)


@kernel
def share_best(group, members, tables, workspace):
    best = -np.inf
    for member in members:
        best = max(best, member.record)
    for member in members:
        member.aspiration = best


class CompiledBest(srl.Exchange):
    rule = ExchangeRule(share_best)
    member_fields = {"record": -np.inf, "aspiration": -np.inf}


@pytest.mark.parametrize("exchange", [srl.ShareRecord, BestRecord, BestOfAll, CompiledBest])
def test_a_record_is_taken_by_raising_it_and_never_left_without_a_holder(exchange):
    agents = [Scripted() for _ in range(3)]
    group = srl.Group(agents, exchange())

    def holders_after(*records):
        for agent, record in zip(agents, records, strict=True):
            agent.record = record
        group.learn(1)
        assert all(agent.aspiration_is_heard for agent in agents)
        return [at for at, agent in enumerate(agents) if agent.holds_record]

    assert holders_after(1.0, 2.0, 0.0) == [1]
    assert holders_after(2.0, 2.0, 0.0) == [1]  # Drawing level.
    assert holders_after(2.0, 1.9, 0.0) == [1]  # An estimate that dips.
    assert holders_after(2.0, 2.0, 3.0) == [2]
    assert holders_after(3.0, 3.0, 3.0) == [2]
    group.remove(agents.pop())
    assert holders_after(3.0, 3.0) == [0]


def test_an_aspiration_that_a_user_sets_was_not_heard():
    env = gym.make("SuboptimaWorld-v0")
    agents = [srl.Satisficer(env, seed=seed) for seed in range(2)]
    srl.Group(agents, srl.ShareRecord()).learn(60)
    assert [agent.aspiration_is_heard for agent in agents] == [1, 1]
    holder = max(agents, key=lambda agent: agent.holds_record)
    assert holder.holds_record
    holder.aspiration = holder.aspiration
    assert not holder.aspiration_is_heard and not holder.holds_record


def test_a_users_own_record_sharing_plays_exactly_as_the_librarys_does():
    env = gym.make("SuboptimaWorld-v0")
    for run in range(5):
        ours, theirs = (
            srl.Group([srl.Satisficer(env, seed=2 * run + at) for at in range(2)], kind()).learn(80)
            for kind in (srl.ShareRecord, BestRecord)
        )
        assert np.array_equal(ours.returns, theirs.returns)
        assert ours.returns[:, -1].tolist() == [8, 8]
