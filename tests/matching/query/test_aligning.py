import itertools

import networkx as nx
import numpy as np
import pytest

from hgnn_dist.matching.query.aligning import Embedded, Sought, align, misfit
from tests.matching.graphs import planted, random_graph
from tests.matching.patterns import patterns_for


def sides(target, query, own=None, theirs=None):
    graph, (pattern,) = patterns_for(target, [query])
    takes = (pattern.labels[:, None] == np.arange(len(graph.classes) + 1)) | (not graph.classes)
    arrays = type(graph.arrays)(*pattern[:5])
    own = np.zeros((len(query), 1), np.float32) if own is None else own
    theirs = np.zeros((len(target), 1), np.float32) if theirs is None else theirs
    return Sought(arrays, own, takes, pattern.compatible), Embedded.of(graph.arrays, theirs)


def lacking(target, query, images):
    image = dict(zip(query, images, strict=True))
    edges = query.edges(data=True)
    return sum(target.get_edge_data(image[u], image[w]) != data for u, w, data in edges)


@pytest.mark.parametrize("seed", range(6))
def test_a_wide_beam_finds_every_exact_place_and_counts_the_missing_edges_of_the_rest(seed):
    target = random_graph(seed, 9, 16, labels=seed % 3, edge_labels=2 * (seed % 2))
    query, exact = planted(target, 5, seed), set()
    labels = [query.nodes[u].get("label") for u in query]
    for images in itertools.permutations(target, len(query)):
        if labels == [target.nodes[v].get("label") for v in images]:
            exact |= set() if lacking(target, query, images) else {images[0]}
    places = np.array([v for v in target if target.nodes[v].get("label") == labels[0]])
    found = align(*sides(target, query), 0, places, width=2000, budget=99)
    assert set(places[found.missing == 0]) == exact != set()
    for images, missing in zip(found.images.tolist(), found.missing, strict=True):
        mapped = [v for v in images if v >= 0]
        assert len(set(mapped)) == len(mapped)
        assert missing == lacking(target, query, images)


def test_embeddings_lead_a_narrow_beam_to_the_mapping():
    target = nx.random_regular_graph(4, 60, seed=0)
    target = nx.relabel_nodes(target, {node: at for at, node in enumerate(target)})
    query = planted(target, 40, 0)
    origin, theirs = np.array(list(query)), 9 * np.eye(60, dtype=np.float32)
    guided = sides(target, query, theirs[origin], theirs)
    found = align(*guided, 0, origin[:1], width=1, budget=99)
    assert found.images[0].tolist() == origin.tolist()
    assert misfit(*guided, np.array([origin, np.roll(origin, 1)])).tolist() == [0, 81]
    blind = align(*sides(target, query), 0, origin[:1], width=1, budget=0)
    assert blind.unreached[0] > 0
