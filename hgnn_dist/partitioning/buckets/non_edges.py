"""Drawing the unlinked pairs that held-out edges are told from, without any exchange.

A pair can be drawn only by the bucket that would hold it if it were an edge. So the pairs are
distinct, and known not to be edges.
"""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.graph import TEST, VAL
from hgnn_dist.partitioning.buckets.columns import Column
from hgnn_dist.partitioning.buckets.edge_splits import hash_both, is_owner
from hgnn_dist.partitioning.buckets.entries import Entries
from hgnn_dist.partitioning.buckets.lists import codes_of, ends_of
from hgnn_dist.partitioning.buckets.members import Order
from hgnn_dist.partitioning.buckets.scratch import Scratch
from hgnn_dist.partitioning.buckets.sums import apportioned
from hgnn_dist.partitioning.edge_splits import MAX_ROUNDS


class Partners(NamedTuple):
    """Which nodes may be paired: those of one member graph, and of two sides if it has any.

    Attributes:
        order: The nodes by member graph, and then by type if there are `sides`.
        types: Their number.
        by_member: As in `NodeSplits`. A pair then lies in a graph of its own split.
    """

    entries: Entries
    order: Order
    sides: tuple[int, int] | None
    types: int
    by_member: Column | None
    seed: int

    def firsts(self, b: int, split: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a bucket's nodes that may come first, and each one's range of `order.nodes`."""
        rows = self.entries.buckets.rows(b)
        groups = self.order.groups[rows].astype(np.int64)
        able = np.ones(len(groups), bool)
        if self.by_member:
            able &= self.by_member[rows] == split
        if self.sides:
            able &= groups % self.types == self.sides[0]
            groups += self.sides[1] - self.sides[0]
        low, high = self.order.bounds[np.stack([groups[able], groups[able] + 1])]
        some = high - low > (self.sides is None)
        return rows.start + np.flatnonzero(able)[some], low[some], high[some]

    def of_hub(self, b: int, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Narrow a hub's [1] range of `order.nodes` to the partners that one of its buckets has."""
        hub, cuts = self.entries.buckets.rows(b).start, self.entries.buckets.cuts[b : b + 2]

        def code(at: int) -> int:
            return int(codes_of(np.array(hub), self.order.nodes[at : at + 1])[0])

        start, stop = (low + bisect_left(range(low[0], high[0]), cut, key=code) for cut in cuts)
        return start, stop

    def quotas(self, scratch: Scratch, wanted: np.ndarray) -> np.ndarray:
        """Divide the [2] numbers for validation and test among the buckets, [B, 2]."""
        firsts = scratch.run(_count_firsts, self.entries.buckets.total, self)
        return apportioned(wanted, np.array(firsts))

    def draw(self, b: int, quotas: np.ndarray, edges: np.ndarray) -> list[np.ndarray]:
        """Draw up to [n, 2] pairs for each of [2] quotas, given the bucket's sorted codes."""
        rng = np.random.default_rng([self.seed, 1, b])
        if self.by_member:
            return [self._drawn(b, it, quotas[it - VAL], edges, rng) for it in (VAL, TEST)]
        pairs = self._drawn(b, VAL, quotas.sum(), edges, rng)
        return np.split(pairs, [round(len(pairs) * quotas[0] / max(quotas.sum(), 1))])

    def _drawn(
        self, b: int, split: int, count: int, edges: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        (firsts, low, high), found = self.firsts(b, split), np.empty(0, np.int64)
        if count and self.entries.buckets.is_of_hub(b):
            low, high = self.of_hub(b, low, high)
        for _ in range(MAX_ROUNDS):
            if len(found) >= count:
                break
            at = np.sort(rng.integers(len(firsts), size=9 * (count - len(found)) // 4 + 64))
            nodes, others = firsts[at], self.order.nodes[rng.integers(low[at], high[at])]
            codes = codes_of(nodes, others)
            if not self.sides:
                codes = codes[is_owner(nodes, others, hash_both(nodes, others.astype(np.int64)))]
            linked = edges.searchsorted(codes, "right") > edges.searchsorted(codes)
            found = np.sort(np.r_[found, codes[~linked]])
            found = found[np.diff(found, prepend=-1) > 0]
        return np.stack(ends_of(rng.permutation(found)[:count]), 1)


def _count_firsts(b: int, partners: Partners) -> list[float]:
    """A hub counts in each of its buckets by the share of its partners that are unlinked there."""
    counts = []
    for split in (VAL, TEST):
        firsts, low, high = partners.firsts(b, split)
        counts.append(float(len(firsts)))
        if len(firsts) and partners.entries.buckets.is_of_hub(b):
            start, stop = partners.of_hub(b, low, high)
            unlinked = (stop - start)[0] - len(partners.entries.pairs(b).starts)
            counts[-1] = max(unlinked, 0) / (high - low)[0]
    return counts
