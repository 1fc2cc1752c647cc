"""One author's triangles on an open com-DBLP: beside listing all, igraph, and a larger target.

    HGNN_DIST_DATA=... python benchmarks/questions.py [--copies 10]

Times are CPU times of whole calls. Each author is asked once of each side, and all must agree.
"""

import argparse
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import igraph
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

import hgnn_dist
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import source_of

TRIANGLE = "(a)--(b)--(c)--(a)"
AUTHORS = 500
QUESTIONS = {
    "triangles, as a table": {"pattern": TRIANGLE, "table": True},
    "open wedges, with a condition": {"pattern": "(a)--(b)--(c) WHERE NOT (a)--(c) AND c.id >= 9"},
    "5-cycles": {"pattern": "(a)--(b)--(c)--(d)--(e)--(a)"},
    "triangles, --missing 1": {"pattern": TRIANGLE, "missing": 1, "top": 1},
}


def timed(ask: Callable[[int], Any], authors: Sequence[int]) -> tuple[np.ndarray, list]:
    """Return the microseconds and the result for each author."""
    ask(authors[-1])
    times, results = [], []
    for author in authors:
        start = time.process_time()
        results.append(ask(author))
        times.append(1e6 * (time.process_time() - start))
    return np.array(times), results


def ours(target: Any, options: dict[str, Any], author: int) -> int:
    return hgnn_dist.match(target, at={"a": author}, **options)[0]["count"]


def by_vf2(graph: igraph.Graph, triangle: igraph.Graph, node: int) -> int:
    around = sorted(graph.neighborhood(node))
    colours = {"color1": [int(it == node) for it in around], "color2": [1, 0, 0]}
    return len(graph.induced_subgraph(around).get_subisomorphisms_vf2(triangle, **colours))


def by_edges(graph: igraph.Graph, node: int) -> int:
    """A shortcut that only triangles have: the edges among the neighbours."""
    return 2 * len(graph.induced_subgraph(graph.neighbors(node)).get_edgelist())


def beside_peers(graph: Any, nodes: list[int]) -> None:
    target, ids = hgnn_dist.load_target("com-dblp"), graph.ids.take(nodes).to_pylist()
    start = time.process_time()
    table = hgnn_dist.match(target, pattern=TRIANGLE, table=True)[0]["table"]
    kept = len(table.filter(pc.equal(table["a"], ids[0])))
    listing = 1e6 * (time.process_time() - start)
    print(f"Listing all {len(table):,} mappings and filtering: {listing / 1e6:.2f} s")
    del table
    peer = igraph.Graph(graph.num_nodes, graph.edges)
    sides = {
        "ours, counted": timed(partial(ours, target, {"pattern": TRIANGLE}), ids),
        "ours, as a table": timed(partial(ours, target, {"pattern": TRIANGLE, "table": True}), ids),
        "igraph, VF2": timed(partial(by_vf2, peer, igraph.Graph.Full(3)), nodes),
        "igraph, edges": timed(partial(by_edges, peer), nodes),
    }
    print("| Side | Median, µs | Mean, µs | Busiest author, µs | Listing / median |")
    for name, (times, counts) in sides.items():
        if counts != sides["igraph, VF2"][1] or counts[0] != kept:
            raise SystemExit(f"{name} has other counts")
        median, mean = np.median(times[1:]), times[1:].mean()
        print(f"| {name} | {median:.0f} | {mean:.0f} | {times[0]:,.0f} | {listing / median:,.0f} |")


def by_size(graph: Any, nodes: list[int], copies: int) -> None:
    """The larger target is copies side by side, so that the answers are the same."""
    targets = []
    for count in 1, copies:
        edges = np.concatenate([graph.edges + it * graph.num_nodes for it in range(count)])
        targets.append(hgnn_dist.load_target(pa.table({"src": edges[:, 0], "dst": edges[:, 1]})))
    print(f"| Question | Median, µs | On {copies} copies | Ratio |")
    for name, options in QUESTIONS.items():
        small, large = (timed(partial(ours, it, options), nodes[1:101]) for it in targets)
        if small[1] != large[1]:
            raise SystemExit(f"{name}: the counts differ")
        before, after = np.median(small[0]), np.median(large[0])
        print(f"| {name} | {before:.0f} | {after:.0f} | {after / before:.2f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--copies", type=int, default=10, help="0 leaves the larger target out")
    copies, graph = parser.parse_args().copies, source_of("com-dblp", DataConfig()).read()
    busiest = int(np.bincount(graph.edges.ravel()).argmax())
    nodes = [busiest, *np.random.default_rng(0).choice(graph.num_nodes, AUTHORS, False).tolist()]
    beside_peers(graph, nodes)
    if copies:
        by_size(graph, nodes, copies)


if __name__ == "__main__":
    main()
