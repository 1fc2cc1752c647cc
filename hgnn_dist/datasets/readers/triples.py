"""Knowledge graphs as WN18 and OpenKE publish them: integer triples, and maps to their names."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.columns import named_columns
from hgnn_dist.datasets.readers.delimited import read_headerless
from hgnn_dist.datasets.readers.format import Files
from hgnn_dist.datasets.readers.lines import Lines, read_lines
from hgnn_dist.datasets.readers.names import as_integers, encode_labels, read_unsigned
from hgnn_dist.datasets.readers.table import Table, matches
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Arcs, Graph

SPLITS = ("train", "valid", "test")
MAP_ROW = r"^\s*(?P<name>.*\S)\s+(?P<id>\d+)\s*$"  # a name may hold spaces and commas


def read_triples(files: Files, data: DataConfig) -> Graph:
    """Read all the splits as one directed graph, with the relations as edge labels."""
    if keys := named_columns(data.columns):
        raise InputError(
            f"{files['train']}: has fixed columns. Leave data.columns.{min(keys)} out."
        )
    present = [code for code, split in enumerate(SPLITS) if split in files]
    splits = (_read_counted_rows(files[SPLITS[code]]) for code in present)
    tables = [read_headerless(rows, ["head", "tail", "relation"]) for rows in splits]
    ids, ends = _look_up(tables, ["head", "tail"], files.get("entity2id"))
    relations, kinds = _look_up(tables, ["relation"], files.get("relation2id"))
    codes, classes = encode_labels(relations)
    labels = None if codes is None else codes[kinds[:, 0]]
    split = np.repeat(np.array(present, np.int8), [len(table) for table in tables])
    return Graph.from_arcs(ids, Arcs(ends, labels, classes, directed=True, split=split))


def _read_counted_rows(path: Path) -> Lines:
    """Return the rows after the first line, which must be their count."""
    lines = read_lines(path)
    count, rows = lines.head()[0].strip(), lines[1:]
    if not count.isdecimal():
        raise lines.error(0, "should be the number of rows that follow, as in WN18 and OpenKE")
    if int(count) != len(rows.text):
        fault = f"counts the rows, but {len(rows.text):,} follow"
        raise lines.error(0, f"{fault}. Complete the file or correct the count")
    return rows


def _look_up(
    tables: list[Table], columns: list[str], path: Path | None
) -> tuple[pa.Array, np.ndarray]:
    """Return the names in the map at `path`, and [R, len(columns)] each cell's position in them.

    Without a map, the distinct numbers serve as the names.
    """
    cells = [np.column_stack([read_unsigned(table, name) for name in columns]) for table in tables]
    used = np.concatenate(cells)
    if path is None:
        numbers = np.unique(used)
        return pa.array(numbers), np.searchsorted(numbers, used)
    names, numbers = _read_map(path)
    for table, part in zip(tables, cells, strict=True):
        for column, known in zip(columns, np.isin(part, numbers).T, strict=True):
            table.refuse(~known, column, f"is not in {path.name}. Rows are head, tail, relation")
    order = np.argsort(numbers)
    return names.take(order), np.searchsorted(numbers[order], used)


def _read_map(path: Path) -> tuple[pa.Array, np.ndarray]:
    rows = _read_counted_rows(path)
    malformed = ~matches(rows.text, MAP_ROW)
    rows.refuse(malformed, "should be a name, a tab or space, and a whole number")
    names, ids = pc.extract_regex(rows.text, MAP_ROW).flatten()
    table = Table(path, {"name": names, "id": ids}, rows.numbers)
    numbers = read_unsigned(table, "id")
    table.refuse_repeats("name", names)
    table.refuse_repeats("id", pa.array(numbers))
    return as_integers(names.cast(pa.string())), numbers
