"""Lists and matrices of numbers, whose items are treated like columns unless they are mostly 0."""

from typing import Any

import numpy as np

from hgnn_dist.datasets.readers.computed import Computed
from hgnn_dist.encoding.layout import Entry
from hgnn_dist.encoding.numeric import OFFSET, NumberMap, Scale, profile, profiles
from hgnn_dist.encoding.outliers import Tidy, find_far, median
from hgnn_dist.encoding.sample import Sample
from hgnn_dist.graph.spool import SPARSE_BELOW, SparseMatrix, Spool

TAIL = 10  # twice that of a single column, since a list has usually been prepared already
SHORTEST_ROW, LARGEST_ENTRY = 0.1, 10  # typical sizes, beyond which sparse entries are rescaled
ALIKE = (0.01, 10)  # the typical size of a full column that is treated like the sparse ones


def fit_list(sample: Sample, scale: Scale) -> dict[str, Any]:
    """Return the fields of the entry for lists of W numbers, which docs/features.md lists."""
    rows, length = sample.rows, len(sample.low)
    filled = np.count_nonzero(rows) if isinstance(rows, np.ndarray) else rows.nnz
    fields: dict[str, Any] = {"length": length}
    if filled >= SPARSE_BELOW * rows.shape[0] * length:
        items = _fit_items(sample.columns(), scale)
    else:
        apart = _unlike_the_rest(sample) if scale else []
        items = _fit_items(sample.columns(apart), True)
        fields |= {"apart": apart, "entries": _fit_entries(pooled(sample, apart), scale)}
    return fields | {"width": length + sum(it["width"] - 1 for it in items), "items": items}


def _fit_items(sample: Sample, scale: Scale) -> list[Entry]:
    """Scale all items if most are wild. Otherwise bring the wild ones to the size of the others."""
    items = profiles(sample, [scale] * len(sample.low), TAIL)
    tame = [it.deviation for it in items if it.deviation and not it.wild]
    if scale is True or (scale and sum(it.wild for it in items) > len(tame)):
        return [it.scaled() for it in items]
    size = min(median(np.array(tame)), 1)
    return [it.scaled(size) if scale and it.wild else it.entry for it in items]


def _entries_of(sample: Sample) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the row, the column and the float64 value of each entry that is not 0."""
    if isinstance(sample.rows, np.ndarray):
        at = sample.rows.nonzero()
        return at[0], at[1], sample.rows[at].astype(np.float64)
    entries = sample.rows.tocoo()
    return entries.row, entries.col, entries.data.astype(np.float64)


def pooled(sample: Sample, apart: list[int]) -> tuple[np.ndarray, np.ndarray, Tidy]:
    """Return the rows, columns and values of the entries outside the columns `apart`."""
    rows, columns, values = _entries_of(sample)
    kept = ~np.isin(columns, apart)
    low, high = np.delete(sample.low, apart), np.delete(sample.high, apart)
    tidy = Tidy(values[kept], float(low.min(initial=0)), float(high.max(initial=0)), [])
    return rows[kept], columns[kept], tidy


def _unlike_the_rest(sample: Sample) -> list[int]:
    """Find the columns that are mostly filled and have another size, as a year beside words."""
    _, columns, values = _entries_of(sample)
    full = 2 * np.bincount(columns, minlength=len(sample.low)) > sample.rows.shape[0]
    usual, found = median(np.abs(values[~full[columns]])) or 1, []
    candidates = np.flatnonzero(full)
    for column, it in zip(candidates, sample.columns(candidates).values(), strict=True):
        size = median(np.abs(it[it != 0]))
        offset = 0 < OFFSET * it.std() < size
        if offset or not ALIKE[0] < size / usual < ALIKE[1]:
            found.append(int(column))
    return found


def _fit_entries(entries: tuple[np.ndarray, np.ndarray, Tidy], scale: Scale) -> Entry:
    """Fit one map to all the entries of sparse rows. It leaves 0 at 0."""
    rows, columns, tidy = entries
    values = tidy.values
    found = profile(find_far(values, tidy.low, tidy.high, columns) if scale else tidy, TAIL)
    entry = {key: it for key, it in found.entry.items() if key not in ("width", "fill")}
    entry["limits"] = [min(entry["limits"][0], 0), max(entry["limits"][1], 0)]
    if scale and (typical := median(np.abs(found.tidy.values))):
        squares = np.bincount(rows, _map_entries(entry, values) ** 2)
        short = median(squares[squares > 0]) < SHORTEST_ROW**2
        if scale is True or short or typical > LARGEST_ENTRY or found.heavy:
            entry |= {"unit": typical, "squash": found.heavy}
    return entry


def _map_entries(entry: Entry, values: np.ndarray) -> np.ndarray:
    if "missing" in entry:
        values = np.where(np.isin(values, entry["missing"]), 0, values)
    values = values.clip(*np.array(entry["limits"])) / entry.get("unit", 1)
    return np.arcsinh(values) if entry.get("squash") else values


def apply_list(entry: Entry, lists: np.ndarray | Spool) -> Spool:
    """Return the [N, width] features of [N, length] lists. Sparse ones stay sparse."""
    items, shape = NumberMap(entry["items"]), (len(lists), entry["width"])
    if "entries" not in entry:
        return Computed(shape, lambda rows: items(lists[rows]))
    apart = entry["apart"]
    places = np.r_[apart, entry["length"] : entry["width"]].astype(np.int64)
    if isinstance(lists, SparseMatrix):
        from scipy.sparse import csr_array  # a slow import, which dense features do not need

        given = lists.csr
        values = _map_entries(entry["entries"], given.data).astype(np.float32)
        values[np.isin(given.indices, apart)] = 0
        features = csr_array((values, given.indices, given.indptr), shape, copy=True)
        if apart:
            dense = csr_array(items(given[:, apart].toarray()))
            features += csr_array((dense.data, places[dense.indices], dense.indptr), shape)
        return SparseMatrix(features)

    def rows(which: slice) -> np.ndarray:
        given = lists[which]
        features = np.zeros((len(given), shape[1]), np.float32)
        features[:, : entry["length"]] = _map_entries(entry["entries"], given)
        features[:, places] = items(given[:, apart])
        return features

    return Computed(shape, rows)
