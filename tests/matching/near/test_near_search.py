import itertools
import random
from collections import Counter

import networkx as nx
import numpy as np
import pytest

from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.exact.profiles import Profiles
from hgnn_dist.matching.near import search
from tests.matching.graphs import labelled, planted, random_graph


def near(target, query, budget, top=10**6, induced=False):
    ours, theirs = labelled(query), labelled(target)
    if (pattern := Patterns(theirs, induced).of(ours)) is None:
        return []
    profiles = Profiles.of(*theirs.arrays[:2], theirs.arrays.labels)
    run = search.NearSearch(search.NearTarget(theirs, profiles), ours, pattern, budget, top)
    list(run.run())
    assert run.complete
    return [(tuple(theirs.ids.take(it.images).to_pylist()), it.missing) for it in run.places()]


def brute_force(target, query, budget, induced):
    """Return the missing edges of every mapping within the budget. The query is on 0..n-1."""

    def has(graph, u, v, data):
        return graph.has_edge(u, v) and graph[u][v] == data

    found = {(): []}
    for u in query:
        longer = {}
        edges = [it for it in query.edges(data=True) if max(it[:2]) == u]
        for (before, missing), v in itertools.product(found.items(), target):
            if v in before or target.nodes[v] != query.nodes[u]:
                continue
            f = (*before, v)
            lost = missing + [(a, b) for a, b, data in edges if not has(target, f[a], f[b], data)]
            pairs = [it for w in range(u + 1) for it in ((u, w), (w, u))] if induced else []
            present = [(a, b) for a, b in pairs if target.has_edge(f[a], f[b])]
            if len(lost) <= budget and all(
                has(query, a, b, target[f[a]][f[b]]) for a, b in present
            ):
                longer[f] = sorted(lost)
        found = longer
    return found


def largest_pieces(query, images, missing):
    pieces = nx.utils.UnionFind(query)
    for edge in set(query.edges) - set(missing):
        pieces.union(*edge)
    pieces = [{images[u] for u in it} for it in pieces.to_sets()]
    return [it for it in pieces if len(it) == max(map(len, pieces))]


def check(target, query, budget, induced):
    """Compare with brute force, and return how many places are connected and how many are not."""
    every, got = (
        brute_force(target, query, budget, induced),
        near(target, query, budget, 10**6, induced),
    )
    assert all(every[images] == missing for images, missing in got)
    assert len({frozenset(images) for images, _ in got}) == len(got)
    pieces = {images: largest_pieces(query, images, missing) for images, missing in every.items()}
    rank = {it: (len(every[it]), len(pieces[it][0]) < len(query)) for it in every}
    listed = [images for images, _ in got]
    assert listed == sorted(listed, key=rank.get)
    at = {frozenset(it): rank[it] for it in listed}
    covered = {}  # the rank of the first place that holds each target node
    for images in listed:
        assert not rank[images][1] or any(it.isdisjoint(covered) for it in pieces[images])
        covered = dict.fromkeys(images, rank[images]) | covered
    for images, (cost, apart) in rank.items():
        if not apart:
            assert at[frozenset(images)] <= (cost, apart)
        else:
            for piece in pieces[images]:
                assert min(covered.get(node, (np.inf,)) for node in piece) <= (cost, apart)
    assert near(target, query, budget, 3, induced) == got[:3]
    return Counter(rank[it][1] for it in listed)


def case(seed, nodes, size, directed, labels, edge_labels, loops):
    rng, shape = random.Random(seed), (directed, labels, edge_labels, loops)
    target = random_graph(seed, nodes, rng.randrange(nodes - 2, 2 * nodes), *shape)
    if seed % 3:
        query = nx.convert_node_labels_to_integers(planted(target, size, seed))
        for _ in range(2):
            ends = rng.sample(sorted(query), 2)
            query.add_edge(*ends, **({"label": rng.randrange(edge_labels)} if edge_labels else {}))
    else:
        query = random_graph(
            seed + 1, size, rng.randrange(size - 1, size + 3), *shape[:3], loops > 0
        )
    return target, query, rng.randrange(4)


@pytest.mark.parametrize("induced", [False, True])
@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(
    ("nodes", "size", "labels", "edge_labels", "loops"),
    [(7, 4, 0, 0, 0), (13, 7, 4, 0, 0), (9, 5, 2, 2, 2)],
)
def test_places_agree_with_brute_force(induced, directed, nodes, size, labels, edge_labels, loops):
    kinds = Counter()
    for seed in range(12):
        kinds += check(*case(seed, nodes, size, directed, labels, edge_labels, loops), induced)
    assert kinds[False] > 1


def test_pauses_and_postponed_roots_lose_nothing(monkeypatch):
    monkeypatch.setattr(search, "PATIENCE", 30)
    monkeypatch.setattr(search, "SLICE", 20)
    monkeypatch.setattr(search, "SOLO_WORK", 0)
    kinds = Counter()
    for seed in (*range(40), 993):
        kinds += check(*case(seed, 13, 7, False, 4, 0, 0), induced=False)
    assert min(kinds[False], kinds[True]) > 3


def test_a_disconnected_query_may_fall_into_more_pieces():
    query = nx.disjoint_union_all([nx.path_graph(2)] * 3)
    target = nx.disjoint_union_all([nx.path_graph(2)] * 2 + [nx.empty_graph(2)])
    assert near(target, query, 0) == []
    assert check(target, query, 1, induced=False) == {True: 1}


def test_a_hub_outgrows_the_first_pool():
    target, query = nx.star_graph(3000), nx.cycle_graph(4)
    target.add_edge(2998, 2999)
    places = near(target, query, 1, top=10**4)
    assert {frozenset(images) for images, _ in places} == {
        frozenset({0, 2998, 2999, leaf}) for leaf in range(1, 3001) if leaf not in (2998, 2999)
    }
