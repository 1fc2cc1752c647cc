"""Whether the open query nodes, which compete for target nodes, can all have one."""

from hgnn_dist.jit import inlined
from hgnn_dist.matching.exact.distinct import crowded, offer
from hgnn_dist.matching.exact.domains import FREE, OVERLAP, WORK, Domains
from hgnn_dist.matching.exact.node_sets import NodeSet, first


@inlined
def tight(state: Domains, nodes: NodeSet) -> NodeSet:
    """Return those of these open nodes that the others might leave with no FREE node."""
    while True:
        before = nodes
        for w in before:
            if state.slots[w].free > len(state.links[w, OVERLAP] & (nodes - w)):
                nodes -= w
        if nodes == before:
            return nodes


@inlined
def short_of_nodes(state: Domains, nodes: NodeSet) -> NodeSet:
    """Return some of these open nodes that have too few FREE nodes between them, or none."""
    unserved = nodes
    for w in nodes:
        slot = state.slots[w]
        state.counts[WORK] += slot.size
        for at in range(slot.start, slot.start + slot.size):
            takers = state.live[state.pool[at]] & nodes
            if first(takers) == w and state.owner[state.pool[at]] == FREE:
                unserved = offer(takers, unserved, state.held, state.came_from)
                if not unserved:
                    return unserved
    return crowded(nodes, unserved, state.held) if unserved else unserved
