"""How likely an item's words are in each candidate's family, which is the node and its children.

This learns from the edges what no similarity of two texts shows: that definitions which open with
"provide" belong under "supply", or which of several nodes called "change" takes those with "make".
"""

import math

import numpy as np
from scipy.sparse import csr_array, eye_array

from hgnn_dist.hierarchy.placement.similarity import Similarity
from hgnn_dist.hierarchy.placement.words import Words
from hgnn_dist.jit import compiled

PARTS = ("words", "bigrams", "genus", "opening", "name")
PRIORS = np.array([20.0, 300.0])  # a family is smoothed with so many average nodes
NUM_LIKELIHOODS = len(PARTS) * len(PRIORS)


class Families:
    """Counts the terms of each family that [E, 2] `edges` make among the [N] `visible` nodes."""

    def __init__(self, similarity: Similarity, edges: np.ndarray, visible: np.ndarray) -> None:
        self._similarity, self._visible, count = similarity, visible, len(visible)
        members = csr_array((np.ones(len(edges), np.float32), tuple(edges.T)), (count, count))
        members += eye_array(count, dtype=np.float32)
        self._sizes, self._counts, self._totals = members.sum(0), {}, {}
        for name in PARTS:
            holders = similarity.by_term[name].sign()
            self._counts[name] = (holders @ members).tocsc().tocsr()  # with sorted rows
            self._totals[name] = holders @ visible.astype(np.float32)

    def of(
        self, items: Words, candidates: np.ndarray, selves: np.ndarray, own: np.ndarray
    ) -> np.ndarray:
        """Return [B, C, NUM_LIKELIHOODS] log odds of each family against the whole hierarchy.

        Args:
            candidates: [B, C] nodes, or -1.
            selves: [B] the node that each item is, or -1. Its own words are discounted.
            own: [B, C] a mask of the families in which `edges` has that node.
        """
        found = np.zeros((len(PARTS), *candidates.shape, len(PRIORS)), np.float32)
        counted, parts = (selves >= 0) & self._visible[selves], self._similarity.parts(items)
        sizes, everyone = self._sizes[candidates] - own, int(self._visible.sum())
        for name, out in zip(PARTS, found, strict=True):
            terms, counts = parts[name], self._counts[name]
            rows = np.arange(len(selves)).repeat(np.diff(terms.indptr))
            shares = ((self._totals[name][terms.indices] - counted[rows]).clip(0) + 0.5) / everyone
            spans = np.c_[counts.indptr[terms.indices], counts.indptr[terms.indices + 1]]
            known = spans.astype(np.int64), counts.indices, counts.data
            _add_terms(rows, terms.data, shares, *known, candidates, own, out)
            out -= terms.sum(1)[:, None, None] * np.log1p(sizes[..., None] / PRIORS)
        # A long text adds up to large odds, which would swamp the other signals.
        signals = np.arcsinh(np.concatenate(found, axis=2) / 4)
        return np.asarray(signals * (candidates >= 0)[..., None])


@compiled
def _add_terms(
    rows: np.ndarray,
    weights: np.ndarray,
    shares: np.ndarray,
    spans: np.ndarray,
    families: np.ndarray,
    counts: np.ndarray,
    candidates: np.ndarray,
    own: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add `weight * log(1 + count / (prior * share))` for each term of each row to [B, C, priors].

    A term's `spans` are its place in the sorted `families` that have it, and in their `counts`.
    """
    for term, row in enumerate(rows):
        start, stop = spans[term]
        having = families[start:stop]
        for slot, node in enumerate(candidates[row]):
            at = np.searchsorted(having, node)
            if at < len(having) and having[at] == node:
                ratio = (counts[start + at] - own[row, slot]) / shares[term]
                for k in range(len(PRIORS)):
                    out[row, slot, k] += weights[term] * math.log1p(ratio / PRIORS[k])
