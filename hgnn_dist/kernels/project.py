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
        for entry in range(indptr[i], indptr[i + 1]):
            column, value = columns[entry], values[entry]
            for k in range(out.shape[1]):
                out[i, k] += value * dense[column, k]
