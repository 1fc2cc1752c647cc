"""Rank parents with a trained run, for new items and for its own nodes."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from hgnn_dist.hierarchy.placement.held_out import is_parent
from hgnn_dist.hierarchy.placement.new_items import NewItems
from hgnn_dist.hierarchy.placement.ranker import Ranker
from hgnn_dist.hierarchy.placement.shortlist import LENGTH, Shortlists
from hgnn_dist.hierarchy.placement.similarity import Items
from hgnn_dist.hierarchy.placement.words import Words
from hgnn_dist.store.node_ids import NodeIds
from hgnn_dist.tasks.hierarchy.model import stored_hierarchy
from hgnn_dist.tasks.hierarchy.placement import gathered, own_share, shortlister, stored_items
from hgnn_dist.tasks.node_task import in_chunks
from hgnn_dist.tasks.task import Context

CHUNK_CANDIDATES = 1 << 17
CHUNK_COMPARISONS = 10**8  # of an item with a node, so that the bar moves every few seconds
# For B items: their [B] positions, [B, C] candidates or -1, and [B, C] falling probabilities.
Ranked = tuple[np.ndarray, np.ndarray, np.ndarray]


class Placer:
    """Every node is a candidate, held out or not. The workers share the items, in collective calls.

    Arguments are the store's nodes. Inside, nodes are the source's rows.
    """

    def __init__(self, context: Context, ranker: Ranker, ids: NodeIds) -> None:
        self._context, self._ranker, self._ids = context, ranker, ids
        self._stored, self._shortlister = context.shared(stored_hierarchy), shortlister(context)

    def place(self, new: NewItems, top: int) -> Iterator[pa.Table]:
        """Yield the `top` parents of each item."""
        return (self._best(new.ids, it, top) for it in self._rank_new(new, max(top, LENGTH)))

    def best_parents(self, new: NewItems) -> np.ndarray:
        """Return the source's row of each item's best parent."""
        return np.concatenate([nodes[:, 0] for _, nodes, _ in self._rank_new(new, LENGTH)])

    def place_again(self, nodes: np.ndarray, top: int) -> Iterator[pa.Table]:
        """Yield the `top` parents of [M] nodes, each of which is hidden in its turn."""
        ids, ranked = (
            self._ids.of(nodes),
            self._rank_own(self._stored.rows[nodes], max(top, LENGTH)),
        )
        return (self._best(ids, it, top) for it in ranked)

    def misplaced(self, nodes: np.ndarray | None, top: int | None) -> pa.Table:
        """List those of `nodes`, or of all, whose best parent is not their own. The worst lead."""
        hierarchy = self._stored.hierarchy
        rows = np.flatnonzero(np.diff(hierarchy.parents.indptr))
        rows = rows if nodes is None else np.intersect1d(rows, self._stored.rows[nodes])
        found, odds = [np.empty((0, 3), np.int64)], [np.empty((0, 2))]
        for at, candidates, probabilities in self._rank_own(rows, LENGTH, tell=True):
            own = is_parent(hierarchy, rows[at], candidates).argmax(1)
            moved = np.flatnonzero(own)
            found.append(
                np.c_[rows[at[moved]], candidates[moved, 0], candidates[moved, own[moved]]]
            )
            odds.append(np.c_[probabilities[moved, 0], probabilities[moved, own[moved]]])
        order = np.argsort(np.concatenate(odds)[:, 1], kind="stable")[:top]
        node, parent, current = map(self._names, np.concatenate(found)[order].T)
        best, present = np.concatenate(odds)[order].T
        columns = {"id": node, "parent": parent, "probability": best}
        return pa.table(columns | {"current": current, "current_probability": present})

    def _rank_own(self, rows: np.ndarray, length: int, tell: bool = False) -> Iterator[Ranked]:
        make = self._shortlister.for_nodes
        return self._rank(len(rows), length, lambda at: make(rows[at], length, tell))

    def _rank_new(self, new: NewItems, length: int) -> Iterator[Ranked]:
        items = Items(new.features, None if new.text is None else Words.of(new.text.to_pylist()))
        # An item with a node's id and features is that node, and must not be put under itself.
        found, selves = self._ids.find(new.ids), np.full(items.size, -1)
        known = self._context.shared(stored_items).features
        for at in in_chunks(np.flatnonzero(found >= 0), 1024):
            rows = self._stored.rows[found[at]]
            gaps, sizes = (abs(it).sum(1) for it in (known[rows] - items.features[at], known[rows]))
            selves[at] = np.where(gaps <= 1e-3 * sizes, rows, -1)
        make = self._shortlister.for_items
        return self._rank(items.size, length, lambda at: make(items.take(at), selves[at], length))

    def _rank(
        self, count: int, length: int, lists_of: Callable[[np.ndarray], Shortlists]
    ) -> Iterator[Ranked]:
        group = self._context.graph.group
        step = min(CHUNK_CANDIDATES // length, CHUNK_COMPARISONS // len(self._stored.nodes))
        with tqdm(
            None, "placing", count, unit="item", disable=group.rank > 0 or None, delay=2
        ) as bar:
            for at in in_chunks(np.arange(count), max(step, 1) * group.size):
                lists = lists_of(own_share(group, at))
                own = self._ranker.probabilities(lists).numpy()
                nodes, odds = gathered(group, lists.nodes, own)
                order = np.argsort(-odds, axis=1, kind="stable")
                bar.update(len(at))
                yield at, np.take_along_axis(nodes, order, 1), np.take_along_axis(odds, order, 1)

    def _best(self, ids: pa.Array, ranked: Ranked, top: int) -> pa.Table:
        at, nodes, probabilities = ranked
        kept = np.nonzero(nodes[:, :top] >= 0)
        columns = {"id": ids.take(at[kept[0]]), "parent": self._names(nodes[kept])}
        return pa.table(columns | {"probability": probabilities[kept]})

    def _names(self, rows: np.ndarray) -> pa.Array:
        return self._ids.names(self._stored.nodes[rows])
