"""Keeping a large feature matrix from reading until the store is written: in a file, or sparse."""

import shutil
import tempfile
import weakref
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from hgnn_dist.errors import InputError
from hgnn_dist.io.in_memory import IN_MEMORY
from hgnn_dist.io.paths import cache_folder

CHUNK_VALUES = 1 << 20
SPARSE_BELOW = 0.125  # features count as sparse if a smaller share of them is non-zero


class Spool:
    """An [N, F] float32 matrix in a temporary file, written in chunks and read by row slices."""

    def __init__(self, chunks: Iterable[np.ndarray]) -> None:
        # The file goes in the cache, because the usual temporary folder is often in memory.
        self._file = tempfile.TemporaryFile(dir=cache_folder("scratch"))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.shape = (0, 0)
        for chunk in chunks:
            try:
                self._file.write(np.ascontiguousarray(chunk, np.float32).data)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"{cache_folder('scratch')}: cannot hold the features: {error.strerror}. "
                    "Set HGNN_DIST_CACHE to a folder with room."
                ) from None
            self.shape = (self.shape[0] + len(chunk), chunk.shape[1])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        count, width = max(stop - start, 0), self.shape[1]
        self._file.seek(4 * start * width)
        return np.fromfile(self._file, np.float32, count * width).reshape(count, width)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)


class SparseMatrix(Spool):
    """Stands in for a `Spool`, and holds only the entries of a matrix that is mostly zeros.

    Attributes:
        csr: [N, F] float32 SciPy `csr_array`, with sorted columns and no zeros among its entries.
    """

    def __init__(self, csr: Any) -> None:
        csr.sum_duplicates()
        csr.eliminate_zeros()
        self.csr, self.shape = csr, csr.shape

    def __getitem__(self, rows: slice) -> np.ndarray:
        return np.asarray(self.csr[rows].toarray())


def rows_per_chunk(width: int) -> int:
    """Return how many feature rows of this width a reader should hold at a time."""
    return max(1, CHUNK_VALUES // max(width, 1))


def collect(chunks: Iterable[np.ndarray]) -> np.ndarray | Spool | None:
    """Join chunks of rows into an array if they are small, else into a Spool. None if no chunks."""
    rest, held, size = iter(chunks), [], 0
    for chunk in rest:
        held.append(chunk)
        if (size := size + chunk.size) > CHUNK_VALUES and not IN_MEMORY.get():
            return Spool(chain(held, rest))
    return np.concatenate(held) if held else None


def check_room(source: object, rows: int, width: int) -> None:
    """Refuse a matrix whose dense rows would fill the disk."""
    if rows * width <= CHUNK_VALUES:
        return
    folder, needed = cache_folder("scratch"), 4 * rows * width
    if needed > (free := shutil.disk_usage(folder).free):
        raise InputError(
            f"{source}: {rows:,} rows of {width:,} features need {needed / 1e9:,.1f} GB in "
            f"{folder}, which has {free / 1e9:,.1f} GB free. Use fewer features, or set "
            "HGNN_DIST_CACHE to a folder with room."
        )
