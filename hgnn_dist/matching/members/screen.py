"""The screen, which rules out member graphs that lack enough candidates for some query node."""

import numpy as np

from hgnn_dist.jit import compiled, inlined
from hgnn_dist.matching.members.bits import lowest_bit, popcount
from hgnn_dist.matching.members.candidates import Candidates
from hgnn_dist.matching.members.kinds import Kinds
from hgnn_dist.matching.members.layout import Layout

READS_PER_MEMBER = 64  # reading this many candidates costs about as much as searching a member
PATIENCE = 2  # query nodes in a row that may rule out next to nothing


@compiled
def screen(
    layout: Layout, kinds: Kinds, candidates: Candidates, by_size: np.ndarray, reads: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find the members that may hold the query.

    If k query nodes can only map to candidates of `u`, a member needs k of those. The query nodes
    are tried from the rarest on, for as long as that is cheaper than searching.

    Args:
        by_size: The query nodes, by rising number of candidates.
        reads: The most candidates to read in all.

    Returns:
        The sorted members, and a bit set of the collection with the candidates of `by_size[0]`,
        which may have other nodes too.
    """
    starts, first_words = layout.starts, layout.first_words
    members, count = np.empty(len(starts) - 1, np.int64), 0
    for member in range(len(members)):
        members[count] = member
        count += starts[member + 1] - starts[member] >= len(by_size)
    roots = np.empty(first_words[len(members)], np.int64)
    others, idle = np.empty(len(roots), np.int64), 0
    for word in range(len(roots)):
        roots[word] = -1
    for i in range(len(by_size)):
        u = by_size[i]
        reads -= candidates.sizes[u]
        if reads < 0 or idle == PATIENCE or (i and candidates.sizes[u] > READS_PER_MEMBER * count):
            break
        needed, repeated = 0, False
        for j in range(len(by_size)):
            if _is_subset(candidates, by_size[j], u):
                needed += 1
                repeated |= j < i and _is_subset(candidates, u, by_size[j])
        if repeated:
            reads += candidates.sizes[u]
            continue
        marks, kept = others if i else roots, 0
        _mark(kinds, candidates, u, marks)
        for member in members[:count]:
            found = 0
            for word in range(first_words[member], first_words[member + 1]):
                found += popcount(marks[word])
            members[kept] = member
            kept += found >= needed
        idle, count = idle + 1 if 16 * (count - kept) < count else 0, kept
    return members[:count], roots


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
                marks[kinds.bits[i] >> 6] |= 1 << (kinds.bits[i] & 63)
            left &= left - 1
