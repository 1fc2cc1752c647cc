"""Writing the mappings of the last query nodes, which need only distinct images."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import copy_run, inlined
from hgnn_dist.matching.exact.domains import FREE, MAPPED, OVERLAP, WORK, Domains
from hgnn_dist.matching.exact.node_sets import NodeSet
from hgnn_dist.matching.exact.space import Space

HELD = 2**15 - 1  # the owner of a target node that the nested loops hold
LEVEL, LEVELS = range(2)


class Loops(NamedTuple):
    """Nested loops over some domains, which can pause.

    Attributes:
        order: [n] the query node of each loop, from the innermost.
        cursors: [n] how far each loop has come in its domain.
        row: [n] the mapping, in the target's numbers.
        counts: [2] the current LEVEL, and the number of LEVELS. They are equal at the end.
    """

    order: np.ndarray
    cursors: np.ndarray
    row: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, n: int) -> "Loops":
        order, cursors = np.zeros((2, n), np.int64)
        return cls(order, cursors, np.zeros(n, np.int32), np.zeros(2, np.int64))


@inlined
def begin(space: Space, state: Domains, loops: Loops, nodes: NodeSet) -> None:
    """Nest loops over nodes of which none is `tight`, so that no loop can come up empty."""
    for u in state.groups[MAPPED]:
        loops.row[u] = space.nodes[state.slots[u].image].number
    loops.counts[LEVELS], loops.counts[LEVEL] = len(nodes), len(nodes) - 1
    for level in range(len(nodes)):
        best, most = -1, 0
        for w in nodes:
            free = state.slots[w].free
            if free > most and free > len(state.links[w, OVERLAP] & (nodes - w)):
                best, most = w, free
        loops.order[level], loops.cursors[level] = best, 0
        nodes -= best


@inlined
def write(space: Space, state: Domains, loops: Loops, out: np.ndarray, written: int) -> int:
    """Run the loops until they end or `out` is full. Return the number of rows now written."""
    level, row, before = loops.counts[LEVEL], loops.row, written
    while level < loops.counts[LEVELS] and written < len(out):
        w, at = loops.order[level], loops.cursors[level]
        start, size = state.slots[w].start, state.slots[w].size
        if level == 0:
            while at < size and written < len(out):
                x = state.pool[start + at]
                at += 1
                if state.owner[x] == FREE:
                    copy_run(out[written], 0, row, 0, len(row))
                    out[written, w] = space.nodes[x].number
                    written += 1
            loops.cursors[0] = at if at < size else 0
            level += at == size
            continue
        if at:
            state.owner[state.pool[start + at - 1]] = FREE
        while at < size and state.owner[state.pool[start + at]] != FREE:
            at += 1
        if at < size:
            x = state.pool[start + at]
            state.owner[x], row[w], loops.cursors[level] = HELD, space.nodes[x].number, at + 1
            level -= 1
        else:
            loops.cursors[level] = 0
            level += 1
    loops.counts[LEVEL] = level
    state.counts[WORK] += written - before
    return written


@inlined
def abandon(state: Domains, loops: Loops) -> None:
    for level in range(1, loops.counts[LEVELS]):
        at = loops.cursors[level]
        if at:
            state.owner[state.pool[state.slots[loops.order[level]].start + at - 1]] = FREE
    loops.counts[LEVEL] = loops.counts[LEVELS]
