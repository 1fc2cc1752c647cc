"""The shapes that a search keeps at one size, and a bound on those that it drops."""

import heapq
import itertools

from hgnn_dist.matching.motifs.counting import Counted

KEPT_SEEDS = 2**26  # in a whole beam


class Beam:
    """The `width` most frequent of the shapes that are offered, if they are above `floor`.

    Args:
        varied: Discount a shape for each earlier one in the very same members, or variants of one
            scaffold would fill the beam.

    Attributes:
        floor: What a further shape must exceed.
        missed: An upper bound on the frequency of those that were dropped.
    """

    def __init__(self, width: int, floor: float, varied: bool = False) -> None:
        self.floor, self.missed, self._width = floor, 0.0, width
        self._heap, self._offers = list[tuple[float, int, Counted]](), itertools.count()
        self._varied, self._alike = varied, dict[int, int]()

    def offer(self, counted: Counted) -> None:
        if counted.low <= self.floor:
            self.drop(counted.high)
            return
        if counted.seeds is not None and len(counted.seeds) * self._width > KEPT_SEEDS:
            counted = counted._replace(seeds=None)
        alike = self._alike.get(counted.support, 0)
        if self._varied and counted.support:
            self._alike[counted.support] = alike + 1
        worth = counted.low / (1 + alike / self._width)
        heapq.heappush(self._heap, (worth, -next(self._offers), counted))
        if len(self._heap) > self._width:
            self.drop(heapq.heappop(self._heap)[2].high)
        if len(self._heap) == self._width:
            self.floor = max(self.floor, self._heap[0][0])

    def drop(self, bound: float) -> None:
        self.missed = max(self.missed, bound)

    def kept(self) -> list[Counted]:
        return [counted for *_, counted in sorted(self._heap, reverse=True)]
