"""First points for a node table: random vectors, smoothed along edges until neighbours agree.

Gradient steps carry what they learn one edge at a time, so from a random start a sparse graph takes
hundreds of epochs to unfold. This is the power iteration of FastRP (Chen and others 2019).
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from hgnn_dist.graph.keyed import uniform_rows
from hgnn_dist.inputs.neighbour_means import NeighbourMeans
from hgnn_dist.store import fields
from hgnn_dist.store.view import GraphView

ROUNDS = 40
NOISE = 0.1  # of the random vectors stays, so that no two nodes start at one point


def smooth_tangents(graph: GraphView, dim: int, seed: int) -> Tensor:
    """Return [own nodes, dim] vectors of length about 1. Every worker must call this.

    Only the edges that carry messages are used, and the partitioning changes only the rounding.
    """
    first = normalize(torch.from_numpy(uniform_rows(graph.local(fields.KEYS), dim, seed)))
    rows, means = first, NeighbourMeans(graph, dim)
    for _ in range(ROUNDS):
        rows = rows + means(rows)
        sums = torch.stack(graph.group.all_gather_object(rows.sum(0, dtype=torch.float64)))
        rows = normalize(rows - sums.sum(0).float() / graph.num_nodes)
    return rows + NOISE * first
