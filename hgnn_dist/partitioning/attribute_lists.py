"""Writing the attribute lists, which have an entry at both ends of every distinct arc.

Entry `2 * a` is arc a as its source lists it, and entry `2 * a + 1` as its destination does. Only
these numbers are sorted. The attributes are then gathered and written a chunk at a time.
"""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from hgnn_dist.graph.graph import Arcs
from hgnn_dist.graph.keyed import mix
from hgnn_dist.graph.npy_file import NpyFile
from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.jit import compiled, inlined
from hgnn_dist.partitioning.writer import StoreWriter
from hgnn_dist.store.fields import ARC_NEIGHBOURS, EDGE_ATTRIBUTES, data_file, indptr_file

IN_ALL, IN_TRAIN = 1, 2  # bits, for the edge sets that an arc or an entry is in


def attributes_of(arcs: Arcs) -> dict[str, np.ndarray]:
    """Return the [A] values that the arcs have, by their name in a `Block`."""
    labels = arcs.labels if arcs.classes else None
    known = {"edge_type": labels, "edge_weight": arcs.weights, "edge_time": arcs.times}
    return {name: values for name, values in known.items() if values is not None}


def has_attributes(arcs: Arcs) -> bool:
    """Tell whether the arcs say more than the simple neighbour lists do."""
    return arcs.directed or bool(attributes_of(arcs))


def write_attribute_lists(
    writer: StoreWriter, arcs: Arcs, kept: np.ndarray, training: np.ndarray
) -> None:
    """Write the lists of both edge sets. Each is sorted by neighbour, and then in the arcs' order.

    Args:
        writer: The new store.
        arcs: A arcs, in the source's numbering.
        kept: [A] mask of the arcs that carry messages at all.
        training: [A] mask of those that may when link prediction is trained.
    """
    count = len(writer.order)
    index = np.int32 if max(count, arcs.ends.size) < 2**31 else np.int64
    indptr, entries, neighbours = _sort(writer.renumbered.astype(index)[arcs.ends].ravel(), count)
    sets = (kept & (arcs.ends[:, 0] != arcs.ends[:, 1])) * (training * np.uint8(IN_TRAIN) | IN_ALL)
    attributes = attributes_of(arcs)
    listed, lengths = merge_repeats(
        indptr, entries, neighbours, sets, arcs.directed, attribute_bits(arcs)
    )

    def columns(at: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
        yield "neighbour", neighbours[at]
        if arcs.directed:  # a message to an arc's source runs against the arc
            yield "edge_reversed", entries[at] & 1 == 0
        rows = entries[at] >> 1
        for name, values in attributes.items():
            yield name, values.take(rows)

    names, step = [name for name, _ in columns(np.arange(0))], chunk_rows(2)
    for folder, (first, stop) in writer.ranges:
        of_all = _begin(folder, "all", lengths[0, first:stop], names)
        of_train = _begin(folder, "train", lengths[1, first:stop], names)
        for start in range(indptr[first], indptr[stop], step):
            at = start + np.flatnonzero(listed[start : min(start + step, indptr[stop])])
            in_train = np.flatnonzero(listed[at] & IN_TRAIN)
            for name, values in columns(at):
                of_all[name].append(values)
                of_train[name].append(values[in_train])


def _begin(folder: Path, edges: str, lengths: np.ndarray, names: list[str]) -> dict[str, NpyFile]:
    """Write the offsets of a partition's lists, and return an empty file for each name."""
    fields = {"neighbour": ARC_NEIGHBOURS[edges], **EDGE_ATTRIBUTES[edges]}
    np.save(folder / indptr_file(ARC_NEIGHBOURS[edges]), np.r_[0, lengths.cumsum()])
    return {name: NpyFile(folder / data_file(fields[name]), fields[name].dtype) for name in names}


def attribute_bits(arcs: Arcs) -> tuple[np.ndarray, ...]:
    """Return labels, weights and times as integers, so that NaN equals NaN. Empty where absent."""
    labels, weights, times = (
        np.ascontiguousarray(() if values is None else values, dtype)
        for values, dtype in ((arcs.labels, np.int32), (arcs.weights, "f4"), (arcs.times, "f8"))
    )
    return labels, weights.view(np.int32), times.view(np.int64)


@compiled
def _sort(ends: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort the entries by node and then by neighbour, with two counting sorts.

    Args:
        ends: [2A] the node of each entry, below `count`. Its neighbour is the node of `entry ^ 1`.

    Returns:
        The [count + 1] offsets of the nodes' lists, and the [2A] entries and their neighbours.
    """
    indptr = np.zeros(count + 1, np.int64)
    for node in ends:
        indptr[node + 1] += 1
    indptr = indptr.cumsum()
    by_node, free = np.empty_like(ends), indptr.copy()
    for entry, node in enumerate(ends):
        by_node[free[node]] = entry
        free[node] += 1
    entries, neighbours, free = np.empty_like(ends), np.empty_like(ends), indptr.copy()
    for neighbour in range(count):
        for entry in by_node[indptr[neighbour] : indptr[neighbour + 1]]:
            node = ends[entry ^ 1]
            entries[free[node]], neighbours[free[node]] = entry ^ 1, neighbour
            free[node] += 1
    return indptr, entries, neighbours


@compiled
def merge_repeats(
    indptr: np.ndarray,
    entries: np.ndarray,
    neighbours: np.ndarray,
    sets: np.ndarray,
    directed: bool,
    bits: tuple[np.ndarray, ...],
) -> tuple[np.ndarray, np.ndarray]:
    """List only the first of a node's identical entries, in each edge set that any of them is in.

    A pair may have very many arcs, so they are compared through a hash table.

    Returns:
        The [2A] edge sets of each entry, and the [2, N] lengths of the lists of each edge set.
    """
    listed, lengths = np.zeros(len(entries), np.uint8), np.zeros((2, len(indptr) - 1), np.int64)
    table = np.empty(2 * np.diff(indptr).max(), np.int64)
    for node in range(len(indptr) - 1):
        start, end = indptr[node], indptr[node + 1]
        while start < end:
            stop = start + 1
            while stop < end and neighbours[stop] == neighbours[start]:
                stop += 1
            size = 2 * (stop - start)
            table[:size] = -1
            for at in range(start, stop):
                slot = 0
                if size > 2:
                    key = _key(entries[at], directed, bits)
                    slot = mix(mix(mix(2 * key[1] + key[0]) ^ key[2]) ^ key[3]) % size
                    while table[slot] >= 0 and _key(entries[table[slot]], directed, bits) != key:
                        slot = (slot + 1) % size
                if table[slot] < 0:
                    table[slot] = at
                listed[table[slot]] |= sets[entries[at] >> 1]
            start = stop
        for at in range(indptr[node], end):
            lengths[0, node] += listed[at] & IN_ALL > 0
            lengths[1, node] += listed[at] & IN_TRAIN > 0
    return listed, lengths


@inlined
def _key(entry: int, directed: bool, bits: tuple[np.ndarray, ...]) -> tuple[int, int, int, int]:
    """Return all that can tell two entries apart whose nodes are the same."""
    (labels, weights, times), arc = bits, entry >> 1
    return (
        entry & 1 if directed else 0,
        labels[arc] if len(labels) else 0,
        weights[arc] if len(weights) else 0,
        times[arc] if len(times) else 0,
    )
