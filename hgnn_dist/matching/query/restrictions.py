"""From pins, conditions and chosen member graphs to the target nodes that a query may map to."""

from collections.abc import Mapping, Sequence
from functools import reduce

import numpy as np

from hgnn_dist.graph.rows import Ragged
from hgnn_dist.matching.exact.bfs import bfs
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.notation.conditions import Condition
from hgnn_dist.matching.query.nodes import TargetNodes

LOCAL_SHARE = 8  # a condition that is needed on one node in so many is evaluated on all
Pins = Mapping[int, tuple[int, ...]]  # by query node, its sorted target nodes


def restricted(
    query: LabelledGraph,
    pins: Pins,
    conditions: Sequence[frozenset[Condition]],
    within: np.ndarray | None,
    nodes: TargetNodes,
    walk: bool,
) -> LabelledGraph:
    """Return the query with `allowed` set. Something must confine it.

    Args:
        conditions: For each query node, or empty.
        within: The sorted nodes of the chosen member graphs.
        walk: Whether every edge of the query must be present in `nodes.graph`. Conditions are
            then evaluated only as far as the query reaches from its pins.
    """
    numbers: dict[tuple, int] = {}
    roles = []
    for u in range(query.num_nodes):
        key = pins.get(u), conditions[u] if conditions else None
        free = key[0] is None and not key[1] and within is None
        roles.append(-1 if free else numbers.setdefault(key, len(numbers)))
    lists = []
    for role, (pinned, tests) in enumerate(numbers):
        scope = within
        if pinned is not None:
            scope = np.array(pinned, np.int64)
            scope = scope if within is None else scope[np.isin(scope, within)]
        elif tests and pins and walk and within is None:
            own = [u for u, it in enumerate(roles) if it == role]
            scope = _reach(query, pins, own, nodes.graph)
        lists.append(nodes.meeting(tests, scope) if tests else scope)
    return query.confined(tuple(roles), tuple(lists))  # type: ignore[arg-type]


def _reach(
    query: LabelledGraph, pins: Pins, own: list[int], target: LabelledGraph
) -> np.ndarray | None:
    """Return sorted target nodes that include all images of these query nodes, or None for all."""
    lists, count, reached = Ragged(*target.arrays[:2]), query.num_nodes, []
    for u in own:
        tree = bfs(*query.arrays[:2], u, count, count).tolist()
        if not (nearest := next((it for it in tree if it[0] in pins), None)):
            return None
        images = np.array(pins[nearest[0]], np.int64)
        for _ in range(nearest[1]):
            if (lists.indptr[images + 1] - lists.indptr[images]).sum() > max(
                target.num_nodes // LOCAL_SHARE, 64
            ):
                return None
            images = np.unique(lists.take(images).values)
        reached.append(images)
    return reduce(np.union1d, reached)
