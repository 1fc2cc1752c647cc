"""Per-node rows of equal or unequal length, and collecting chosen ones from several arrays."""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import compiled, copy_run, prefetch

CHUNK_VALUES = 1 << 21  # rows x width held at once: 8 MB
AHEAD = 16  # rows, which are fetched from memory while earlier ones are copied


def chunk_rows(width: int) -> int:
    return max(1, CHUNK_VALUES // width)


class Ragged(NamedTuple):
    """Row i is `values[indptr[i]:indptr[i + 1]]`. Values are int64."""

    indptr: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, lengths: np.ndarray, values: np.ndarray) -> "Ragged":
        indptr = np.zeros(len(lengths) + 1, np.int64)
        np.cumsum(lengths, out=indptr[1:])
        return cls(indptr, values)

    def owners(self) -> np.ndarray:
        """The row of each value."""
        return np.arange(len(self.indptr) - 1).repeat(np.diff(self.indptr))


Rows = np.ndarray | Ragged


def size_of(rows: Rows) -> int:
    return rows.nbytes if isinstance(rows, np.ndarray) else sum(array.nbytes for array in rows)


class Piece(NamedTuple):
    """Row `where[i]` of a result is row `rows[i]` of `source`."""

    where: np.ndarray
    source: Rows
    rows: np.ndarray

    @classmethod
    def whole(cls, where: np.ndarray, source: Rows) -> "Piece":
        return cls(where, source, np.arange(len(where)))


# From nodes, and their places in the result, to the pieces that hold them. Never an empty list.
Finder = Callable[[np.ndarray, np.ndarray], list[Piece]]


def find_in(sources: Sequence[Rows], bounds: np.ndarray) -> Finder:
    """Source s has the rows of the nodes from `bounds[s]` up to `bounds[s + 1]`."""

    def find(nodes: np.ndarray, where: np.ndarray) -> list[Piece]:
        if len(sources) == 1 or len(nodes) == 0:
            return [Piece(where, sources[0], nodes - bounds[0])]
        places, rows, starts = _dealt(_frozen(nodes), where, bounds)
        return [
            Piece(places[start:stop], source, rows[start:stop])
            for source, (start, stop) in zip(sources, pairwise(starts.tolist()), strict=True)
            if start < stop
        ]

    return find


def by_owner(nodes: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stable order that groups nodes by their range of `bounds`, and each range's count."""
    nodes = _frozen(np.ascontiguousarray(nodes, np.int64))
    order, _, starts = _dealt(nodes, np.arange(len(nodes)), bounds)
    return order, np.diff(starts)


@compiled
def _dealt(
    nodes: np.ndarray, where: np.ndarray, bounds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By a counting sort: `where`, each node's row within its range, and where the ranges start."""
    owners, starts = np.empty(len(nodes), np.int32), np.zeros(len(bounds) + 1, np.int64)
    for at in range(len(nodes)):
        owner, left = 0, len(bounds) - 1
        while left > 1:  # a binary search with no branch to mispredict
            owner += left // 2 * (bounds[owner + left // 2] <= nodes[at])
            left -= left // 2
        owners[at] = owner
        starts[owner + 2] += 1
    for owner in range(len(bounds) - 1):
        starts[owner + 2] += starts[owner + 1]
    places, rows = np.empty(len(nodes), np.int64), np.empty(len(nodes), np.int64)
    for at in range(len(nodes)):
        slot = starts[owners[at] + 1]
        starts[owners[at] + 1] = slot + 1
        places[slot], rows[slot] = where[at], nodes[at] - bounds[owners[at]]
    return places, rows, starts[:-1]


def take(find: Finder, nodes: np.ndarray) -> Rows:
    return assemble(len(nodes), find(nodes, np.arange(len(nodes))))


def assemble(count: int, pieces: Sequence[Piece]) -> Rows:
    first = pieces[0].source
    if isinstance(first, np.ndarray):
        out = np.empty((count, *first.shape[1:]), first.dtype)
        for where, source, rows in pieces:
            _copy_rows(_words(out), where, _frozen(_words(np.asarray(source))), rows)
        return out
    indptr, starts = np.zeros(count + 1, np.int64), np.empty(count, np.int64)
    for where, (offsets, _), rows in pieces:
        _measure(indptr[1:], starts, where, _frozen(offsets), rows)
    out = np.empty(indptr.cumsum(out=indptr)[-1], np.int64)
    for where, (_, values), _ in pieces:
        _copy_runs(indptr, out, where, starts, _frozen(values))
    return Ragged(indptr, out)


def _words(rows: np.ndarray) -> np.ndarray:
    """Any rows as four-byte words, so that one compiled loop copies them all."""
    return rows.reshape(len(rows), math.prod(rows.shape[1:])).view(np.int32)


def _frozen(array: np.ndarray) -> np.ndarray:
    """Numba would compile a second time for arrays that are not read-only, as mapped ones are."""
    view = array.view()
    view.flags.writeable = False
    return view


@compiled
def _copy_rows(out: np.ndarray, where: np.ndarray, source: np.ndarray, rows: np.ndarray) -> None:
    width = out.shape[1]
    for at in range(len(rows)):
        coming = rows[min(at + AHEAD, len(rows) - 1)] * width
        for k in range(0, min(width, 64), 16):  # the processor follows longer rows by itself
            prefetch(source, coming + k)
        to, row = where[at], rows[at]
        for k in range(width):
            out[to, k] = source[row, k]


@compiled
def _measure(
    lengths: np.ndarray, starts: np.ndarray, where: np.ndarray, indptr: np.ndarray, rows: np.ndarray
) -> None:
    for at in range(len(rows)):
        prefetch(indptr, rows[min(at + 2 * AHEAD, len(rows) - 1)])
        starts[where[at]] = indptr[rows[at]]
        lengths[where[at]] = indptr[rows[at] + 1] - indptr[rows[at]]


@compiled
def _copy_runs(
    indptr: np.ndarray, out: np.ndarray, where: np.ndarray, starts: np.ndarray, values: np.ndarray
) -> None:
    for at in range(len(where)):
        coming, row = where[min(at + AHEAD, len(where) - 1)], where[at]
        last = indptr[coming + 1] - indptr[coming] - 1
        for offset in (0, min(8, last), min(16, last)):
            prefetch(values, starts[coming] + offset)
        copy_run(out, indptr[row], values, starts[row], indptr[row + 1] - indptr[row])
