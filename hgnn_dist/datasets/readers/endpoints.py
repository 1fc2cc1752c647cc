"""Read the ids at the two ends of each edge. An end may be missing, as a root's parent is."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import NO_COLUMN, DataConfig
from hgnn_dist.datasets.readers.ends import parent_columns, stem
from hgnn_dist.datasets.readers.names import ENDS, INTEGER, WHOLE_FLOAT, all_match, read_names
from hgnn_dist.datasets.readers.table import LISTS, Table, first_true, is_text, matches, quote

FLOAT = r"^-?\d+(\.0+|(\.\d+)?[eE][-+]\d+)$"
NULLS = ("NA", "NULL", "null", "None", "NaN", "nan", "<NA>", "\\N")
NO_PARENT = r"(?i)^(\(?null\)?|none|nil|na|n/a|#n/a|<na>|nan|\\N|-+|#|false|-1(\.0)?|\[\]|\{\})$"
ZERO = r"^0[0-]*(\.0)?$"  # also the nil UUID


def is_hierarchy(edges: Table, data: DataConfig) -> bool:
    """Tell whether the edges lead to parents, by the name of their column or by a key."""
    name, given = edges.name("dst"), data.columns.parent.strip().lower()
    if given == NO_COLUMN or data.bipartite is True:
        return False
    if data.columns.dst:
        return stem(name) == "parent"
    header = [it for it, _ in edges.header]
    return name.lower() == given or name in (header[i] for i in parent_columns(header))


def lists_nodes(edges: Table) -> bool:
    """Tell whether a hierarchy's table has a row for each node, or only for each edge."""
    return stem(edges.name("src")) not in ("child", "hyponym", "src", "source")


def read_ends(edges: Table, data: DataConfig) -> Table:
    """Return the table with "src" and "dst" as ids of one type, and null where there is no node.

    A row that lists several parents becomes a row for each.
    """
    if is_hierarchy(edges, data):
        return _read_parents(edges, data)
    ends = {}
    for end in ENDS:
        ends[end] = read_names(edges, end, blanks=True)
        if ends[end].null_count and not data.missing_ids:
            # In text, only R's bare NA is null before the blanks are.
            is_na = np.asarray(edges.columns[end].is_null()) & (edges.lines is not None)
            fault = "is blank. Fill it in, or keep the row's other node with data.missing_ids=NA"
            edges.refuse(np.asarray(ends[end].is_null()) & ~is_na, end, fault)
    src, dst = common_type(*ends.values())
    spellings = data.missing_ids
    if not (spellings or data.columns.first_release):
        spellings = _nulls_among_numbers(edges, src, dst)
    if spellings:
        src, dst = (_without(ids, _is_in(ids, spellings)) for ids in (src, dst))
    for column, floats, other in (("src", src, dst), ("dst", dst, src)):
        if is_text(floats) and all_match(floats, FLOAT) and all_match(other, INTEGER):
            fault = "is written as a float, but the other end as an integer. Write both alike"
            edges.refuse(floats.is_valid(), column, fault)
    if (row := first_true(pc.or_(src.is_null(), dst.is_null()))) is not None:
        count = src.null_count + dst.null_count
        edges = edges.noting(f"Missing ends, read as no edge: {count:,}, as in {edges.place(row)}.")
    return replace(edges, columns=edges.columns | {"src": src, "dst": dst})


def unlisted_parents(edges: Table) -> tuple[pa.Array, Table]:
    """Return the mask of the parents that have no row, and the table with a note on them."""
    child, parent = (edges.columns[end] for end in ENDS)
    unlisted = pc.and_(parent.is_valid(), pc.invert(pc.is_in(parent, child)))
    if (row := first_true(unlisted)) is not None:
        count = len(parent.filter(unlisted).unique())
        example = f"{quote(parent[row].as_py())} in {edges.place(row)}"
        edges = edges.noting(f"Parents with no row, read as roots: {count:,}, such as {example}.")
    return unlisted, edges


def common_type(left: pa.Array, right: pa.Array) -> tuple[pa.Array, pa.Array]:
    if left.type == right.type:
        return left, right
    return left.cast(pa.string()), right.cast(pa.string())


def _nulls_among_numbers(edges: Table, *ends: pa.Array) -> tuple[str, ...]:
    """Return the words for a missing value if all other ids are integers."""
    if edges.lines is None:
        return ()
    for rows in (slice(100), slice(None)):
        nulls = [_is_in(ids[rows], NULLS) for ids in ends]
        if rows.stop is None and not np.any(nulls):
            return ()
        others = [ids[rows].filter(~null) for ids, null in zip(ends, nulls, strict=True)]
        if not all(all_match(ids, INTEGER) for ids in others):
            return ()
    return NULLS


def _read_parents(edges: Table, data: DataConfig) -> Table:
    edges = _one_parent_a_row(edges)
    child, parent = read_names(edges, "src"), read_names(edges, "dst", blanks=True)
    text, known = parent.cast(pa.string()), child.cast(pa.string())
    if all_match(known, INTEGER):  # pandas writes an integer column that has blanks as floats
        text = pc.if_else(matches(text, WHOLE_FLOAT), pc.utf8_slice_codeunits(text, 0, -2), text)
    unlisted = text.filter(pc.invert(pc.is_in(text, known))).drop_null().unique()
    words = unlisted.filter(matches(unlisted, NO_PARENT)).to_pylist()
    if all_match(known, INTEGER):
        words += unlisted.filter(matches(unlisted, "(?i)^(root|top)$")).to_pylist()
    zeros = unlisted.filter(matches(unlisted, ZERO)).to_pylist()
    spellings = data.missing_ids or (*words, *(zeros if lists_nodes(edges) else ()))
    advice = "data.missing_ids lists the cells that mean no parent"
    if not data.missing_ids and spellings:
        shown = ", ".join(map(quote, spellings))
        edges = edges.noting(f"In {edges.path.name}, {shown} read as no parent. {advice}.")
    elif not data.missing_ids and zeros:
        edges = edges.noting(f"The parent {zeros[0]} is read as a node. {advice}.")
    none = _is_in(text, spellings) | np.asarray(text.is_null())
    if lists_nodes(edges):  # where each row is an edge, this is a self-loop
        none |= np.asarray(pc.equal(text, known).fill_null(False))
    child, parent = common_type(child, _without(text if is_text(parent) else parent, none))
    return replace(edges, columns=edges.columns | {"src": child, "dst": parent})


def _one_parent_a_row(edges: Table) -> Table:
    """Expand lists of parents. Text such as `a|b` is one only if it is no id, and a and b are."""
    lists = edges.columns["dst"]
    if is_text(lists):
        cells, known = lists, read_names(edges, "src").cast(lists.type)
        maybe = matches(cells, r"[,;|]|^[\[{]")
        if not maybe.any():
            return edges
        maybe &= ~np.asarray(pc.is_in(cells, known))
        pieces = pc.split_pattern_regex(pc.utf8_trim(cells, "[]{}'\" "), r"""['"\s]*[,;|]['"\s]*""")
        unknown = ~np.asarray(pc.is_in(pieces.flatten(), known))
        rows = pc.list_parent_indices(pieces).to_numpy()
        maybe &= (np.bincount(rows[unknown], minlength=len(cells)) == 0) | matches(cells, r"^[\[{]")
        whole = type(pieces).from_arrays(np.arange(len(cells) + 1), cells)
        lists = pc.if_else(maybe, pieces, whole)
    if not isinstance(lists.type, LISTS):
        return edges
    counts = pc.list_value_length(lists).fill_null(0).to_numpy()
    rows = np.arange(len(lists)).repeat(counts.clip(min=1))
    filled = counts[rows] > 0
    parents = lists.flatten().take(pa.array(filled.cumsum() - 1, mask=~filled))
    edges = edges.take(rows)
    return replace(edges, columns=edges.columns | {"dst": parents})


def _is_in(ids: pa.Array, words: tuple[str, ...]) -> np.ndarray:
    return np.asarray(pc.is_in(ids.cast(pa.string()), pa.array(words, pa.string())))


def _without(ids: pa.Array, missing: np.ndarray) -> pa.Array:
    return pc.if_else(missing, None, ids) if missing.any() else ids
