"""What a monotone model's filter adds to the speed of exact search.

Queries are planted in the graphs that the run held out for test. Run it on an idle machine.
"""

import argparse
import logging
import statistics
import tempfile
import time
from pathlib import Path

import networkx as nx
import numpy as np
from planted import plant

import hgnn_dist
from hgnn_dist.datasets.readers import from_object
from hgnn_dist.datasets.source import Source
from hgnn_dist.matching.exact.filtering import NO_HINTS, Hints
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.exact.search import Searcher
from hgnn_dist.matching.pairs.source import PairSource
from hgnn_dist.matching.query.model import MatchingModel
from hgnn_dist.matching.query.voting import vote
from hgnn_dist.partitioning.cache import store_for

SIZES = (8, 16, 24, 32)
PATIENCE = 0.5  # seconds for one search


def as_query(graph: nx.Graph) -> LabelledGraph:
    return LabelledGraph.of(from_object(graph))


class Target:
    def __init__(self, graph: LabelledGraph) -> None:
        self.graph, self.patterns, self.search = graph, Patterns(graph, False), Searcher(graph)


def decide(searcher: Target, query: LabelledGraph, hints: Hints) -> tuple[float, bool | None]:
    start, found = time.process_time(), False
    pattern = searcher.patterns.of(query)
    for progress in searcher.search.count(pattern, hints, steadily=True) if pattern else ():
        if progress.found or time.process_time() - start > PATIENCE:
            found = True if progress.found else None
            break
    return time.process_time() - start, found


def filtering(
    searcher: Target, trained: MatchingModel, index: np.ndarray, sets: dict[str, list]
) -> None:
    """The time to decide a query, with the monotone filter and without. Voting is not timed."""
    component = searcher.graph.components()
    order = np.argsort(component, kind="stable")
    summaries = np.maximum.reduceat(index[order], np.unique(component[order], return_index=True)[1])
    print(
        "| Queries | Found | Plain (ms) | Unsettled | Filtered (ms) | Unsettled | Components left |"
    )
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name, graphs in sets.items():
        plain, filtered, left = [], [], []
        for query in map(as_query, graphs):
            embedded = trained.embed_query(query)
            arrays = query.arrays._replace(labels=searcher.patterns.labels_of(query))
            votes = vote(arrays, embedded, searcher.graph.arrays, index)
            ways = [(plain, NO_HINTS), (filtered, Hints(votes.anchor, possible=votes.mean == 0))]
            for results, hints in ways[
                :: 1 if len(plain) % 2 else -1
            ]:  # the second finds warm caches
                results.append(decide(searcher, query, hints))
            if {plain[-1][1], filtered[-1][1]} == {True, False}:
                raise SystemExit("the monotone filter changed an answer")
            left.append((summaries >= embedded.max(axis=0)).all(axis=1).mean())
        cells = [name, f"{sum(found is True for _, found in plain)} of {len(graphs)}"]
        for results in (plain, filtered):
            seconds, found = zip(*results, strict=True)
            cells += [f"{1000 * statistics.median(seconds):.2f}", str(found.count(None))]
        print("|", " | ".join([*cells, f"{np.median(left):.0%}"]), "|", flush=True)


def with_edges_added(graph: nx.Graph, rng: np.random.Generator) -> nx.Graph:
    graph, absent = graph.copy(), sorted(nx.non_edges(graph))
    graph.add_edges_from(absent[at] for at in rng.permutation(len(absent))[:3])
    return graph


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--queries", type=int, default=25, help="of each size")
    parser.add_argument("--index", type=Path, help="an index of the run's data, to reuse")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")  # for the time to index
    trained, rng = MatchingModel(arguments.run), np.random.default_rng(0)
    if not trained.monotone:
        parser.error("the run must be of model.name=monotone. For NeuroMatch, see places.py.")
    data = trained.config.data
    target = LabelledGraph.of(Source(data).read())
    starts = PairSource(
        trained.config, trained.run.data_info(), store_for(Source(data), 1)
    ).anchors["test"]
    planted = {n: [plant(target, starts, n, rng) for _ in range(arguments.queries)] for n in SIZES}
    present = [graph for queries in planted.values() for graph, _ in queries]

    with tempfile.TemporaryDirectory() as temporary:
        folder = arguments.index or Path(temporary)
        answers = hgnn_dist.match(data.path, present[::10], model=arguments.run, index=folder)
        listed = sum(answer["found"] and answer["complete"] for answer in answers)
        print(f"Every tenth query through `match`: {listed} of {len(answers)} listed in full.\n")
        index, searcher = np.load(folder / "embeddings.npy"), Target(target)
    sets = {"Planted": present, "Three edges added": [with_edges_added(it, rng) for it in present]}
    for name, graphs in list(sets.items()):
        sets[f"{name}, unlabelled"] = [nx.Graph(graph.edges) for graph in graphs[::4]]
    filtering(searcher, trained, index, sets)


if __name__ == "__main__":
    main()
