"""A matrix that takes no memory or disk, since its rows are computed when they are read."""

from collections.abc import Callable, Iterator, Sequence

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


def joined(
    parts: Sequence[tuple[slice | np.ndarray, spool.Spool]], shape: tuple[int, int]
) -> np.ndarray | spool.Spool:
    """Put each matrix in its columns of one float32 matrix, which is sparse if any of them is."""
    if any(isinstance(part, spool.SparseMatrix) for _, part in parts):
        return parts[0][1] if len(parts) == 1 else _joined_sparse(parts, shape[1])

    def rows(which: slice) -> np.ndarray:
        features = np.empty((which.stop - which.start, shape[1]), np.float32)
        for place, part in parts:
            features[:, place] = part[which]
        return features

    return Computed(shape, rows).settled()


def _joined_sparse(
    parts: Sequence[tuple[slice | np.ndarray, spool.Spool]], width: int
) -> spool.SparseMatrix:
    from scipy.sparse import csr_array, vstack  # a slow import, which dense features do not need

    placed = []
    for place, part in parts:
        if isinstance(part, spool.SparseMatrix):
            rows = part.csr
        else:
            rows = vstack([csr_array(part[it], dtype=np.float32) for it in row_slices(part)], "csr")
        columns = rows.indices + place.start if isinstance(place, slice) else place[rows.indices]
        placed.append(csr_array((rows.data, columns, rows.indptr), (len(part), width)))
    return spool.SparseMatrix(sum(placed[1:], placed[0]))


def row_slices(matrix: np.ndarray | spool.Spool) -> Iterator[slice]:
    """Cut a matrix's rows into the chunks that may be held at a time."""
    step = spool.rows_per_chunk(int(np.prod(matrix.shape[1:])))
    return (slice(start, start + step) for start in range(0, len(matrix), step))
