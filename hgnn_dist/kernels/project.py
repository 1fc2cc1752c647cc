"""A sparse matrix times a dense one, as for bag-of-words features and the first layer's weights."""

import numba
import numpy as np

from hgnn_dist.jit import compiled, threaded
from hgnn_dist.kernels.rows import chunk_rows, num_chunks


@threaded
def multiply(sparse: tuple[np.ndarray, ...], dense: np.ndarray, out: np.ndarray) -> None:
    """`sparse` is (indptr, columns, values)."""
    for chunk in numba.prange(num_chunks(len(out))):
        _multiply(numba.int64(chunk), sparse, dense, out)


@compiled
def _multiply(
    chunk: int, sparse: tuple[np.ndarray, ...], dense: np.ndarray, out: np.ndarray
) -> None:
    indptr, columns, values = sparse
    for i in range(*chunk_rows(chunk, len(out))):
        for k in range(out.shape[1]):
            out[i, k] = 0
        # Four entries a pass, since loading and storing the output row is most of the cost.
        tail = indptr[i + 1] - (indptr[i + 1] - indptr[i]) % 4
        for at in range(indptr[i], tail, 4):
            p, q, r, s = columns[at], columns[at + 1], columns[at + 2], columns[at + 3]
            a, b, c, d = values[at], values[at + 1], values[at + 2], values[at + 3]
            for k in range(out.shape[1]):
                out[i, k] += a * dense[p, k] + b * dense[q, k] + c * dense[r, k] + d * dense[s, k]
        for at in range(tail, indptr[i + 1]):
            p, a = columns[at], values[at]
            for k in range(out.shape[1]):
                out[i, k] += a * dense[p, k]
