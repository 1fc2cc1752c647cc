"""The index of a collection: its nodes, grouped by what they look like from one step away.

The million atoms of a set of molecules are of some thousands of kinds. A query is compared with
the kinds, 64 at a time, and reads only the nodes of those that fit.
"""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.jit import lean
from hgnn_dist.matching.exact.labelled import GraphArrays
from hgnn_dist.matching.members.bits import lowest_bit
from hgnn_dist.matching.members.layout import Layout
from hgnn_dist.matching.members.shapes import EVERY_RING, shapes_of

ONCE, TWICE, THRICE, SHAPE, BASE = range(5)  # the words of a signature
OWN_SLOTS = 48  # for the commonest arms. The others share the remaining 16
MAX_KINDS = 1 << 19  # beyond this, arms are ignored, to bound a query's time and memory


class Kinds(NamedTuple):
    """K kinds of node. Nodes are of one kind if they have the same signature, which holds:

    - their base: the label, the type and the self-loops;
    - their shape: the degree and the rings;
    - their arms. An arm is an edge type with the label at its far end. Each is counted in one of
      64 slots, and three words say which slots occur once, twice and thrice, or more often.

    Attributes:
        of_position: [N] the kind of each of the layout's positions.
        planes: [4, 64, K / 64] for each word and bit of a signature, the set of kinds that have it.
        starts: [K + 1] offsets into `bits`.
        bits: [N] the nodes of each kind, as `Layout.bits` numbers them.
        bases: [B, 4] rows of (type, loops, first kind, last kind + 1), sorted by label.
        arms: [A, 2] rows of (edge type, 1 << slot), sorted by label.
        first_bases, first_arms: [labels + 2] the first row of each label, from MISSING on.
    """

    of_position: np.ndarray
    planes: np.ndarray
    starts: np.ndarray
    bits: np.ndarray
    bases: np.ndarray
    first_bases: np.ndarray
    arms: np.ndarray
    first_arms: np.ndarray

    @classmethod
    def of(cls, graph: GraphArrays, types: np.ndarray, num_labels: int, layout: Layout) -> "Kinds":
        """Index a graph whose nodes have these [N] types."""
        labels, every_label = graph.labels + 1, np.arange(num_labels + 2)
        arm, (arm_labels, arm_types) = _numbered(labels[graph.indices], graph.edge_types)
        rank = np.argsort(np.argsort(-np.bincount(arm), kind="stable"))
        slots = 1 << np.where(rank < OWN_SLOTS, rank, OWN_SLOTS + rank % (64 - OWN_SLOTS))
        base, (base_labels, base_types, base_loops) = _numbered(labels, types + 1, graph.loops)

        signatures = np.zeros((len(labels), BASE + 1), np.int64)
        _count_arms(graph.indptr, arm, slots, signatures)
        signatures[:, SHAPE] = shapes_of(*graph[:2], layout.nodes, layout.starts, EVERY_RING)
        signatures[:, BASE] = base
        kind, distinct = _distinct(signatures)
        if len(distinct) > MAX_KINDS:
            distinct[:, :SHAPE] = -1
            merged, distinct = _distinct(distinct)
            kind = merged[kind]

        planes = np.zeros((BASE, 64, (len(distinct) + 63) // 64), np.int64)
        _transpose(distinct, planes)
        kind = kind[layout.nodes]
        bounds = np.searchsorted(distinct[:, BASE], np.arange(len(base_labels) + 1))
        return cls(
            kind.astype(np.uint32),
            planes,
            np.r_[0, np.bincount(kind).cumsum()],
            layout.bits()[np.argsort(kind.astype(np.min_scalar_type(len(distinct))), stable=True)],
            np.stack([base_types - 1, base_loops, bounds[:-1], bounds[1:]], 1),
            np.searchsorted(base_labels, every_label),
            np.stack([arm_types, slots], 1),
            np.searchsorted(arm_labels, every_label),
        )


def _numbered(*columns: np.ndarray) -> tuple[np.ndarray, tuple[np.ndarray, ...]]:
    """Number rows of small integers in sorted order. Return the numbers and the distinct rows."""
    sizes = [it.max(initial=0) + 1 for it in columns]
    numbers, keys = _distinct(np.ravel_multi_index(columns, sizes)[:, None])
    return numbers, np.unravel_index(keys[:, 0], sizes)


def _distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's number, and the distinct rows in the order of their last column.

    Arrow does this by hashing, where `np.unique` would sort every row.
    """
    width, buffers = rows.shape[1], [None, pa.py_buffer(rows.ravel())]
    encoded = pa.Array.from_buffers(pa.binary(8 * width), len(rows), buffers).dictionary_encode()
    found = encoded.dictionary
    distinct = np.frombuffer(found.buffers()[1], np.int64, len(found) * width).reshape(-1, width)
    order = np.argsort(distinct[:, -1], kind="stable")
    return np.argsort(order)[encoded.indices.to_numpy()], distinct[order]


@lean
def _count_arms(indptr: np.ndarray, arm: np.ndarray, slots: np.ndarray, out: np.ndarray) -> None:
    for node in range(len(out)):
        for edge in range(indptr[node], indptr[node + 1]):
            slot = slots[arm[edge]]
            out[node, THRICE] |= out[node, TWICE] & slot
            out[node, TWICE] |= out[node, ONCE] & slot
            out[node, ONCE] |= slot


@lean
def _transpose(signatures: np.ndarray, planes: np.ndarray) -> None:
    for kind in range(len(signatures)):
        for word in range(BASE):
            bits = signatures[kind, word]
            while bits:
                planes[word, lowest_bit(bits), kind >> 6] |= 1 << (kind & 63)
                bits &= bits - 1
