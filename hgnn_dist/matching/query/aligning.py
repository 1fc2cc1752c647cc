"""Aligning a query with places of the target, by a beam search that the embeddings guide.

As elsewhere, `u` and `w` are query nodes, and `v` is a target node.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.adjacency import find
from hgnn_dist.jit import compiled, inlined
from hgnn_dist.matching.exact.labelled import GraphArrays
from hgnn_dist.matching.exact.pattern import Pattern

MODEL_WEIGHT = 0.5  # of log(1 + violation), beside 1 for a missing edge
SOURCES = 2  # mapped neighbours of u, among the neighbours of whose images its own is sought
MAX_TRIED = 256  # neighbours of one image
UNMAPPED_COST = 1.0
CACHED = 1024  # violations; a power of two
PARTIAL = np.dtype([("cost", "f4"), ("missing", "i4"), ("parent", "i4"), ("image", "i4")])


class Embedded(NamedTuple):
    """A graph of N nodes, with their [N, D] float32 embeddings, which are read-only."""

    graph: GraphArrays
    embeddings: np.ndarray

    @classmethod
    def of(cls, graph: GraphArrays, embeddings: np.ndarray) -> "Embedded":
        # Numba would compile everything again for writable ones, and a mapped index is not.
        view = np.ascontiguousarray(embeddings).view()
        view.flags.writeable = False
        return cls(graph, view)


class Sought(NamedTuple):
    """A connected query of n nodes.

    Attributes:
        graph, embeddings: As in `Embedded`.
        takes: [n, labels + 1] which of the target's labels each node takes. The last is none.
        compatible: [query edge types, target edge types] which may map to which.
    """

    graph: GraphArrays
    embeddings: np.ndarray
    takes: np.ndarray
    compatible: np.ndarray

    @classmethod
    def of(cls, pattern: Pattern, embeddings: np.ndarray, labels: int) -> "Sought":
        """Convert a pattern for a target with so many labels."""
        takes = np.zeros((len(embeddings), labels + 1), bool)
        takes[tuple(pattern.choices.T)] = True
        takes[~takes.any(1)] = True
        rows = np.ascontiguousarray(embeddings)
        return cls(GraphArrays(*pattern[:5]), rows, takes, pattern.compatible)


class Alignments(NamedTuple):
    """The best mapping that was found of an n-node query at each of P places.

    Attributes:
        unreached: [P] how many query nodes were left when the budget ran out.
        missing: [P] the query's edges that the mapping lacks.
        costs: [P] those, plus the weighted violations and the degrees that images lack.
        images: [P, n] target nodes, with -1 for a query node that has none.
    """

    unreached: np.ndarray
    missing: np.ndarray
    costs: np.ndarray
    images: np.ndarray

    @classmethod
    def concat(cls, parts: Iterable["Alignments"]) -> "Alignments":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def take(self, rows: np.ndarray) -> "Alignments":
        return Alignments(*(array[rows] for array in self))

    def ranking(self) -> np.ndarray:
        """Return the positions of the places, best first."""
        return np.lexsort((self.costs, self.missing, self.unreached))


def align(
    query: Sought, target: Embedded, start: int, places: np.ndarray, width: int, budget: int
) -> Alignments:
    """Map the query's node `start` to each of the [P] `places`, and the others around it.

    The mapping grows a node at a time, and only the `width` cheapest are grown further. So the cost
    is linear in the query's size, and a mapping that exists may be missed.

    Args:
        budget: A mapping is given up once it lacks more edges than this.
    """
    order = _growth_order(query.graph.indptr, query.graph.indices, start)
    return Alignments(*_align(query, target, order, places.astype(np.int64), width, budget))


def misfit(query: Sought, target: Embedded, images: np.ndarray) -> np.ndarray:
    """Return the [P] mean violation of the nodes that have an image among these [P, n]."""
    excess = (query.embeddings - target.embeddings[images]).clip(min=0)
    return np.asarray(np.einsum("pnd,pnd->pn", excess, excess).mean(1, where=images >= 0))


@compiled
def _growth_order(indptr: np.ndarray, indices: np.ndarray, start: int) -> np.ndarray:
    """Take next the node with the most edges to those taken, and then the most in all."""
    order, ties = np.empty(len(indptr) - 1, np.int64), np.zeros(len(indptr) - 1)
    for step in range(len(order)):
        order[step] = u = ties.argmax() if step else start
        ties[u] = -np.inf
        for w in indices[indptr[u] : indptr[u + 1]]:
            degree = indptr[w + 1] - indptr[w]
            if degree == 1:  # leaves come last, or their permutations would fill the beam
                ties[w] += 0.5
            else:
                ties[w] += 1 if ties[w] else 2 - 1 / degree
    return order


@compiled
def _align(
    query: Sought,
    target: Embedded,
    order: np.ndarray,
    places: np.ndarray,
    width: int,
    budget: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    count, steps = len(order), np.argsort(order)
    unreached, missing = np.zeros(len(places), np.int64), np.zeros(len(places), np.int64)
    costs, images = np.zeros(len(places), np.float32), np.full((len(places), count), -1, np.int32)
    # Two generations of the beam, each with the images of its mappings in the order of growth.
    beams, rows = np.zeros((2, width), PARTIAL), np.empty((2, width, count), np.int32)
    earlier, cache = np.empty((count, 2), np.int64), np.full((CACHED, 2), -1.0)
    for p, place in enumerate(places):
        size, rows[0, 0, 0], beams[0, 0].missing = 1, place, 0
        beams[0, 0].cost = _model_cost(query, target, order[0], place, cache)
        for step in range(1, count + 1):
            beam, old = beams[(step - 1) % 2, :size], rows[(step - 1) % 2]
            if step < count:
                u, known, size = order[step], 0, 0
                for arc in range(query.graph.indptr[u], query.graph.indptr[u + 1]):
                    earlier[known, 0] = steps[query.graph.indices[arc]]
                    earlier[known, 1] = query.graph.edge_types[arc]
                    known += earlier[known, 0] < step
                for parent in range(len(beam)):
                    grown = u, earlier[:known], old[parent, :step], beam[parent], parent, budget
                    size = _extend(query, target, grown, beams[step % 2], size, cache)
                for at in range(size):
                    child, row = beams[step % 2, at], rows[step % 2, at]
                    for column in range(step):
                        row[column] = old[child.parent, column]
                    row[step] = child.image
            if step == count or not size:
                best = beam["missing"].argmin()
                unreached[p], missing[p], costs[p] = (
                    count - step,
                    beam[best].missing,
                    beam[best].cost,
                )
                for column in range(step):
                    images[p, order[column]] = old[best, column]
                break
    return unreached, missing, costs, images


@inlined
def _extend(
    query: Sought, target: Embedded, grown: tuple, beam: np.ndarray, size: int, cache: np.ndarray
) -> int:
    """Offer the `beam`, which holds `size` mappings, each way to add u to one. Return its size."""
    u, earlier, row, partial, parent, budget = grown
    if size == len(beam) and partial.cost >= beam[size - 1].cost:
        return size
    graph, takes, room = target.graph, query.takes[u], budget - partial.missing
    degree = query.graph.indptr[u + 1] - query.graph.indptr[u]
    for source in range(min(len(earlier), room + 1, SOURCES)):
        beside = row[earlier[source, 0]]
        if beside < 0:
            continue
        for v in graph.indices[graph.indptr[beside] : graph.indptr[beside + 1]][:MAX_TRIED]:
            first, last = graph.indptr[v], graph.indptr[v + 1]
            if not takes[graph.labels[v]] or degree - (last - first) > room:
                continue
            tried, lacking = False, 0
            for column in range(len(row)):
                tried |= row[column] == v
            for at in range(0 if tried else len(earlier)):
                arc = find(graph.indices, first, last, row[earlier[at, 0]])
                tried |= at < source and arc >= 0
                lacking += arc < 0 or not query.compatible[earlier[at, 1], graph.edge_types[arc]]
            if not tried and lacking <= room:
                cost = partial.cost + lacking + max(0, degree - lacking - (last - first))
                cost += _model_cost(query, target, u, v, cache)
                size = _offer(beam, size, cost, partial.missing + lacking, parent, v)
    if len(earlier) <= room:
        cost = partial.cost + len(earlier) + UNMAPPED_COST
        size = _offer(beam, size, cost, partial.missing + len(earlier), parent, -1)
    return size


@inlined
def _model_cost(query: Sought, target: Embedded, u: int, v: int, cache: np.ndarray) -> float:
    pair, slot = v * len(query.embeddings) + u, (v * 31 + u) & (CACHED - 1)
    if cache[slot, 0] != pair:
        total = np.float32(0)
        for k in range(query.embeddings.shape[1]):
            excess = max(query.embeddings[u, k] - target.embeddings[v, k], np.float32(0))
            total += excess * excess
        cache[slot, 0], cache[slot, 1] = pair, MODEL_WEIGHT * np.log1p(total)
    return float(cache[slot, 1])


@inlined
def _offer(beam: np.ndarray, size: int, cost: float, missing: int, parent: int, image: int) -> int:
    """Insert a mapping by its cost, pushing the dearest out of a full beam. Return the new size."""
    if size == len(beam) and cost >= beam[size - 1].cost:
        return size
    at = min(size, len(beam) - 1)
    while at and beam[at - 1].cost > cost:
        beam[at] = beam[at - 1]
        at -= 1
    beam[at].cost, beam[at].missing, beam[at].parent, beam[at].image = cost, missing, parent, image
    return min(size + 1, len(beam))
