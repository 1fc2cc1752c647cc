"""Any columns of a source's table of nodes, such as their names, looked up by the nodes' ids."""

import difflib
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers import native, read_graph
from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.edge_list import open_edges
from hgnn_dist.datasets.readers.ends import find_parent
from hgnn_dist.datasets.readers.header import format_names, position
from hgnn_dist.datasets.readers.names import all_match, as_integers, prefix_ids, read_names
from hgnn_dist.datasets.readers.numbers import is_missing
from hgnn_dist.datasets.readers.opened import OpenTable, open_object
from hgnn_dist.datasets.readers.python_values import name_column, to_python
from hgnn_dist.datasets.readers.recognition import recognise, recognise_content
from hgnn_dist.datasets.readers.table import Table, concat_chunks, is_text
from hgnn_dist.datasets.source import Source, is_store
from hgnn_dist.datasets.spans import ParquetTable
from hgnn_dist.errors import InputError

NUMBER = r"^[-+]?((0|[1-9]\d{0,14})(\.\d*)?|\.\d+)([eE][-+]?\d+)?$"  # 007 and long ids stay text
Cells = dict[str, pa.Array]  # "values", "id", and perhaps "type" and "graph", for the same R rows


class Column:
    """The cells of one column, by the ids of their nodes.

    Args:
        repeated: Whether many small look-ups will follow, which repay a hash table that is kept.
    """

    def __init__(self, cells: Cells, repeated: bool = False) -> None:
        self._cells, self._repeated = cells, repeated
        self._tables: dict[tuple[bool, ...], dict[str, int]] = {}
        # Ids may restart in each member graph.
        self._restarts = "graph" in cells and len(cells["id"].unique()) < len(cells["id"])

    def take(self, ids: pa.Array, types: pa.Array | None = None) -> pa.Array:
        """Return [R] cells, as `NodeColumns.take` does. Without types, an id may be TYPE:ID."""
        ids, typed = ids.cast(pa.string()), "type" in self._cells
        by_graph = self._restarts and len(self._rows(ids[:100], True, False).drop_null()) > 0
        if typed and types is not None:
            rows = self._rows(prefix_ids(types, ids), by_graph, True)
        elif (rows := self._rows(ids, by_graph, False)).null_count and typed:
            rows = pc.coalesce(rows, self._rows(ids, by_graph, True))
        return self._cells["values"].take(rows)

    def _rows(self, ids: pa.Array, *prefixes: bool) -> pa.Array:
        if not self._repeated:
            return pc.index_in(ids, self._keys(*prefixes))
        if prefixes not in self._tables:
            keys = self._keys(*prefixes).to_pylist()
            self._tables[prefixes] = {key: row for row, key in reversed([*enumerate(keys)])}
        return pa.array(map(self._tables[prefixes].get, ids.to_pylist()), pa.int64())

    def _keys(self, by_graph: bool, by_type: bool) -> pa.Array:
        keys = self._cells["id"].cast(pa.string())
        keys = prefix_ids(self._cells["graph"], keys) if by_graph else keys
        return prefix_ids(self._cells["type"].fill_null(""), keys) if by_type else keys


class NodeColumns:
    """Reads a source's columns of nodes when they are asked for, whatever use training has of them.

    Args:
        source: Files or an object in memory. A store has no such columns.
        given: The object, if the source was made from one.
    """

    def __init__(self, source: Source, given: Any = None) -> None:
        self._source, self._given = source, given
        self._data = source.reading.settings(source.data)

    @property
    def names(self) -> list[str]:
        return list(self._readers)

    def take(
        self, names: Sequence[str], ids: pa.Array, types: pa.Array | None = None
    ) -> dict[str, pa.Array]:
        """Return [R] cells of each column, which are null for an id without a row.

        A column of a text file is given as numbers if all its cells are plain numbers.

        Args:
            names: In any letter case.
            ids: [R] as answers give them. They may repeat.
            types: [R] the name of each node's type, where types have their own ids.

        Raises:
            InputError: If the source has no such column.
        """
        return {name: self.read(name).take(ids, types) for name in names}

    def read(self, name: str, repeated: bool = False) -> Column:
        return Column(self._readers[self.resolve(name)](), repeated)

    def resolve(self, name: str, others: Sequence[str] = ()) -> str:
        """Return the source's spelling of a column. An error also offers the `others`."""
        if (at := position(Path(self._data.path), self.names, name)) is not None:
            return self.names[at]
        known = list(dict.fromkeys([*others, *self.names]))
        nearest = difflib.get_close_matches(name, known, 3)
        listed = format_names([*dict.fromkeys([*nearest, *known])], 12)
        raise InputError(f"the nodes have no column {name!r}. They have {listed}.")

    @cached_property
    def _readers(self) -> dict[str, Callable[[], Cells]]:
        path, given, data = self._source.path, self._given, self._data
        if hasattr(given, "is_multigraph"):
            keys = dict.fromkeys(key for row in given.nodes.values() for key in row)
            return {str(key): partial(self._attribute, key) for key in keys}
        table = None
        if isinstance(given, tuple | list) and len(given) == 2 and hasattr(given[1], "columns"):
            return self._of_table(open_object("the table of nodes", given[1]), alone=False)
        if hasattr(given, "columns"):
            table = open_object("the table of nodes", given)
        elif remote := self._source.remote:
            alone = "nodes" not in remote.tables
            table = ParquetTable.of(remote, "edges" if alone else "nodes").opened
            if not alone:
                return self._of_table(table, alone=False)
        elif path and not is_store(path):
            fmt, files = recognise(path)
            if list(files) == ["edges"]:
                fmt, files = recognise_content(files["edges"], data) or (fmt, files)
            if "nodes" in files and fmt.name == native.FORMAT.name:
                return self._of_table(native.open_nodes(files, data), alone="edges" not in files)
            if list(files) == ["edges"]:
                table = open_edges(files["edges"], data)
            elif fmt.has_columns and fmt.name != native.FORMAT.name:
                uses = self._source.read().columns
                names = (it.name for it in uses if it.file == path.name)
                return {name: partial(self._as_text, name) for name in names}
        return self._of_table(table, alone=True)

    def _of_table(self, table: OpenTable | None, alone: bool) -> dict[str, Callable[[], Cells]]:
        """A table `alone` has a row for each node only if it names their parents."""
        if table is None:
            return {}
        keys: dict[str, int]
        if not alone:
            selected = Roles.for_nodes(self._data.columns).select(table.path, table.header)[0]
            keys = {role: selected[role] for role in ("id", "type", "graph") if role in selected}
        elif found := find_parent(table.header, self._data):
            keys = {"id": found[0]}
        else:
            return {}
        named = [(name.strip(), at) for at, name in enumerate(table.header) if name.strip()]
        return {name: partial(_read, table, keys, at) for name, at in named}

    def _attribute(self, key: Any) -> Cells:
        """Read an attribute of a networkx graph's nodes."""
        rows, own_id = self._given.nodes, self._data.columns.id
        values = [to_python(row.get(key)) for row in rows.values()]
        try:
            column = pa.array(values, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            column = pa.array([it if it is None else str(it) for it in values])
        ids = name_column(it for _, it in rows(own_id)) if own_id else pa.array(map(str, rows))
        return {"values": column, "id": ids}

    def _as_text(self, name: str) -> Cells:
        """Read an attribute in a format such as GraphML, whose reader keeps a node's text."""
        assert self._source.path
        graph = read_graph(self._source.path, self._data.with_columns(text=(name,)))
        text = pa.nulls(graph.num_nodes, pa.string()) if graph.text is None else graph.text
        return {"values": _typed(text), "id": graph.ids}


def _read(table: OpenTable, keys: dict[str, int], at: int) -> Cells:
    found = {f"column {it}": it for it in (*keys.values(), at)}
    roles = Roles(dict.fromkeys(found, ""), (), found=tuple(found.items()))
    rows: Table = concat_chunks(table.read(roles))
    values = rows.columns[f"column {at}"]
    cells = {role: read_names(rows, f"column {it}", blanks=True) for role, it in keys.items()}
    return cells | {"values": values if rows.lines is None else _typed(values)}


def _typed(cells: pa.Array) -> pa.Array:
    """Convert a text file's cells to numbers if they all are. A blank is null."""
    cells = cells.cast(pa.string())
    numbers = pc.if_else(is_missing(cells), None, cells)
    if numbers.null_count < len(numbers):
        if not is_text(whole := as_integers(numbers)):
            return whole
        with suppress(pa.ArrowInvalid):
            if all_match(numbers, NUMBER):
                return numbers.cast(pa.float64())
    return pc.if_else(pc.equal(cells, ""), None, cells)
