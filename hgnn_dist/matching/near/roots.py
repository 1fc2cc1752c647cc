"""Where a search starts: its first query node, and the images to try for that."""

from collections.abc import Generator, Iterator

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import breadth_first_order, connected_components, maximum_flow

from hgnn_dist.matching.near.problem import Query, Target, deficits

CHUNK = 250_000  # target nodes between pauses
NO_RIVAL = 256  # a node with so many times the seeds of a pinned one is not worth a survey
DISCOUNT = 0.25  # how much of a search is left once it has one missing edge less to spend


class Roots:
    """The images that each node of one query may have, judged by its neighbours' labels alone.

    Args:
        seeds: For each query node, target nodes that include all its images.

    Attributes:
        floors: `State.floors`, once `survey` has run.
    """

    def __init__(self, target: Target, query: Query, seeds: list[np.ndarray], budget: int) -> None:
        self._target, self._query, self._seeds = target, query, seeds
        count = len(query.labels)
        self._arcs = query.unmet[query.kinds, 0] * ~np.eye(count, dtype=bool)
        self._counts = np.zeros((count, budget + 2), np.int64)  # of images, by deficit
        self.floors = np.zeros(count, np.int64)

    def survey(self) -> Iterator[None]:
        """Count every node's images, yielding every few ms."""
        pinned = min(np.diff(self._query.starts), default=np.inf)
        for u, counts in enumerate(self._counts):
            if len(self._seeds[u]) > NO_RIVAL * pinned:
                counts[0] = len(self._seeds[u])
                continue
            for _, found in self._deficits(u):
                counts += np.bincount(found.clip(max=len(counts) - 1), minlength=len(counts))
                yield
        self._counts[:, -1] = 1
        least = (self._counts > 0).argmax(1)
        for u in np.lexsort((self._arcs.sum(1), -least)):
            self.floors[u] = 0 if self._arcs[u] @ self.floors else least[u]

    def images(self, u: int, budget: int) -> Generator[None, None, np.ndarray]:
        """Return the images of u within the budget, the most promising first."""
        tiers = [[np.empty(0, np.int64)] for _ in range(1 + min(budget, len(self.floors)))]
        for nodes, found in self._deficits(u):
            for lacking, tier in enumerate(tiers):
                tier.append(nodes[found == lacking])
            yield
        return np.concatenate([nodes for tier in tiers for nodes in tier])

    def best(self, budget: int) -> int:
        """Return a node with few images and many edges."""
        return int(self._costs(budget).argmin())

    def of_largest_piece(self, budget: int) -> Iterator[tuple[int, np.ndarray] | None]:
        """Yield nodes of which the largest piece of any mapping must hold one, or None to pause.

        Each comes with [n] the nodes to keep out of its piece, whose own turn has come before.
        """
        count, costs = len(self.floors), self._costs(budget)
        root, outside = self.best(budget), np.zeros(count, bool)
        inseparable = np.arange(count) == root
        for u in np.argsort(-self._arcs.sum(1)).tolist():
            inseparable[u] = u == root or not self._separable(u, inseparable, budget)
            yield None
        if not inseparable.all():
            yield root, outside
        pieces = budget + connected_components(self._arcs)[0]
        outside, least = inseparable, max(inseparable.sum(), count / pieces)
        while (~outside).sum() >= least:
            u = int(np.where(outside, np.inf, costs * DISCOUNT ** (self._arcs @ outside)).argmin())
            reached = breadth_first_order(self._arcs * ~outside, u, return_predecessors=False)
            possible = len(reached) >= least and self._separable(u, outside, budget)
            yield (u, outside) if possible else None
            outside[u if len(reached) >= least else reached] = True

    def _separable(self, u: int, others: np.ndarray, budget: int) -> bool:
        """Return whether so many missing edges can cut u from all the [n] `others`."""
        arcs = self._arcs[u]
        if arcs.sum() <= budget or arcs @ others > budget:
            return bool(arcs.sum() <= budget)
        capacities, sink = self._arcs.astype(np.int32), others.argmax()
        capacities[others, sink] = budget + 1
        return bool(maximum_flow(csr_array(capacities), u, sink).flow_value <= budget)

    def _costs(self, budget: int) -> np.ndarray:
        images = self._counts[:, : budget + 1] @ DISCOUNT ** np.arange(budget + 1)
        return np.asarray(images / (0.5 + (self._arcs > 0).sum(1)) ** 2)

    def _deficits(self, u: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        nodes = self._seeds[u]
        for start in range(0, len(nodes), CHUNK):
            found = np.empty_like(chunk := nodes[start : start + CHUNK])
            deficits(self._target, self._query, u, chunk, found)
            yield chunk, found
