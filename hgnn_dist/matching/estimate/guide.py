"""How many ways there seem to be of finishing a partial mapping, by dynamic programming.

From the last step to the first, each step tells every node v of the space the sum, over v's
neighbours x, of what may follow if it maps to x. A step with m earlier neighbours gives each the
m-th root of that. Any positive guess leaves the estimate unbiased, and a good one makes it steady.
"""

import math
from collections.abc import Generator, Iterator
from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.estimate.order import Order
from hgnn_dist.matching.exact.node_sets import nothing
from hgnn_dist.matching.exact.rules import Rules
from hgnn_dist.matching.exact.space import Space

# Sums over neighbours count trees, which abound at hubs, and most of those close no cycle.
TRUST = 0.7  # the power to which the outlook of a step on a cycle is raised
DAMPING = 0.25  # a step that closes a cycle is divided by this power of its number of choices
MAX_ENTRIES = 1 << 23  # of 12 bytes each
SLICE = 300_000  # look-ups, which take a few milliseconds
LOWEST = -600.0  # a logarithm whose exponential is still above 0
# The logarithms of the sum, and of the sum without its largest term, which comes from `best`.
# That is mostly a hub, and a mapping that has used the hub cannot go back to it.
OUTLOOK = np.dtype([("total", np.float32), ("rest", np.float32), ("best", np.int32)])
SUM = np.dtype([("top", np.float64), ("rest", np.float64), ("best", np.int32), ("terms", np.int32)])


class Guide(NamedTuple):
    """An order, with the outlook from each of C nodes.

    Attributes:
        outlooks: [steps, C] OUTLOOK records of the first steps. The others are judged by degree.
        starts, later: The later neighbours of step k are later[starts[k] : starts[k + 1]].
        shares: [n] the power of a step's outlook that each of its earlier neighbours gets.
        choices: [n] the most nodes that a step can have to choose from.
    """

    order: Order
    outlooks: np.ndarray
    starts: np.ndarray
    later: np.ndarray
    shares: np.ndarray
    choices: np.ndarray


def build(space: Space, rules: Rules, order: Order, work: float) -> Generator[None, None, Guide]:
    """Compute as many outlooks as memory and about so much `work` allow, yielding every few ms."""
    size, sizes = len(space.nodes), space.sizes[order.nodes]
    costs = np.cumsum(size + sizes * (4 + len(space.indices) / size))
    steps = min(int(np.searchsorted(costs, work)), MAX_ENTRIES // size)
    first, later = np.nonzero(np.triu(order.adjacent))
    starts = np.searchsorted(first, np.arange(len(sizes) + 1))
    shares = np.where(order.cyclic, TRUST, 1.0) / order.earlier.clip(1)
    outlooks = np.empty((steps, size), OUTLOOK)
    guide = Guide(order, outlooks, starts, later.copy(), shares, sizes)
    taken, values = np.zeros(size, np.bool_), np.empty(size)
    for step in np.flatnonzero(order.earlier[:steps])[::-1].tolist():
        yield from prospects(space, guide, step, taken, values)
        sums, scale, at = np.zeros(size, SUM), values.max(), 0
        while (at := _spread(space, rules, guide, step, taken, values, scale, sums, at)) < size:
            yield
        damping = DAMPING * (order.earlier[step] > 1)
        for at in range(0, size, SLICE):
            part = slice(at, at + SLICE)
            _record(sums[part], scale, damping, guide.outlooks[step, part])
            yield
        guide.choices[step] = sums["terms"].max()
    return guide


def prospects(
    space: Space, guide: Guide, step: int, taken: np.ndarray, out: np.ndarray
) -> Iterator[None]:
    """Write [C] the `prospect` of each node, or -inf if it is no candidate of the step."""
    stride = SLICE // (1 + guide.starts[step + 1] - guide.starts[step])
    for start in range(0, len(out), stride):
        _prospects(space, guide, step, taken, out, start, min(start + stride, len(out)))
        yield


@inlined
def outlook(space: Space, guide: Guide, step: int, v: int, taken: np.ndarray) -> float:
    """Return the log of what `step` adds to the prospect of an earlier neighbour that maps to v."""
    if step >= len(guide.outlooks):
        return float(guide.shares[step] * np.log(space.nodes[v].stop - space.nodes[v].start))
    entry = guide.outlooks[step, v]
    return float(guide.shares[step] * (entry.rest if taken[entry.best] else entry.total))


@inlined
def prospect(space: Space, guide: Guide, step: int, x: int, taken: np.ndarray) -> float:
    """Return the log of what may follow if `step` maps to x. It is -inf only if nothing can."""
    value = 0.0
    for at in range(guide.starts[step], guide.starts[step + 1]):
        value += outlook(space, guide, guide.later[at], x, taken)
    return value


@lean
def _prospects(
    space: Space, guide: Guide, step: int, taken: np.ndarray, out: np.ndarray, start: int, stop: int
) -> None:
    for x in range(start, stop):
        fits = guide.order.nodes[step] in space.fits[x]
        out[x] = prospect(space, guide, step, x, taken) if fits else -math.inf


@lean
def _spread(
    space: Space,
    rules: Rules,
    guide: Guide,
    step: int,
    taken: np.ndarray,
    values: np.ndarray,
    scale: float,
    sums: np.ndarray,
    x: int,
) -> int:
    """Add e^(value - scale) of the nodes from x on to their neighbours. Return where to resume."""
    u, parents, work = guide.order.nodes[step], nothing(space.fits), 0
    for other in range(step):
        if guide.order.adjacent[step, other]:
            parents += guide.order.nodes[other]
    while x < len(values) and work < SLICE:
        work += 1
        if values[x] > -math.inf:
            usual = math.exp(max(values[x] - scale, LOWEST))
            for edge in range(space.nodes[x].start, space.nodes[x].stop):
                v, value = space.indices[edge], usual
                kind = space.kinds[edge] if rules.typed else 0
                if not space.fits[v] & parents & rules.inward[u, kind]:
                    continue
                for at in range(guide.starts[step], guide.starts[step + 1]):
                    child = guide.later[at]
                    if child < len(guide.outlooks) and guide.outlooks[child, x].best == v:
                        taken[v] = True
                        value = prospect(space, guide, step, x, taken)
                        value = math.exp(max(value - scale, LOWEST)) if value > -math.inf else 0.0
                        taken[v] = False
                        break
                total = sums[v]
                total.terms += value > 0
                total.rest += min(value, total.top)
                if value > total.top:
                    total.top, total.best = value, x
            fanout = 1 + guide.starts[step + 1] - guide.starts[step]
            work += (space.nodes[x].stop - space.nodes[x].start) * fanout
        x += 1
    return x


@lean
def _record(sums: np.ndarray, scale: float, damping: float, out: np.ndarray) -> None:
    for v in range(len(sums)):
        total, entry = sums[v], out[v]
        entry.total = entry.rest = -math.inf
        entry.best = total.best
        if total.terms:
            factor = total.terms**-damping if damping else 1.0
            entry.total = scale + math.log((total.top + total.rest) * factor)
            if total.terms > 1:
                entry.rest = scale + math.log(total.rest * factor)
