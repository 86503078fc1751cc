"""Users' own exchanges, which say only what to post and what to do with what is heard."""

import networkx as nx
import numpy as np
import pytest

import satisficing_rl as srl
from satisficing_rl.engine import kernel
from satisficing_rl.exchanges.sharing import sharing_rule


class PlainBest(srl.Sharing):
    name = "plain-best"

    def post(self, member):
        return member.record

    def hear(self, member, heard):
        member.aspiration = max(heard)


@kernel
def post(exchange, member, table, message):
    message[0] = member.record


@kernel
def hear(exchange, member, table, heard):
    member.aspiration = heard[:, 0].max()


class CompiledBest(srl.Sharing):
    rule = sharing_rule(post, hear)
    member_fields = {"record": -np.inf, "aspiration": 0.0}


@pytest.mark.parametrize("kind", [PlainBest, CompiledBest])
@pytest.mark.parametrize(
    "options",
    [
        {"loss": 0.3},
        {"graph": "ring", "every": 2},
        {"graph": nx.gn_graph(6, seed=0), "loss": 0.2, "link_loss": 0.3},
    ],
)
def test_the_best_record_written_by_a_user_equals_the_librarys(kind, options, grc, meet):
    own, ours = (srl.Group(grc(6), each(**options)) for each in (kind, srl.ShareRecord))
    own.remove(2), ours.remove(2)
    for records in np.random.default_rng(0).random((20, 5)).tolist():
        assert meet(own, records) == meet(ours, records)
    assert own.numbers_sent == ours.numbers_sent


def test_posts_are_copied_counted_and_may_be_withheld(grc, meet):
    class Swap(srl.Sharing):
        def post(self, member):
            return {"row": member.q[1], "mood": (1, 2.0)} if member.record else None

        def hear(self, member, heard):
            member.q[1] = heard[-1]["row"]

    members = grc(4)
    for at, member in enumerate(members):
        member.q[1] = at
    group = srl.Group(members, Swap(graph=nx.Graph([(0, 1), (2, 3)])))
    meet(group, [1, 1, 0, 0])
    assert [member.q[1, 0] for member in members] == [1, 0, 2, 3]
    assert group.numbers_sent == 2 * 6


def test_a_named_exchange_is_saved_with_its_graph(grc, meet, env, tmp_path):
    srl.Group(grc(3), PlainBest(graph=nx.path_graph(3))).save(tmp_path / "group.npz")
    assert meet(srl.load(tmp_path / "group.npz", env), [3, 1, 2]) == [3, 3, 2]


@pytest.mark.parametrize(
    "body",
    [
        {},
        {"post": PlainBest.post},
        {"exchange": lambda self, members: 0},
        {"post": PlainBest.post, "hear": PlainBest.hear, "rule": CompiledBest.rule},
    ],
)
def test_an_exchange_that_would_ignore_its_graph_is_refused(body, grc):
    with pytest.raises(TypeError, match="needs either the two methods"):
        srl.Group(grc(2), type("Half", (srl.Sharing,), body)())


def test_a_member_field_may_not_be_an_agents_whole_number(env):
    class Meddler(srl.Exchange):
        member_fields = {"epsilon_decay_episodes": 0.0}

    with pytest.raises(ValueError, match="'epsilon_decay_episodes' is a whole number"):
        srl.Group([srl.GRC(env), srl.QLearning(env)], Meddler())
