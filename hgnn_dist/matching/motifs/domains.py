"""The domains of a shape: for each of its nodes, the target nodes that it may still map to.

`masks` has an integer for each target node, whose bit u says that it is in the domain of node u.
"""

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.motifs.arms import Lists, first_of


@inlined
def supported(
    lists: Lists, arms: np.ndarray, row: int, masks: np.ndarray, free: int, node: int
) -> bool:
    """Tell whether a target node has enough neighbours in the domains around a shape's node.

    Args:
        arms: `Shape.arms`, in which that node's rows start at `row`.
        free: The bits of the nodes that have no domain, and may map anywhere.
    """
    own = arms[row, 0]
    while row < len(arms) and arms[row, 0] == own:
        arm, wanted, lacking = arms[row, 1], 0, 0
        while row < len(arms) and arms[row, 0] == own and arms[row, 1] == arm:
            wanted |= 1 << arms[row, 2]
            lacking += 1
            row += 1
        at, uncovered = first_of(lists, node, arm), wanted
        while uncovered or lacking > 0:
            if at == lists.indptr[node + 1] or lists.arms[at] != arm:
                return False
            bits = (masks[lists.ends[at]] | free) & wanted
            uncovered &= ~bits
            lacking -= bits != 0
            at += 1
    return True


@lean
def spread(
    lists: Lists, nodes: np.ndarray, arm: int, bit: int, masks: np.ndarray, out: np.ndarray
) -> int:
    """Set a bit for all that `nodes` reach by an arm. List those in `out`, and return how many."""
    count = 0
    for node in nodes:
        at = first_of(lists, node, arm)
        while at < lists.indptr[node + 1] and lists.arms[at] == arm:
            end = lists.ends[at]
            if not masks[end] & bit:
                masks[end] |= bit
                out[count] = end
                count += 1
            at += 1
    return count


@lean
def revise(lists: Lists, arms: np.ndarray, row: int, masks: np.ndarray, domain: np.ndarray) -> int:
    """Move a domain's `supported` nodes to its front, unmask the others, and return how many."""
    count = 0
    for node in domain:
        if supported(lists, arms, row, masks, 0, node):
            domain[count] = node
            count += 1
        else:
            masks[node] &= ~(1 << arms[row, 0])
    return count


@lean
def spare_arms(
    lists: Lists, used: np.ndarray, domain: np.ndarray, table: np.ndarray, out: np.ndarray
) -> int:
    """Count for each arm the units in which a domain's node has more of it than the shape uses.

    Args:
        used: The sorted arms of the shape's node.
        table: [arms, 2] zeros, which are left so.
        out: Gets a row of (arm, units) for each arm with any. Their number is returned.
    """
    count = 0
    for node in domain:
        row, unit = 0, lists.units[node] + 1
        for at in range(lists.indptr[node], lists.indptr[node + 1]):
            arm = lists.arms[at]
            while row < len(used) and used[row] < arm:
                row += 1
            if row < len(used) and used[row] == arm:
                row += 1
            elif table[arm, 1] != unit:
                if not table[arm, 0]:
                    out[count, 0] = arm
                    count += 1
                table[arm, 0] += 1
                table[arm, 1] = unit
    for row in range(count):
        arm = out[row, 0]
        out[row, 1] = table[arm, 0]
        table[arm, 0] = table[arm, 1] = 0
    return count
