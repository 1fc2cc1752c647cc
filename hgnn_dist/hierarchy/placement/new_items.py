"""Read a table of items to place, and give them the features that a run's own nodes got."""

import re
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, vstack

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers.columns import NODE_ALIASES, Roles
from hgnn_dist.datasets.readers.computed import row_slices
from hgnn_dist.datasets.readers.features import split_off_features
from hgnn_dist.datasets.readers.files import reading as reading_file
from hgnn_dist.datasets.readers.header import format_names
from hgnn_dist.datasets.readers.nodes import read_ids
from hgnn_dist.datasets.readers.opened import OpenTable, open_file, open_object
from hgnn_dist.datasets.readers.parent_table import TEXT
from hgnn_dist.datasets.readers.table import Table
from hgnn_dist.datasets.reading import Encoding, Reading
from hgnn_dist.datasets.source import LoadedSource, is_path
from hgnn_dist.encoding.apply import apply_encoding
from hgnn_dist.encoding.columns import Columns
from hgnn_dist.encoding.layout import check_version
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import NODE_TEXT, Graph
from hgnn_dist.io.paths import expand
from hgnn_dist.runs.data_info import DataInfo
from hgnn_dist.store.features import SPARSE_BELOW
from hgnn_dist.store.store import Store


class NewItems(NamedTuple):
    """M items.

    Attributes:
        ids: [M] the user's ids.
        features: [M, F] float32, dense or sparse.
        text: [M] texts, if the run's features were made from text.
        notes: What a user should know of how they were read.
    """

    ids: pa.Array
    features: np.ndarray | csr_array
    text: pa.Array | None
    notes: tuple[str, ...]


def has_text(encoding: Encoding) -> bool:
    """Tell whether the nodes' text is among the features."""
    return any(entry["name"] == NODE_TEXT for entry in encoding)


def read_items(given: Any, data: DataConfig, info: DataInfo, store: Store) -> NewItems:
    """Read a file, an Arrow table or a pandas frame, for the run that `info` describes.

    Raises:
        InputError: If it lacks ids, or any of what the run's features were made from.
    """
    reading, wants_text = Reading(info.reader_version, info.encoding), has_text(info.encoding)
    columns, used = reading.settings(data).columns, store.manifest.columns
    own = [columns.id, *(name for _, name, use in used if use in ("id", "src"))]
    names = [it.lower() for it in (columns.id, "id", *own) if it]
    path = expand(given) if is_path(given) else Path("the table to place")
    with reading_file(path, "a table of items"):
        if is_path(given):
            table = open_file(path, lambda cells: any(it.strip().lower() in names for it in cells))
        else:
            table = open_object(path.name, given)
        rows, found = _read(path, table, columns, names, info.encoding)
    if not len(rows):
        raise InputError(f"{path}: has no rows, so there is nothing to place.")
    graph = Graph(read_ids(rows), np.empty((0, 2), np.int64), columns=rows.uses(), **found)
    if wants_text and graph.text is None:
        raise InputError(
            f"{path}: has no text, which the run was trained on. Give it a column `text`, or "
            "`name` and `description`."
        )
    if graph.text is not None and wants_text and len(info.encoding) == 1:
        rows.refuse(graph.text.is_null(), "id", "has no text, so it cannot be placed")
    check_version(info.encoding)
    source = LoadedSource(graph, data.model_copy(update={"path": str(path)}), reading)
    features, notes = apply_encoding(info.encoding, Columns(graph), source)
    width = 0 if features is None else features.shape[1]
    if features is None or width != info.num_features:
        raise InputError(
            f"{path}: has {width:,} feature(s) a row, but the run was trained on "
            f"{info.num_features:,}. Give it the same columns of features."
        )
    parts = [_compact(np.asarray(features[rows], np.float32)) for rows in row_slices(features)]
    dense = all(isinstance(part, np.ndarray) for part in parts)
    matrix = np.concatenate(parts) if dense else vstack(list(map(csr_array, parts)), "csr")
    return NewItems(graph.ids, matrix, graph.text if wants_text else None, tuple(notes))


def _read(
    path: Path, table: OpenTable, columns: ColumnsConfig, id_names: list[str], encoding: Encoding
) -> tuple[Table, dict[str, Any]]:
    """Choose the columns, by the run's own names where the table has them, and read them."""
    header = [name.strip().lower() for name in table.header]
    id_name = next((name for name in id_names if name in header), "")
    if not id_name and not any(re.fullmatch(NODE_ALIASES["id"], it) for it in header):
        # The usual advice, data.columns.id, would apply to the run's own source as well.
        raise InputError(
            f"{path}: has no column 'id'; its columns are {format_names(table.header, 30)}. "
            "Give it a header, and each item an id."
        )
    entry = next((it for it in encoding if it["name"] == NODE_TEXT), None)
    others = {it["name"].lower() for it in encoding if it is not entry}
    usual = [it for it in header if re.fullmatch(TEXT, it) and not re.match("parent", it)]
    theirs = [it.lower() for it in columns.text] or (entry or {}).get("columns", [])
    complete = bool(theirs) and set(theirs) <= set(header)
    text = (theirs if complete else [it for it in usual if it not in others]) if entry else []
    chosen = ColumnsConfig(
        features=() if entry and not others else columns.features,
        categories=columns.categories,
        text=columns.text if complete else (),
    )
    roles = Roles({"id": id_name}, ("id",), chosen, tuple(text))
    return split_off_features(table.read(roles), columns)


def _compact(rows: np.ndarray) -> np.ndarray | csr_array:
    return csr_array(rows) if np.count_nonzero(rows) < SPARSE_BELOW * rows.size else rows
