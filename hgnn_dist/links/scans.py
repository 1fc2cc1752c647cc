"""From each worker's scores of its own nodes to ranks among all."""

from collections.abc import Callable, Iterator

import numpy as np

from hgnn_dist.evaluation.ranking import other_side
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.jit import compiled
from hgnn_dist.links.questions import Queries, Questions
from hgnn_dist.store.view import GraphView

Scan = Callable[[Queries], np.ndarray]  # gives new [Q, own nodes] float32 scores; higher is better
SCORES_PER_SCAN, QUERIES_PER_SCAN = 1 << 22, (16, 256)
TIE = 1e-5  # sums in another order differ by less than this share


def scan_rows(graph: GraphView, count: int, least: int = 0) -> Iterator[np.ndarray]:
    """Cut the positions of `count` queries into as many as one scan should take, or `least`."""
    fewest, most = QUERIES_PER_SCAN
    size = max(fewest, least, min(SCORES_PER_SCAN // int(np.diff(graph.bounds).max()), most))
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))


def count_ahead(graph: GraphView, scan: Scan, questions: Questions) -> np.ndarray:
    """Count for each of T targets the wrong answers that score higher, and half of the ties."""
    counts = [np.empty(0)]
    for rows in scan_rows(graph, len(questions.queries.nodes)):
        queries, targets, known = questions.take(rows)
        scores, owners, own = scan(queries), targets.row_ids(), graph.owns(targets.values)
        values = np.zeros(len(own), np.float32)
        values[own] = scores[owners[own], targets.values[own] - graph.nodes.start]
        values = np.sum(graph.group.all_gather_object(values), axis=0)
        counts.append(_count(_masked(graph, scores, queries.nodes, known), owners, values))
    return np.asarray(np.sum(graph.group.all_gather_object(np.concatenate(counts)), axis=0))


def _masked(
    graph: GraphView, scores: np.ndarray, queries: np.ndarray, excluded: Ragged
) -> np.ndarray:
    """Give -inf to each query itself, its `excluded` list, and a bipartite graph's same side."""
    rows, nodes = np.r_[excluded.row_ids(), : len(queries)], np.r_[excluded.values, queries]
    own = graph.owns(nodes)
    scores[rows[own], nodes[own] - graph.nodes.start] = -np.inf
    if among := other_side(graph, queries):
        np.putmask(scores, among.wants.astype(among.types.dtype)[:, None] != among.types, -np.inf)
    return scores


@compiled
def _count(scores: np.ndarray, rows: np.ndarray, values: np.ndarray) -> np.ndarray:
    counts = np.empty(len(values))
    for target in range(len(values)):
        margin, row, halves = (
            abs(values[target]) * np.float32(TIE),
            scores[rows[target]],
            np.int32(0),
        )
        low, high = values[target] - margin, values[target] + margin
        for column in range(len(row)):
            halves += np.int32(row[column] >= low) + np.int32(row[column] > high)
        counts[target] = halves / 2
    return counts
