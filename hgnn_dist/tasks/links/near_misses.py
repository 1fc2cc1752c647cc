"""A worker's training triples, and wrong tails that lie a few edges from their heads.

Many triples restate another: the reverse of a symmetric relation, or an inverse one. A model can
get these exactly right, if it tells the tail from the nodes around it, and random negatives are
hardly ever among those. Other missing tails are themselves a few edges away, so pushing such nodes
off would hurt. So a relation gets near misses as often as its training triples are restated.
"""

import numpy as np

from hgnn_dist.graph.keyed import mix
from hgnn_dist.graph.rows import assemble
from hgnn_dist.jit import compiled
from hgnn_dist.links.relations import Relations, typed_lists
from hgnn_dist.store import fields
from hgnn_dist.store.routing import Route
from hgnn_dist.store.view import GraphView

WALKS, HOPS = 2, 3  # from each head. Every node on the way is a candidate


class TrainingTriples:
    """The triples whose head this worker owns, inverse ones included. Building it is collective.

    Attributes:
        restated: [relations] the chance that a walk is taken for a triple of each.
    """

    def __init__(self, graph: GraphView, relations: Relations) -> None:
        self._graph, self._relations = graph, relations
        own = np.arange(graph.nodes.start, graph.nodes.stop)
        self._lists, self._numbers = typed_lists(graph, relations, own, "train")
        rows, tails = self._lists.row_ids(), self._lists.values
        self._steps = tails[np.lexsort((np.asarray(graph.take(fields.KEYS, tails)), rows))]
        # Unless the source says otherwise, a pair is held out with all the triples that join it.
        marked = graph.store.manifest.marked_edges
        self.restated = self._restated_shares() if marked else np.zeros(relations.size)

    def between(self, pairs: np.ndarray) -> np.ndarray:
        """Repeat [P, 2 or more] rows for each triple from their first node to their second.

        The triple's relation is added as a last column.
        """
        rows, numbers = self._joining(pairs[:, :2])
        return np.c_[pairs[rows], numbers]

    def near_misses(self, triples: np.ndarray, seeds: np.ndarray) -> np.ndarray:
        """Walk at random from the heads of [T, 3] triples. This is a collective call.

        The walks depend on the triples' [T] `seeds`, and not on the partitioning.

        Returns:
            [T, WALKS * HOPS or 0] nodes that the triple's label does not join to its head, in
            either direction, and -1 in the other places. One may be the head itself.
        """
        if not self.restated.any():
            return np.empty((len(triples), 0), np.int64)
        keys = np.asarray(self._graph.take(fields.KEYS, triples[:, :2].T.ravel())).reshape(2, -1)
        draws = _draws(keys[0], keys[1], triples[:, 2].copy(), seeds)
        rows, walks = np.nonzero(draws[..., 0] < 2.0**63 * self.restated[triples[:, 2], None])
        visited = [triples[rows, 0]]
        for hop in range(1, HOPS + 1):
            visited.append(self._hop(visited[-1], draws[rows, walks, hop]))
        rows, nodes = np.tile(rows, HOPS), np.concatenate(visited[1:])
        heads, asked = triples[rows, 0], triples[rows, 2]
        wrong = np.ones(len(nodes), bool)
        at, numbers = self._joining(np.c_[heads, nodes])
        wrong[at[(numbers == asked[at]) | (self._relations.inverse(numbers) == asked[at])]] = False
        misses = np.full((len(triples), WALKS, HOPS), -1)
        misses[rows[: len(walks)], walks] = np.where(wrong, nodes, -1).reshape(HOPS, -1).T
        return misses.reshape(len(triples), WALKS * HOPS)

    def _joining(self, pairs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the position in `pairs` and the relation of each triple between such a pair."""
        rows, entries = _entries(*self._lists, pairs - [self._graph.nodes.start, 0])
        return rows, self._numbers[entries]

    def _hop(self, nodes: np.ndarray, draws: np.ndarray) -> np.ndarray:
        """Let each node's owner pick a neighbour, out of a list in the order of their keys."""
        graph, indptr = self._graph, self._lists.indptr
        route = Route(graph.channel, graph.bounds, nodes)
        rows = route.requested - graph.nodes.start
        ends = self._steps[indptr[rows] + route.forward(draws) % (indptr[rows + 1] - indptr[rows])]
        return np.asarray(assemble(len(nodes), [route.reply(ends, np.arange(len(nodes)))]))

    def _restated_shares(self) -> np.ndarray:
        """Return for each relation the share of its triples whose ends another one also joins."""
        size, numbers = self._relations.size, self._numbers
        pairs = self._lists.row_ids() * self._graph.num_nodes + self._lists.values
        starts = np.flatnonzero(np.diff(pairs, prepend=-1))
        mixed = np.minimum.reduceat(numbers, starts) < np.maximum.reduceat(numbers, starts)
        restated = numbers[mixed.repeat(np.diff(starts, append=len(numbers)))]
        counts = np.stack([np.bincount(it, minlength=size) for it in (restated, numbers)])
        some, every = self._graph.channel.all_gather(counts[None]).sum(0)
        return np.asarray(some / np.maximum(every, 1))


@compiled
def _entries(indptr: np.ndarray, values: np.ndarray, pairs: np.ndarray) -> tuple[np.ndarray, ...]:
    """Find [P, 2] pairs of row and value in sorted lists. Return the matches' places in both."""
    found = []
    for i in range(len(pairs)):
        (row, value), stop = pairs[i], indptr[pairs[i, 0] + 1]
        at = indptr[row] + np.searchsorted(values[indptr[row] : stop], value)
        while at < stop and values[at] == value:
            found.append((i, at))
            at += 1
    return np.array([it[0] for it in found]), np.array([it[1] for it in found])


@compiled
def _draws(
    heads: np.ndarray, tails: np.ndarray, relations: np.ndarray, seeds: np.ndarray
) -> np.ndarray:
    """Hash T triples of keys to [T, WALKS, 1 + HOPS] integers of 63 bits."""
    draws = np.empty((len(heads), WALKS * (1 + HOPS)), np.int64)
    for i in range(len(heads)):
        stream = mix(mix(mix(seeds[i] ^ heads[i]) ^ tails[i]) ^ relations[i])
        for k in range(draws.shape[1]):
            draws[i, k] = mix(stream ^ k)
    return draws.reshape(len(heads), WALKS, 1 + HOPS)
