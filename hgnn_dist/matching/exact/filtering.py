"""From a pattern to its candidate spaces, of the whole target or of a part."""

import copy
import itertools
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import compiled
from hgnn_dist.matching.exact import candidates
from hgnn_dist.matching.exact.candidates import MAX_WORK, TOUCHED, Candidates
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.exact.profiles import DEGREE, Profiles
from hgnn_dist.matching.exact.rules import Rules
from hgnn_dist.matching.exact.sieve import Sieve, Target, passing_share
from hgnn_dist.matching.exact.space import Space, build

WIDE_SHARE = 32  # seeds on more than one node in so many reach most of the target
LOCAL_SHARE = 16  # a round that touches more than one node in so many might as well take all


class Hints(NamedTuple):
    """Where to search, and where first.

    Attributes:
        anchor: The query node to start from, or -1 to let the search choose.
        ranked: Target nodes to try first for the anchor, best first. This changes only the order.
        possible: [N] whether the anchor may map to each target node. The others are skipped, so
            a model may set this only if it has no false negatives.
        within: The sorted nodes of some connected components, to search those alone.
    """

    anchor: int = -1
    ranked: np.ndarray = np.empty(0, np.int64)
    possible: np.ndarray | None = None
    within: np.ndarray | None = None


NO_HINTS = Hints()


class Plan(NamedTuple):
    """How one pattern is filtered.

    Attributes:
        roots: A query node in each connected part, from which the others are reached.
        seeds: For each root, the target nodes that have its label, or to which it is confined.
        levels: For each distance from the roots, [k, 2] rows of (query node, its parent).
        parts: [n] the root of each query node.
        swappable: Whether no rule tells twins apart.
        anywhere: Whether the whole target is searched, and not just some components.
        passing: About what share of the first root's seeds pass the sieve.
    """

    rules: Rules
    sieve: Sieve
    profiles: Profiles
    roots: list[int]
    seeds: list[np.ndarray]
    levels: list[np.ndarray]
    parts: np.ndarray
    swappable: bool
    anywhere: bool
    passing: float


class Filter:
    """Computes candidate spaces in one target, for one query at a time.

    Attributes:
        target: The target with its nodes' profiles.
        max_degree: The highest degree in it.
    """

    def __init__(self, graph: LabelledGraph) -> None:
        arrays, labels = graph.arrays, graph.arrays.labels
        self.target = Target(arrays, graph.types_in(graph), Profiles.of(*arrays[:2], labels))
        # Label k's nodes are _by_label[_starts[k] : _starts[k + 1]]. Unlabelled nodes sort first.
        self._by_label = np.argsort(labels, kind="stable")
        self._starts = np.searchsorted(labels[self._by_label], np.arange(len(graph.classes) + 1))
        self._frequency = np.r_[np.diff(self._starts), graph.num_nodes]  # MISSING matches all
        self.max_degree = int(np.diff(arrays.indptr).max(initial=0))
        self._sets: dict[np.dtype, Candidates] = {}

    def plan(self, pattern: Pattern, hints: Hints = NO_HINTS) -> Plan:
        rules, profiles = Rules.of(pattern), Profiles.of(*pattern[:2], pattern.labels)
        sieve = Sieve.of(pattern, profiles, len(self._starts) - 1, rules.pairs.dtype)
        # A root should have a rare label and a high degree.
        cost = self.sizes(pattern) / (1.0 + profiles.sizes[:, DEGREE]) ** 2
        if hints.anchor >= 0:
            cost[hints.anchor] = -1
        tree, starts, parts = _forest(pattern.indptr, pattern.indices, cost.argsort(kind="stable"))
        first, *levels = (tree[a:b] for a, b in itertools.pairwise(starts.tolist()))
        roots = first[:, 0].tolist()
        seeds = [self.seeds(pattern, root, hints.within) for root in roots]
        if hints.possible is not None:
            seeds[0] = seeds[0][hints.possible[seeds[0]]]
        if len(ranked := hints.ranked):
            left = np.zeros(len(self._by_label), bool)
            left[seeds[0]] = True
            ranked = ranked[left[ranked]]
            left[ranked] = False
            seeds[0] = np.r_[ranked, seeds[0][left[seeds[0]]]]
        swappable, anywhere = not len(pattern.ascending), hints.within is None
        passing = passing_share(self.target, sieve, roots[0], seeds[0])
        return Plan(
            rules, sieve, profiles, roots, seeds, levels, parts, swappable, anywhere, passing
        )

    def sibling(self) -> "Filter":
        """Return a filter of the same target, which may work while this one is paused."""
        other = copy.copy(self)
        other._sets = {}
        return other

    def sizes(self, pattern: Pattern) -> np.ndarray:
        """Return [n] a bound on the number of each query node's images."""
        sizes = self._frequency[pattern.labels]
        if not pattern.confined:
            return sizes
        return np.minimum(sizes, np.append(np.diff(pattern.starts), sizes.max())[pattern.roles])

    def seeds(self, pattern: Pattern, u: int, within: np.ndarray | None = None) -> np.ndarray:
        """Return target nodes that include all images of u, or all `within` these nodes."""
        label, allowed = pattern.labels[u], pattern.allowed_for(u)
        if within is not None:
            return np.ascontiguousarray(within, np.int64)
        if allowed is not None and len(allowed) <= self._frequency[label]:
            return allowed
        return self._by_label[slice(*self._starts[label : label + 2]) if label >= 0 else ...]

    def reserve(self, dtype: np.dtype) -> Candidates:
        """Return the memory for queries whose sets have this dtype, which is allocated once."""
        if dtype not in self._sets:
            self._sets[dtype] = Candidates.for_target(len(self._by_label), dtype)
        return self._sets[dtype]

    def space(self, plan: Plan, start: int = 0) -> Generator[None, None, Space | None]:
        """Build the space for the first root's seeds from `start` on, yielding every few ms.

        Returns:
            The space, or None if the filters rule out every mapping.
        """
        sets, seeds, size = self._cleared(plan), plan.seeds[0][start:], len(self._by_label)
        wide = plan.anywhere and plan.passing * len(seeds) * WIDE_SHARE > size
        yield from self._sweep(plan, sets, seeds) if wide else self._walk(plan, sets, seeds, size)
        return (yield from self._refine(plan, sets))

    def local_space(
        self, plan: Plan, start: int, stop: int
    ) -> Generator[None, None, tuple[bool, Space | None]]:
        """Like `space` for the seeds `start:stop`, unless they reach too much of the target.

        Returns:
            Whether the seeds stayed local, and then their space.
        """
        sets, most = self._cleared(plan), len(self._by_label) // LOCAL_SHARE
        for _ in self._walk(plan, sets, plan.seeds[0][start:stop], most):
            if sets.counts[TOUCHED] >= most:
                return False, None
            yield
        return True, (yield from self._refine(plan, sets))

    def sample_space(self, plan: Plan, nodes: int) -> Generator[None, None, Space | None]:
        """Like `space` on so many nodes around the first seeds, so with some of the mappings."""
        sets, seeds = self._cleared(plan), plan.seeds[0][: int(nodes / WIDE_SHARE / plan.passing)]
        yield from self._walk(plan, sets, seeds, nodes)
        return (yield from self._refine(plan, sets))

    def _refine(self, plan: Plan, sets: Candidates) -> Generator[None, None, Space | None]:
        while not candidates.refine(self.target.arrays, plan.rules, sets):
            yield
        return (yield from build(self.target.arrays, plan.rules, sets, plan.swappable))

    def _cleared(self, plan: Plan) -> Candidates:
        candidates.clear(sets := self.reserve(plan.rules.pairs.dtype))
        return sets

    def _seed(self, plan: Plan, sets: Candidates, root: int, nodes: np.ndarray) -> Iterator[None]:
        for start in range(0, len(nodes), step := MAX_WORK // len(plan.parts)):
            candidates.seed(self.target, plan.sieve, sets, root, nodes[start : start + step])
            yield

    def _sweep(self, plan: Plan, sets: Candidates, seeds: np.ndarray) -> Iterator[None]:
        """Collect candidates from the whole target, in the order of its memory."""
        for start in range(0, len(sets.fits), step := MAX_WORK // len(plan.parts)):
            candidates.seed_others(
                self.target, plan.sieve, sets, plan.roots[0], start, start + step
            )
            yield
        yield from self._seed(plan, sets, plan.roots[0], seeds)

    def _walk(self, plan: Plan, sets: Candidates, seeds: np.ndarray, most: int) -> Iterator[None]:
        """Collect candidates outward from the roots' seeds, among `most` nodes at most."""
        for root, nodes in zip(plan.roots, [seeds, *plan.seeds[1:]], strict=True):
            yield from self._seed(plan, sets, root, nodes)
        for level in plan.levels:
            at = 0
            while at >= 0:
                at = candidates.expand(self.target, plan.sieve, plan.rules, sets, level, at, most)
                yield


@compiled
def _forest(
    indptr: np.ndarray, indices: np.ndarray, preferred: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Search a query breadth first, each connected part from its first node in `preferred`.

    Returns:
        [n, 2] rows of (node, parent) by depth, the offsets at which the depths begin and end, and
        the [n] root of each node.
    """
    count = len(preferred)
    tree, depths = np.zeros((count, 2), np.int64), np.zeros(count, np.int64)
    parts, head, tail = np.full(count, -1), 0, 0
    for root in preferred:
        if parts[root] < 0:
            tree[tail, 0] = parts[root] = root
            tail += 1
        while head < tail:
            u = tree[head, 0]
            for arc in range(indptr[u], indptr[u + 1]):
                if parts[indices[arc]] < 0:
                    tree[tail, 0], tree[tail, 1], depths[tail] = indices[arc], u, depths[head] + 1
                    parts[indices[arc]] = root
                    tail += 1
            head += 1
    by_depth, starts = np.zeros((count, 2), np.int64), np.zeros(count + 1, np.int64)
    depth = 0
    while starts[depth] < count:
        at = starts[depth]
        for row in range(count):
            if depths[row] == depth:
                by_depth[at, 0], by_depth[at, 1] = tree[row, 0], tree[row, 1]
                at += 1
        depth += 1
        starts[depth] = at
    return by_depth, starts[: depth + 1], parts
