"""Dealing the member graphs of a collection to workers."""

import heapq

import numpy as np

from hgnn_dist.matching.shards.reader import DEGREES, Reader
from hgnn_dist.store import fields

NODE_ENTRIES = 4  # with the search's own arrays, a node takes the memory of so many list entries


def are_joined(reader: Reader) -> bool:
    """Return whether any arc leads from one member graph to another."""
    members = reader.members
    return any((members[it[:, 0]] != members[it[:, 1]]).any() for it in reader.chunks(fields.ARCS))


def deal(reader: Reader, workers: int) -> tuple[np.ndarray, float]:
    """Give each member graph, largest first, to the worker that has least so far.

    Returns:
        The [members] rank that owns each, and the largest share of the target that a worker gets.
    """
    sizes = NODE_ENTRIES * np.diff(reader.store.common.array(fields.MEMBER_BOUNDS))
    start = 0
    for degrees in reader.chunks(DEGREES):
        members = reader.members[start : (start := start + len(degrees))]
        np.add.at(sizes, members, degrees.astype(np.int64))
    owners, order = np.empty(len(sizes), np.int32), np.argsort(-sizes, kind="stable")
    loads = [(0, rank) for rank in range(workers)]
    for member, size in zip(order.tolist(), sizes[order].tolist(), strict=True):
        load, owners[member] = loads[0]
        heapq.heapreplace(loads, (load + size, loads[0][1]))
    return owners, max(loads)[0] / int(sizes.sum())
