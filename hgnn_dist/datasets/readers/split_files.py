"""A graph whose edges are in a file for each split, as knowledge graphs and ratings are shared."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import native, triples
from hgnn_dist.datasets.readers.edge_list import open_edges, read_edges
from hgnn_dist.datasets.readers.files import first_lines
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.datasets.readers.layout import TRIPLE
from hgnn_dist.datasets.readers.names import all_match
from hgnn_dist.datasets.readers.numbers import as_times
from hgnn_dist.datasets.readers.table import Table, concat_chunks
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

NAMES = {"train": "train(ing)?", "valid": "(val|valid|validation|dev)", "test": "test(ing)?"}
ENDING = r"\.(parquet|(txt|[ct]sv)(\.gz)?)"


def read_split_files(files: Files, data: DataConfig) -> Graph:
    """Read the files as one table of edges, with each file's name as the split of its rows."""
    top = first_lines(files["train"])[:1] if "txt" in files["train"].name.lower() else []
    has_maps = "entity2id" in files or "2id" in files["train"].name.lower()
    if top and "".join(top[0].split() if has_maps else top).isdecimal():
        return triples.read_triples(files, data)
    train = open_edges(files["train"], data)
    tables = {"train": read_edges(train, data)}
    guessed = train.header if train.by_position and set(train.header) >= {"src", "dst"} else []
    if guessed[2:] == ["weight"]:
        _refuse_three_integers(tables["train"])
    # A small file may not show which column is which, so the others follow the first.
    same = data.with_columns(names=tuple(guessed))
    for split in ("valid", "test"):
        if split in files and (files[split].suffix == ".parquet" or first_lines(files[split])):
            tables[split] = read_edges(open_edges(files[split], same if guessed else data), data)
    edges = replace(_joined(tables), directed=guessed == TRIPLE or tables["train"].directed)
    return native.graph_of_tables(edges, native.open_nodes(files, data), data)


def _refuse_three_integers(train: Table) -> None:
    if all(all_match(cells, r"^\d+$") for cells in train.columns.values()):
        raise InputError(
            f"{train.where(0)}: has three integers, of which any may be the relation. Set "
            "data.columns.names=[src,label,dst], [src,dst,label] or [src,dst,weight]."
        )


def _joined(tables: dict[str, Table]) -> Table:
    first, chunks = tables["train"], []
    for split, table in tables.items():
        if set(table.columns) != set(first.columns):
            raise InputError(f"{table.path}: has other columns than {first.path.name}.")
        if (table.lines is None) != (first.lines is None):
            raise InputError(f"{table.path}: must be text or Parquet like {first.path.name}.")
        columns = table.columns | {"split": pa.repeat(pa.scalar(split), len(table))}
        if "time" in columns and pa.types.is_temporal(columns["time"].type):  # units may differ
            columns["time"] = pa.array(as_times(columns["time"]))
        chunks.append(replace(table, columns=columns))
    starts = np.cumsum([0, *map(len, chunks)]).tolist()
    parts = tuple(zip(starts, (it.path for it in chunks), strict=False))
    return replace(concat_chunks(chunks), parts=parts)


TEXT_FILES = Format(
    name="a set of triples",
    expected="edges or triples in train.txt, with valid.txt and test.txt",
    read=read_split_files,
    required={"train": r"train(2id)?\.txt(\.gz)?"},
    optional={split: rf"{NAMES[split]}(2id)?\.txt(\.gz)?" for split in ("valid", "test")}
    | {role: rf"{role}\.txt(\.gz)?" for role in ("entity2id", "relation2id")},
    has_columns=True,
)
TABLES = Format(
    name="a table of edges for each split",
    expected="the same in train.csv, .tsv or .parquet",
    read=read_split_files,
    required={"train": NAMES["train"] + native.ENDING},
    optional={split: NAMES[split] + ENDING for split in ("valid", "test")}
    | {"nodes": "nodes" + native.ENDING},
    has_columns=True,
)
