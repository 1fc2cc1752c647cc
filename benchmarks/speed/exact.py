"""Time listing all matches beside igraph's and rustworkx's VF2, on one core.

Loading is not timed for anyone. On DD the peers are looped over the components that have enough
nodes. A peer's query is stopped at CAP seconds and counted as that, which favours the peer.
"""

import multiprocessing
import statistics
import time
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any

import numpy as np
from planted import plant
from report import table

from hgnn_dist.datasets.readers import from_object, read_graph
from hgnn_dist.datasets.source import locate
from hgnn_dist.datasets.synthetic import generate_synthetic
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.query.matcher import Matcher, Options
from speed.setting import Setting, has_data, has_package

CAP = 1.5
SIZES = [8, 16, 24, 32]
EVERY, EACH_SIZE = 3, 4  # every third of HPRD's queries, and four planted ones of each size

Count = Callable[[LabelledGraph], Callable[[], int]]  # prepares a query, then lists its matches


def as_igraph(graph: LabelledGraph, codes: dict[str, int]) -> Any:
    import igraph

    indptr, indices = graph.arrays[:2]
    pairs = np.c_[np.arange(graph.num_nodes).repeat(np.diff(indptr)), indices]
    colours = {"colour": graph.encode_labels(codes, len(codes), len(codes)).tolist()}
    return igraph.Graph(graph.num_nodes, pairs[pairs[:, 0] < pairs[:, 1]], vertex_attrs=colours)


def as_rustworkx(graph: Any) -> Any:
    import rustworkx

    converted = rustworkx.PyGraph()
    converted.add_nodes_from(graph.vs["colour"])
    converted.add_edges_from_no_data(graph.get_edgelist())
    return converted


def peers(target: LabelledGraph, by_component: bool) -> dict[str, Count]:
    import rustworkx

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


def timed(count: Callable[[], int]) -> tuple[float, int | None]:
    """In a forked child, which can be stopped inside a C call."""

    def child(pipe: Connection) -> None:
        start = time.perf_counter()
        found = count()
        pipe.send((time.perf_counter() - start, found))

    near, far = multiprocessing.Pipe()
    process = multiprocessing.get_context("fork").Process(target=child, args=(far,))
    process.start()
    result = near.recv() if near.poll(CAP) else (CAP, None)
    process.kill()
    process.join()
    return result


def compare(name: str, target: LabelledGraph, queries: list[LabelledGraph]) -> list[str]:
    matcher = Matcher(target, Options())
    answers = [matcher.answer("", query, write=len) for query in queries]
    ours = statistics.median(answer["seconds"] for answer in answers)
    cells, medians = [name, str(len(queries)), f"{1000 * ours:.2f}"], []
    for peer, prepare in peers(target, by_component=name != "HPRD").items():
        seconds, counts = zip(*(timed(prepare(query)) for query in queries), strict=True)
        for answer, count in zip(answers, counts, strict=True):
            if count not in (None, answer["count"]):
                raise SystemExit(f"{peer} counts {count} where we count {answer['count']}")
        medians.append(statistics.median(seconds))
        cells.append(f"{1000 * medians[-1]:.1f} ({counts.count(None)} stopped)")
    return [*cells, f"{ours / min(medians):.3f}"]


def with_planted(name: str, target: LabelledGraph, sizes: list[int]) -> list[str]:
    everyone, rng = np.arange(target.num_nodes), np.random.default_rng(0)
    graphs = [plant(target, everyone, size, rng).graph for size in sizes]
    return compare(name, target, [LabelledGraph.of(from_object(graph)) for graph in graphs])


def run(setting: Setting) -> None:
    if not all(has_package(package, "exact search") for package in ("igraph", "rustworkx")):
        return
    rows = []
    if setting.quick:
        graph = generate_synthetic(graphs=20, nodes=20, family="mixed", labels=5, seed=0)
        rows.append(with_planted("synthetic", LabelledGraph.of(graph), [5, 8]))
    if not setting.quick and has_data("hprd"):
        hprd = locate("hprd")
        files = [hprd / "data_graph/HPRD.graph", *sorted((hprd / "query_graph").iterdir())[::EVERY]]
        target, *queries = (LabelledGraph.of(read_graph(file)) for file in files)
        rows.append(compare("HPRD", target, queries))
    if not setting.quick and has_data("DD"):
        target = LabelledGraph.of(read_graph(locate("DD")))
        rows.append(with_planted("DD", target, SIZES * EACH_SIZE))
    if rows:
        times = "Ours (ms)", "igraph (ms)", "rustworkx (ms)"
        table(["Target", "Queries", *times, "Ours / faster peer"], rows)
