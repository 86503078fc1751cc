"""Who hears whom: what `graph=` may be, and that graph laid out on a group's seats."""

import inspect
import math
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from satisficing_rl import checks
from satisficing_rl.exchanges.edge_list import read_edge_list
from satisficing_rl.exchanges.links import COMPLETE, NETWORK, RING, Links
from satisficing_rl.exchanges.network import Network

MAX_EDGES = 50_000_000
"""The most edges that a generator draws. networkx needs about 200 bytes for each."""


def small_world(size: int, seed: int, *, k: int = 4, p: float = 0.1) -> Any:
    """Watts and Strogatz: a ring with k neighbours each, whose edges move with probability p."""
    import networkx as nx

    if checks.whole_number(f"k, for {size} members,", k, 2, size) % 2:
        raise ValueError(f"k must be even, since half the neighbours are on each side, not {k}")
    _check_edges(size * k / 2)
    return nx.watts_strogatz_graph(size, k, checks.number("p", p, 0, 1), seed)


def scale_free(size: int, seed: int, *, m: int = 2) -> Any:
    """Barabási and Albert: each node joins m earlier ones, and prefers those of high degree."""
    import networkx as nx

    _check_edges(size * checks.whole_number(f"m, for {size} members,", m, 1, size - 1))
    return nx.barabasi_albert_graph(size, m, seed)


def random(size: int, seed: int, *, p: float | None = None, degree: float | None = None) -> Any:
    """Erdős and Rényi: each pair is joined with probability p, or so as to give a mean degree."""
    import networkx as nx

    if (p is None) == (degree is None):
        raise ValueError("The generator 'random' needs either p or degree")
    if p is None:
        p = checks.number(f"degree, for {size} members,", degree, 0, size - 1) / max(size - 1, 1)
    _check_edges(checks.number("p", p, 0, 1) * math.comb(size, 2))
    return nx.fast_gnp_random_graph(size, p, seed)


def lattice(size: int, seed: int, *, columns: int | None = None, periodic: bool = False) -> Any:
    """A grid that is filled row by row, and by default is as near to a square as it can be."""
    import networkx as nx

    if columns is None:
        columns = size // max(n for n in range(1, math.isqrt(size) + 1) if size % n == 0)
    if size % checks.whole_number("columns", columns, 1):
        raise ValueError(f"{size} members do not fill a lattice of {columns} columns")
    if not isinstance(periodic, bool):
        raise TypeError(f"periodic must be true or false, not {periodic!r}")
    return nx.convert_node_labels_to_integers(nx.grid_2d_graph(size // columns, columns, periodic))


GENERATORS: dict[str, Callable[..., Any]] = {
    "small-world": small_world,
    "scale-free": scale_free,
    "random": random,
    "lattice": lattice,
}
"""The graphs that can be named with their arguments. A file can name no other code."""


class Generator:
    """One of `GENERATORS` with its arguments. A `seed` among them fixes the graph for all runs."""

    def __init__(self, table: Mapping[str, Any]) -> None:
        self.table, self._arguments = dict(table), dict(table)
        self._name = checks.one_of("generator", self._arguments.pop("generator"), GENERATORS)
        _, *valid = inspect.signature(GENERATORS[self._name]).parameters
        checks.some_of(f"argument of {self._name}", self._arguments, valid)
        checks.whole_number("seed", self._arguments.get("seed", 0))

    def draw(self, size: int, seed: int) -> Network:
        arguments = dict(self._arguments)
        graph = GENERATORS[self._name](size, int(arguments.pop("seed", seed)), **arguments)
        return Network.from_networkx(graph, str(self), "rows")

    def __repr__(self) -> str:
        return f"{self._name}({', '.join(f'{k}={v}' for k, v in self._arguments.items())})"


def _check_edges(count: float) -> None:
    if count > MAX_EDGES:
        raise ValueError(f"The graph would have {count:,.0f} edges, and the most is {MAX_EDGES:,}")


SHAPES = ("complete", "ring", "star")
"""The graphs that fit a group of any size, and close up when a member leaves."""


class Topology:
    """A sharing exchange's graph.

    Attributes:
        network: The graph with a node for each seat, once it is laid out. A shape needs none.
    """

    def __init__(self, graph: Any, newcomers: int = 0) -> None:
        self.given, self.newcomers = as_graph(graph), checks.whole_number("newcomers", newcomers)
        self.shape = SHAPES.index(self.given) if self.given in SHAPES else NETWORK
        self.network: Network | None = None

    @property
    def is_random(self) -> bool:
        """Whether `lay_out` uses its seed, so that each run of an experiment needs its own."""
        return isinstance(self.given, Generator)

    def lay_out(self, seats: int, seed: int, names: Sequence[Any] | None) -> None:
        """Give each seat a node. `names` are those that the user gave to the founders."""
        seats += self.newcomers
        if self.network is not None:
            if self.network.seated(seats, names).hears is not self.network.hears:
                raise ValueError(
                    "This exchange's graph is laid out for another group: make another"
                )
        elif isinstance(self.given, Generator):
            self.network = self.given.draw(seats, seed)
        elif isinstance(self.given, Network):
            self.network = self.given.seated(seats, names)

    def place(self, seat: int, name: Any) -> None:
        """Make this seat ready for a newcomer, to whom the user gave this name or None."""
        if self.network is not None and self.network.by_name and name is not None:
            self.network = self.network.with_newcomer(seat, name)

    def check_seat(self, seat: int) -> None:
        if self.network is not None and seat >= (nodes := len(self.network.nodes)):
            raise ValueError(
                f"graph has rows for {nodes} members, so it has no node for seat {nodes}. To keep "
                "nodes for members who join later, give a larger graph and pass newcomers="
            )

    def as_given(self) -> Any:
        """A name, a generator's table or a networkx graph."""
        graph = self.network or self.given
        if isinstance(graph, Network):
            return graph.to_networkx()
        return dict(graph.table) if isinstance(graph, Generator) else graph

    def between(self, seats: Sequence[int]) -> Network:
        """The graph between the members in these seats, with its nodes in their order."""
        if (network := self.network) is not None:
            hears = network.hears[np.asarray(seats)][:, np.asarray(seats)]
            return replace(network, nodes=[network.nodes[at] for at in seats], hears=hears)
        each = np.arange(len(seats))
        if self.shape == COMPLETE:
            ends = np.triu_indices(len(seats))
        else:
            ends = each, np.roll(each, 1) if self.shape == RING else 0 * each
        return Network.from_links(seats, np.column_stack(ends), str(self.given), "rows", False)

    def degrees(self, seats: int) -> np.ndarray:
        """How many others each member hears when all these seats are filled."""
        if self.shape == COMPLETE:
            return np.full(seats, seats - 1)
        return self.between(range(seats)).degrees

    def links(self, size: int) -> Links:
        """What `open_links` and `find_speakers` need, for at most so many members."""
        starts, sources = np.zeros(1, np.int64), np.zeros(0, np.int32)
        if self.network is not None:
            starts = np.asarray(self.network.hears.indptr, np.int64)
            sources = np.asarray(self.network.hears.indices, np.int32)
        positions, arrives = np.empty(len(starts) - 1, np.int32), np.empty(size, bool)
        return Links(self.shape, starts, sources, positions, arrives, np.empty(size, np.int64))

    def saved(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        """What a saved group holds: JSON, and the arrays that are too large for it."""
        if (network := self.network) is None:
            return {"graph": self.as_given(), "newcomers": self.newcomers}, {}
        nodes = [node.item() if isinstance(node, np.generic) else node for node in network.nodes]
        nodes = [node if isinstance(node, int | str) else str(node) for node in nodes]
        layout = [nodes, network.source, network.kind, network.by_name]
        return {"network": layout, "newcomers": self.newcomers}, {"links": network.links}

    @classmethod
    def restored(cls, saved: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> Self:
        if "network" not in saved:
            return cls(checks.one_of("graph", saved["graph"], SHAPES), saved["newcomers"])
        nodes, source, kind, by_name = saved["network"]
        network = replace(Network.from_links(nodes, arrays["links"], source, kind), by_name=by_name)
        topology = cls(network, saved["newcomers"])
        topology.network = network
        return topology

    def __repr__(self) -> str:
        return repr(self.network or self.given)


def as_graph(graph: Any, folder: Path = Path()) -> str | Generator | Network:
    """One of `SHAPES`, a generator that is yet to be drawn, or a network."""
    if isinstance(graph, os.PathLike) or (isinstance(graph, str) and Path(graph).suffix):
        graph = {"path": graph}
    if isinstance(graph, str):
        name = checks.one_of("graph", graph, [*SHAPES, *GENERATORS])
        return name if name in SHAPES else Generator({"generator": name})
    if isinstance(graph, Generator | Network):
        return graph
    if isinstance(graph, Mapping) and not hasattr(graph, "tocoo"):  # A dok_array is a dict.
        return _from_table(graph, folder)
    if hasattr(graph, "is_directed"):
        return Network.from_networkx(graph)
    return Network.from_sparse(graph) if hasattr(graph, "tocoo") else Network.from_dense(graph)


def _from_table(table: Mapping[str, Any], folder: Path) -> Generator | Network:
    if "generator" in table:
        return Generator(table)
    if "path" not in table:
        raise ValueError(f"A graph's table needs a generator or a path, but has only {list(table)}")
    checks.some_of("option of an edge list", table, ["path", "directed", "renumber"])
    options = dict(table)
    return read_edge_list(folder / Path(options.pop("path")).expanduser(), **options)
