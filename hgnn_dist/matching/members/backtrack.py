"""Backtracking in one member graph after another, on bit sets, within a budget of steps."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import compiled, inlined
from hgnn_dist.matching.members.bits import lowest_bit, popcount
from hgnn_dist.matching.members.layout import Layout
from hgnn_dist.matching.members.plan import (
    ABOVE,
    EDGE_TYPE,
    FIRST_CHECK,
    LAST_CHECK,
    NO_EDGE,
    NODE,
    PARENT,
)

UNDECIDED, UNCOUNTED = -1, -2  # a member is given up before its first mapping, or after it
IMAGE, MASK, BLOCK, END = range(4)  # the columns of the stack
STEPS_PER_NODE = 16  # added to a member's budget
MAX_STEPS = 1 << 20  # for any member, so that the caller is never kept waiting


class Task(NamedTuple):
    """One query, ready for the search of any member.

    Attributes:
        kinds: `Kinds.of_position`.
        fits, free: As in `Candidates`.
        roots: The first node's candidates, from `screen`.
        levels, checks: From `plan`.
        compatible: As in `Pattern`.
    """

    kinds: np.ndarray
    fits: np.ndarray
    free: np.ndarray
    roots: np.ndarray
    levels: np.ndarray
    checks: np.ndarray
    compatible: np.ndarray


class Limits(NamedTuple):
    """When to stop.

    Attributes:
        each, total: The most mappings to find in one member, and in all.
        to_find, to_finish: A member's budget of steps, before its first mapping and after it.
        steps: No further member is begun after this many.
    """

    each: int
    total: int
    to_find: int
    to_finish: int
    steps: int


@compiled
def search_members(
    layout: Layout,
    task: Task,
    limits: Limits,
    members: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
    listing: bool,
) -> tuple[int, int, int, int]:
    """Search the first few of `members`.

    Args:
        counts: Gets the number of mappings in each, or UNDECIDED or UNCOUNTED if it is given up.
        out: [rows, n] gets the mappings of those that are not given up, as many as fit.
        listing: Whether all have to fit. A member with more than `rows` is given up.

    Returns:
        The numbers of members searched, of those given up, of mappings counted and of rows written.
    """
    stack, widest = np.zeros((len(task.levels), 4), np.int64), len(task.roots)
    used = np.empty(widest, np.int64)
    done = given_up = total = rows = steps = 0
    while done < len(members) and steps < limits.steps and total < limits.total:
        most, room = min(limits.each, limits.total - total), len(out) - rows
        most = min(most, room + 1) if listing else most
        found, spent, finished = _search(
            layout, task, limits, members[done], most, stack, used, out[rows:]
        )
        steps += spent
        if listing and found > room:
            if rows:
                break  # the next call has more room
            finished = False
        if finished:
            counts[done], total, rows = found, total + found, rows + min(found, room)
        else:
            counts[done], given_up = UNCOUNTED if found else UNDECIDED, given_up + 1
        done += 1
    return done, given_up, total, rows


@inlined
def _search(
    layout: Layout,
    task: Task,
    limits: Limits,
    member: int,
    most: int,
    stack: np.ndarray,
    used: np.ndarray,
    out: np.ndarray,
) -> tuple[int, int, bool]:
    """Find up to `most` mappings in one member. Return how many, the steps, and if that is all."""
    start, first_word = layout.starts[member], layout.first_words[member]
    size = layout.starts[member + 1] - start
    words, levels, last = (size + 63) >> 6, task.levels, len(task.levels) - 1
    for word in range(words):
        used[word] = 0
    used[words - 1] = -2 << ((size - 1) & 63)  # the bits beyond the last node
    to_find = min(limits.to_find + STEPS_PER_NODE * size, MAX_STEPS)
    to_finish = min(limits.to_finish + STEPS_PER_NODE * size, MAX_STEPS)

    # At each depth, `mask` has the nodes of `word` still to try, and blocks up to `end` follow.
    depth, mask, word, block, end, found, steps = 0, 0, 0, 0, words, 0, words
    while found < most:
        if mask:
            node = 64 * word + lowest_bit(mask)
            mask &= mask - 1
            steps += 1
            if not _fits(task, levels[depth, NODE], start + node):
                continue
            stack[depth, IMAGE] = node
            if depth == last:
                if found < len(out):
                    for i in range(last + 1):
                        out[found, levels[i, NODE]] = layout.nodes[start + stack[i, IMAGE]]
                found += 1
                continue
            stack[depth, MASK], stack[depth, BLOCK], stack[depth, END] = mask, block, end
            used[word] |= 1 << (node & 63)
            depth, mask, block, end = depth + 1, 0, 0, words
            if levels[depth, PARENT] >= 0:
                parent = start + stack[levels[depth, PARENT], IMAGE]
                block, end = layout.indptr[parent], layout.indptr[parent + 1]
        elif block < end:
            steps += 1
            if steps > (to_finish if found else to_find):
                return found, steps, False
            if levels[depth, PARENT] >= 0:
                word = np.int64(layout.words[block])
                suits = task.compatible[levels[depth, EDGE_TYPE], layout.edge_types[block]]
                mask = layout.masks[block] & -np.int64(suits)
            else:
                word, mask = block, -1 if depth else task.roots[first_word + block]
            mask &= ~used[word]
            block += 1
            for check in range(levels[depth, FIRST_CHECK], levels[depth, LAST_CHECK]):
                if not mask:
                    break
                other, relation = stack[task.checks[check, 0], IMAGE], task.checks[check, 1]
                allowed, spent = _related(layout, task, start, other, relation, word)
                mask, steps = mask & allowed, steps + spent
            if depth == last and found >= len(out) and task.free[levels[depth, NODE]]:
                found, mask = found + popcount(mask), 0
        elif depth:
            depth -= 1
            mask, block, end = stack[depth, MASK], stack[depth, BLOCK], stack[depth, END]
            word = stack[depth, IMAGE] >> 6
            used[word] ^= 1 << (stack[depth, IMAGE] & 63)
        else:
            break
    return min(found, most), steps, True


@inlined
def _fits(task: Task, u: int, position: int) -> int:
    kind = np.int64(task.kinds[position])
    return task.fits[u, kind >> 6] >> (kind & 63) & 1


@inlined
def _related(
    layout: Layout, task: Task, start: int, other: int, relation: int, word: int
) -> tuple[int, int]:
    """Return the nodes of one word that stand in a check's relation to `other`, and the steps."""
    if relation < NO_EDGE:
        above = -2 << (other & 63) if other >> 6 == word else -np.int64(other >> 6 < word)
        return above if relation == ABOVE else ~above, 0  # `other` itself is used already
    first, last, mask = layout.indptr[start + other], layout.indptr[start + other + 1], 0
    for block in range(first, last):
        suits = (relation == NO_EDGE) | task.compatible[relation, layout.edge_types[block]]
        mask |= layout.masks[block] & -np.int64(suits & (layout.words[block] == word))
    return ~mask if relation == NO_EDGE else mask, last - first
