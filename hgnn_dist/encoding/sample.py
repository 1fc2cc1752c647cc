"""One pass over a matrix of features: some of its rows, and the extremes of every column."""

from typing import Any, NamedTuple

import numpy as np

from hgnn_dist.datasets.readers.computed import row_slices
from hgnn_dist.graph.spool import SparseMatrix, Spool

SAMPLE_VALUES, SAMPLE_ROWS = 1 << 21, (500, 100_000)  # statistics come from a sample of this size


class Sample(NamedTuple):
    """What is known of some rows of a matrix with C columns.

    Attributes:
        rows: [R, C] a sample of them, as an array or, for a `SparseMatrix`, in SciPy's CSR form.
        low, high: [C] float64 extremes over all of them, or NaN for a column without a value.
        gaps: [C] whether any of them has NaN.
    """

    rows: Any
    low: np.ndarray
    high: np.ndarray
    gaps: np.ndarray

    def columns(self, which: Any = slice(None)) -> "Sample":
        """Keep some columns, as a dense array."""
        rows = self.rows[:, which]
        rows = rows if isinstance(rows, np.ndarray) else rows.toarray()
        return Sample(rows, self.low[which], self.high[which], self.gaps[which])

    def values(self) -> list[np.ndarray]:
        """Return each column's sampled values as float64, without the gaps."""
        return [it[~np.isnan(it)] for it in np.ascontiguousarray(self.rows.T, np.float64)]


def sample_size(width: int) -> int:
    """Return how many rows are sampled, if each has `width` values."""
    return min(max(SAMPLE_VALUES // (width or 1), SAMPLE_ROWS[0]), SAMPLE_ROWS[1])


def sample_of(
    matrix: np.ndarray | Spool, among: np.ndarray | None = None, sampled: np.ndarray | None = None
) -> Sample:
    """Survey the rows in an [N] mask. The sample is all of a small matrix, and always the same.

    An [N] mask `sampled` gives the sample, and the other rows count only towards the extremes.
    """
    count, width = matrix.shape
    among = np.ones(count, bool) if among is None else among
    per_row = matrix.csr.nnz // count if isinstance(matrix, SparseMatrix) else width
    size, chosen = sample_size(per_row), among if sampled is None else sampled
    if count > size and sampled is None:
        chosen = np.zeros(count, bool)
        chosen[np.random.default_rng(0).permutation(np.flatnonzero(among))[:size]] = True
    gaps = np.zeros(width, bool)
    if isinstance(matrix, SparseMatrix):
        entries, (low, high) = matrix.csr[among], np.zeros((2, width))
        full = np.bincount(entries.indices, minlength=width) == entries.shape[0]
        low[full], high[full], values = np.inf, -np.inf, entries.data.astype(np.float64)
        np.minimum.at(low, entries.indices, values)
        np.maximum.at(high, entries.indices, values)
        return Sample(matrix.csr[chosen], low, high, gaps)
    parts, (low, high) = [], np.full((2, width), np.nan)
    for rows in row_slices(matrix):
        chunk = matrix[rows]
        parts.append(chunk[chosen[rows]])
        if len(chunk := chunk[among[rows]]):
            low, high = np.fmin(low, np.fmin.reduce(chunk)), np.fmax(high, np.fmax.reduce(chunk))
            gaps |= np.isnan(chunk).any(0)
    return Sample(np.concatenate(parts), low, high, gaps)
