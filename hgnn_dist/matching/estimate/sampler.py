"""One unbiased estimate of the number of mappings, by stochastic enumeration."""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from hgnn_dist.matching.estimate import steps
from hgnn_dist.matching.estimate.guide import Guide, prospects
from hgnn_dist.matching.estimate.lessons import Lessons, learn
from hgnn_dist.matching.estimate.steps import Roots, Sample
from hgnn_dist.matching.estimate.thinning import EXTENSION, Scratch, thin
from hgnn_dist.matching.exact.rules import Rules
from hgnn_dist.matching.exact.space import Space

MIN_WIDTH, MAX_WIDTH, MAX_IMAGES = 4, 1 << 16, 1 << 21
MAX_OPTIONS = 1 << 21  # candidates of roots that are kept from round to round
CYCLE_SHARE = 4.0  # a step on a cycle gets so many times the work of one in a tree
FIRST_COST = 200.0  # a guess at the work of extending one mapping
BEST_ROOTS = 1 << 15  # a round looks at so many of the best, and at as many of the others
SLACK = 3  # so many times the width is gathered before it is thinned


class Round(NamedTuple):
    """The outcome of one pass over the steps.

    Attributes:
        log_count: The log of its estimate, which is -inf if no mapping came through.
        example: [n] the target nodes of one mapping, if any did.
    """

    log_count: float
    example: np.ndarray | None


class Sampler:
    """Samples mappings in one order, on one thread.

    Args:
        members: [C] the member graph of each node, if a mapping must lie within one.
    """

    def __init__(
        self, space: Space, rules: Rules, guide: Guide, members: np.ndarray | None = None
    ) -> None:
        self._space, self._rules, self.guide, self._members = space, rules, guide, members
        size = len(space.nodes)
        self._scratch = Scratch.of(size, SLACK * MAX_WIDTH)
        self._costs: dict[int, float] = {}  # the work that a mapping has lately taken at each step
        self.lessons, self._sums = Lessons.of(guide), np.zeros(size)
        self._options: dict[int, np.ndarray] = {}

    def fork(self) -> "Sampler":
        """Return a sampler for another thread. They share the lessons, where races add no bias."""
        other = Sampler(self._space, self._rules, self.guide, self._members)
        other.lessons, other._options = self.lessons, self._options
        other._costs = self._costs.copy()
        return other

    def round(self, work: float, rng: np.random.Generator) -> Generator[None, None, Round]:
        """Take a sample through all steps with about so much work, yielding every few ms."""
        order, scratch, n = self.guide.order, self._scratch, len(self.guide.shares)
        shares = np.where(order.cyclic | (order.earlier == 0), CYCLE_SHARE, 1.0)
        budgets, most = work * shares / shares.sum(), min(MAX_WIDTH, MAX_IMAGES // n)
        images, weights, cursor = np.empty((1, 0), np.int32), np.zeros(1), scratch.cursor[0]
        cost = FIRST_COST
        history: list[np.ndarray] = []
        for step in range(n):
            width = int(min(max(budgets[step] / self._costs.get(step + 1, cost), MIN_WIDTH), most))
            roots = Roots(scratch.kept[:0], np.empty((0, 2), np.int64))
            if not order.earlier[step]:
                roots = yield from self._roots(images, width, rng)
            sample = Sample(images, weights, rng.random(len(weights)))
            each = -(-width * (1 if order.earlier[step] else SLACK) // len(weights))
            scratch.restart()
            while cursor["parent"] < len(weights):
                if cursor["chances"] >= SLACK * width:
                    thin(scratch, width, rng)
                state = sample, roots, scratch, each, SLACK * width
                steps.extend(self._space, self._rules, self.guide, self.lessons, *state)
                yield
            if step + 1 < n:
                thin(scratch, width, rng)
            if step:
                cost = cursor["work"] / len(weights)
                self._costs[step] = (self._costs.get(step, cost) + cost) / 2
            kept = scratch.kept[: cursor["size"]]
            if step and (members := self._members) is not None:  # edges may join two members
                kept = kept[members[kept["node"]] == members[images[kept["parent"], 0]]]
            if not len(kept):
                break
            history.append(kept.copy())
            images = np.column_stack([images.take(kept["parent"], axis=0), kept["node"]])
            weights = kept["weight"].copy()
        if history:
            yield from learn(self.lessons, history, self._sums)
        if len(history) < n:
            return Round(-math.inf, None)
        example = self._space.nodes["number"][images[0, order.nodes.argsort()]]
        top = weights.max()
        return Round(top + math.log(np.exp(weights - top).sum()), example)

    def _roots(
        self, images: np.ndarray, width: int, rng: np.random.Generator
    ) -> Generator[None, None, Roots]:
        """Return the choices for the first node of a connected part."""
        step, scratch, members = images.shape[1], self._scratch, self._members
        options = yield from self._candidates(step)
        if step and members is not None:
            own, wanted = members[options["node"]], members[images[:, 0]]
            return Roots(options, np.searchsorted(own, np.column_stack([wanted, wanted + 1])))
        stride = max(len(options) // BEST_ROOTS - 1, 1)
        options = np.r_[options[:BEST_ROOTS], options[BEST_ROOTS + rng.integers(stride) :: stride]]
        for field in ("weight", "score"):
            options[field][BEST_ROOTS:] += math.log(stride)
        scratch.kept[: len(options)] = options
        if step < len(self.lessons.table):
            bonus = self.lessons.table["bonus"][step, options["node"]]
            scratch.kept["score"][: len(options)] += self.lessons.doubt[step] * bonus
        scratch.restart(len(options))
        thin(scratch, width, rng)
        options = scratch.kept[: scratch.cursor["size"][0]].copy()
        return Roots(options, np.tile([0, len(options)], (len(images), 1)))

    def _candidates(self, step: int) -> Generator[None, None, np.ndarray]:
        """Return a root's candidates as EXTENSION records, by member or with the best first."""
        if step in self._options:
            return self._options[step]
        values = np.empty(len(self._scratch.taken))
        yield from prospects(self._space, self.guide, step, self._scratch.taken, values)
        nodes = np.flatnonzero(values > -math.inf)
        if step and self._members is not None:
            nodes = nodes[self._members[nodes].argsort(kind="stable")]
        elif len(nodes) > 2 * BEST_ROOTS:
            nodes = nodes[np.argpartition(-values[nodes], BEST_ROOTS)]
        yield
        options = np.zeros(len(nodes), EXTENSION)
        options["node"], options["score"] = nodes, values[nodes]
        if sum(map(len, list(self._options.values()))) < MAX_OPTIONS:
            self._options[step] = options
        return options
