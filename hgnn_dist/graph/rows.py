"""Per-node rows of equal or unequal length, and collecting chosen ones from several arrays."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import compiled

CHUNK_VALUES = 1 << 21  # rows x width held at once: 8 MB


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
        order, counts = by_owner(nodes, bounds)
        return [
            Piece(where[chosen], sources[at], nodes[chosen] - bounds[at])
            for at, chosen in enumerate(np.split(order, counts.cumsum()[:-1]))
            if len(chosen)
        ]

    return find


def by_owner(nodes: np.ndarray, bounds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The stable order that groups nodes by their range of `bounds`, and each range's count."""
    owners = np.searchsorted(bounds[1:], nodes, "right")
    small = owners.astype(np.min_scalar_type(len(bounds)))  # which NumPy sorts by radix
    return np.argsort(small, kind="stable"), np.bincount(owners, minlength=len(bounds) - 1)


def take(find: Finder, nodes: np.ndarray) -> Rows:
    return assemble(len(nodes), find(nodes, np.arange(len(nodes))))


def assemble(count: int, pieces: Sequence[Piece]) -> Rows:
    first = pieces[0].source
    if isinstance(first, np.ndarray):
        out = np.empty((count, *first.shape[1:]), first.dtype)
        for where, source, rows in pieces:
            _copy_rows(_words(out), where, _frozen(_words(np.asarray(source))), rows)
        return out
    lengths, starts = np.empty((2, count), np.int64)
    for where, (indptr, _), rows in pieces:
        starts[where] = start = indptr[rows]
        lengths[where] = indptr[rows + 1] - start
    ragged = Ragged.of(lengths, np.empty(lengths.sum(), np.int64))
    for where, (_, values), _ in pieces:
        _copy_runs(ragged.indptr, ragged.values, where, starts, _frozen(values))
    return ragged


def _words(rows: np.ndarray) -> np.ndarray:
    """Any rows as four-byte words, so that one compiled loop copies them all."""
    return rows.reshape(len(rows), int(np.prod(rows.shape[1:]))).view(np.int32)


def _frozen(array: np.ndarray) -> np.ndarray:
    """Numba would compile a second time for arrays that are not read-only, as mapped ones are."""
    view = array.view()
    view.flags.writeable = False
    return view


@compiled
def _copy_rows(out: np.ndarray, where: np.ndarray, source: np.ndarray, rows: np.ndarray) -> None:
    for at in range(len(rows)):
        to, row = where[at], rows[at]
        for k in range(out.shape[1]):
            out[to, k] = source[row, k]


@compiled
def _copy_runs(
    indptr: np.ndarray, out: np.ndarray, where: np.ndarray, starts: np.ndarray, values: np.ndarray
) -> None:
    # The first values' cache misses overlap here; the loops below would wait for each in turn.
    for row in where:
        if indptr[row] < indptr[row + 1]:
            out[indptr[row]] = values[starts[row]]
            out[indptr[row + 1] - 1] = values[starts[row] + indptr[row + 1] - indptr[row] - 1]
    for row in where:
        shift = starts[row] - indptr[row]
        for at in range(indptr[row] + 1, indptr[row + 1] - 1):
            out[at] = values[at + shift]
