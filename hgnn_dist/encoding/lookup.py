"""Find a run's feature columns in another graph: by name or, failing that, by position."""

from dataclasses import replace

import numpy as np

from hgnn_dist.datasets.readers.computed import Computed, row_slices
from hgnn_dist.datasets.readers.features import LARGEST
from hgnn_dist.datasets.readers.header import format_names
from hgnn_dist.datasets.reading import Encoding
from hgnn_dist.datasets.source import Source
from hgnn_dist.encoding.columns import Columns
from hgnn_dist.encoding.layout import MATRIX, Entry, list_length
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import NODE_TEXT, FeatureColumn, FeatureTable
from hgnn_dist.graph.spool import Spool


def as_given(columns: Columns) -> np.ndarray | Spool | None:
    """Return all the numbers in their order. Refuse gaps and words, which no entry explains."""
    table, given = columns.table, [it for it in columns.given if it.name != NODE_TEXT]
    if table and not (table.clean and all(column.span for column in given)):
        singles = [column for column in given if column.kind != "list"]
        numbers = columns.numbers(singles, [{"kind": "number"}] * len(singles))
        fault = "is blank or too large, and the run was trained on no such column. Correct it"
        _refuse_unfit(numbers, np.ones(len(singles), bool), singles, columns, fault)
    return columns.graph.features


def by_position(
    encoding: Encoding, columns: Columns, matrix: np.ndarray | Spool
) -> tuple[Columns, list[str]]:
    """Give numbers the names of a run's columns, of which they have none, in order."""
    ends = np.cumsum([list_length(entry) for entry in encoding]).tolist()
    renamed = tuple(
        FeatureColumn(entry["name"], entry["kind"], slice(end - list_length(entry), end))
        for entry, end in zip(encoding, ends, strict=True)
    )
    ours, theirs = ([it.name for it in some if it.span] for some in (renamed, columns.given))
    notes = []
    if not {*ours, *theirs} <= {MATRIX, "features"}:
        notes.append(f"{format_names(theirs)}: read by position, as {format_names(ours)}.")
    table = FeatureTable(renamed, matrix, matrix, True, columns.where)
    return Columns(replace(columns.graph, feature_table=table)), notes


def find_column(entry: Entry, columns: Columns, source: Source) -> FeatureColumn:
    """Return the column that an entry applies to, or refuse a graph that has no such column."""
    name, kind = entry["name"], entry["kind"]
    column = columns.find(name)
    if not column and name in (MATRIX, "features"):
        column = columns.find(MATRIX) or columns.find("features")
    if not column:
        key = "text" if name == NODE_TEXT else "features"
        what = name if name in (NODE_TEXT, MATRIX) else f"the column {name!r}"
        raise InputError(
            f"the run was trained on {what}, which {source.data.path} lacks. Add it or, if it is "
            f"there, name it in data.columns.{key}."
        )
    width = columns.lists(column).shape[1] if column.kind == "list" else None
    if name == MATRIX and width and width != entry["length"]:
        raise InputError(
            f"{source.data.path} has {width:,} feature(s) a node, but the run was trained on "
            f"{entry['length']:,}."
        )
    if width != entry.get("length") or (kind in ("category", "text") and column.cells is None):
        has = f"lists of {width}" if width else "single values"
        had = f"lists of {entry['length']}" if kind == "list" else f"a {kind}"
        raise InputError(f"{source.data.path}: {name} holds {has}, but the run had {had} there.")
    return column


def single_numbers(entries: Encoding, found: list[FeatureColumn], columns: Columns) -> Spool:
    """Return the [N, C] single numbers. Those that are not scaled must fit in float32."""
    numbers = columns.numbers(found, entries)
    unscaled = np.array(["knots" not in entry for entry in entries])
    if unscaled.any() and columns.table and not columns.table.clean:
        filled = Computed(numbers.shape, lambda which: np.nan_to_num(numbers[which]))
        fault = "is not finite as float32. Correct it, or train with data.scale=true"
        _refuse_unfit(filled, unscaled, found, columns, fault)
    return numbers


def _refuse_unfit(
    numbers: Spool, checked: np.ndarray, found: list[FeatureColumn], columns: Columns, fault: str
) -> None:
    """Raise for the first value in the `checked` columns that is not a finite float32."""
    for rows in row_slices(numbers):
        if len(bad := np.argwhere(~(np.abs(numbers[rows]) <= LARGEST) & checked)):
            row, name = rows.start + int(bad[0, 0]), found[bad[0, 1]].name
            raise InputError(f"{columns.where(row)}: feature {name!r}: {fault}.")
