"""Giving each node a partition, by a multilevel method whose levels are in buckets."""

import numpy as np

from hgnn_dist.partitioning.buckets.coarsening import CLUSTERS, cluster, contract
from hgnn_dist.partitioning.buckets.coarsest import partition_whole
from hgnn_dist.partitioning.buckets.columns import Column, make_column, mapped, zeros
from hgnn_dist.partitioning.buckets.lists import Level
from hgnn_dist.partitioning.buckets.refinement import Limits, refine
from hgnn_dist.partitioning.buckets.scratch import Scratch

COARSE_ENOUGH = 6 * CLUSTERS  # nodes for each partition
STALLED = 0.9  # a level that keeps this share of the nodes is not made


def assign(scratch: Scratch, level: Level, totals: np.ndarray, parts: int) -> Column:
    """Return each node's partition, [N].

    Args:
        level: The graph.
        totals: [2] the sums of its weights. Each kind of node is spread evenly, as by `stream`.
    """
    if parts == 1:
        return zeros(scratch, len(level.weights))
    limits, finer = Limits.of(totals, parts), []
    while len(level.weights) > COARSE_ENOUGH * parts:
        scratch.step(f"clustering {len(level.weights):,} nodes")
        labels, count = cluster(scratch, level, limits.means)
        if count > STALLED * len(labels):
            break
        finer.append((level, labels))
        level = contract(scratch, level, labels, count)
    part = make_column(scratch, partition_whole, 1, level, limits, parts, scratch.size)
    for next_level, labels in reversed(finer or [(level, mapped(scratch, _own, len(part)))]):
        if finer:
            level.files.remove()
        scratch.step(f"refining the cut of {len(labels):,} nodes")
        part = refine(scratch, level := next_level, part, labels, limits, parts)
    return part


def _own(at: slice) -> np.ndarray:
    return np.arange(at.start, at.stop)
