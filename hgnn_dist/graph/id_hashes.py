"""A number for each id that depends on its text alone, and so is the same in every graph.

Splits and checkpoints rest on these numbers, so they must never change.
"""

import numpy as np
import pyarrow as pa

from hgnn_dist.graph.keyed import mix
from hgnn_dist.jit import compiled

CHUNK_IDS = 1 << 20


def hash_ids(ids: pa.Array, seed: int = 0) -> np.ndarray:
    """Return [N] 63-bit hashes. The integer 7 and the text "7" are one id."""
    hashes = np.empty(len(ids), np.int64)
    for start in range(0, len(ids), CHUNK_IDS):
        texts = ids[start : start + CHUNK_IDS].cast(pa.large_string())
        _, bounds, content = texts.buffers()
        offsets = np.frombuffer(bounds, np.int64)[texts.offset :][: len(texts) + 1].copy()
        letters = np.frombuffer(content or b"", np.uint8)[offsets[0] : offsets[-1]].copy()
        hashes[start : start + CHUNK_IDS] = _hash_texts(offsets - offsets[0], letters, seed)
    return hashes


@compiled
def _hash_texts(offsets: np.ndarray, letters: np.ndarray, seed: int) -> np.ndarray:
    hashes = np.empty(len(offsets) - 1, np.int64)
    for i in range(len(hashes)):
        value = mix(seed)
        for at in range(offsets[i], offsets[i + 1]):
            value = mix(value ^ letters[at])
        hashes[i] = value
    return hashes


@compiled
def hash_pairs(hashes: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Hash [P, 2] positions in [N] `hashes`. The order within a pair does not matter."""
    joined = np.empty(len(pairs), np.int64)
    for i in range(len(pairs)):
        first, second = hashes[pairs[i, 0]], hashes[pairs[i, 1]]
        joined[i] = mix(mix(min(first, second)) ^ max(first, second))
    return joined
