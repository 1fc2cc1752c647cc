"""Judging a partial mapping: how many edges it must miss, and which node to decide next.

A test that fails returns its reason: the nodes whose decisions alone rule the mapping out. The
search jumps back over all the others (Prosser 1993).
"""

import numpy as np

from hgnn_dist.jit import inlined
from hgnn_dist.matching.exact.node_sets import NodeSet, first, nothing
from hgnn_dist.matching.exact.rules import ADJACENT
from hgnn_dist.matching.near.problem import Query
from hgnn_dist.matching.near.state import BLAMED, BOUNDING, DEFERRED, MAPPED, OPENED, State

COUNTED = 24  # options of a node, beyond which it is a poor choice anyway
DEAR = 0.3  # what an option counts for if it costs more than the cheapest
CLOSING, TO_LEAF = 3.0, 0.1  # the weights of an edge that closes a cycle, and of one to a leaf


@inlined
def owner(state: State, mapped: NodeSet, x: int) -> int:
    """Return the node that is mapped to x, or -1."""
    u = np.int64(state.owners[x])
    return u if u in mapped and state.images[u] == x else -1  # type: ignore[return-value]


@inlined
def _reached(query: Query, start: NodeSet, within: NodeSet) -> NodeSet:
    reached = waiting = start
    while waiting:
        u = first(waiting)
        new = query.pairs[u, ADJACENT] & (within - reached)
        reached, waiting = reached | new, (waiting - u) | new
    return reached


@inlined
def cut_off(query: Query, state: State, depth: int, nodes: NodeSet) -> NodeSet:
    """Return the deferred ones of these nodes, with the mapped nodes that they were cut from."""
    reason = nodes & state.sets[depth, DEFERRED]
    for u in reason:
        reason |= query.pairs[u, ADJACENT] & state.sets[depth, MAPPED]
    return reason


@inlined
def falls_apart(query: Query, state: State, depth: int, unmapped: NodeSet) -> tuple[bool, NodeSet]:
    """Return whether the root's piece can no longer be the only one, or the largest, and why."""
    registers, sets = state.registers[0], state.sets[depth]
    rest = unmapped - _reached(query, sets[OPENED], unmapped - state.outside[0])
    reason = cut_off(query, state, depth, rest)
    if not rest or not registers.apart:
        return bool(rest), reason
    size, cuts = len(state.images) - len(rest), state.frames[depth].paid
    for u in rest:
        cuts += state.slots[depth, u].blind
    while rest:
        part = _reached(query, rest & first(rest), rest)
        rest -= part
        cuts += (len(part) - 1) // size
    return cuts > registers.budget, reason | sets[BLAMED]


@inlined
def lower_bound(query: Query, state: State, depth: int, unmapped: NodeSet) -> tuple[int, int]:
    """Bound the missing edges of any completion, and set each slot's `low` and the reason.

    Returns:
        The edges that are paid for or that some unmapped node must miss, and the further ones
        that the mapped nodes owe.
    """
    sets, slots = state.sets[depth], state.slots[depth]
    mapped, reason, total = sets[MAPPED], sets[BLAMED], state.frames[depth].paid
    costly = nothing(state.sets)
    for u in unmapped:
        slot, rivals = slots[u], nothing(state.sets)
        low = slot.blind
        for at in range(slot.start, slot.stop if u in sets[OPENED] else 0):
            option = state.pool[at]
            state.registers[0].work += 1
            if option.cost < low and option.born > slot.cut:
                rival = owner(state, mapped, option.image)
                if rival >= 0:
                    rivals += rival
                else:
                    low = option.cost
                    if not low:
                        break
        slot.low = low
        if low > state.floors[u]:
            reason |= rivals | (query.pairs[u, ADJACENT] & mapped) + u
        if low or state.floors[u]:
            costly += u
            total += max(low, state.floors[u])
    owed = 0
    for w in mapped:
        if slots[w].owes > 0:
            more = slots[w].owes - len(query.pairs[w, ADJACENT] & costly)
            if more > 0:
                owed += more
                reason += w
    sets[BOUNDING] = reason
    return total, owed


@inlined
def next_node(query: Query, state: State, depth: int, unmapped: NodeSet, slack: int) -> int:
    """Choose the open node with the fewest options for each edge to the unmapped ones.

    Edges count for more where the search has often failed (Boussemart et al. 2004).
    """
    opened, weights, best, lowest = state.sets[depth, OPENED], state.weights, -1, np.inf
    for u in opened if opened else unmapped:
        slot, pull = state.slots[depth, u], 1e-3
        limit = max(slot.low, state.floors[u]) + slack
        options = DEAR if slot.blind <= limit else 0.0
        for at in range(slot.start, min(slot.stop, slot.start + COUNTED)):
            option = state.pool[at]
            allowed = option.cost <= limit and option.born > slot.cut
            if allowed and owner(state, state.sets[depth, MAPPED], option.image) < 0:
                options += 1.0 if option.cost == slot.low else DEAR
        options *= max((slot.stop - slot.start) / COUNTED, 1.0)
        for w in query.pairs[u, ADJACENT] & unmapped:
            kind = TO_LEAF if len(query.pairs[w, ADJACENT]) == 1 else 1.0
            pull += (CLOSING if w in opened else kind) * (weights[u] + weights[w])
        cost = (max(options, 1.0) - 0.9) / pull if opened else 1 / pull
        if cost < lowest:
            best, lowest = u, cost
    return best
