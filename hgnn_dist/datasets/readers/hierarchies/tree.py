"""Merge paths of names into a forest, in which a node is a path that some row starts with."""

import hashlib
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.names import as_integers
from hgnn_dist.datasets.readers.table import Table, first_true, quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, Arcs

LONGEST_PREFIX = 1000  # characters. Without a limit, one deep path has ids of quadratic total size


class Paths(NamedTuple):
    """The names on each of R rows, from the top down.

    Attributes:
        names: [T] strings: those of row 0, then those of row 1, and so on. None is blank.
        rows: [T] the row of each name.
        joint: What stands between the names in an id, such as " > ".
        notes: What was assumed.
    """

    names: pa.Array
    rows: np.ndarray
    joint: str = " > "
    notes: tuple[str, ...] = ()


class Tree(NamedTuple):
    """A forest of N nodes, numbered in order of first appearance.

    Attributes:
        ids: [N] each node's full path.
        names: [N] the last name in that path.
        parents: [N] each node's parent, or MISSING for a root.
        last: [R] the node at which each row ends, or MISSING if the row has no name.
        notes: What was assumed.
    """

    ids: pa.Array
    names: pa.Array
    parents: np.ndarray
    last: np.ndarray
    notes: tuple[str, ...]

    @property
    def arcs(self) -> Arcs:
        children = np.flatnonzero(self.parents != MISSING)
        return Arcs(np.stack([children, self.parents[children]], axis=1), hierarchy=True)


def merge_paths(paths: Paths, table: Table) -> Tree:
    """Build the forest of a table's paths, a level at a time."""
    names = paths.names.cast(pa.large_string())
    codes = _codes(names)
    lengths = np.bincount(paths.rows, minlength=len(table))
    starts = np.cumsum(lengths) - lengths
    # Until the end, a node goes by the position in `names` at which it first appears.
    node = np.empty(len(names), np.int64)
    at, left = starts[lengths > 0], lengths[lengths > 0]
    if not len(at):
        raise InputError(f"{table.path}: has no names, so the hierarchy is empty.")
    above = np.zeros(len(at), np.int64)  # each row's position among the nodes of the level above
    firsts, level_ids = list[np.ndarray](), list[pa.Array]()
    while len(at):
        keys = above * len(names) + codes[at]
        _, new, which = np.unique(keys, return_index=True, return_inverse=True)
        node[at], ids = at[new][which], names.take(at[new])
        if level_ids:
            prefixes = _shortened(level_ids[-1]).take(above[new])
            ids = pc.binary_join_element_wise(prefixes, ids, pa.scalar(paths.joint, ids.type))
        firsts.append(at[new])
        level_ids.append(ids)
        goes_on = left > 1
        at, left, above = at[goes_on] + 1, left[goes_on] - 1, which[goes_on]

    order = np.argsort(found := np.concatenate(firsts))
    first, ids = found[order], pa.concat_arrays(level_ids).take(order)
    node, rows = np.searchsorted(first, node), paths.rows[first]
    parents = np.where(first == starts[rows], MISSING, node[first - 1])
    last = np.where(lengths > 0, node[starts + lengths - 1], MISSING)
    refuse_shared_ids(ids, rows, table)
    names = names.take(first)
    notes = (*paths.notes, *_spelling_notes(ids, names))
    return Tree(ids.cast(pa.string()), names, parents, last, notes)


def with_own_ids(tree: Tree, table: Table, own: pa.Array) -> Tree:
    """Give each row's last node that row's id from the [R] `own`. Other nodes keep their paths."""
    numbers = table.lines is not None or pa.types.is_integer(own.type)
    own, rows = own.cast(pa.string()), first_rows(tree.last, len(tree.ids))
    ids = pc.coalesce(own.take(pa.array(rows, mask=rows == MISSING)), tree.ids)
    if (row := first_true(pc.not_equal(ids.take(tree.last), own))) is not None:
        path, other = (quote(it[tree.last[row]].as_py()) for it in (tree.ids, ids))
        raise InputError(f"{table.where(row)}: {path} already has the id {other}. Keep one id.")
    refuse_shared_ids(ids, rows, table)
    return tree._replace(ids=as_integers(ids) if numbers else ids)


def first_rows(nodes: np.ndarray, num_nodes: int) -> np.ndarray:
    """Given the [R] node of each row or MISSING, return [N] each node's first row or MISSING."""
    rows = np.full(num_nodes, MISSING)
    distinct, first = np.unique(nodes, return_index=True)
    rows[distinct[distinct != MISSING]] = first[distinct != MISSING]
    return rows


def refuse_shared_ids(ids: pa.Array, rows: np.ndarray, table: Table) -> None:
    """Raise if two of the [N] ids are equal. `rows` are the nodes' rows, or MISSING."""
    if (pair := _first_repeat(ids)) is not None:
        raise InputError(
            f"{table.where(int(rows[pair].max()))}: two nodes would have the id "
            f"{quote(ids[pair[0]].as_py())}. Rename one of them."
        )


def lone_notes(ids: pa.Array, arcs: Arcs) -> tuple[str, ...]:
    """Return a note on the nodes without an arc, which may be a title or a row of totals."""
    lone = np.flatnonzero(np.bincount(arcs.ends.ravel(), minlength=len(ids)) == 0)
    if not len(lone):
        return ()
    example = quote(ids[lone[0]].as_py())
    return (f"Nodes kept without a parent or a child: {len(lone):,}, such as {example}.",)


def _codes(names: pa.Array) -> np.ndarray:
    """Number the names, such that two which differ only invisibly get the same number."""
    encoded = names.dictionary_encode()
    plain = pc.replace_substring(pc.utf8_normalize(encoded.dictionary, "NFD"), "\xa0", " ")
    return plain.dictionary_encode().indices.take(encoded.indices).to_numpy()


def _first_repeat(values: pa.Array) -> list[int] | None:
    """Return the positions of the first two equal values."""
    codes = values.dictionary_encode().indices.to_numpy()
    repeat = first_true(codes != np.arange(len(codes)))
    return None if repeat is None else [int(codes[repeat]), repeat]


def _spelling_notes(ids: pa.Array, names: pa.Array) -> list[str]:
    notes = []
    if pair := _first_repeat(names):
        example = quote(names[pair[0]].as_py())
        notes.append(f"A name in several places, such as {example}, is a separate node in each.")
    if pair := _first_repeat(pc.utf8_rtrim(pc.utf8_lower(pc.utf8_normalize(ids, "NFKC")), ".")):
        one, other = map(quote, ids.take(pair).to_pylist())
        notes.append(f"Paths {one} and {other} look alike but are separate nodes.")
    return notes


def _shortened(ids: pa.Array) -> pa.Array:
    """Replace each very long id by its hash, for use at the start of its children's ids."""
    long = pc.greater(pc.utf8_length(ids), LONGEST_PREFIX)
    if not long.true_count:
        return ids
    hashes = (hashlib.sha256(it.encode()).hexdigest() for it in ids.filter(long).to_pylist())
    return pc.replace_with_mask(ids, long, pa.array([f"#{it[:24]}" for it in hashes], ids.type))
