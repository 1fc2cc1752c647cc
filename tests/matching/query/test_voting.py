import networkx as nx
import numpy as np

from hgnn_dist.matching.query.voting import alignment_matrix, vote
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
