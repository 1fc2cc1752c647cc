"""Read the optional columns of a table: weights, times and direction of edges, splits and types.

A column that has such a role by a name such as `rating`, or that mostly holds something else, is
ignored with a note if a cell does not fit. Otherwise that is an error.
"""

from collections.abc import Callable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.header import key_of
from hgnn_dist.datasets.readers.names import encode_labels, read_labels, read_names
from hgnn_dist.datasets.readers.numbers import as_numbers, as_times, is_missing
from hgnn_dist.datasets.readers.table import LISTS, Table, first_true, is_text, matches, quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, TEST, TRAIN, VAL, Arcs

SPLIT_NAMES = {"train": TRAIN, "val": VAL, "test": TEST}
SPLIT_NAMES |= {"training": TRAIN, "valid": VAL, "validation": VAL, "testing": TEST, "dev": VAL}
UNKNOWN_SPLIT = "is unknown. Use train, val, test or a blank"
MASKS = {"train_mask": TRAIN, "val_mask": VAL, "test_mask": TEST}
NO_LABEL = r"^-?\d*\.\d*[1-9]\d*$|\n"  # fractions, and paragraphs
DIRECTIONS = r"(?i)^(|(un)?directed|mutual)$"  # Gephi's column Type
LABEL_LISTS = "alternatives"  # the role of edge labels that are lists, which only a query may have
BLANK_WEIGHTS = "Blank weights in"  # the start of a note


def lists_of_labels(source: object) -> InputError:
    return InputError(
        f"{source}: its edges' labels are lists, not integers or strings. Give each label a row of "
        "its own."
    )


def read_arcs(edges: Table, ends: np.ndarray) -> tuple[Arcs, Table]:
    """Attach a table's labels, weights, times, splits and direction to its edges.

    Args:
        edges: A table with a row for each edge, and any of the roles of `Roles.for_edges`.
        ends: [A, 2] the node numbers of each row's source and destination.

    Returns:
        The arcs, and the table with notes on what was assumed and without the ignored columns.
    """
    edges = resolve_label_columns(edges)
    if "graph" in edges.columns:
        note = (
            f"Column {edges.name('graph')} of {edges.path.name} ignored: an id is one node in all "
            "graphs. If ids restart in each, add a table of nodes with the same column."
        )
        edges = edges.recast("graph", "").noting(note)
    weights, edges = _read(edges, "weight", _as_weights, "is not a number that fits in float32")
    fault = "is not a number or an unambiguous date. Write dates as in 2024-01-31"
    times, edges = _read(edges, "time", as_times, fault)
    split, edges = _read(edges, "split", _as_splits, UNKNOWN_SPLIT)
    if weights is not None and (blank := np.isnan(weights)).any():
        edges = edges.noting(f"{BLANK_WEIGHTS} {edges.path.name} read as 1: {blank.sum():,}.")
        weights = np.where(blank, np.float32(1), weights)
    split = None if split is None else np.nan_to_num(split, nan=MISSING).astype(np.int8)
    if "label" in edges.columns and isinstance(edges.columns["label"].type, LISTS):
        texts = [str(it) if it else None for it in edges.columns["label"].to_pylist()]
        labels, edges = (
            encode_labels(pa.array(texts, pa.string())),
            edges.recast("label", LABEL_LISTS),
        )
    else:
        labels = read_labels(edges)
    arcs = Arcs(ends, *labels, edges.directed, True, weights, times, split)
    if "direction" not in edges.columns:
        return arcs, edges
    one_way = matches(edges.columns["direction"], "(?i)^directed$")
    both_ways = matches(edges.columns["direction"], "(?i)^(undirected|mutual)$")
    if not one_way.any():
        return arcs, edges
    rows = np.r_[np.arange(len(ends)), np.flatnonzero(both_ways)]
    ends = np.concatenate([ends, ends[both_ways, ::-1]])
    return arcs.take(rows)._replace(ends=ends, directed=True), edges


def read_split(nodes: Table) -> np.ndarray | None:
    """Return [N] int8 split codes from the "split" column or DGL's masks. None if it is blank."""
    if masks := [role for role in MASKS if role in nodes.columns]:
        split = np.full(len(nodes), MISSING, np.int8)
        for role in masks:
            marked = matches(nodes.columns[role].cast(pa.string()), r"(?i)^(true|1(\.0)?)$")
            nodes.refuse(marked & (split != MISSING), role, "puts the node in a second split")
            split[marked] = MASKS[role]
        return split
    if "split" not in nodes.columns:
        return None
    names = read_names(nodes, "split", blanks=True)
    codes = _as_splits(names)
    nodes.refuse(np.isnan(codes) & ~is_missing(names), "split", UNKNOWN_SPLIT)
    return None if np.isnan(codes).all() else np.nan_to_num(codes, nan=MISSING).astype(np.int8)


def resolve_label_columns(edges: Table) -> Table:
    """Tell Gephi's `Type` from a label, and drop a column that is a label only by a like name."""
    cells = edges.columns.get("direction")
    if cells is not None and not (is_text(cells) and matches(cells.unique(), DIRECTIONS).all()):
        edges = edges.recast("direction", "" if "label" in edges.columns else "label")
    cells, name = edges.columns.get("label"), edges.name("label")
    if cells is None or "label" in edges.chosen or name.lower() == "label":
        return edges
    if pa.types.is_integer(cells.type) or (
        is_text(cells) and not matches(cells[:1000], NO_LABEL).any()
    ):
        return edges
    return edges.recast("label", "").noting(
        f"Column {name} of {edges.path.name} ignored: it holds no labels."
    )


def _read(
    table: Table, role: str, parse: Callable[[pa.Array], np.ndarray], fault: str
) -> tuple[np.ndarray | None, Table]:
    """Parse a column to floats, with NaN for blanks. The values are None if it is not usable."""
    if (cells := table.columns.get(role)) is None:
        return None, table
    values = parse(cells)
    if (good := np.isfinite(values)).all():
        return values, table
    bad = ~good & ~is_missing(cells)
    key = key_of(role, of_edges=True)
    if role in table.chosen or (table.name(role).lower() == role and bad.sum() <= good.sum()):
        table.refuse(bad, role, f"{fault}. Correct it, or ignore the column with {key}=none")
    elif (row := first_true(bad)) is not None:
        where = table.place(row)
        note = (
            f"Column {table.name(role)} ignored: in {where}, {quote(cells[row].as_py())} {fault}."
        )
        return None, table.recast(role, "").noting(note)
    return (values, table) if good.any() else (None, table.recast(role, ""))


def _as_weights(cells: pa.Array) -> np.ndarray:
    with np.errstate(over="ignore"):
        return as_numbers(cells).astype(np.float32)


def _as_splits(cells: pa.Array) -> np.ndarray:
    if not is_text(cells):
        return np.full(len(cells), np.nan)
    found = pc.index_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), pa.array(list(SPLIT_NAMES)))
    return np.array([*SPLIT_NAMES.values(), np.nan], np.float32)[found.fill_null(-1).to_numpy()]
