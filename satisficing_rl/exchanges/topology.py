"""Who hears whom: what `graph=` may be, and that graph laid out on a group's seats."""

import inspect
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np

from satisficing_rl import checks
from satisficing_rl.engine.streams import next_words
from satisficing_rl.exchanges.links import NETWORK, Links
from satisficing_rl.exchanges.network import Network, identity

MAX_EDGES = 50_000_000
"""The most edges that a generator draws. networkx needs about 200 bytes for each."""


def small_world(size: int, seed: int, *, k: int = 4, p: float = 0.1) -> Any:
    """Watts and Strogatz: a ring with k neighbours each, whose edges move with probability p."""
    if checks.whole_number(f"k, for {size} members,", k, 2, size) % 2:
        raise ValueError(f"k must be even, since half the neighbours are on each side, not {k}")
    return _networkx(size * k / 2).watts_strogatz_graph(size, k, checks.number("p", p, 0, 1), seed)


def scale_free(size: int, seed: int, *, m: int = 2) -> Any:
    """Barabási and Albert: each node joins m earlier ones, and prefers those of high degree."""
    checks.whole_number(f"m, for {size} members,", m, 1, size - 1)
    return _networkx(size * m).barabasi_albert_graph(size, m, seed)


def random(size: int, seed: int, *, p: float | None = None, degree: float | None = None) -> Any:
    """Erdős and Rényi: each pair is joined with probability p, or so as to give a mean degree."""
    if (p is None) == (degree is None):
        raise ValueError("The generator 'random' needs either p or degree")
    if p is None:
        p = checks.number(f"degree, for {size} members,", degree, 0, size - 1) / max(size - 1, 1)
    edges = checks.number("p", p, 0, 1) * math.comb(size, 2)
    return _networkx(edges).fast_gnp_random_graph(size, p, seed)


def lattice(size: int, seed: int, *, columns: int | None = None, periodic: bool = False) -> Any:
    """A grid that is filled row by row, and by default is as near to a square as it can be."""
    if columns is None:
        columns = size // max(n for n in range(1, math.isqrt(size) + 1) if size % n == 0)
    if size % checks.whole_number("columns", columns, 1):
        raise ValueError(f"{size} members do not fill a lattice of {columns} columns")
    if not isinstance(periodic, bool):
        raise TypeError(f"periodic must be true or false, not {periodic!r}")
    return _networkx(2 * size).grid_2d_graph(size // columns, columns, periodic)


GENERATORS: dict[str, Callable[..., Any]] = {
    "small-world": small_world,
    "scale-free": scale_free,
    "random": random,
    "lattice": lattice,
}
"""The graphs that can be named with their arguments. A file can name no other code."""
SHAPES = ("complete", "ring", "star")
"""The graphs that fit a group of any size, and close up when a member leaves."""


def _networkx(edges: float) -> Any:
    """networkx, which is slow to import, if it can draw so many edges."""
    if edges > MAX_EDGES:
        raise ValueError(f"The graph would have {edges:,.0f} edges, and the most is {MAX_EDGES:,}")
    return import_module("networkx")


class Topology:
    """A sharing exchange's graph.

    Attributes:
        given: One of `SHAPES`, a generator's table, or a network.
        network: The graph with a node for each seat, once it is laid out. A shape needs none.
        present: The roster's `state` and `seats`, and the names of those who are in them.
    """

    network: Network | None = None
    present: Any = None

    def __init__(self, graph: Any, newcomers: int = 0, weight: str | None = None) -> None:
        self.weight, self.newcomers = weight or None, checks.whole_number("newcomers", newcomers)
        self.given = _weighed(as_graph(graph), self.weight)

    @property
    def is_random(self) -> bool:
        """Whether `lay_out` uses its seed, so that each run of an experiment needs its own."""
        return isinstance(self.given, dict)

    def lay_out(self, seats: int, seed: int, names: Sequence[Any] | None) -> None:
        """Give each seat a node. `names` are the founders', if they have any."""
        everyone, before = range(seats + self.newcomers), self.network
        called = dict(enumerate(names or map("agent_{}".format, everyone)))
        network = _seated(before or self.given, everyone, called, seed)
        if before and [*before.nodes] != network.nodes:
            raise ValueError("This exchange's graph is laid out for another group: make another")
        self.network = network

    def rewire(self, graph: Any) -> None:
        """Take another graph, with a node for each seat or for each member who is present."""
        given = _weighed(as_graph(graph), self.weight)
        if self.present:
            state, taken, called = self.present
            names = dict(zip(taken["seat"].tolist(), called, strict=True))
            had = self.network.nodes if self.network else ()
            seats: Any = range(len(had) or max(names) + 1 + self.newcomers)
            if isinstance(given, Network):
                seats = [*names] if len(given.nodes) == len(names) else seats
                if had and {identity(had[seat]) for seat in seats} == {*map(identity, given.nodes)}:
                    names = {seat: had[seat] for seat in seats}  # All keep their nodes.
            seed = next_words(state["stream"]).item() if isinstance(given, dict) else 0
            self.network = _seated(given, seats, names, seed)
        self.given = given

    def place(self, seat: int, name: Any) -> None:
        """Give a newcomer the node of its name, unless the nodes are nobody's names."""
        if (network := self.network) and name is not None and "rows" not in network.kind:
            self.check_seat(seat)
            if {*map(identity, network.nodes)} & {*map(identity, [name, *self.present[-1]])}:
                names = dict(enumerate([*network.nodes[:seat], name]))
                self.network = network.seated(range(len(network.nodes)), names)

    def check_seat(self, seat: int) -> None:
        if self.network is not None and seat >= (nodes := len(self.network.nodes)):
            raise ValueError(
                f"graph has rows for {nodes} members, so it has no node for seat {nodes}. To keep "
                "nodes for members who join later, give a larger graph and pass newcomers="
            )

    def as_given(self) -> Any:
        """A name, a generator's table or a networkx graph. None of them can be edited."""
        import networkx as nx
        from scipy.sparse import find

        if not isinstance(network := self.network or self.given, Network):
            return _Fixed(network) if isinstance(network, dict) else network
        graph, nodes = nx.DiGraph() if network.is_directed else nx.Graph(), network.nodes
        graph.edge_attr_dict_factory = _Fixed
        graph.add_nodes_from(node for node in nodes if node is not None)
        for u, v, weight in zip(*(each.tolist() for each in find(network.hears)), strict=True):
            if not graph.has_edge(nodes[u], nodes[v]):
                graph.add_edge(nodes[u], nodes[v], **{self.weight: weight} if self.weight else {})
        return nx.freeze(graph)

    def between(self, seats: Sequence[int]) -> Network:
        """The graph between the members in these seats, with its nodes in their order."""
        if (network := self.network) is not None:
            nodes, hears = [network.nodes[at] for at in seats], network.hears[seats][:, seats]
            return Network(nodes, np.column_stack(hears.nonzero()), network.source, network.kind)
        each = np.arange(len(seats))
        if self.given == "complete":
            ends = np.triu_indices(len(seats))
        else:
            ends = each, np.roll(each, 1) if self.given == "ring" else 0 * each
        return Network(seats, np.column_stack(ends), str(self.given), "rows", False)

    def degrees(self, seats: int) -> np.ndarray:
        """How many others each member hears when all these seats are filled."""
        if self.given == "complete":
            return np.full(seats, seats - 1)
        return self.between([*range(seats)]).hears.sum(axis=1)

    def links(self, size: int) -> Links:
        """What `open_links` and `find_speakers` need, for at most so many members."""
        starts, sources, strengths = np.zeros(1, np.int64), np.zeros(0, np.int32), np.zeros(0)
        if self.network is not None:
            hears = self.network.hears
            starts, sources = hears.indptr.astype(np.int64), hears.indices.astype(np.int32)
            strengths = hears.data if self.weight else strengths
        room = np.empty(len(starts) - 1, np.int32), np.empty(size, bool), np.empty(size, np.int64)
        shape = SHAPES.index(self.given) if self.given in SHAPES else NETWORK
        return Links(shape, starts, sources, strengths, *room, np.ones(size))

    def saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What a saved group holds: JSON, and the arrays that are too large for it."""
        if (network := self.network) is None:
            return {"graph": self.given, "newcomers": self.newcomers}, {}
        nodes = [node.item() if isinstance(node, np.generic) else node for node in network.nodes]
        nodes = [node if isinstance(node, int | str | None) else str(node) for node in nodes]
        layout = [nodes, network.source, network.kind, network.directed, self.weight]
        arrays = {"links": network.links, "weights": network.attributes.get(self.weight, [])}
        return {"network": layout, "newcomers": self.newcomers}, arrays

    @classmethod
    def restored(cls, saved: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        if "network" not in saved:
            return cls(checks.one_of("graph", saved["graph"], SHAPES), saved["newcomers"])
        nodes, source, kind, directed, weight = saved["network"]
        weights = {weight: arrays.get("weights")}
        network = Network(nodes, arrays["links"], source, kind, directed, weights)
        topology = cls(network, saved["newcomers"], weight)
        topology.network = topology.given
        topology.links(0)  # Refuses a link to a node that is not there.
        return topology

    def __repr__(self) -> str:
        return repr(self.network or self.given) + f", weight={self.weight!r}" * bool(self.weight)


class _Fixed(dict[Any, Any]):
    """A dict that is filled once. A copy of it is an ordinary one."""

    def __setitem__(self, *_: Any) -> None:
        raise TypeError("This graph cannot be edited. Edit a copy, and assign it to exchange.graph")

    def update(self, *items: Any, **more: Any) -> None:
        return self.__setitem__() if self else super().update(*items, **more)

    def __reduce__(self) -> Any:
        return dict, ([*self.items()],)


def _weighed(graph: Any, weight: str | None) -> Any:
    """The graph with just this attribute, which has to be fit for a weight."""
    if not isinstance(graph, Network):
        if weight is not None:
            raise ValueError(f"weight={weight!r} names nothing, since {graph} has no weights")
        return graph
    if weight is None or not len(graph.links):
        if graph.kind == "spare rows" and np.any(graph.attributes.get("weight", 1) != 1):
            raise ValueError('graph must be a square matrix of 0 and 1, unless weight="weight"')
        return replace(graph, attributes={}, weight=weight)
    weights = graph.attributes[checks.one_of(f"weight of {graph.source}", weight, graph.attributes)]
    graph = replace(graph, attributes={weight: weights}, weight=weight)
    one_way = replace(graph, directed=None).hears
    differing = np.column_stack(((graph.hears - one_way) * one_way).nonzero())
    for ends in [*graph.links[~np.isfinite(weights) | (weights < 0)], *differing][:1]:
        raise ValueError(
            f"The {weight} of the edge {[graph.nodes[end] for end in ends]} in {graph.source} must "
            "be a number from 0 up, and the same both ways unless the graph is directed"
        )
    return graph


def _seated(graph: Any, seats: Sequence[int], names: Mapping[int, Any], seed: int) -> Any:
    if isinstance(graph, dict):  # A `seed` in a generator's table fixes the graph for all runs.
        arguments: Any = graph | {"seed": int(graph.get("seed", seed))}
        drawn = GENERATORS[name := arguments.pop("generator")](len(seats), **arguments)
        graph = Network(range(len(seats)), Network.from_networkx(drawn).links, name, "rows", False)
    return graph.seated(seats, names) if isinstance(graph, Network) else None


def as_graph(graph: Any, folder: Path = Path()) -> str | dict[str, Any] | Network:
    """One of `SHAPES`, a generator that is yet to be drawn, or a network."""
    if isinstance(graph, os.PathLike) or (isinstance(graph, str) and Path(graph).suffix):
        graph = {"path": graph}
    if isinstance(graph, str):
        name = checks.one_of("graph", graph, [*SHAPES, *GENERATORS])
        return name if name in SHAPES else {"generator": name}
    if isinstance(graph, Network):
        return graph
    if hasattr(graph, "is_directed"):
        return Network.from_networkx(graph)
    if hasattr(graph, "tocoo") or not isinstance(graph, Mapping):  # A dok_array is a dict.
        return Network.from_matrix(graph.to_pandas() if hasattr(graph, "to_pandas") else graph)
    if "generator" in graph:
        name = checks.one_of("generator", graph["generator"], GENERATORS)
        _, *valid = inspect.signature(GENERATORS[name]).parameters
        checks.some_of(f"argument of {name}", graph.keys() - {"generator"}, valid)
        checks.whole_number("seed", graph.get("seed", 0))
        return dict(graph)
    if "path" not in graph:
        raise ValueError(f"A graph's table needs a generator or a path, but has only {list(graph)}")
    from satisficing_rl.exchanges.edge_list import read_graph

    flags = {key: value for key, value in graph.items() if key not in ("path", "columns")}
    checks.some_of("option", flags, ["columns", "comments", "directed", "header", "renumber"])
    for key in (key for key, value in flags.items() if not isinstance(value, bool)):
        raise TypeError(f"{key} must be true or false, not {flags[key]!r}")
    return read_graph(**{**graph, "path": folder / Path(graph["path"]).expanduser()})
