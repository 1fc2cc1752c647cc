"""Joining the pieces that tasks have made for each partition into the store's files.

Within a partition, nodes keep the source's order. So a task on a range of the source's nodes makes
the next piece of every partition, and no rows need be shuffled to where they belong.
"""

import os
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hgnn_dist.graph.npy_file import NpyFile
from hgnn_dist.partitioning.buckets.columns import Column
from hgnn_dist.partitioning.buckets.scratch import Files, Rows, Scratch, whole_file
from hgnn_dist.store import fields
from hgnn_dist.store.integrity import checksum
from hgnn_dist.store.store import COMMON, part_name

Batches = Callable[[], Iterator[Rows]]


class Layout(NamedTuple):
    """Where the nodes go: the [N] `numbers` that they have in the store, and `Manifest.bounds`."""

    numbers: Column
    bounds: np.ndarray


class Pieces:
    """The pieces that one task makes. Each is named after the file that it becomes part of.

    Attributes:
        rows: How many the task has given each file.
    """

    def __init__(self, files: Files, sender: int, layout: Layout) -> None:
        self._files, self._sender, self._bounds = files, sender, layout.bounds
        self.rows: dict[str, int] = {}

    def add(self, name: str, nodes: np.ndarray, rows: Rows) -> None:
        """Give each row to the partition of its node, which is numbered as in the store."""
        self._files.named(name).send(self._sender, rows, nodes, self._bounds)
        self.rows[name] = len(nodes)

    def add_field(self, field: fields.Field, nodes: np.ndarray, values: np.ndarray) -> None:
        self.add(fields.data_file(field), nodes, {"values": values})

    def add_lengths(self, field: fields.Field, nodes: np.ndarray, lengths: np.ndarray) -> None:
        self.add(fields.indptr_file(field), nodes, {"lengths": lengths})


class Job(NamedTuple):
    """A file of the store, and the rows that fill it."""

    folder: str
    name: str
    batches: Batches


def of_pieces(
    files: Files, name: str, part: int, order: list[tuple[int, int]] | None = None
) -> Job:
    """Join the pieces for a partition, or else those that `order` lists by sender and receiver."""
    return Job(part_name(part), name, partial(_read, files.named(name), part, order))


def of_column(field: fields.Field, values: Column, part: int | None = None, *span: int) -> Job:
    """Write a whole column to `common/`, or a `span` of one to a partition."""
    batches = partial(_chunks, values, *(span or (0, len(values))))
    return Job(COMMON if part is None else part_name(part), fields.data_file(field), batches)


def _read(files: Files, part: int, order: list[tuple[int, int]] | None) -> Iterator[Rows]:
    return files.each(part) if order is None else (files.read(*it) for it in order)


def _chunks(values: Column, start: int, stop: int) -> Iterator[Rows]:
    return ({"values": it} for it in values.chunks(start, stop))


def join(scratch: Scratch, root: Path, jobs: list[Job]) -> dict[tuple[str, str], tuple[int, int]]:
    """Write the files. Returns the size and the checksum of each, by folder and name."""
    found: dict[tuple[str, str], tuple[int, int]] = {}
    for start in range(0, len(jobs), 256):  # each task is sent the whole of its stage's list
        some = jobs[start : start + 256]
        written = scratch.run(_join, len(some), some, root, scratch.folder)
        found |= {(job.folder, job.name): it for job, it in zip(some, written, strict=True)}
    return found


def _join(i: int, jobs: list[Job], root: Path, folder: Path) -> tuple[int, int]:
    job = jobs[i]
    with whole_file(root / job.folder / job.name, folder) as draft:
        if job.name.endswith(".parquet"):
            _write_table(draft, job.batches())
        else:
            _write_array(draft, job.name, job.batches())
        with draft.open("rb") as file:  # the driver cannot flush what another host has cached
            os.fsync(file)
        return draft.stat().st_size, checksum(draft)


def _write_table(path: Path, batches: Iterator[Rows]) -> None:
    first = pa.table(next(batches))
    with pq.ParquetWriter(path, first.schema) as writer:
        for table in filter(len, chain([first], map(pa.table, batches))):
            writer.write_table(table)


def _write_array(path: Path, name: str, batches: Iterator[Rows]) -> None:
    file, end = None, 0
    for rows in batches:
        values: Any = rows.get("values")
        if values is None:
            values = np.r_[0, rows["lengths"].cumsum(dtype=np.int64)][file is not None :] + end
            end += int(rows["lengths"].sum(dtype=np.int64))
        if file is None:
            field = fields.DECLARED.get(name.removesuffix(".npy"))
            is_packed = field == fields.FEATURES and values.ndim == 1
            file = NpyFile(
                path, np.int64 if is_packed or not field else field.dtype, *values.shape[1:]
            )
        if len(values):
            file.append(values)
