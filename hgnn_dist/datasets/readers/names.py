"""Read node ids and labels, and encode labels as integers.

A "name" is an id or a label as the user wrote it: an integer or a string, so "007" is never 7.
"""

import re
import unicodedata

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.table import Table, is_text, matches
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING

ENDS = ("src", "dst")  # the columns that hold the endpoints of an edge
INTEGER = r"^(0|-?[1-9]\d*)$"
WHOLE_FLOAT = r"^(0|-?[1-9]\d*)\.0$"  # how pandas writes an integer column that has a blank
MOST_COMPARED = 50_000  # labels; more are captions, not classes

Labels = tuple[np.ndarray | None, tuple[int | str, ...]]


def read_names(table: Table, column: str, *, blanks: bool = False) -> pa.Array:
    """Return a column as int64 or strings. A blank cell is an error, or null if `blanks`."""
    values = table.columns[column]
    if pa.types.is_floating(values.type):
        exact = 2 ** (np.finfo(values.type.to_pandas_dtype()).nmant + 1)
        numbers = values.to_numpy(zero_copy_only=False).astype(np.float64)
        gaps = np.isnan(numbers)
        table.refuse(~gaps & (numbers != np.trunc(numbers)), column, "is not a whole number")
        inexact = abs(numbers) >= exact
        table.refuse(inexact, column, "is too large for a float. Store it as an integer")
        values = pa.array(numbers, mask=gaps).cast(pa.int64())
    elif values.type == pa.uint64() or pa.types.is_decimal(values.type):
        values = as_integers(values.cast(pa.string()))
    elif pa.types.is_integer(values.type) or values.type in (pa.bool_(), pa.null()):
        values = values.cast(pa.int64())
    elif is_text(values):
        if table.lines is not None:
            table.refuse(
                _holds_rows(table, column), column, "runs over a line end. Check its quotes"
            )
        values = pc.if_else(matches(values, r"\S"), values, None).cast(pa.string())
    else:
        raise InputError(
            f"{table.path}: column {column!r} holds {values.type}, not integers or strings."
        )
    if not blanks:
        table.refuse(values.is_null(), column, "is blank")
    return values


def _holds_rows(table: Table, column: str) -> np.ndarray:
    """Return a mask of the cells that may be rows which two stray quotes have joined.

    Such a cell has the rest of one row before its first line break, and the start of another
    after its last. Any other line break in a quoted cell is part of its text.
    """
    roles, cell = [role for _, role in table.header], f"[^{table.separator}\\n]*"
    if not table.separator or column not in roles:
        return matches(table.columns[column], "\n")
    before, cells = roles.index(column), f"(?:{cell}[{table.separator}])"
    if not (broken := matches(table.columns[column], "\n")).any():
        return broken
    after = len(roles) - 1 - before
    pattern = f"^{cells * after}[^\\n]*\\n(?s:.*\\n)?{cells * before}[^\\n]*$"
    return matches(table.columns[column], pattern)


def as_integers(strings: pa.Array) -> pa.Array:
    """Convert strings to int64 if that loses nothing, and otherwise return them unchanged."""
    try:
        return strings.cast(pa.int64()) if all_match(strings, INTEGER) else strings
    except pa.ArrowInvalid:
        return strings


def infer_integers(table: Table, names: pa.Array) -> pa.Array:
    """Apply `as_integers` to a column of a text file. Parquet has types, so its strings stay."""
    return as_integers(names) if table.lines is not None and is_text(names) else names


def prefix_ids(graphs: pa.Array, ids: pa.Array) -> pa.Array:
    """Prefix each id with its member graph, as in "3:17", to make it unique across graphs."""
    return pc.binary_join_element_wise(graphs.cast(pa.string()), ids.cast(pa.string()), ":")


def read_unsigned(table: Table, column: str) -> np.ndarray:
    """Parse a text column of non-negative integers into [R] int64."""
    cells = table.columns[column]
    table.refuse(pc.invert(pc.ascii_is_decimal(cells)), column, "should be a whole number")
    table.refuse(pc.greater(pc.binary_length(cells), 18), column, "is too large")
    return cells.cast(pa.int64()).to_numpy()


def read_labels(table: Table) -> Labels:
    """Encode the table's "label" column as `encode_labels` does, if there is one."""
    if "label" not in table.columns:
        return None, ()
    labels = read_names(table, "label", blanks=True)
    if table.lines is not None and is_text(labels) and all_match(labels, WHOLE_FLOAT):
        labels = pc.utf8_slice_codeunits(labels, 0, -2)
    return encode_labels(infer_integers(table, labels))


def encode_labels(labels: pa.Array) -> Labels:
    """Encode [R] labels as integers.

    Returns:
        [R] int64 positions in the classes, with MISSING for null, and the sorted classes.
        If every label is null, (None, ()).
    """
    classes = labels.drop_null().unique().sort()
    if not len(classes):
        return None, ()
    codes = pc.index_in(labels, classes).fill_null(MISSING)
    return codes.to_numpy().astype(np.int64), tuple(classes.to_pylist())


def lookalike_notes(classes: tuple[int | str, ...]) -> tuple[str, ...]:
    """Return a note on the first two labels that differ only in case, spaces or punctuation."""
    seen: dict[str, str] = {}
    for label in map(str, classes[:MOST_COMPARED]):
        other = seen.setdefault(_bare(label), label)
        if composed(other) != composed(label):
            return (f"Labels {other!r} and {label!r} look alike but are separate classes.",)
    return ()


def composed(label: str) -> str:
    """Return the one spelling of all text that Unicode holds to be the same as this."""
    return unicodedata.normalize("NFC", label)


def _bare(label: str) -> str:
    """Reduce a label to its letters, digits and symbols. A number keeps its sign and its marks."""
    text = unicodedata.normalize("NFKC", label).casefold().removesuffix(".0")
    if text.isalnum():
        return text
    numeric = {it.start() for it in re.finditer(r"(?<![^\d])\S(?=\d)|#", text)}
    kinds = enumerate(map(unicodedata.category, text))
    return "".join(text[i] for i, kind in kinds if kind[0] not in "PZC" or i in numeric) or text


def all_match(strings: pa.Array, pattern: str) -> bool:
    """Return whether every string that is not null matches the pattern."""
    # Most columns fail within the first rows, which saves a pass over millions of them.
    return all(matches(part.drop_null(), pattern).all() for part in (strings[:100], strings))
