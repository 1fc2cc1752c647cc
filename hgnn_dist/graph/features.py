"""Node features in a store: dense rows, or compressed ones if they are mostly zeros."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from hgnn_dist.block import Features, SparseRows
from hgnn_dist.graph.dgl_backend import as_tensor
from hgnn_dist.graph.row_table import chunk_rows, write_rows
from hgnn_dist.jit import compiled

SPARSE_BELOW = 0.125  # the share of entries that are not zero
SPARSE_ARRAYS = ("feature_indptr", "feature_columns", "feature_values")
RANDOM_FEATURES = 64


def random_features(num_nodes: int) -> np.ndarray:
    """Nearly orthogonal vectors, whose mixtures show which neighbours two nodes share."""
    normal = np.random.default_rng(0).standard_normal((num_nodes, RANDOM_FEATURES), np.float32)
    normal /= RANDOM_FEATURES**0.5
    return normal


def write_features(features: np.ndarray, order: np.ndarray, folder: Path) -> None:
    """Write the rows in `order`, a chunk at a time, and each column's root mean square."""
    starts = range(0, len(order), step := chunk_rows(features.shape[1]))
    chunks = (features[order[start : start + step]] for start in starts)
    if np.count_nonzero(features) < SPARSE_BELOW * features.size:
        parts = [(np.count_nonzero(c, axis=1), c.nonzero()[1], c[c != 0]) for c in chunks]
        counts, columns, values = map(np.concatenate, zip(*parts, strict=True))
        arrays = np.r_[0, counts.cumsum()], columns.astype(np.int32), values
        for name, array in zip(SPARSE_ARRAYS, arrays, strict=True):
            np.save(folder / name, array)
    else:
        write_rows(folder / "features.npy", chunks, *features.shape)
    # Summed in the source's order, so that rounding cannot depend on the partitioning.
    squares = sum(np.square(features[at : at + step], dtype=np.float64).sum(0) for at in starts)
    np.save(folder / "feature_rms", np.sqrt(squares / len(order)))


def gatherer(array: Callable[[str], np.ndarray], sparse: bool) -> Callable[[np.ndarray], Features]:
    """The function from nodes to their rows, given one that maps a stored array."""
    if sparse:
        arrays = tuple(map(array, SPARSE_ARRAYS))
        return lambda nodes: SparseRows(*map(torch.from_numpy, _gather(arrays, nodes)))
    dense = as_tensor(array("features"))
    return lambda nodes: dense.index_select(0, as_tensor(nodes))


@compiled
def _gather(stored: tuple[np.ndarray, ...], nodes: np.ndarray) -> tuple[np.ndarray, ...]:
    all_indptr, all_columns, all_values = stored
    indptr = np.zeros(len(nodes) + 1, np.int64)
    for row, node in enumerate(nodes):
        indptr[row + 1] = indptr[row] + all_indptr[node + 1] - all_indptr[node]
    columns, values = np.empty(indptr[-1], np.int64), np.empty(indptr[-1], np.float32)
    origin = columns  # each entry's shift is read just before its column takes its place
    for row, node in enumerate(nodes):
        origin[indptr[row] : indptr[row + 1]] = all_indptr[node] - indptr[row]
    # One flat loop, whose cache misses overlap; a loop per row would wait for each in turn.
    for entry in range(len(origin)):
        at = origin[entry] + entry
        columns[entry], values[entry] = all_columns[at], all_values[at]
    return indptr, columns, values
