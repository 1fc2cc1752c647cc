"""The unmapped nodes of a query: which to map next, and which can be counted apart."""

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.exact import wide
from hgnn_dist.matching.exact.domains import OPEN, OVERLAP, Domains
from hgnn_dist.matching.exact.node_sets import NodeSet, first, nothing
from hgnn_dist.matching.exact.rules import ADJACENT, BOUND, Rules
from hgnn_dist.matching.exact.space import ALIKE, Space


@inlined
def only_compete(rules: Rules, state: Domains, nodes: NodeSet) -> bool:
    """Return whether these nodes are open, and need no more of each other than distinct images."""
    linked = nodes - state.groups[OPEN]
    if not linked:
        for w in nodes:
            linked |= (rules.pairs[w, ADJACENT] | rules.pairs[w, BOUND]) & nodes
    return not linked


@inlined
def _pull(
    rules: Rules, weights: np.ndarray, w: int, part: NodeSet, opened: NodeSet, T: np.ndarray
) -> float:
    """Weigh the edges from w into a part, by how likely they are to end a hopeless search early."""
    pull = 1e-9
    for other in rules.pairs[w, ADJACENT] & part:
        kind = T[1] if other in opened else 1.0
        if len(rules.pairs[other, ADJACENT]) == 1 or len(rules.pairs[w, ADJACENT]) == 1:
            kind = T[0]
        pull += kind * (weights[w] + weights[other])
    return pull ** T[3]


@inlined
def next_node(
    rules: Rules, state: Domains, weights: np.ndarray, part: NodeSet, T: np.ndarray
) -> int:
    """Choose the open node with the fewest values for each edge to the rest of the part.

    Edges count for more where the search has often failed (Boussemart et al. 2004). A node with no
    such edge comes last, since its values can then be multiplied out.
    """
    best, lowest, opened = -1, np.inf, state.groups[OPEN]
    for w in part & opened:
        cost = (state.slots[w].free - T[2]) / _pull(rules, weights, w, part, opened, T)
        if cost < lowest:
            best, lowest = w, cost
    return best


@lean
def choose_roots(
    rules: Rules,
    sizes: np.ndarray,
    weights: np.ndarray,
    parts: np.ndarray,
    roots: np.ndarray,
    T: np.ndarray,
) -> None:
    """Replace each of the `roots` by the best node to start its connected part from.

    Args:
        sizes: [n] the number of candidates of each node.
        parts: [n] the one of `roots` that each node is connected to.
    """
    for at in range(len(roots)):
        root, lowest = roots[at], np.inf
        for w in range(len(sizes)):
            pull = _pull(rules, weights, w, rules.pairs[w, ADJACENT], nothing(rules.pairs), T)
            if parts[w] == root and (sizes[w] - T[2]) / pull < lowest:
                roots[at], lowest = w, (sizes[w] - T[2]) / pull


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
