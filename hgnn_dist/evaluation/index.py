"""An inverted-file index of hyperbolic or flat embeddings, for finding nearest nodes.

A library's index ranks by inner product or by Euclidean distance, and either misses many nodes once
points lie far from the origin. This one also skips a hub's links while it scans.
"""

import math
import warnings
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
import torch

from hgnn_dist.evaluation import index_scan
from hgnn_dist.evaluation.index_points import TINY, Points, distance, in_blocks, padded
from hgnn_dist.evaluation.index_scan import Cells
from hgnn_dist.graph.rows import Ragged, chunk_rows
from hgnn_dist.io.in_memory import scratch_array
from hgnn_dist.kernels.cpu.lanes import LANES

RECALL = 0.98  # of the furthest half of a sample's nearest nodes; the others are easier to find
DEPTHS = 2 ** np.arange(4, 13)  # the numbers of nearest nodes for which a reach is tuned
SPARE = 6  # more nodes than were asked for are scored in float64, in case float32 misordered them
ROWS_PER_CENTRE, K_MEANS_STEPS = 64, 8
QUERIES_PER_THREAD = 32  # at least
CACHED_NODES = 1 << 26  # summed over the curvatures that are kept ready, at 8 bytes each


class Probes(NamedTuple):
    """Q queries of an index.

    Attributes:
        rows: [Q, dim] tangent vectors at the origin.
        curvature: The K at which distances are measured, or 0 in flat space.
        own, excluded: For each query, a node and a sorted list of nodes to leave out.
    """

    rows: np.ndarray
    curvature: float
    own: np.ndarray
    excluded: Ragged

    def take(self, rows: np.ndarray) -> "Probes":
        return Probes(self.rows[rows], self.curvature, self.own[rows], self.excluded.take(rows))


class CellIndex:
    """Groups nodes into cells by k-means on their tangent vectors, which serves every curvature.

    It keeps a copy of the rows, ordered by cell, in a mapped temporary file.

    Args:
        rows: [M, dim] embeddings of the nodes from `first` on.
        chosen: [N] the rows to index, at least one.
    """

    def __init__(self, rows: np.ndarray, chosen: np.ndarray, first: int = 0) -> None:
        labels = _cluster(rows, chosen)
        sizes, order = np.bincount(labels), chosen[np.argsort(labels, kind="stable")]
        members = Ragged.of(sizes[sizes > 0], order)
        self._starts = np.r_[0, (-(-np.diff(members.indptr) // LANES)).cumsum()]
        shifts = (LANES * self._starts - members.indptr)[members.row_ids()]
        self._nodes = np.full(LANES * self._starts[-1], -1)
        self._nodes[np.arange(len(order)) + shifts] = order + first
        step = LANES * chunk_rows(LANES * rows.shape[1])
        blocks = (
            in_blocks(rows[nodes.clip(first) - first] * (nodes >= 0)[:, None])
            for nodes in np.split(self._nodes, range(step, len(self._nodes), step))
        )
        self._blocks = scratch_array(blocks, np.float32).reshape(self._starts[-1], -1)
        sums = np.stack(
            [it.sum(0, np.float64) for it in np.split(self._blocks, self._starts[1:-1])]
        )
        sums = sums.reshape(len(sums), -1, LANES).sum(2)
        self._centres = padded(sums / np.diff(members.indptr)[:, None])
        self._cells: dict[float, Cells] = {}

    def search(
        self, probes: Probes, top: int, reaches: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Find each query's `top` nearest nodes.

        Args:
            reaches: How widely to look, from `tune`. Without them every cell is scanned, as it is
                for a hub that leaves out more nodes than were tuned for.

        Returns:
            [Q, top] rising float64 separations, and their nodes. Missing ones are infinite.
        """
        depths = np.searchsorted(DEPTHS, top + np.diff(probes.excluded.indptr))
        each = np.full(len(depths), np.inf) if reaches is None else np.r_[reaches, np.inf][depths]
        values, positions = self._search(probes, top + SPARE, each)
        return values[:, :top], self._nodes[positions[:, :top]]

    def tune(self, sample: Probes, recall: float | None = None) -> np.ndarray:
        """For each of DEPTHS, return the least reach with a `recall`, or RECALL, on a sample."""
        values, positions = self._search(sample, DEPTHS[-1], np.full(len(sample.own), np.inf))
        cells = np.searchsorted(self._starts, positions // LANES, "right") - 1
        lengths = index_scan.remoteness(self._at(sample.curvature), padded(sample.rows))
        lengths, reaches = np.take_along_axis(lengths, cells, 1), np.full(len(DEPTHS), np.inf)
        for at, depth in enumerate(DEPTHS):
            if np.isfinite(lasts := values[:, depth - 1]).all():
                bounds = np.array([distance(it, sample.curvature) for it in lasts])
                needs = lengths[:, depth // 2 : depth] / (bounds[:, None] + TINY)
                reaches[at] = np.quantile(needs, recall or RECALL)
        return reaches

    def _search(self, probes: Probes, top: int, reaches: np.ndarray) -> list[np.ndarray]:
        """Return `index_scan.search`'s arrays, with the nearest first."""
        cells, rows = self._at(probes.curvature), padded(probes.rows)
        own, (indptr, excluded) = np.array(probes.own), map(np.array, probes.excluded)

        def search(start: int, stop: int) -> tuple[np.ndarray, ...]:
            lists = Ragged(indptr[start : stop + 1], excluded)
            return index_scan.search(
                cells, rows[start:stop], own[start:stop], lists, top, reaches[start:stop]
            )

        if (threads := min(torch.get_num_threads(), len(rows) // QUERIES_PER_THREAD)) > 1:
            cuts = np.linspace(0, len(rows), threads + 1).astype(int)
            with ThreadPoolExecutor(threads) as pool:
                parts = list(pool.map(search, cuts[:-1], cuts[1:]))
        else:
            parts = [search(0, len(rows))]
        values, positions = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(values, axis=1, kind="stable")
        return [np.take_along_axis(it, order, 1) for it in (values, positions)]

    def _at(self, curvature: float) -> Cells:
        if curvature not in self._cells:
            if len(self._cells) * len(self._nodes) > CACHED_NODES:
                del self._cells[next(iter(self._cells))]
            points, count = Points.of(self._blocks, self._nodes >= 0, curvature), len(self._centres)
            spreads = index_scan.spreads_of(self._starts, points, self._centres, curvature)
            rows = np.pad(self._centres, ((0, -count % LANES), (0, 0)))
            centres = Points.of(in_blocks(rows), np.arange(len(rows)) < count, curvature)
            cells = Cells(self._starts, self._nodes, points, centres, spreads, curvature)
            self._cells[curvature] = cells
        return self._cells[curvature]


def _cluster(rows: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """Return the cell of each of the N chosen rows, among 2 sqrt N cells of a sample."""
    from sklearn.cluster import KMeans  # a slow import
    from sklearn.exceptions import ConvergenceWarning

    count = min(2 * math.isqrt(len(chosen)), len(chosen))
    size = min(count * ROWS_PER_CENTRE, len(chosen))
    sample = rows[np.sort(np.random.default_rng(0).choice(chosen, size, replace=False))]
    mean = sample.mean(0)  # k-means compares by inner products, which cancel far from the origin
    means = KMeans(count, init="random", n_init=1, max_iter=K_MEANS_STEPS, random_state=0)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # of equal rows
        means.fit(sample - mean)
    parts = np.array_split(chosen, -(-len(chosen) // chunk_rows(rows.shape[1])))
    return np.concatenate([means.predict(rows[part] - mean) for part in parts])
