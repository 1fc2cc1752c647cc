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
from hgnn_dist.matching.near.problem import FORBIDDEN, Query, Target
from hgnn_dist.matching.near.roots import Roots
from hgnn_dist.matching.near.state import State

FIRST_SLICE, SLICE = 10_000, 400_000  # steps of the compiled search; a few milliseconds at most
PATIENCE, GROWTH = 200_000, 8  # the steps that a root gets at first, and the factor for each retry
SOLO_WORK = 2_000_000  # before the scout gets every other slice


class Place(NamedTuple):
    """A mapping that stands for its set of target nodes.

    Attributes:
        images: [n] the target node of each query node.
        missing: The query's arcs that the target lacks there, as pairs of query nodes.
    """

    images: np.ndarray
    missing: list[tuple[int, int]]


class NearTarget:
    """A target, prepared for any number of searches, one at a time.

    Args:
        profiles: The target's, as the exact search has them.
        members: [N] the number of each node's member graph. No edge may join two members.
    """

    def __init__(
        self, graph: LabelledGraph, profiles: Profiles, members: np.ndarray | None = None
    ) -> None:
        members = np.zeros(graph.num_nodes, np.int64) if members is None else members
        self.graph, self.arrays = graph, Target.of(graph, profiles, members.astype(np.int64))
        order = np.argsort(graph.arrays.labels, kind="stable")
        starts = np.searchsorted(graph.arrays.labels[order], np.arange(len(graph.classes)))
        self.by_label = [*np.split(order, starts)[1:], np.arange(graph.num_nodes)]
        self._taken, self._marked = np.zeros(graph.num_nodes, bool), list[np.ndarray]()
        self._owners: dict[np.dtype, np.ndarray] = {}

    def seeds(self, pattern: Pattern, u: int) -> np.ndarray:
        """Return target nodes that include all images of u."""
        allowed, labelled = pattern.allowed_for(u), self.by_label[pattern.labels[u]]
        return labelled if allowed is None or len(allowed) > len(labelled) else allowed

    def scratch(self, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray]:
        """Return a new search's `State.taken`, and [2, N] `State.owners`, without a pass over N."""
        while self._marked:
            self._taken[self._marked.pop()] = False
        if dtype not in self._owners:  # a narrow set could not tell of a wide query's nodes
            self._owners[dtype] = np.zeros((2, self.graph.num_nodes), np.uint8)
        return self._taken, self._owners[dtype]

    def take(self, nodes: np.ndarray) -> None:
        """Mark nodes as `taken`, until the next search."""
        self._marked.append(nodes)
        self._taken[nodes] = True

    def member_of(self, node: int) -> np.ndarray:
        """Return the nodes of this node's member graph."""
        keys = (self.arrays.members[node] + np.arange(2)) * len(self.by_label)
        return self.arrays.order[slice(*self.arrays.keys.searchsorted(keys))]


class NearSearch:
    """The search for the `top` best places of one query, with up to `budget` edges missing.

    Among places that miss as many edges, those that the present edges connect come first. Any other
    is listed only if its largest piece shares no node with an earlier place. Otherwise a match with
    one leaf moved, to any node at all, would push the true near matches out.

    Args:
        once: Find the best place of each member graph only.

    Attributes:
        complete: Whether the search has finished, so that no place is better than those found.
    """

    def __init__(
        self,
        target: NearTarget,
        query: LabelledGraph,
        pattern: Pattern,
        budget: int,
        top: int,
        once: bool = False,
    ) -> None:
        self._target, self._top, self._once, self.complete = target, top, once, False
        self._table = ArcTable(query, target.graph)
        self._query = Query.of(pattern, self._table, len(target.graph.classes))
        self._budget = min(budget, int(np.triu(self._query.unmet[self._query.kinds, 0]).sum()))
        seeds = [target.seeds(pattern, u) for u in range(query.num_nodes)]
        self._roots = Roots(target.arrays, self._query, seeds, self._budget)
        self._weights, self._work = np.ones(query.num_nodes), 0
        self._taken, self._owners = target.scratch(self._query.pairs.dtype)
        # Rows of `State.rows` by their place: those that are final, and the best of the others.
        self._proven: dict[bytes, np.ndarray] = {}
        self._scouted: dict[bytes, np.ndarray] = {}

    def run(self) -> Iterator[None]:
        """Search, yielding every few ms."""
        yield from self._roots.survey()
        scout = self._scout()
        for _ in self._deepen():
            if len(self._proven) == self._top:
                break
            if self._work > SOLO_WORK:
                next(scout, None)
            yield
        self.complete = True

    @property
    def permitted(self) -> np.ndarray:
        return self._query.unmet < FORBIDDEN

    def propose(self, images: np.ndarray) -> None:
        """Like `offer`, for a mapping that may miss too many edges."""
        if (missing := len(self._table.missing(images))) <= self._budget:
            self.offer(images, missing)

    def offer(self, images: np.ndarray, missing: int) -> None:
        """Keep a mapping for the case that the search is cut short."""
        key = self._key(images)
        if key not in self._scouted or missing < self._scouted[key][-1]:
            self._scouted[key] = np.append(images, missing)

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
            connected = [(self._roots.best(budget), None)]
            for start in chain(connected, self._roots.of_largest_piece(budget)):
                for state in self._from(start[0], budget, start[1]) if start else [None]:
                    for row in _found(state):
                        self._prove(row)
                    yield

    def _prove(self, row: np.ndarray) -> None:
        if len(self._proven) < self._top and (key := self._key(row[:-1])) not in self._proven:
            self._proven[key] = row
            self._target.take(self._target.member_of(row[0]) if self._once else row[:-1])

    def _scout(self) -> Iterator[None]:
        """Look for connected places with the whole budget, in case `_deepen` never gets there."""
        for state in self._from(self._roots.best(self._budget), self._budget, scouting=True):
            for row in (rows := _found(state)):
                self.offer(row[:-1], row[-1])
            if state and len(rows) and len(self._scouted) >= self._top:
                best = sorted(self._scouted.items(), key=lambda it: it[1][-1])[: self._top]
                self._scouted, state.registers["budget"] = dict(best), best[-1][1][-1] - 1
            yield

    def _from(
        self, root: int, budget: int, outside: np.ndarray | None = None, scouting: bool = False
    ) -> Iterator[State | None]:
        """Search from one query node, yielding the state after each slice.

        Args:
            outside: For mappings in several pieces, [n] the nodes that are not in the root's.
        """
        dtype, patience, apart = self._query.pairs.dtype, PATIENCE, outside is not None
        bits = np.packbits([False] if outside is None else outside, bitorder="little")
        barred = np.pad(bits, (0, dtype.itemsize - len(bits))).view(dtype).view(NodeSets)
        images = yield from self._roots.images(root, budget)
        while len(images) and budget >= 0:
            shared = self._taken, self._owners[int(scouting)], self._roots.floors, self._weights
            state, status = State.start(root, images, budget, barred, *shared), None
            registers, once = state.registers, apart or self._once
            registers[["apart", "once", "patience"]] = apart, once, patience
            registers["sparing"] = patience == PATIENCE and not once
            while status != DONE:
                work = int(registers["work"][0])
                steps = min(max(work, FIRST_SLICE), SLICE)
                if (status := advance(self._target.arrays, self._query, state, steps)) == POOL_FULL:
                    state = state._replace(pool=np.tile(state.pool, 4))
                self._work += int(registers["work"][0]) - work
                yield state
            images, budget = images[state.postponed], int(registers["budget"][0])
            patience *= GROWTH

    def _key(self, images: np.ndarray) -> bytes:
        key = self._target.arrays.members[images[:1]] if self._once else np.sort(images)
        return key.astype(np.int64).tobytes()


def _found(state: State | None) -> np.ndarray:
    """Return the rows of the last slice."""
    return state.rows[: state.registers["found"][0]].copy() if state else np.empty((0, 0))
