"""Guess what the two or three unnamed columns of an edge list hold, or say that one cannot."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.lines import Lines
from hgnn_dist.datasets.readers.names import all_match
from hgnn_dist.datasets.readers.numbers import is_missing
from hgnn_dist.datasets.readers.table import NUMERAL, matches

TRIPLE = ["src", "label", "dst"]
DATE = r"^\d{4}[-/]\d\d?[-/]\d\d?|^\d\d?[-/.]\d\d?[-/.]\d{4}"
ADD_HEADER = (
    "Start the file with a header that names the two ends src and dst, give its own names for them "
    "as data.columns.src=NAME data.columns.dst=NAME, or name every column as in "
    "data.columns.names=[src,dst,weight,time]"
)
PATH = r" [>»] |^[a-z]__.*; ?[a-z]__"  # A > B, or the lineages of Greengenes
CLEARLY_MORE = 5  # times as many distinct values
SAMPLE = 100_000  # rows


def all_numbers(*columns: pa.Array) -> bool:
    return all(all_match(column, NUMERAL) for column in columns)


def starts_with_header(lines: Lines, columns: list[pa.Array]) -> bool:
    """Return whether the first row is a header rather than an edge. Raise if it may be either."""
    if len(columns[0]) == 1:
        return False
    top = pa.concat_arrays([column[:1] for column in columns[:2]])
    words = ~matches(top, NUMERAL)
    third_is_named = len(columns) > 2 and matches(columns[2][:1], r"^\pL").all()
    if third_is_named and all_numbers(columns[2][1:]) and not is_missing(columns[2][:1]).all():
        raise lines.error(0, f"does not say which columns are the ends. {ADD_HEADER}")
    rest = [column[1:] for column in columns]
    if words.all() and len(columns) == 2 and all_numbers(*rest):
        return True
    # An edge whose ends occur nowhere else is still an edge if they are numbered like the others.
    sample = pa.concat_arrays([column[:10_000] for column in rest[:2]])
    shapes = [pc.replace_substring_regex(ids, r"\d+", "0") for ids in (top, sample)]
    if pc.any(pc.is_in(*shapes)).as_py() or not matches(top, ".").all():
        return False
    if third_is_named:
        top = pa.concat_arrays([top, columns[2][:1]])
    if any(pc.any(pc.is_in(column, top)).as_py() for column in rest[: len(top)]):
        return False
    either = "Set data.first_line=header or data.first_line=edge. Or"
    raise lines.error(
        0, f"may be a header or an edge. {either} {ADD_HEADER[0].lower()}{ADD_HEADER[1:]}"
    )


def guess_layout(
    lines: Lines, columns: list[pa.Array], separator: str, notes: list[str]
) -> list[str]:
    """Return the role of each column, and add a note on any that is a guess.

    Raises:
        InputError: If the content fits two layouts equally well.
    """
    if len(columns) == 2:
        has_paths = [2 * matches(it[:SAMPLE], PATH).sum() > len(it[:SAMPLE]) for it in columns]
        if has_paths == [False, True]:
            return ["id", "path"]
        return ["path", "column 2"] if has_paths[0] and all_numbers(columns[1]) else ["src", "dst"]
    if matches(columns[0][:SAMPLE], "^[dk]__").all() and matches(columns[1][:SAMPLE], "^p__").all():
        return ["kingdom", "phylum", "class"]
    first, second, third = (column[:SAMPLE] for column in columns)
    filled = third.filter(~is_missing(third))
    other = "[src,dst,label]"
    if 2 * matches(filled, DATE).sum() > len(filled):
        layout = ["src", "dst", "time"]
    elif 2 * matches(filled, NUMERAL).sum() < len(filled):
        middle = _relation_is_in_the_middle(lines, first, second, third)
        layout, other = (TRIPLE, other) if middle else (["src", "dst", "label"], "[src,label,dst]")
    elif _numbers_joined_by_words(first, second, third):
        layout, other = TRIPLE, "[src,dst,weight]"
    else:
        _check_weights(lines, columns, separator)
        layout = ["src", "dst", "weight"]
        other = "[src,label,dst] or [src,dst,label] or [src,dst,time]"
        other += (
            ". If the ends are two kinds of node, such as users and items, set data.bipartite=true"
        )
    notes.append(
        f"{lines.path.name} has no header, and its columns are read as {', '.join(layout)}. "
        f"If they are something else, set data.columns.names, as in {other}."
    )
    return layout


def _shared(column: pa.Array, other: pa.Array) -> int:
    return int(pc.sum(pc.is_in(column.unique(), other)).as_py())


def _relation_is_in_the_middle(lines: Lines, first: pa.Array, *rest: pa.Array) -> bool:
    """Choose between two columns of words: the ids are more like the first, and more varied."""
    middle, last = (
        (
            all_numbers(column) and all_numbers(first),
            _shared(column, first),
            matches(column, "_").any() == matches(first, "_").any(),
        )
        for column in rest
    )
    if middle != last:
        return last > middle
    in_middle, in_last = (len(column.unique()) for column in rest)
    if in_last < in_middle < CLEARLY_MORE * in_last:
        raise lines.error(
            0,
            "may have its relation in the middle or at the end. Set "
            "data.columns.names=[src,label,dst] or data.columns.names=[src,dst,label]",
        )
    return in_middle <= in_last


def _numbers_joined_by_words(first: pa.Array, second: pa.Array, third: pa.Array) -> bool:
    """Tell `701 binds 702` from a numbered user, a named item and a rating."""
    if matches(second, NUMERAL).any() or not all_match(third, r"^\d+$"):
        return False
    if not all_match(first, r"^\d+$"):
        return _shared(third, first) > _shared(second, first) and _has_few_values(second, third)
    return (
        len(first) == 1
        or _has_few_values(second, third)
        or (len(second.unique()) <= len(third.unique()) and _shared(third, first) > 0)
    )


def _has_few_values(column: pa.Array, other: pa.Array) -> bool:
    return len(column.unique()) < len(other.unique())


def _check_weights(lines: Lines, columns: list[pa.Array], separator: str) -> None:
    """Raise unless the third of three unnamed columns is clearly a weight, and not a node id."""
    leading, _, third = columns
    if not all_match(third, NUMERAL):
        words = ~matches(third, NUMERAL) & ~is_missing(third)
        lines.refuse(words, f"has a third cell that is not a weight. {ADD_HEADER}")
    if separator == " " or len(third) < 3 or not all_match(leading, r"^\d{1,18}$"):
        return
    index = leading.cast(pa.int64()).to_numpy()
    counts_rows = index[0] <= 1 and (np.diff(index) == 1).all()
    if counts_rows and all_match(third, r"^\d+$") and len(third.unique()) > 1:
        raise lines.error(0, f"may start with a row number or end with a weight. {ADD_HEADER}")
