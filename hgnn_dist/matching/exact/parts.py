"""The unmapped nodes of a query: which to map next, and which can be counted apart."""

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.exact import wide
from hgnn_dist.matching.exact.domains import OPEN, OVERLAP, Domains
from hgnn_dist.matching.exact.node_sets import NodeSet, first, nothing
from hgnn_dist.matching.exact.rules import ADJACENT, BOUND, Rules
from hgnn_dist.matching.exact.space import ALIKE, Space

CLOSING, TO_LEAF = 3.0, 0.1  # the weights of an edge that closes a cycle, and of one to a leaf


@inlined
def only_compete(rules: Rules, state: Domains, nodes: NodeSet) -> bool:
    """Return whether these nodes are open, and need no more of each other than distinct images."""
    linked = nodes - state.groups[OPEN]
    if not linked:
        for w in nodes:
            linked |= (rules.pairs[w, ADJACENT] | rules.pairs[w, BOUND]) & nodes
    return not linked


@inlined
def _cost(
    rules: Rules, weights: np.ndarray, w: int, values: int, part: NodeSet, opened: NodeSet
) -> float:
    """Return w's values for each edge into a part. Edges that can end a search count for more."""
    pull = 1e-9
    for other in rules.pairs[w, ADJACENT] & part:
        kind = CLOSING if other in opened else 1.0
        if len(rules.pairs[other, ADJACENT]) == 1 or len(rules.pairs[w, ADJACENT]) == 1:
            kind = TO_LEAF
        pull += kind * (weights[w] + weights[other])
    return (values - 0.9) / pull  # a single value is no choice, and so costs little


@inlined
def next_node(rules: Rules, state: Domains, weights: np.ndarray, part: NodeSet) -> int:
    """Choose the open node with the fewest values for each edge to the rest of the part.

    Edges count for more where the search has often failed (Boussemart et al. 2004). A node with no
    such edge comes last, since its values can then be multiplied out.
    """
    best, lowest, opened = -1, np.inf, state.groups[OPEN]
    for w in part & opened:
        cost = _cost(rules, weights, w, state.slots[w].free, part, opened)
        if cost < lowest:
            best, lowest = w, cost
    return best


@lean
def choose_roots(
    rules: Rules, sizes: np.ndarray, weights: np.ndarray, parts: np.ndarray, roots: np.ndarray
) -> None:
    """Replace each of the `roots` by the best node to start its connected part from.

    Args:
        sizes: [n] the number of candidates of each node.
        parts: [n] the one of `roots` that each node is connected to.
    """
    for at in range(len(roots)):
        root, lowest = roots[at], np.inf
        for w in range(len(sizes)):
            cost = _cost(
                rules, weights, w, sizes[w], rules.pairs[w, ADJACENT], nothing(rules.pairs)
            )
            if parts[w] == root and cost < lowest:
                roots[at], lowest = w, cost


@inlined
def split_off(
    space: Space, rules: Rules, state: Domains, rest: NodeSet, product: np.ndarray
) -> tuple[NodeSet, NodeSet]:
    """Divide nodes into parts with no edge, rule or possible image in common.

    A part of alike open nodes has a closed form, which is multiplied into `product`.

    Returns:
        The smallest of the other parts, or none, and the nodes of the remaining ones.
    """
    smallest = others = nothing(state.live)
    while rest:
        u = first(rest)
        part = waiting = rest & u
        while waiting:
            w = first(waiting)
            new = (rules.pairs[w, ADJACENT] | rules.pairs[w, BOUND]) & (rest - part)
            for other in state.links[w, OVERLAP] & (rest - part - new):
                if w in state.links[other, OVERLAP]:
                    new += other
            part, waiting = part | new, (waiting - w) | new
        rest -= part
        if not part - (space.peers[u, ALIKE] & state.groups[OPEN]):
            for earlier in range(len(part)):
                wide.scale(product, state.slots[u].free - earlier)
        else:
            others |= part
            if not smallest or len(part) < len(smallest):
                smallest = part
    return smallest, others - smallest
