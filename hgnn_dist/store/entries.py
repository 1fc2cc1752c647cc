"""Packing sparse rows of features. It needs no torch, so that a partitioner's tasks do not."""

import numpy as np

from hgnn_dist.store.fields import ENTRY


def packed_entries(rows: np.ndarray) -> np.ndarray:
    indices = rows.nonzero()
    return packed(indices[1], rows[indices])


def packed(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    entries = np.empty(len(columns), ENTRY)
    entries["column"], entries["value"] = columns, values
    return entries.view(np.int64)
