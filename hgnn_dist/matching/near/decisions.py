"""The decisions of the search: finding a node's next option, and mapping or deferring it."""

from hgnn_dist.jit import inlined
from hgnn_dist.matching.exact.rules import ABOVE, ADJACENT, APART, BELOW
from hgnn_dist.matching.near.bounds import owner
from hgnn_dist.matching.near.problem import FORBIDDEN, Query, Target, bisect, deficit
from hgnn_dist.matching.near.state import (
    BLAMED,
    BOUNDING,
    CHEAPEST,
    CONFLICT,
    DEFER,
    DEFERRED,
    JUMP,
    MAPPED,
    OPENED,
    PIECE,
    State,
)

NO_IMAGE, DEFERRAL = -1, -2


@inlined
def next_option(target: Target, query: Query, state: State, depth: int) -> tuple[int, int]:
    """Try a frame's next option. Return an image, DEFERRAL or NO_IMAGE, and its cost."""
    frame, sets, budget = state.frames[depth], state.sets[depth], state.registers[0].budget
    u, slot = frame.node, state.slots[depth, frame.node]
    if frame.stage == DEFER:
        frame.stage += 1
        x, cost = DEFERRAL, slot.blind + 0
    elif frame.at == frame.stop:
        frame.stage, frame.at = frame.stage + (1 if frame.stage else DEFER + 1), slot.start
        return NO_IMAGE, 0
    elif frame.stage == JUMP:
        x = target.order[frame.at] if depth else state.roots[frame.at]
        frame.at += 1
        cost = slot.blind + query.unmet[query.kinds[u, u], target.loops[x]]
        barred = depth == 0 and state.registers[0].once and state.taken[x]
        if barred or deficit(target, query, u, x) > budget:
            return NO_IMAGE, 0
    else:
        option = state.pool[frame.at]
        frame.at += 1
        x, cost = option.image + 0, option.cost + 0
        if option.born <= slot.cut or (cost <= frame.low) != (frame.stage == CHEAPEST):
            return NO_IMAGE, 0
    rival = owner(state, sets[MAPPED], x) if x >= 0 else -1
    if cost > frame.limit:
        sets[CONFLICT] |= sets[BOUNDING]
    elif rival >= 0:
        sets[CONFLICT] += rival
    else:
        return x, cost
    return NO_IMAGE, 0


@inlined
def descend(state: State, depth: int) -> None:
    """Start the next depth as a copy of this one."""
    state.frames[depth + 1] = state.frames[depth]
    for column in range(BOUNDING):
        state.sets[depth + 1, column] = state.sets[depth, column]
    for u in range(len(state.images)):
        state.slots[depth + 1, u] = state.slots[depth, u]


@inlined
def defer(state: State, depth: int, u: int) -> None:
    """Declare u's edges to the mapped nodes missing, at the depth that `descend` has started."""
    state.slots[depth, u].cut = depth
    state.sets[depth, OPENED] -= u
    state.sets[depth, DEFERRED] += u


@inlined
def place(target: Target, query: Query, state: State, depth: int, x: int, cost: int) -> int:
    """Map the frame's node to x, at the depth that `descend` has started.

    Returns:
        A mapped node that forbids this, or -1.
    """
    frame, sets, slots = state.frames[depth], state.sets[depth], state.slots[depth]
    u, mapped = frame.node, sets[MAPPED]
    for w in (query.pairs[u, ABOVE] | query.pairs[u, BELOW]) & mapped:
        if (state.images[w] > x) != (w in query.pairs[u, ABOVE]):
            return w
    doubtful = query.pairs[u, APART]
    if cost:
        doubtful |= query.pairs[u, ADJACENT]
        sets[BLAMED] += u
    start, stop = target.indptr[x], target.indptr[x + 1]
    for w in doubtful & mapped:
        kind, arc = query.kinds[u, w], bisect(target.indices, start, stop, state.images[w])
        adjacent = arc < stop and target.indices[arc] == state.images[w]
        unmet = query.unmet[kind, target.edge_types[arc] if adjacent else 0]
        if unmet == FORBIDDEN or (frame.stage == JUMP and unmet < query.unmet[kind, 0]):
            return w
        if unmet:
            slots[w].owes -= 1
            sets[BLAMED] += w
    state.images[u], state.owners[x] = x, u
    slots[u].owes = deficit(target, query, u, x) - cost
    frame.paid += cost
    sets[MAPPED] += u
    sets[OPENED] -= u
    sets[PIECE] = (sets[PIECE] & u if frame.stage == JUMP else sets[PIECE]) + u
    for w in query.pairs[u, ADJACENT] - mapped:
        _merge(target, query, state, depth, w, x)
    return -1


@inlined
def _merge(target: Target, query: Query, state: State, depth: int, w: int, v: int) -> None:
    """Merge the neighbours of v, the image of the frame's node, into the options of w."""
    frame, slot, pool = state.frames[depth], state.slots[depth, w], state.pool
    registers, unmet = state.registers[0], query.unmet[query.kinds[frame.node, w]]
    in_main, budget = registers.apart and not frame.main, registers.budget
    at, arc, end, top = slot.start + 0, target.indptr[v], target.indptr[v + 1], frame.top
    registers.work += slot.stop - at + end - arc
    while at < slot.stop or arc < end:
        old = pool[at].image + 0 if at < slot.stop else len(target.labels)
        x, lacking = old, unmet[0]
        if arc < end and target.indices[arc] <= old:
            x, lacking = target.indices[arc], min(unmet[target.edge_types[arc]], lacking)
            arc += 1
        if x == old:
            cost, born = pool[at].cost + lacking, pool[at].born + 0
            at += 1
        elif lacking == unmet[0] or slot.blind > budget or deficit(target, query, w, x) > budget:
            continue
        else:
            cost = slot.blind + lacking + query.unmet[query.kinds[w, w], target.loops[x]]
            born = 0 if in_main and state.taken[x] else depth
        if cost <= budget:
            pool[top].image, pool[top].cost, pool[top].born = x, cost, born
            top += 1
    slot.start, slot.stop, frame.top = frame.top, top, top
    slot.blind += unmet[0]
    if in_main and w in state.outside[0]:
        defer(state, depth, w)
    else:
        state.sets[depth, OPENED] += w
