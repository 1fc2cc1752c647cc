"""Turning a graph's features and text into spaces in which cosines mean something."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack
from sklearn.feature_extraction import FeatureHasher

from hgnn_dist.encoding.hashing import pieces_of, split_into_words
from hgnn_dist.graph.rows import Ragged, chunk_rows
from hgnn_dist.links.signals.spaces import DenseSpace, Space, SparseSpace
from hgnn_dist.store import fields
from hgnn_dist.store.fields import ENTRY
from hgnn_dist.store.view import GraphView

TERMS, PREFIXES = 1 << 18, (4, 6)  # a word also counts by its first letters, in place of a stem
COMMON_SHARE, COMMON_COUNT = 0.05, 2000  # a word in more of the texts than both is left out
LEADING_WORDS = 3  # the word after so many counts half as much as the first


def feature_space(graph: GraphView, as_given: bool = False) -> Space | None:
    """Return the features, if any. Sparse ones are weighted by IDF, and dense ones standardised."""
    if not (width := graph.store.manifest.num_features):
        return None
    parts = [part.rows(fields.FEATURES) for part in graph.local_parts.values()]
    if isinstance(parts[0], Ragged):
        rows = vstack([_unpacked(Ragged(*part), width) for part in parts], "csr")
        return SparseSpace(graph, rows if as_given else _by_rarity(graph, rows, np.inf))

    def chunks() -> Iterator[np.ndarray]:
        for part in map(np.asarray, parts):
            yield from np.array_split(part, 1 + len(part) // chunk_rows(width))

    if as_given:
        return DenseSpace(graph, chunks(), width)
    mean = _total(graph, sum(it.sum(0, "f8") for it in chunks())) / graph.num_nodes
    squares = _total(graph, sum(np.square(it - mean).sum(0) for it in chunks()))
    deviation = np.sqrt(squares / graph.num_nodes).clip(1e-6 * abs(mean) + 1e-30)
    return DenseSpace(graph, ((it - mean) / deviation for it in chunks()), width)


def text_spaces(graph: GraphView) -> dict[str, Space]:
    """Return the nodes' text, if any, as TF-IDF: of all "words", and mostly of the "leading" ones.

    These hash into far more columns than features can have, so that rare words stay apart.
    """
    if (texts := graph.text()) is None:
        return {}
    words, indices, indptr = split_into_words(pa.concat_arrays([texts, pa.array([""], texts.type)]))
    hasher = FeatureHasher(TERMS, input_type="string", dtype=np.float32, alternate_sign=False)
    terms = csr_array(hasher.transform(map(_terms, words.to_pylist() or [""])))
    terms.data /= np.diff(terms.indptr).repeat(np.diff(terms.indptr))  # long words weigh no more
    shape, places = (len(indptr) - 1, terms.shape[0]), np.arange(len(indices))
    places -= indptr[Ragged(indptr, indices).row_ids()]
    weights = {"words": np.ones(len(places)), "leading": 1 / (1 + places / LEADING_WORDS)}
    limit, spaces = max(COMMON_SHARE * graph.num_nodes, COMMON_COUNT), dict[str, Space]()
    for name, values in weights.items():
        counts = (csr_array((values.astype(np.float32), indices, indptr), shape) @ terms)[:-1]
        spaces[name] = SparseSpace(graph, _by_rarity(graph, counts.sqrt(), limit))
    return spaces


def _terms(word: str) -> list[str]:
    prefixes = (f"<{word[:size]}>" for size in PREFIXES if len(word) > size)
    return [*pieces_of(word, ()), *prefixes]


def _unpacked(rows: Ragged, width: int) -> csr_array:
    entries = rows.values.view(ENTRY)
    arrays = entries["value"].copy(), entries["column"].copy(), rows.indptr.copy()
    return csr_array(arrays, (len(rows.indptr) - 1, width))


def _by_rarity(graph: GraphView, rows: csr_array, limit: float) -> csr_array:
    """Weight columns by inverse document frequency, and drop those in over `limit` nodes."""
    counts = _total(graph, np.bincount(rows.indices, minlength=rows.shape[1]))
    weights = np.log((graph.num_nodes + 1) / (counts + 0.5)) * (counts <= limit)
    rows.data *= weights[rows.indices]
    rows.eliminate_zeros()
    return rows


def _total(graph: GraphView, local: np.ndarray | int) -> np.ndarray:
    return np.asarray(sum(graph.group.all_gather_object(local)))
