import networkx as nx
import numpy as np
import pytest

from hgnn_dist.matching.query.voting import alignment_matrix, vote
from tests.matching.graphs import planted, random_graph
from tests.matching.patterns import patterns_for


def test_a_node_with_a_set_of_labels_is_placed_only_on_those():
    target, query = nx.path_graph(4), nx.empty_graph(1)
    nx.set_node_attributes(target, dict(enumerate("CNOC")), "label")
    query.nodes[0]["label"] = "N|O"
    graph, (pattern,) = patterns_for(target, [query])
    rows, labels = np.zeros((4, 2), np.float32), graph.arrays.labels
    votes = vote(pattern, rows[:1], graph.arrays, rows, choices=pattern.choices)
    assert votes.best(4).tolist() == [1, 2]
    types = pattern.types, graph.types_in(graph)
    matrix = alignment_matrix(rows[:1], pattern.labels, rows, labels, types, pattern.choices)
    assert matrix.tolist() == [[None, 0, 0, None]]


@pytest.mark.parametrize("labels", [0, 2, 12])
def test_a_vote_is_the_mean_of_each_nodes_least_violation_nearby(labels):
    target, rng = random_graph(0, 300, 360, labels=labels), np.random.default_rng(0)
    apart = nx.floyd_warshall_numpy(target)
    for seed in range(6):
        query = planted(target, 3 + 3 * seed, seed)
        query.nodes[list(query)[seed]].clear()
        graph, (pattern,) = patterns_for(target, [query])
        own, index = (rng.random((len(it), 3), np.float32) for it in (query, target))
        votes = vote(pattern, own, graph.arrays, index)
        violations = ((own[:, None] - index).clip(min=0) ** 2).sum(2)
        wanted = pattern.labels[:, None]
        violations[(wanted >= 0) & (wanted != graph.arrays.labels)] = np.inf
        voters = enumerate(nx.floyd_warshall_numpy(query)[votes.anchor])
        least = [np.where(apart <= k, violations[u], np.inf).min(1) for u, k in voters if k <= 4]
        assert np.isfinite(votes.mean).any()
        np.testing.assert_allclose(votes.mean, np.mean(least, 0), atol=1e-6)
