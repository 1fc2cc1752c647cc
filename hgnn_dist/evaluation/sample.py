"""A bounded sample of an embedded graph, for pictures."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.evaluation.inference import Embeddings
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.store import fields
from hgnn_dist.store.node_ids import NodeIds
from hgnn_dist.store.view import GraphView

MAX_VALUES = 1 << 24
EDGES_PER_NODE = 8


class EmbeddingSample(NamedTuple):
    """N nodes of a graph of `of_nodes`.

    Attributes:
        tangents: [N, dim] tangent vectors at K = 1, or if `flat`, Euclidean points.
        edges: [E, 2] pairs of rows.
        labels: [N] indices into `classes`, or -1. A node with several has its first.
        ids: The user's id of each node, as TYPE:ID if types have their own ids.
    """

    tangents: np.ndarray
    edges: np.ndarray
    labels: np.ndarray
    classes: list[int | str]
    ids: list[int | str]
    of_nodes: int
    flat: bool = False


def sample_embeddings(embeddings: Embeddings, graph: GraphView, limit: int) -> EmbeddingSample:
    """Sample at most `limit` nodes. Every worker must call this, and only rank 0 gets any."""
    (table, _, curvature), group = embeddings, graph.group
    rng, manifest = np.random.default_rng(0), graph.store.manifest
    limit, count = min(limit, MAX_VALUES // table.width), graph.num_nodes
    # Beyond the limit, each chosen node brings a neighbour, or there would be few edges to draw.
    keys = np.arange(count) if count <= limit else rng.choice(count, limit // 2, replace=False)
    nodes = np.asarray(graph.take(fields.BY_KEY, keys[:0] if group.rank else keys))
    nodes = np.union1d(nodes, graph.neighbours(nodes, 1, rng).values)
    drawn = graph.neighbours(nodes, EDGES_PER_NODE, rng)
    other = np.searchsorted(nodes, drawn.values).clip(max=len(nodes) - 1)
    ends = np.sort(np.c_[drawn.row_ids(), other][nodes[other] == drawn.values], axis=1)
    labels = np.full(len(nodes), MISSING)
    if manifest.classes:
        stored = graph.take(fields.LABELS, nodes)
        if isinstance(stored, Ragged):
            has = np.diff(stored.indptr) > 0
            labels[has] = stored.values[stored.indptr[:-1][has]]
        else:
            labels = stored
    ids = NodeIds(graph).names(group.broadcast_object(nodes))[: len(nodes)].to_pylist()
    tangents = table.take(nodes).numpy() / np.float32((curvature or 1) ** 0.5)
    edges = np.unique(ends, axis=0)
    return EmbeddingSample(tangents, edges, labels, manifest.classes, ids, count, curvature is None)
