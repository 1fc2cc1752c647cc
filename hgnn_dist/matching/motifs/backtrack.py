"""Deciding which target nodes one node of a shape maps to, by backtracking with backjumps."""

import numpy as np

from hgnn_dist.graph.keyed import scramble
from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.motifs.arms import Lists, first_of
from hgnn_dist.matching.motifs.domains import supported
from hgnn_dist.matching.motifs.plan import (
    ARM,
    CLOSES,
    CONFLICTS,
    COUNT,
    DEPTH,
    IMAGE,
    NODE,
    PARENT,
    ROW,
    START,
    TRIED,
    TWIN,
)

FOUND, REFUTED, UNDECIDED = 0, 1, 2
QUICK = 200  # steps before it is worth asking whether there is room for the shape at all
ROOM = 64  # a region of so many nodes is taken to have room
SLICE = 30_000_000  # steps in one call, so that the clock and Ctrl-C are heeded


@inlined
def _unjoined(lists: Lists, arms: np.ndarray, plan: np.ndarray, depth: int) -> int:
    """Return a depth whose image lacks an arc that it needs with this one's, or else -1."""
    row, node = plan[depth, ROW], plan[depth, IMAGE]
    while row < len(arms) and arms[row, 0] == plan[depth, NODE]:
        arm, other = arms[row, 1], plan[arms[row, 2], DEPTH]
        if other <= depth:
            low, high, end = first_of(lists, node, arm), lists.indptr[node + 1], plan[other, IMAGE]
            while low < high:
                middle = (low + high) >> 1
                if lists.arms[middle] == arm and lists.ends[middle] < end:
                    low = middle + 1
                else:
                    high = middle
            if low == lists.indptr[node + 1] or lists.arms[low] != arm or lists.ends[low] != end:
                return other
        row += 1
    return -1


@inlined
def _cramped(
    lists: Lists, kinds: np.ndarray, arms: np.ndarray, start: int, region: np.ndarray
) -> bool:
    """Tell whether the shape's arms lead from a node to too few of some kind.

    A search would find that out only by trying every way to fill them.
    """
    region[0], count, done = start, 1, 0
    while done < count:
        for at in range(lists.indptr[region[done]], lists.indptr[region[done] + 1]):
            usable, end = False, lists.ends[at]
            for row in range(len(arms)):
                usable |= arms[row, 1] == lists.arms[at]
            for other in range(count if usable else 0):
                usable &= region[other] != end
            if usable:
                if count == ROOM:
                    return False
                region[count] = end
                count += 1
        done += 1
    for kind in kinds:
        spare = 0
        for other in range(count):
            spare += lists.kinds[region[other]] == kind
        for other in range(len(kinds)):
            spare -= kinds[other] == kind
        if spare < 0:
            return True
    return False


@lean
def _search(
    lists: Lists,
    arms: np.ndarray,
    plan: np.ndarray,
    masks: np.ndarray,
    changed: int,
    free: int,
    taken: np.ndarray,
    budget: int,
    salt: int,
) -> tuple[int, int]:
    """Complete the root's image to a mapping. Return the outcome, and the steps that it took.

    A depth that runs out of candidates jumps back to the latest of those that took any from it
    (Prosser 1993). Twins take their images in the order tried, which a `salt` above 0 rotates.
    """
    depth, steps, entering, outcome = 1, 0, True, FOUND
    taken[plan[0, IMAGE]] = 1
    while depth < len(plan):
        if steps > budget:
            outcome = UNDECIDED
            break
        if entering:
            near, twin = plan[plan[depth, PARENT], IMAGE], plan[depth, TWIN]
            plan[depth, START] = first_of(lists, near, plan[depth, ARM])
            plan[depth, COUNT] = first_of(lists, near, plan[depth, ARM] + 1) - plan[depth, START]
            plan[depth, TRIED] = plan[twin, TRIED] if twin else 0
            plan[depth, CONFLICTS] = 1 << plan[depth, PARENT] | 1 << twin
        start, count, tried = plan[depth, START], plan[depth, COUNT], plan[depth, TRIED]
        conflicts, bit, entering = plan[depth, CONFLICTS], 1 << plan[depth, NODE], False
        turn = (scramble(start + salt) & 0xFFFF) * count >> 16 if salt else 0
        while not entering and tried < count:
            end = lists.ends[start + tried + turn - count * (tried + turn >= count)]
            tried += 1
            steps += 1
            if not (masks[end] | free) & bit:
                continue
            plan[depth, IMAGE], blocker = end, taken[end] - 1
            if blocker < 0 and plan[depth, CLOSES]:
                blocker = _unjoined(lists, arms, plan, depth)
            if blocker >= 0:
                conflicts |= 1 << blocker
            else:
                row = plan[depth, ROW]
                entering = not changed & bit or supported(lists, arms, row, masks, free, end)
        if entering:
            plan[depth, TRIED], plan[depth, CONFLICTS] = tried, conflicts
            depth += 1
            taken[plan[depth - 1, IMAGE]] = depth
            continue
        while True:
            depth -= 1
            taken[plan[depth, IMAGE]] = 0
            if conflicts >> depth & 1:
                break
        if not depth:
            return REFUTED, steps
        plan[depth, CONFLICTS] |= conflicts
    for earlier in range(depth):
        taken[plan[earlier, IMAGE]] = 0
    return outcome, steps


@lean
def count_units(
    lists: Lists,
    kinds: np.ndarray,
    arms: np.ndarray,
    plan: np.ndarray,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    stale: tuple[int, int],
    candidates: np.ndarray,
    refuted: np.ndarray,
    held: np.ndarray,
    limits: tuple[int, int, int],
) -> tuple[int, int]:
    """Return bounds on the number of units in which the plan's root maps to a candidate.

    Args:
        kinds, arms: The shape.
        scratch: The domains' masks, [N] zeros that are left so, and [ROOM] integers.
        stale: The bits of the nodes that have gained an arm since the domains were made, and of
            those that have no domain.
        candidates: Target nodes, with those of a unit together.
        refuted: For each candidate, whether the root cannot map to it. It is updated.
        held: For each unit, the bits of the nodes that are known to map into it. It is updated.
        limits: The steps for each unit, then a floor and a ceiling. The count ends when the lower
            bound cannot exceed the floor, or has reached the ceiling.
    """
    (masks, taken, region), (changed, free), (budget, floor, ceiling) = scratch, stale, limits
    high, previous = 0, -1
    for node in candidates:
        high += lists.units[node] != previous
        previous = lists.units[node]
    low, undecided, at, spent, bit = 0, 0, 0, 0, 1 << plan[0, NODE]
    while at < len(candidates) and high - undecided > floor and low < ceiling:
        unit, left, is_open = lists.units[candidates[at]], budget, False
        while at < len(candidates) and lists.units[candidates[at]] == unit:
            node = plan[0, IMAGE] = candidates[at]
            if not held[unit] & bit and not refuted[at]:
                outcome = UNDECIDED
                if not supported(lists, arms, plan[0, ROW], masks, free, node):
                    outcome = REFUTED
                most = QUICK  # the search restarts, since an early choice may have trapped it
                while outcome == UNDECIDED and (most == QUICK or (left > 0 and spent < SLICE)):
                    salt = (most > QUICK) * (most + budget)
                    outcome, steps = _search(
                        lists, arms, plan, masks, changed, free, taken, most, salt
                    )
                    if (
                        outcome == UNDECIDED
                        and not salt
                        and _cramped(lists, kinds, arms, node, region)
                    ):
                        outcome = REFUTED
                    left, spent, most = left - steps, spent + steps * (salt > 0), 2 * most
                for depth in range(len(plan) if outcome == FOUND else 0):
                    held[lists.units[plan[depth, IMAGE]]] |= 1 << plan[depth, NODE]
                refuted[at] = outcome == REFUTED
                is_open |= outcome == UNDECIDED
            at += 1
        if held[unit] & bit:
            low += 1
        elif is_open:
            undecided += 1
        else:
            high -= 1
    return low, high
