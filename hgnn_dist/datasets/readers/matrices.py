"""Read feature matrices from NumPy and SciPy files, which have a row for each node and no ids."""

import zipfile
from collections.abc import Callable
from functools import partial
from math import prod
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from hgnn_dist.datasets.readers.features import LARGEST, finite_features
from hgnn_dist.datasets.readers.files import reading
from hgnn_dist.datasets.readers.table import first_true
from hgnn_dist.errors import InputError
from hgnn_dist.graph.spool import SPARSE_BELOW, SparseMatrix, Spool, check_room, rows_per_chunk
from hgnn_dist.io.paths import cache_folder

MAX_COLUMNS = 1 << 25  # stores and models keep a few numbers for each, even if it is empty


def read_matrix(path: Path) -> np.ndarray | Spool:
    """Read [N, F] float32 from a .npy file, or a .npz file with one dense or sparse matrix."""
    with reading(path, "a matrix of numbers saved by NumPy or SciPy"):
        if path.suffix.lower() == ".npy":
            return _read_dense(path, path)
        with zipfile.ZipFile(path) as archive:
            names = archive.namelist()
            if "format.npy" in names:
                return _read_sparse(path)
            if len(names) != 1:
                raise InputError(f"{path}: holds {len(names)} arrays. Save the features alone.")
            with TemporaryDirectory(dir=cache_folder("scratch")) as folder:
                return _read_dense(Path(archive.extract(names[0], folder)), path)


def load_chunked(
    origin: Path | str, shape: tuple[int, ...], rows: Callable[[slice], Any]
) -> np.ndarray | Spool:
    """Check a feature matrix and convert it to float32, one chunk of rows at a time.

    Args:
        origin: The file or object, for messages.
        shape: (N, F).
        rows: Returns a slice of the rows as a dense array.

    Returns:
        The [N, F] matrix: in memory if it is one chunk, and otherwise on disk as a `Spool`.
    """
    if len(shape) != 2 or not all(shape):
        raise InputError(f"{origin}: features must be a row for each node, not of shape {shape}.")
    check_room(origin, *shape)
    step = rows_per_chunk(shape[1])

    def chunk(start: int) -> np.ndarray:
        values = np.asarray(rows(slice(start, start + step)))
        return finite_features(values, lambda row: f"{origin}, row {start + row + 1}")

    return chunk(0) if shape[0] <= step else Spool(map(chunk, range(0, shape[0], step)))


def _read_dense(file: Path, origin: Path) -> np.ndarray | Spool:
    # The file is mapped again for each chunk, or the pages already read would stay in memory.
    mapped = partial(np.lib.format.open_memmap, file, mode="r")  # never unpickles
    return load_chunked(origin, mapped().shape, lambda rows: mapped()[rows])


def load_sparse(origin: Path | str, matrix: Any) -> np.ndarray | Spool:
    """Check a SciPy matrix of features, and keep it sparse if it is mostly zeros."""
    from scipy.sparse import csr_array  # a slow import that most formats do not need

    if hasattr(matrix, "check_format"):  # SciPy's conversions do not check the indices
        matrix.check_format(full_check=True)
    shape = matrix.shape
    if shape[-1] > MAX_COLUMNS:
        raise InputError(
            f"{origin}: has {shape[-1]:,} columns, and the limit is {MAX_COLUMNS:,}. Drop the "
            "empty ones, or hash them into fewer."
        )
    check_room(origin, shape[0], 1)
    given = csr_array(matrix, copy=True) if len(shape) == 2 else matrix
    if len(shape) != 2 or given.dtype.kind not in "biuf" or given.nnz >= SPARSE_BELOW * prod(shape):
        return load_chunked(origin, shape, lambda rows: given[rows].toarray())
    given.sum_duplicates()
    if (bad := first_true(~(np.abs(given.data, dtype=np.float64) <= LARGEST))) is not None:
        row = int(np.searchsorted(given.indptr, bad, "right"))
        finite_features(given[row - 1 : row].toarray(), lambda _: f"{origin}, row {row}")
    return SparseMatrix(given.astype(np.float32, copy=False))


def _read_sparse(path: Path) -> np.ndarray | Spool:
    from scipy.sparse import load_npz

    return load_sparse(path, load_npz(path))  # never unpickles
