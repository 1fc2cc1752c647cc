"""The vectors that a pretrained model has made, kept on disk and found by their text."""

import hashlib
import uuid
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.errors import InputError
from hgnn_dist.io import atomic

KEY_BYTES = 16


def text_keys(texts: Iterable[str]) -> np.ndarray:
    """Return a [T, KEY_BYTES] uint8 hash of each text."""
    hashes = (hashlib.blake2b(text.encode(), digest_size=KEY_BYTES).digest() for text in texts)
    return np.frombuffer(b"".join(hashes), np.uint8).reshape(-1, KEY_BYTES)


class VectorCache:
    """One model's folder of chunks. Any number of processes may add to it at once.

    A chunk is NAME.vectors, [T, width] float32, and NAME.keys, both in NumPy's format.
    """

    def __init__(self, folder: Path, width: int) -> None:
        self.folder, self.width = folder, width

    def add(self, texts: list[str], vectors: np.ndarray) -> None:
        name = uuid.uuid4().hex
        try:
            # The keys go last, since they are what makes a chunk visible.
            for ending, array in (("vectors", vectors), ("keys", text_keys(texts))):
                with atomic.new_file(self.folder / f"{name}.{ending}") as new, new.open("wb") as it:
                    np.save(it, array)
        except OSError as error:
            raise InputError(
                f"{self.folder}: cannot hold the encoded text: {error.strerror}. "
                "Set HGNN_DIST_CACHE to a folder with room."
            ) from None

    def find(self, keys: np.ndarray) -> np.ndarray:
        """Return the [T] position of each key for `take`, or -1. Skip damaged chunks."""
        self._files, found = [], [np.empty((0, KEY_BYTES), np.uint8)]
        for file in sorted(self.folder.glob("*.keys")):
            try:
                its_keys, vectors = np.load(file), np.load(file.with_suffix(".vectors"), "r")
            except (OSError, ValueError, EOFError):
                continue
            if vectors.shape == (len(its_keys), self.width):
                self._files.append(file.with_suffix(".vectors"))
                found.append(its_keys)
        self._starts = np.cumsum(list(map(len, found)))
        positions = pc.index_in(_as_arrow(keys), _as_arrow(np.concatenate(found)))
        return np.asarray(positions.fill_null(-1))

    def take(self, positions: np.ndarray) -> np.ndarray:
        """Return the [R, width] vectors at positions from the last `find`, and zeros for -1."""
        rows = np.zeros((len(positions), self.width), np.float32)
        chunks = np.searchsorted(self._starts, positions, "right") - 1
        for chunk in np.unique(chunks[positions >= 0]):
            here = chunks == chunk
            rows[here] = np.load(self._files[chunk], "r")[positions[here] - self._starts[chunk]]
        return rows


def _as_arrow(keys: np.ndarray) -> pa.Array:
    return pa.Array.from_buffers(pa.binary(KEY_BYTES), len(keys), [None, pa.py_buffer(keys)])
