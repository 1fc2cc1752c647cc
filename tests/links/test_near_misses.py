"""Wrong tails near the head, for the relations whose triples restate each other."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

from hgnn_dist.links.relations import Relations, local_triples
from hgnn_dist.tasks.links import softmax
from hgnn_dist.tasks.links.near_misses import TrainingTriples
from tests.links import graphs
from tests.links.test_ranking_runs import shipped
from tests.samples import train


def twins(count=300):
    """A bushy tree of `parent`, and a symmetric `twin` between leaves, one way of some held out."""
    rows = [(node, "parent", node // 30, "train") for node in range(1, count)]
    for at, node in enumerate(range(30, count, 2)):
        split = ["train", "train", "val", "test"][at % 4]
        rows += [(node, "twin", node + 1, "train"), (node + 1, "twin", node, split)]
    # With no held-out pair of its own, a split would be drawn from the training edges.
    rows += [(1, "twin", 2, "val"), (3, "twin", 4, "test")]
    return pd.DataFrame(rows, columns=["src", "label", "dst", "split"])


def opened(folder, edges):
    graph = graphs.view(graphs.write(folder, edges), directed=True)
    relations = Relations(graph.store.manifest.edge_classes, True)
    return TrainingTriples(graph, relations), relations.both_ways(
        local_triples(graph, relations, 0)
    )


def test_they_are_wrong_and_near_and_as_frequent_as_restated_triples(tmp_path):
    own, triples = opened(tmp_path, graphs.families())
    peer = nx.MultiDiGraph(
        [(head, tail, relation, {}) for head, tail, relation in triples.tolist()]
    )
    restated = np.array([peer.number_of_edges(head, tail) > 1 for head, tail, _ in triples])
    shares = pd.Series(restated).groupby(triples[:, 2]).mean()
    assert own.restated[shares.index] == pytest.approx(shares.to_numpy())
    assert shares.min() == 0 < 0.6 < shares.max()

    seeds = np.full(len(triples), 7)
    misses = own.near_misses(triples, seeds)
    rows, nodes = np.nonzero(misses >= 0)[0], misses[misses >= 0]
    heads, _, relations = triples[rows].T
    assert set(relations) == set(shares.index[shares > 0])
    assert {nx.shortest_path_length(peer, *it) for it in zip(heads, nodes, strict=True)} == {
        0,
        1,
        2,
        3,
    }
    for head, node, relation in zip(heads, nodes, relations, strict=True):
        assert not peer.has_edge(head, node, relation)
        assert not peer.has_edge(node, head, relation)
    assert not np.array_equal(own.near_misses(triples, seeds + 1), misses)


def test_there_are_none_if_whole_pairs_are_held_out(tmp_path):
    own, triples = opened(tmp_path, graphs.families().drop(columns="split"))
    assert own.near_misses(triples, np.full(len(triples), 7)).size == 0


def test_they_tell_a_twin_from_its_siblings(tmp_path, monkeypatch):
    given = shipped("knowledge_graph", graphs.write(tmp_path / "data", twins()))
    given |= {"train.negatives": 4, "train.batch_size": 64, "train.epochs": 10}
    with_them = train(tmp_path / "with", given)["test"]["mrr"]
    monkeypatch.setattr(softmax, "NEAR_MISS", 0.0)
    without = train(tmp_path / "without", given)["test"]["mrr"]
    assert with_them > without + 0.2
