"""Graphs' files as people and programs save them."""

import gzip

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.io

import satisficing_rl as srl

PATH = [(0, 1), (1, 2), (2, 3)]


def hears(path, names=4, weight=None, **options):
    """Who hears whom, among so many members or among those with these names."""
    exchange = srl.ShareRecord(graph={"path": path, **options}, pool="mean", weight=weight)
    size, names = (names, None) if isinstance(names, int) else (len(names), names)
    exchange.topology.lay_out(size, 0, names)
    return exchange.topology.network.hears.toarray()


def links(path, names=4, **options):
    return [tuple(link) for link in np.argwhere(hears(path, names, **options)).tolist()]


@pytest.fixture
def file(tmp_path):
    def write(text, name="edges.csv"):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize(
    "text",
    [
        "0,1\n1,2\n2,3",
        "2,3\r0,1\r1,2\r0,1\r",
        "1 2\n2   3\n 3 4 \n",
        "1|2\n#1|4\n2 | 3\n03|04\n",
        "\ufeffSource;Target;Weight\r\n0;1;0,5\r\n1;2;\r\n;;\r\n2;3;1\r\n",
        "# Directed graph\n# FromNodeId\tToNodeId\n0\t1\n1\t2 # a note\n\n2\t3\n",
        "% asym unweighted\n1 2 1 900\n2 3 1 901\n3 4 1 902\n",
        "Wave 2,,\n\nweight,to,from\n9,1,0\n9,2,1\n9,3,2\n",
        "edge_id,source_id,target_id\n1,0,1\n2,1,2\n3,2,3\n",
        "Friends\npupil,friend\n0.0,1.0\n1.0,2.0\n2.0,3.0\n",
        '"","a","b"\n"1",0,1\n"2",1,2\n"3",2,3\n',
        '"V1" "V2"\n"1" 2 3\n"2" 3 4\n"3" 1 2\n',
        '"from" "to"\n"1" "A, a" "B, b"\n"2" "B, b" "NA"\n"3" "NA" "#d"\n',
        'sep=,\nfrom,to\n"Lee, Ann", Bob\nBob,Céline\nCe\u0301line,7\n',
        "# time target source\n1 1 0\n1 2 1\n2 3 2\n",
        "s,t\nt,u\nu,v\n",
        "#names\nann,bob\nbob,cy\n# cy,ann\ncy,7\n",
    ],
)
def test_the_forms_that_people_type(text, file):
    assert links(file(text), directed=True) == PATH


def table(graph):
    return nx.to_pandas_edgelist(graph).sample(frac=1, random_state=0)


WRITERS = {
    "attributes.txt": nx.write_edgelist,
    "weighted.txt.gz": nx.write_weighted_edgelist,
    "pandas.csv": lambda graph, path: table(graph).to_csv(path),
    "excel.csv": lambda graph, path: table(graph).to_csv(path, sep=";", decimal=",", index=False),
    "numpy.txt": lambda graph, path: np.savetxt(path, list(graph.edges(data="weight"))),
    "club.gml": nx.write_gml,
    "club.GraphML": nx.write_graphml,
    "club.net": nx.write_pajek,
    "club.mtx": lambda graph, path: scipy.io.mmwrite(path, nx.to_scipy_sparse_array(graph)),
}


@pytest.mark.parametrize("name", WRITERS)
def test_the_forms_that_programs_write_keep_their_names_and_weights(name, tmp_path):
    graph = nx.karate_club_graph()
    graph[0][1]["weight"] = 0.25
    WRITERS[name](graph, tmp_path / name)
    order = np.random.default_rng(0).permutation(34).tolist()
    found = hears(tmp_path / name, [str(node) for node in order], "weight")
    assert (found == nx.to_numpy_array(graph, order)).all()
    assert (hears(tmp_path / name, 34) == nx.to_numpy_array(graph, weight=None)).all()


IGRAPH = {
    "g.gml": 'graph [ directed 1 node [ id 0 name "é" ] node [ id 1 name "b" ] '
    "edge [ source 0 target 1 ] ]",
    "g.graphml": '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><!-- Created by igraph -->'
    '<key id="v" for="node" attr.name="name" attr.type="string"/><graph edgedefault="directed">'
    '<node id="n0"><data key="v">é</data></node><node id="n1"><data key="v">b</data></node>'
    '<edge source="n0" target="n1"/></graph></graphml>',
    "g.net": '*Vertices 2\n1 "é"\n2 "b"\n*Edges\n*Arcs\n1 2\n',
}


@pytest.mark.parametrize("name", IGRAPH)
def test_nodes_keep_the_names_that_igraph_and_pajek_give_them(name, file):
    assert links(file(IGRAPH[name], name), ["b", "é"]) == [(1, 0)]


@pytest.mark.parametrize(
    ("text", "is_directed"),
    [
        ("Source,Target,Type,Id\n0,1,Directed,0\n", True),
        ("Source,Target,Type,Id\n0,1,Undirected,0\n", False),
        ("# Directed graph (each unordered pair of nodes is saved once)\n0\t1\n", True),
        ("# Undirected graph: a.txt\n0\t1\n", False),
        ("% asym unweighted\n% 1 2 2\n1 2\n", True),
        ("% sym unweighted\n% 1 2 2\n1 2\n", False),
    ],
)
def test_a_file_that_declares_its_direction_is_obeyed(text, is_directed, file):
    path = file(gzip.compress(text.encode()), "edges.txt.gz")
    assert links(path, 2) == [(0, 1), (1, 0)][: 2 - is_directed]
    with pytest.raises(ValueError, match="declares its direction"):
        links(path, 2, directed=not is_directed)


def test_a_matrix_whose_weights_differ_on_the_way_back_is_directed(tmp_path):
    scipy.io.mmwrite(tmp_path / "g.mtx", np.array([[0, 2], [3, 0]]))
    assert hears(tmp_path / "g.mtx", 2, "weight").tolist() == [[0, 2], [3, 0]]


def test_edges_go_both_ways_by_default(file):
    assert links(file("from,to,type\n0,1,friend"), 2) == [(0, 1), (1, 0)]


def test_a_member_that_no_edge_names_is_isolated(file):
    assert links(file("0,1\n1,3"), [*"0123"], directed=True) == [(0, 1), (1, 3)]
    assert links(file("0,1\n3,3"), directed=True) == [(0, 1)]
    with pytest.raises(ValueError, match="3 nodes for 4 seats"):
        links(file("0,1\n1,3"), renumber=True)


def test_numbers_that_are_only_labels_go_by_name_or_else_in_rising_order(file):
    path = file("186,236\n17,186\n236,4000")
    assert links(path, directed=True, renumber=True) == PATH
    assert links(path, ["4000", "236", 186, "17"], directed=True) == [(1, 0), (2, 1), (3, 2)]


@pytest.mark.parametrize(
    ("text", "cause", "options"),
    [
        ("0,1\n2,3\n0,1\n1,2\n", "may be a header", {"header": True}),
        ("0\t1\t2\n1\t0\t5\n2\t1\t5\n3\t2\t1\n", "may be a header", {"columns": [1, 0]}),
        ("0,1\n1,2\n2,3\n0,0\n", "may be a header", {"header": False}),
        ("0 1 2\n0 1 0.5\n1 2 0.5\n2 3 1.0\n", "may be a header", {"columns": [0, 1]}),
        ("4 3\n1 2\n2 3\n3 4\n", "may be a header", {"header": True}),
        ("name,friend\na,b\nb,c\nc,d\n", "may be a header", {"header": True}),
        ("u,v\nv,w\nw,x\n", "unlike any heading", {"header": False}),
        ("0,2,3\n1,0,1\n2,1,2\n", "number the rows", {"header": False, "columns": [1, 2]}),
        ("5,a,b\n5,b,c\n7,c,d\n", "number the rows", {"header": False, "columns": [1, 2]}),
        ("wave,a,b\n1,0,1\n1,1,2\n1,2,3\n", "which two", {"columns": ["a", "b"]}),
        ("u,v,from,to\n0,1,9,9\n1,2,9,9\n2,3,9,9\n", "which two", {"columns": ["u", "v"]}),
        ("from,to\nai,#rl\n#rl,ml\nml,py\n", "line 3 may be an edge", {"comments": False}),
    ],
)
def test_what_could_be_read_in_two_ways_is_refused_until_the_user_says(text, cause, options, file):
    with pytest.raises(ValueError, match=cause):
        links(file(text))
    assert links(file(text), directed=True, **options) == PATH


@pytest.mark.filterwarnings("error")
def test_a_list_that_starts_as_pandas_header_does_is_read_with_a_warning(file):
    path = file("0 1\n1 2\n2 3\n0 0\n")
    with pytest.warns(UserWarning, match="pandas writes it as a header"):
        assert links(path, directed=True) == PATH
    assert links(path, directed=True, header=False) == PATH
    assert links(path, directed=True, header=True) == PATH[1:]
    for plain in ("0 1\n0 1\n1 2\n2 3\n", "0 1 {}\n1 2 {}\n2 3 {}\n", "# a\n0 1\n1 2\n2 3\n"):
        assert links(file(plain), directed=True) == PATH


def test_a_random_table_from_pandas_is_read_rightly_or_refused(tmp_path):
    random, path, read = np.random.default_rng(0), tmp_path / "edges.csv", 0
    for trial in range(48):
        graph = nx.connected_watts_strogatz_graph(6, 2, 0.7, seed=trial)
        names = [range(6), range(1, 7), ["a", "#b", "c d", "NA", "e,f", "g"]][trial % 3]
        graph = nx.relabel_nodes(graph, dict(zip(random.permutation(6), names, strict=True)))
        headings = [None, ["x", "y"], ["From", "To"]][random.integers(3)]
        frame = pd.DataFrame(graph.edges, columns=headings).sample(frac=1, random_state=trial)
        header, index = random.random(2) < 0.6
        frame.to_csv(path, sep=random.choice([*",;\t"]).item(), header=header, index=index)
        try:
            found = hears(path, list(names))
        except ValueError:
            continue
        assert (found == nx.to_numpy_array(graph, names)).all(), path.read_text()
        read += 1
    assert read >= 20


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0,1\n1\n2,3", "line 2 has 1 columns, not 2"),
        ("from,to\n0,1\n\n,2\n2,3", "line 4 has ''"),
        ("0,x\n1,2\n2,3", "line 1 has 'x'"),
        ("0,1\nx,y\n2,3", "line 2 has 'x'"),
        ("0,1\n1,2.5\n2,3", "line 2 has '2.5'"),
        ("0,1\n#REF!,2\n2,3", "line 2 has '#REF!'"),
        ("0 1\n1 2 3\n", "line 2 has 3 columns"),
        ("from to\n1 0 1\n", "line 2 has 3 columns"),
        ("0 1 2 3\n1 0 2 3\n2 0 1 3\n3 0 1 2\n", "may list neighbours"),
        ("% bip unweighted\n1 1\n2 4\n", "bipartite"),
        ("Source,Target,Type\n0,1,Directed\n2,3,Undirected\n", "partly directed"),
        ("source,target\n", "lists no edges"),
        ("", "lists no edges"),
        ("0,1\n1,2", "3 nodes for 4 seats.*edge to itself"),
        ("0,1\n1,2\n2,3\n3,99999999999", "no member for node 99999999999"),
        ("0,1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_fault_is_named_with_its_line_or_node(text, message, file):
    with pytest.raises(ValueError, match=message):
        links(file(text))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.net", "*Vertices 2\n1 a\n2 b\n*Arcs\n1 2\n*Edges\n1 2\n", "one section"),
        ("g.net", "*Vertices 2\n1 a\n2 b\n*Arcslist\n1 2 1\n", "no lists"),
        ("g.graphml", "<graphml", "Cannot read the graph"),
        ("g.csv.gz", "0,1", "Cannot read the graph"),
    ],
)
def test_a_file_that_its_parser_cannot_read_is_refused(name, text, message, file):
    with pytest.raises(ValueError, match=message):
        links(file(text, name), 2)


def test_options_are_checked(file):
    with pytest.raises(TypeError, match="directed must be true or false"):
        links(file("0,1"), directed="false")
    with pytest.raises(ValueError, match="Did you mean 'columns'"):
        links(file("0,1"), colums=[0, 1])
    with pytest.raises(ValueError, match="which two"):
        links(file("a,b\n0,1"), columns=["a", "c"])
