"""The kinds of node that each query node may map to."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.members.bits import lowest_bit, popcount, signed
from hgnn_dist.matching.members.kinds import ONCE, SHAPE, THRICE, TWICE, Kinds
from hgnn_dist.matching.members.shapes import shapes_of


class Candidates(NamedTuple):
    """For each of n query nodes, a set of kinds.

    A kind in the set has a label, a type and self-loops that suit the query node, so a search need
    not compare those again. Its arms and shape only rule out nodes that could not be extended.

    Attributes:
        fits: [n, K / 64] the sets.
        spans: [n, 2] the range of words outside which a set is empty.
        sizes: [n] about how many nodes are of those kinds. It is 0 only if none is.
        free: [n] whether every target node's label, type and self-loops suit it.
    """

    fits: np.ndarray
    spans: np.ndarray
    sizes: np.ndarray
    free: np.ndarray

    @classmethod
    def of(cls, kinds: Kinds, pattern: Pattern) -> "Candidates":
        count = len(pattern.types)
        shapes = shapes_of(*pattern[:2], np.arange(count), np.array((0, count)), 0)
        sizes = (count, kinds.planes.shape[2]), (count, 2), count, count
        candidates = cls(*[np.zeros(it, np.int64) for it in sizes])
        zeros = np.zeros((len(pattern.compatible) + 2, count + 1), np.int64)
        _compare(kinds, pattern, shapes, candidates, zeros)
        return candidates


@lean
def _compare(
    kinds: Kinds, pattern: Pattern, shapes: np.ndarray, candidates: Candidates, zeros: np.ndarray
) -> None:
    """Fill `candidates`, up to the first node that has none."""
    (fits, spans, sizes, free), count = candidates, len(shapes)
    # Each node's first row in `pattern.choices`, one node's slots by edge, and a cache of `_slots`.
    choices, arms, known = zeros[0], zeros[1], zeros[2:]
    for row in range(len(pattern.choices)):
        choices[pattern.choices[row, 0] + 1] += 1
    for u in range(count):
        choices[u + 1] += choices[u]
    every_slot = (1 << len(kinds.arms)) - 1 if len(kinds.arms) < 64 else -1
    for u in range(count):
        low, high, free[u] = _fill_bases(kinds, pattern, choices, u, fits[u])
        spans[u, 0], spans[u, 1], own = low, high, fits[u, low:high]
        degree = pattern.indptr[u + 1] - pattern.indptr[u]
        for i in range(degree):
            edge = pattern.indptr[u] + i
            w, edge_type = pattern.indices[edge], pattern.edge_types[edge]
            if not known[edge_type, w]:
                known[edge_type, w] = _slots(kinds, pattern, choices, w, edge_type)
            arms[i] = known[edge_type, w]
        for i in range(degree):
            needed, repeated = signed(0), arms[i] == every_slot  # which the degree covers
            for j in range(degree):
                needed += arms[j] & ~arms[i] == 0
                repeated |= j < i and arms[j] == arms[i]
            if not repeated:
                _keep_with_arms(kinds.planes, arms[i], needed, low, own)
        shape = shapes[u]
        while shape:
            plane = kinds.planes[SHAPE, lowest_bit(shape), low:high]
            for word in range(len(own)):
                own[word] &= plane[word]
            shape &= shape - 1
        sizes[u] = _size(kinds.starts, low, own)
        if not sizes[u]:
            break


@inlined
def _rows(
    firsts: np.ndarray, pattern: Pattern, choices: np.ndarray, u: int, choice: int
) -> tuple[int, int]:
    """Return the range of a table's rows for one of the labels of `u`, or all if it takes any."""
    if choices[u] == choices[u + 1]:
        return 0, firsts[len(firsts) - 1]
    label = pattern.choices[choices[u] + choice, 1]
    return firsts[label + 1], firsts[label + 2]


@inlined
def _fill_bases(
    kinds: Kinds, pattern: Pattern, choices: np.ndarray, u: int, fits: np.ndarray
) -> tuple[int, int, bool]:
    """Add the kinds whose base suits `u`. Return their range of words, and whether that is all."""
    low, high, suited, bases = len(fits), 0, 0, kinds.bases
    for choice in range(max(choices[u + 1] - choices[u], 1)):
        first, last = _rows(kinds.first_bases, pattern, choices, u, choice)
        for row in range(first, last):
            typed = pattern.types[u] < 0 or pattern.types[u] == bases[row, 0]
            if typed and pattern.compatible[pattern.loops[u], bases[row, 1]]:
                start, stop = bases[row, 2], bases[row, 3]
                low, high, suited = min(low, start >> 6), max(high, (stop + 63) >> 6), suited + 1
                while start < stop:
                    run = min(stop - start, 64 - (start & 63))
                    fits[start >> 6] |= ~(-2 << (run - 1)) << (start & 63)
                    start += run
    return low, high, suited == len(bases)


@inlined
def _slots(kinds: Kinds, pattern: Pattern, choices: np.ndarray, w: int, edge_type: int) -> int:
    """Return the slots of the arms that a query edge of this type, leading to `w`, may map to."""
    slots = 0
    for choice in range(max(choices[w + 1] - choices[w], 1)):
        first, last = _rows(kinds.first_arms, pattern, choices, w, choice)
        for row in range(first, last):
            if pattern.compatible[edge_type, kinds.arms[row, 0]]:
                slots |= kinds.arms[row, 1]
    return slots


@inlined
def _keep_with_arms(planes: np.ndarray, slots: int, needed: int, low: int, own: np.ndarray) -> None:
    """Keep the kinds that have `needed` arms, or three, in these slots together."""
    for word in range(len(own)):
        once, twice, thrice, left = 0, 0, 0, slots if own[word] else 0
        while left:
            slot = lowest_bit(left)
            one = planes[ONCE, slot, low + word]
            if needed > 1:
                two = planes[TWICE, slot, low + word]
                thrice |= planes[THRICE, slot, low + word] | once & two | twice & one
                twice |= two | once & one
            once |= one
            left &= left - 1
        own[word] &= once if needed == 1 else twice if needed == 2 else thrice


@inlined
def _size(starts: np.ndarray, low: int, own: np.ndarray) -> int:
    size = 0
    for word in range(len(own)):
        bits, first = own[word], 64 * (low + word)
        if bits and first + 64 < len(starts) and starts[first + 64] - starts[first] < 128:
            size += popcount(bits)  # most of these kinds have one node
            continue
        while bits:
            kind = first + lowest_bit(bits)
            size += starts[kind + 1] - starts[kind]
            bits &= bits - 1
    return size
