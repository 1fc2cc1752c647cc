"""Time listing all matches beside igraph's and rustworkx's VF2, on one core. Linux only.

Loading is not timed for anyone. On DD the peers are looped over the components that have enough
nodes. A peer's query is stopped at --cap seconds and counted as that, which favours the peer.
"""

import argparse
import multiprocessing
import os
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection

import igraph
import networkx as nx
import numpy as np
import rustworkx
from planted import plant

from hgnn_dist.graph.readers import from_object, read_graph
from hgnn_dist.graph.source import locate
from hgnn_dist.matching.labelled import LabelledGraph
from hgnn_dist.matching.matcher import Matcher, Options

Count = Callable[[LabelledGraph], Callable[[], int]]  # prepares a query, then lists its matches


def as_igraph(graph: LabelledGraph, codes: dict[str, int]) -> igraph.Graph:
    indptr, indices = graph.arrays[:2]
    pairs = np.c_[np.arange(graph.num_nodes).repeat(np.diff(indptr)), indices]
    colours = {"colour": graph.labels_in(codes, len(codes), len(codes)).tolist()}
    return igraph.Graph(graph.num_nodes, pairs[pairs[:, 0] < pairs[:, 1]], vertex_attrs=colours)


def as_rustworkx(graph: igraph.Graph) -> rustworkx.PyGraph:
    converted = rustworkx.PyGraph()
    converted.add_nodes_from(graph.vs["colour"])
    converted.add_edges_from_no_data(graph.get_edgelist())
    return converted


def peers(target: LabelledGraph, by_component: bool) -> dict[str, Count]:
    codes = {name: code for code, name in enumerate(target.classes)}
    whole = as_igraph(target, codes)
    parts = whole.decompose() if by_component else [whole]
    coloured, rusty = [(part, part.vs["colour"]) for part in parts], list(map(as_rustworkx, parts))

    def with_igraph(query: LabelledGraph) -> Callable[[], int]:
        small = as_igraph(query, codes)
        wanted = small.vs["colour"]
        return lambda: sum(
            len(part.get_subisomorphisms_vf2(small, color1=colours, color2=wanted))
            for part, colours in coloured
            if len(colours) >= len(wanted)
        )

    def with_rustworkx(query: LabelledGraph) -> Callable[[], int]:
        small = as_rustworkx(as_igraph(query, codes))
        options = {
            "node_matcher": int.__eq__,
            "subgraph": True,
            "induced": False,
            "id_order": False,
        }
        return lambda: sum(
            sum(1 for _ in rustworkx.vf2_mapping(part, small, **options))
            for part in rusty
            if len(part) >= len(small)
        )

    return {"igraph": with_igraph, "rustworkx": with_rustworkx}


def timed(count: Callable[[], int], cap: float) -> tuple[float, int | None]:
    """In a forked child, which can be stopped inside a C call."""

    def child(pipe: Connection) -> None:
        start = time.perf_counter()
        found = count()
        pipe.send((time.perf_counter() - start, found))

    near, far = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=child, args=(far,))
    process.start()
    result = near.recv() if near.poll(cap) else (cap, None)
    process.kill()
    process.join()
    return result


def compare(name: str, target: LabelledGraph, queries: list[LabelledGraph], cap: float) -> None:
    matcher = Matcher(target, Options())
    answers = [matcher.answer("", query) for query in queries]
    ours = statistics.median(answer["seconds"] for answer in answers)
    cells, medians = [name, str(len(queries)), f"{1000 * ours:.2f}"], []
    for peer, prepare in peers(target, by_component=name == "DD").items():
        seconds, counts = zip(*(timed(prepare(query), cap) for query in queries), strict=True)
        for answer, count in zip(answers, counts, strict=True):
            if count not in (None, answer["count"]):
                raise SystemExit(f"{peer} counts {count} where we count {answer['count']}")
        medians.append(statistics.median(seconds))
        cells.append(f"{1000 * medians[-1]:.1f} ({counts.count(None)} stopped)")
    print("|", " | ".join([*cells, f"{ours / min(medians):.3f}"]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cap", type=float, default=1.5)
    cap = parser.parse_args().cap
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    print("| Target | Queries | Ours (ms) | igraph (ms) | rustworkx (ms) | Ours / faster peer |")
    print("| --- | --- | --- | --- | --- | --- |")

    hprd = locate("hprd")
    files = [hprd / "data_graph/HPRD.graph", *sorted((hprd / "query_graph").iterdir())]
    target, *queries = (LabelledGraph.of(read_graph(file)) for file in files)
    compare("HPRD", target, queries, cap)

    target, rng = LabelledGraph.of(read_graph(locate("DD"))), np.random.default_rng(0)
    everyone = np.arange(target.num_nodes)
    graphs: list[nx.Graph] = [plant(target, everyone, n, rng).graph for n in [8, 16, 24, 32] * 10]
    compare("DD", target, [LabelledGraph.of(from_object(graph)) for graph in graphs], cap)


if __name__ == "__main__":
    main()
