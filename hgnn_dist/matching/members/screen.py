"""The screen, which rules out member graphs that lack enough candidates for some query node."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.members.bits import lowest_bit, popcount, unsigned
from hgnn_dist.matching.members.candidates import Candidates
from hgnn_dist.matching.members.kinds import Kinds
from hgnn_dist.matching.members.layout import Layout

READS_PER_MEMBER = 64  # reading this many candidates costs about as much as searching a member
MAX_SETS = 8


class Screened(NamedTuple):
    """What passes the screen.

    Attributes:
        members: Those that may hold the query, sorted.
        sets: [k + 1, words] bit sets of the collection. Row 0 has every node.
        rows: [n] the set that is each query node's candidates, or 0 if they were not read.
    """

    members: np.ndarray
    sets: np.ndarray
    rows: np.ndarray


def screen(
    layout: Layout, kinds: Kinds, candidates: Candidates, by_size: np.ndarray, reads: int
) -> Screened:
    """Find the members that may hold the query.

    If k query nodes can only map to candidates of `u`, a member needs k of those. The query nodes
    are tried from the rarest on, for as long as that is cheaper than searching.

    Args:
        by_size: The query nodes, by rising number of candidates.
        reads: The most candidates to read in all.
    """
    members, rows = np.empty(len(layout.starts) - 1, np.int64), np.zeros(len(by_size), np.int64)
    sets = np.empty((1 + min(len(by_size), MAX_SETS), layout.first_words[-1]), np.int64)
    count = _fill(layout, kinds, candidates, by_size, reads, members, sets, rows)
    return Screened(members[:count], sets, rows)


@lean
def _fill(
    layout: Layout,
    kinds: Kinds,
    candidates: Candidates,
    by_size: np.ndarray,
    reads: int,
    members: np.ndarray,
    sets: np.ndarray,
    rows: np.ndarray,
) -> int:
    """Write the last three arrays, and return the number of members."""
    starts, first_words, count, row = layout.starts, layout.first_words, 0, 1
    for member in range(len(members)):
        members[count] = member
        count += starts[member + 1] - starts[member] >= len(by_size)
    for word in range(sets.shape[1]):
        sets[0, word] = -1
    for u in by_size:
        if rows[u]:
            continue
        size = candidates.sizes[u]
        if size > reads or row == len(sets) or (row > 1 and size > READS_PER_MEMBER * count):
            break
        needed = kept = 0
        for w in range(len(rows)):
            if _is_subset(candidates, w, u):
                needed += 1
                rows[w] = row if _is_subset(candidates, u, w) else rows[w]
        _mark(kinds, candidates, u, sets[row])
        for i in range(count):
            member, found = members[i], 0
            for word in range(first_words[member], first_words[member + 1]):
                found += popcount(sets[row, unsigned(word)])
            members[kept] = member
            kept += found >= needed
        count, row, reads = kept, row + 1, reads - size
    return count


@inlined
def _is_subset(candidates: Candidates, u: int, w: int) -> bool:
    """Return whether every candidate of `u` is one of `w`."""
    for word in range(candidates.spans[u, 0], candidates.spans[u, 1]):
        if candidates.fits[u, word] & ~candidates.fits[w, word]:
            return False
    return True


@inlined
def _mark(kinds: Kinds, candidates: Candidates, u: int, marks: np.ndarray) -> None:
    """Make `marks` the set of the candidates of `u`."""
    for word in range(len(marks)):
        marks[word] = 0
    for word in range(candidates.spans[u, 0], candidates.spans[u, 1]):
        left = candidates.fits[u, word]
        while left:
            kind = 64 * word + lowest_bit(left)
            for i in range(kinds.starts[kind], kinds.starts[kind + 1]):
                bit = kinds.bits[unsigned(i)]
                marks[unsigned(bit >> 6)] |= 1 << (bit & 63)
            left &= left - 1
