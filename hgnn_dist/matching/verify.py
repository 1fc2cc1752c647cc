"""Tests of whether one small anchored graph fits another: an exact one, and one by counting."""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hgnn_dist.jit import compiled
from hgnn_dist.matching.patches import Patches

NO, YES, UNDECIDED = range(3)
STEPS = 50_000


@compiled
def _neighbours(patches: Patches, b: int) -> tuple[np.ndarray, np.ndarray]:
    """Each node's neighbours as bits, and their number."""
    size = patches.sizes[b]
    bits, degrees = np.zeros(size, np.int64), np.zeros(size, np.int64)
    for i in range(size):
        for j in range(size):
            if patches.links[b, i, j]:
                bits[i] |= 1 << j
                degrees[i] += 1
    return bits, degrees


@compiled
def contains(targets: Patches, t: int, queries: Patches, q: int) -> int:
    """Search for a non-induced mapping that takes anchor to anchor."""
    size = queries.sizes[q]
    if size > targets.sizes[t]:
        return NO
    around, degrees = _neighbours(targets, t)
    wanted = _neighbours(queries, q)[1]
    allowed = np.zeros(size, np.int64)
    for u in range(size):
        for v in range(1 if u == 0 else len(degrees)):
            if queries.labels[q, u] == targets.labels[t, v] and wanted[u] <= degrees[v]:
                allowed[u] |= 1 << v
        if not allowed[u]:
            return NO

    image, options = np.zeros(size, np.int64), allowed.copy()
    u = 0
    for _ in range(STEPS):
        if not options[u]:
            u -= 1
            if u < 0:
                return NO
            continue
        v = image[u] = trailing_zeros(options[u])
        options[u] &= ~(1 << v)
        lacking = 0
        for before in range(u):
            lacking |= queries.links[q, u, before] & ~targets.links[t, v, image[before]]
        if lacking:
            continue
        u += 1
        if u == size:
            return YES
        options[u] = allowed[u]
        for before in range(u):
            options[u] &= ~(1 << image[before])
            if queries.links[q, u, before]:
                options[u] &= around[image[before]]
    return UNDECIDED


@compiled
def _surplus(query: np.ndarray, target: np.ndarray) -> int:
    """How many of the query's labels are left when each target label cancels one."""
    left, spent = 0, np.zeros(len(target), np.bool_)
    for label in query:
        at = 0
        while at < len(target) and (spent[at] or target[at] != label):
            at += 1
        if at < len(target):
            spent[at] = True
        else:
            left += 1
    return left


@compiled
def anchor_misfit(targets: Patches, t: int, queries: Patches, q: int) -> int:
    """The neighbour-label test, which passes with 0."""
    around = (
        queries.labels[q][queries.links[q, 0] != 0],
        targets.labels[t][targets.links[t, 0] != 0],
    )
    return int(queries.labels[q, 0] != targets.labels[t, 0]) + _surplus(*around)


def count_test(targets: Patches, t: int, queries: Patches, q: int) -> int:
    """The baseline: by how much the degree sequence, label counts and anchor fail to fit."""
    wanted, present = (
        np.sort(np.count_nonzero(links, axis=1)) for links in (queries.links[q], targets.links[t])
    )
    labels = queries.labels[q, : queries.sizes[q]], targets.labels[t, : targets.sizes[t]]
    degrees = int(np.maximum(wanted - present, 0).sum())
    return degrees + _surplus(*labels) + anchor_misfit(targets, t, queries, q)
