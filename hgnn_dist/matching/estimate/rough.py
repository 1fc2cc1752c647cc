"""A candidate space for a target that is too large to filter in time: the target itself.

Candidates pass the tests of single nodes only. Sampling checks every edge, so it stays unbiased.
"""

from collections.abc import Generator

import numpy as np

from hgnn_dist.jit import lean
from hgnn_dist.matching.exact import candidates
from hgnn_dist.matching.exact.candidates import MAX_WORK, Candidates
from hgnn_dist.matching.exact.filtering import Plan
from hgnn_dist.matching.exact.node_sets import NodeSets
from hgnn_dist.matching.exact.rules import Rules
from hgnn_dist.matching.exact.sieve import Target
from hgnn_dist.matching.exact.space import NODE, Space


def rough_space(target: Target, plan: Plan) -> Generator[None, None, tuple[Space | None, Rules]]:
    """Build the space in one pass, yielding every few ms. It has no rows, twins or peers.

    Returns:
        The space, or None if some query node has no candidate, and the rules to use with it.
    """
    arrays, rules, n, root = target.arrays, plan.rules, len(plan.parts), plan.roots[0]
    size, stride = len(arrays.labels), MAX_WORK // (n + 8)
    sets = Candidates.for_target(size, rules.pairs.dtype)
    for start in range(0, size, stride):
        candidates.seed_others(target, plan.sieve, sets, root, start, start + stride)
        yield
    for start in range(0, len(plan.seeds[0]), stride):
        candidates.seed(target, plan.sieve, sets, root, plan.seeds[0][start : start + stride])
        yield
    indices, kinds = (np.empty(len(arrays.indices) * k, np.int32) for k in (1, rules.typed))
    for start in range(0, len(indices), MAX_WORK):
        part = slice(start, start + MAX_WORK)
        indices[part] = arrays.indices[part]
        if rules.typed:
            kinds[part] = arrays.edge_types[part]
        yield
    rows, peers = np.empty((0, 0), np.int64), NodeSets.empty_sets((n, 2), rules.pairs.dtype)
    space = Space(
        np.zeros(size, NODE), sets.fits, indices, kinds, rows, np.zeros(n, np.int64), peers
    )
    for start in range(0, size, stride):
        _enter(arrays.indptr, space, start, min(start + stride, size))
        yield
    # The target has the types of the edges that leave a node, and a space of those that come in.
    rules = rules._replace(inward=rules.outward, outward=rules.inward)
    return space if space.sizes.all() else None, rules


@lean
def _enter(indptr: np.ndarray, space: Space, start: int, stop: int) -> None:
    for v in range(start, stop):
        node = space.nodes[v]
        node.start, node.stop, node.number = indptr[v], indptr[v + 1], v
        for u in space.fits[v]:
            space.sizes[u] += 1
