"""Edge lists as people and programs save them."""

import networkx as nx
import numpy as np
import pytest

import satisficing_rl as srl

PATH = [(0, 1), (1, 2), (2, 3)]


def links(path, size=4, **options):
    exchange = srl.ShareRecord(graph={"path": path, "directed": True, **options})
    exchange.topology.lay_out(size, 0, None)
    return [tuple(link) for link in exchange.topology.between(range(size)).links.tolist()]


@pytest.fixture
def file(tmp_path):
    def write(text):
        (tmp_path / "edges.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / "edges.csv"

    return write


@pytest.mark.parametrize(
    "text",
    [
        "0,1\n1,2\n2,3",
        "2,3\n0,1\n1,2\n0,1\n",
        "1 2\n2   3\n 3 4 \n",
        "\ufeffSource;Target;Weight\r\n0;1;0,5\r\n1;2;\r\n;;\r\n2;3;1\r\n",
        "# Directed graph\n# FromNodeId\tToNodeId\n0\t1\n1\t2 # a note\n\n2\t3\n",
        "% asym unweighted\n1 2 1 900\n2 3 1 901\n3 4 1 902\n",
        "Wave 2,,\n\nweight,to,from\n9,1,0\n9,2,1\n9,3,2\n",
        "Friends\npupil,friend\n0.0,1.0\n1.0,2.0\n2.0,3.0\n",
        '"","a","b"\n"1",0,1\n"2",1,2\n"3",2,3\n',
        'sep=,\nfrom,to\n"Lee, Ann", Bob\nBob,Céline\nCe\u0301line,7\n',
        "s,t\nt,u\nu,v\n",
        "ann,bob\nbob,cy\ncy,7\n",
    ],
)
def test_the_forms_that_people_type(text, file):
    assert links(file(text)) == PATH


@pytest.mark.parametrize(
    "write",
    [
        nx.write_edgelist,
        nx.write_weighted_edgelist,
        lambda graph, path: nx.write_edgelist(graph, path, delimiter=","),
        lambda graph, path: nx.to_pandas_edgelist(graph).to_csv(path),
        lambda graph, path: np.savetxt(path, list(graph.edges)),
    ],
)
def test_the_forms_that_programs_write(write, tmp_path):
    graph = nx.karate_club_graph()
    write(graph, tmp_path / "club.txt")
    assert links(tmp_path / "club.txt", 34) == sorted(graph.edges)


def test_edges_go_both_ways_by_default(file):
    assert links(file("0,1"), 2, directed=False) == [(0, 1), (1, 0)]


def test_a_member_that_no_edge_names_is_isolated(file):
    assert links(file("0,1\n1,3")) == [(0, 1), (1, 3)]
    assert links(file("0,1\n3,3")) == [(0, 1)]


def test_numbers_that_are_only_labels_can_be_renumbered(file):
    assert links(file("186,236\n17,186\n236,4000"), renumber=True) == PATH


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\n1\n2,3", "line 2 must name two nodes"),
        ("from,to\n0,1\n\n,2\n2,3", "line 4 must name two nodes"),
        ("0,x\n1,2\n2,3", "line 1 has 'x'"),
        ("0,1\nx,y\n2,3", "line 2 has 'x'"),
        ("0,1\n1,2.5\n2,3", "line 2 has '2.5'"),
        ("0,1\n#REF!,2\n2,3", "line 2 has '#REF!'"),
        ("0 1\n1 2 3\n", "line 2 has 3 columns"),
        ("from to\n1 0 1\n", "line 2 has 3 columns"),
        ("source,target\n", "lists no edges"),
        ("", "lists no edges"),
        ("0,1\n1,2", "has no node 3.*edge to itself"),
        ("0,1\n1,2\n2,3\n3,99999999999", "Node 99999999999 of edges.csv matches no member"),
        ("0,1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_line_or_node(text, message, file):
    with pytest.raises(ValueError, match=message):
        links(file(text))
