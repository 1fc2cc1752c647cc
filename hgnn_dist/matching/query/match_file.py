"""Streaming mappings to Parquet, one per row, in the user's node ids."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hgnn_dist.io.formats import MATCHES
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.query.inputs import Query

GROUP_VALUES = 1 << 18  # node ids buffered before a row group is written
NUMBERS = pa.schema({"node": pa.int32()})  # mappings one after another, for the driver to convert
Columns = Mapping[str, pa.Array]  # [N] cells of the target's nodes
NONE: Columns = {}


def schema_for(
    target: LabelledGraph, queries: Sequence[LabelledGraph], columns: Columns = NONE
) -> pa.Schema:
    """Return the file's schema. Query ids become strings if their types differ."""
    types = {query.ids.type for query in queries}
    fields = {
        "query": pa.string(),
        "query_index": pa.int64(),
        "graph": pa.string() if target.graphs is None else target.graphs.type,
        "query_nodes": pa.list_(types.pop() if len(types) == 1 else pa.string()),
        "target_nodes": pa.list_(target.ids.type),
    }
    for side, graphs in {"query": queries, "target": [target]}.items():
        if any(graph.id_types is not None for graph in graphs):
            fields[f"{side}_types"] = pa.list_(pa.string())
    fields |= {f"target.{name}": pa.list_(cells.type) for name, cells in columns.items()}
    return pa.schema(fields, MATCHES.as_metadata({}))


class MatchFile:
    """Writes mappings to a file.

    Attributes:
        numbered: Whether it holds the nodes' numbers, and not their ids.
    """

    def __init__(self, path: Path, schema: pa.Schema, columns: Columns = NONE) -> None:
        self._columns, self.numbered = columns, schema.equals(NUMBERS)
        self._schema, self._writer = schema, pq.ParquetWriter(path, schema)
        self._pending: list[pa.Table] = []
        self._values = 0

    def add(self, target: LabelledGraph, of: Query, mappings: np.ndarray) -> None:
        """Append [mappings, query nodes] target nodes."""
        if self.numbered:
            rows = pa.table([mappings.astype(np.int32).ravel()], schema=NUMBERS)
        else:
            rows = self._rows(target, of, mappings)
        self._pending.append(rows)
        self._values += mappings.size
        if self._values >= GROUP_VALUES:
            self._flush()

    def _rows(self, target: LabelledGraph, of: Query, mappings: np.ndarray) -> pa.Table:
        (position, name, query), (rows, width) = of, mappings.shape
        offsets = pa.array(np.arange(rows + 1, dtype=np.int32) * width)
        own, images = np.tile(np.arange(width), rows), mappings.ravel()

        def lists(values: pa.Array | None, nodes: np.ndarray) -> pa.Array:
            if values is None:
                return pa.nulls(rows)
            return pa.ListArray.from_arrays(offsets, values.take(nodes))

        columns = [
            pa.repeat(name, rows),
            pa.repeat(position, rows),
            pa.nulls(rows) if target.graphs is None else target.graphs.take(mappings[:, 0]),
            lists(query.ids, own),
            lists(target.ids, images),
        ]
        if "query_types" in self._schema.names:
            columns.append(lists(query.id_types, own))
        if target.id_types is not None:
            columns.append(lists(target.id_types, images))
        columns += [lists(cells, images) for cells in self._columns.values()]
        return pa.table(columns, self._schema.names).cast(self._schema)

    def _flush(self) -> None:
        pending, self._pending, self._values = self._pending, [], 0
        if pending:
            self._writer.write_table(pa.concat_tables(pending))

    def close(self) -> None:
        self._flush()
        self._writer.close()


class Part(NamedTuple):
    """A file of mappings, and how many of its first rows belong to the answers."""

    path: Path
    rows: int


def read_numbers(part: Part, width: int) -> Iterator[np.ndarray]:
    """Yield the [mappings, width] target nodes in a file with the schema NUMBERS."""
    rows = part.rows
    with pq.ParquetFile(part.path) as file:
        for batch in file.iter_batches(GROUP_VALUES // width * width):
            if rows > 0:
                yield (mappings := batch[0].to_numpy().reshape(-1, width)[:rows])
                rows -= len(mappings)


def join_files(parts: Sequence[Part], schema: pa.Schema, scratch: Path, path: Path) -> None:
    """Concatenate the parts into `path`, atomically. Parts with the same file follow one another.

    Args:
        scratch: The folder of the parts, on the file system of `path`.
    """
    wanted = Counter[Path]()
    for part in parts:
        wanted[part.path] += part.rows
    files, joined = list((+wanted).items()), scratch / "joined"
    if len(files) == 1 and pq.read_metadata(files[0][0]).num_rows == files[0][1]:
        files[0][0].rename(path)
        return
    with pq.ParquetWriter(joined, schema) as writer:
        for file, rows in files:
            with pq.ParquetFile(file) as source:
                for group in range(source.num_row_groups):
                    if rows > 0:
                        table = source.read_row_group(group)[:rows]
                        writer.write_table(table.cast(schema))
                        rows -= len(table)
    joined.rename(path)
