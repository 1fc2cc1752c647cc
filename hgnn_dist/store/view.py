"""How a worker reads the graph: neighbours and per-node rows, for any nodes."""

from collections import Counter
from functools import cached_property

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import ClusterConfig
from hgnn_dist.distributed.group import Group
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.dgl_backend import NeighbourSampler
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.graph.rows import (
    Finder,
    Piece,
    Ragged,
    Rows,
    entry_positions,
    find_in,
    take,
)
from hgnn_dist.store import fields, halo
from hgnn_dist.store.fields import Field
from hgnn_dist.store.routing import Route, across_workers
from hgnn_dist.store.store import Store

# An edge's id is its partition times this, plus its position in that partition's `block_lists`.
EDGE_ID_STRIDE = 1 << 40


class GraphView:
    """A worker's access to a store, with every partition mapped into memory.

    Each worker owns a range of nodes, whose examples it trains on and evaluates.

    Args:
        attributes: Whether blocks are to carry the attributes of edges and nodes.

    Attributes:
        store: The store.
        messages: The neighbour lists over which messages are passed, one of `fields.NEIGHBOURS`.
        block_lists: The lists that blocks are drawn from: `messages`, or its attribute lists.
        block_fields: The fields that fill the optional attributes of a `Block`, by their name.
        group, channel: The workers, and the process group over which they exchange graph data.
        bounds: [W + 1]. Rank r owns the nodes from `bounds[r]` up to `bounds[r + 1]`.
        nodes: The nodes that this worker owns.
        local_parts: The partitions that this worker owns, by number.
        parts: The partitions that this worker has opened.
        counts: How many input "rows" training has read, and how many were "remote" and "cached".
    """

    sharded = False

    def __init__(
        self, store: Store, messages: Field, group: Group, attributes: bool = False
    ) -> None:
        self.store, self.messages = store, messages
        lists = fields.ARC_NEIGHBOURS[self.edge_set]
        self.block_lists = lists if attributes and store.has(lists) else messages
        self.block_fields = store.attributes(self.edge_set) if attributes else {}
        self.group, self.channel = group, group.graph_channel
        self.num_nodes = store.manifest.num_nodes
        self.bounds = store.worker_bounds(group.size)
        self.nodes = store.nodes_of(group.rank, group.size)
        first, stop = store.first_parts(group.size)[group.rank : group.rank + 2].tolist()
        self.local_parts = {index: store.part(index) for index in range(first, stop)}
        self.parts = list(self.local_parts.values()) if self.sharded else store.all_parts()
        self._part_numbers = np.arange(len(self.parts) + 1) + (first if self.sharded else 0)
        self.counts: Counter[str] = Counter()
        self._finders: dict[Field, Finder] = {}
        self._draws: dict[int, NeighbourSampler] = {}  # by the id() of a partition's lists

    @property
    def edge_set(self) -> str:
        """The edges that carry messages, "all" or "train"."""
        return next(name for name, field in fields.NEIGHBOURS.items() if field == self.messages)

    def _local(self, field: Field) -> Finder:
        """Return the finder of a per-node field in the open partitions."""
        if field not in self._finders:
            bounds = np.array(self.store.manifest.bounds)[self._part_numbers]
            self._finders[field] = find_in([part.rows(field) for part in self.parts], bounds)
        return self._finders[field]

    def _global(self, find: Finder, bounds: np.ndarray) -> Finder:
        """Extend a finder over the open partitions to all of them."""
        return across_workers(self.channel, bounds, find) if self.sharded else find

    def take(self, field: Field, nodes: np.ndarray) -> Rows:
        """Return the rows of a per-node field for any [N] nodes. A per-edge one gives lists."""
        return take(self._global(self._local(field), self.bounds), nodes)

    def take_local(self, field: Field, nodes: np.ndarray) -> Rows:
        """Like `take`, for nodes that this worker owns. It is never a collective call."""
        return take(self._local(field), nodes)

    def take_edges(self, field: Field, edge_ids: np.ndarray) -> np.ndarray:
        """Return the values of a per-edge field, or of `block_lists`, for [E] edge ids."""
        arrays = [part.array(field) for part in self.parts]
        find = find_in(arrays, self._part_numbers * EDGE_ID_STRIDE)
        bounds = self.store.first_parts(self.group.size) * EDGE_ID_STRIDE
        return np.asarray(take(self._global(find, bounds), edge_ids))

    def find_features(self, nodes: np.ndarray) -> list[Piece]:
        """Find the feature rows of any [N] nodes, and leave the copying to `assemble`."""
        return self._local(fields.FEATURES)(nodes, np.arange(len(nodes)))

    def local(self, field: Field) -> np.ndarray:
        """Return a field's values in this worker's partitions, concatenated."""
        arrays = [part.array(field) for part in self.local_parts.values()]
        return np.concatenate(arrays) if len(arrays) > 1 else arrays[0]

    def splits(self, nodes: np.ndarray) -> np.ndarray:
        """Return the position in `SPLITS` of any [N] nodes' split, or MISSING. It is collective."""
        if self.channel.size == 1:
            return np.asarray(self._own_splits[nodes])
        find = find_in([self._own_splits], self.bounds[self.channel.rank :])
        return np.asarray(take(across_workers(self.channel, self.bounds, find), nodes))

    @cached_property
    def _own_splits(self) -> np.ndarray:
        splits = np.full(len(self.nodes), MISSING, np.int32)
        for code, field in enumerate(fields.NODES.values()):
            splits[self.local(field)[:, 0] - self.nodes.start] = code
        return splits

    def text(self) -> pa.Array | None:
        """Return the text of this worker's nodes, or None if the source has none."""
        return self.store.text(list(self.local_parts.values()))

    def owns(self, nodes: np.ndarray) -> np.ndarray:
        """Return a mask of the nodes that this worker owns."""
        return (nodes >= self.nodes.start) & (nodes < self.nodes.stop)

    def count_rows(self, nodes: np.ndarray) -> None:
        """Add a batch's input nodes to `counts`."""
        self.counts["rows"] += len(nodes)
        if self.channel.size > 1:
            self.counts["remote"] += len(nodes) - int(np.count_nonzero(self.owns(nodes)))

    def neighbours(
        self,
        nodes: np.ndarray,
        fanout: int,
        rng: np.random.Generator,
        own: bool = False,
        edge_ids: bool = False,
    ) -> Ragged:
        """Sample the neighbours of each node, uniformly and without replacement.

        Args:
            nodes: [N] nodes.
            fanout: The most neighbours to take from each node, or -1 for all.
            rng: The source of seeds for the draws.
            own: Whether every worker passes only nodes that it owns, which saves an exchange.
            edge_ids: Whether to sample entries of `block_lists` and return their ids, for
                `take_edges`, in place of the neighbours in `messages`.

        Returns:
            N rows, one for each node.
        """

        def draw(nodes: np.ndarray, positions: np.ndarray) -> list[Piece]:
            pieces = self._local(self.block_lists if edge_ids else self.messages)(nodes, positions)
            return [drawn for piece in pieces for drawn in self._draw(piece, fanout, rng, edge_ids)]

        indptr, values = take(draw if own else self._global(draw, self.bounds), nodes)
        if edge_ids:
            parts = np.searchsorted(self.store.manifest.bounds, nodes, "right") - 1
            values += (parts * EDGE_ID_STRIDE).repeat(np.diff(indptr))
        return Ragged(indptr, values)

    def _draw(
        self, piece: Piece, fanout: int, rng: np.random.Generator, edge_ids: bool
    ) -> list[Piece]:
        """Sample from one partition's lists. Only those longer than `fanout` go to DGL.

        With `edge_ids` the pieces hold positions in these lists, which `neighbours` makes into ids.
        """
        positions, lists, rows = piece
        if fanout < 0 or not (long := lists[0][1:].take(rows) - lists[0].take(rows) > fanout).any():
            return [Piece.of(positions, entry_positions(lists[0], rows)) if edge_ids else piece]
        if id(lists) not in self._draws:
            self._draws[id(lists)] = NeighbourSampler(Adjacency(*lists), self.num_nodes)
        drawn, _ = self._draws[id(lists)](rows[long], fanout, int(rng.integers(2**31)), edge_ids)
        sampled = Piece.of(positions[long], Ragged(np.arange(0, len(drawn) + 1, fanout), drawn))
        short = Piece(positions[~long], lists, rows[~long])
        return [*self._draw(short, -1, rng, edge_ids), sampled]

    def has_edges(self, pairs: np.ndarray) -> np.ndarray:
        """Return a mask of the [P, 2] pairs that carry messages. This worker must own column 0."""
        found, find = np.empty(len(pairs), bool), self._local(self.messages)
        for positions, lists, rows in find(pairs[:, 0], np.arange(len(pairs))):
            found[positions] = Adjacency(*lists).contains(np.c_[rows, pairs[positions, 1]])
        return found

    def bytes_held(self) -> int:
        """Return how many bytes of the graph this worker has mapped or copied."""
        return self.store.bytes_mapped()


class ShardedView(GraphView):
    """A view that opens only this worker's partitions, and fetches other rows from their owners.

    `take`, `take_edges`, `find_features` and `neighbours` are collective calls here:
    all workers must make them in the same order.

    Args:
        halo_share: The most remote feature rows to cache, as a share of this worker's nodes.
    """

    sharded = True

    def __init__(
        self,
        store: Store,
        messages: Field,
        group: Group,
        halo_share: float,
        attributes: bool = False,
    ) -> None:
        super().__init__(store, messages, group, attributes)
        self._halo_size = int(halo_share * len(self.nodes))
        self._halo: tuple[np.ndarray, Rows] | None = None

    def find_features(self, nodes: np.ndarray) -> list[Piece]:
        if self._halo is None:
            lists = (part.rows(self.messages)[1] for part in self.parts)
            chosen = halo.choose_nodes(lists, self.nodes, self._halo_size)
            self._halo = chosen, self.take(fields.FEATURES, chosen)
        cached_nodes, cached_rows = self._halo
        own, missed, hit, rows = halo.sort_out(
            np.require(nodes, np.int64, ["C", "W"]), self.nodes.start, self.nodes.stop, cached_nodes
        )
        self.counts["cached"] += len(rows)
        find, route = self._local(fields.FEATURES), Route(self.channel, self.bounds, nodes[missed])
        fetched = route.reply(take(find, route.requested), missed)
        return [Piece(hit, cached_rows, rows), fetched, *find(nodes[own], own)]

    def bytes_held(self) -> int:
        return super().bytes_held() + sum(array.nbytes for array in self._halo or ())


def view_of(
    store: Store, messages: Field, group: Group, cluster: ClusterConfig, attributes: bool = False
) -> GraphView:
    """Open the store as `cluster.sharded` says. `messages` is one of `fields.NEIGHBOURS`."""
    if cluster.sharded:
        return ShardedView(store, messages, group, cluster.halo_cache, attributes)
    return GraphView(store, messages, group, attributes)
