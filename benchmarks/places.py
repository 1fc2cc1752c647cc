"""What a trained NeuroMatch adds to `match`, beside the same search without a model.

Queries are cut out of the graphs that the run held out. "Counts" is the same shortlist, alignment
and verification, with vectors of degrees, cycles and neighbours' labels in place of embeddings.
"""

import argparse
import logging
import time
from pathlib import Path

import networkx as nx
import numpy as np
from planted import plant
from report import table

from hgnn_dist.api.open_target import load_target
from hgnn_dist.datasets.readers import from_object
from hgnn_dist.datasets.source import Source
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.pairs.source import PairSource
from hgnn_dist.matching.query.index import Index
from hgnn_dist.matching.query.matcher import Matcher, Options
from hgnn_dist.matching.query.model import MatchingModel
from hgnn_dist.matching.query.places import Places
from hgnn_dist.matching.query.searches import Searches
from hgnn_dist.partitioning.cache import store_for


class Untrained:
    """Stands in for a model, with counts for embeddings."""

    monotone, reranks = False, True

    def __init__(self, searches: Searches) -> None:
        self._searches = searches

    def embed_query(self, query: LabelledGraph) -> np.ndarray:
        labels = self._searches.patterns[0].labels_of(query)
        return self._searches.counts.of(query.arrays._replace(labels=labels))


class Bench:
    def __init__(self, arguments: argparse.Namespace) -> None:
        model = MatchingModel(arguments.run)
        data, self.count = model.config.data, arguments.queries
        self.target = load_target(data.path, model=arguments.run)
        source = PairSource(model.config, model.run.data_info(), store_for(Source(data), 1))
        self._starts, self._rng = source.anchors[arguments.split], np.random.default_rng(0)
        self.sizes = [n for n in arguments.sizes if n < np.bincount(source.member).max()]
        ((_, index),) = self.target.indexes.values()
        searches = self.target.searches
        by_counts = Index(Untrained(searches), searches.counts.target.embeddings, np.inf)
        self.ways = {"No model": None, "Counts": by_counts, "Model": index}

    def queries(self, size: int, drop: float, added: int = 0) -> list[tuple[LabelledGraph, list]]:
        """Return planted queries, each with the ids that its nodes were cut from."""
        found, target = [], self.target.graph
        for _ in range(self.count):
            graph, origin = plant(target, self._starts, size, self._rng, drop)
            absent = sorted(nx.non_edges(graph))
            graph.add_edges_from(absent[at] for at in self._rng.permutation(len(absent))[:added])
            found.append(
                (LabelledGraph.of(from_object(graph)), target.ids.take(origin).to_pylist())
            )
        return found

    def ask(self, way: str, queries: list, options: Options) -> list[dict]:
        """Return the answers, with `seconds` in CPU time. So is the timeout."""
        matcher = Matcher(self.target.graph, options, self.ways[way], self.target.searches)
        if options.missing is not None and way == "Counts":  # which is what `match` does by default
            matcher = Matcher(self.target.graph, options, None, self.target.searches)
        elif way == "No model":
            matcher._counts = None
        matcher._must_stop = lambda _: time.process_time() - start > options.timeout
        answers = []
        for query, _ in [queries[0], *queries]:
            matcher.compile_for(query)
            start = time.process_time()
            answers.append(matcher.answer("", query) | {"seconds": time.process_time() - start})
        return answers[1:]


def milliseconds(answers: list[dict]) -> str:
    seconds = [answer["seconds"] for answer in answers]
    return f"{1000 * np.median(seconds):.0f} / {1000 * np.mean(seconds):.0f}"


def places(bench: Bench, timeout: float) -> None:
    """How often one of the ten places is true, and how soon a first match comes."""
    rows = []
    Places.conclude = lambda *_: None  # or what exact search finds would count as the model's
    for size in bench.sizes:
        for drop in (0, 0.2):
            queries, row = bench.queries(size, drop), [str(size), f"{drop:.0%}"]
            for way, index in bench.ways.items():
                answers = bench.ask(way, queries, Options(limit=1, timeout=timeout))
                if index:
                    true = [
                        any(p["verdict"] == "confirmed" for p in it["places"]) for it in answers
                    ]
                    row.append(f"{np.mean(true):.0%}")
                row += [milliseconds(answers), str(sum(not it["found"] for it in answers))]
            rows.append(row)
    each = ["ms, median / mean", "Timed out"]
    header = [f"No model: {each[0]}", each[1], "Counts: true", *each, "Model: true", *each]
    table(["Nodes", "Edges dropped", *header], rows)


def near(bench: Bench, timeout: float) -> None:
    """How often a place is given that misses no more edges than the planted one."""
    rows = []
    for size in bench.sizes:
        for added in (3, 8):
            queries, row = bench.queries(size, 0, added), [str(size), str(added)]
            for way in bench.ways:
                answers = bench.ask(way, queries, Options(limit=1, timeout=timeout, missing=added))
                row.append(f"{np.mean([bool(it['near']) for it in answers]):.0%}")
            rows.append(row)
    table(["Nodes", "Edges added", *bench.ways], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run", type=Path)
    parser.add_argument("--table", choices=["places", "near"], default="places")
    parser.add_argument("--queries", type=int, default=20, help="for each row")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 25, 50, 100])
    parser.add_argument("--timeout", type=float, default=1.0)
    parser.add_argument("--split", choices=["val", "test"], default="test")
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")  # for the time to index
    {"places": places, "near": near}[arguments.table](Bench(arguments), arguments.timeout)


if __name__ == "__main__":
    main()
