"""Arrays too long for one process, which lie in a file for each task that made a piece of them.

Most have a row for each node. `mapped` makes one from others, a range of nodes in each task.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hgnn_dist.partitioning.buckets.scratch import Files, Scratch, whole_file

WINDOW_BYTES = 4  # times `Scratch.size`: how much of a column a look-up holds at a time
ROWS_SHARE = 4  # a task on a range of nodes takes `Scratch.size` divided by this


@dataclass(frozen=True)
class Column:
    """A read-only array on disk. Index it with a slice or with an array of rows.

    Attributes:
        files: Of its pieces.
        bounds: Piece i has the rows from `bounds[i]` up to `bounds[i + 1]`.
        empty: An array of no rows, with its type and width.
        window: How many rows are held at a time to look some up.
    """

    files: Files
    bounds: np.ndarray
    empty: np.ndarray
    window: int

    def __len__(self) -> int:
        return int(self.bounds[-1])

    def __getitem__(self, rows: slice | np.ndarray) -> np.ndarray:
        if isinstance(rows, slice):
            return self._read(*rows.indices(len(self))[:2])
        if not rows.size:
            return np.empty((*rows.shape, *self.empty.shape[1:]), self.empty.dtype)
        low, high = int(rows.min()), int(rows.max()) + 1
        if high - low <= self.window:
            return self._read(low, high).take(rows - low, axis=0)
        # Sorting the rows by window would take more memory than the look-up itself.
        last, flat = (high - 1 - low) // self.window, rows.ravel()
        windows = ((flat - low) // self.window).astype(np.min_scalar_type(last))
        found = np.empty((len(flat), *self.empty.shape[1:]), self.empty.dtype)
        for window in range(last + 1):
            at = np.flatnonzero(windows == window)
            found[at] = self[flat[at]]
        return found.reshape(*rows.shape, *self.empty.shape[1:])

    def chunks(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """Yield a range of rows a window at a time, and at least one array."""
        for first in range(start, max(stop, start + 1), self.window):
            yield self[first : min(first + self.window, stop)]

    def _read(self, start: int, stop: int) -> np.ndarray:
        out = np.empty((max(stop - start, 0), *self.empty.shape[1:]), self.empty.dtype)
        first, last = self.bounds.searchsorted(start, "right") - 1, self.bounds.searchsorted(stop)
        for piece in range(first, last if len(out) else 0):
            low, high = max(start, self.bounds[piece]), min(stop, self.bounds[piece + 1])
            if low < high:
                with Path(self.files.path(piece)).open("rb") as file:
                    file.seek((low - self.bounds[piece]) * out[0].nbytes)
                    if file.readinto(part := out[low - start : high - start].data) < part.nbytes:
                        raise OSError(f"{file.name} has been cut short")
        return out


def make_columns(
    scratch: Scratch, task: Callable[..., tuple[dict[str, Any], Any]], count: int, *arguments: Any
) -> tuple[dict[str, Column], list[Any]]:
    """Run tasks that each return the next piece of some columns, and a result for the driver."""
    files = scratch.files(count)
    pieces, results = zip(*scratch.run(_save, count, files, task, arguments), strict=True)
    columns = {}
    for name, (_, empty) in pieces[0].items():
        bounds = np.cumsum([0, *(it[name][0] for it in pieces)])
        window = WINDOW_BYTES * scratch.size // (empty.itemsize * int(np.prod(empty.shape[1:])))
        columns[name] = Column(files.named(name), bounds, empty, window)
    return columns, list(results)


def make_column(scratch: Scratch, task: Callable[..., Any], count: int, *arguments: Any) -> Column:
    """Run tasks that each return the next piece of a column."""
    return make_columns(scratch, _alone, count, task, arguments)[0]["only"]


def ranges(scratch: Scratch, count: int) -> list[slice]:
    """Cut so many nodes into the ranges that tasks take."""
    bounds = [*range(0, max(count, 1), scratch.size // ROWS_SHARE), count]
    return [slice(*it) for it in pairwise(bounds)]


def mapped(scratch: Scratch, function: Callable[..., Any], count: int, *arguments: Any) -> Column:
    """Return the `count` rows of which `function(at, *arguments)` gives those in the slice `at`."""
    slices = ranges(scratch, count)
    return make_column(scratch, on_range, len(slices), slices, function, *arguments)


def zeros(scratch: Scratch, count: int) -> Column:
    return mapped(scratch, _zeros, count)


def _zeros(at: slice) -> np.ndarray:
    return np.zeros(at.stop - at.start, np.uint8)


def on_range(i: int, slices: list[slice], function: Callable[..., Any], *arguments: Any) -> Any:
    return function(slices[i], *arguments)


def _alone(i: int, task: Callable[..., Any], arguments: tuple[Any, ...]) -> tuple[Any, None]:
    return {"only": task(i, *arguments)}, None


def _save(i: int, files: Files, task: Callable[..., Any], arguments: tuple[Any, ...]) -> Any:
    arrays, result = task(i, *arguments)
    for name, values in arrays.items():
        with whole_file(files.named(name).path(i)) as draft:
            draft.write_bytes(np.ascontiguousarray(values).data)
    return {name: (len(it), it[:0].copy()) for name, it in arrays.items()}, result
