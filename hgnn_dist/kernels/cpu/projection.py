"""Sparse rows times a dense matrix, as for bag-of-words features and the first layer's weights.

`sparse` is (indptr, columns, values) of an [S, F] CSR matrix, and `dense` is [F, D].
"""

import numba
from numpy import ndarray as Array

from hgnn_dist.jit import compiled, prefetch, threaded
from hgnn_dist.kernels.cpu.buffers import Arrays
from hgnn_dist.kernels.cpu.lanes import LANES, load, store, zeros
from hgnn_dist.kernels.cpu.maps import chunk_rows, num_chunks, thread_rows

WIDE = 4 * LANES  # output columns that stay in registers while a row's entries are summed
NARROW = LANES // 2  # up to this D, padding `dense` would cost more than whole vectors save
AHEAD = 16  # entries, by which the rows of a narrow `dense` are requested from memory


@threaded
def forward(sparse: Arrays, dense: Array, out: Array) -> None:
    """Write out = sparse @ dense, [S, D]."""
    for chunk in numba.prange(num_chunks(len(out))):
        _forward(numba.int64(chunk), sparse, dense, out)


@threaded
def backward(sparse: Arrays, grad_out: Array, grad_dense: Array, threads: int) -> None:
    """Add sparse.T @ grad_out to `grad_dense`, [F, D]."""
    for thread in numba.prange(threads):
        _backward(numba.int64(thread), threads, sparse, grad_out, grad_dense)


@compiled
def narrow(sparse: Arrays, dense: Array, product: Array, backward: bool) -> None:
    """Do product += sparse @ dense or, if `backward`, dense += sparse.T @ product, for any D."""
    indptr, columns, values = sparse
    width = product.shape[1]
    for i in range(len(product)):
        for entry in range(indptr[i], indptr[i + 1]):
            prefetch(dense, columns[min(entry + AHEAD, len(columns) - 1)] * width)
            column, value = columns[entry], values[entry]
            if backward:
                for k in range(width):
                    dense[column, k] += value * product[i, k]
            else:
                for k in range(width):
                    product[i, k] += value * dense[column, k]


@compiled
def _forward(chunk: int, sparse: Arrays, dense: Array, out: Array) -> None:
    indptr, columns, values = sparse
    wide = out.shape[1] // WIDE * WIDE
    for i in range(*chunk_rows(chunk, len(out))):
        for k in range(0, wide, WIDE):
            a = b = c = d = zeros(out)
            for entry in range(numba.uint64(indptr[i]), numba.uint64(indptr[i + 1])):
                column, value = columns[entry], values[entry]
                a += value * load(dense, column, k)
                b += value * load(dense, column, k + LANES)
                c += value * load(dense, column, k + 2 * LANES)
                d += value * load(dense, column, k + 3 * LANES)
            store(out, i, k, a)
            store(out, i, k + LANES, b)
            store(out, i, k + 2 * LANES, c)
            store(out, i, k + 3 * LANES, d)
        for k in range(wide, out.shape[1], LANES):
            a = zeros(out)
            for entry in range(numba.uint64(indptr[i]), numba.uint64(indptr[i + 1])):
                a += values[entry] * load(dense, columns[entry], k)
            store(out, i, k, a)


@compiled
def _backward(
    thread: int, threads: int, sparse: Arrays, grad_out: Array, grad_dense: Array
) -> None:
    indptr, columns, values = sparse
    start, stop = thread_rows(thread, threads, len(grad_dense))
    for i in range(len(grad_out)):
        for entry in range(numba.uint64(indptr[i]), numba.uint64(indptr[i + 1])):
            column, value = columns[entry], values[entry]
            if start <= column < stop:
                for k in range(0, grad_out.shape[1], LANES):
                    grad = load(grad_dense, column, k) + value * load(grad_out, i, k)
                    store(grad_dense, column, k, grad)
