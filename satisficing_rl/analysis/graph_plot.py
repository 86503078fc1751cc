"""A group drawn on its graph."""

from typing import Any

import networkx as nx
import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from numpy.typing import ArrayLike
from scipy.sparse import triu

from satisficing_rl import checks
from satisficing_rl.analysis import style
from satisficing_rl.exchanges.network import Network
from satisficing_rl.exchanges.topology import Topology
from satisficing_rl.groups.group import Group

MOST_MEMBERS = 2_000
"""A layout takes time quadratic in the group's size, so a larger group needs `positions`."""
MOST_EDGES = 1_000_000
MOST_LABELLED = 40


def plot_group(
    group: Any,
    values: str | ArrayLike = "e_g",
    *,
    label: str | None = None,
    positions: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw the members as the nodes of their graph, coloured by a value. NaN is drawn grey.

    An arrow points from a member to one that it hears. Two that hear each other have a plain line.

    Args:
        group: A `Group`. To draw an experiment's results, give its `graph` instead.
        values: The name of a number that the members have, such as `"aspiration"` or `"degree"`,
            or one number for each member, such as `history.returns.mean(axis=1)`. With a graph,
            they may be in a dict by node.
        label: The colour bar's label. By default, the values' name.
        positions: An (x, y) for each member, in order or as a dict by node. By default, a circle
            for a ring or a complete graph, and otherwise a spring layout.
        ax: Where to draw. By default, in a new figure.
    """
    label = label or (values if isinstance(values, str) else getattr(values, "name", None))
    network = _network(group, values)
    is_by_node = isinstance(values, dict) and not isinstance(group, Group)
    numbers = _numbers(group, [*values.values()] if is_by_node else values, network)  # type: ignore[union-attr]
    places = _layout(network) if positions is None else _given_places(positions, network)

    ax = style.given_or_new(ax)
    _draw_links(network, places, ax)
    size, colours = len(numbers), colormaps["viridis"].with_extremes(bad="#d1d5db")
    area = np.clip(9000 / size, 2, 300)
    look: dict[str, Any] = {"edgecolors": "white", "linewidths": area / 300, "plotnonfinite": True}
    nodes = ax.scatter(
        places[:, 0], places[:, 1], s=area, c=numbers, cmap=colours, zorder=3, **look
    )
    if size <= MOST_LABELLED:
        _label_nodes(network, places, nodes.to_rgba(np.ma.masked_invalid(numbers)), ax)
    bar = ax.figure.colorbar(nodes, ax=ax, shrink=0.8)
    bar.set_label(style.literal(str(label or "")), fontfamily=style.fonts())
    ax.set_aspect("equal", "datalim")
    ax.margins(0.08)
    ax.set_axis_off()
    return ax


def _network(group: Any, values: Any) -> Network:
    if isinstance(group, Group):
        topology, seats = group._roster.topology, group.seats
        if topology is None:
            raise ValueError(
                "Only a group with a sharing exchange, such as ShareRecord, has a graph"
            )
    elif isinstance(values, str):
        raise TypeError(f"Only a Group has values by name. Give {values!r} as one for each member")
    else:
        topology, seats = Topology(group), list(range(len(values)))
        if topology.is_random and "seed" not in topology.as_given():
            raise ValueError("A generator without a seed gives another graph in each run")
        topology.lay_out(len(seats), 0, [*values] if isinstance(values, dict) else None)
    edges = topology.degrees(max(seats) + 1).sum() // 2
    checks.whole_number("The number of edges to draw", edges, 0, MOST_EDGES)
    return topology.between(seats)


def _numbers(group: Any, values: Any, network: Network) -> np.ndarray:
    if isinstance(values, str):
        name = checks.one_of("value", values, [*group._roster.number_names(), "degree"])
        values = network.hears.sum(axis=1) if name == "degree" else group._roster.readings(name)
    numbers = np.asarray(values, float)
    if numbers.shape != (len(network.nodes),):
        raise ValueError(
            f"values must hold one number for each of the {len(network.nodes)} members, but its "
            f"shape is {numbers.shape}. Choose one episode, or take a mean over them"
        )
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _layout(network: Network) -> np.ndarray:
    size = len(network.nodes)
    if network.source in ("ring", "complete"):
        return np.array([*nx.circular_layout(range(size)).values()])
    if size > MOST_MEMBERS:
        raise ValueError(f"A group of more than {MOST_MEMBERS:,} members needs positions=")
    graph = nx.from_scipy_sparse_array(network.hears)
    # Kamada and Kawai's layout untangles rings and lattices, but is slow and needs every distance.
    if size <= 300 and nx.is_connected(graph):
        return np.array([*nx.kamada_kawai_layout(graph).values()])
    return np.array([*nx.spring_layout(graph, seed=0).values()])


def _given_places(positions: Any, network: Network) -> np.ndarray:
    if isinstance(positions, dict):
        for node in (node for node in network.nodes if node not in positions):
            raise ValueError(f"positions has no place for node {node!r}")
        positions = [positions[node] for node in network.nodes]
    places = np.asarray(positions, float)
    if places.shape != (len(network.nodes), 2):
        raise ValueError(f"positions must hold an (x, y) for each of {len(network.nodes)} members")
    return places


def _draw_links(network: Network, places: np.ndarray, ax: Axes) -> None:
    hears = network.hears
    ends = places[np.column_stack(triu(hears + hears.T).nonzero())]
    width = np.clip(12 / np.sqrt(len(ends) + 1), 0.2, 1.2)
    ax.add_collection(LineCollection(list(ends), colors="#9ca3af", linewidths=width))
    tails, heads = (places[each] for each in (hears > hears.T).nonzero())
    if len(tails):  # The arrow stops short, or the node would hide it.
        look: dict[str, Any] = {"angles": "xy", "scale_units": "xy", "scale": 1, "headwidth": 6}
        ax.quiver(*tails.T, *(0.7 * (heads - tails)).T, color="#9ca3af", width=width / 300, **look)


def _label_nodes(network: Network, places: np.ndarray, fills: np.ndarray, ax: Axes) -> None:
    look: dict[str, Any] = {"fontsize": 8, "ha": "center", "fontfamily": style.fonts()}
    inside = max(len(str(node)) for node in network.nodes) <= 2
    look |= {"xytext": (0, 0 if inside else 13), "textcoords": "offset points"}
    for node, place, fill in zip(network.nodes, places, fills, strict=True):
        ink = "white" if inside and fill[1] < 0.65 else "black"
        ax.annotate(style.literal(str(node)), place, color=ink, va="center", **look)
