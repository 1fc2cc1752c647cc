"""Sparse rows times a dense matrix, as for bag-of-words features and the first layer's weights.

`sparse` is (indptr, columns, values), and `dense` has a row for each of its columns.
"""

import numba
from numpy import ndarray as Array

from hgnn_dist.jit import compiled, threaded
from hgnn_dist.kernels.cpu.lanes import LANES, load, store, zeros
from hgnn_dist.kernels.cpu.maps import chunk_rows, num_chunks, share

WIDE = 4 * LANES  # as many numbers as stay in registers while a row's entries are visited


@threaded
def forward(sparse: tuple[Array, ...], dense: Array, out: Array) -> None:
    for chunk in numba.prange(num_chunks(len(out))):
        _forward(numba.int64(chunk), sparse, dense, out)


@threaded
def backward(sparse: tuple[Array, ...], by_out: Array, by_dense: Array, threads: int) -> None:
    """Add to `by_dense`."""
    for thread in numba.prange(threads):
        _backward(numba.int64(thread), threads, sparse, by_out, by_dense)


@compiled
def _forward(chunk: int, sparse: tuple[Array, ...], dense: Array, out: Array) -> None:
    indptr, columns, values = sparse
    wide = out.shape[1] // WIDE * WIDE
    for i in range(*chunk_rows(chunk, len(out))):
        for k in range(0, wide, WIDE):
            a = b = c = d = zeros(out)
            for at in range(numba.uint64(indptr[i]), numba.uint64(indptr[i + 1])):
                column, value = columns[at], values[at]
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
            for at in range(numba.uint64(indptr[i]), numba.uint64(indptr[i + 1])):
                a += values[at] * load(dense, columns[at], k)
            store(out, i, k, a)


@compiled
def _backward(
    thread: int, threads: int, sparse: tuple[Array, ...], by_out: Array, by_dense: Array
) -> None:
    indptr, columns, values = sparse
    start, stop = share(thread, threads, len(by_dense))
    for i in range(len(by_out)):
        for at in range(numba.uint64(indptr[i]), numba.uint64(indptr[i + 1])):
            column, value = columns[at], values[at]
            if start <= column < stop:
                for k in range(0, by_out.shape[1], LANES):
                    store(
                        by_dense, column, k, load(by_dense, column, k) + value * load(by_out, i, k)
                    )
