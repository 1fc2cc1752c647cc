"""Products of sparse rows, where SciPy's would build large results only to drop most of them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from hgnn_dist.graph.rows import Ragged
from hgnn_dist.jit import compiled, inlined

GOLDEN = -0x61C8864680B583EB  # 2^64 over the golden ratio, as an int64, for Fibonacci hashing


class Sparse(NamedTuple):
    """Rows in CSR form: [R + 1] int64 offsets, and int64 columns with their float32 values."""

    indptr: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, indptr: np.ndarray, columns: np.ndarray, values: np.ndarray) -> "Sparse":
        """Cast the arrays, so that each loop is compiled only once."""
        arrays = zip((indptr, columns, values), (np.int64, np.int64, np.float32), strict=True)
        return cls(*(it.astype(dtype, "C", copy=not it.flags.writeable) for it, dtype in arrays))

    def row_ids(self) -> np.ndarray:
        return Ragged(self.indptr, self.columns).row_ids()

    @classmethod
    def from_scipy(cls, matrix: csr_array) -> "Sparse":
        return cls.of(matrix.indptr, matrix.indices, matrix.data)

    def to_scipy(self, width: int) -> csr_array:
        index = np.int32 if max(width, len(self.values)) < 2**31 else np.int64  # less memory
        arrays = self.values, self.columns.astype(index), self.indptr.astype(index)
        return csr_array(arrays, (len(self.indptr) - 1, width))


class Product(NamedTuple):
    """The `size` columns of `left @ right` from column `first` on, not yet multiplied out."""

    left: Sparse
    right: Sparse
    first: int
    size: int

    @classmethod
    def adding(cls, parts: Sequence[Sparse], weights: Sequence[float], columns: range) -> "Product":
        """Write a weighted sum of matrices as a product."""
        rows, count = len(parts[0].indptr) - 1, len(parts)
        chosen = np.arange(count * rows).reshape(count, rows).T.ravel()
        left = Sparse.of(count * np.arange(rows + 1), chosen, np.tile(weights, rows))
        lengths = np.concatenate([np.diff(it.indptr) for it in parts])
        indptr, stacked = Ragged.of(lengths, np.concatenate([it.columns for it in parts]))
        right = Sparse.of(indptr, stacked, np.concatenate([it.values for it in parts]))
        return cls(left, right, columns.start, len(columns))


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Like `np.unique` with `return_inverse`, but by hashing, and in the order of first use."""
    return _distinct(values.astype(np.int64, "C", copy=not values.flags.writeable))


@compiled
def _distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Arrow's dictionary encoding takes three times as long, and more for a few values."""
    bits = 1 + int(np.log2(1.5 * len(values) + 1))
    slots = np.zeros(1 << bits, np.uint32)  # each is empty, or one more than a place in `found`
    found, places, count = np.empty_like(values), np.empty_like(values), 0
    for i, value in enumerate(values):
        at = (value * GOLDEN >> 64 - bits) & len(slots) - 1
        while slots[at] and found[slots[at] - 1] != value:
            at = at + 1 & len(slots) - 1
        if not slots[at]:
            found[count], slots[at], count = value, count + 1, count + 1
        places[i] = slots[at] - 1
    return found[:count], places


def grouped(rows: np.ndarray, values: np.ndarray, count: int) -> Ragged:
    """Return `count` lists of `values`, given the sorted row number of each."""
    return Ragged.of(np.bincount(rows, minlength=count), values)


@inlined
def add_row(sums: np.ndarray, product: Product, row: int) -> int:
    """Add a row of the product to `sums`, and return the number of its terms."""
    left, right, terms = product.left, product.right, 0
    for i in range(left.indptr[row], left.indptr[row + 1]):
        middle, weight = left.columns[i], left.values[i]
        terms += right.indptr[middle + 1] - right.indptr[middle]
        # Unsigned indices spare Numba its check for negative ones.
        for j in range(np.uint64(right.indptr[middle]), np.uint64(right.indptr[middle + 1])):
            column = np.uint64(right.columns[j] - product.first)
            if column < np.uint64(product.size):
                sums[column] += weight * right.values[j]
    return terms


@compiled
def dense(product: Product) -> np.ndarray:
    out = np.empty((len(product.left.indptr) - 1, product.size), np.float32)
    for row in range(len(out)):
        out[row] = 0  # only now, so that the row is in the cache
        add_row(out[row], product, row)
    return out


@compiled
def multiplied(product: Product) -> Sparse:
    """Return a product of which no column is left out, with each row's entries in no order."""
    left, right = product.left, product.right
    indptr, most = np.zeros(len(left.indptr), np.int64), 0
    for middle in left.columns:
        most += right.indptr[middle + 1] - right.indptr[middle]
    most = min(most, product.size * (len(indptr) - 1))
    columns, values = np.empty(most, np.int64), np.empty(most, np.float32)
    ends, count = np.zeros(product.size, np.int64), 0  # of each column's latest entry
    for row in range(len(indptr) - 1):
        for i in range(left.indptr[row], left.indptr[row + 1]):
            for j in range(right.indptr[left.columns[i]], right.indptr[left.columns[i] + 1]):
                column = right.columns[j]
                if ends[column] <= indptr[row]:
                    columns[count], values[count], ends[column] = column, 0, count + 1
                    count += 1
                values[ends[column] - 1] += left.values[i] * right.values[j]
        indptr[row + 1] = count
    return Sparse(indptr, columns[:count], values[:count])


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
