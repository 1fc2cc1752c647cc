"""Between torch and the compiled loops: arrays, threads, and the checks that the loops omit."""

import threading

import numba
import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor

from hgnn_dist.jit import compiled
from hgnn_dist.kernels.cpu.lanes import LANES

_FLOATS = {4: torch.float32, 8: torch.float64}
_told = threading.local()  # Numba's thread count is per thread too, and is slow to ask for


def arrays(*tensors: Tensor) -> tuple[Array, ...]:
    return tuple([np.ascontiguousarray(tensor.numpy(force=True)) for tensor in tensors])


def padded(rows: Tensor) -> Array:
    """As a matrix of whole lanes. Zeros stay zeros under every map."""
    array = rows.numpy(force=True)
    if array.ndim == 1:
        array = array[None]
    if extra := -array.shape[1] % LANES:
        array = np.concatenate([array, np.zeros((len(array), extra), array.dtype)], axis=1)
    return np.ascontiguousarray(array)


def trimmed(array: Array, width: int) -> Tensor:
    return torch.from_numpy(np.ascontiguousarray(array[..., :width]))


def aligned(like: Array, rows: int) -> Array:
    """Room for rows of that width and type. It starts at a cache line, as NumPy's need not."""
    return torch.empty(rows, like.shape[1], dtype=_FLOATS[like.itemsize]).numpy()


def threads() -> int:
    """Give Numba torch's thread count, as far as it has threads."""
    count = torch.get_num_threads()
    usable = min(count, numba.config.NUMBA_NUM_THREADS)
    if getattr(_told, "count", None) != usable:
        numba.set_num_threads(usable)
        _told.count = usable
        # Starting Numba's pool resets the OpenMP thread count, which torch shares.
        if torch.get_num_threads() != count:
            torch.set_num_threads(count)
    return int(usable)


@compiled
def check(indptr: Array, indices: Array, size: int) -> None:
    """Compiled loops do not check bounds, so lists that do not fit are stopped here."""
    fault = indptr[0] != 0 or indptr[-1] != len(indices)
    for i in range(len(indptr) - 1):
        fault |= indptr[i + 1] < indptr[i]
    if fault:
        raise ValueError("the block's indptr does not describe its indices")
    for at in range(len(indices)):
        fault |= (indices[at] < 0) | (indices[at] >= size)
    if fault:
        raise ValueError("the block refers to rows outside those given")


def check_block(indptr: Array, indices: Array, sources: int) -> None:
    if not 0 < len(indptr) <= sources + 1:
        raise ValueError(f"the block's destinations are not among the {sources} rows given")
    check(indptr, indices, sources)


@compiled
def owners_of(indptr: Array) -> Array:
    """The list that each entry is in."""
    owners = np.zeros(indptr[-1] + 1, np.int64)
    for i in range(1, len(indptr) - 1):
        owners[indptr[i]] += 1
    for edge in range(1, indptr[-1]):
        owners[edge] += owners[edge - 1]
    return owners[:-1]
