"""Sparse rows times a dense matrix, as for bag-of-words features and the first layer's weights.

`sparse` is (indptr, columns, values), and `dense` has a row for each of its columns.
"""

import numba
from numpy import ndarray as Array

from hgnn_dist.jit import compiled, threaded
from hgnn_dist.kernels.rows import accumulate, chunk_rows, num_chunks


@threaded
def forward(sparse: tuple[Array, ...], dense: Array, out: Array) -> None:
    for chunk in numba.prange(num_chunks(len(out))):
        _forward(numba.int64(chunk), sparse, dense, out)


@threaded
def backward(sparse: tuple[Array, ...], by_out: Array, by_dense: Array, threads: int) -> None:
    """Add to `by_dense`. Each thread takes a range of its rows, so that none collide."""
    for thread in numba.prange(threads):
        part, rows = numba.int64(thread), len(by_dense)
        _backward(part * rows // threads, (part + 1) * rows // threads, sparse, by_out, by_dense)


@compiled
def _forward(chunk: int, sparse: tuple[Array, ...], dense: Array, out: Array) -> None:
    indptr, columns, values = sparse
    for i in range(*chunk_rows(chunk, len(out))):
        for k in range(out.shape[1]):
            out[i, k] = 0
        for at in range(indptr[i], indptr[i + 1], 2):  # two a pass halve the stores
            other = min(at + 1, indptr[i + 1] - 1)
            second = values[other] * (other > at)
            accumulate(out, i, values[at], dense, columns[at], second, dense, columns[other])


@compiled
def _backward(
    start: int, stop: int, sparse: tuple[Array, ...], by_out: Array, by_dense: Array
) -> None:
    indptr, columns, values = sparse
    for i in range(len(by_out)):
        for at in range(indptr[i], indptr[i + 1]):
            column, value = columns[at], values[at]
            if start <= column < stop:
                for k in range(by_out.shape[1]):
                    by_dense[column, k] += value * by_out[i, k]
