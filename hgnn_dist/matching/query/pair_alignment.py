"""Re-ranking the pairs of an evaluation protocol, as the places of a target are."""

from collections.abc import Callable

import numpy as np

from hgnn_dist.matching.exact.labelled import GraphArrays
from hgnn_dist.matching.pairs.subgraphs import EncodedGraph, SubgraphBatch, union
from hgnn_dist.matching.query.aligning import Embedded, Sought, align, misfit
from hgnn_dist.matching.query.ranking import ANY, wide_beam


def aligned(
    targets: SubgraphBatch, queries: SubgraphBatch, embed: Callable[[EncodedGraph], np.ndarray]
) -> np.ndarray:
    """Align the queries 2t and 2t + 1 with target t, anchor to anchor.

    Args:
        embed: Returns the [N, D] float32 embeddings of a graph's nodes.

    Returns:
        [queries, 2] the number of missing edges, and the mean violation of the aligned nodes.
    """
    whole = union(targets, queries)
    starts, embeddings = np.r_[0, targets.sizes, queries.sizes].cumsum(), embed(whole)
    relations, edge_types = np.unique(whole.relations, return_inverse=True)
    compatible = relations[:, None] & ~relations == 0
    present, labels = np.unique(whole.labels, return_inverse=True)
    arrays = GraphArrays(whole.indptr, whole.indices, edge_types, np.zeros_like(labels), labels)
    target, result = Embedded.of(arrays, embeddings), np.empty((len(queries.sizes), 2))
    for q, row in enumerate(result):
        nodes = slice(*starts[len(targets.sizes) + q :][:2])
        indptr, anchor = whole.indptr[nodes.start : nodes.stop + 1], starts[q // 2 :][:1]
        arcs = slice(indptr[0], indptr[-1])
        edges = indptr - indptr[0], whole.indices[arcs] - nodes.start, edge_types[arcs]
        takes = labels[nodes, None] == np.arange(len(present))
        own = GraphArrays(*edges, arrays.loops[nodes], labels[nodes])
        query = Sought(own, embeddings[nodes], takes, compatible)
        found = align(query, target, 0, anchor, wide_beam(len(takes)), ANY)
        missing = found.missing[0] if takes[0, labels[anchor[0]]] else len(edges[1]) // 2
        row[:] = missing, misfit(query, target, found.images)[0]
    return result
