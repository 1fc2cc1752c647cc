"""Motifs by the beam, by random growth and by a walk up a model's order space, in equal time.

    python benchmarks/motifs.py COX2 --sizes 10 20 --seconds 5 [--model RUN]
    python benchmarks/motifs.py COX2 --sizes 5 6 --gspan          needs `pip install fast-gspan`
    python benchmarks/motifs.py MSRC_21 --sizes 5 6 --enumerate

The target must be undirected and have no edge labels. Every method's motifs are counted exactly,
by the same code and within its time. Loading, compiling and indexing are not part of that time.
"""

import argparse
import heapq
import resource
import statistics
import time
from collections.abc import Iterator
from types import SimpleNamespace

import networkx
import numpy as np
import torch

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import from_object
from hgnn_dist.datasets.source import source_of
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.motifs import miner
from hgnn_dist.matching.motifs.arms import Target
from hgnn_dist.matching.motifs.counting import Counted, Counter
from hgnn_dist.matching.motifs.shape import Seen, Shape
from hgnn_dist.matching.pairs.subgraphs import empty_batch, union
from hgnn_dist.matching.pairs.vocabulary import model_input
from hgnn_dist.matching.query import inputs
from hgnn_dist.matching.query.matcher import Matcher, Options
from hgnn_dist.matching.query.model import MatchingModel

TOP, NEIGHBOURHOODS, UNSELECTED = 10, 2000, 21
clock = time.process_time  # on one thread, the wall time of an idle machine


class Growth:
    """A tree in the target, grown from a random node. No subgraph on its nodes is more frequent."""

    def __init__(self, target: Target, rng: np.random.Generator) -> None:
        self.target, self.nodes = target, [int(rng.integers(len(target.lists.kinds)))]
        self.shape = Shape.single(int(target.lists.kinds[self.nodes[0]]))

    def steps(self) -> list[tuple[int, int, int]]:
        """Return (the shape's node, arm, target node) for each edge that leaves the tree."""
        indptr, arms, ends = self.target.lists[:3]
        return [
            (u, int(arms[at]), int(ends[at]))
            for u, node in enumerate(self.nodes)
            for at in range(indptr[node], indptr[node + 1])
            if ends[at] not in self.nodes
        ]

    def take(self, u: int, arm: int, node: int) -> None:
        self.shape = self.shape.grown(self.target, u, arm, len(self.nodes))
        self.nodes.append(node)


def random_growth(target: Target, size: int) -> Iterator[Shape]:
    rng = np.random.default_rng(0)
    while True:
        growth = Growth(target, rng)
        for _ in range(1, size):
            steps = growth.steps()
            growth.take(*steps[rng.integers(len(steps))])
        yield growth.shape


class Walk:
    """SPMiner's greedy walk (Ying et al. 2024), which takes the step that the model likes best."""

    def __init__(self, run: str, graph: LabelledGraph) -> None:
        self.model, start = MatchingModel(run), clock()
        anchors = np.random.default_rng(0).integers(graph.num_nodes, size=NEIGHBOURHOODS)
        self.index = torch.from_numpy(self.model.embed(graph, anchors, query=False))
        print(f"indexed {NEIGHBOURHOODS:,} neighbourhoods in {clock() - start:.1f} s")

    def shapes(self, target: Target, size: int, by_votes: bool) -> Iterator[Shape]:
        """Steps are scored by their total violation, or by the neighbourhoods that accept them."""
        rng, encoder = np.random.default_rng(0), self.model.model
        labels = np.array([self.model.vocabulary.classes.index(it) for it, _ in target.kinds])
        while True:
            growth = Growth(target, rng)
            for new in range(1, size):
                steps = list({step[:2]: step for step in growth.steps()}.values())
                batch, (kinds, arms) = empty_batch(len(steps), new + 1), growth.shape
                batch.sizes[:], batch.labels[:, :new] = new + 1, labels[kinds]
                batch.links[:, arms[:, 0], arms[:, 2]] = 1
                for row, (u, arm, _) in enumerate(steps):
                    batch.links[row, u, new] = batch.links[row, new, u] = 1
                    batch.labels[row, new] = labels[target.arms[arm].far]
                embedded = encoder(model_input(union(batch), batch.sizes, 0, encoder))
                errors = torch.stack([(z - self.index).relu_().square_().sum(1) for z in embedded])
                scores = torch.sigmoid(4 * (errors / encoder.threshold - 1)) if by_votes else errors
                growth.take(*steps[int(scores.double().sum(1).argmin())])
            yield growth.shape


def best_of(shapes: Iterator[Shape], target: Target, seconds: float) -> list[int]:
    """Count shapes until the time is up, each only for as long as it may be among the best."""
    counter, seen, best, deadline = Counter(target), Seen(), [0] * TOP, clock() + seconds
    while clock() < deadline:
        if seen.add(shape := next(shapes)):
            counted = counter.exact(rooted(shape, target), best[0], lambda: clock() > deadline)
            heapq.heappushpop(best, counted.low if counted.low == counted.high else 0)
    return sorted(best, reverse=True)


def rooted(shape: Shape, target: Target) -> Counted:
    return Counted(shape, 0, 0, int(np.bincount(target.lists.kinds)[shape.kinds].argmin()))


def typical(target: Target, size: int) -> float:
    """Return the median frequency of random trees. One that is slow to count gets its bound."""
    counter, shapes, bounds = Counter(target), random_growth(target, size), []
    for _ in range(UNSELECTED):
        shape, end = rooted(next(shapes), target), clock() + 0.2
        bounds.append(counter.exact(shape, 0, lambda end=end: clock() > end).high)
    return statistics.median(bounds)


def gspan(graph: LabelledGraph, size: int, support: int, seconds: float) -> list[int]:
    """Return gBolt's highest frequencies, given the least support that is worth looking for."""
    from fast_gspan.gbolt_wrapper import GBoltWrapper

    indptr, indices, _, _, labels = graph.arrays
    members: dict[object, networkx.Graph] = {}
    for node, name in enumerate(graph.graphs.to_pylist()):
        member = members.setdefault(name, networkx.Graph())
        member.add_node(node, label=labels[node])
        member.add_edges_from((node, end) for end in indices[indptr[node] : indptr[node + 1]])
    miner = GBoltWrapper(min_support=support - 1, max_vertices=size, timeout=seconds)
    before = resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime
    found = miner.mine_frequent_subgraphs([*members.values()])
    print(f"  gSpan took {resource.getrusage(resource.RUSAGE_CHILDREN).ru_utime - before:.1f} s")
    counts = [it["support"] for it in found if len(it["vertices"]) == size]
    return sorted(counts, reverse=True)[:TOP]


def enumerated(graph: LabelledGraph, size: int, support: int) -> list[int]:
    """Return the highest frequencies, by having `match` count every pattern that reaches `support`.

    Patterns grow by an edge at a time, and no code of the motif search is used.
    """
    matcher, counts = Matcher(graph, Options(once_per_graph=graph.graphs is not None)), []

    def frequency(pattern: networkx.Graph) -> int:
        query = LabelledGraph.of(from_object(pattern, allow_no_edges=True))
        if graph.graphs is not None:
            return matcher.answer("", query)["count"]
        images = np.zeros((graph.num_nodes, len(pattern)), bool)
        matcher.answer("", query, lambda rows: images.__setitem__((rows, [*pattern]), True))
        return int(images.sum(0).min())

    def joined(pattern: networkx.Graph, u: int, v: int, label: str) -> networkx.Graph:
        pattern = pattern.copy()
        pattern.add_node(v, label=label)
        pattern.add_edge(u, v)
        return pattern

    level = [networkx.empty_graph(1) for _ in graph.classes]
    for pattern, label in zip(level, graph.classes, strict=True):
        pattern.nodes[0]["label"] = label
    level = [it for it in level if frequency(it) >= support]
    labels = [it.nodes[0]["label"] for it in level]
    while level:
        distinct: list[networkx.Graph] = []
        for it in level:
            steps = [(u, v, it.nodes[v]["label"]) for u, v in networkx.non_edges(it)]
            steps += [(u, len(it), label) for u in it for label in labels if len(it) < size]
            for new in (joined(it, *step) for step in steps):
                if not any(networkx.is_isomorphic(new, old, dict.__eq__) for old in distinct):
                    distinct.append(new)
        counted = [(it, count) for it in distinct if (count := frequency(it)) >= support]
        level = [it for it, _ in counted]
        counts += [count for it, count in counted if len(it) == size]
    return sorted(counts, reverse=True)[:TOP]


def show(method: str, counts: list[int]) -> None:
    print(f"  {method:28} median {statistics.median(counts or [0]):g} of {counts}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target")
    parser.add_argument("--sizes", type=int, nargs="+", default=[10, 15, 20])
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--model", metavar="RUN")
    parser.add_argument("--gspan", type=float, metavar="TIMEOUT", nargs="?", const=600)
    parser.add_argument("--enumerate", action="store_true")
    options = parser.parse_args()
    graph, _ = inputs.load(source_of(options.target, DataConfig()), [], None)
    walk = Walk(options.model, graph) if options.model else None
    miner.time = SimpleNamespace(monotonic=clock)
    next(miner.Miner(Target(graph, 3), 3, 1).rounds(1))
    for size in options.sizes:
        target = Target(graph, size)
        first, *later = miner.Miner(target, size, TOP).rounds(options.seconds)
        # The first round is free of the timeout, so the others get its time as well.
        last, seconds = [first, *later][-1], options.seconds + first.seconds
        counts = [int(it.low) for it in last.motifs]
        print(f"{options.target}, {size} nodes, {seconds:.1f} s")
        show(f"beam, {last.seconds:.1f} s{', proven' * last.proven}", counts)
        if options.gspan:
            show("gSpan", gspan(graph, size, counts[-1], options.gspan))
        if options.enumerate:
            show("enumeration", enumerated(graph, size, counts[-1]))
        if options.gspan or options.enumerate:
            continue
        print(f"  one random tree: median {typical(target, size):g}")
        show("random growth", best_of(random_growth(target, size), target, seconds))
        for by_votes in (False, True) if walk else ():
            counts = best_of(walk.shapes(target, size, by_votes), target, seconds)
            show("walk, by votes" if by_votes else "walk, by total violation", counts)


if __name__ == "__main__":
    main()
