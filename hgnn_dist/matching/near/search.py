"""The best places of a query, by branch and bound under a rising budget of missing edges."""

from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

import numpy as np

from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.node_sets import NodeSets
from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.exact.profiles import Profiles
from hgnn_dist.matching.near.arcs import ArcTable
from hgnn_dist.matching.near.branching import DONE, POOL_FULL, advance
from hgnn_dist.matching.near.problem import Query, Target
from hgnn_dist.matching.near.roots import Roots
from hgnn_dist.matching.near.state import State

SLICE = 200_000  # steps of the compiled search, which take a few milliseconds
PATIENCE, GROWTH = 200_000, 8  # the steps that a root gets at first, and the factor for each retry
SOLO_SLICES, SCOUT_SHARE = 50, 4  # after so many slices, the scout gets one for every so many


class Place(NamedTuple):
    """A mapping that stands for its set of target nodes.

    Attributes:
        images: [n] the target node of each query node.
        missing: The query's arcs that the target lacks there, as pairs of query nodes.
    """

    images: np.ndarray
    missing: list[tuple[int, int]]


class NearSearcher:
    """Searches one target for near matches.

    Args:
        profiles: The target's, as the exact search has them.
    """

    def __init__(self, graph: LabelledGraph, profiles: Profiles) -> None:
        self.graph, self.target = graph, Target.of(graph, profiles)
        order = np.argsort(graph.arrays.labels, kind="stable")
        starts = np.searchsorted(graph.arrays.labels[order], np.arange(len(graph.classes)))
        self.by_label = [*np.split(order, starts)[1:], np.arange(graph.num_nodes)]


class NearSearch:
    """The search for the `top` best places of one query, with up to `budget` edges missing.

    Attributes:
        complete: Whether the search has finished, so that no place is better than those found.
    """

    def __init__(
        self, searcher: NearSearcher, query: LabelledGraph, pattern: Pattern, budget: int, top: int
    ) -> None:
        self._table = ArcTable(query, searcher.graph)
        self._target, self._top, self.complete = searcher.target, top, False
        self._query = Query.of(pattern, self._table, len(searcher.graph.classes))
        self._budget = min(budget, int(np.triu(self._query.unmet[self._query.kinds, 0]).sum()))
        self._roots = Roots(self._target, self._query, searcher.by_label, self._budget)
        self._weights = np.ones(query.num_nodes)
        self._taken = np.zeros(searcher.graph.num_nodes, bool)
        # Rows of `State.rows`, by their set of target nodes.
        self._proven: dict[bytes, np.ndarray] = {}
        self._scouted: dict[bytes, np.ndarray] = {}

    def run(self) -> Iterator[None]:
        """Search, yielding every few ms."""
        yield from self._roots.survey()
        scout = self._scout()
        for count, _ in enumerate(self._deepen()):
            if len(self._proven) == self._top:
                break
            if count >= SOLO_SLICES and count % SCOUT_SHARE == 0:
                next(scout, None)
            yield
        self.complete = True

    def places(self) -> list[Place]:
        """Return the best places so far, after looking up each of their edges in the target."""
        rows = list(self._proven.values())
        if not self.complete:
            rows += [row for key, row in self._scouted.items() if key not in self._proven]
        rows = sorted(rows, key=lambda row: row[-1])[: self._top]
        places = [Place(row[:-1], self._table.missing(row[:-1])) for row in rows]
        if any(len(place.missing) != row[-1] for place, row in zip(places, rows, strict=True)):
            raise AssertionError("the search miscounted the missing edges of a place")
        return places

    def _deepen(self) -> Iterator[None]:
        """Find the places in their order, so that each is final once it is found."""
        for budget in range(int(self._roots.floors.sum()), self._budget + 1):
            whole = [(self._roots.best(budget), None)]
            for start in chain(whole, self._roots.of_largest_piece(budget)):
                for state in self._from(start[0], budget, start[1]) if start else [None]:
                    for key, row in _found(state):
                        if len(self._proven) < self._top and key not in self._proven:
                            self._proven[key], self._taken[row[:-1]] = row, True
                    yield

    def _scout(self) -> Iterator[None]:
        """Look for connected places with the whole budget, in case `_deepen` does not get so far."""
        for state in self._from(self._roots.best(self._budget), self._budget):
            for key, row in _found(state):
                if key not in self._scouted or row[-1] < self._scouted[key][-1]:
                    self._scouted[key] = row
            if state and len(self._scouted) >= self._top:
                best = sorted(self._scouted.items(), key=lambda it: it[1][-1])[: self._top]
                self._scouted, state.registers["budget"] = dict(best), best[-1][1][-1] - 1
            yield

    def _from(
        self, root: int, budget: int, outside: np.ndarray | None = None
    ) -> Iterator[State | None]:
        """Search from one query node, yielding the state after each slice.

        Args:
            outside: For mappings in several pieces, [n] the nodes that are not in the root's.
        """
        dtype, patience = self._query.pairs.dtype, PATIENCE
        bits = np.packbits([False] if outside is None else outside, bitorder="little")
        barred = np.pad(bits, (0, dtype.itemsize - len(bits))).view(dtype).view(NodeSets)
        images = yield from self._roots.images(root, budget)
        while len(images):
            shared = self._taken, self._roots.floors, self._weights
            state, status = State.start(root, images, budget, barred, *shared), None
            state.registers["apart"], state.registers["patience"] = outside is not None, patience
            state.registers["sparing"] = outside is None and patience == PATIENCE
            while status != DONE:
                if (status := advance(self._target, self._query, state, SLICE)) == POOL_FULL:
                    state = state._replace(pool=np.tile(state.pool, 4))
                yield state
            images, budget = images[state.postponed], int(state.registers["budget"][0])
            patience *= GROWTH
            if budget < 0:
                return


def _found(state: State | None) -> Iterator[tuple[bytes, np.ndarray]]:
    """Yield the mappings of the last slice, each after the name of its set of target nodes."""
    if state and (count := state.registers["found"][0]):
        rows = state.rows[:count].copy()
        yield from zip(map(bytes, np.sort(rows[:, :-1])), rows, strict=True)
