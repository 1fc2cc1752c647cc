"""Backtracking in one member graph after another, on bit sets, within a budget of steps."""

from typing import Any, NamedTuple

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.members.bits import lowest_bit, popcount, signed, unsigned
from hgnn_dist.matching.members.layout import Layout
from hgnn_dist.matching.members.plan import ABOVE, NO_EDGE

STEPS_PER_ROOT = 2000  # added to a member's budget by each image of the first node
MAX_STEPS = 1 << 21  # for any member, so that the caller is never kept waiting


class Task(NamedTuple):
    """One query, ready for the search of any member.

    Attributes:
        kinds: `Kinds.of_position`.
        fits, free: As in `Candidates`.
        sets, rows: As in `Screened`.
        levels, checks: From `plan`.
        compatible: As in `Pattern`.
        used: Room for a set of any member's nodes.
    """

    kinds: np.ndarray
    fits: np.ndarray
    free: np.ndarray
    sets: np.ndarray
    rows: np.ndarray
    levels: np.ndarray
    checks: np.ndarray
    compatible: np.ndarray
    used: np.ndarray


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


@lean
def search_members(
    layout: Layout,
    task: Task,
    limits: Limits,
    members: np.ndarray,
    counts: np.ndarray,
    given_up: np.ndarray,
    out: np.ndarray,
    listing: bool,
) -> tuple[int, int, int, int]:
    """Search the first few of `members`.

    Args:
        counts: Gets the number of mappings found in each.
        given_up: Gets whether each ran out of steps, so that it may have more.
        out: [rows, n] gets the first mapping in each.
        listing: Whether it gets all. A member with more than `rows` is then given up too, and the
            mappings of a member that is given up are taken back.

    Returns:
        The numbers of members searched, of mappings found, of rows written and of steps.
    """
    done = total = rows = steps = 0
    while done < len(members) and steps < limits.steps and total < limits.total and rows < len(out):
        most, room = min(limits.each, limits.total - total), len(out) - rows if listing else 1
        most, free = min(most, room + 1) if listing else most, out[rows : rows + room]
        found, spent, finished = _search(layout, task, limits, members[done], most, free)
        spent += min(found, room) * len(task.levels) // 4  # for writing them
        if listing and found > room and rows:
            break  # the next call has more room
        if listing and (found > room or not finished):
            found, finished = 0, False
        counts[done], given_up[done] = found, not finished
        done, total, rows, steps = done + 1, total + found, rows + min(found, room), steps + spent
    return done, total, rows, steps


@inlined
def _search(
    layout: Layout, task: Task, limits: Limits, member: int, most: int, out: np.ndarray
) -> tuple[int, int, bool]:
    """Find up to `most` mappings in one member. Return how many, the steps, and if that is all."""
    start, first_word = layout.starts[member], layout.first_words[member]
    size, levels, used = layout.starts[member + 1] - start, task.levels, task.used
    words, last = (size + 63) >> 6, len(levels) - 1
    for word in range(words):
        used[word] = 0
    used[words - 1] = -2 << ((size - 1) & 63)  # the bits beyond the last node
    budget, leaf = limits.to_find, levels[last].node
    exact = task.rows[leaf] > 0 or task.free[leaf] > 0  # whether the last level needs no `_fits`

    # At each depth, `mask` has the nodes of `word` still to try, and blocks up to `end` follow.
    depth = mask = word = block = found = signed(0)  # a literal would compile helpers twice
    level, end, steps = levels[0], words, words
    while True:
        if steps > budget:
            return found, steps, False
        if not mask and block < end:
            word, mask, block, spent = _next_word(
                layout, task, level, start, first_word, block, end
            )
            steps += spent
            if depth == last and found >= len(out):
                found += popcount(mask) if exact else 0
                while mask and not exact:
                    found += _fits(task, leaf, start + 64 * word + lowest_bit(mask))
                    mask, steps = mask & (mask - 1), steps + 1
                mask = 0
                if found >= most:
                    break
        if mask:
            level.image = node = 64 * word + lowest_bit(mask)
            mask, steps = mask & (mask - 1), steps + 1
            if not (task.rows[unsigned(level.node)] or _fits(task, level.node, start + node)):
                continue
            if depth == last:
                if found < len(out):
                    for i in range(last + 1):
                        out[found, levels[i].node] = layout.nodes[unsigned(start + levels[i].image)]
                budget += 0 if found else limits.to_finish - limits.to_find
                found += 1
                if found == most:
                    break
                continue
            if not depth:
                budget = min(budget + STEPS_PER_ROOT, MAX_STEPS)
            level.mask, level.block, level.end = mask, block, end
            used[unsigned(word)] |= 1 << (node & 63)
            depth, mask, block, end = depth + 1, 0, 0, words
            level = levels[unsigned(depth)]
            if level.parent >= 0:
                block, end = _blocks(layout, start + levels[level.parent].image)
        elif block == end:
            if not depth:
                break
            depth -= 1
            level = levels[unsigned(depth)]
            mask, block, end, word = level.mask, level.block, level.end, level.image >> 6
            used[unsigned(word)] ^= 1 << (level.image & 63)
    return min(found, most), steps, True


@inlined
def _next_word(
    layout: Layout, task: Task, level: Any, start: int, first_word: int, block: int, end: int
) -> tuple[int, int, int, int]:
    """Return a level's next word, its candidates there, the block after it, and the steps.

    A level without a parent goes through all of the member's words, and `block` counts those.
    """
    word, mask, after = block, -1, block + 1
    if level.parent >= 0:
        word, mask = (
            signed(layout.words[unsigned(block)]),
            _along(layout, task, block, level.edge_type),
        )
        while after < end and layout.words[unsigned(after)] == word:
            mask, after = mask | _along(layout, task, after, level.edge_type), after + 1
    own = task.rows[unsigned(level.node)]
    mask &= task.sets[unsigned(own), unsigned(first_word + word)] & ~task.used[unsigned(word)]
    row, steps = level.first_check, after - block
    while row < level.last_check and mask:
        check = task.checks[unsigned(row)]
        other = task.levels[check.depth].image
        allowed, spent = _related(layout, task, start, other, check.relation, word)
        mask, steps, row = mask & allowed, steps + spent, row + 1
    return word, mask, after, steps


@inlined
def _fits(task: Task, u: int, position: int) -> int:
    kind = signed(task.kinds[unsigned(position)])
    return task.fits[unsigned(u), kind >> 6] >> (kind & 63) & 1


@inlined
def _blocks(layout: Layout, position: int) -> tuple[int, int]:
    return layout.indptr[unsigned(position)], layout.indptr[unsigned(position + 1)]


@inlined
def _along(layout: Layout, task: Task, block: int, edge_type: int) -> int:
    """Return a block's nodes if a query edge of this type may lead to them, or else none."""
    suits = task.compatible[unsigned(edge_type), layout.edge_types[unsigned(block)]]
    return layout.masks[unsigned(block)] & -signed(suits)


@inlined
def _related(
    layout: Layout, task: Task, start: int, other: int, relation: int, word: int
) -> tuple[int, int]:
    """Return the nodes of one word that stand in a check's relation to `other`, and the steps."""
    if relation < NO_EDGE:
        above = -2 << (other & 63) if other >> 6 == word else -signed(other >> 6 < word)
        return above if relation == ABOVE else ~above, 0  # `other` itself is used already
    (first, end), mask = _blocks(layout, start + other), 0
    block, apart = first, task.compatible[unsigned(relation), 0]  # whether no edge will do
    while block < end and layout.words[unsigned(block)] <= word:
        if layout.words[unsigned(block)] == word:
            suited = _along(layout, task, block, relation)
            mask |= layout.masks[unsigned(block)] & ~suited if apart else suited
        block += 1
    return ~mask if apart else mask, block - first
