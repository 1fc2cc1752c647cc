"""What a link model is asked: queries, and for scoring also their held-out answers."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.graph import SPLITS
from hgnn_dist.graph.keyed import mix
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.jit import compiled
from hgnn_dist.links.relations import Relations, local_triples, typed_lists
from hgnn_dist.sampling.negatives import draw_partners
from hgnn_dist.store import fields
from hgnn_dist.store.view import GraphView

OVERSAMPLING = 16  # edges gathered for each query wanted, since a query may have many
REDRAWS = 16


class Queries(NamedTuple):
    """Q nodes whose partners are to be ranked.

    Attributes:
        nodes: [Q].
        relations: [Q] numbers, as in `Relations`. All are 0 for a model that has no relations.
    """

    nodes: np.ndarray
    relations: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Queries":
        return Queries(self.nodes[rows], self.relations[rows])


class Questions(NamedTuple):
    """Q queries with their right answers, T in all. Every worker holds the same ones.

    Attributes:
        targets: Each query's partners in one split, at least one.
        known: Its partners in any split, sorted. A filtered rank does not count them.
    """

    queries: Queries
    targets: Ragged
    known: Ragged

    def take(self, rows: np.ndarray) -> "Questions":
        return Questions(self.queries.take(rows), self.targets.take(rows), self.known.take(rows))


def known_partners(
    graph: GraphView, relations: Relations | None, queries: Queries, edge_set: str = "all"
) -> Ragged:
    """Return the sorted nodes that each query is linked to: by its relation, or if None by any."""
    if relations is None:
        return Ragged(*graph.take(fields.NEIGHBOURS[edge_set], queries.nodes))
    tails, numbers = typed_lists(graph, relations, queries.nodes, edge_set)
    rows = tails.row_ids()
    kept = numbers == queries.relations[rows]
    return Ragged.of(np.bincount(rows[kept], minlength=len(queries.nodes)), tails.values[kept])


def draw_questions(
    graph: GraphView, relations: Relations | None, split: str, most: int
) -> Questions:
    """Draw up to `most` queries of a split. Every worker must call this.

    Their order is random, and like the draw does not depend on the partitioning. A triple is asked
    from both ends. Another edge is asked from one: the source side, or else a random end. A
    held-out triple that repeats a training triple is not asked, just as such a pair is not.
    """
    held = _local_held_out(graph, relations, split)
    keys = np.asarray(graph.take(fields.KEYS, held[:, :2].ravel())).reshape(-1, 2)
    draws = query_hashes(keys[:, 0], held[:, 2])
    total = sum(graph.group.all_gather_object(len(held)))
    kept = draws / 2**63 < OVERSAMPLING * most / max(total, 1)
    rows = np.unique(graph.channel.all_gather(np.c_[draws, keys[:, 1], held][kept]), axis=0)
    if relations is not None:
        rows = rows[~_is_trained_on(graph, relations, rows[:, 2:])]
    starts = np.flatnonzero(np.diff(rows[:, 0], prepend=-1))
    indptr = np.r_[starts, len(rows)][: most + 1]
    queries = Queries(rows[indptr[:-1], 2], rows[indptr[:-1], 4])
    targets = Ragged(indptr, rows[: indptr[-1], 3].copy())
    return Questions(queries, targets, known_partners(graph, relations, queries))


def draw_wrong_answers(graph: GraphView, questions: Questions) -> np.ndarray:
    """Draw for each of T targets a node that is neither its query nor known to answer it.

    A query that nearly every node answers may get a right one. Every worker must call this.
    """
    (queries, targets, known), rng = questions, np.random.default_rng(0)
    owners, right = targets.row_ids(), known.row_ids() * graph.num_nodes + known.values
    heads, wrong, left = queries.nodes[owners], np.empty_like(owners), np.arange(len(owners))
    for _ in range(REDRAWS):
        wrong[left] = drawn = draw_partners(graph, heads[left], rng)
        left = left[(drawn == heads[left]) | np.isin(owners[left] * graph.num_nodes + drawn, right)]
        if not len(left):
            break
    return wrong


def source_first(graph: GraphView, pairs: np.ndarray) -> np.ndarray:
    """Turn the [P, 2] edges of a bipartite graph to lead from its source side."""
    if not (sides := graph.store.manifest.sides):
        return pairs
    is_source = np.asarray(graph.take(fields.NODE_TYPE, pairs[:, 0].copy())) == sides[0]
    return np.where(is_source[:, None], pairs, pairs[:, ::-1])


def _local_held_out(graph: GraphView, relations: Relations | None, split: str) -> np.ndarray:
    """Return [H, 3] rows of query node, target and relation."""
    if relations is not None:
        return relations.both_ways(local_triples(graph, relations, SPLITS.index(split)))
    pairs = source_first(graph, graph.local(fields.EDGES[split]))
    return np.c_[pairs, np.zeros(len(pairs), np.int64)]


def _is_trained_on(graph: GraphView, relations: Relations, triples: np.ndarray) -> np.ndarray:
    """Mask those of [T, 3] rows of head, tail and relation that are training triples."""
    heads, rows = np.unique(triples[:, 0], return_inverse=True)
    tails, numbers = typed_lists(graph, relations, heads, "train")
    known = (tails.row_ids() * relations.size + numbers) * graph.num_nodes + tails.values
    asked = (rows * relations.size + triples[:, 2]) * graph.num_nodes + triples[:, 1]
    return np.isin(asked, known)


@compiled
def query_hashes(keys: np.ndarray, relations: np.ndarray) -> np.ndarray:
    """Return a random 63-bit number for each of [N] pairs of numbers."""
    hashes = np.empty(len(keys), np.int64)
    for i in range(len(keys)):
        hashes[i] = mix(mix(keys[i]) ^ relations[i])
    return hashes
