"""Read a list of pairs to score, keeping its rows as they are."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers.attributes import resolve_label_columns
from hgnn_dist.datasets.readers.edge_list import open_edges, read_edge_table
from hgnn_dist.datasets.readers.files import reading
from hgnn_dist.datasets.readers.names import prefix_ids, read_labels, read_names
from hgnn_dist.datasets.readers.node_types import has_end_types
from hgnn_dist.datasets.readers.table import Table
from hgnn_dist.errors import InputError

UNKNOWN = -2


class PairList(NamedTuple):
    """The ids of P pairs, and any [P] positions of their labels, with -1 for a blank."""

    src: pa.Array
    dst: pa.Array
    labels: np.ndarray | None = None


def read_pairs(
    path: Path, columns: ColumnsConfig, typed: bool, relations: Sequence[int | str], labelled: bool
) -> PairList:
    """Read an edge list. The user's column names are tried first, and then the default ones.

    Args:
        typed: Whether nodes have types. If the list gives them too, ids are written as TYPE:ID.
        relations: The labels that a pair may have, if the run has relations.
        labelled: Whether to read each pair's relation, if the list has a column of labels.
    """
    with reading(path, "a list of pairs"):
        table = _read(path, columns, bool(relations))
        if len(table) == 0:
            raise InputError(f"{path}: has no pairs.")
        ends = [read_names(table, end) for end in ("src", "dst")]
        if typed and has_end_types(table):
            types = (read_names(table, it) for it in ("src_type", "dst_type"))
            ends = list(map(prefix_ids, types, ends))
        labels = _labels(table, relations) if relations and labelled else None
        return PairList(ends[0], ends[1], labels)


def _read(path: Path, columns: ColumnsConfig, triples: bool) -> Table:
    usual = type(columns)()

    def with_own(*keys: str) -> DataConfig:
        own = {key: getattr(columns, key) for key in keys}
        return DataConfig(columns=usual.model_copy(update=own))

    tried: list[tuple[str, ...]] = [("src", "dst")]
    if triples and columns.edge_label:
        tried.insert(0, ("src", "dst", "edge_label"))
    if triples and columns.names:  # three numbers would be read as two ids and a weight
        with suppress(InputError):
            if open_edges(path, with_own()).by_position:
                tried.insert(0, ("names", *tried[0]))
    for keys in tried:
        with suppress(InputError):
            return read_edge_table(path, with_own(*keys))
    return read_edge_table(path, with_own())


def _labels(table: Table, relations: Sequence[int | str]) -> np.ndarray | None:
    table = resolve_label_columns(table)
    codes, classes = read_labels(table)
    if codes is None:
        return None
    positions = {str(name): at for at, name in enumerate(relations)}
    labels = np.array([*(positions.get(str(it), UNKNOWN) for it in classes), -1])[codes]
    fault = "is not a relation of the graph. To ignore the column, give --relation"
    table.refuse(labels == UNKNOWN, "label", fault)
    return np.asarray(labels)
