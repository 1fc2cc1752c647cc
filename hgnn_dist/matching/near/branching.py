"""The compiled branch and bound, which lists the mappings that miss at most so many edges."""

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.exact.node_sets import NodeSet, nothing
from hgnn_dist.matching.exact.rules import ADJACENT
from hgnn_dist.matching.near.bounds import cut_off, falls_apart, lower_bound, next_node
from hgnn_dist.matching.near.decisions import (
    DEFERRAL,
    NO_IMAGE,
    defer,
    descend,
    next_option,
    place,
)
from hgnn_dist.matching.near.problem import Query, Target, bisect
from hgnn_dist.matching.near.state import (
    BOUNDING,
    CHEAPEST,
    CONFLICT,
    JUMP,
    MAPPED,
    OPENED,
    PIECE,
    SPENT,
    State,
)

PAUSED, DONE, POOL_FULL = range(3)


@inlined
def _branch(
    target: Target, query: Query, state: State, depth: int, unmapped: NodeSet, slack: int
) -> None:
    """Choose the node to decide at this depth, and set its frame to its first option."""
    frame, sets = state.frames[depth], state.sets[depth]
    u = next_node(query, state, depth, unmapped, slack)
    slot = state.slots[depth, u]
    frame.node, frame.low, frame.limit = u, slot.low, max(slot.low, state.floors[u]) + slack
    sets[CONFLICT] = (query.pairs[u, ADJACENT] & sets[MAPPED]) + u
    frame.stage, frame.at, frame.stop = CHEAPEST, slot.start, slot.stop
    if not sets[OPENED]:
        root, labels, label = state.frames[0].node, query.takes.shape[1], query.labels[u]
        key = target.members[state.images[root]] * labels + label + 1
        frame.at = bisect(target.keys, 0, len(target.keys), key)
        frame.stop = bisect(target.keys, 0, len(target.keys), key + (labels if label < 0 else 1))
        frame.stage, frame.main = JUMP, frame.main or len(sets[MAPPED])
        sets[CONFLICT] |= cut_off(query, state, depth, unmapped) + root


@inlined
def _judge(
    target: Target, query: Query, state: State, depth: int, everyone: NodeSet
) -> tuple[bool, NodeSet]:
    """Prepare the next decision, or record a mapping. Return whether to go on, or else why not."""
    registers, frame, sets = state.registers[0], state.frames[depth], state.sets[depth]
    unmapped = everyone - sets[MAPPED]
    if 0 < frame.main < len(sets[PIECE]):
        return False, sets[PIECE] | cut_off(query, state, depth, everyone)
    if not frame.main and (registers.apart or frame.stage == SPENT or depth == 1):
        fails, reason = falls_apart(query, state, depth, unmapped)
        if fails:
            return False, reason
    total, owed = lower_bound(query, state, depth, unmapped)
    if total + owed > registers.budget:
        state.weights[frame.node] += 1
        for u in sets[OPENED]:
            state.weights[u] += state.slots[depth, u].low > 0
        return False, sets[BOUNDING]
    if unmapped:
        _branch(target, query, state, depth, unmapped, registers.budget - total)
        return True, unmapped
    if frame.main or not registers.apart:
        for u in everyone:
            state.rows[registers.found, u] = state.images[u]
        state.rows[registers.found, -1] = frame.paid
        registers.found += 1
    return False, everyone


@inlined
def _has_room(target: Target, query: Query, state: State, depth: int, x: int) -> bool:
    frame = state.frames[depth]
    needed = frame.top
    for w in query.pairs[frame.node, ADJACENT] - state.sets[depth, MAPPED]:
        slot = state.slots[depth, w]
        needed += slot.stop - slot.start + target.indptr[x + 1] - target.indptr[x]
    return bool(needed <= len(state.pool))


@lean
def advance(target: Target, query: Query, state: State, steps: int) -> int:
    """Search for about so many steps, or until `state.rows` has mappings to take.

    Returns:
        PAUSED, DONE, or POOL_FULL if the search needs a longer `state.pool` to go on.
    """
    registers, frames, everyone = state.registers[0], state.frames, nothing(state.sets)
    for u in range(len(state.images)):
        everyone += u
    depth, until, status = registers.depth, registers.work + steps, PAUSED
    registers.found, frames[0].limit = 0, registers.budget
    most = 1 if registers.apart else len(state.rows)  # each such place bars its nodes to the next
    while registers.work < until and registers.found < most:
        registers.work += 1
        if not depth:
            registers.started = registers.work
        elif registers.work - registers.started > registers.patience:
            state.postponed[frames[0].at - 1], depth = True, 0
        if frames[depth].stage == SPENT:
            reason = state.sets[depth, CONFLICT]
            depth -= 1
        else:
            x, cost = next_option(target, query, state, depth)
            if x == NO_IMAGE:
                continue
            if x != DEFERRAL and not _has_room(target, query, state, depth, x):
                frames[depth].at -= 1
                status = POOL_FULL
                break
            registers.work += len(state.images)
            descend(state, depth)
            if x == DEFERRAL:
                defer(state, depth + 1, frames[depth].node)
            else:
                forbidding = place(target, query, state, depth + 1, x, cost)
                if forbidding >= 0:
                    state.sets[depth, CONFLICT] += forbidding
                    continue
            found = registers.found
            promising, reason = _judge(target, query, state, depth + 1, everyone)
            if promising:
                depth += 1
                continue
            if registers.found > found and (registers.once or registers.sparing):
                state.postponed[frames[0].at - 1], depth = registers.sparing, 0
                continue
        while depth >= 0 and frames[depth].node not in reason:
            depth -= 1
        if depth < 0:
            return DONE
        state.sets[depth, CONFLICT] |= reason
    registers.depth = depth
    return status
