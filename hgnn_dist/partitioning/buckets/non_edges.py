"""Drawing the unlinked pairs that held-out edges are told from, without any exchange.

A pair can be drawn only by the bucket of its first node, which has that node's neighbours. So the
pairs are distinct, and known not to be edges. Hubs are only ever second.
"""

from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.graph import TEST, VAL
from hgnn_dist.partitioning.buckets.columns import Column
from hgnn_dist.partitioning.buckets.edge_splits import hash_both, is_owner
from hgnn_dist.partitioning.buckets.lists import Buckets, codes_of, ends_of
from hgnn_dist.partitioning.buckets.members import Order
from hgnn_dist.partitioning.buckets.scratch import Scratch
from hgnn_dist.partitioning.edge_splits import MAX_ROUNDS


class Partners(NamedTuple):
    """Which nodes may be paired: those of one member graph, and of two sides if it has any.

    Attributes:
        order: The nodes by member graph, and then by type if there are `sides`.
        types: Their number.
        by_member: As in `NodeSplits`. A pair then lies in a graph of its own split.
    """

    buckets: Buckets
    order: Order
    sides: tuple[int, int] | None
    types: int
    by_member: Column | None
    seed: int

    def firsts(self, b: int, split: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return a bucket's nodes that may come first, and each one's range of `order.nodes`."""
        owned = self.buckets.owned(b)
        groups = self.order.groups[owned].astype(np.int64)
        able = np.full(len(groups), not self.buckets.is_of_hub(b))
        if self.by_member:
            able &= self.by_member[owned] == split
        if self.sides:
            able &= groups % self.types == self.sides[0]
            groups += self.sides[1] - self.sides[0]
        low, high = self.order.bounds[np.stack([groups[able], groups[able] + 1])]
        some = high - low > (self.sides is None)
        return owned.start + np.flatnonzero(able)[some], low[some], high[some]

    def quotas(self, scratch: Scratch, wanted: np.ndarray) -> np.ndarray:
        """Divide the [2] numbers for validation and test among the buckets, [B, 2]."""
        able = np.cumsum(scratch.run(_count_firsts, self.buckets.total, self), 0)
        so_far = np.rint(wanted * (able / able[-1].clip(min=1))).astype(np.int64)
        return np.diff(so_far, axis=0, prepend=0)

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


def _count_firsts(b: int, partners: Partners) -> list[int]:
    return [len(partners.firsts(b, split)[0]) for split in (VAL, TEST)]
