"""From each worker's scores of its own nodes to the best nodes of all, and to ranks among all."""

from collections.abc import Callable, Iterator

import numpy as np

from hgnn_dist.evaluation.ranking import other_side
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.jit import compiled
from hgnn_dist.links.questions import Queries, Questions
from hgnn_dist.store import fields
from hgnn_dist.store.view import GraphView

Scan = Callable[[Queries], np.ndarray]  # gives new [Q, own nodes] float32 scores; higher is better
SCORES_PER_SCAN, QUERIES_PER_SCAN = 1 << 22, (16, 256)
TIE = 1e-5  # sums in another order differ by less than this share
KEY_BITS, NOISY_BITS = 40, 8


def scan_rows(graph: GraphView, count: int) -> Iterator[np.ndarray]:
    """Cut the positions of `count` queries into as many as one scan should take."""
    size = np.clip(SCORES_PER_SCAN // np.diff(graph.bounds).max(), *QUERIES_PER_SCAN)
    return (np.arange(start, min(start + size, count)) for start in range(0, count, size))


def best_nodes(
    graph: GraphView, scan: Scan, queries: Queries, excluded: Ragged, top: int
) -> np.ndarray:
    """Return each query's [Q, top] nodes of the highest positive scores, and -1 for any it lacks.

    Of nodes that tie, those with the lowest keys are taken, so that partitions play no part.
    """
    keys, found = np.array(graph.local(fields.KEYS)), np.empty((len(queries.nodes), top), np.int64)
    for rows in scan_rows(graph, len(found)):
        asked, left_out = queries.take(rows), excluded.take(rows)
        scores = _masked(graph, scan(asked), asked.nodes, left_out)
        found[rows] = _highest(scores.view(np.int32), keys, top)
    found = np.sort(np.concatenate(graph.group.all_gather_object(found), axis=1))[
        :, : -top - 1 : -1
    ]
    nodes = np.full(found.shape, -1)
    nodes[found > 0] = graph.take(fields.BY_KEY, ~found[found > 0] & ((1 << KEY_BITS) - 1))
    return nodes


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
def _highest(bits: np.ndarray, keys: np.ndarray, top: int) -> np.ndarray:
    """Return [Q, top] codes that hold a rounded score above the complement of a key, or are 0.

    `bits` are the scores viewed as integers, which keeps the order of positive ones.
    """
    codes = np.zeros((len(bits), top), np.int64)
    for row in range(len(bits)):
        best, scores, least = codes[row], bits[row], 1 << NOISY_BITS
        for start in range(0, len(scores), 64):
            block, highest = scores[start : start + 64], np.int32(0)
            for column in range(len(block)):  # this loop is vectorised, and the next is rare
                highest = max(highest, block[column])
            for column in range(len(block) if highest >= least else 0):
                if block[column] < least:
                    continue
                rounded = (block[column] + (1 << NOISY_BITS - 1)) >> NOISY_BITS
                code, at = (
                    rounded << KEY_BITS | ~keys[start + column] & (1 << KEY_BITS) - 1,
                    top - 1,
                )
                if code > best[at]:
                    while at and best[at - 1] < code:
                        best[at], at = best[at - 1], at - 1
                    best[at] = code
                    least = max(least, (best[top - 1] >> KEY_BITS) - 1 << NOISY_BITS)
    return codes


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
