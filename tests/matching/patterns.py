"""The mappings that a `Pattern` stands for, by plain enumeration."""

import numpy as np

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import source_of
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.query import inputs


def patterns_for(target, queries, induced=False):
    graph, loaded = inputs.load(source_of(target, DataConfig()), queries, None)
    return graph, [Patterns(graph, induced).of(query.graph) for query in loaded]


def type_matrix(graph):
    matrix = np.diag(graph.loops)
    matrix[np.repeat(np.arange(len(matrix)), np.diff(graph.indptr)), graph.indices] = (
        graph.edge_types
    )
    return matrix


def mappings_of(pattern, target):
    if pattern is None:
        return []
    ours, theirs, found = type_matrix(pattern), type_matrix(target.arrays), [()]
    for u in range(len(ours)):
        choices = pattern.choices[pattern.choices[:, 0] == u, 1]
        assert pattern.labels[u] == (choices[0] if len(choices) == 1 else -1)
        nodes = np.flatnonzero(np.isin(target.arrays.labels, choices) | (not len(choices))).tolist()
        longer = ((*images, v) for images in found for v in nodes if v not in images)
        fits = pattern.compatible
        found = [it for it in longer if fits[ours[u, : u + 1], theirs[it[-1], it]].all()]
    return [it for it in found if all(it[u] < it[w] for u, w in pattern.ascending)]
