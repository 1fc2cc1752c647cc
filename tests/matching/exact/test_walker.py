"""The compiled search on graphs with many twins and shared candidates, paused and divided."""

import itertools
import random

import igraph
import networkx as nx
import numpy as np
import pytest

from hgnn_dist.matching.exact.backtrack import COUNT, LIST, TALLY
from hgnn_dist.matching.exact.filtering import Filter
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.exact.symmetry import ascending, symmetry
from hgnn_dist.matching.exact.walker import Walker
from tests.matching.graphs import labelled, planted, random_graph


def case(seed):
    """Return a target in which some nodes are copies of others, and a query of one or two parts."""
    rng = random.Random(seed)
    directed, nodes = rng.random() < 0.25, rng.randint(7, 16)
    edges = int(nodes * rng.uniform(1.1, 2.2 + directed))
    target = random_graph(seed, nodes, edges, directed, labels=rng.randint(1, 4))
    for copy in range(nodes, nodes + rng.randint(0, 5)):
        node = rng.randrange(copy)
        arcs = [*target.edges(node), *(target.in_edges(node) if directed else ())]
        target.add_node(copy, **target.nodes[node])
        target.add_edges_from([copy if end == node else end for end in arc] for arc in arcs)
        if rng.random() < 0.5:
            target.add_edge(node, copy)
    query = planted(target, rng.randint(3, 7), seed, drop=rng.choice([0, 0.3, 1]))
    if rng.random() < 0.3:
        query.add_edge(*rng.sample(list(query), 2))
    if rng.random() < 0.25 and len(query) < 6:
        query = nx.disjoint_union(query, planted(target, rng.randint(1, 2), seed + 1))
    return target, nx.convert_node_labels_to_integers(query), rng.random() < 0.3


def by_igraph(target, query, induced):
    big, small = (igraph.Graph(len(g), list(g.edges), g.is_directed()) for g in (target, query))
    labels = nx.get_node_attributes(target, "label")
    domains = [[v for v in target if labels[v] == label] for _, label in query.nodes(data="label")]
    return sorted(map(tuple, big.get_subisomorphisms_lad(small, domains, induced)))


def walk(target, pattern, mode, rng):
    """Return the mappings written and the count, from tiny slices and many forks."""
    sieve = Filter(target)
    filtering = sieve.space(plan := sieve.plan(pattern))
    try:
        while True:
            next(filtering)
    except StopIteration as end:
        if not (space := end.value):
            return [], 0
    walkers, idle, rows, count = [Walker(plan, space, mode, None)], [], [], 0
    while walkers:
        walker = walkers.pop(rng.randrange(len(walkers)))
        rows += map(tuple, walker.advance(rng.choice([1, 100, 3000])).tolist())
        if walker.done:
            count += walker.count()
            idle.append(walker)
            continue
        walkers.append(walker)
        if len(walkers) < 3 and rng.random() < 0.2 and (other := walker.fork(*idle[-1:] or [None])):
            del idle[-1:]
            walkers.append(other)
    return sorted(rows), count


def check(seed):
    (target, query, induced), rng = case(seed), random.Random(seed)
    want, graph = by_igraph(target, query, induced), labelled(target)
    pattern = Patterns(graph, induced).of(labelled(query))
    assert walk(graph, pattern, LIST, rng)[0] == want
    assert walk(graph, pattern, COUNT, rng)[1] == len(want)
    examples, count = walk(graph, pattern, TALLY, rng)
    assert (count, bool(examples)) == (len(want), bool(want))
    assert set(examples) <= set(want)

    def subgraph(row):
        pairs = itertools.chain(query.edges, zip(query, query, strict=True))
        kind = tuple if query.is_directed() else frozenset
        return frozenset(kind((row[u], row[w])) for u, w in pairs)

    pattern = pattern._replace(ascending=ascending(symmetry(pattern).orbits))
    once, subgraphs = walk(graph, pattern, LIST, rng)[0], set(map(subgraph, want))
    assert len(once) == len(subgraphs) == walk(graph, pattern, COUNT, rng)[1]
    assert set(map(subgraph, once)) == subgraphs
    return len(want)


@pytest.mark.parametrize("seeds", [range(100), range(100, 200)], ids=str)
def test_every_mode_agrees_with_igraph_however_the_work_is_divided(seeds):
    counts = np.array([check(seed) for seed in seeds])
    assert (counts == 0).sum() > 5
    assert (counts > 100).sum() > 15
