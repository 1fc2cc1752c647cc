"""A matrix that takes no memory or disk, since its rows are computed when they are read."""

from collections.abc import Callable, Iterator

import numpy as np

from hgnn_dist.graph import spool


class Computed(spool.Spool):
    """Stands in for a `Spool` of this shape. `rows` returns a slice of its rows."""

    def __init__(self, shape: tuple[int, int], rows: Callable[[slice], np.ndarray]) -> None:
        self.shape, self._rows = shape, rows

    def __getitem__(self, rows: slice) -> np.ndarray:
        start, stop, _ = rows.indices(len(self))
        return self._rows(slice(start, max(start, stop)))

    def settled(self) -> np.ndarray | spool.Spool:
        """Return the matrix as an array if it is small."""
        return self[:] if len(self) <= spool.rows_per_chunk(self.shape[1]) else self


def row_slices(matrix: np.ndarray | spool.Spool) -> Iterator[slice]:
    """Cut a matrix's rows into the chunks that may be held at a time."""
    step = spool.rows_per_chunk(int(np.prod(matrix.shape[1:])))
    return (slice(start, start + step) for start in range(0, len(matrix), step))
