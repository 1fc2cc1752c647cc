"""The sources of a shortlist, against a sort of dense scores."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.preprocessing import normalize, scale

from hgnn_dist.graph.rows import Ragged
from hgnn_dist.links import indexes
from hgnn_dist.links.cosines import Cosines
from hgnn_dist.links.questions import Queries
from hgnn_dist.links.relations import Relations
from hgnn_dist.links.scorer import Scorer
from hgnn_dist.links.selection import SWEEP, Selector
from hgnn_dist.links.signals.evidence import Evidence
from hgnn_dist.links.signals.spaces import KINDS
from hgnn_dist.links.signals.sparse import dense, distinct
from hgnn_dist.links.signals.walks import Walk, Walks
from hgnn_dist.store import fields
from tests.links import graphs


def everyone(graph):
    nodes = np.arange(graph.num_nodes)
    return Queries(nodes, 0 * nodes), Ragged(*graph.take(graph.messages, nodes))


def highest(graph, scores, top):
    """Each node's unlinked nodes of the highest positive scores, and then -1."""
    scores = np.where(graphs.matrix(graph) + np.eye(graph.num_nodes), 0, scores)
    keys = np.broadcast_to(graph.local(fields.KEYS), scores.shape)
    order = np.lexsort((keys, -scores))[:, :top]
    return np.where(np.take_along_axis(scores, order, 1) > 0, order, -1)


@pytest.mark.parametrize("two_sided", [False, True])
def test_walks_that_reach_few_nodes_or_many_name_the_best(tmp_path, two_sided):
    rng = np.random.default_rng(0)
    sparse, crowded = rng.integers(40, 500, (500, 2)), rng.integers(40, size=(300, 2))
    names = ["user", "item"] if two_sided else ["src", "dst"]
    graph = graphs.view(graphs.write(tmp_path, pd.DataFrame(np.r_[sparse, crowded], columns=names)))
    a, selector = graphs.matrix(graph), Selector(graph)
    counts = a @ a + a @ a @ a
    assert 0.03 < np.mean((counts > 0) @ a.sum(1) * SWEEP > len(a)) < 0.97  # both ways are taken
    if two_sided:
        counts *= graph.local(fields.NODE_TYPE)[:, None] != graph.local(fields.NODE_TYPE)

    def product(queries):
        return Walks(graph).product(queries.nodes, Walk(1, 1, 0))

    for top in (5, 60):
        found = selector.by_product(product, *everyone(graph), top)
        assert np.array_equal(found, highest(graph, counts, top))


def test_rules_name_the_grandparent(tmp_path):
    graph = graphs.view(graphs.write(tmp_path, graphs.families()), directed=True)
    relations = Relations(graph.store.manifest.edge_classes, True)
    typed, nodes = Evidence(graph, relations).typed, np.arange(graph.num_nodes)
    queries = Queries(nodes, np.full(len(nodes), relations.find("grandparent", False)))
    product = partial(typed.product, rules=typed.mine())
    best = Selector(graph).by_product(product, queries, Ragged.of(0 * nodes, nodes[:0]), 1)[:, 0]
    assert np.array_equal(best[best >= 0], dense(product(queries)).argmax(1)[best >= 0])
    ids = np.array(graph.store.nodes(["id"])["id"])
    true = dict(graphs.families().query("label == 'grandparent'")[["src", "dst"]].values)
    assert np.mean([true.get(ids[u]) == ids[v] for u, v in enumerate(best) if v >= 0]) > 0.7


@pytest.mark.parametrize("way", [(KINDS, "own"), (("own",), "around"), (("around",), "own")])
def test_an_index_of_dense_vectors_finds_most_of_the_highest_cosines(tmp_path, way, monkeypatch):
    """Half of the nodes have no neighbours, and so a zero vector around them."""
    rng = np.random.default_rng(0)
    edges = pd.DataFrame(rng.integers(500, size=(1500, 2)), columns=["src", "dst"])
    x = rng.normal(size=(1000, 24)).astype("f")
    nodes = pd.DataFrame({"id": range(1000), "features": list(x)})
    graph = graphs.view(graphs.write(tmp_path, edges, nodes))
    own = normalize(scale(x.astype(float)))[graph.store.source_rows()]
    vectors = {"own": own, "around": normalize(graphs.matrix(graph) @ own)}
    true = highest(graph, sum(vectors[it] for it in way[0]) @ vectors[way[1]].T, 400)
    scorer = Scorer(None, None, graph)
    cosines = Cosines(Evidence(graph, None).spaces["features"], graph, Selector(graph), scorer)

    def recall(top):
        found, wanted = cosines.best(way, *everyone(graph), top), true[:, :top]
        assert abs(np.sum(found < 0) - np.sum(wanted < 0)) <= 0.02 * found.size
        return np.concatenate([np.isin(b[b >= 0], a) for a, b in zip(found, wanted, strict=True)])

    monkeypatch.setattr(indexes, "QUICK_SCAN", 0)
    monkeypatch.setattr(indexes, "QUICK_CELLS", 0)
    scorer.expect(1, exact=True, repeated=True)
    assert recall(24).mean() > 0.999
    scorer.expect(1, exact=False, repeated=True)
    assert 0.9 < recall(24).mean() < 0.999
    assert recall(400).mean() > 0.9
    alone = np.flatnonzero(true[:, 0] < 0)[:1]
    assert (cosines.best(way, *(it.take(alone) for it in everyone(graph)), 5) == -1).all()


@pytest.mark.parametrize("count", [0, 1, 2, 5000])
def test_distinct_values_are_numbered_in_the_order_of_first_use(count):
    values = np.random.default_rng(0).integers(-900, 900, count) << 40
    for found, expected in zip(distinct(values), pd.factorize(values)[::-1], strict=True):
        assert np.array_equal(found, expected)
