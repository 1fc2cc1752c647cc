"""How alike an item and each node of a hierarchy are, in several respects that need no training."""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hgnn_dist.graph.rows import Ragged
from hgnn_dist.hierarchy.placement.words import CLAUSE, TERMS, Words, bag, heads
from hgnn_dist.jit import compiled

# Each measure compares a part of the item's text with a part of the node's.
TEXT_MEASURES = (
    ("words", "words"),
    ("bigrams", "bigrams"),
    ("grams", "grams"),
    ("head", "head"),
    ("opening", "opening"),
    ("opening", "name"),
    ("name", "opening"),
    ("genus", "genus"),
)
COMMON_RARITY = 3.0  # a word of lower rarity, such as "the", counts as only a part of a position


class Items(NamedTuple):
    """R things to compare: nodes of a hierarchy, or new items.

    Attributes:
        features: [R, F] float32, dense or sparse.
        words: Those of their texts, if the features were made from text.
    """

    features: np.ndarray | csr_array
    words: Words | None

    @property
    def size(self) -> int:
        return int(self.features.shape[0])

    def take(self, rows: np.ndarray) -> "Items":
        return Items(self.features[rows], self.words and self.words.take(rows))


def num_measures(has_text: bool) -> int:
    return 1 + (len(TEXT_MEASURES) if has_text else 1)


class Similarity:
    """An index of N nodes, of which only the `visible` ones count towards its statistics.

    The first measure is the cosine of the features. With text, the others are the TF-IDF cosines
    of TEXT_MEASURES. Without, the other one falls with the distance between the features.

    Attributes:
        rarity: [TERMS] the inverse document frequency of each stem, if there is text.
        by_term: For each of the `parts`, the [TERMS, N] weights of the nodes' terms.
    """

    def __init__(self, nodes: Items, visible: np.ndarray) -> None:
        self._features, self._squares = nodes.features, _squares(nodes.features)
        mean = visible.astype(np.float32) @ nodes.features / visible.sum()
        self._variance = max(float(self._squares[visible].mean() - mean @ mean), 1e-12)
        if isinstance(nodes.features, csr_array):
            self._by_column = nodes.features.T.tocsr()
        if nodes.words:
            self.rarity = _rarity(bag(nodes.words.stems), visible)
            parts = self.parts(nodes.words)
            own = {
                name: _rarity(parts[name], visible)
                for name in ("bigrams", "grams", "head", "genus")
            }
            self._rarities = dict.fromkeys(parts, self.rarity) | own
            self.by_term = {name: self._weighted(name, it).T.tocsr() for name, it in parts.items()}

    def prepare(self, items: Items) -> list[np.ndarray | csr_array]:
        """Return an [R, ...] matrix for each measure. `rows` takes any range of their rows."""
        features = items.features
        if isinstance(self._features, csr_array):
            features = csr_array(features)
        elif isinstance(features, csr_array):
            features = features.toarray()
        if not items.words:
            return [features]
        parts = {name: self._weighted(name, it) for name, it in self.parts(items.words).items()}
        return [features, *(parts[name] for name, _ in TEXT_MEASURES)]

    def rows(self, prepared: list[np.ndarray | csr_array], which: slice) -> np.ndarray:
        """Return the [measures, B, N] float32 similarities of B of the prepared items."""
        features, *parts = (matrix[which] for matrix in prepared)
        shape = num_measures(bool(parts)), features.shape[0], len(self._squares)
        found, squares = np.zeros(shape, np.float32), _squares(features)[:, None]
        if isinstance(features, csr_array):
            _multiply(features, self._by_column, found[0])
        else:
            np.matmul(features, self._features.T, out=found[0])
        for part, (_, name), out in zip(parts, TEXT_MEASURES, found[1:], strict=False):
            _multiply(part, self.by_term[name], out)
        if not parts:
            distances = (squares + self._squares - 2 * found[0]).clip(min=0) / self._variance
            found[1] = 1 / (1 + np.sqrt(distances))
        found[0] *= squares.clip(min=1e-20) ** -0.5
        found[0] *= self._squares.clip(min=1e-20) ** -0.5
        return found

    def positions(self, words: Words) -> np.ndarray:
        """Return, for each stem, about how many uncommon ones precede it in its definition.

        The count starts again, from 1, after a semicolon. A stem of the name has -1.
        """
        stems, rows = words.stems, words.stems.row_ids()
        starts = (stems.indptr[:-1] + words.name_lengths)[rows]
        steps = np.minimum(self.rarity[stems.values] / COMMON_RARITY, 1).astype(np.float64) ** 2
        before = np.r_[0, (steps * (stems.values != CLAUSE)).cumsum()]
        places = np.arange(len(rows))
        clauses = np.maximum(starts, np.maximum.accumulate(places * (stems.values == CLAUSE)))
        further = before[:-1] - before[clauses] + (clauses > starts)
        return np.where(places < starts, -1, further)

    def parts(self, words: Words) -> dict[str, csr_array]:
        """Return [R, TERMS] weights for each part of a text that TEXT_MEASURES names."""
        stems, rows, positions = words.stems, words.stems.row_ids(), self.positions(words)
        offsets = np.arange(len(rows)) - stems.indptr[rows]
        previous = np.where(offsets > 0, np.roll(stems.values, 1), 0)
        bigrams = Ragged(stems.indptr, (previous * 1_000_003 + stems.values) % TERMS)
        first = (positions >= 0) & (positions < 0.5)
        return {
            # The first uncommon word of a definition, alone and with the word that follows it.
            "genus": bag(stems, 1.0 * first)
            + bag(bigrams, 1.0 * np.roll(first, 1) * (positions >= 0)),
            "words": bag(stems),
            "bigrams": bag(bigrams),
            "grams": words.grams,
            "name": bag(stems, 1.0 * (positions < 0)),
            "head": heads(words),
            # A definition tends to name the kind of thing first, and then what sets it apart.
            "opening": bag(stems, (positions >= 0) / (1 + np.abs(positions))),
        }

    def _weighted(self, name: str, part: csr_array) -> csr_array:
        part = part.copy()
        part.data *= self._rarities[name][part.indices]
        part.data /= np.sqrt(_squares(part)).repeat(np.diff(part.indptr))
        return part


def _rarity(terms: csr_array, visible: np.ndarray) -> np.ndarray:
    # A hidden node counts here and a new item does not, which would show in the rarest words.
    counts = np.bincount(terms[visible].indices, minlength=TERMS).clip(min=2)
    return np.log((visible.sum() + 2) / counts).astype(np.float32)


def _squares(rows: np.ndarray | csr_array) -> np.ndarray:
    squares = rows.power(2).sum(1) if isinstance(rows, csr_array) else np.vecdot(rows, rows)
    return np.asarray(squares, np.float32)


def _multiply(left: csr_array, right: csr_array, out: np.ndarray) -> None:
    """Add a product to a dense matrix. SciPy would build a nearly full sparse one first."""
    rows = np.arange(len(out)).repeat(np.diff(left.indptr))
    starts, stops = (right.indptr[left.indices + end].astype(np.int64) for end in (0, 1))
    _add_rows(rows, left.data, starts, stops, right.indices, right.data, out)


@compiled
def _add_rows(
    rows: np.ndarray,
    factors: np.ndarray,
    starts: np.ndarray,
    stops: np.ndarray,
    columns: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(rows)):
        row, factor = out[rows[i]], factors[i]
        for at in range(np.uint64(starts[i]), np.uint64(stops[i])):
            row[np.uint64(columns[at])] += factor * values[at]
