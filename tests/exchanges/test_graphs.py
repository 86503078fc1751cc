"""Every way to give a graph, and how its nodes are matched with members."""

import json
import pickle
from pathlib import Path

import networkx as nx
import numpy as np
import pytest
from scipy import sparse

import satisficing_rl as srl
from satisficing_rl.exchanges.topology import as_graph
from satisficing_rl.experiments.identity import digest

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
    with pytest.raises(ValueError, match="no free node named 'z'"):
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
        (nx.path_graph(5), 4, "Node 4 of graph matches no member.*newcomers="),
        (nx.path_graph(3), 4, "has no node 3"),
        (nx.path_graph([0, 1, 2, 7]), 4, "Node 7 of graph matches no member"),
        (nx.path_graph("abc"), 2, "Node 'c' of graph matches no member"),
        (nx.path_graph("abc"), ["a", "b", "x"], "no node named 'x'"),
        (nx.path_graph("abc"), ["x", "y", "z"], "no node named 'x'"),
        (nx.Graph(), 1, "has no node 0"),
        (sparse.eye_array(3), 4, "no node for seat 3"),
        (sparse.eye_array(3, 4), 3, r"square matrix.*\(3, 4\)"),
        (sparse.csr_array([[0, np.nan], [1, 0]]), 2, r"graph\[0, 1\] is nan"),
        ([[0, 1], [2, 0]], 2, r"graph\[1\]\[0\] is 2"),
        ({"generator": "os.system"}, 4, "Unknown generator"),
        ({"generator": "small-world", "create_using": 1}, 9, "argument of small-world"),
        ({"generator": "small-world", "k": 3}, 9, "k must be even"),
        ({"generator": "small-world", "k": 6}, 4, "k, for 4 members,"),
        ({"generator": "random"}, 4, "either p or degree"),
        ({"generator": "lattice", "columns": 3}, 4, "4 members do not fill"),
        ({"file": "edges.csv"}, 4, "a generator or a path"),
        ("nowhere.csv", 4, "Cannot read the edge list nowhere.csv"),
    ],
)
def test_a_graph_that_does_not_fit_is_explained(graph, members, message, grc):
    with pytest.raises(ValueError, match=message):
        srl.Group(grc(members), srl.ShareRecord(graph=graph))


def test_an_exchange_that_is_used_again_is_checked_again(grc):
    exchange = srl.ShareRecord(graph="small-world")
    srl.Group(grc(8), exchange), srl.Group(grc(8), exchange)
    with pytest.raises(ValueError, match="Node 6"):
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
