"""A graph held sparse, and how its nodes are matched with a group's members."""

import hashlib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal, Self
from unicodedata import normalize

import numpy as np

NUMBER = re.compile(r"[+-]?\d+(\.\d*)?([eE][+-]\d+)?")  # NumPy and R write 1e+05.

Nodes = Literal["rows", "spare rows", "labels", "ends"]
"""What a graph's nodes are: a matrix's rows, which have no names; the same, where any extra rows
are for newcomers; labels; or only the labels at the ends of edges, which omit isolated members."""


def identity(name: Any) -> int | str:
    """What makes two names the same one: 3, 3.0 and "3" are all the node 3."""
    if type(name) is int:  # The usual case, and much the quickest.
        return name
    if (text := normalize("NFC", str(name))).removeprefix("-").isdecimal():
        return int(text)
    return int(float(text)) if NUMBER.fullmatch(text) and float(text).is_integer() else text


@dataclass(frozen=True, eq=False, repr=False)
class Network:
    """Who hears whom. Once it is `seated`, it has each seat's node in turn, or else None.

    Attributes:
        links: A row for each edge: the numbers of a listener, and of a speaker that it hears.
        directed: If False, each edge also goes back. None, if its `source` does not say.
        attributes: By name, a number for each edge. Any that counts is its `weight`.
    """

    nodes: Sequence[Any]
    links: np.ndarray
    source: str
    kind: Nodes
    directed: bool | None = None
    attributes: Mapping[Any, Any] = field(default_factory=dict)
    weight: str | None = None

    @classmethod
    def from_networkx(cls, graph: Any) -> Self:
        numbers, attributes = {node: number for number, node in enumerate(graph)}, {}
        links = np.fromiter(((numbers[u], numbers[v]) for u, v in graph.edges()), (np.int64, 2))
        for key in {key: None for _, _, data in graph.edges(data=True) for key in data}:
            values = [x if isinstance(x, Real) else np.nan for _, _, x in graph.edges(data=key)]
            attributes[str(key)] = np.array(values, float)
        return cls([*graph], links, "graph", "labels", graph.is_directed(), attributes)

    @classmethod
    def from_matrix(cls, matrix: Any) -> Self:
        """A sparse or dense matrix, or a pandas DataFrame, whose labels are its nodes."""
        from scipy.sparse import find, issparse

        shape = matrix.shape if hasattr(matrix, "shape") else np.array(matrix, object).shape
        if len(shape) != 2 or shape[0] != shape[1]:
            raise ValueError(f"graph is no graph or square matrix, since its shape is {shape}")
        nodes: Any = range(shape[0])
        kind: Nodes = "rows" if issparse(matrix) else "spare rows"
        if hasattr(matrix, "columns"):
            nodes, kind, matrix = [*matrix.index], "labels", matrix.rename(columns=identity)
            for node in (node for node in nodes if identity(node) not in matrix):
                raise ValueError(f"graph has a row {node!r}, but no column of that name")
            matrix = matrix[[*map(identity, nodes)]]
        *ends, entries = find(matrix.astype(float) if issparse(matrix) else np.array(matrix, float))
        for at in np.flatnonzero(~(entries > 0))[:1]:
            raise ValueError(f"graph{[nodes[end[at]] for end in ends]} is {entries[at]}: no link")
        return cls(nodes, np.column_stack(ends), "graph", kind, None, {"weight": entries})

    @cached_property
    def hears(self) -> Any:
        """Row i marks the others that node i hears, or weighs them and itself. Repeats add up."""
        from scipy.sparse import csr_array

        weights = self.attributes.get(self.weight, np.not_equal(*self.links.T))
        hears = csr_array((weights, tuple(self.links.T)), (len(self.nodes), len(self.nodes)))
        hears.eliminate_zeros()
        return hears.maximum(hears.T) if self.directed is False else hears

    @property
    def is_directed(self) -> bool:
        return self.directed or (self.hears != self.hears.T).nnz > 0

    def seated(self, seats: Sequence[int], names: Mapping[int, Any]) -> Self:
        """Members take the nodes of their `names`, which are by seat, and the rest go in order."""
        if self.kind == "spare rows" and len(self.nodes) > len(seats):
            seats = range(len(self.nodes))
        counted = [] if (are_rows := "rows" in self.kind) else self._counted(len(seats))
        order = counted or list(self.nodes)
        if not any(isinstance(node, str) and node.startswith("agent_") for node in order):
            names = {seat: name for seat, name in names.items() if name != f"agent_{seat}"}
        are_words = all(isinstance(identity(name), str) for name in names.values())
        # Rows name nobody, and nodes that only count the members do not name them in words.
        named = {} if are_rows or (counted and are_words) else names
        known = {identity(node): node for node in order} | {node: node for node in order}
        taken = {seat: known.get(name, known.get(identity(name))) for seat, name in named.items()}
        claimed = {*taken.values()}
        rest = [node for node in order if node not in claimed]
        if problems := [
            *(f"no node named {names[seat]!r}" for seat, node in taken.items() if node is None),
            *[f"{len(order)} nodes for {len(seats)} seats"] * (len(order) != len(seats)),
            *(f"no member for node {node!r}" for node in rest[len(seats) - len(taken) :]),
        ] or ["a name that is used twice"] * (len(taken) + len({*rest}) != len(order)):
            advice = "Count any spare nodes in newcomers=, and name members after their nodes"
            advice += ". A lone member needs an edge to itself" * (self.kind == "ends")
            raise ValueError(f"{self.source} has {', and '.join(problems[:2])}. {advice}")
        taken |= zip([seat for seat in seats if seat not in taken], rest, strict=True)
        seat_of = {node: seat for seat, node in taken.items()}
        moved = np.array([seat_of[node] for node in self.nodes], np.int64)
        if are_rows and not are_words:  # Lest row 3 be taken later for the member named 3.
            taken = {seat: names.get(seat, f"agent_{seat}") for seat in seats}
        return replace(self, nodes=[*map(taken.get, range(seats[-1] + 1))], links=moved[self.links])

    def _counted(self, size: int) -> list[Any]:
        """The nodes in rising order, if they count so many members from 0 or from 1."""
        numbers = {identity(node): node for node in self.nodes}
        wanted = range(size) if 0 in numbers else range(1, size + 1)
        needed = {wanted[0], wanted[-1]} if self.kind == "ends" else {*wanted}
        fits = needed <= numbers.keys() <= {*wanted} and len(numbers) == len(self.nodes)
        return [numbers.get(number, number) for number in wanted] if fits else []

    def __repr__(self) -> str:
        edges = self.hears.nnz if (directed := self.is_directed) else self.hears.nnz // 2
        size = f"{len(self.nodes)} nodes, {edges} {'directed ' * directed}edges"
        # The digest tells graphs apart, in a sweep's labels and in an experiment's fingerprint.
        numbers = np.concatenate([*self.hears.nonzero(), *self.attributes.values()], dtype="<f8")
        content = repr([*self.nodes, *self.attributes]).encode() + numbers.tobytes()
        return f"<{self.source}: {size}, #{hashlib.sha256(content).hexdigest()[:10]}>"
