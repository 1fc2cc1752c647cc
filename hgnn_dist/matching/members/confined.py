"""What takes the screen's place for a query with pins or conditions."""

from functools import partial, reduce

import numpy as np

from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.members.candidates import Candidates
from hgnn_dist.matching.members.collection import Collection
from hgnn_dist.matching.members.screen import Screened


def confine(collection: Collection, pattern: Pattern, candidates: Candidates) -> Screened:
    """Find the members with an allowed candidate for each confined node, and lower its `sizes`.

    The cost follows the allowed nodes: the sets are only written within those members.
    """
    layout, confined = collection.layout, np.flatnonzero(pattern.roles >= 0)
    rows, kept = np.zeros_like(pattern.roles), []
    for u in confined.tolist():
        positions = collection.positions[nodes := pattern.allowed_for(u)]
        kinds = collection.kinds.of_position[positions].astype(np.int64)
        fits = (candidates.fits[u, kinds >> 6] >> (kinds & 63) & 1).astype(bool)
        kept.append((positions[fits], collection.of_node[nodes][fits]))
        rows[u], candidates.sizes[u] = len(kept), fits.sum()
    common = partial(np.intersect1d, assume_unique=True)
    members = reduce(common, (np.unique(own) for _, own in kept)).astype(np.int64)

    first, stop = layout.first_words[members], layout.first_words[members + 1]
    words = np.arange((stop - first).sum()) + (stop - (stop - first).cumsum()).repeat(stop - first)
    sets = collection.sets(1 + len(kept))
    sets[0, words], sets[1:, words] = -1, 0
    for row, (positions, own) in enumerate(kept, 1):
        local = positions - layout.starts[own]
        np.bitwise_or.at(sets[row], layout.first_words[own] + (local >> 6), 1 << (local & 63))
    return Screened(members, sets, rows)
