"""A target in the terms of motifs.

A node's kind is its label with its type. An arm is one arc as seen from one of its ends: the kinds
of both ends, its label and its direction.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.jit import inlined
from hgnn_dist.matching.exact.labelled import LabelledGraph

Kind = tuple[str | None, str | None]  # a label and a type


class Arm(NamedTuple):
    near: int  # the kinds of its ends
    far: int
    loop: bool
    incoming: bool
    label: str | None


class Lists(NamedTuple):
    """The arms of N nodes, for compiled code.

    Attributes:
        indptr: [N + 1] offsets into the next two.
        arms, ends: [A] each arm and the node at its far end, sorted in that order for each node.
        kinds: [N] each node's kind.
        units: [N] ascending: what a frequency counts, which is the member graph or else the node.
    """

    indptr: np.ndarray
    arms: np.ndarray
    ends: np.ndarray
    kinds: np.ndarray
    units: np.ndarray


@inlined
def first_of(lists: Lists, node: int, arm: int) -> int:
    """Return the position of the first of a node's arms that is no lower than `arm`."""
    low, high = lists.indptr[node], lists.indptr[node + 1]
    while low < high:
        middle = (low + high) >> 1
        if lists.arms[middle] < arm:
            low = middle + 1
        else:
            high = middle
    return low


class Target:
    """The part of a target in which a motif of `size` nodes can lie.

    A query's blank matches anything, so no motif can ask for a node or edge to have no label.
    Those that could not be told from labelled ones are therefore left out.

    Attributes:
        kinds, arms: What the numbers in `lists` stand for.
        reverse: For each arm, the same arc as seen from its other end.
        collection: Whether there are several member graphs.
        blank_nodes, blank_edges: How many were left out for lack of a label or type.
    """

    def __init__(self, graph: LabelledGraph, size: int) -> None:
        self.directed, count = graph.directed, graph.num_nodes
        members = np.zeros(count, np.int64)
        if graph.graphs is not None:
            members = graph.graphs.dictionary_encode("encode").indices.to_numpy()
        self.collection = bool(members.any())
        self.kinds, kinds = _kinds(graph)
        usable = np.array([*_told_apart(self.kinds)])[kinds]
        src, dst, arms = self._arms(graph, kinds)
        labelled = {it[:4] for it in self.arms if it.label is not None}
        blank = np.array([it.label is None and it[:4] in labelled for it in self.arms], bool)[arms]
        self.blank_nodes, self.blank_edges = int((~usable).sum()), int((src <= dst)[blank].sum())
        kept = ~blank & usable[src] & usable[dst] & (members[src] == members[dst])
        src, dst, arms = src[kept], dst[kept], arms[kept]

        degrees = np.bincount(src, minlength=count)
        matrix = coo_array((np.ones(len(src), bool), (src, dst)), (count, count))
        _, parts = connected_components(matrix, directed=False)
        large = np.bincount(parts)[parts] >= size
        # A search tries low numbers first, and a hub leaves the most ways to go on.
        order = np.lexsort((-degrees, members))
        order, number = order[large[order]], np.empty(count, np.int64)
        number[order] = np.arange(len(order))
        src, dst, arms = number[src[large[src]]], number[dst[large[src]]], arms[large[src]]
        rows = np.lexsort((dst, src * len(self.arms) + arms))
        units = members[order] if self.collection else number[order]
        columns = (it.astype(np.int32) for it in (arms[rows], dst[rows], kinds[order], units))
        self.lists = Lists(np.r_[0, degrees[order].cumsum()], *columns)
        self.num_units = int(units.max(initial=-1)) + 1

    def _arms(self, graph: LabelledGraph, kinds: np.ndarray) -> tuple[np.ndarray, ...]:
        """Number the arms, and return the near end, far end and number of each, by near end."""
        indptr, indices, edge_types, loops, _ = graph.arrays
        looped = np.flatnonzero(loops)
        src = np.r_[np.arange(len(kinds)).repeat(np.diff(indptr)), looped]
        dst, types = np.r_[indices, looped], np.r_[edge_types, loops[looped]]
        shape = len(self.kinds), len(self.kinds), 2, len(graph.edge_types)
        keys = np.ravel_multi_index((kinds[src], kinds[dst], src == dst, types), shape)
        distinct, which = np.unique(keys, return_inverse=True)
        numbers: dict[Arm, int] = {}
        arms_of = [
            [
                numbers.setdefault(Arm(near, far, bool(loop), *arc), len(numbers))
                for arc in sorted(graph.edge_types[edge_type], key=repr)
            ]
            for near, far, loop, edge_type in np.transpose(
                np.unravel_index(distinct, shape)
            ).tolist()
        ]
        self.arms = list(numbers)
        self.reverse = [
            numbers[Arm(far, near, loop, self.directed and not (loop or incoming), label)]
            for near, far, loop, incoming, label in self.arms
        ]
        lengths = np.array([*map(len, arms_of)], np.int64)
        flat = np.array([arm for arms in arms_of for arm in arms], np.int64)
        edges = np.argsort(src, kind="stable")
        repeats = lengths[which[edges]]
        places = (lengths.cumsum()[which[edges]] - repeats.cumsum()).repeat(repeats)
        edges = edges.repeat(repeats)
        return src[edges], dst[edges], flat[places + np.arange(len(edges))]


def _kinds(graph: LabelledGraph) -> tuple[list[Kind], np.ndarray]:
    """Return the distinct kinds, and [N] each node's position among them."""
    labels, types = [None, *graph.classes], [None, *(graph.types.names if graph.types else ())]
    keys = (graph.arrays.labels - MISSING) * len(types) + graph.types_in(graph) - MISSING
    distinct, kinds = np.unique(keys, return_inverse=True)
    return [(labels[key // len(types)], types[key % len(types)]) for key in distinct], kinds


def _told_apart(kinds: list[Kind]) -> Iterator[bool]:
    """Yield for each kind whether a query node of that kind matches no other."""
    wider = {
        blanked
        for label, type_name in kinds
        for blanked in ((label, None), (None, type_name), (None, None))
        if blanked != (label, type_name)
    }
    return (kind not in wider for kind in kinds)
