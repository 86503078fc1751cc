"""How the cost of a graph grows with its members and edges: `python benchmarks/networks.py`.

It times `ShareRecord` alone, without any episodes, in CPU seconds.
"""

import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import networkx as nx
import numpy as np

import satisficing_rl as srl
from satisficing_rl.engine import loop
from satisficing_rl.engine.fields import copy_fields, struct_dtype

SIZES = [(1_000, 6), (10_000, 6), (100_000, 6), (10_000, 60)]
"""Members, and the degree of their small world."""


def seconds(job, *arguments):
    """The least of three timings."""
    timings = []
    for _ in range(3):
        began = time.process_time()
        job(*arguments)
        timings.append(time.process_time() - began)
    return min(timings)


def laid_out(graph, size, pool="max", weight=None):
    exchange = srl.ShareRecord(graph=graph, pool=pool, weight=weight)
    exchange.topology.lay_out(size, 0, None)
    return exchange


def meeting_seconds(exchange, size):
    group = np.zeros(1, struct_dtype(loop.GROUP, exchange._dtype))
    copy_fields(exchange._values, group)
    fields = [("seat", int), *((name, float) for name in exchange.member_fields)]
    members = np.zeros((1, size), fields)
    members["seat"], members["record"] = range(size), np.random.default_rng(0).random(size)
    arrays = (
        group,
        members,
        np.empty((1, size, 0)),
        exchange.workspace([SimpleNamespace(learner=None)] * size),
    )
    meeting = loop.compiled_meeting(exchange.rule.meet, *(each.dtype for each in arrays[:3]))
    repeats = 300_000 // size

    def meetings():
        for _ in range(repeats):
            meeting(*arrays)

    return seconds(meetings) / repeats


def main():
    print("Members | Edges | From networkx | From a file | Max | Median | Weighted mean (ms)")
    for size, degree in SIZES:
        graph = nx.watts_strogatz_graph(size, degree, 0.1, seed=0)
        with tempfile.TemporaryDirectory() as folder:
            nx.to_pandas_edgelist(graph).to_csv(path := Path(folder, "edges.csv"), index=False)
            timings = [seconds(laid_out, each, size) for each in (graph, path)]
        timings += [meeting_seconds(laid_out(graph, size, p), size) for p in ("max", "median")]
        nx.set_edge_attributes(graph, 0.5, "weight")
        timings += [meeting_seconds(laid_out(graph, size, "mean", "weight"), size)]
        cells = [f"{size:,}", f"{graph.size():,}", *(f"{1000 * each:.3g}" for each in timings)]
        print(" | ".join(cells))


if __name__ == "__main__":
    main()
