"""Reading the tables of `new=(edges, nodes)`, as a run's own source was read."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import NO_COLUMN, DataConfig
from hgnn_dist.datasets.readers.attributes import read_arcs
from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.edge_list import open_edges, read_edges
from hgnn_dist.datasets.readers.endpoints import read_ends
from hgnn_dist.datasets.readers.features import split_off_features
from hgnn_dist.datasets.readers.files import reading
from hgnn_dist.datasets.readers.names import ENDS
from hgnn_dist.datasets.readers.native import open_nodes
from hgnn_dist.datasets.readers.node_types import has_end_types, read_types
from hgnn_dist.datasets.readers.nodes import read_ids
from hgnn_dist.datasets.readers.opened import OpenTable, open_object
from hgnn_dist.datasets.readers.table import Table
from hgnn_dist.datasets.reading import Reading
from hgnn_dist.datasets.source import is_path
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, NODE_TEXT, Arcs, Graph
from hgnn_dist.io.paths import expand
from hgnn_dist.serving.new_rows import stored_rows
from hgnn_dist.store.enlarged import NewNodes
from hgnn_dist.store.node_ids import UNKNOWN, NodeIds
from hgnn_dist.tasks.task import Context

NO_PAIRS = np.empty((0, 2), np.int64)
UNTYPED = -1
# The keys that name one column. New rows need not have it, or may use its usual name.
NAMED = ["src", "dst", "edge_label", "weight", "time", "edge_split", "src_type", "dst_type"]
NAMED += ["id", "label", "type", "parent", "split", "graph"]


class NewNodeReader:
    """Reads new nodes for a run that is loaded on a graph, whose ids are `known`."""

    def __init__(self, context: Context, known: NodeIds) -> None:
        self._context, self._known, info = context, known, context.info
        self._graph, self._manifest = context.graph, context.graph.store.manifest
        self._data = Reading(info.reader_version, info.encoding).settings(context.config.data)

    def read(self, edges: Any, nodes: Any) -> NewNodes:
        """Read two tables or files, of which `edges` may be None.

        Raises:
            InputError: If a node is not new, an edge has no new end or an unknown one, or a column
                that the model reads is missing or faulty.
        """
        with reading(nodes if is_path(nodes) else "the new nodes", "a table"):
            rows, graph = self._nodes(nodes)
        with reading(edges if is_path(edges) else "the new edges", "a table"):
            table = None if edges is None else self._edges(edges)
        types = self._types(rows, graph.ids, table)
        separate = self._manifest.separate_ids
        taken = self._find(graph.ids, types if separate else np.full_like(types, UNTYPED))
        rows.refuse(taken != UNKNOWN, "id", "is a node of the graph already. Ask for it by `nodes`")
        arcs = self._arcs(table, graph.ids, types) if table else self._as_stored(Arcs(NO_PAIRS))
        stored, splits = stored_rows(self._context, graph, rows)
        return NewNodes(graph.ids, arcs, stored, splits, types, graph.text)

    def _settings_for(self, table: OpenTable) -> DataConfig:
        header, columns = {name.strip().lower() for name in table.header}, self._data.columns
        absent = [key for key in NAMED if getattr(columns, key).lower() not in {*header, NO_COLUMN}]
        return self._data.with_columns(**dict.fromkeys(absent, ""))

    def _nodes(self, given: Any) -> tuple[Table, Graph]:
        if is_path(given):
            table = open_nodes({"nodes": expand(given)}, self._data)
            assert table
        else:
            table = open_object("the table of new nodes", given)
        columns = self._settings_for(table).columns
        roles = Roles.for_nodes(columns)
        for entry in self._context.info.encoding:
            if entry["name"] == NODE_TEXT and entry.get("columns"):
                roles = replace(roles, text_names=(*entry["columns"], "text"))
        rows, found = split_off_features(table.read(roles), columns)
        if not len(rows):
            raise InputError(f"{rows.path}: has no rows, so there is no node to answer for.")
        types = read_types(rows) if self._manifest.separate_ids else {}
        ids = read_ids(rows, types.get("node_types"))
        return rows, Graph(ids, NO_PAIRS, columns=rows.uses(), **found)

    def _edges(self, given: Any) -> Table | None:
        if is_path(given):
            table = open_edges(expand(given), self._data)
        elif (table := open_object("the table of new edges", given)) and not len(given):
            return None
        data = self._settings_for(table)
        edges = read_ends(read_edges(table, data), data)
        complete = pc.and_(*(edges.columns[end].is_valid() for end in ENDS))
        return edges.take(np.flatnonzero(complete)) if complete.false_count else edges

    def _types(self, nodes: Table, ids: pa.Array, edges: Table | None) -> np.ndarray:
        """Return the [M] type of each new node: from its row, or else from its edges."""
        types = np.full(len(ids), UNTYPED)
        if not self._manifest.type_names:
            return types
        if "type" in nodes.columns:
            return self._type_codes(nodes, "type")
        texts, seen = ids.cast(pa.string()), np.zeros((2, len(ids)), bool)
        for side, end in enumerate(ENDS if edges else ()):
            assert edges
            cells, kinds = edges.columns[end].cast(pa.string()), self._end_types(edges, side)
            rows = np.asarray(pc.index_in(texts, cells).fill_null(-1))
            # An id may also be that of a known node of another type.
            seen[side] = (rows >= 0) & (self._find(ids, kinds[rows]) == UNKNOWN)
            types = np.where(seen[side], kinds[rows], types)
        if self._manifest.separate_ids or "node_type" in self._graph.block_fields:
            unclear = (types == UNTYPED) | (seen.all(0) & bool(self._manifest.sides))
            nodes.refuse(unclear, "id", "is not clearly new, and of one type. Add a column `type`")
        return types.clip(0)

    def _type_codes(self, table: Table, role: str) -> np.ndarray:
        cells = table.columns[role].cast(pa.string()).fill_null("")
        names = pa.array(self._manifest.type_names)
        return table.look_up(role, cells, names, "is not a type of node in the graph")

    def _end_types(self, edges: Table, side: int) -> np.ndarray:
        if has_end_types(edges) and self._manifest.type_names:
            return self._type_codes(edges, f"{ENDS[side]}_type")
        return np.full(len(edges), self._manifest.sides[side] if self._manifest.sides else UNTYPED)

    def _find(self, ids: pa.Array, types: np.ndarray) -> np.ndarray:
        """Look [N] ids up among the known nodes, each of its type unless that is UNTYPED."""
        nodes = np.empty(len(ids), np.int64)
        for kind in np.unique(types).tolist():
            at = np.flatnonzero(types == kind)
            nodes[at] = self._known.find(ids.take(at), None if kind == UNTYPED else kind)
        return nodes

    def _arcs(self, edges: Table, ids: pa.Array, types: np.ndarray) -> Arcs:
        first, own = self._graph.num_nodes, dict[tuple[str, int], int]()
        for node, (name, kind) in enumerate(zip(ids.to_pylist(), types, strict=True), first):
            own[str(name), kind] = own[str(name), UNTYPED] = node
        ends = np.empty((len(edges), 2), np.int64)
        for side, end in enumerate(ENDS):
            cells, kinds = edges.columns[end].cast(pa.string()), self._end_types(edges, side)
            if not self._manifest.separate_ids:
                kinds = np.full_like(kinds, UNTYPED)
            named = zip(cells.to_pylist(), kinds.tolist(), strict=True)
            ends[:, side] = [own.get(it, UNKNOWN) for it in named]
            rest = np.flatnonzero(ends[:, side] == UNKNOWN)
            ends[rest, side] = self._find(cells.take(rest), kinds[rest])
            fault = "is neither a node of the graph nor in the table of new nodes"
            edges.refuse(ends[:, side] == UNKNOWN, end, fault)
            edges.refuse(ends[:, side] < 0, end, "is the id of several nodes. Give its type too")
        fault = "and the edge's other end are both known nodes. Give only edges of new ones"
        edges.refuse((ends < first).all(axis=1), "src", fault)
        arcs, edges = read_arcs(edges, ends)
        return self._as_stored(self._checked(arcs, edges))

    def _checked(self, arcs: Arcs, edges: Table) -> Arcs:
        """Refuse what the model would misread, and number the labels as the store does."""
        config, read = self._context.config, set(self._graph.block_fields)
        if config.model.decoder == "relations" and self._manifest.edge_classes:
            read.add("edge_type")
        for name, role in (("edge_type", "label"), ("edge_weight", "weight")):
            if name in read and role not in edges.columns:
                raise InputError(f"{edges.path}: has no column `{role}`, which the model reads.")
        if "edge_weight" in read and arcs.weights is not None:
            edges.refuse(arcs.weights[: len(edges)] < 0, "weight", "is negative")
        if arcs.labels is None or "edge_type" not in read:
            return arcs._replace(labels=None)
        known = {str(name): code for code, name in enumerate(self._manifest.edge_classes)}
        codes = np.array([*(known.get(str(it), MISSING) for it in arcs.classes), MISSING])
        unseen = (codes[arcs.labels] == MISSING) & (arcs.labels != MISSING)
        edges.refuse(unseen[: len(edges)], "label", "is a label that the model was not trained on")
        return arcs._replace(labels=codes[arcs.labels])

    def _as_stored(self, arcs: Arcs) -> Arcs:
        """Give the arcs exactly the attributes that the store has, with blanks where they lack."""
        stored, count = self._graph.store.attributes(), len(arcs.ends)

        def column(name: str, values: np.ndarray | None, blank: float) -> np.ndarray | None:
            if name not in stored:
                return None
            return (np.full(count, blank) if values is None else values).astype(stored[name].dtype)

        return arcs._replace(
            labels=column("edge_type", arcs.labels, MISSING),
            weights=column("edge_weight", arcs.weights, 1),
            times=column("edge_time", arcs.times, np.nan),
            directed=self._manifest.directed,
        )
