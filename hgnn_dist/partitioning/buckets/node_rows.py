"""Reading the table of nodes a chunk at a time, by the rules that hold for a whole one."""

import copy
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.attributes import read_split
from hgnn_dist.datasets.readers.feature_kinds import holds_dates
from hgnn_dist.datasets.readers.feature_roles import column_name, is_feature
from hgnn_dist.datasets.readers.features import FeatureReader, without_false_text
from hgnn_dist.datasets.readers.names import read_names
from hgnn_dist.datasets.readers.native import node_roles
from hgnn_dist.datasets.readers.node_types import read_type_names
from hgnn_dist.datasets.readers.node_values import has_fractions
from hgnn_dist.datasets.readers.nodes import NO_ROWS, prefixed
from hgnn_dist.datasets.readers.table import Table, is_text
from hgnn_dist.datasets.spans import ParquetTable, Span
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.partitioning.buckets.chunks import Chunks, Classes, check_classes, in_chunks
from hgnn_dist.partitioning.buckets.columns import ROWS_SHARE
from hgnn_dist.partitioning.buckets.scratch import Files, Rows, Scratch
from hgnn_dist.partitioning.buckets.tables import NeedsOneProcess

CHUNK_BYTES = 8  # times `Scratch.size`; features may grow several times as they are encoded
FIRST_BATCHES = 64  # which must show whether a feature column of strings holds numbers or words


class NodePlan(NamedTuple):
    """What the header and the first rows decide.

    Attributes:
        head, names: A table of no rows, and each role's column.
        reader: Knows which features are numbers, lists and words, and holds no cells.
    """

    table: ParquetTable
    head: Table
    names: dict[str, str]
    reader: FeatureReader

    @classmethod
    def of(cls, table: ParquetTable, data: DataConfig) -> "NodePlan":
        head, names = table.empty(node_roles(table.opened, data)[0])
        if not table.rows:
            raise InputError(f"{head.path}: {NO_ROWS}")
        head, reader = without_false_text(head), FeatureReader(data.columns.decimal_comma)
        words = {role for role, it in head.columns.items() if is_text(it) or holds_dates(it)}
        if any(map(is_feature, head.columns)):
            for batch in islice(table.spans(table.rows)[0].batches(head, names), FIRST_BATCHES):
                reader.read(batch)
                reader.words = {role: [] for role in reader.words}
                if not words.intersection(reader.undecided):
                    break
        if (unknown := sorted(words.intersection(reader.undecided))) and reader.rows < table.rows:
            raise NeedsOneProcess(
                f"{head.path}: feature {column_name(unknown[0])!r} is blank in the first rows",
                "Store it as numbers, or name it in data.columns.categories",
            )
        return cls(table, head, names, reader)


class Nodes(NamedTuple):
    """The nodes of a table, as they have been read.

    Attributes:
        chunks: Each has "ids", and any "labels" and "features".
        has_text, graphs_have_text: Whether any id is a string, and any member graph's name.
        types: With no names, if the nodes have none.
        fractions: Whether any label has one.
    """

    head: Table
    reader: FeatureReader
    chunks: Chunks
    has_text: bool
    graphs_have_text: bool
    types: Classes
    fractions: bool


def read_nodes(scratch: Scratch, plan: NodePlan, by_graph: bool) -> Nodes:
    """Read and check all rows. With `by_graph`, ids restart in each member graph."""
    spans, files = plan.table.spans(scratch.size // ROWS_SHARE), scratch.files(0)
    shared = plan.head, plan.names, plan.reader, by_graph, files, scratch.size
    found = [it for some in scratch.run(_read, len(spans), spans, *shared) for it in some]
    some = {name: any(it[name] for it in found) for name in found[0] if name != "types"}
    reader = copy.copy(plan.reader)
    reader.clean, reader.comma = not some["unclean"], some["comma"]
    types = Classes.of((it["types"] for it in found), plan.head, "type")
    return Nodes(
        plan.head,
        reader,
        Chunks.by_first_row(files, (it["rows"] for it in found)),
        some["has_text"],
        some["graphs_have_text"],
        Classes.of((), plan.head, "type") if types.names == ("",) else types,
        some["fractions"],
    )


def _read(
    i: int,
    spans: list[Span],
    head: Table,
    names: dict[str, str],
    primed: FeatureReader,
    by_graph: bool,
    files: Files,
    size: int,
) -> list[dict[str, Any]]:
    found = []
    for table in in_chunks(spans[i].batches(head, names), size // ROWS_SHARE, CHUNK_BYTES * size):
        reader = copy.deepcopy(primed)
        if reader.roles:
            packed = reader.read(table)
            cells = {role: it[0] for role, it in reader.words.items()}
            cells |= {"packed": packed} if packed.shape[1] else {}
            files.named("features").write(table.start, cells)
        ids = _ids(prefixed(table, "id") if by_graph else table)
        files.named("ids").write(table.start, ids)
        if "label" in table.columns:
            files.named("labels").write(table.start, {"label": table.columns["label"]})
        types = ids["type"].unique() if "type" in ids else ()
        check_classes(table, "type", len(types))
        facts = {
            "rows": len(table),
            "has_text": is_text(ids["id"]),
            "graphs_have_text": "graph" in ids and is_text(ids["graph"]),
            "types": types,
            "fractions": "label" in table.columns and has_fractions(table.columns["label"]),
        }
        found.append(facts | {"unclean": not reader.clean, "comma": reader.comma})
    return found


def _ids(table: Table) -> Rows:
    """Return the "id" and "split" of each node, and any "graph" and "type"."""
    ids: Rows = {it: read_names(table, it) for it in ("id", "graph") if it in table.columns}
    cells = table.columns.get("type")
    if cells is not None and (
        "type" in table.chosen or is_text(cells) or pa.types.is_integer(cells.type)
    ):
        ids["type"] = read_type_names(table, "type")
    split = read_split(table)
    return ids | {"split": np.full(len(table), MISSING, np.int8) if split is None else split}


def chunk_table(nodes: Nodes, i: int, columns: dict[str, pa.Array]) -> Table:
    """Return some cells of a chunk as a table, whose messages name the right rows."""
    return replace(nodes.head, columns=columns, start=nodes.chunks.at(i).start, notes=())
