"""Fetching rows from the workers that own them, by all-to-all. Every worker takes part."""

from collections.abc import Callable
from copy import copy

import numpy as np

from hgnn_dist.distributed.channel import Arrival, Channel
from hgnn_dist.graph.rows import Finder, Piece, Ragged, Rows, group_by_range, take


class Route:
    """One round in which every worker sends a list of nodes to their owners.

    The constructor and all methods but `over` are collective calls.

    Args:
        channel: The process group to use.
        bounds: [W + 1]. Rank r owns the nodes from `bounds[r]` up to `bounds[r + 1]`.
        nodes: [N] nodes that this worker requests.

    Attributes:
        requested: [R] nodes that were requested from this worker, in rank order.
    """

    def __init__(self, channel: Channel, bounds: np.ndarray, nodes: np.ndarray) -> None:
        self._channel = channel
        self._order, self._sent = group_by_range(nodes, bounds)
        self.requested, self._received = channel.start(nodes[self._order], self._sent)()

    def over(self, channel: Channel) -> "Route":
        """Return the same route on another channel, such as that of another thread."""
        route = copy(self)
        route._channel = channel
        return route

    def split(self, chosen: np.ndarray) -> list["Route"]:
        """Divide the route by an [R] mask of `requested`: into the chosen, and then the others."""
        own, routes = self._channel.all_to_all(chosen, self._received, self._sent), []
        for asked, asking in ((chosen, own), (~chosen, ~own)):
            routes.append(route := copy(self))
            route._order, route.requested = self._order[asking], self.requested[asked]
            route._sent = _values_per_rank(np.r_[0, asking.cumsum()], self._sent)
            route._received = _values_per_rank(np.r_[0, asked.cumsum()], self._received)
        return routes

    def start_forward(self, rows: np.ndarray) -> Callable[[], Arrival]:
        """Begin to send [N, ...] rows to the owners of the nodes, who receive [R, ...] rows."""
        return self._channel.start(rows.take(self._order, 0), self._sent, self._received)

    def forward(self, rows: np.ndarray) -> np.ndarray:
        """Do that, and return the rows received."""
        return self.start_forward(rows)().rows

    def start_reply(self, rows: np.ndarray, positions: np.ndarray) -> Callable[[], Piece]:
        """Begin a `reply` with rows of equal length, and return a function that waits for it."""
        wait = self._channel.start(rows, self._received, self._sent)
        return lambda: Piece.of(positions[self._order], wait().rows)

    def reply(self, rows: Rows, positions: np.ndarray) -> Piece:
        """Reply with R rows. Return the N rows received, as a piece for the given positions."""
        if isinstance(rows, np.ndarray):
            return self.start_reply(rows, positions)()
        all_to_all = self._channel.all_to_all
        lengths = all_to_all(np.diff(rows.indptr), self._received, self._sent)
        indptr = np.r_[0, lengths.cumsum()]
        counts = _values_per_rank(rows.indptr, self._received), _values_per_rank(indptr, self._sent)
        return Piece.of(positions[self._order], Ragged(indptr, all_to_all(rows.values, *counts)))


def _values_per_rank(indptr: np.ndarray, rows_per_rank: np.ndarray) -> np.ndarray:
    return np.diff(indptr[np.r_[0, rows_per_rank.cumsum()]])


def to_owners(channel: Channel, bounds: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Send [N, K] rows to the owners of their first column's nodes, and return those received."""
    order, sent = group_by_range(rows[:, 0], bounds)
    return channel.all_to_all(rows.take(order, 0), sent)


def across_workers(channel: Channel, bounds: np.ndarray, find_local: Finder) -> Finder:
    """Extend a finder of this worker's nodes to all nodes. The result is a collective call."""
    if channel.size == 1:
        return find_local
    start, stop = bounds[channel.rank : channel.rank + 2]

    def find(nodes: np.ndarray, positions: np.ndarray) -> list[Piece]:
        local = (nodes >= start) & (nodes < stop)
        route = Route(channel, bounds, nodes[~local])
        remote = route.reply(take(find_local, route.requested), positions[~local])
        return [remote, *find_local(nodes[local], positions[local])]

    return find
