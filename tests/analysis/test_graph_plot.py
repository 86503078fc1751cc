import gymnasium as gym
import networkx as nx
import numpy as np
import pytest
from matplotlib.figure import Figure

import satisficing_rl as srl

ENV = gym.make("SuboptimaWorld-v0")


def group_on(graph, size):
    members = [srl.GRC(ENV, aspiration=seed, seed=seed) for seed in range(size)]
    return srl.Group(members, graph and srl.ShareRecord(graph=graph))


def drawn(*arguments, **options):
    ax = srl.plot_group(*arguments, ax=Figure().subplots(), **options)
    ax.figure.draw_without_rendering()
    lines, *arrows, nodes = ax.collections
    return lines, arrows, nodes, [text.get_text() for text in ax.texts]


def test_the_members_present_are_drawn_with_their_values_and_links():
    group = group_on(nx.path_graph(4), 4)
    group.remove(1)
    places = {node: (node, node**2) for node in range(4)}
    lines, arrows, nodes, labels = drawn(group, "aspiration", positions=places)
    assert nodes.get_array().tolist() == [0, 2, 3]
    assert [segment.tolist() for segment in lines.get_segments()] == [[[2, 4], [3, 9]]]
    assert (arrows, labels) == ([], ["0", "2", "3"])


def test_an_arrow_points_to_the_member_that_is_heard():
    graph = nx.DiGraph([("$a", "b"), ("b", "c"), ("c", "b")])
    _, (arrows,), nodes, _ = drawn(graph, [1, np.nan, 3], positions=[(0, 0), (1, 0), (1, 1)])
    assert (arrows.X.tolist(), arrows.U.tolist()) == ([0], [0.7])
    assert len(nodes.get_offsets()) == 3


def test_values_in_a_dict_go_to_the_nodes_of_their_names():
    _, _, nodes, labels = drawn(nx.path_graph("abc"), {"c": 3, "a": 1, "b": 2})
    assert (labels, nodes.get_array().tolist()) == (["c", "a", "b"], [3, 1, 2])


@pytest.mark.parametrize(
    ("graph", "degrees"), [("complete", [3] * 4), ("ring", [2] * 4), ("star", [3, 1, 1, 1])]
)
def test_the_named_shapes(graph, degrees):
    assert drawn(group_on(graph, 4), "degree")[2].get_array().tolist() == degrees


@pytest.mark.parametrize(
    ("subject", "values", "message"),
    [
        (group_on("ring", 3), "eg", "Did you mean 'e_g'"),
        (group_on("ring", 3), np.zeros((3, 10)), "Choose one episode"),
        (group_on(None, 3), "e_g", "sharing exchange"),
        ({"generator": "scale-free"}, range(9), "without a seed"),
        ("star", range(3000), "needs positions"),
    ],
)
def test_what_cannot_be_drawn_is_explained(subject, values, message):
    with pytest.raises(ValueError, match=message):
        srl.plot_group(subject, values)
