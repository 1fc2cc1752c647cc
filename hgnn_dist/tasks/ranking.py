"""Ranking given nodes among all the nodes of the graph, by their distance from a query."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.graph.adjacency import find
from hgnn_dist.graph.row_table import RowTable
from hgnn_dist.graph.rows import Ragged, chunk_rows
from hgnn_dist.group import Group
from hgnn_dist.jit import compiled
from hgnn_dist.models.encoder import Encoder

# Separations that differ by less are ties: one pair's may be rounded in two ways.
TIE = 1e-9


def separations(encoder: Encoder, queries: Tensor, table: RowTable) -> Iterator[tuple[int, Tensor]]:
    """[queries, nodes] for chunks of this worker's nodes, each with its first node."""
    for first, rows in table.chunks(chunk_rows(max(len(queries), table.width))):
        yield first, encoder.separations(queries, rows.to(queries.device))


def rivals(
    encoder: Encoder,
    table: RowTable,
    group: Group,
    queries: np.ndarray,
    wanted: Ragged,
    exempt: Ragged,
) -> np.ndarray:
    """For each query's `wanted` nodes, nearest first: how many nodes are at least as near.

    The query itself and its `exempt` nodes, which are sorted, do not count. Ties do, so that an
    embedding that has collapsed ranks last and not first. Every worker gives the same arguments.
    """
    own, others = (table.take(nodes).to(group.device) for nodes in (queries, wanted.values))
    limits = [
        encoder.separations(query[None], rows)[0].sort().values
        for query, rows in zip(own, others.split(np.diff(wanted.indptr).tolist()), strict=True)
    ]
    reach = torch.cat(limits).cpu().numpy() * (1 + TIE) + TIE
    counts = np.zeros(len(reach), np.int64)
    for first, apart in separations(encoder, own, table):
        _count(apart.cpu().numpy(), first, queries, wanted.indptr, reach, exempt, counts)
    running = np.r_[0, np.sum(group.gather(counts), axis=0).cumsum()]
    return running[1:] - running[wanted.indptr[wanted.owners()]]


@compiled
def _count(
    apart: np.ndarray,
    first: int,
    queries: np.ndarray,
    indptr: np.ndarray,
    reach: np.ndarray,
    exempt: Ragged,
    counts: np.ndarray,
) -> None:
    """Count each rival once, at the nearest of the query's limits that takes it in."""
    for query in range(len(queries)):
        start, stop = indptr[query], indptr[query + 1]
        for column in range(apart.shape[1]):
            node, value = first + column, apart[query, column]
            if value > reach[stop - 1] or node == queries[query]:
                continue
            if find(exempt.values, exempt.indptr[query], exempt.indptr[query + 1], node) < 0:
                counts[start + np.searchsorted(reach[start:stop], value)] += 1
