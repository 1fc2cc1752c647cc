"""Running stages of tasks, and the files through which they pass rows to each other."""

import ctypes
import logging
import os
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from hgnn_dist.datasets.source import MapTasks
from hgnn_dist.errors import InputError
from hgnn_dist.graph.rows import group_by_range

log = logging.getLogger(__name__)
_C_LIBRARY = ctypes.CDLL(None)

Result = TypeVar("Result")
Rows = dict[str, Any]  # columns of equal length: NumPy arrays of one or two dimensions, or Arrow's


def in_this_process(task: Callable[[int], Any], count: int) -> Generator[Any, None, None]:
    yield from map(task, range(count))


class Scratch:
    """A folder that all tasks can reach, and the means to run them.

    Attributes:
        size: About how many entries of neighbour lists a task holds, which decides its memory.
    """

    def __init__(self, folder: Path, size: int, map_tasks: MapTasks) -> None:
        self.folder, self.size, self._map = folder, size, map_tasks
        self._names, self._step = 0, ""

    def step(self, what: str) -> None:
        """Tell the user what the next stages do."""
        log.info("Partitioning: %s", what)
        self._step = what

    def run(self, task: Callable[..., Result], count: int, *arguments: Any) -> list[Result]:
        """Return `task(i, *arguments)` for each i below `count`."""
        with closing(self._map(partial(_call, self.folder, task, arguments), count)) as results:
            return list(tqdm(results, self._step, count, False, disable=None, unit="task", delay=1))

    def files(self, senders: int) -> "Files":
        self._names += 1
        return Files(f"{self.folder}/{self._names}", senders)


def _call(folder: Path, task: Callable[..., Result], arguments: tuple[Any, ...], i: int) -> Result:
    if not folder.is_dir():
        raise InputError(
            f"{folder.parents[1]} is not shared with the host {os.uname().nodename}. Put --out, or "
            "HGNN_DIST_CACHE, on storage that every host has at the same path."
        )
    try:
        return task(i, *arguments)
    finally:
        _release_memory()


def _release_memory() -> None:
    """Give back what the allocators keep of a task's memory, or it would add to the next one's."""
    pa.default_memory_pool().release_unused()
    if trim := getattr(_C_LIBRARY, "malloc_trim", None):  # which only glibc has
        trim(0)


@contextmanager
def whole_file(path: str | Path, folder: Path | None = None) -> Iterator[Path]:
    """Yield a file that then takes this name, so that a task may run twice, even at once.

    Unlike `atomic.new_file`, it does not wait for the disk, and a task that is killed leaves its
    draft in `folder`, if one is given.
    """
    draft = (folder or Path(path).parent) / uuid.uuid4().hex
    yield draft
    draft.replace(path)


class Files(NamedTuple):
    """A file from each of some senders, which holds a batch of rows for each receiver."""

    prefix: str
    senders: int

    def named(self, name: str) -> "Files":
        return self._replace(prefix=f"{self.prefix}-{name}")

    def path(self, sender: int) -> str:
        return f"{self.prefix}-{sender}"

    def write(self, sender: int, rows: Rows) -> None:
        """Write rows for a single receiver."""
        self.write_each(sender, [rows])

    def write_each(self, sender: int, batches: Iterable[Rows]) -> None:
        self._write(sender, map(_to_arrow, batches))

    def send(self, sender: int, rows: Rows, keys: np.ndarray, bounds: np.ndarray) -> None:
        """Send each row to the receiver in whose range of `bounds` its key lies, in their order."""
        order, counts = group_by_range(keys, bounds)
        batch = _to_arrow(taken(rows, order))
        self._write(sender, (batch[a:b] for a, b in pairwise([0, *counts.cumsum().tolist()])))

    def read(self, sender: int, receiver: int = 0) -> Rows:
        with pa.OSFile(self.path(sender)) as file:  # mapped pages would count as memory
            options = pa.ipc.IpcReadOptions(use_threads=False)
            return _from_arrow(pa.ipc.open_file(file, options=options).get_batch(receiver))

    def each(self, receiver: int) -> Iterator[Rows]:
        return (self.read(sender, receiver) for sender in range(self.senders))

    def gather(self, receiver: int) -> Rows:
        return joined(list(self.each(receiver)))

    def remove(self) -> None:
        """Remove these files, and those that are `named` after them."""
        prefix = Path(self.prefix)
        for file in prefix.parent.glob(f"{prefix.name}-*"):
            file.unlink(missing_ok=True)

    def _write(self, sender: int, batches: Iterator[pa.RecordBatch]) -> None:
        first = next(batches)
        with (
            whole_file(self.path(sender)) as draft,
            pa.OSFile(str(draft), "w") as file,
            pa.output_stream(file, buffer_size=1 << 18) as stream,
            pa.ipc.new_file(stream, first.schema) as writer,
        ):
            writer.write(first)
            for batch in batches:
                writer.write(batch)


def joined(batches: list[Rows]) -> Rows:
    return {
        name: (np.concatenate if _is_numpy(cells) else pa.concat_arrays)(
            [it[name] for it in batches]
        )
        for name, cells in batches[0].items()
    }


def taken(rows: Rows, positions: np.ndarray) -> Rows:
    return {
        name: cells.take(positions, axis=0) if _is_numpy(cells) else cells.take(positions)
        for name, cells in rows.items()
    }


def _is_numpy(cells: Any) -> bool:
    return isinstance(cells, np.ndarray)


def _to_arrow(rows: Rows) -> pa.RecordBatch:
    """The names of NumPy's arrays start with a dot, by which they are given back as such."""
    columns = {}
    for name, cells in rows.items():
        if not _is_numpy(cells):
            columns[name] = cells
        elif cells.ndim == 1:
            columns[f".{name}"] = pa.array(cells)
        else:
            columns[f".{name}"] = pa.FixedSizeListArray.from_arrays(cells.ravel(), cells.shape[1])
    return pa.RecordBatch.from_pydict(columns)


def _from_arrow(batch: pa.RecordBatch) -> Rows:
    rows = {}
    for name, cells in zip(batch.schema.names, batch.columns, strict=True):
        if name[0] != ".":
            rows[name] = cells
        elif isinstance(cells, pa.FixedSizeListArray):
            rows[name[1:]] = np.asarray(cells.flatten()).reshape(-1, cells.type.list_size)
        else:
            rows[name[1:]] = np.asarray(cells)
    return rows
