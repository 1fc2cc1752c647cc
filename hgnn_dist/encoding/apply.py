"""Apply an encoding to a graph's columns. A row's features depend on that row alone."""

from collections.abc import Callable

import numpy as np

from hgnn_dist.datasets.model_folder import HASHED, folder_digest
from hgnn_dist.datasets.readers.computed import Computed, joined
from hgnn_dist.datasets.readers.header import format_names
from hgnn_dist.datasets.reading import Encoding
from hgnn_dist.datasets.source import Source
from hgnn_dist.encoding.categories import category_codes
from hgnn_dist.encoding.columns import Columns
from hgnn_dist.encoding.drift import Drift, unclipped_notes
from hgnn_dist.encoding.hashing import hash_texts
from hgnn_dist.encoding.layout import MATRIX, Entry, is_plain, list_length, only_numbers
from hgnn_dist.encoding.lists import apply_list
from hgnn_dist.encoding.lookup import as_given, by_position, find_column, single_numbers
from hgnn_dist.encoding.numeric import NumberMap
from hgnn_dist.encoding.pretrained import Model, encode_texts
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import FeatureColumn
from hgnn_dist.graph.spool import Spool

Rows = Callable[[slice], np.ndarray]


def apply_encoding(
    encoding: Encoding, columns: Columns, source: Source
) -> tuple[np.ndarray | Spool | None, list[str]]:
    """Return the [N, F] features, which are computed as they are read if large, and notes.

    If `source` is read for a run, the notes name the numbers that are unlike those of training.

    Raises:
        InputError: If the graph lacks one of the encoding's columns, or has other values in it.
    """
    notes: list[str] = []
    if only_numbers(encoding) and not any(columns.find(entry["name"]) for entry in encoding):
        matrix = as_given(columns)
        length = 0 if matrix is None else matrix.shape[1]
        if matrix is not None and length == sum(map(list_length, encoding)):
            columns, notes = by_position(encoding, columns, matrix)
        elif is_plain(encoding):  # the first release recorded no columns; others check the width
            return matrix, unclipped_notes(matrix) if source.reader_version == 1 else []
    graph, found = columns.graph, [find_column(entry, columns, source) for entry in encoding]
    ends = np.cumsum([entry["width"] for entry in encoding])
    used = {column.name for column in found} | ({MATRIX} if graph.features_from_text else set())
    if extra := {column.name for column in columns.given} - used:
        notes.append(f"Features that the run lacks, ignored: {format_names(sorted(extra))}.")
    drift, for_run = Drift(columns.where), source.reading.encoding is not None
    parts: list[tuple[slice | np.ndarray, Spool]] = []
    singles = [i for i, entry in enumerate(encoding) if entry["kind"] in ("number", "date")]
    if singles:
        entries = [encoding[i] for i in singles]
        numbers = single_numbers(entries, [found[i] for i in singles], columns)
        convert = NumberMap(entries)
        places = np.r_[ends[singles] - 1 - convert.marked, ends[singles][convert.marked] - 1]
        shape = graph.num_nodes, len(places)
        parts.append((places, Computed(shape, lambda which: convert(numbers[which]))))
        if for_run:
            drift.add_numbers(entries, numbers)
    for entry, column, end in zip(encoding, found, ends, strict=True):
        span, shape = slice(end - entry["width"], end), (graph.num_nodes, entry["width"])
        if entry["kind"] == "list":
            parts.append((span, apply_list(entry, columns.lists(column))))
            if for_run:
                drift.add_list(entry, columns.lists(column))
        elif entry["kind"] == "text":
            parts.append((span, Computed(shape, _text(entry, column, columns, source))))
            if entry.get("columns") and entry["columns"] != (now := columns.text_sources):
                had = format_names(entry["columns"])
                notes.append(f"The run's text came from {had}, but this from {format_names(now)}.")
        elif entry["kind"] == "category":
            codes, more = category_codes(entry, columns.words(column))
            parts.append((span, Computed(shape, _one_hot(codes, entry["width"]))))
            notes += more
    return joined(parts, (graph.num_nodes, int(ends[-1]))), notes + drift.notes()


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
