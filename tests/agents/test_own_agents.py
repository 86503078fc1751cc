"""Users' own agents and exchanges, plain and compiled."""

import random

import gymnasium as gym
import numpy as np
import pytest

import satisficing_rl as srl
from satisficing_rl.engine import ExchangeRule, Parameter, Rule, Table, Variable, below, kernel
from satisficing_rl.play.training import packed


class Wanderer:
    aspiration = None

    def __init__(self, env, seed=None):
        self.env, self.random = env, random.Random(seed)

    def act(self, observation):
        return self.random.randrange(4)

    def observe(self, *transition):
        pass


@kernel
def wander(agent, table, state):
    return below(agent.reach, agent.stream)


@kernel
def count(agent, table, state, action, reward, next_state, terminated):
    table[state].q += np.ones(4) * (np.arange(4) == action)  # Users' kernels may allocate.


class Counter(srl.Agent):
    name = "test-counter"
    rule = Rule(wander, count)
    reach = Parameter(4, 1, dtype=int)
    q = Table()


@pytest.fixture
def env():
    return gym.make("SuboptimaWorld-v0")


def test_a_plain_agent_posts_a_record_and_hears_the_best(env):
    srl.check_agent(Wanderer)
    guest, grc = Wanderer(env, 0), srl.GRC(env, seed=0)
    group = srl.Group([guest, grc], srl.ShareRecord())
    (g1, g2), (r1, r2) = group.learn(2).returns
    assert group.members == [guest, grc]
    assert guest.aspiration == grc.aspiration == max((g2 + 0.9 * g1) / 1.9, (r2 + 0.9 * r1) / 1.9)
    guest.record = 99
    group.learn(1)
    assert grc.aspiration == 99


@pytest.mark.slow
def test_a_compiled_agent_passes_the_check_and_mixes_with_ours(env):
    srl.check_agent(Counter)
    counter = Counter(env, seed=0)
    group = srl.Group([srl.GRC(env, seed=0), counter], srl.ShareRecord())
    assert packed(group._roster, None)
    assert group.learn(5).lengths[1].sum() == counter.q.sum()


def test_a_rule_cannot_choose_an_action_out_of_range(env):
    with pytest.raises(ValueError, match="out of range"):
        Counter(env, reach=100, seed=0).learn(5)


def test_a_rule_cannot_index_out_of_range(env):
    class Overreach(Counter):
        rule = Rule(kernel(lambda agent, table, state: int(table[state + 1000].q[0])), count)

    with pytest.raises(IndexError):
        Overreach(env).act(0)


def test_the_check_finds_common_mistakes():
    class Unseeded(Wanderer):
        def act(self, observation):
            return random.randrange(4)

    class Wild(Wanderer):
        def act(self, observation):
            return 4

    for kind, message in ((Unseeded, "one seed"), (Wild, "action 4")):
        with pytest.raises(AssertionError, match=message):
            srl.check_agent(kind)


def test_names_are_protected():
    with pytest.raises(ValueError, match="'grc' is taken"):
        type("Mine", (srl.Agent,), {"name": "grc"})
    with pytest.raises(TypeError, match="engine uses"):
        type("Mine", (srl.Agent,), {"state": Variable(0, dtype=int)})


class PlainMean:
    def exchange(self, members):
        mean = sum(member.record for member in members) / len(members)
        for member in members:
            member.aspiration = mean
        return len(members)


@kernel
def share_mean(group, members, tables, workspace):
    total = 0.0
    for member in members:
        total += member.record
    for member in members:
        member.aspiration = total / len(members)
    group.numbers_sent += len(members)
    group.meetings += 1


class CompiledMean(srl.Exchange):
    rule = ExchangeRule(share_mean)
    member_fields = {"record": 0.0, "aspiration": 0.0}
    meetings = Variable(0, dtype=int)


def test_a_plain_and_a_compiled_exchange_agree(env):
    plain, compiled = (
        srl.Group([srl.GRC(env, seed=seed) for seed in range(3)], exchange)
        for exchange in (PlainMean(), CompiledMean())
    )
    np.testing.assert_array_equal(plain.learn(50).returns, compiled.learn(50).returns)
    assert plain.numbers_sent == compiled.numbers_sent == 150
    assert compiled.exchange.meetings == 50
    assert plain.members[0].aspiration == pytest.approx(np.mean([m.e_g for m in plain.members]))


def test_plain_classes_work_in_an_experiment():
    members = [{"agent": Wanderer}, {"agent": "grc"}]
    condition = {"members": members, "exchange": PlainMean}
    experiment = {
        "env": "SuboptimaWorld-v0",
        "episodes": 5,
        "runs": 2,
        "conditions": {"c": condition},
    }
    first, second = (srl.run(experiment, workers=1)["c"] for _ in range(2))
    assert first["episode_return"].shape == (2, 2, 5)
    assert first["numbers_sent"].values.tolist() == [10, 10]
    assert first["episode_length"].equals(second["episode_length"])
