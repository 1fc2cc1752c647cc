"""Products of sparse rows, where SciPy's would build large results only to drop most of them."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array

from hgnn_dist.graph.rows import Ragged
from hgnn_dist.jit import compiled


class Sparse(NamedTuple):
    """Rows in CSR form: [R + 1] int64 offsets, and int64 columns with their float32 values."""

    indptr: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, indptr: np.ndarray, columns: np.ndarray, values: np.ndarray) -> "Sparse":
        """Cast the arrays, so that each loop is compiled only once."""
        arrays = zip((indptr, columns, values), (np.int64, np.int64, np.float32), strict=True)
        return cls(*(np.require(array, dtype, ["C", "W"]) for array, dtype in arrays))

    def row_ids(self) -> np.ndarray:
        return Ragged(self.indptr, self.columns).row_ids()

    @classmethod
    def from_scipy(cls, matrix: csr_array) -> "Sparse":
        return cls.of(matrix.indptr, matrix.indices, matrix.data)

    def to_scipy(self, width: int) -> csr_array:
        return csr_array((self.values, self.columns, self.indptr), (len(self.indptr) - 1, width))


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `np.unique` with `return_inverse`, but by hashing, and in the order of first use."""
    encoded = pa.array(values, pa.int64()).dictionary_encode()
    return np.array(encoded.dictionary), np.array(encoded.indices, np.int64)


def grouped(rows: np.ndarray, values: np.ndarray, count: int) -> Ragged:
    """Return `count` lists of `values`, given the sorted row number of each."""
    return Ragged.of(np.bincount(rows, minlength=count), values)


@compiled
def products(left: Sparse, right: Sparse, first: int, count: int) -> np.ndarray:
    """Return `count` columns of `left @ right`, from column `first` on, as a dense array."""
    out = np.empty((len(left.indptr) - 1, count), np.float32)
    for row in range(len(out)):
        sums = out[row]
        sums[:] = 0  # only now, so that the row is in the cache
        for i in range(left.indptr[row], left.indptr[row + 1]):
            middle, weight = left.columns[i], left.values[i]
            # Unsigned indices spare Numba its check for negative ones.
            for j in range(np.uint64(right.indptr[middle]), np.uint64(right.indptr[middle + 1])):
                column = np.uint64(right.columns[j] - first)
                if column < np.uint64(count):
                    sums[column] += weight * right.values[j]
    return out


@compiled
def overlaps(left: Sparse, right: Sparse, pairs: np.ndarray, width: int) -> np.ndarray:
    """Compare rows of two matrices with `width` columns.

    Args:
        pairs: [P, 2] a row of `left` and a row of `right`. Runs of the same first are quickest.

    Returns:
        [P, 2] the sum and the largest of the two rows' products in each column.
    """
    out, dense = np.zeros((len(pairs), 2), np.float32), np.zeros(width, np.float32)
    start = stop = 0
    for pair in range(len(pairs)):
        if pair == 0 or pairs[pair, 0] != pairs[pair - 1, 0]:
            for i in range(start, stop):
                dense[left.columns[i]] = 0
            start, stop = left.indptr[pairs[pair, 0]], left.indptr[pairs[pair, 0] + 1]
            for i in range(start, stop):
                dense[left.columns[i]] = left.values[i]
        total = largest = np.float32(0)
        row = pairs[pair, 1]
        for j in range(np.uint64(right.indptr[row]), np.uint64(right.indptr[row + 1])):
            product = dense[np.uint64(right.columns[j])] * right.values[j]
            total, largest = total + product, max(largest, product)
        out[pair, 0], out[pair, 1] = total, largest
    return out
