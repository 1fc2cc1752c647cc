"""The frequency of a shape, and of those that have one arc more."""

import math
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np

from hgnn_dist.matching.motifs.arms import Target
from hgnn_dist.matching.motifs.backtrack import ROOM, SLICE, count_units
from hgnn_dist.matching.motifs.domains import revise, spare_arms, spread
from hgnn_dist.matching.motifs.plan import plan_from
from hgnn_dist.matching.motifs.shape import Shape

UNLIMITED = 2**62
FIRST_BUDGET, BUDGET_GROWTH = 1000, 8  # steps for a unit, in the passes of an exact count


class Counted(NamedTuple):
    """A shape with bounds on its frequency. They are estimates if a sample was counted.

    Attributes:
        root, seeds: One of its nodes, and target nodes that include all its images, if known.
        support: In a collection, a hash of the members that hold it. Otherwise 0.
    """

    shape: Shape
    low: float
    high: float
    root: int = 0
    seeds: np.ndarray | None = None
    support: int = 0


class Counter:
    """Counts shapes in one target. It has the domains of one shape at a time, the open one."""

    def __init__(self, target: Target) -> None:
        self.target, self._lists, count = target, target.lists, len(target.lists.kinds)
        by_kind = np.argsort(self._lists.kinds, kind="stable").astype(np.int32)
        sizes = np.bincount(self._lists.kinds, minlength=len(target.kinds))
        self._of_kind = np.split(by_kind, sizes.cumsum()[:-1])
        self._draws = np.random.default_rng(0).random(target.num_units)[self._lists.units]
        self._masks, self._reached = np.zeros((2, count), np.int32)
        self._scratch = self._masks, np.zeros(count, np.int8), np.zeros(ROOM, np.int32)
        self._table, self._spare = np.zeros((2, len(target.arms), 2), np.int64)
        self._domains: list[np.ndarray] = []
        self._shape, self._rate = Shape.single(0), 1.0

    def singles(self) -> list[Counted]:
        """Return the shapes of one node."""
        counts = [len(np.unique(self._lists.units[nodes])) for nodes in self._of_kind]
        return [Counted(Shape.single(kind), it, it) for kind, it in enumerate(counts) if it]

    @contextmanager
    def opened(self, counted: Counted, rate: float = 1.0) -> Iterator[None]:
        """Make a shape's domains, for counts on a share `rate` of the units."""
        (kinds, arms), root, masks = counted.shape, counted.root, self._masks
        self._shape, self._rate = counted.shape, rate
        seeds = self._of_kind[kinds[root]] if counted.seeds is None else counted.seeds
        domains = {root: (self._sampled(seeds) if self.target.collection else seeds).copy()}
        masks[domains[root]] = 1 << root
        plan = plan_from(arms, len(kinds), root)[:, :4].tolist()
        for node, _, parent, arm in plan[1:]:
            domains[node] = self._spread(domains[plan[parent][0]], arm, node)
        for node, row, _, _ in plan[:0:-1] + plan if len(arms) else ():
            domains[node] = domains[node][: revise(self._lists, arms, row, masks, domains[node])]
        self._domains = [domains[node] for node in range(len(kinds))]
        if not self.target.collection:
            self._domains = [*map(self._sampled, self._domains)]
        yield
        for domain in domains.values():
            masks[domain] = 0

    def tighten(self, budget: int) -> None:
        """Take from the domains what a search refutes, so that each child need not do so again."""
        if self.target.collection or len(self._domains) < 3:
            return  # the seeds already leave out the members that lack the shape
        held = np.zeros(self.target.num_units, np.int32)
        for node, domain in enumerate(self._domains):
            refuted = np.zeros(len(domain), bool)
            self._count(self._shape, node, (0, 0), domain, refuted, held, (budget, 0, UNLIMITED))
            self._masks[domain[refuted]] &= ~(1 << node)
            self._domains[node] = domain[~refuted]

    def extensions(self, floor: float) -> list[tuple[float, int, int]]:
        """Return (a bound on the frequency, node, arm) for the arcs that may be added, best first.

        Those whose bound is at most `floor` are left out.
        """
        arms, found = self._shape.arms, []
        starts = np.searchsorted(arms[:, 0], np.arange(len(self._domains) + 1)).tolist()
        used = arms[:, 1].copy()
        for node, domain in enumerate(self._domains):
            own = used[starts[node] : starts[node + 1]]
            rows = self._spare[: spare_arms(self._lists, own, domain, self._table, self._spare)]
            rows = rows[rows[:, 1] > floor * self._rate].tolist()
            found += [(units / self._rate, node, arm) for arm, units in rows]
        return sorted(found, reverse=True)

    def child(
        self, shape: Shape, node: int, arm: int, end: int, floor: float, budget: int
    ) -> Counted:
        """Count the open shape with one more arc, until it is clear that it is not above `floor`.

        Args:
            shape: The result of `Shape.grown` with this `node`, `arm` and `end`.
            budget: The steps after which a unit is left undecided.
        """
        domains, is_new = self._domains, end == len(self._domains)
        stale, rate = (1 << node | (not is_new) << end, is_new << end), self._rate
        roots = [node]
        if not self.target.collection:
            roots += sorted({*range(len(domains))} - {node}, key=lambda it: len(domains[it]))
            if is_new:
                roots.insert(1, end)
        held, low, high = np.zeros(self.target.num_units, np.int32), UNLIMITED, UNLIMITED
        least, seeds = math.floor(floor * rate), domains[node]
        for root in roots:
            candidates = domains[root] if root < len(domains) else self._ends(seeds, arm)
            refuted = np.zeros(len(candidates), bool)
            bounds = self._count(
                shape, root, stale, candidates, refuted, held, (budget, least, low)
            )
            low, high = min(low, bounds[0]), min(high, bounds[1])
            if low <= least:
                return Counted(shape, low / rate, high / rate)
            if root == node:
                seeds = candidates[~refuted]
        support = zlib.crc32((held != 0).data) if self.target.collection else 0
        return Counted(shape, low / rate, high / rate, node, seeds if rate == 1 else None, support)

    def exact(self, counted: Counted, floor: int, late: Callable[[], bool]) -> Counted:
        """Count on the whole target, until the bounds meet or the upper is at most `floor`.

        It gives up when `late` says so, or if a unit needs more than SLICE steps.
        """
        with self.opened(counted):
            domains, held = self._domains, np.zeros(self.target.num_units, np.int32)
            roots = sorted(range(len(domains)), key=lambda it: len(domains[it]))
            roots = roots[:1] if self.target.collection else roots
            lows, budgets = dict.fromkeys(roots, 0), dict.fromkeys(roots, FIRST_BUDGET)
            refuted, high = {root: np.zeros(len(domains[root]), bool) for root in roots}, UNLIMITED
            # Only the node with the fewest known images is worth more steps.
            while (low := min(lows.values())) < high and high > floor and not late():
                root = min(lows, key=lows.__getitem__)
                state, limits = (domains[root], refuted[root], held), (budgets[root], -1, high)
                lows[root], most = self._count(counted.shape, root, (0, 0), *state, limits)
                if (lows[root], budgets[root]) == (low, SLICE) and most >= high:
                    break
                self._masks[domains[root][refuted[root]]] &= ~(1 << root)
                high, budgets[root] = min(high, most), min(budgets[root] * BUDGET_GROWTH, SLICE)
        return counted._replace(low=low, high=high)

    def _count(self, shape: Shape, root: int, *arguments: object) -> tuple[int, int]:
        plan = plan_from(shape.arms, len(shape.kinds), root)
        return count_units(self._lists, *shape, plan, self._scratch, *arguments)  # type: ignore[arg-type]

    def _spread(self, nodes: np.ndarray, arm: int, node: int) -> np.ndarray:
        count = spread(self._lists, nodes, arm, 1 << node, self._masks, self._reached)
        return self._reached[:count].copy()

    def _ends(self, nodes: np.ndarray, arm: int) -> np.ndarray:
        """Return the candidates for a new node, which `arm` joins to one that maps to `nodes`."""
        if self._rate < 1:  # the ends in the sample need not be those of the nodes in it
            return self._sampled(self._of_kind[self.target.arms[arm].far])
        ends = self._spread(nodes, arm, len(self._domains))
        self._masks[ends] &= ~(1 << len(self._domains))
        return ends

    def _sampled(self, nodes: np.ndarray) -> np.ndarray:
        return nodes if self._rate == 1 else nodes[self._draws[nodes] < self._rate]
