"""Near matches: how many planted places are found, and the speed beside exact search of subsets.

    python benchmarks/near_matches.py DD COX2 MSRC_21 yeast.graph

Queries of 20 to 30 nodes are cut out of the target. Then three edges are added to each, or three of
each one's edges are deleted from the target. Times are CPU times on one thread.
"""

import argparse
import math
import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
from planted import Planted, plant

from hgnn_dist.api.sources import located
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import from_object
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.exact.search import Searcher, compile_for
from hgnn_dist.matching.members.collection import Collection
from hgnn_dist.matching.members.search import Goal, MemberSearch, compile_search
from hgnn_dist.matching.near.answers import compile_near
from hgnn_dist.matching.near.search import NearSearch, NearTarget, Place

MISSING, TOP, LONG_LIST, TIMEOUT = 3, 10, 1000, 5.0
SAMPLE = 40  # subsets of each size that are timed, to stand for all of that size
Case = tuple[LabelledGraph, list[Planted]]


def labelled(graph: nx.Graph) -> LabelledGraph:
    return LabelledGraph.of(from_object(graph))


def cuttings(target: LabelledGraph, rng: np.random.Generator) -> Iterator[Planted]:
    while True:
        yield plant(target, np.arange(target.num_nodes), int(rng.integers(20, 31)), rng)


def some(edges: list, rng: np.random.Generator) -> list:
    return [edges[at] for at in rng.choice(len(edges), MISSING, replace=False)]


def edges_added(target: LabelledGraph, count: int, rng: np.random.Generator) -> Case:
    queries = [it for _, it in zip(range(count), cuttings(target, rng), strict=False)]
    for graph, _ in queries:
        graph.add_edges_from(some(list(nx.non_edges(graph)), rng))
    return target, queries


def edges_deleted(target: LabelledGraph, count: int, rng: np.random.Generator) -> Case:
    """Bridges are deleted too. No query holds an edge that is deleted for another."""
    queries, used, deleted, size = [], set(), set(), target.num_nodes
    for graph, origin in cuttings(target, rng):
        edges = [tuple(sorted((origin[u], origin[w]))) for u, w in graph.edges]
        lost = some(edges, rng)
        if used.isdisjoint(lost) and deleted.isdisjoint(edges):
            queries.append(Planted(graph, origin))
            used.update(edges)
            deleted.update(lost)
        if len(queries) == count:
            break
    arrays, keys = target.arrays, [[v * size + x, x * size + v] for v, x in deleted]
    sources = np.repeat(np.arange(size), np.diff(arrays.indptr))
    kept = ~np.isin(sources * size + arrays.indices, keys)
    indptr = np.r_[0, np.bincount(sources[kept], minlength=size).cumsum()]
    arrays = arrays._replace(
        indptr=indptr, indices=arrays.indices[kept], edge_types=arrays.edge_types[kept]
    )
    return replace(target, arrays=arrays), queries


class Contest:
    """Both methods on one target."""

    def __init__(self, target: LabelledGraph) -> None:
        self.patterns, self.exact = Patterns(target, induced=False), Searcher(target)
        self.members = None if target.graphs is None else Collection(target, self.exact)
        if self.members:
            compile_search(self.members)
        of_node = self.members and self.members.of_node
        self.target = NearTarget(target, self.exact.filter.target.profiles, of_node)

    def ours(self, graph: nx.Graph, top: int) -> tuple[list[Place], bool, float]:
        query, start = labelled(graph), time.process_time()
        search = NearSearch(self.target, query, self.patterns.of(query), MISSING, top)
        for _ in search.run():
            if time.process_time() - start > TIMEOUT:
                break
        return search.places(), search.complete, time.process_time() - start

    def subsets(self, graph: nx.Graph, places: list[Place], rng: np.random.Generator) -> float:
        """Estimate the time of exact search with each set of edges removed, smallest sets first.

        Every choice is in its favour. Making the patterns is free, and a search stops at TOP
        mappings, even if they are one place, or after 50 ms. Of the last size that it needs, it is
        charged only the share up to the first set that `places` has, in a random order.
        """
        full, seconds = len(places) == TOP, 0.0
        last = len(places[-1].missing) if full else MISSING
        for size in range(last + 1):
            sets = list(combinations(graph.edges, size))
            sample = [sets[at] for at in rng.permutation(len(sets))[:SAMPLE]]
            useful = {tuple(it.missing) for it in places if len(it.missing) == size}
            needed = (
                math.ceil(len(sets) / (len(useful) + 1)) if full and size == last else len(sets)
            )
            seconds += needed * statistics.mean(self._without(graph, it) for it in sample)
        return seconds

    def _without(self, graph: nx.Graph, edges: tuple) -> float:
        (smaller := graph.copy()).remove_edges_from(edges)
        pattern, start = self.patterns.of(labelled(smaller)), time.process_time()
        goal, members = Goal(True, False, False, TOP), self.members
        for progress in (
            MemberSearch(members, pattern, goal) if members else self.exact.list(pattern)
        ):
            if progress.found >= TOP or time.process_time() - start > TIMEOUT / 100:
                break
        return time.process_time() - start


def row(case: Case, rng: np.random.Generator) -> list[str]:
    contest, counts, times = Contest(case[0]), np.zeros(5), []
    for graph, origin in case[1]:
        places, complete, seconds = contest.ours(graph, TOP)
        shared = [len(set(origin) & set(it.images.tolist())) / len(origin) for it in places]
        same, most = 1 in shared, max(shared, default=0) > 0.5
        longer = places if most or len(places) < TOP else contest.ours(graph, LONG_LIST)[0]
        later = any(2 * len(set(origin) & set(it.images.tolist())) > len(origin) for it in longer)
        counts += same, most, later, not later and len(longer) == LONG_LIST, complete
        times.append((seconds, contest.subsets(graph, places, rng)))
    ours, theirs = np.array(times).T
    shares = [f"{count / len(times):.0%}" for count in counts]
    means = [f"{1000 * it.mean():,.0f}" for it in (ours, theirs)]
    return [*shares, *means, f"{theirs.sum() / ours.sum():.0f}", f"{np.median(theirs / ours):.0f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="+")
    parser.add_argument("--queries", type=int, default=40)
    arguments = parser.parse_args()
    compile_for(30)
    compile_near(30)
    header = ["Target", "Edges", "Same nodes", "Most nodes", "Most, top 1,000", "Outranked"]
    header += ["Complete", "Ours, ms", "Subsets, ms", "Ratio of means", "Median ratio"]
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header))
    for name in arguments.targets:
        target = LabelledGraph.of(located(name, DataConfig(), {}).read())
        for kind, planting in ("added", edges_added), ("deleted", edges_deleted):
            rng = np.random.default_rng(0)
            cells = row(planting(target, arguments.queries, rng), rng)
            print("|", " | ".join([name.rpartition("/")[2], kind, *cells]), "|", flush=True)


if __name__ == "__main__":
    main()
