"""Vectors of counts that take the place of a model's embeddings, and need no training."""

import numpy as np
from scipy.sparse import csr_array

from hgnn_dist.matching.exact.filtering import Filter
from hgnn_dist.matching.exact.labelled import GraphArrays, LabelledGraph
from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.exact.profiles import DEGREE, SQUARES, TRIANGLES, Profiles
from hgnn_dist.matching.query.aligning import Embedded, Sought
from hgnn_dist.matching.query.ranking import QUICK, compile_ranking, rank

LABEL_COLUMNS = 24  # further labels share them


class Counts:
    """Each node's degree, cycles and neighbours' labels, summed over up to two hops.

    Like an order embedding, such a vector can only grow when its graph is mapped into another.

    Attributes:
        target: With its [N, D] vectors.
    """

    def __init__(self, target: LabelledGraph, nodes: Filter) -> None:
        compile_ranking()
        self._nodes, self._classes = nodes, len(target.classes)
        vectors = self._counted(target.arrays, nodes.target.profiles)
        self._scale = vectors.std(0) + np.float32(1e-3)
        vectors /= self._scale
        self.target = Embedded.of(target.arrays, vectors)

    def of(self, query: GraphArrays) -> np.ndarray:
        """Return [n, D] vectors of a query whose labels are numbered as the target's."""
        return np.asarray(self._counted(query, Profiles.of(*query[:2], query.labels)) / self._scale)

    def alignments(self, pattern: Pattern, top: int) -> np.ndarray:
        """Return [P, n] mappings of a connected query, best first, with -1 for no image."""
        query = Sought.of(pattern, self.of(GraphArrays(*pattern[:5])), self._classes)
        return rank(query, self.target, pattern, self._nodes, top, QUICK).images

    def _counted(self, graph: GraphArrays, profiles: Profiles) -> np.ndarray:
        ones, labels = np.ones(len(graph.indices), np.float32), graph.labels
        edges = csr_array((ones, graph.indices, graph.indptr), (len(labels),) * 2)
        own = profiles.sizes[:, [DEGREE, TRIANGLES, SQUARES]].astype(np.float32)
        columns = np.arange(min(self._classes, LABEL_COLUMNS))
        has = (labels[:, None] % LABEL_COLUMNS == columns) & (labels[:, None] >= 0)
        near = edges @ np.c_[own, has]
        counts = np.c_[own, near, edges @ near]
        return np.sqrt(counts, out=counts)
