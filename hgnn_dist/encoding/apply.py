"""Apply an encoding to a graph's columns. A row's features depend on that row alone."""

from collections.abc import Callable

import numpy as np

from hgnn_dist.datasets.model_folder import HASHED, folder_digest
from hgnn_dist.datasets.readers.computed import Computed, row_slices
from hgnn_dist.datasets.readers.features import LARGEST
from hgnn_dist.datasets.readers.header import format_names
from hgnn_dist.datasets.reading import Encoding
from hgnn_dist.datasets.source import Source
from hgnn_dist.encoding.categories import category_codes
from hgnn_dist.encoding.columns import Columns
from hgnn_dist.encoding.hashing import hash_texts
from hgnn_dist.encoding.layout import MATRIX, Entry, is_plain
from hgnn_dist.encoding.numeric import apply_numbers
from hgnn_dist.encoding.pretrained import Model, encode_texts
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import NODE_TEXT, FeatureColumn
from hgnn_dist.graph.spool import Spool

Rows = Callable[[slice], np.ndarray]


def apply_encoding(
    encoding: Encoding, columns: Columns, source: Source
) -> tuple[np.ndarray | Spool | None, list[str]]:
    """Return the [N, F] features, which are computed as they are read if large, and notes.

    Raises:
        InputError: If the graph lacks one of the encoding's columns, or has other values in it.
    """
    graph, table = columns.graph, columns.table
    if is_plain(encoding):
        names = [entry["name"].lower() for entry in encoding]
        given = [column for column in columns.given if column.name != NODE_TEXT]
        theirs = [column.name.lower() for column in given]
        as_given = not table or (table.clean and all(column.span for column in given))
        # Numbers that need no encoding may come under other names, or as a matrix.
        if (names == theirs and as_given) or sorted(names) != sorted(theirs):
            if not as_given:
                _check_as_given([column for column in given if column.kind != "list"], columns)
            return graph.features, []
    found = [_find(entry, columns, source) for entry in encoding]
    ends = np.cumsum([entry["width"] for entry in encoding])
    notes = []
    used = {column.name for column in found} | ({MATRIX} if graph.features_from_text else set())
    if extra := {column.name for column in columns.given} - used:
        notes.append(f"Features that the run lacks, ignored: {format_names(sorted(extra))}.")
    parts: list[tuple[slice | np.ndarray, Rows]] = []
    singles = [i for i, entry in enumerate(encoding) if entry["kind"] in ("number", "date")]
    if singles:
        entries = [encoding[i] for i in singles]
        wide = np.array([entry["width"] == 2 for entry in entries])
        places = np.r_[ends[singles] - 1 - wide, ends[singles][wide] - 1]
        parts.append((places, _numbers(entries, [found[i] for i in singles], wide, columns)))
    for entry, column, end in zip(encoding, found, ends, strict=True):
        span = slice(end - entry["width"], end)
        if entry["kind"] == "list":
            parts.append((span, columns.lists(column).__getitem__))
        elif entry["kind"] == "text":
            parts.append((span, _text(entry, column, columns, source)))
            if entry.get("columns") and entry["columns"] != (now := columns.text_sources):
                had = format_names(entry["columns"])
                notes.append(f"The run's text came from {had}, but this from {format_names(now)}.")
        elif entry["kind"] == "category":
            codes, more = category_codes(entry, columns.words(column))
            parts.append((span, _one_hot(codes, entry["width"])))
            notes += more

    def rows(which: slice) -> np.ndarray:
        features = np.empty((which.stop - which.start, ends[-1]), np.float32)
        for place, part in parts:
            features[:, place] = part(which)
        return features

    return Computed((graph.num_nodes, int(ends[-1])), rows).settled(), notes


def _check_as_given(singles: list[FeatureColumn], columns: Columns) -> None:
    """Refuse gaps and words, for a run that has no way of encoding them."""
    numbers = columns.numbers(singles, ["number"] * len(singles))
    fault = "is blank or too large, and the run was trained on no such column. Correct it"
    _refuse_unfit(numbers, np.ones(len(singles), bool), singles, columns, fault)


def _find(entry: Entry, columns: Columns, source: Source) -> FeatureColumn:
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
    if width != (entry["width"] if kind == "list" else None) or (
        kind in ("category", "text") and column.cells is None
    ):
        has = f"lists of {width}" if width else "single values"
        had = f"lists of {entry['width']}" if kind == "list" else f"a {kind}"
        raise InputError(f"{source.data.path}: {name} holds {has}, but the run had {had} there.")
    return column


def _numbers(
    entries: Encoding, found: list[FeatureColumn], wide: np.ndarray, columns: Columns
) -> Rows:
    """Return the values of all single numbers, followed by the indicators of those in `wide`."""
    numbers = columns.numbers(found, [entry["kind"] for entry in entries])
    unscaled = np.array(["knots" not in entry for entry in entries])
    if unscaled.any() and columns.table and not columns.table.clean:
        filled = Computed(numbers.shape, lambda which: np.nan_to_num(numbers[which]))
        fault = "is not finite as float32. Correct it, or train with data.scale=true"
        _refuse_unfit(filled, unscaled, found, columns, fault)

    def rows(which: slice) -> np.ndarray:
        values, gaps = apply_numbers(entries, numbers[which])
        return np.hstack([values, gaps[:, wide]])

    return rows


def _refuse_unfit(
    numbers: Spool, checked: np.ndarray, found: list[FeatureColumn], columns: Columns, fault: str
) -> None:
    """Raise for the first value in the `checked` columns that is not a finite float32."""
    for rows in row_slices(numbers):
        if len(bad := np.argwhere(~(np.abs(numbers[rows]) <= LARGEST) & checked)):
            row, name = rows.start + int(bad[0, 0]), found[bad[0, 1]].name
            raise InputError(f"{columns.where(row)}: feature {name!r}: {fault}.")


def _one_hot(codes: np.ndarray, width: int) -> Rows:
    return lambda which: codes[which, None] == np.arange(width)


def _text(entry: Entry, column: FeatureColumn, columns: Columns, source: Source) -> Rows:
    given = source.data.text_encoder
    name = entry.get("model", HASHED) if given == HASHED else given
    digest = folder_digest(name)
    same = digest == entry.get("revision") if digest else name == entry.get("model", HASHED)
    if not same:
        raise InputError(
            f"data.text_encoder={name} is not the encoder that the run was trained with, or its "
            f"files have changed. The run used {entry.get('model', HASHED)}."
        )
    if name == HASHED:
        vectors = hash_texts(columns.words(column), entry["width"])
    else:
        model = Model(name, entry["revision"], entry["width"])
        vectors = encode_texts(model, columns.words(column), source.run_on_workers)
    return vectors if entry["gain"] == 1 else lambda which: vectors(which) * entry["gain"]
