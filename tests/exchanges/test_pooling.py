"""Pools, misreports and losses, against values worked by hand and against NumPy."""

import networkx as nx
import numpy as np
import pytest
from pytest import approx

import satisficing_rl as srl
from satisficing_rl.engine import Parameter, kernel
from satisficing_rl.exchanges import sharing_rule

KITE = nx.Graph([(0, 1), (0, 2), (0, 3), (1, 2), (4, 4)])
RECORDS = [2, 8, 5, 1, 3]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"pool": "max"}, [8, 8, 8, 2, 3]),
        ({"pool": "mean"}, [4, 5, 5, 1.5, 3]),
        ({"pool": "median"}, [3.5, 5, 5, 1.5, 3]),
        ({"pool": 0.75}, [5.75, 6.5, 6.5, 1.75, 3]),
        ({"pool": "min"}, [1, 2, 2, 1, 3]),
        ({"bias": {0: 10}}, [8, 12, 12, 12, 3]),
        ({"bias": [0, -4, 0, 0, 9], "pool": "mean"}, [3, 5, 11 / 3, 1.5, 3]),
        ({"bias": 1}, [9, 8, 9, 3, 3]),
        ({"link_loss": 1, "pool": 0.3}, RECORDS),
    ],
)
def test_pools_on_a_small_graph_by_hand(options, expected, grc, meet):
    group = srl.Group(grc(5), srl.ShareRecord(graph=KITE, **options))
    assert meet(group, RECORDS) == approx(expected)
    assert group.numbers_sent == 5


@pytest.mark.parametrize("graph", ["complete", "ring", "star", "random"])
def test_pools_agree_with_numpy_as_members_leave(graph, grc, meet):
    random = np.random.default_rng(0)
    for trial in range(25):
        size, pool = random.integers(1, 12), random.choice([0, 0.25, 0.5, 0.9, 1, -1])
        matrix = random.random((size, size)) < 0.5
        bias = random.integers(-2, 3, size) * (trial % 2)
        options = {"pool": "mean" if pool < 0 else pool, "bias": bias}
        exchange = srl.ShareRecord(graph=matrix if graph == "random" else graph, **options)
        group = srl.Group(grc(int(size)), exchange)
        for _ in range(size // 3):
            group.remove("random")
        seats, count = group.seats, len(group)
        shape = {"complete": nx.complete_graph, "ring": nx.cycle_graph, "star": nx.star_graph}
        hears = matrix[np.ix_(seats, seats)]
        if graph in shape:
            hears = nx.to_numpy_array(shape[graph](range(count)), dtype=bool)
        np.fill_diagonal(hears, False)
        records = random.integers(0, 5, count)
        pooled = [
            [own, *(records + bias[seats])[row]] for own, row in zip(records, hears, strict=True)
        ]
        expected = [np.mean(each) if pool < 0 else np.quantile(each, pool) for each in pooled]
        assert meet(group, records.tolist()) == approx(expected)


@pytest.mark.parametrize("pool", ["mean", 0.3, "max"])
def test_the_complete_graphs_short_cut_agrees_with_its_matrix_under_loss(pool, grc, meet):
    options = {"pool": pool, "loss": 0.4, "bias": {"agent_1": 2}}
    groups = [
        srl.Group(grc(6), srl.ShareRecord(graph=graph, **options))
        for graph in ("complete", np.ones((6, 6)))
    ]
    for records in np.random.default_rng(1).integers(0, 6, (30, 6)).tolist():
        assert meet(groups[0], records) == approx(meet(groups[1], records))


@pytest.mark.parametrize("graph", ["complete", np.ones((3, 3))])
@pytest.mark.parametrize(("pool", "expected"), [("mean", 3), (0.25, 2), ("min", 1)])
def test_a_member_without_a_record_is_left_out_of_the_pool(graph, pool, expected, grc):
    group = srl.Group(grc(3), srl.ShareRecord(graph=graph, pool=pool))
    zeros, ended = {"agent_0": 0, "agent_2": 0}, {"agent_0": True, "agent_2": True}
    group.observe(zeros, zeros, {"agent_0": 1, "agent_2": 5}, zeros, ended, ended)
    group.act(zeros)  # They start again, so the other sat that episode out.
    assert [member.aspiration for member in group.members] == [expected] * 3


@pytest.mark.parametrize(("option", "both_hear"), [("loss", 0.7), ("link_loss", 0.49)])
def test_a_post_is_lost_for_all_and_a_link_for_one(option, both_hear, grc, meet):
    group = srl.Group(grc(3), srl.ShareRecord(**{option: 0.3}))
    heard = np.array([meet(group, [0, 0, 1])[:2] for _ in range(1000)])
    assert heard.mean(axis=0) == approx([0.7, 0.7], abs=0.045)
    assert heard.all(axis=1).mean() == approx(both_hear, abs=0.045)


def test_q_values_are_pooled_one_by_one(env):
    one, other = srl.QLearning(env), srl.GRC(env)
    one.q[1], other.q[1] = [1, 5, -1, 0], [2, 0, -3, 0]
    zeros = dict.fromkeys(["agent_0", "agent_1"], 0)
    group = srl.Group([one, other], srl.ShareQValues(pool="mean"))
    ended = dict.fromkeys(zeros, True)
    group.observe(zeros, zeros, zeros, zeros, ended, ended)
    assert one.q[1].tolist() == other.q[1].tolist() == [1.5, 2.5, -2, 0]


def test_a_pool_may_be_changed_between_calls_to_learn(grc):
    group = srl.Group(grc(4), srl.ShareRecord())
    group.learn(3)
    group.exchange.pool = "mean"
    mean = group.learn(1).returns.mean()
    assert [member.aspiration for member in group.members] == approx([mean] * 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pool": "maen"}, "Did you mean 'mean'"),
        ({"pool": 75}, "quantile.*from 0 to 1"),
        ({"bias": [1, 2]}, "bias lists 2 numbers, but there are 3"),
        ({"bias": {3: 1}}, "bias names 3"),
        ({"bias": {0: float("nan")}}, "The bias of 0"),
    ],
)
def test_a_bad_pool_or_bias_is_named(options, message, grc):
    with pytest.raises(ValueError, match=message):
        srl.Group(grc(3), srl.ShareRecord(**options))


class PlainMean(srl.Sharing):
    uses_weights = True

    def post(self, member):
        return member.record

    def hear(self, member, heard, weights):
        member.aspiration = np.average(heard, weights=weights)


@kernel
def post_record(exchange, member, table, message):
    message[0] = member.record


@kernel
def hear_mean(exchange, member, table, heard, weights):
    total = 0.0
    for at in range(len(heard)):
        total += weights[at] * heard[at, 0]
    member.aspiration = total / weights.sum()


class CompiledMean(srl.Sharing):
    uses_weights, rule = True, sharing_rule(post_record, hear_mean)
    member_fields = {"record": -np.inf, "aspiration": 0.0}


def share_mean(**options):
    return srl.ShareRecord(pool="mean", **options)


@pytest.mark.parametrize("kind", [share_mean, PlainMean, CompiledMean])
def test_weighted_means_agree_with_numpy_as_members_leave(kind, grc, meet):
    random = np.random.default_rng(0)
    for trial in range(12):
        matrix = random.random((7, 7)) * (random.random((7, 7)) < 0.5)
        graph = nx.from_numpy_array(matrix, create_using=nx.DiGraph) if trial % 2 else matrix
        group = srl.Group(grc(7), kind(graph=graph, weight="weight"))
        group.remove("random")
        weights, records = matrix[np.ix_(group.seats, group.seats)], random.random(6)
        weights += np.diag(weights.diagonal() == 0)
        assert meet(group, records.tolist()) == approx(weights @ records / weights.sum(axis=1))


def test_repeated_edges_add_up_and_an_edge_that_is_listed_both_ways_counts_once(
    grc, meet, tmp_path
):
    (tmp_path / "edges.csv").write_text("from,to,calls\n0,1,1\n0,1,2\n1,2,4\n2,1,4\n0,2,0\n")
    group = srl.Group(grc(3), share_mean(graph=tmp_path / "edges.csv", weight="calls"))
    assert meet(group, [0, 8, 3]) == approx([6, 2.5, 7])
    assert [*group.exchange.graph.edges(data="calls")] == [(0, 1, 3), (1, 2, 4)]


def test_weights_hold_in_the_engine_and_after_loading(grc, env, tmp_path):
    club = nx.karate_club_graph()
    group = srl.Group(grc(34), share_mean(graph=club, weight="weight"))
    group.save(tmp_path / "group.npz")
    loaded = srl.load(tmp_path / "group.npz", env)
    assert repr(loaded) == repr(group)
    returns, weights = loaded.learn(1).returns[:, 0], nx.to_numpy_array(club) + np.eye(34)
    aspirations = [member.aspiration for member in loaded.members]
    assert aspirations == approx(weights @ returns / weights.sum(axis=1))
    with pytest.raises(ValueError, match='only with pool="mean"'):
        loaded.exchange.pool = "median"


@pytest.mark.parametrize(
    ("kind", "graph", "message"),
    [
        (srl.ShareRecord, nx.Graph([(0, 1, {"w": 1})]), 'only with pool="mean"'),
        (srl.ShareExperience, nx.Graph([(0, 1, {"w": 1})]), "means nothing to ShareExperience"),
        (share_mean, "ring", "ring has no weights"),
        (share_mean, nx.Graph([(0, 1, {"W": 1})]), "Unknown weight of graph 'w'"),
        (share_mean, nx.Graph([(0, 1, {"w": 1}), (1, 2)]), r"edge \[1, 2\]"),
        *((share_mean, nx.Graph([(0, 1, {"w": w})]), "from 0 up") for w in (-1, np.inf, "a")),
        (share_mean, "u,v,w\n0,1,1\n1,0,2\n", "the same both ways"),
    ],
)
def test_a_weight_that_cannot_be_used_is_refused(kind, graph, message, tmp_path):
    if "\n" in str(graph):
        (tmp_path / "edges.csv").write_text(graph)
        graph = tmp_path / "edges.csv"
    with pytest.raises(ValueError, match=message):
        kind(graph=graph, weight="w")


def test_an_exchange_may_have_its_own_parameter_named_weight():
    class Blend(PlainMean):
        weight = Parameter(0.5)

    assert (Blend().weight, Blend(weight=0).weight) == (0.5, 0)
