"""Mappings as a flat table, with a column for each query node: in memory, or as a text file."""

import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.matching.query.inputs import Query
from hgnn_dist.matching.query.nodes import TargetNodes
from hgnn_dist.matching.query.questions import node_names

FEW_ROWS, INT64 = 256, pa.int64()


class FlatRows:
    """Lays out one query's mappings: `query`, then for each node `a` its id and `a.COLUMN`.

    The column `graph` is the same for all nodes, and so is given once.
    """

    def __init__(self, nodes: TargetNodes, query: Query, columns: Sequence[str]) -> None:
        target, self._query = nodes.graph, query.name
        self._sources: list[tuple[int, pa.Array, np.ndarray | None]] = []
        self.names = ["query"]
        if "graph" in columns and target.graphs is not None:
            self._add("graph", 0, target.graphs)
            columns = [it for it in columns if it != "graph"]
        for u, name in enumerate(node_names(query.graph)):
            self._add(name, u, target.ids)
            # Where types have their own ids, an id alone may not say which node is meant.
            unclear = target.id_types is not None and query.graph.types_in(target)[u] == MISSING
            for column in dict.fromkeys(["type"] * bool(unclear) + [*columns]):
                self._add(f"{name}.{column}", u, nodes.column(column))
        self._repeated = pa.repeat(pa.scalar(query.name, pa.string()), FEW_ROWS)
        types = pa.string(), *(it[1].type for it in self._sources)
        self.schema = pa.schema(zip(self.names, types, strict=True))

    def _add(self, name: str, u: int, cells: pa.Array) -> None:
        if name in self.names:
            raise InputError(
                f"the table of {self._query} would have two columns {name!r}. Rename that node."
            )
        self.names.append(name)
        plain = cells.type == INT64 and not cells.null_count  # NumPy is quicker to start
        self._sources.append((u, cells, cells.to_numpy() if plain else None))

    def check_text(self) -> None:
        """Refuse a column that cannot be written as text, such as one of arbitrary bytes."""
        for name, (_, cells, _) in zip(self.names[1:], self._sources, strict=True):
            if not pa.types.is_primitive(cells.type):
                try:
                    cells.cast(pa.large_string())
                except pa.ArrowException:
                    raise InputError(
                        f"the column {name} holds {cells.type}, which text cannot. Write .parquet."
                    ) from None

    def table(self, mappings: np.ndarray) -> pa.Table:
        """Convert [mappings, query nodes] target nodes."""
        count, images = len(mappings), mappings.T.astype(np.int64, order="C")
        few = count <= FEW_ROWS
        columns = [self._repeated.slice(0, count) if few else pa.repeat(self._repeated[0], count)]
        for u, cells, numbers in self._sources:
            own = images[u] if numbers is None else numbers[images[u]]
            column = pa.Array.from_buffers(INT64, count, [None, pa.py_buffer(own)], 0)
            columns.append(cells.take(column) if numbers is None else column)
        return pa.Table.from_arrays(columns, schema=self.schema)


class TextFile:
    """Writes the rows of several queries as CSV or TSV. A node that a query lacks is left blank."""

    def __init__(self, path: Path, layouts: Sequence[FlatRows], separator: str) -> None:
        self._schema = pa.schema({it.name: it.type for own in layouts for it in own.schema})
        for column in self._schema:
            if pa.types.is_nested(column.type):
                raise InputError(
                    f"the column {column.name} holds lists, which text cannot. Write .parquet."
                )
        for layout in layouts:
            layout.check_text()
        self._path, self._stream = path, pa.OSFile(str(path), "wb")
        options = pyarrow.csv.WriteOptions(delimiter=separator)
        self._writer = pyarrow.csv.CSVWriter(self._stream, self._schema, write_options=options)
        self._kept = self._stream.tell()

    def add(self, rows: pa.Table) -> None:
        own = set(rows.column_names)
        columns = [
            rows[it.name] if it.name in own else pa.nulls(len(rows), it.type) for it in self._schema
        ]
        self._writer.write_table(pa.Table.from_arrays(columns, schema=self._schema))

    def keep(self) -> None:
        """Mark the rows so far as those of an answer."""
        self._kept = self._stream.tell()

    def close(self) -> None:
        """Finish the file, without the rows of a query that failed."""
        self._writer.close()
        self._stream.close()
        os.truncate(self._path, self._kept)
