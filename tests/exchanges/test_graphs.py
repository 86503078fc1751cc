"""Every way to give a graph, and how its nodes are matched with members."""

import json
import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pettingzoo
import pytest
import xarray as xr
from gymnasium.spaces import Discrete
from scipy import sparse

import satisficing_rl as srl
from satisficing_rl.exchanges.topology import as_graph
from satisficing_rl.experiments.spec import digest

FOLLOWS = nx.DiGraph([(3, 0), (0, 1), (1, 2), (2, 1), (2, 2)])
FOLLOWS.add_node(4)


def edges(graph):
    return sorted(map(sorted, graph.edges))


@pytest.mark.parametrize(
    "graph",
    [
        FOLLOWS,
        nx.MultiDiGraph([*FOLLOWS.edges, (3, 0), (4, 4)]),
        nx.relabel_nodes(FOLLOWS, lambda node: np.int64(node + 1)),
        nx.relabel_nodes(FOLLOWS, "agent_{}".format),
        nx.relabel_nodes(FOLLOWS, str),
        nx.to_pandas_adjacency(FOLLOWS).rename(columns=str).iloc[:, ::-1],
        nx.to_numpy_array(FOLLOWS, range(5)),
        nx.to_numpy_array(FOLLOWS, range(5), bool).tolist(),
        sparse.csc_matrix(nx.to_numpy_array(FOLLOWS, range(5)) * 0.5),
        *(nx.to_scipy_sparse_array(FOLLOWS, range(5), format=f) for f in ("csr", "dok", "lil")),
    ],
)
def test_an_edge_from_u_to_v_means_that_u_hears_v(graph, grc, meet):
    group = srl.Group(grc(5), srl.ShareRecord(graph=graph, pool="mean"))
    assert meet(group, [2, 4, 8, 6, 1]) == [3, 6, 6, 4, 1]
    assert group.exchange.topology.degrees(5).tolist() == [1, 1, 1, 1, 0]


def test_an_undirected_edge_carries_both_ways_whatever_its_weight(grc, meet):
    graph = nx.Graph([(0, 1, {"weight": 0.1}), (1, 2, {"weight": 7})])
    group = srl.Group(grc(3), srl.ShareRecord(graph=graph, pool="mean"))
    assert meet(group, [0, 3, 9]) == [1.5, 4, 6]
    assert "graph=<graph: 3 nodes, 2 edges, #" in repr(group)


def test_unnamed_members_take_labelled_nodes_in_the_graphs_order(grc, meet):
    group = srl.Group(grc(4), srl.ShareRecord(graph=nx.grid_2d_graph(2, 2)))
    assert meet(group, [9, 1, 2, 3]) == [9, 9, 9, 3]


@pytest.mark.parametrize(
    "names", [["c", "a", "b", "e", "d"], [30, 10, 20, 50, 40], [2, 0, 1, 4, 3]]
)
def test_named_members_and_newcomers_take_their_own_nodes(names, grc, meet, env, tmp_path):
    exchange = srl.ShareRecord(graph=nx.path_graph(sorted(names)), newcomers=2)
    group = srl.Group(grc(names[:3]), exchange)
    assert meet(group, [3, 1, 2]) == [3, 2, 3]
    group.save(tmp_path / "group.npz")
    group = srl.load(tmp_path / "group.npz", env)
    with pytest.raises(ValueError, match="no node named 'z'"):
        group.add(*grc(1), name="z")
    group.add(*grc(1), name=names[3])
    assert meet(group, [3, 1, 2, 9]) == [3, 2, 3, 9]
    group.add(*grc(1), name=names[4])
    group.remove(group.members[2])
    assert meet(group, [3, 1, 9, 5]) == [5, 1, 9, 9]
    assert edges(group.exchange.graph) == edges(nx.path_graph(sorted(names)))


@pytest.mark.parametrize(
    ("graph", "members", "message"),
    [
        (nx.path_graph(5), 4, "no member for node 4.*newcomers="),
        (nx.path_graph(3), 4, "3 nodes for 4 seats"),
        (nx.path_graph("abc"), 2, "no member for node 'c'"),
        (nx.path_graph(3), ["1", "2", "3"], "no node named '3'"),
        (nx.path_graph([17, 186]), ["ann", "bob"], "no node named 'ann'"),
        (nx.path_graph(2), [1, "1"], "no member for node 0"),
        (pd.DataFrame(np.eye(2), [*"ab"], [*"ac"]), 2, "row 'b', but no column"),
        (nx.path_graph("abc"), ["a", "b", "x"], "no node named 'x'"),
        (nx.path_graph("abc"), ["x", "y", "z"], "no node named 'x'"),
        (nx.Graph(), 1, "0 nodes for 1 seats"),
        (sparse.eye_array(3), 4, "3 nodes for 4 seats"),
        (sparse.eye_array(3, 4), 3, r"square matrix.*\(3, 4\)"),
        (sparse.csr_array([[0, np.nan], [1, 0]]), 2, r"graph\[0, 1\] is nan"),
        ([[0, 1], [2, 0]], 2, "0 and 1, unless weight="),
        ({"generator": "os.system"}, 4, "Unknown generator"),
        ({"generator": "small-world", "create_using": 1}, 9, "argument of small-world"),
        ({"generator": "small-world", "k": 3}, 9, "k must be even"),
        ({"generator": "small-world", "k": 6}, 4, "k, for 4 members,"),
        ({"generator": "random"}, 4, "either p or degree"),
        ({"generator": "lattice", "columns": 3}, 4, "4 members do not fill"),
        ({"file": "edges.csv"}, 4, "a generator or a path"),
        ("nowhere.csv", 4, "Cannot read the graph nowhere.csv"),
    ],
)
def test_a_graph_that_does_not_fit_is_explained(graph, members, message, grc):
    with pytest.raises(ValueError, match=message):
        srl.Group(grc(members), srl.ShareRecord(graph=graph))


def test_an_exchange_that_is_used_again_is_checked_again(grc):
    exchange = srl.ShareRecord(graph="small-world")
    srl.Group(grc(8), exchange), srl.Group(grc(8), exchange)
    with pytest.raises(ValueError, match="8 nodes for 6 seats"):
        srl.Group(grc(6), exchange)


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ({"generator": "small-world", "k": 6, "p": 0.3}, nx.watts_strogatz_graph(12, 6, 0.3, 5)),
        ({"generator": "scale-free", "m": 3}, nx.barabasi_albert_graph(12, 3, 5)),
        ({"generator": "scale-free", "seed": 8}, nx.barabasi_albert_graph(12, 2, 8)),
        ({"generator": "random", "degree": 5.5}, nx.fast_gnp_random_graph(12, 0.5, 5)),
        ({"generator": "lattice", "columns": 1, "periodic": True}, nx.cycle_graph(12)),
        ({"generator": "lattice"}, nx.convert_node_labels_to_integers(nx.grid_2d_graph(3, 4))),
    ],
)
def test_a_generator_draws_what_networkx_draws(table, expected, grc):
    group = srl.Group(grc(12), srl.ShareRecord(graph=table), seed=5)
    assert edges(group.exchange.graph) == edges(expected)


def test_a_generator_refuses_too_many_edges_before_it_draws():
    with pytest.raises(ValueError, match="edges, and the most is"):
        srl.ShareRecord(graph={"generator": "random", "p": 0.5}).topology.lay_out(100_000, 0, None)


def test_a_drawn_graph_is_saved_with_its_group(grc, env, tmp_path):
    options = {"pool": 0.7, "bias": {3: 1.0}, "link_loss": 0.2, "newcomers": 1}
    group = srl.Group(grc(9), srl.ShareRecord(graph="scale-free", **options))
    group.learn(20)
    group.remove(1)
    group.save(tmp_path / "group.npz")
    loaded = srl.load(tmp_path / "group.npz", env)
    assert repr(loaded) == repr(group)
    for each in (group, loaded):
        each.add(srl.GRC(env, seed=99))
    assert (loaded.learn(100).lengths == group.learn(100).lengths).all()


def test_a_matrix_that_format_1_saved_goes_on_as_release_0_1_0_did(env):
    group = srl.load(Path(__file__).parents[1] / "stored" / "matrix-v1.npz", env)
    group.add(srl.GRC(env, seed=9))
    assert group.learn(100).lengths.sum(axis=1).tolist() == [751, 612, 863]


def test_a_saved_group_cannot_name_a_file_or_a_seat_out_of_range(grc, env, tmp_path):
    srl.Group(grc(3), srl.ShareRecord(graph=nx.path_graph(3))).save(tmp_path / "group.npz")
    arrays = dict(np.load(tmp_path / "group.npz"))
    header = json.loads(arrays["header"].item()) | {"exchange": ["record", {"graph": "a.csv"}]}
    changes = {"Unknown graph": {"header": json.dumps(header)}, "": {"exchange/links": [[0, 3]]}}
    for message, change in changes.items():
        np.savez(tmp_path / "bad.npz", **arrays | change)
        with pytest.raises(ValueError, match=f"Cannot load.*{message}"):
            srl.load(tmp_path / "bad.npz", env)


def test_an_experiment_holds_a_files_content_and_not_its_name(tmp_path):
    def resolved(text):
        (tmp_path / "edges.csv").write_text(text)
        params = {"graph": as_graph({"path": "edges.csv"}, tmp_path)}
        return pickle.loads(pickle.dumps(params))

    first, same, other = map(resolved, ["0,1\n1,2", "2 1\n1 0\n", "0,2\n1,2"])
    assert digest(first) == digest(same) != digest(other)


def test_each_run_of_an_experiment_draws_its_own_graph_with_room_for_newcomers():
    condition = {"agent": "grc", "size": 11, "exchange": "record"}
    condition["schedule"] = [{"episode": 1, "join": True}]
    condition["sweep"] = {
        "exchange_params.graph": ["scale-free", {"generator": "scale-free", "seed": 3}]
    }
    experiment = {"env": "SuboptimaWorld-v0", "episodes": 2, "runs": 3}
    results = srl.run(experiment | {"conditions": {"a": condition}}, workers=1)
    drawn, fixed = results["a"]["degree"].to_numpy().tolist()
    assert len(set(map(tuple, drawn))) == 3
    assert fixed == [[degree for _, degree in nx.barabasi_albert_graph(12, 2, 3).degree]] * 3


@pytest.mark.parametrize("names", [["3", "1", "2"], [3.0, 1, np.int64(2)]])
@pytest.mark.parametrize(
    "form", [nx.Graph, nx.to_pandas_adjacency, lambda g: xr.DataArray(nx.to_pandas_adjacency(g))]
)
@pytest.mark.parametrize("label", [int, str])
def test_a_number_is_the_same_name_however_it_is_written(names, form, label, grc, meet):
    graph = form(nx.path_graph(map(label, [1, 3, 2])))
    group = srl.Group(grc(names), srl.ShareRecord(graph=graph, bias={"2": 1}))
    assert meet(group, [0, 5, 7]) == [8, 5, 7]


def test_order_seats_members_where_the_graph_has_no_names(grc, meet):
    matrix = nx.to_numpy_array(nx.star_graph(3))
    group = srl.Group(grc([2, 0, 1]), srl.ShareRecord(graph=matrix))
    group.add(*grc(1), name=9)
    group.exchange.graph = group.exchange.graph.copy()
    assert meet(group, [0, 5, 7, 1]) == [7, 5, 7, 1]
    group = srl.Group(grc([*"cab"]), srl.ShareRecord(graph=nx.star_graph(2)))
    assert meet(group, [0, 5, 7]) == [7, 5, 7]


class Game(pettingzoo.ParallelEnv):
    """One round, in which each player earns the length of its name."""

    metadata = {"name": "game"}
    possible_agents = ["right", "left", "hub"]

    def observation_space(self, agent):
        return Discrete(1)

    action_space = observation_space

    def reset(self, seed=None, options=None):
        self.agents = self.possible_agents[:]
        return dict.fromkeys(self.agents, 0), {name: {} for name in self.agents}

    def step(self, actions):
        self.agents, ended = [], dict.fromkeys(actions, True)
        rewards = {name: float(len(name)) for name in actions}
        return dict.fromkeys(actions, 0), rewards, ended, ended, {name: {} for name in actions}


@pytest.mark.slow
def test_a_games_players_take_their_nodes_in_a_group_and_in_an_experiment():
    graph, game = nx.Graph([("left", "hub", {"w": 4}), ("hub", "right", {"w": 0.5})]), Game()
    members = [srl.GRC(game, gamma_g=0) for _ in range(3)]
    srl.Group(members, srl.ShareRecord(graph=graph), env=game).learn(1)
    assert [member.aspiration for member in members] == [5, 4, 5]
    with pytest.raises(ValueError, match="no node named 'right'"):
        srl.Group(members, srl.ShareRecord(graph=nx.path_graph("abc")), env=game)

    condition = {"agent": "grc", "params": {"gamma_g": 0}, "exchange": "record"}
    condition["exchange_params"] = {"graph": graph, "pool": "mean"}
    condition["sweep"] = {"exchange_params.weight": [False, "w"]}
    experiment = {"env": Game, "episodes": 2, "runs": 1, "record": ["aspiration"]}
    found = srl.run(experiment | {"conditions": {"a": condition}}, workers=1)["a"]["aspiration"]
    expected = [4, 3.5, 4, 6.5 / 1.5, 16 / 5, 21.5 / 5.5]
    assert found.isel(episode=1).to_numpy().ravel() == pytest.approx(expected)


def test_an_experiment_tells_apart_graphs_that_differ_only_in_a_weight():
    first, other = (as_graph(nx.Graph([(0, 1, {"w": weight})])) for weight in (1, 2))
    assert digest(first) != digest(other)


class Plain(srl.Sharing):
    def post(self, member):
        return member.record

    def hear(self, member, heard):
        member.aspiration = max(heard)


@pytest.mark.parametrize("kind", [srl.ShareRecord, Plain])
def test_a_group_is_rewired_between_meetings_of_the_users_own_loop(kind, grc, meet):
    group = srl.Group(grc([*"abc"]), kind())
    assert meet(group, [1, 2, 3]) == [3, 3, 3]
    group.exchange.graph = nx.path_graph("cab")
    assert meet(group, [1, 2, 3]) == [3, 2, 3]
    with pytest.raises(ValueError, match="no node named 'c'"):
        group.exchange.graph = nx.path_graph("abx")
    assert meet(group, [1, 2, 3]) == [3, 2, 3]
    group.exchange.graph = "star"
    assert meet(group, [1, 3, 2]) == [3, 3, 2]


@pytest.mark.parametrize("kind", [srl.ShareRecord, Plain])
def test_a_callback_rewires_a_group_from_its_next_meeting(kind, grc):
    graphs = [nx.gnp_random_graph(6, 0.3, seed, directed=True) for seed in range(31)]
    group = srl.Group(grc(6), kind(graph=graphs[0]))

    def rewire(history):
        returns, episode = history.returns[:, -1], history.returns.shape[1]
        best = [returns[[node, *graphs[episode - 1][node]]].max() for node in range(6)]
        assert [member.aspiration for member in group.members] == best
        group.exchange.graph = graphs[episode]

    assert len(np.unique(group.learn(30, callback=rewire).returns)) > 2
    group.exchange.graph = nx.empty_graph(6)
    returns = group.learn(1).returns[:, 0].tolist()
    assert [member.aspiration for member in group.members] == returns


def test_members_without_names_keep_their_nodes_in_a_new_graph_of_the_same_nodes(grc, meet):
    group = srl.Group(grc(3), srl.ShareRecord(graph=nx.path_graph("abc")))
    group.exchange.graph = nx.path_graph("cab")
    assert meet(group, [1, 2, 3]) == [3, 2, 3]


@pytest.mark.parametrize("first", ["complete", nx.path_graph("abcd")])
@pytest.mark.parametrize("second", ["cadb", "cad"])
def test_a_new_graph_may_leave_out_members_who_have_left(first, second, grc, meet, env, tmp_path):
    group = srl.Group(grc([*"abcd"]), srl.ShareRecord(graph=first))
    group.remove("b")
    for graph in (nx.complete_graph(second), nx.path_graph(second)):
        group.save(tmp_path / "group.npz")
        group = srl.load(tmp_path / "group.npz", env)
        group.exchange.graph = graph
    assert meet(group, [1, 2, 3]) == [3, 2, 3]
    assert edges(group.exchange.graph) == edges(graph)


def test_a_generator_draws_anew_whenever_it_is_assigned_and_alike_after_loading(grc, env, tmp_path):
    group = srl.Group(grc(12), srl.ShareRecord())
    group.exchange.graph = "scale-free"
    first = edges(group.exchange.graph)
    group.save(tmp_path / "group.npz")
    loaded = srl.load(tmp_path / "group.npz", env)
    assert edges(loaded.exchange.graph) == first
    group.exchange.graph = loaded.exchange.graph = "scale-free"
    assert edges(loaded.exchange.graph) == edges(group.exchange.graph) != first


def test_a_larger_group_with_the_same_exchange_refuses_a_graph_that_is_too_small(grc, meet):
    exchange = srl.ShareRecord()
    large, _ = srl.Group(grc(5), exchange), srl.Group(grc(2), exchange)
    exchange.graph = nx.path_graph(2)
    for use in (lambda: large.learn(1), lambda: meet(large, [0] * 5)):
        with pytest.raises(ValueError, match="rows for 2 members"):
            use()


def test_the_graph_that_is_given_back_refuses_edits_and_a_copy_takes_them(grc, meet):
    given = nx.DiGraph([(0, 1, {"w": 1}), (1, 0, {"w": 1})])
    group = srl.Group(grc(2), srl.ShareRecord(graph=given, pool="mean", weight="w"))
    graph = group.exchange.graph
    with pytest.raises(nx.NetworkXError, match="Frozen"):
        graph.remove_edge(0, 1)
    for values in (3, {(0, 1): {"w": 3}}):
        with pytest.raises(TypeError, match="Edit a copy"):
            nx.set_edge_attributes(graph, values, "w" if values == 3 else None)
    graph = graph.reverse().copy()
    graph[0][1]["w"] = 3
    group.exchange.graph = graph
    assert meet(group, [0, 8]) == [6, 4]
