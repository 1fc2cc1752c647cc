"""Whether a file of a store without checksums holds values that the store could have.

That rules out any index that would lead outside an array, and nearly all random bytes.
"""

from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.store import fields
from hgnn_dist.store.fields import ENTRY, Field, data_file, indptr_file
from hgnn_dist.store.manifest import Manifest

CHUNK = 1 << 20  # values


def is_sound(manifest: Manifest, file: Path) -> bool:
    try:
        return _is_sound(manifest, file)
    except (PermissionError, MemoryError):
        raise
    except Exception:  # a damaged header makes NumPy and Arrow raise many types
        return False


def _is_sound(manifest: Manifest, file: Path) -> bool:
    part = file.parent.name.partition("-")[2]
    own = range(*manifest.bounds[int(part) : int(part) + 2]) if part else range(0)
    if file.suffix == ".parquet":
        (table := pq.read_table(file)).validate(full=True)
        rows = table["source_row"].to_numpy() if "source_row" in table.column_names else np.empty(0)
        return len(table) == len(own) and _within(rows, 0, manifest.num_nodes - 1)
    array = np.load(file, "r")
    if (field := fields.DECLARED.get(file.stem.removesuffix("_indptr"))) is None:
        return True
    if file.name == indptr_file(field):
        ends = [0, len(np.load(file.with_name(data_file(field)), "r"))]
        fits = array.dtype == np.int64 and array.shape == (len(own) + 1,)
        return fits and array[[0, -1]].tolist() == ends and _rises(array)
    is_ragged = file.with_name(indptr_file(field)).exists()
    if field.per == "node" and not is_ragged and len(array) != len(own):
        return False
    if field == fields.FEATURES:
        return _are_features(manifest, file, array, is_ragged)
    if field in fields.NEIGHBOURS.values() and not _are_sorted_lists(manifest, file, array):
        return False
    return array.dtype == field.dtype and _are_values(manifest, field, array, own)


def _are_values(manifest: Manifest, field: Field, array: np.ndarray, own: range) -> bool:
    last = manifest.num_nodes - 1
    if field == fields.LABELS:
        return _within(array, 0 if manifest.several_labels else MISSING, len(manifest.classes) - 1)
    if field in fields.POSITIONS.values():
        return _within(array, 0, manifest.sizes[field.removesuffix("_places")] - 1)
    if field in (fields.MEMBER_BOUNDS, fields.TRAIN_MEMBER_BOUNDS, fields.TYPE_BOUNDS):
        return _within(array, 0, last + 1) and _rises(array)
    if field.per == "item" and array.ndim == 2:
        if field == fields.ARCS and not _within(
            array[:, 2], MISSING, len(manifest.edge_classes) - 1
        ):
            return False
        return _within(array[:, 0], own.start, own.stop - 1) and _within(array[:, 1:2], 0, last)
    if field.dtype is np.int64 or field in fields.DEGREES.values():  # nodes, or counts of them
        return _within(array, 0, last)
    return field != fields.FEATURE_RMS or _within(array, 0, float(np.finfo(np.float32).max))


def _are_features(manifest: Manifest, file: Path, array: np.ndarray, is_sparse: bool) -> bool:
    """No value is larger than the root of the sum of its column's squares."""
    rms = np.load(file.parents[1] / "common" / data_file(fields.FEATURE_RMS))
    largest = 1.001 * float(rms.max()) * manifest.num_nodes**0.5
    if manifest.by_graph:  # the sums then leave some graphs out
        largest = float(np.finfo(np.float32).max)
    if is_sparse:
        entries = array.view(ENTRY)
        if not _within(entries["column"], 0, manifest.num_features - 1):
            return False
        array = entries["value"]
    elif array.dtype != np.float32 or array.shape[1:] != (manifest.num_features,):
        return False
    return _within(array, -largest, largest)


def _are_sorted_lists(manifest: Manifest, file: Path, array: np.ndarray) -> bool:
    """Neighbours rise within each list. Damaged offsets are their own file's fault."""
    offsets = file.with_name(indptr_file(fields.DECLARED[file.stem]))
    if not is_sound(manifest, offsets):
        return True
    indptr = np.load(offsets, "r")
    for start in range(0, len(array), CHUNK):
        falls = start + 1 + np.flatnonzero(np.diff(array[start : start + CHUNK + 1]) <= 0)
        if (indptr.take(np.searchsorted(indptr, falls), mode="clip") != falls).any():
            return False
    return True


def _within(array: np.ndarray, low: float, high: float) -> bool:
    """A NaN is not."""
    return not array.size or (low <= array.min().item() and array.max().item() <= high)


def _rises(array: np.ndarray) -> bool:
    chunks = (array[start : start + CHUNK + 1] for start in range(0, len(array), CHUNK))
    return all((chunk[1:] >= chunk[:-1]).all() for chunk in chunks)
