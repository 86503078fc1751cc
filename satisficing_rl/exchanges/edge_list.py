"""Reading a graph from a file. A table of edges that could be read in two ways is refused."""

import gzip
import io
import re
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd
from scipy.io import mmread

from satisficing_rl.exchanges.network import NUMBER, Network, identity

HEADINGS = "source target, from to, src dst, node1 node2, ego alter, listener speaker, u v"
_COMMENT = re.compile(r"^[ \t]*(?:#(?!N/A|[A-Z/0]+[!?])|%).*|[ \t]#[ \t].*", re.M)  # Not #REF!
_NOT_CELLS = re.compile(r"\Asep=.$|\{.*\}[ \t]*$", re.M)  # Excel's note, and networkx's attributes
_ATTRIBUTE = re.compile(r"[{ ]'([^']+)': (?:np\.\w+\()?([^,)}]*)")
_DECLARED = re.compile(r"^(?:% *(?=a?sym\b|bip\b)|# *(?=(?:Und|D)irected graph))(\w+)", re.M)
_DIRECTED = {"directed": True, "asym": True, "undirected": False, "sym": False}
_ASK = 'Name the ends, as in columns = ["a", "b"], or add header = false if there is no header'
_MAY_BE_PANDAS = (
    "The graph's first line, 0 1, is read as an edge, but pandas writes it as a header. "
    "Add header = false or header = true to say which it is"
)


def read_graph(path: Path, directed: Any = None, renumber: bool = False, **layout: Any) -> Network:
    """`renumber` says that gaps in the nodes' numbers are not isolated members."""
    opened, name = gzip.open if path.suffix == ".gz" else open, path.name.removesuffix(".gz")
    try:
        with opened(path, "rt", encoding="utf-8-sig") as file:
            network = _parse(file.read(), Path(name).suffix.lower(), layout)
    except UnicodeDecodeError:
        raise ValueError(f"{path} is not UTF-8 text. Save it as CSV UTF-8") from None
    except Exception as error:  # Each parser has errors of its own.
        raise ValueError(f"Cannot read the graph {path}: {str(error) or repr(error)}") from error
    if {directed, network.directed} == {True, False}:
        raise ValueError(f"{path} declares its direction, and directed = {directed} contradicts it")
    kind, directed = "labels" if renumber else network.kind, bool(directed or network.directed)
    return replace(network, source=path.name, kind=kind, directed=directed)


def _parse(text: str, suffix: str, layout: dict[str, Any]) -> Network:
    if suffix == ".mtx":
        network = replace(Network.from_matrix(mmread(io.StringIO(text))), weight="weight")
        return replace(network, kind="labels", directed=network.is_directed or None, weight=None)
    if suffix == ".gml":
        found = (it for it in ("label", "name") if re.search(rf"node\s*\[[^]]*\s{it}\s", text))
        graph = nx.parse_gml(text.encode("ascii", "xmlcharrefreplace").decode(), next(found, "id"))
    elif suffix in (".net", ".paj"):  # networkx takes all below the first heading for one section.
        text = re.sub(r"(?im)^\*(arcs|edges)\w*\s*(?=\*|\Z)", "", text)
        if re.findall(r"(?im)^\*(?:arcs|edges)(\w*)", text) not in ([], [""]):
            raise ValueError("networkx reads one section of *Arcs or *Edges, and no lists")
        graph = nx.parse_pajek(text)
    elif suffix == ".graphml":
        graph = nx.parse_graphml(text)
        if [*graph] == [f"n{at}" for at in range(len(graph))] and "igraph" in text:
            names = [data.get("name", at) for at, data in enumerate(graph.nodes.values())]
            return replace(Network.from_networkx(graph), nodes=names)
    else:
        return _edge_list(text, **layout)
    return Network.from_networkx(graph)


def _edge_list(text: str, columns: Any = (), header: Any = None, comments: bool = True) -> Network:
    lines, declared = text.split("\n"), _DECLARED.findall(text[:1000])  # As KONECT and SNAP do.
    table, mark = _cells(_NOT_CELLS.sub("", _COMMENT.sub("", text) if comments else text))
    start, names = (0, []) if header is False else _header(table, lines, columns, header)
    if (table := table.loc[start:]).empty:
        raise ValueError("it lists no edges")
    sizes = ((table != "") * (table.columns + 1)).max(axis=1)
    table = table.iloc[:, : (width := len(names) or max(sizes.iloc[0], 2))]
    for at in table.index[sizes > width if names else sizes != width][:1]:
        raise ValueError(f"line {at + 1} has {sizes[at]} columns, not {width}. Is it an edge list?")
    if not (names or declared or columns or header is False):
        _refuse_doubt(table, mark)
        if lines[0] == "0 1" and "0 1" not in lines[1:]:  # Too many lists start so to refuse it.
            warnings.warn(_MAY_BE_PANDAS, stacklevel=1)
    unknown = [at for at, name in enumerate(names) if name.lower() not in ("", "weight")]
    ends = _ends(names or [*map(str, table)], columns) or (unknown or [0, 1]) * (not columns)
    if len(ends) != 2 or (columns and not names and header is None):
        raise ValueError(f"which two of the columns {names or [*table]} are the ends? {_ASK}")
    nodes, links = _nodes(table[ends], [] if header else names)
    has_names = comments and str in map(type, nodes)
    for at, line in enumerate(lines[start:], start + 1) if has_names else ():
        is_edge = mark in line if mark else 1 < len(line.split("{")[0].split()) <= width
        if is_edge and re.match(r"\s*[#%][^\s#%]", line):
            raise ValueError(f"line {at} may be an edge: add comments = false, or a space after #")

    others = table.drop(columns=ends).rename(columns=dict(enumerate(names)) or {2: "weight"})
    if "{'" in text:
        others = pd.DataFrame(dict(_ATTRIBUTE.findall(lines[at])) for at in table.index)
    declared += {*others.filter(regex="(?i)^type$").to_numpy(str).ravel()}  # As Gephi does.
    directed = {_DIRECTED.get(word.strip().lower()) for word in declared} - {None}
    if "bip" in declared or len(directed) > 1:
        raise ValueError("it is bipartite, or only partly directed. Make a networkx graph of it")
    others = others.replace(",", ".", regex=True) if mark == ";" else others  # A decimal comma
    numbers = {str(key): pd.to_numeric(it, "coerce").to_numpy(float) for key, it in others.items()}
    return Network(nodes, links, "", "ends", directed.pop() if directed else None, numbers)


def _cells(text: str) -> tuple[pd.DataFrame, str | None]:
    """The lines that hold anything, by number, and the separator of most, or None for spaces."""
    top = re.findall(r"\S.*", re.sub('".*?"', "_", text[:20_000]))
    mark = next((it for it in "\t;,|" if 2 * sum(it in line for line in top) > len(top)), None)
    width = 2 + max((len(line.split(mark)) for line in top), default=0)
    as_text = {"dtype": object, "na_filter": False, "skipinitialspace": True, "names": range(width)}
    table = pd.read_csv(io.StringIO(text), sep=mark or r"\s+", skip_blank_lines=False, **as_text)
    return table[(table != "").any(axis=1)], mark


def _header(table: Any, lines: list[str], columns: Any, header: Any) -> tuple[int, list[str]]:
    """The line on which the edges start, and the names of the columns if a header gives them."""
    rows = ["\n".join(map(str.strip, row)).rstrip().split("\n") for row in table[:12].to_numpy()]
    numbered = [any(map(NUMBER.fullmatch, cells[:2])) for cells in rows]
    for at, cells in enumerate(rows):
        start, missing = table.index[at] + 1, len(rows[-1]) - len(cells)
        has_index = len(cells) > 2 and not cells[0] and table[0].is_unique  # As pandas and R write.
        are_words = {*numbered[at + 1 :]} == {True} and not numbered[at] and cells[1:]
        if header or has_index or _ends(cells, columns) or (are_words and missing in (0, 1)):
            # R's write.table quotes its row names, and gives them no heading.
            return start, [""] * (missing == 1 and lines[start].startswith('"')) + cells
        if not missing:
            break  # Only a title may stand above a header.
    above = re.findall(r"[^\s#%,;|]+", lines[table.index[0] - 1]) if rows and table.index[0] else []
    return 0, above if _ends(above, columns) and len(above) == len(rows[0]) else []  # A comment


def _ends(names: list[str], columns: Any) -> list[int]:
    """The places of the columns that the user has named, or else of those with known headings."""
    if not columns:  # FromNodeId is "from".
        names = [re.sub(r"[\W_]|(?<=.)(_?node|_?id)+$", "", name.lower()) for name in names]
    pairs = [[*map(str, columns)]] if columns else map(str.split, HEADINGS.split(", "))
    ends = [end for pair in pairs if {*pair} <= {*names} for end in pair]
    return [at for end in ends for at, name in enumerate(names) if name == end]


def _refuse_doubt(table: pd.DataFrame, mark: str | None) -> None:
    """Refuse a table without a header if its first line or its first column may be no edge's."""
    first, later = table.iloc[0].tolist(), {*table.iloc[1:, :2].to_numpy().ravel()}
    is_pandas = (mark or len(first) == 3) and first == [*map(str, table)] and "0" in later
    is_apart = later and later.isdisjoint(first[:2]) and not NUMBER.fullmatch(table.iat[-1, 0])
    are_sizes = len(later) > 2 and first == [str(len(later)), str(len(table) - 1)]
    if is_pandas or is_apart or are_sizes:
        raise ValueError(f"line {table.index[0] + 1}, {first}, may be a header or an edge. {_ASK}")
    top = table[:100].to_numpy().T[:3]
    looks = [(all(map(str.isdecimal, it)), all(map(NUMBER.fullmatch, it))) for it in top]
    if later and looks[1:2] == looks[2:] and (table[0].is_unique or looks[0] != looks[1]):
        raise ValueError(f"its first column may number the rows, or it may list neighbours. {_ASK}")


def _nodes(ends: pd.DataFrame, headings: list[str]) -> tuple[list[Any], np.ndarray]:
    """Numbers in rising order, if most ends are numbers, or else names as they come, and links."""
    codes, cells = pd.factorize(ends.to_numpy().ravel())
    labels = [identity(" ".join(cell.split())) for cell in cells]
    is_numbered = np.array([isinstance(label, int) for label in labels])[codes].mean() >= 0.5
    for at, label in enumerate(labels):
        if label in ("", *headings) or (is_numbered and isinstance(label, str)):
            line = ends.index[np.argmax(codes == at) // 2] + 1
            wanted = "whole number" if is_numbered else "name, unlike any heading,"
            raise ValueError(f"line {line} has {label!r}, where a node's {wanted} should be")
    moved, nodes = pd.factorize(np.array(labels, object), sort=is_numbered)
    return [*nodes], moved[codes].reshape(-1, 2)
