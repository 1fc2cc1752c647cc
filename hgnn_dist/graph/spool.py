"""Feature rows that wait in a file between the reader and the store, and not in memory."""

import os
import tempfile
import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np

from hgnn_dist.paths import cache_folder


class Spool:
    """A float32 matrix, written in chunks of rows and read back by slices."""

    def __init__(self, chunks: Iterable[np.ndarray]) -> None:
        # In the cache, since the usual temporary folder is often held in memory itself.
        self._file = tempfile.TemporaryFile(dir=cache_folder("scratch"))  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.shape = (0, 0)
        for chunk in chunks:
            self._file.write(np.ascontiguousarray(chunk, np.float32).data)
            self.shape = (self.shape[0] + len(chunk), chunk.shape[1])
        self._file.flush()

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        count, width = max(stop - start, 0), self.shape[1]
        self._file.seek(4 * start * width, os.SEEK_SET)
        return np.fromfile(self._file, np.float32, count * width).reshape(count, width)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)
