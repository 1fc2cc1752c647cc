"""Ranking nodes among all the nodes of the graph, by their distance from a query node.

Every worker must make the same calls, with the same arguments. Each scans its own nodes.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from hgnn_dist.distributed.group import Group
from hgnn_dist.graph.adjacency import find
from hgnn_dist.graph.rows import Ragged, chunk_rows
from hgnn_dist.jit import compiled
from hgnn_dist.nn.manifolds import Manifold
from hgnn_dist.store import fields
from hgnn_dist.store.row_table import RowTable
from hgnn_dist.store.view import GraphView

TIE = 1e-9  # separations that differ by less than this, beyond their rounding errors, are equal


class Candidates(NamedTuple):
    """The [Q] type of node that each query `wants`, and the `types` of this worker's nodes."""

    wants: np.ndarray
    types: np.ndarray


def wanted_types(graph: GraphView, queries: np.ndarray) -> np.ndarray:
    """Return the type of node that each of [Q] queries can link to, or 0 if it can link to any."""
    if not (manifest := graph.store.manifest).sides:
        return np.zeros(len(queries), np.int64)
    return manifest.other_side(np.asarray(graph.take(fields.NODE_TYPE, queries)))


def other_side(graph: GraphView, queries: np.ndarray) -> Candidates | None:
    """Return the nodes that [Q] queries can link to, or None if they can link to any."""
    if not graph.store.manifest.sides:
        return None
    return Candidates(wanted_types(graph, queries), graph.local(fields.NODE_TYPE))


def _scan(
    manifold: Manifold,
    queries: Tensor,
    embeddings: RowTable,
    candidates: Candidates | None,
    rounding: int = 0,
) -> Iterator[tuple[int, Tensor]]:
    """Yield the first node of each chunk of this worker's nodes, and [Q, chunk] separations.

    A node that is not among the `candidates` is infinitely far away.
    """
    for first, rows in embeddings.chunks(chunk_rows(max(len(queries), embeddings.width))):
        separations = manifold.separations(queries, rows.to(queries.device), rounding)
        if candidates:
            types = candidates.types[first - embeddings.nodes.start :][: len(rows)]
            unfit = torch.from_numpy(candidates.wants[:, None] != types)
            separations.masked_fill_(unfit.to(separations.device), torch.inf)
        yield first, separations


def count_closer(
    manifold: Manifold,
    embeddings: RowTable,
    group: Group,
    queries: np.ndarray,
    targets: Ragged,
    excluded: Ragged,
    candidates: Candidates | None = None,
    points: Tensor | None = None,
) -> np.ndarray:
    """Count the nodes that are at least as close to a query as each of its targets.

    A tie counts against the target, so that embeddings that have collapsed to a point rank last.

    Args:
        queries: [Q] nodes. A query does not count for itself.
        targets: Q lists of the nodes to rank, T in all.
        excluded: Q sorted lists of nodes that do not count. They should include the targets.
        candidates: If given, no other nodes count.
        points: [Q, dim] from which to measure, if not from the queries' own embeddings.

    Returns:
        [T] counts, which are filtered ranks less 1. Each query's nearest target comes first.
    """
    query_rows = embeddings.take(queries).to(group.device) if points is None else points
    target_rows = embeddings.take(targets.values).to(group.device)
    # Targets are rounded up and the other nodes down, so that rounding cannot break a tie.
    bounds = [
        manifold.separations(query[None], rows, rounding=1)[0].sort().values
        for query, rows in zip(
            query_rows, target_rows.split(np.diff(targets.indptr).tolist()), strict=True
        )
    ]
    limits = torch.cat(bounds).cpu().numpy() * (1 + TIE) + TIE
    counts = np.zeros(len(limits), np.int64)
    for first, separations in _scan(manifold, query_rows, embeddings, candidates, rounding=-1):
        _count(separations.cpu().numpy(), first, queries, targets.indptr, limits, excluded, counts)
    running = np.r_[0, np.sum(group.all_gather_object(counts), axis=0).cumsum()]
    return running[1:] - running[targets.indptr[targets.row_ids()]]


@compiled
def _count(
    separations: np.ndarray,
    first: int,
    queries: np.ndarray,
    indptr: np.ndarray,
    limits: np.ndarray,
    excluded: Ragged,
    counts: np.ndarray,
) -> None:
    """Count each node once, at the smallest of the query's `limits` that it is within."""
    for query in range(len(queries)):
        start, stop = indptr[query], indptr[query + 1]
        for column in range(separations.shape[1]):
            node, value = first + column, separations[query, column]
            if value > limits[stop - 1] or node == queries[query]:
                continue
            if find(excluded.values, excluded.indptr[query], excluded.indptr[query + 1], node) < 0:
                counts[start + np.searchsorted(limits[start:stop], value)] += 1


def nearest(
    manifold: Manifold,
    embeddings: RowTable,
    group: Group,
    queries: np.ndarray,
    excluded: Ragged,
    top: int,
    candidates: Candidates | None = None,
    points: Tensor | None = None,
) -> np.ndarray:
    """Find the `top` nearest nodes of each query, other than itself.

    Args:
        queries: [Q] nodes.
        excluded: Q lists of nodes to leave out.
        candidates: If given, all other nodes are left out too.
        points: As for `count_closer`.

    Returns:
        [Q, at most top] nodes, the nearest first, and then -1 where there are too few.
    """
    # Pairs of a query's position and a node that it must not get, sorted by node.
    masked = np.c_[np.r_[excluded.row_ids(), : len(queries)], np.r_[excluded.values, queries]]
    masked = masked[np.argsort(masked[:, 1])]
    best = [torch.empty(len(queries), 0, dtype=dtype) for dtype in (torch.float64, torch.int64)]
    query_rows = embeddings.take(queries).to(group.device) if points is None else points
    for first, separations in _scan(manifold, query_rows, embeddings, candidates):
        width = separations.shape[1]
        here = masked[slice(*np.searchsorted(masked[:, 1], [first, first + width]))]
        separations[here[:, 0], here[:, 1] - first] = torch.inf
        values, columns = separations.topk(min(top, width), largest=False)
        best = _merge_top([best, [values.cpu(), columns.cpu() + first]], top)
    values, nodes = _merge_top(group.all_gather_object(best), top)
    return nodes.masked_fill(~values.isfinite(), -1).numpy()


def _merge_top(candidates: list[list[Tensor]], top: int) -> list[Tensor]:
    """Merge pairs of [Q, any] values and nodes, keeping each query's `top` smallest values."""
    values, nodes = (torch.cat(parts, dim=1) for parts in zip(*candidates, strict=True))
    values, columns = values.topk(min(top, values.shape[1]), largest=False)
    return [values, nodes.gather(1, columns)]
