"""Attach the other columns of a table of paths to its nodes: ids, names, labels and features."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import ColumnsConfig
from hgnn_dist.datasets.readers.ends import bare
from hgnn_dist.datasets.readers.features import split_off_features
from hgnn_dist.datasets.readers.hierarchies import tree as trees
from hgnn_dist.datasets.readers.hierarchies.breadcrumbs import PATH_HEADER
from hgnn_dist.datasets.readers.hierarchies.level_names import CATEGORY_ID, ITEM_ID, TAXON_ID
from hgnn_dist.datasets.readers.hierarchies.tree import Paths, Tree
from hgnn_dist.datasets.readers.names import read_names
from hgnn_dist.datasets.readers.nodes import with_node_columns
from hgnn_dist.datasets.readers.table import Table, is_text
from hgnn_dist.graph.graph import MISSING, Arcs, Graph


def graph_of_rows(rows: Table, paths: Paths, columns: ColumnsConfig) -> Graph:
    """Build the hierarchy of a table whose rows are either its categories, or items in them."""
    tree = trees.merge_paths(paths, rows)
    names = _text(rows, "name") if "name" in rows.columns else None
    categories = _rows_are_categories(rows, tree, names)
    if not categories and "id" not in rows.chosen and re.fullmatch(CATEGORY_ID, _id_header(rows)):
        rows = rows.noting(f"Column {rows.name('id')} ignored: it is not the id of an item.")
        rows = rows.recast("id", "")
    if not categories and (key := next((it for it in ("id", "name") if it in rows.columns), None)):
        rows = rows.noting(
            f"Each {rows.name(key)} read as a leaf under its row's path. "
            "data.columns.id names another column, or none."
        )
    if "id" in rows.columns and not categories:
        tree, arcs, owners = _with_items(tree, rows)
    else:
        if "id" in rows.columns:
            tree = trees.with_own_ids(tree, rows, read_names(rows, "id"))
            rows = rows.noting(f"Each {rows.name('id')} read as the id of its row's last name.")
        elif names is not None and not categories:
            tree = trees.merge_paths(_extended(paths, names), rows)
        arcs, owners = tree.arcs, tree.last
    first = trees.first_rows(owners, len(tree.ids))
    notes = [*tree.notes, *trees.lone_notes(tree.ids, arcs)]
    if empty := int((owners == MISSING).sum()):
        notes.append(f"Rows without a path skipped: {empty:,}.")
    if repeats := len(rows) - empty - int((first != MISSING).sum()):
        notes.append(f"Rows that repeat a node: {repeats:,}. Its first row describes it.")
    return _described(tree, arcs, rows.noting(*notes), first, columns)


def _rows_are_categories(rows: Table, tree: Tree, names: pa.Array | None) -> bool:
    """Tell whether a row's id and name belong to the last node of its path, or to a leaf below."""
    last, header = tree.last, _id_header(rows)
    if (last == MISSING).any() or re.fullmatch(ITEM_ID, header):
        return False
    if "id" in rows.columns:
        ids = read_names(rows, "id").dictionary_encode().indices.to_numpy().astype(np.int64)
        if len(np.unique(ids * len(tree.ids) + last)) > len(np.unique(last)):
            return False
    if names is not None:
        return not pc.not_equal(names, tree.names.take(last)).true_count
    # A table of categories lists the parents too.
    return bool(
        np.isin(last, tree.parents).any()
        or re.fullmatch(f"{CATEGORY_ID}|{TAXON_ID}", header)
        or ("path" in rows.columns and re.fullmatch(PATH_HEADER, rows.name("path")))
    )


def _id_header(rows: Table) -> str:
    return bare(rows.name("id")) if "id" in rows.columns else ""


def _text(rows: Table, role: str) -> pa.Array:
    """Return a column as [R] strings on one line each, with null for a blank."""
    cells = rows.columns[role]
    cells = (cells if is_text(cells) else read_names(rows, role, blanks=True)).cast(
        pa.large_string()
    )
    cells = pc.utf8_trim_whitespace(pc.replace_substring(cells, "\n", " "))
    return pc.if_else(pc.equal(cells, ""), pa.scalar(None, cells.type), cells)


def _extended(paths: Paths, names: pa.Array) -> Paths:
    """Put each of the [R] names that is not null at the end of its row's path."""
    rows = np.concatenate([paths.rows, np.flatnonzero(names.is_valid())])
    order = np.argsort(rows, kind="stable")
    joined = pa.concat_arrays([paths.names, names.drop_null()])
    return paths._replace(names=joined.take(order), rows=rows[order])


def _with_items(tree: Tree, rows: Table) -> tuple[Tree, Arcs, np.ndarray]:
    """Add a leaf for each id, under the path of each of its rows. Return the rows' [R] leaves."""
    items = read_names(rows, "id", blanks=True).dictionary_encode()
    codes = items.indices.fill_null(MISSING).to_numpy().astype(np.int64)
    owners = np.where(codes == MISSING, tree.last, codes + len(tree.ids))
    ids, names = (pa.concat_arrays([it, items.dictionary.cast(it.type)]) for it in tree[:2])
    trees.refuse_shared_ids(ids, trees.first_rows(owners, len(ids)), rows)
    placed = np.unique((owners * len(ids) + tree.last)[(codes != MISSING) & (tree.last != MISSING)])
    ends = np.concatenate([tree.arcs.ends, np.stack(np.divmod(placed, len(ids)), axis=1)])
    return tree._replace(ids=ids, names=names), Arcs(ends, hierarchy=True), owners


def _described(
    tree: Tree, arcs: Arcs, rows: Table, first: np.ndarray, columns: ColumnsConfig
) -> Graph:
    """Build the graph, giving each node the cells of its row in the [N] `first`, if it has one."""
    chosen = pa.array(first, mask=first == MISSING)
    cells = {role: column.take(chosen) for role, column in rows.columns.items()}
    nodes = replace(rows, columns=cells, rows=np.maximum(first, 0))
    names = pc.coalesce(_text(nodes, "name"), tree.names) if "name" in cells else tree.names
    nodes, fields = split_off_features([nodes], columns)
    text = fields.pop("text", None)
    text = names if text is None else pc.coalesce(text.cast(names.type), names)
    return with_node_columns(Graph.from_arcs(tree.ids, arcs, text=text, **fields), nodes, columns)
