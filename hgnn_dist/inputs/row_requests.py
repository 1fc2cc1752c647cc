"""Fetching the rows of a node table, as far ahead of their step as is exact."""

from collections.abc import Callable

import numpy as np

from hgnn_dist.distributed.channel import Channel
from hgnn_dist.graph.rows import Piece, assemble
from hgnn_dist.store.routing import Route
from hgnn_dist.store.view import GraphView


class RowRequest:
    """Tells the owners which rows one step needs. That can be done steps ahead, on any thread.

    All calls are collective.

    Args:
        nodes: [N] distinct nodes.
        asking: The channel of the thread that makes the request.
        channel: That of the thread that fetches the rows, and sends their gradients.

    Attributes:
        route: Leads to the owners of `nodes`, over `channel`.
    """

    def __init__(
        self, graph: GraphView, nodes: np.ndarray, asking: Channel, channel: Channel
    ) -> None:
        self._asked, self._channel = Route(asking, graph.bounds, nodes), channel
        self.route = self._late = self._asked.over(channel)
        self._positions, self._first = np.arange(len(nodes)), graph.nodes.start
        self._next: tuple[RowRequest, Route, Route] | None = None
        self._under_way: list[Callable[[], Piece]] = []

    def precede(self, following: "RowRequest") -> None:
        """Have the next step's rows sent during this one, except those that this one changes."""
        changed = np.isin(following._asked.requested, self._asked.requested)
        late, early = (it.over(self._channel) for it in following._asked.split(changed))
        self._next = following, late, early

    def fetch(self, points: np.ndarray) -> np.ndarray:
        """Return the [N, D] rows, given the [local nodes, D] present ones of this worker."""
        waits = [*self._under_way, self._start(self._late, points)]
        rows = np.asarray(assemble(len(self._positions), [wait() for wait in waits]))
        if self._next:
            (following, late, early), self._next = self._next, None
            following._late, following._under_way = late, [following._start(early, points)]
        return rows

    def _start(self, route: Route, points: np.ndarray) -> Callable[[], Piece]:
        return route.start_reply(points.take(route.requested - self._first, 0), self._positions)
