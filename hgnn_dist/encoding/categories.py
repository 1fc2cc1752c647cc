"""Columns of categories, as one-hot vectors."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.encoding.layout import Entry, new_entry
from hgnn_dist.graph.graph import FeatureColumn

MAX_LEVELS = 512  # the rarer values share one more column


def fit_category(column: FeatureColumn, fit_on: np.ndarray) -> tuple[Entry, list[str]]:
    """Return the entry with the column's `levels`, commonest first, and notes.

    Spellings that differ only in case or spacing are one level, unless the user forced the kind.
    """
    assert column.cells is not None
    counts: Counter[str] = Counter()
    for value, count in zip(*pc.value_counts(column.cells.filter(fit_on)).flatten(), strict=True):
        counts[_written(value.as_py())] += count.as_py()
    spellings: dict[str, list[str]] = {}
    for value in _commonest_first(counts):
        spellings.setdefault(_folded(value), []).append(value)
    if not column.forced:
        counts = Counter({it[0]: sum(counts[value] for value in it) for it in spellings.values()})
    levels = _commonest_first(counts)[:MAX_LEVELS]
    width = len(levels) + (len(counts) > MAX_LEVELS)
    entry = new_entry(column.name, "category", width, levels=levels)
    return entry, list(_notes(column, list(spellings.values()), len(counts)))


def category_codes(entry: Entry, cells: pa.Array) -> tuple[np.ndarray, list[str]]:
    """Return each cell's [N] position in the vector, or -1 for none, and notes."""
    exact = {level: i for i, level in enumerate(entry["levels"])}
    folded = {_folded(level): i for level, i in reversed(exact.items())}
    encoded = cells.fill_null("").dictionary_encode()
    values = list(map(_written, encoded.dictionary.to_pylist()))
    other = len(exact) if entry["width"] > len(exact) else -1
    known = np.array([exact.get(it, folded.get(_folded(it), other)) for it in values], np.int32)
    codes = known[np.asarray(encoded.indices)]
    if not (unseen := int((codes < 0).sum())):
        return codes, []
    example = quote(values[known.argmin()])
    note = f"Cells of {entry['name']} with a category unseen in training: {unseen:,}, as {example}."
    return codes, [note]


def _notes(column: FeatureColumn, spellings: list[list[str]], levels: int) -> Iterator[str]:
    if variants := next((it for it in spellings if len(it) > 1), None):
        pair = f"such as {quote(variants[0])} and {quote(variants[1])}"
        outcome = "are read as one. To keep them apart, name it in data.columns.categories"
        if column.forced:
            outcome = "are kept apart. To merge them, name it only in data.columns.features"
        yield f"Values of {column.name} that differ only in case or spacing, {pair}, {outcome}."
    if levels > MAX_LEVELS:
        yield (
            f"{column.name} has {levels:,} categories, and all but the {MAX_LEVELS} commonest are "
            "read as one. data.columns.text would tell them apart."
        )


def _commonest_first(counts: Counter[str]) -> list[str]:
    return sorted(counts, key=lambda value: (-counts[value], value))


def _written(value: str | None) -> str:
    """Drop the .0 with which pandas writes integers in a column that has blanks."""
    return re.sub(r"^(-?\d+)\.0$", r"\1", value or "")


def _folded(value: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split())
