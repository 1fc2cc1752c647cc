"""Reading the table of edges a chunk at a time, by the rules that hold for a whole one."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.attributes import (
    BLANK_WEIGHTS,
    lists_of_labels,
    read_arcs,
    resolve_label_columns,
)
from hgnn_dist.datasets.readers.build import complete_rows
from hgnn_dist.datasets.readers.edge_list import edge_roles
from hgnn_dist.datasets.readers.endpoints import is_hierarchy, read_ends
from hgnn_dist.datasets.readers.names import ENDS
from hgnn_dist.datasets.readers.node_types import END_TYPES, has_end_types, read_type_names
from hgnn_dist.datasets.readers.nodes import prefixed
from hgnn_dist.datasets.readers.table import LISTS, Table, first_true, is_text, matches
from hgnn_dist.datasets.spans import ParquetTable, Span
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.partitioning.buckets.chunks import (
    Chunks,
    Classes,
    check_classes,
    check_notation,
    emptied,
    in_chunks,
    joined_notes,
    names_of,
)
from hgnn_dist.partitioning.buckets.scratch import Files, Rows, Scratch
from hgnn_dist.partitioning.buckets.tables import NeedsOneProcess

BLANKS = {"weight": np.float32(1), "time": np.float64("nan"), "split": np.int8(MISSING)}
CHUNK_BYTES = 16  # times `Scratch.size`


class EdgePlan(NamedTuple):
    """What the header and the first rows decide: a table of no rows, and each role's column."""

    table: ParquetTable
    head: Table
    names: dict[str, str]

    @classmethod
    def of(cls, table: ParquetTable, data: DataConfig) -> "EdgePlan":
        head, names = table.empty(edge_roles(table.opened, data))
        if is_hierarchy(head, data):
            raise NeedsOneProcess(
                f"{head.path}: column {head.name('dst')!r} makes it a hierarchy",
                "Set data.columns.parent=none",
            )
        if spans := table.spans(1):
            head = resolve_label_columns(next(spans[0].batches(head, names)))
        if "direction" in names:  # which may have become the label
            names = {"label": names["direction"]} | names
        if "label" in head.columns and isinstance(head.columns["label"].type, LISTS):
            raise lists_of_labels(data.path)
        return cls(table, replace(emptied(head), chosen=head.chosen | {"label"}), names)


class Edges(NamedTuple):
    """The edges, as they have been read.

    Attributes:
        head: A table of no rows, with the columns that are used and the reader's notes.
        chunks: Each has "ids" for all its rows, and "values" for those that have both ends.
        has_text: Whether any id is a string.
        labels, types: Those of the edges, and of their ends.
        arcs: The number of rows with both ends.
        unmarked, untimed: How many of those have no split, and no time.
        first_untimed: The ids of the first that has no time.
    """

    head: Table
    chunks: Chunks
    has_text: bool
    labels: Classes
    types: Classes
    arcs: int
    unmarked: int
    untimed: int
    first_untimed: list[int | str]

    def table(self, i: int, columns: Rows) -> Table:
        """Return some cells of a chunk as a table, whose messages name the right rows."""
        return replace(self.head, columns=columns, start=self.chunks.at(i).start)

    def values(self, i: int) -> Rows:
        """Return those of a chunk's "label", "weight", "time" and "split" that the graph has."""
        roles = [it for it in BLANKS if it in self.head.columns]
        if not (roles or self.labels.names):
            return {}
        rows = self.chunks.read(i, "values")
        labels = {"label": self.labels.encode(rows["label"])} if self.labels.names else {}
        return labels | {role: rows[role] for role in roles}


def read_edges(
    scratch: Scratch, plan: EdgePlan, data: DataConfig, in_graphs: bool, by_graph: bool
) -> Edges:
    """Read and check all rows.

    Args:
        in_graphs: Whether the nodes have member graphs, like which the edges may have a column.
        by_graph: Whether ids restart in each member graph.
    """
    spans, files = plan.table.spans(scratch.size // 2), scratch.files(0)
    shared = plan.head, plan.names, data, in_graphs, by_graph, files, scratch.size
    found = [it for some in scratch.run(_read, len(spans), spans, *shared) for it in some]
    head, notes = plan.head, joined_notes(note for it in found for note in it["notes"])
    for role in filter(head.columns.__contains__, BLANKS):
        ignored = any(note.startswith(f"Column {head.name(role)} ignored") for note in notes)
        filled = any(role in it["filled"] for it in found)
        if ignored and filled and head.name(role).lower() == role:
            # The bad cells fill some chunks, as in a folder split=holdout/, and are no reason to
            # drop the good ones. Read as a column that the user has named, the first is refused.
            named = replace(plan.head, chosen=plan.head.chosen | {role})
            return read_edges(scratch, plan._replace(head=named), data, in_graphs, by_graph)
        if ignored or not filled:
            head = head.recast(role, "")
    if "weight" not in head.columns:
        notes = [note for note in notes if not note.startswith(BLANK_WEIGHTS)]
    return Edges(
        replace(head if in_graphs else head.recast("graph", ""), notes=tuple(notes)),
        Chunks.by_first_row(files, (it["rows"] for it in found)),
        any(it["has_text"] for it in found),
        Classes.of((it["labels"] for it in found), head, "label"),
        Classes.of((it["types"] for it in found), head, "src_type"),
        first_untimed=next((it["first_untimed"] for it in found if it["untimed"]), []),
        **{name: sum(it[name] for it in found) for name in ("arcs", "unmarked", "untimed")},
    )


def _read(
    i: int,
    spans: list[Span],
    head: Table,
    names: dict[str, str],
    data: DataConfig,
    in_graphs: bool,
    by_graph: bool,
    files: Files,
    size: int,
) -> list[dict[str, Any]]:
    found = []
    for table in in_chunks(spans[i].batches(head, names), size // 2, CHUNK_BYTES * size):
        table = prefixed(table, *ENDS) if by_graph else table
        table = read_ends(table.recast("graph", "") if in_graphs else table, data)
        ids = {end: table.columns[end] for end in ENDS}
        types = pa.array([], pa.string())
        if has_end_types(table):
            ids |= {role: read_type_names(table, role) for role in END_TYPES}
        files.named("ids").write(table.start, ids)
        whole = complete_rows(replace(table, columns=table.columns | ids))
        if has_end_types(table):
            types = pa.concat_arrays([whole.columns[role] for role in END_TYPES]).unique()
            check_classes(table, "src_type", len(types))
        facts = {"rows": len(table), "has_text": is_text(ids["src"]), "types": types}
        found.append(facts | _read_values(whole, files.named("values")))
    return found


def _read_values(table: Table, files: Files) -> dict[str, Any]:
    if "direction" in table.columns:  # which is Gephi's, or blank, in the first rows
        if not matches(table.columns["direction"], "(?i)^(|undirected|mutual)$").all():
            raise NeedsOneProcess(
                f"{table.path}: column {table.name('direction')!r} gives each edge a direction",
                "Rename it and set data.directed, or name it in data.columns.edge_label",
            )
        table = table.recast("direction", "")
    for role in ("weight", "time"):
        check_notation(table, role)
    count, (arcs, after) = len(table), read_arcs(table, np.empty((0, 2)))
    check_classes(table, "label", len(arcs.classes))
    given = {"weight": arcs.weights, "time": arcs.times, "split": arcs.split}
    values = {
        role: np.full(count, BLANKS[role]) if cells is None else cells
        for role, cells in given.items()
        if role in table.columns
    }
    if "weight" in values and arcs.weights is None:
        after = after.noting(f"{BLANK_WEIGHTS} {table.path.name} read as 1: {count:,}.")
    if "label" in table.columns:
        values["label"] = names_of(arcs.labels, arcs.classes, count)
    if values:
        files.write(table.start, values)
    untimed = np.isnan(values.get("time", ()))
    first = first_true(untimed)
    return {
        "notes": after.notes,
        "filled": [role for role, cells in given.items() if cells is not None and count],
        "labels": pa.array(arcs.classes),
        "arcs": count,
        "unmarked": int((values["split"] == MISSING).sum()) if "split" in values else count,
        "untimed": int(untimed.sum()),
        "first_untimed": first is not None and [table.columns[it][first].as_py() for it in ENDS],
    }
