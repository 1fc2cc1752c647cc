"""Turning a source's arcs, with their directions and labels, into one typed edge for each pair."""

import numpy as np

from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Arcs
from hgnn_dist.matching.exact.edge_needs import EdgeType
from hgnn_dist.matching.exact.label_sets import label_text


def merge_arcs(
    arcs: Arcs, count: int, directed: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[EdgeType, ...]]:
    """Merge all the arcs between two nodes into one typed edge in each direction.

    Returns:
        The [E] sources, destinations and type numbers, sorted by source and then destination,
        and the edge types that the numbers stand for.
    """
    names = [None, *map(label_text, arcs.classes)]
    num_tags = 2 * len(names)  # an arc's tag is 2 * label + (1 if it is incoming)
    if count * count * num_tags >= 2**63:
        raise InputError(f"{count:,} nodes with {len(names) - 1:,} edge labels are too many.")
    src, dst = arcs.ends.astype(np.int64).T
    src_tag = 0 if arcs.labels is None else 2 * (arcs.labels.astype(np.int64) + 1)
    dst_tag = src_tag + (directed & (src != dst))
    keys = np.r_[(src * count + dst) * num_tags + src_tag, (dst * count + src) * num_tags + dst_tag]
    if directed and not arcs.oriented:  # add the reversed arcs, whose tags differ in the last bit
        keys = np.r_[keys, keys ^ np.tile(src != dst, 2)]
    keys.sort()
    pair, tag = np.divmod(keys[np.diff(keys, prepend=-1) != 0], num_tags)
    starts = np.flatnonzero(np.diff(pair, prepend=-1))
    sizes = np.diff(starts, append=len(pair))

    # Round k adds each pair's k-th tag to its type, so that Python loops over distinct types only.
    types = np.zeros(len(starts), np.int64)
    edge_types: list[EdgeType] = [frozenset()]
    for k in range(sizes.max(initial=0)):
        growing = np.flatnonzero(sizes > k)
        codes = types[growing] * num_tags + tag[starts[growing] + k]
        distinct, position = np.unique(codes, return_inverse=True)
        types[growing] = len(edge_types) + position
        for before, added in (divmod(code, num_tags) for code in distinct.tolist()):
            edge_types.append(edge_types[before] | {(bool(added % 2), names[added // 2])})
    return pair[starts] // count, pair[starts] % count, types, tuple(edge_types)
