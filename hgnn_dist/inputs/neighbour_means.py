"""Averaging rows over each node's neighbours, on the whole graph and across workers."""

import torch
from torch import Tensor

from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.kernels import flat
from hgnn_dist.sampling.sampler import NO_BLOCK, own_blocks
from hgnn_dist.store.row_table import RowTable
from hgnn_dist.store.view import GraphView


class NeighbourMeans:
    """One step of a random walk over the edges that carry messages, for rows of a given width.

    Every worker must create it and call it together. It keeps a copy of the worker's edges.
    """

    def __init__(self, graph: GraphView, width: int) -> None:
        own = own_blocks(graph, graph.messages, chunk_rows(width))
        self._graph, self._blocks = graph, list(graph.channel.in_lockstep(own, NO_BLOCK))

    def __call__(self, rows: Tensor) -> Tensor:
        """Replace each of [own nodes, width] rows by the mean of its neighbours', or by zeros."""
        graph, means = self._graph, [rows[:0]]
        table = RowTable([rows], rows.shape[1], graph.bounds, graph.channel, rows.dtype)
        for nodes, block in self._blocks:
            shares = 1 / block.indptr.diff().clamp_min(1).to(rows.dtype)
            weights = torch.zeros_like(shares), shares, shares.new_ones(len(nodes))
            means.append(flat.weighted_sum(table.take(nodes), block, *weights, "auto"))
        return torch.cat(means)
