"""The compiled search, which lists or counts the mappings in a candidate space, and can pause.

Each frame of its stack tries the values of one query node. A failure returns its causes: mapped
nodes whose images rule out every completion. The search jumps back to the latest of them (as with
DAF's failing sets, Han et al. 2019) and keeps them as a nogood (as with GuP's guards, Arai et al.
2023). A count takes one of each class of twins (VEQ, Kim et al. 2021), and multiplies the counts of
independent parts.
"""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.exact import domains, listing, parts, wide
from hgnn_dist.matching.exact.competition import short_of_nodes, tight
from hgnn_dist.matching.exact.domains import FREE, MAPPED, OPEN, TRAIL, WORK, Domains
from hgnn_dist.matching.exact.listing import LEVEL, LEVELS, Loops
from hgnn_dist.matching.exact.memory import Memory, known_failure, learn, surroundings
from hgnn_dist.matching.exact.node_sets import NodeSet, NodeSets, nothing
from hgnn_dist.matching.exact.rules import Rules
from hgnn_dist.matching.exact.space import Space

# What a search does. To TALLY is to count with one mapping written as an example, splitting only
# the nodes that merely compete, so that the count rises steadily. To COUNT is to split throughout.
LIST, TALLY, COUNT = range(3)
# What the top frame does next. Its node is mapped, except at CHOOSE.
CHOOSE, CHECK, EXPAND, WRITE, FAIL, DONE = range(6)
PART, REST, CONFLICT, FAILED = range(4)
STATUS = np.dtype([(name, np.int64) for name in ("mode", "step", "depth", "written")])
FRAME = np.dtype(
    [
        ("node", np.int64),
        ("cursor", np.int64),  # the values yet to try are pool[cursor:stop]
        ("stop", np.int64),
        ("trail", np.int64),  # its length before the node was mapped
        ("key", np.int64),  # the hashes of the part's surroundings
        ("check", np.int64),
        ("fruitful", np.bool_),  # some value has succeeded, or may have on another thread
        ("shared", np.bool_),  # another thread has some of the work, so the count is not kept
        ("competing", np.bool_),  # the part's nodes need only distinct images
    ],
    align=True,
)


class Stack(NamedTuple):
    """The frames of a search. Frame 0 maps no node, and has the whole query left to map.

    Attributes:
        status: [1] a STATUS record. `written` counts all the mappings written so far.
        frames: [n + 1] FRAME records.
        sets: [n + 1, 4] for each frame, in the column
            PART: the query nodes that it must map;
            REST: those that are not yet dealt with under the current value;
            CONFLICT: the causes for which its earlier values have failed;
            FAILED: the causes for which the current value fails.
        totals: [n + 1, width] each frame's count over its earlier values, as in `wide`.
        products: [n + 1, width] the count so far under its current value.
    """

    status: np.ndarray
    frames: np.ndarray
    sets: NodeSets
    totals: np.ndarray
    products: np.ndarray

    @classmethod
    def of(cls, mode: int, n: int, width: int, dtype: np.dtype) -> "Stack":
        status, sets = (
            np.array([(mode, CHECK, 0, 0)], STATUS),
            NodeSets.empty_sets((n + 1, 4), dtype),
        )
        totals, products = np.zeros((2, n + 1, width), np.int64)
        products[0, :2] = 1
        np.asarray(sets)[0, REST] = ((1 << n) - 1).to_bytes(dtype.itemsize, "little")
        return cls(status, np.zeros(n + 1, FRAME), sets, totals, products)


@inlined
def _multiplicity(space: Space, state: Domains, stack: Stack, depth: int, v: int) -> int:
    """Return for how many values v is counted: all that are equivalent to it, or none."""
    frame, part = stack.frames[depth], stack.sets[depth, PART]
    if not frame.competing:
        twin = space.nodes[v].twin  # twins are taken in order, so v must be the first that is free
        next_up = space.nodes[v].rank == state.taken[twin]
        return space.nodes[twin].twins - state.taken[twin] if next_up else 0
    start = frame.cursor
    state.counts[WORK] += frame.stop - start
    for at in range(start, frame.stop):
        x = state.pool[at]
        if state.live[x] & part == state.live[v] & part and state.owner[x] == FREE:
            state.pool[at], state.pool[frame.cursor] = state.pool[frame.cursor], x
            frame.cursor += 1
    return 1 + frame.cursor - start


@inlined
def _blame(stack: Stack, depth: int, causes: NodeSet) -> None:
    """Note why a value of this frame fails. If its node is not a cause, so do all the others."""
    frame = stack.frames[depth]
    if frame.node in causes:
        stack.sets[depth, CONFLICT] |= causes - frame.node
    else:
        stack.sets[depth, CONFLICT], frame.cursor = causes, frame.stop


@inlined
def _choose(space: Space, rules: Rules, state: Domains, stack: Stack, memory: Memory) -> int:
    """Map the top frame's node to its next value, or pop the frame. Return the next step."""
    status = stack.status[0]
    depth, frame = status.depth, stack.frames[status.depth]
    if frame.cursor == frame.stop:
        return _pop(stack, memory)
    u, v, copies = frame.node, state.pool[frame.cursor], 1
    frame.cursor += 1
    state.counts[WORK] += 4
    if state.owner[v] != FREE:
        return CHOOSE
    if status.mode != LIST:
        copies = _multiplicity(space, state, stack, depth, v)
    if not copies:
        return CHOOSE
    w, causes = domains.stranded(space, rules, state, u, v)
    if w >= 0:
        memory.weights[w] += 1
        memory.weights[u] += 1
        _blame(stack, depth, causes)
        return CHOOSE
    if status.mode != COUNT and not frame.competing:
        causes = known_failure(memory, space, state, u, v)
        if causes:
            _blame(stack, depth, causes)
            return CHOOSE
    state.counts[WORK] += 40
    w = domains.assign(space, rules, state, u, v)
    if w >= 0:
        memory.weights[w] += 1
        memory.weights[u] += 1
        stack.sets[depth, FAILED] = domains.causes(state, w)
        return FAIL
    stack.sets[depth, REST] = stack.sets[depth, PART] - u
    wide.put(stack.products[depth], copies)
    return CHECK


@inlined
def _pop(stack: Stack, memory: Memory) -> int:
    """Hand the top frame's count, or the causes of its failure, to the frame below."""
    status = stack.status[0]
    depth, frame = status.depth, stack.frames[status.depth]
    status.depth -= 1
    if frame.key and not frame.shared:
        entry = memory.counts[frame.key & (len(memory.counts) - 1)]
        entry[0], entry[1] = frame.key, frame.check
        wide.copy(entry[2:], stack.totals[depth])
    if not frame.fruitful:
        stack.sets[depth - 1, FAILED] = stack.sets[depth, CONFLICT]
        return FAIL
    wide.multiply(stack.products[depth - 1], stack.totals[depth])
    return EXPAND


@inlined
def _check(state: Domains, stack: Stack, memory: Memory) -> int:
    """Fail unless the open nodes can have distinct images. Return the next step."""
    depth = stack.status[0].depth
    nodes = tight(state, stack.sets[depth, REST] & state.groups[OPEN])
    crowd = short_of_nodes(state, nodes)
    if not crowd:
        return EXPAND
    stack.sets[depth, FAILED] = nothing(stack.sets)
    for w in crowd:
        memory.weights[w] += 1
        stack.sets[depth, FAILED] |= domains.causes(state, w)
    return FAIL


@inlined
def _expand(
    space: Space, rules: Rules, state: Domains, stack: Stack, memory: Memory, loops: Loops
) -> int:
    """Deal with one part of what the top frame has left to map. Return the next step."""
    status = stack.status[0]
    depth, part, product = (
        status.depth,
        stack.sets[status.depth, REST],
        stack.products[status.depth],
    )
    competing, rest = parts.only_compete(rules, state, part), nothing(stack.sets)
    choices, key, check = part, 0, 0
    state.counts[WORK] += 20
    if competing and (status.mode == LIST or (status.mode == TALLY and not status.written)):
        choices = tight(state, part)
        if not choices:
            listing.begin(space, state, loops, part)
            return WRITE
        competing = False  # so that the example is of distinct values
    elif competing or status.mode == COUNT:
        part, rest = parts.split_off(space, rules, state, part, product)
        if not part:
            stack.sets[depth, REST] = part
            return EXPAND
        choices, competing = part, competing or parts.only_compete(rules, state, part)
        causes, key, check = surroundings(space, rules, state, part)
        entry = memory.counts[key & (len(memory.counts) - 1)]
        if entry[0] == key and entry[1] == check:
            stack.sets[depth, REST], stack.sets[depth, FAILED] = rest, causes
            wide.multiply(product, entry[2:])
            return EXPAND if entry[2] else FAIL
    stack.sets[depth, REST] = rest

    u = parts.next_node(rules, state, memory.weights, choices)
    status.depth = depth = depth + 1
    frame, slot = stack.frames[depth], state.slots[u]
    frame.node, frame.cursor, frame.stop = u, slot.start, slot.start + slot.size
    frame.trail, frame.key, frame.check = state.counts[TRAIL], key, check
    frame.fruitful, frame.shared, frame.competing = False, False, competing
    stack.sets[depth, PART], stack.sets[depth, CONFLICT] = part, domains.causes(state, u)
    wide.put(stack.totals[depth], 0)
    return CHOOSE


@lean
def advance(
    space: Space,
    rules: Rules,
    state: Domains,
    stack: Stack,
    memory: Memory,
    loops: Loops,
    out: np.ndarray,
    work: int,
) -> int:
    """Resume a search until it is DONE, has filled `out`, or has spent so many steps of `work`.

    Args:
        out: [capacity, n] int32 receives mappings, in the target's numbers.
    Returns:
        The number of mappings written.
    """
    status, written = stack.status[0], 0
    step, work = status.step, state.counts[WORK] + work
    while step != DONE and state.counts[WORK] < work and written < len(out):
        depth, frame = status.depth, stack.frames[status.depth]
        if step == CHOOSE:
            step = _choose(space, rules, state, stack, memory)
        elif step == CHECK:
            step = _check(state, stack, memory)
        elif step == WRITE:
            before, written = written, listing.write(space, state, loops, out, written)
            status.written += written - before
            if status.mode == TALLY:  # the same nodes are now counted
                listing.abandon(state, loops)
                step = EXPAND
            elif loops.counts[LEVEL] == loops.counts[LEVELS]:
                stack.sets[depth, REST], step = nothing(stack.sets), EXPAND
        elif step == EXPAND and stack.sets[depth, REST] and stack.products[depth, 0]:
            step = _expand(space, rules, state, stack, memory, loops)
        else:
            if step == EXPAND:
                wide.add(stack.totals[depth], stack.products[depth])
                frame.fruitful = True
            elif depth:
                # Equivalent values stand for each other only under the whole mapping.
                causes = state.groups[MAPPED] if frame.competing else stack.sets[depth, FAILED]
                if status.mode != COUNT and not frame.competing and frame.node in causes:
                    learn(memory, state, frame.node, causes)
                _blame(stack, depth, causes)
            if depth:
                domains.undo(space, state, frame.node, frame.trail)
            step = CHOOSE if depth else DONE
    status.step = step
    return written


@lean
def lower_bound(stack: Stack, count: np.ndarray) -> None:
    """Set `count` to the number of mappings that are certain so far: at DONE, all of them."""
    status = stack.status[0]
    wide.copy(count, stack.totals[status.depth])
    for depth in range(status.depth - 1, -1, -1):
        if stack.sets[depth, REST]:  # a part is yet to be counted, and may have no mapping
            wide.put(count, 0)
        wide.multiply(count, stack.products[depth])
        wide.add(count, stack.totals[depth])
