"""What the words of an item and of a candidate parent have in common."""

import math

import numpy as np

from hgnn_dist.hierarchy.placement.similarity import Similarity
from hgnn_dist.hierarchy.placement.words import TERMS, Words, bag, heads
from hgnn_dist.jit import compiled

NUM_OVERLAPS = 26


class Overlap:
    """Compares items with nodes, knowing how often [E, 2] `edges` hand each word down."""

    def __init__(self, nodes: Words, similarity: Similarity, edges: np.ndarray) -> None:
        self._nodes, self._similarity = nodes, similarity
        has = bag(nodes.stems)
        child, parent = has[edges[:, 0]], has[edges[:, 1]]
        ends = child, parent, child.multiply(parent), child.multiply(heads(nodes)[edges[:, 1]])
        self._counts = np.stack([np.bincount(it.indices, minlength=TERMS) for it in ends], axis=1)
        self._marks = np.zeros(TERMS, np.uint8)

    def of(self, items: Words, candidates: np.ndarray, counted: list[np.ndarray]) -> np.ndarray:
        """Return [B, C, NUM_OVERLAPS] for B items and their [B, C] candidates, which may be -1.

        Args:
            counted: For each item, the parents that `edges` gives it, which are discounted.
        """
        found = np.zeros((*candidates.shape, NUM_OVERLAPS), np.float32)
        nodes, positions = self._nodes, self._similarity.positions(items)
        for row, parents in enumerate(counted):
            span = slice(*items.stems.indptr[row : row + 2])
            stems = items.stems.values[span]
            _count(stems, parents, -1, *nodes.stems, nodes.name_lengths, self._counts)
            _compare(
                stems,
                items.name_lengths[row],
                positions[span],
                candidates[row],
                *nodes.stems,
                nodes.name_lengths,
                self._similarity.rarity,
                self._counts,
                self._marks,
                found[row],
            )
            _count(stems, parents, 1, *nodes.stems, nodes.name_lengths, self._counts)
        return found


@compiled
def _count(
    item: np.ndarray,
    parents: np.ndarray,
    change: int,
    indptr: np.ndarray,
    stems: np.ndarray,
    name_lengths: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Add or remove an item's own edges in the [TERMS, 4] counts.

    They are of the edges with a word in the child, in the parent, in both, and both in the child
    and at the end of the parent's name.
    """
    own = set(item)
    for parent in parents:
        for stem in own:
            counts[stem, 0] += change
        for stem in set(stems[indptr[parent] : indptr[parent + 1]]):
            counts[stem, 1] += change
            counts[stem, 2] += change * (stem in own)
        if name_lengths[parent]:
            head = stems[indptr[parent] + name_lengths[parent] - 1]
            counts[head, 3] += change * (head in own)


@compiled
def _compare(
    item: np.ndarray,
    named: int,
    positions: np.ndarray,
    candidates: np.ndarray,
    indptr: np.ndarray,
    stems: np.ndarray,
    name_lengths: np.ndarray,
    rarity: np.ndarray,
    counts: np.ndarray,
    marks: np.ndarray,
    found: np.ndarray,
) -> None:
    """Fill [C, NUM_OVERLAPS] for one item, whose name is its first `named` stems.

    Column 0 is the longest start of the candidate's text that the item has. 1 to 7, and 20 to 22,
    say where the item has the candidate's name. 8 to 15 weigh the words that they share and do
    not, by rarity and by how often each is handed down. 16 to 19 describe the lengths and the
    name, and the rest how often such a name is the parent's. `marks` is [TERMS] zeros.
    """
    for slot, node in enumerate(candidates):
        other, length, out = stems[indptr[node] : indptr[node + 1]], name_lengths[node], found[slot]
        if node < 0 or not length or not len(item):
            continue
        for at in range(len(item)):  # where the item has the start of the candidate's text
            run = 0
            while run < min(len(other), len(item) - at) and item[at + run] == other[run]:
                run += 1
            early = 0.0 if at < named else 1 / (1 + positions[at])
            out[0] = max(out[0], math.log1p(run))
            out[1] = max(out[1], early * (item[at] == other[length - 1]))
            out[2] = max(out[2], (at == 0) * min(run / length, 1))
            if run >= length:  # the whole name: in the item's name, as its head, or further on
                out[3] = max(out[3], at + length <= named and length < named)
                out[4] = max(out[4], at + length == named and at > 0)
                out[5] = max(out[5], at >= named)
                if early > out[6]:  # the words around it tell a noun from what qualifies one
                    after = rarity[item[at + length]] if at + length < len(item) else 0.0
                    out[6], out[20] = early, min(after, 6) / 6
                    out[21] = min(rarity[item[at - 1]], 6) / 6 if at > named else 0.0
                    out[22] = 1 / (1 + at - named)
                out[7] = max(out[7], at == 0 and length == named)
        # How often the last word of this name, where a child has it, names that child's parent.
        used, as_parent = counts[other[length - 1], 0], counts[other[length - 1], 3]
        out[23], out[24] = (as_parent + 0.2) / (used + 2), math.log1p(as_parent) / 2
        out[25] = out[23] * out[1]
        for stem in other:
            marks[stem] = 1
        kept, lost, inherited, odds = 0.0, 0.0, 0.0, 0.0
        for stem in item:
            rate = (counts[stem, 2] + 0.5) / (counts[stem, 0] + 1.5)
            if marks[stem]:
                kept, odds = kept + rarity[stem], odds + rate * rarity[stem]
            else:
                lost, inherited = lost + rarity[stem], inherited - math.log(1 - rate)
                out[8] = max(out[8], rate)
        for stem in other:
            marks[stem] = 0
        for stem in item:
            marks[stem] = 1
        shared, extra, dropped = 0.0, 0.0, 0.0
        for at, stem in enumerate(other):
            rate = (counts[stem, 2] + 0.5) / (counts[stem, 1] + 1.5)
            if marks[stem]:
                shared += rarity[stem]
                out[9] += (at < length) / length
            else:
                extra, dropped = extra + rarity[stem], dropped - math.log(1 - rate)
                out[10] = max(out[10], rate)
        for stem in item:
            marks[stem] = 0
        out[11], out[12] = kept / (kept + lost), shared / (shared + extra)
        out[13], out[14], out[15] = math.log1p(inherited), math.log1p(dropped), math.log1p(odds)
        out[16], out[17] = math.log(length / max(named, 1)), math.log(len(other) / len(item))
        out[18], out[19] = rarity[other[length - 1]] / 8, math.log(length)
