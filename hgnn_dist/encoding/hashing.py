"""Text as hashed words and character n-grams, which needs no model and no vocabulary.

Runs record only the width. Any other change here alters their features, and so needs a new
`layout.VERSION`.
"""

import re
from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

WIDTH, GRAMS = 2048, (4,)  # chosen with benchmarks/text_features.py
BETWEEN_WORDS = r"[^\pL\pN\pM\p{So}]+"
# Scripts without spaces, or with a syllable in each character: Thai, Lao, Tibetan, Burmese, Khmer,
# Chinese, Japanese and Korean, and also emoji.
DENSE = re.compile("[\u0e00-\u109f\u1780-\u17ff\u2600-\ud7ff\uf900-\ufaff\U0001f000-\U0003ffff]")
CHUNK_TEXTS = 1 << 16


def hash_texts(
    texts: pa.Array, width: int, grams: tuple[int, ...] = GRAMS
) -> Callable[[slice], np.ndarray]:
    """Hash the words of [N] texts. Each distinct word is hashed once, and counts once in a text.

    Returns:
        A function that gives the [R, width] float32 vectors of a slice of the texts. Each has
        length 1, or 0 if its text has no word.
    """
    from scipy.sparse import csr_array  # slow imports, which `inspect` does not need
    from sklearn.feature_extraction import FeatureHasher

    words, indices, indptr = split_into_words(texts)
    has_word = csr_array((np.ones(len(indices), bool), indices, indptr), (len(texts), len(words)))
    has_word.sum_duplicates()
    hasher = FeatureHasher(width, input_type="string", dtype=np.float32)
    by_word = csr_array(hasher.transform(pieces_of(word.as_py(), grams) for word in words))

    def rows(which: slice) -> np.ndarray:
        # These are sums of integers, so the order of the words, which other rows affect, is lost.
        sums = has_word[which] @ by_word
        lengths = np.sqrt(sums.astype(np.float64).power(2).sum(1)).clip(min=1)
        sums.data /= np.repeat(lengths, np.diff(sums.indptr))
        return np.asarray(sums.toarray())

    return rows


def split_into_words(texts: pa.Array) -> tuple[pa.Array, np.ndarray, np.ndarray]:
    """Return the distinct words, and each text's positions among them in CSR form."""
    lengths, words = [np.zeros(1, np.int64)], []
    for start in range(0, len(texts), CHUNK_TEXTS):
        chunk = texts[start : start + CHUNK_TEXTS].fill_null("")
        chunk = pc.utf8_lower(pc.utf8_normalize(chunk, "NFKC"))
        split = pc.ascii_split_whitespace(pc.replace_substring_regex(chunk, BETWEEN_WORDS, " "))
        lengths.append(np.asarray(pc.list_value_length(split)))
        words.append(split.flatten())
    encoded = pa.chunked_array(words).dictionary_encode().combine_chunks()
    return encoded.dictionary, np.array(encoded.indices), np.concatenate(lengths).cumsum()


def pieces_of(word: str, grams: tuple[int, ...]) -> list[str]:
    """Return the word itself, between marks, and its character n-grams."""
    marked = f"<{word}>"
    inside, sizes = (word, (1, 2)) if DENSE.search(word) else (marked, grams)
    pieces = [inside[i : i + n] for n in sizes for i in range(len(inside) - n + 1)]
    return [marked, *pieces] if word else []
