"""Cutting the search of one large graph into pieces that each fit a worker's share of memory.

Every mapping sends the query's centre to exactly one target node, its root. A piece is some roots
with their halo: the nodes that the rest of the query can reach from them.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import shortest_path

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.matching.exact.label_sets import label_text
from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.shards.reader import Reader

GROWTH = 16  # the most by which the number of roots grows from one piece to the next
AIM = 0.9  # the part of the share that the next piece is meant to fill
OVERSIZE = 1.5  # how far pieces may exceed a halo that is itself larger than the share


class Halo(NamedTuple):
    """What must be loaded to find every mapping of some roots. N is the number of target nodes.

    Attributes:
        roots: [r] the target nodes.
        held: [N] whether a mapping may use each node.
        inner: [N] marks at least one end of every edge that is needed. None if all are needed.
        size: The share of the target's nodes or of its edges that this is, whichever is larger.
    """

    roots: np.ndarray
    held: np.ndarray
    inner: np.ndarray | None
    size: float


class Walk:
    """Walks a connected query outward from its centre, over the neighbour lists of a store.

    Args:
        classes: The labels to which the pattern's numbers refer.

    Attributes:
        centre: The query node that maps to the roots.
    """

    def __init__(self, reader: Reader, pattern: Pattern, classes: tuple[str, ...]) -> None:
        self._reader, self._pattern = reader, pattern
        codes = {name: code for code, name in enumerate(classes)}
        self._codes = np.array([*(codes[label_text(it)] for it in reader.classes), MISSING])
        self._degrees = np.diff(pattern.indptr)
        edges = np.ones(len(pattern.indices)), pattern.indices, pattern.indptr
        hops = shortest_path(csr_array(edges, (len(self._degrees),) * 2), unweighted=True)
        centres = np.flatnonzero(hops.max(1) == hops.max(1).min()).tolist()
        if pattern.confined:  # the walk should start from the pins
            centres += np.flatnonzero(pattern.roles >= 0).tolist()
        self.centre = min(centres, key=lambda it: (self._rarity(it), it))
        self._order = np.lexsort((-self._degrees, hops[self.centre])).tolist()

    def _rarity(self, node: int) -> float:
        everywhere = np.ones(self._reader.manifest.num_nodes, bool)
        return np.count_nonzero(self._filtered(node, everywhere)) / (1 + self._degrees[node])

    def roots(self, owned: range) -> np.ndarray:
        """Return the nodes in a range that the centre may map to."""
        marked = np.zeros(self._reader.manifest.num_nodes, bool)
        marked[owned.start : owned.stop] = True
        return np.flatnonzero(self._filtered(self.centre, marked))

    def _filtered(self, node: int, marked: np.ndarray) -> np.ndarray:
        """Unmark, in place, the target nodes whose degree, type, label or role rules out a node."""
        reader, pattern = self._reader, self._pattern
        marked &= reader.degrees >= int(self._degrees[node])
        if (allowed := pattern.allowed_for(node)) is not None:
            kept = allowed[marked[allowed]]
            marked[:] = False
            marked[kept] = True
        if pattern.types[node] != MISSING:
            marked &= reader.types == int(pattern.types[node])
        if len(labels := pattern.choices[pattern.choices[:, 0] == node, 1]):
            marked[marked] = np.isin(self._codes, labels)[reader.labels[marked]]
        return marked

    def halo(self, roots: np.ndarray, share: float = 1.0) -> Halo | None:
        """Return the halo of these roots, or None if the walk shows that they have no mapping.

        If the halo of several roots has more than `share` of the nodes, the walk may be given up.
        The result is then the whole target.
        """
        count, (indptr, indices) = self._reader.manifest.num_nodes, self._pattern[:2]
        held, inner = np.zeros((2, count), bool)
        # For each query node that the walk has come next to, the bits of its possible images.
        reached, visited = {self.centre: np.packbits(self._marking(iter([roots])))}, set()
        for node in self._order:
            images = self._filtered(node, np.unpackbits(reached.pop(node), count=count).view(bool))
            if not images.any():
                return None
            held |= images
            visited.add(node)
            if later := set(indices[indptr[node] : indptr[node + 1]].tolist()) - visited:
                if len(roots) > 1 and np.count_nonzero(held) > share * count:
                    return Halo(roots, np.ones(count, bool), None, 1.0)
                inner |= images
                beside = np.packbits(self._marking(self._reader.neighbours(images)))
                reached |= {it: beside & reached.get(it, beside) for it in later}
        if self._pattern.induced or len(self._pattern.apart):
            return Halo(roots, held, None, self._size(held, held))
        return Halo(roots, held, inner, self._size(held, inner))

    def _marking(self, chunks: Iterator[np.ndarray]) -> np.ndarray:
        marked = np.zeros(self._reader.manifest.num_nodes, bool)
        for nodes in chunks:
            marked[nodes] = True
        return marked

    def _size(self, held: np.ndarray, inner: np.ndarray) -> float:
        manifest, ends = self._reader.manifest, 0
        for nodes in self._reader.neighbours(inner):  # an edge within `inner` is met twice
            ends += int(2 * np.count_nonzero(held[nodes]) - np.count_nonzero(inner[nodes]))
        return max(np.count_nonzero(held) / len(held), ends / max(2 * manifest.num_edges, 1))

    def pieces(self, roots: np.ndarray, share: float, first: int) -> Iterator[Halo]:
        """Cut the roots into runs whose halos have at most this size.

        A single root whose halo is larger is yielded all the same. That memory has then been
        spent, so later pieces may be as large, and somewhat larger: otherwise each of the root's
        many neighbours would be a piece by itself.

        Args:
            first: How many roots to try for the first piece.
        """
        count = first
        while len(roots):
            halo = self.halo(roots[:count], share)
            count, size = min(count, len(roots)), halo.size if halo else 0.0
            if size > share and count > 1:
                # Halos overlap, so a piece shrinks more slowly than its number of roots.
                count = max(1, int(count * max((AIM * share / size) ** 2, 1 / GROWTH)))
                continue
            if size > share:
                share = OVERSIZE * size
            if halo:
                yield halo
            roots = roots[count:]
            if share >= 1 and size * OVERSIZE >= 1:  # little is saved by loading less than all
                count = len(roots)
            count = max(count, int(np.ceil(count * AIM * share / max(size, share / GROWTH))))
