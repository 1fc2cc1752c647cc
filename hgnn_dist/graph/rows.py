"""Rows of equal or unequal length, and gathering chosen rows from several arrays.

A gather has two steps. A `Finder` says which array holds each row, as a list of `Piece`s, and
`assemble` copies the pieces into one result. A piece may come from a local partition, from a cache
or from another worker.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import compiled, copy_run, prefetch

CHUNK_VALUES = 1 << 21  # the most values in a chunk: 8 MB of float32
PREFETCH_ROWS = 16  # how far ahead of the copy rows are requested from memory


def chunk_rows(width: int) -> int:
    """Return how many rows of this width to process at a time."""
    return max(1, CHUNK_VALUES // width)


class Ragged(NamedTuple):
    """N rows of unequal length. Row i is `values[indptr[i]:indptr[i + 1]]`.

    Attributes:
        indptr: [N + 1] int64 offsets into `values`.
        values: [V] int64, or in the attribute lists any type.
    """

    indptr: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, lengths: np.ndarray, values: np.ndarray) -> "Ragged":
        """Build from the [N] lengths of the rows and their concatenated values."""
        return cls(np.concatenate([[0], lengths.cumsum(dtype=np.int64)]), values)

    @property
    def nbytes(self) -> int:
        return self.indptr.nbytes + self.values.nbytes

    def row_ids(self) -> np.ndarray:
        """Return the [V] row number of each value."""
        return np.arange(len(self.indptr) - 1).repeat(np.diff(self.indptr))

    def take(self, rows: np.ndarray) -> "Ragged":
        indptr, positions = entry_positions(self.indptr, rows)
        return Ragged(indptr, self.values[positions])


Rows = np.ndarray | Ragged


def entry_positions(indptr: np.ndarray, rows: np.ndarray) -> Ragged:
    """Return `range(indptr[row], indptr[row + 1])` for each row."""
    lengths = indptr[rows + 1] - indptr[rows]
    shifts = indptr[rows + 1] - lengths.cumsum()
    return Ragged.of(lengths, np.arange(lengths.sum()) + shifts.repeat(lengths))


def inverse(permutation: np.ndarray) -> np.ndarray:
    """Return the [N] position of each number in a permutation of 0 to N - 1."""
    positions = np.empty_like(permutation)
    positions[permutation] = np.arange(len(permutation))
    return positions


class Piece(NamedTuple):
    """Part of a gather: row `positions[i]` of the result is row `rows[i]` of `source`."""

    positions: np.ndarray
    source: Rows
    rows: np.ndarray

    @classmethod
    def of(cls, positions: np.ndarray, source: Rows) -> "Piece":
        """Use every row of `source`, in order."""
        return cls(positions, source, np.arange(len(positions)))


# Takes nodes and their positions in the result. Returns the pieces that hold them, at least one.
Finder = Callable[[np.ndarray, np.ndarray], list[Piece]]


def find_in(sources: Sequence[Rows], bounds: np.ndarray) -> Finder:
    """Make a finder for which `sources[s]` has the nodes from `bounds[s]` up to `bounds[s + 1]`."""

    def find(nodes: np.ndarray, positions: np.ndarray) -> list[Piece]:
        if len(sources) == 1 or len(nodes) == 0:
            return [Piece(positions, sources[0], nodes - bounds[0])]
        positions, rows, starts = _counting_sort(_read_only(nodes), positions, bounds)
        return [
            Piece(positions[start:stop], source, rows[start:stop])
            for source, (start, stop) in zip(sources, pairwise(starts.tolist()), strict=True)
            if start < stop
        ]

    return find


def group_by_range(nodes: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Group nodes by the range that they lie in, such as a partition's or a worker's.

    Args:
        nodes: [N] integers.
        bounds: [B + 1] increasing. Range b runs from `bounds[b]` up to `bounds[b + 1]`.

    Returns:
        The [N] stable order that sorts the nodes by range, and the [B] count in each range.
    """
    nodes = _read_only(np.ascontiguousarray(nodes, np.int64))
    order, _, starts = _counting_sort(nodes, np.arange(len(nodes)), bounds)
    return order, np.diff(starts)


@compiled
def _counting_sort(
    nodes: np.ndarray, positions: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Sort by range. Return `positions`, each node's row in its range, and each range's start."""
    owners, starts = np.empty(len(nodes), np.int32), np.zeros(len(bounds) + 1, np.int64)
    for i in range(len(nodes)):
        owner, left = 0, len(bounds) - 1
        while left > 1:  # a binary search with no branch to mispredict
            owner += left // 2 * (bounds[owner + left // 2] <= nodes[i])
            left -= left // 2
        owners[i] = owner
        starts[owner + 2] += 1
    starts = starts.cumsum()
    sorted_positions, rows = np.empty(len(nodes), np.int64), np.empty(len(nodes), np.int64)
    for i in range(len(nodes)):
        slot = starts[owners[i] + 1]
        starts[owners[i] + 1] = slot + 1
        sorted_positions[slot], rows[slot] = positions[i], nodes[i] - bounds[owners[i]]
    return sorted_positions, rows, starts[:-1]


def take(find: Finder, nodes: np.ndarray) -> Rows:
    """Gather the rows of `nodes` into a new array, in the order given."""
    return assemble(len(nodes), find(nodes, np.arange(len(nodes))))


def assemble(count: int, pieces: Sequence[Piece]) -> Rows:
    """Copy the pieces into a result of `count` rows, which is ragged if their sources are."""
    first = pieces[0].source
    if isinstance(first, np.ndarray):
        out = np.empty((count, *first.shape[1:]), first.dtype)
        for positions, source, rows in pieces:
            _copy_rows(_as_words(out), positions, _read_only(_as_words(np.asarray(source))), rows)
        return out
    indptr, starts = np.zeros(count + 1, np.int64), np.empty(count, np.int64)
    for positions, (offsets, _), rows in pieces:
        _locate_ragged(indptr[1:], starts, positions, _read_only(offsets), rows)
    out = np.empty(indptr.cumsum(out=indptr)[-1], first[1].dtype)
    for positions, (_, values), _ in pieces:
        _copy_ragged(indptr, out, positions, starts, _read_only(values))
    return Ragged(indptr, out)


def _as_words(rows: np.ndarray) -> np.ndarray:
    """View rows of any 4- or 8-byte type as int32, so that one compiled loop copies them all."""
    flat = rows.reshape(len(rows), math.prod(rows.shape[1:]))
    return flat if rows.itemsize < 4 else flat.view(np.int32)


def _read_only(array: np.ndarray) -> np.ndarray:
    """Mapped arrays are read-only, and Numba would compile a second time for writable ones."""
    view = array.view()
    view.flags.writeable = False
    return view


@compiled
def _copy_rows(out: np.ndarray, to: np.ndarray, source: np.ndarray, rows: np.ndarray) -> None:
    """Set `out[to] = source[rows]`."""
    width = out.shape[1]
    for i in range(len(rows)):
        upcoming = rows[min(i + PREFETCH_ROWS, len(rows) - 1)] * width
        for k in range(0, min(width, 64), 16):  # the processor prefetches the rest of a long row
            prefetch(source, upcoming + k)
        position, row = to[i], rows[i]
        for k in range(width):
            out[position, k] = source[row, k]


@compiled
def _locate_ragged(
    lengths: np.ndarray, starts: np.ndarray, to: np.ndarray, indptr: np.ndarray, rows: np.ndarray
) -> None:
    """Set `lengths[to]` and `starts[to]` to the length and the offset of each of `rows`."""
    for i in range(len(rows)):
        prefetch(indptr, rows[min(i + 2 * PREFETCH_ROWS, len(rows) - 1)])
        starts[to[i]] = indptr[rows[i]]
        lengths[to[i]] = indptr[rows[i] + 1] - indptr[rows[i]]


@compiled
def _copy_ragged(
    indptr: np.ndarray, out: np.ndarray, to: np.ndarray, starts: np.ndarray, values: np.ndarray
) -> None:
    """Fill the rows `to` of the ragged result from the offsets `starts[to]` of `values`."""
    for i in range(len(to)):
        upcoming, row = to[min(i + PREFETCH_ROWS, len(to) - 1)], to[i]
        last = indptr[upcoming + 1] - indptr[upcoming] - 1
        for offset in (0, min(8, last), min(16, last)):
            prefetch(values, starts[upcoming] + offset)
        copy_run(out, indptr[row], values, starts[row], indptr[row + 1] - indptr[row])
