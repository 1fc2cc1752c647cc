"""Node features in a store: dense rows, or sparse ones if they are mostly zeros."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from hgnn_dist.graph.block import Features, SparseRows
from hgnn_dist.graph.npy_file import NpyFile
from hgnn_dist.graph.rows import Ragged, Rows, chunk_rows, group_by_range
from hgnn_dist.graph.spool import SPARSE_BELOW, SparseMatrix, Spool
from hgnn_dist.store.entries import packed, packed_entries
from hgnn_dist.store.fields import ENTRY, FEATURES, data_file, indptr_file


def write_features(
    features: np.ndarray | Spool, part: np.ndarray, rms_mask: np.ndarray, folders: Sequence[Path]
) -> np.ndarray:
    """Write each row of features to its partition's folder, a chunk at a time.

    Args:
        features: [N, F] float32, in the source's order.
        part: [N] partition of each node.
        rms_mask: [N] mask of the rows that count towards the result.
        folders: The folder of each partition.

    Returns:
        [F] float64 root mean square of each column.
    """
    if isinstance(features, SparseMatrix):
        return _write_sparse(features.csr, part, rms_mask, folders)

    def by_partition(rows: np.ndarray, part: np.ndarray) -> list[np.ndarray]:
        order, counts = group_by_range(part, np.arange(len(folders) + 1))
        return np.split(rows[order], counts.cumsum()[:-1])

    count, width = features.shape
    chunks = [slice(i, i + chunk_rows(width)) for i in range(0, count, chunk_rows(width))]
    squares, non_zeros = np.zeros(width), np.empty(count, np.int32)
    for chunk in chunks:
        rows = features[chunk]
        squares += np.square(rows[rms_mask[chunk]], dtype=np.float64).sum(0)
        non_zeros[chunk] = np.count_nonzero(rows, axis=1)
    sparse = non_zeros.sum() < SPARSE_BELOW * count * width

    layout = (np.int64,) if sparse else (FEATURES.dtype, width)
    files = [NpyFile(folder / data_file(FEATURES), *layout) for folder in folders]
    for chunk in chunks:
        for file, rows in zip(files, by_partition(features[chunk], part[chunk]), strict=True):
            file.append(packed_entries(rows) if sparse else rows)
    if sparse:
        for folder, lengths in zip(folders, by_partition(non_zeros, part), strict=True):
            np.save(folder / indptr_file(FEATURES), np.r_[0, lengths.cumsum()])
    return np.sqrt(squares / rms_mask.sum())


def _write_sparse(
    csr: Any, part: np.ndarray, rms_mask: np.ndarray, folders: Sequence[Path]
) -> np.ndarray:
    for index, folder in enumerate(folders):
        rows = csr[part == index]
        np.save(folder / data_file(FEATURES), packed(rows.indices, rows.data))
        np.save(folder / indptr_file(FEATURES), rows.indptr.astype(np.int64))
    rows = csr[rms_mask]
    squares = np.bincount(rows.indices, np.square(rows.data, dtype=np.float64), csr.shape[1])
    return np.sqrt(squares / rms_mask.sum())


def as_features(rows: Rows) -> Features:
    """Convert stored feature rows, dense or sparse, to the tensors that a model takes."""
    if isinstance(rows, Ragged):
        entries = rows.values.view(ENTRY)
        arrays = rows.indptr, entries["column"].astype(np.int64), entries["value"].copy()
        return SparseRows(*map(torch.from_numpy, arrays))
    return torch.from_numpy(rows)
