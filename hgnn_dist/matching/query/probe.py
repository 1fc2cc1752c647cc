"""Plain backtracking on the target itself, for searches that end before filtering would begin.

A pinned question mostly takes microseconds so, and the first mapping around a huge hub needs no
copy of its neighbours for each query node. It gives up after a budget of steps.
"""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.adjacency import find
from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.exact.filtering import Filter, Hints
from hgnn_dist.matching.exact.labelled import Allowed, GraphArrays
from hgnn_dist.matching.exact.pattern import NO_LISTS, NO_NODES, REMEMBERED, Pattern, is_allowed
from hgnn_dist.matching.exact.stages import Progress
from hgnn_dist.matching.exact.symmetry import ascending, symmetry
from hgnn_dist.matching.members.bits import signed
from hgnn_dist.matching.members.plan import plan
from hgnn_dist.matching.members.search import Goal, is_connected

FEW_PINS = 64
PINNED_STEPS, HUB_STEPS = 150_000, 1_000_000  # about 1 ms, and 10 ms
OUT_VALUES = 1 << 18
# A `node` takes the labels from `first` to `last`. The others are the search's state: it has `left`
# of the edges from `start` to `stop` to try, which leave the `pivot`'s image, and is at `edge`.
FIELDS = "node type role first last image pivot start stop edge left"
LEVEL = np.dtype([(name, np.int64) for name in FIELDS.split()])


class Route(NamedTuple):
    """A connected query of n nodes, renumbered in the order in which they are mapped.

    Attributes:
        levels: [n] LEVEL records.
        kinds: [n, n] `Pattern.type_matrix`.
        signs: [n, n] 1 or -1 where the first's image must be below or above the second's, or 0.
        labels: The second column of `Pattern.choices`.
        compatible, induced: As in `Pattern`.
    """

    levels: np.ndarray
    kinds: np.ndarray
    signs: np.ndarray
    labels: np.ndarray
    compatible: np.ndarray
    induced: bool

    @classmethod
    def of(cls, pattern: Pattern, sizes: np.ndarray, root: int, unique: bool) -> "Route | None":
        if not is_connected(pattern):
            return None
        order, levels = plan(pattern, sizes, root)[0]["node"], np.zeros(len(sizes), LEVEL)
        levels["node"], levels["type"] = order, pattern.types[order]
        levels["role"] = pattern.roles[order]
        levels["first"], levels["last"] = pattern.choices[:, 0].searchsorted([order, order + 1])
        signs, square = np.zeros((len(order),) * 2, np.int64), np.ix_(order, order)
        if unique:
            low, high = ascending(symmetry(pattern).orbits).T
            signs[low, high], signs[high, low] = 1, -1
        kinds, signs = (np.ascontiguousarray(it[square]) for it in (pattern.type_matrix(), signs))
        labels = pattern.choices[:, 1].copy()
        return cls(levels, kinds, signs, labels, pattern.compatible, pattern.induced)


class Probe:
    """Probes one target, for one query at a time."""

    def __init__(self, candidates: Filter) -> None:
        self._filter, (self._arrays, self._types, _) = candidates, candidates.target
        self._taken, self._out = np.zeros(len(self._types), bool), np.empty(OUT_VALUES, np.int32)
        self._routes: dict[tuple, Route | None] = {}

    def pinned(self, pattern: Pattern, allowed: Allowed, goal: Goal) -> Progress | None:
        """Return all of the search, if a node has few images and that is quick."""
        pins, role = min((len(it), role) for role, it in enumerate(allowed.lists))
        if pins > FEW_PINS:
            return None
        key = allowed.query, allowed.roles, role, pattern.induced, goal.unique
        if key not in self._routes:
            if len(self._routes) == REMEMBERED:
                self._routes.clear()
            sizes, root = self._filter.sizes(pattern), allowed.roles.index(role)
            self._routes[key] = Route.of(pattern, sizes, root, goal.unique)
        route = self._routes[key]
        return route and self._run(pattern, route, allowed.lists[role], goal, PINNED_STEPS)

    def at_hubs(self, pattern: Pattern, hints: Hints, goal: Goal) -> Progress | None:
        """Return all of the search up to the goal's limit, if that is quick."""
        degrees, indptr = np.diff(pattern.indptr), self._arrays.indptr
        root = int(degrees.argmax()) if hints.anchor < 0 else hints.anchor
        roots = self._filter.seeds(pattern, root)
        roots = roots[indptr[roots + 1] - indptr[roots] >= degrees[root]]
        roots = roots if hints.possible is None else roots[hints.possible[roots]]
        route = Route.of(pattern, self._filter.sizes(pattern), root, goal.unique)
        return route and self._run(pattern, route, roots, goal, HUB_STEPS)

    def _run(
        self, pattern: Pattern, route: Route, roots: np.ndarray, goal: Goal, steps: int
    ) -> Progress | None:
        count = len(route.levels)
        rows = OUT_VALUES // count if goal.listing else 1
        out = self._out[: rows * count].reshape(rows, count)
        # One mapping beyond the limit tells that the search is incomplete.
        most = int(min(goal.limit, rows if goal.listing else math.inf, steps)) + 1
        target, confined = (self._arrays, self._types, self._taken), pattern[-2:]
        found, complete = _search(*target, route, *confined, roots, out, most, steps)
        return Progress(out[:found], found, complete) if complete or found > goal.limit else None


@inlined
def _takes(route: Route, depth: int, label: int) -> bool:
    first, last = route.levels[depth].first, route.levels[depth].last
    return bool(first == last or find(route.labels, first, last, label) >= 0)


@inlined
def _fits(graph: GraphArrays, route: Route, depth: int, x: int) -> bool:
    """Return whether x has the loops for this level, and suits the earlier images."""
    level, indptr = route.levels[depth], graph.indptr
    for before in range(depth):
        kind, v = route.kinds[before, depth], route.levels[before].image
        if route.signs[before, depth] * (x - v) < 0:
            return False
        if kind or route.induced:
            edge = level.edge
            if before != level.pivot:
                edge = find(graph.indices, indptr[v], indptr[v + 1], x)
            if not route.compatible[kind, graph.edge_types[edge] if edge >= 0 else 0]:
                return False
    return bool(route.compatible[route.kinds[depth, depth], graph.loops[x]])


@inlined
def _enter(indptr: np.ndarray, route: Route, depth: int) -> None:
    """Set a level to the shortest list of neighbours that must hold its image."""
    level, least = route.levels[depth], len(indptr)
    for before in range(depth):
        v = route.levels[before].image
        adjacent = not route.compatible[route.kinds[before, depth], 0]
        if adjacent and indptr[v + 1] - indptr[v] < least:
            level.pivot, level.start, level.stop = before, indptr[v], indptr[v + 1]
            least = level.left = level.stop - level.start
    # A hub's leaves go on from the last one's image, and then round, so that they share one pass.
    last = route.levels[depth - 1]
    level.edge = last.edge if depth > 1 and last.pivot == level.pivot else level.start - 1


@lean
def _search(
    graph: GraphArrays,
    types: np.ndarray,
    taken: np.ndarray,
    route: Route,
    starts: np.ndarray,
    allowed: np.ndarray,
    roots: np.ndarray,
    out: np.ndarray,
    most: int,
    steps: int,
) -> tuple[int, bool]:
    """Count up to `most` mappings and write the first. Return how many, and whether that is all."""
    levels = route.levels
    depth = found = signed(0)  # a literal would compile the helpers twice
    levels[0].edge, levels[0].stop, levels[0].left = -1, len(roots), len(roots)
    while depth >= 0 and found < most and steps > 0:
        level = levels[depth]
        if not level.left:
            depth -= 1
            if depth >= 0:
                taken[levels[depth].image] = False
            continue
        level.edge = level.edge + 1 if level.edge + 1 < level.stop else level.start
        x = level.image = graph.indices[level.edge] if depth else roots[level.edge]
        level.left, steps = level.left - 1, steps - 1
        if taken[x] or 0 <= level.type != types[x] or not _takes(route, depth, graph.labels[x]):
            continue
        steps -= depth
        if not (is_allowed(level.role, starts, allowed, x) and _fits(graph, route, depth, x)):
            continue
        if depth + 1 < len(levels):
            taken[x], depth = True, depth + 1
            _enter(graph.indptr, route, depth)
            continue
        for at in range(len(levels) if found < len(out) else 0):
            out[found, levels[at].node] = levels[at].image
        found += 1
    for at in range(depth):
        taken[levels[at].image] = False
    return found, depth < 0


@cache
def compile_probe() -> None:
    """Compile the search, or load it from the cache, by looking for one node among none."""
    zero, pairs = NO_LISTS, np.empty((0, 2), np.int64)
    node = GraphArrays(np.zeros(2, np.int64), NO_NODES, NO_NODES, zero, zero - 1)
    unruled = False, pairs, np.empty((0, 3), np.int64), zero - 1
    pattern = Pattern(*node, pairs, zero - 1, np.ones((1, 1), bool), *unruled)
    route = Route.of(pattern, zero, 0, unique=False)
    assert route
    out = np.empty((1, 1), np.int32)
    _search(node, zero, np.zeros(1, bool), route, *pattern[-2:], NO_NODES, out, 1, 1)
