"""Build a graph from the arrays of a DGL or PyG object, with one or several types."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import ColumnsConfig
from hgnn_dist.datasets.readers import array_groups as groups
from hgnn_dist.datasets.readers import properties
from hgnn_dist.datasets.readers.array_groups import Group
from hgnn_dist.datasets.readers.attributes import MASKS
from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.feature_roles import is_feature
from hgnn_dist.datasets.readers.features import split_off_features
from hgnn_dist.datasets.readers.matrices import load_chunked, load_sparse
from hgnn_dist.datasets.readers.names import encode_labels
from hgnn_dist.datasets.readers.nodes import read_ids, with_node_columns
from hgnn_dist.datasets.readers.python_values import name_column
from hgnn_dist.datasets.readers.table import Table, first_true
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Arcs, ColumnUse, Graph
from hgnn_dist.graph.spool import rows_per_chunk

NODE_NAMES = {"features": ("feat", "x"), "label": ("labels", "y"), "graph": ("batch",)}
EDGE_NAMES = {"label": ("edge_type", "etype", "_TYPE"), "weight": ("w",), "time": ("edge_time",)}


class Relation(NamedTuple):
    """The edges of one type: [E, 2] `ends` count within the node types `src` and `dst`."""

    src: str
    dst: str
    ends: np.ndarray
    group: Group


def from_arrays(
    origin: Path, types: Sequence[Group], relations: Sequence[Relation], columns: ColumnsConfig
) -> Graph:
    """Build a graph whose nodes are those of each type in turn, and whose edges likewise."""
    sizes = [group.size for group in types]
    starts = dict(zip((group.name for group in types), np.cumsum([0, *sizes]), strict=False))
    ends = [_ends(origin, relation, types, starts) for relation in relations]
    if not sum(sizes):
        raise InputError(f"{origin}: the graph is empty: it has no nodes.")
    edge_groups = [relation.group for relation in relations]
    all_ends = np.concatenate([np.empty((0, 2), np.int64), *ends])
    arcs, edges = _read_edges(Path(f"{origin}'s edges"), all_ends, edge_groups, columns)

    present = groups.attributes_of(types)
    for role, usual in NODE_NAMES.items():
        found = [name for name in usual if name in present]
        if found and role not in present and not getattr(columns, role):
            name = (found[0],) if role == "features" else found[0]
            columns = columns.model_copy(update={role: name})
    masks = [] if columns.split else [name for name in present if name in MASKS]
    others = [name for name in present if name not in masks]
    nodes, names = properties.select(origin, Roles.for_nodes(columns), others, {"type": ("_TYPE",)})
    nodes, fields = _read_nodes(nodes, names, types, columns)
    ids = pa.array(np.concatenate([np.arange(size) for size in sizes]))
    if "id" in nodes.columns:
        rows = (start + np.arange(size) for start, size in zip(starts.values(), sizes, strict=True))
        ids = pa.concat_arrays([read_ids(nodes.take(some)) for some in rows if len(some)])
    if types[0].name:
        codes = np.repeat(np.arange(len(types), dtype=np.int32), sizes)
        fields |= {"node_types": codes, "type_names": tuple(starts)}
        pairs = {(relation.src, relation.dst) for relation in relations}
        if len(types) == 2 and len(pairs) == 1 and len(set(pair := pairs.pop())) == 2:
            fields["sides"] = tuple(map(list(starts).index, pair))
    graph = Graph.from_arcs(ids, arcs, notes=edges.notes, columns=edges.uses())
    graph = with_node_columns(replace(graph, **fields), nodes, columns)
    if not masks:
        return graph
    split = np.concatenate([groups.split_from_masks(origin, group, "node") for group in types])
    uses = (ColumnUse(origin.name, name, "split") for name in masks)
    return replace(graph, split=split, columns=(*graph.columns, *uses))


def _ends(
    origin: Path, relation: Relation, types: Sequence[Group], starts: dict[str, int]
) -> np.ndarray:
    """Return [E, 2] node numbers in the whole graph."""
    sizes, kinds = {group.name: group.size for group in types}, (relation.src, relation.dst)
    for kind, end in zip(kinds, relation.ends.T, strict=True):
        if kind not in sizes:
            raise InputError(f"{origin}: has edges of {kind!r}, but no such nodes. Set num_nodes.")
        if (i := first_true((end < 0) | (end >= sizes[kind]))) is not None:
            nodes = f"{kind} nodes 0 to {sizes[kind] - 1}".strip()
            raise InputError(f"{origin}: edge {relation.ends[i].tolist()} leaves the {nodes}.")
    return relation.ends.astype(np.int64) + [starts[kind] for kind in kinds]


def _read_edges(
    origin: Path, ends: np.ndarray, kinds: Sequence[Group], columns: ColumnsConfig
) -> tuple[Arcs, Table]:
    present = groups.attributes_of(kinds)
    masks = [] if columns.edge_split else [name for name in present if name in MASKS]
    others = [name for name in present if name not in masks]
    arcs, table = properties.arcs_from_attributes(
        origin, ends, others, lambda _, name: groups.joined(kinds, name), columns, EDGE_NAMES
    )
    if any(kind.name for kind in kinds) and not columns.edge_label:
        codes, classes = encode_labels(pa.array([kind.name for kind in kinds]))
        labels = np.repeat(np.asarray(codes), [kind.size for kind in kinds])
        arcs = arcs._replace(labels=labels, classes=classes)
        if "label" in table.columns:
            table = properties.ignoring(table, "label", "the relations' names are the labels")
    if masks:
        try:
            split = np.concatenate([groups.split_from_masks(origin, it, "edge") for it in kinds])
        except InputError as error:
            return arcs, table.noting(f"Masks ignored in {error}")
        arcs = arcs._replace(split=split)
        table = replace(table, header=(*table.header, *((name, "split") for name in masks)))
    return arcs, table


def _read_nodes(
    nodes: Table, names: dict[str, str], types: Sequence[Group], columns: ColumnsConfig
) -> tuple[Table, dict[str, Any]]:
    """Return the nodes' table without its features, and the fields of `Graph` that those fill."""
    count, matrices = sum(group.size for group in types), {}
    for role, name in names.items():
        needed = not properties.is_guess(role, name, columns)
        if needed and is_feature(role) and (blocks := _matrix_blocks(types, name, columns)):
            matrices[role] = blocks
            continue
        parts = types
        if role == "label" and not columns.numeric_label:
            nodes, parts = _prepare_labels(nodes, types, name)
        cells = partial(groups.joined, parts, name, lists=role == "label")
        nodes = properties.with_column(nodes, role, cells, needed=needed)
    blocks = [block for some in matrices.values() for block in some]
    width = sum(block.shape[1] for _, block in blocks)
    if len(blocks) > len(matrices):
        nodes = nodes.noting("Each type's features have columns of their own, 0 for other types.")

    def rows(span: slice) -> np.ndarray:
        return groups.side_by_side(blocks, span.start, min(span.stop, count))

    def chunks(step: int) -> Iterator[Table]:
        for start in range(0, count, step):
            stop = min(start + step, count)
            cells = {role: it[start:stop] for role, it in nodes.columns.items()}
            for role, some in matrices.items():
                cells[role] = groups.to_arrow(groups.side_by_side(some, start, stop))
            yield replace(nodes, columns={r: cells[r] for r in names if r in cells}, start=start)

    if any(not isinstance(block, np.ndarray) for _, block in blocks):
        sparse = {"features": load_sparse(nodes.path, groups.sparse_side_by_side(blocks, count))}
        others, fields = split_off_features([nodes], columns)
        if fields["features"] is None:  # other numbers would have to be put among its columns
            return others, fields | sparse
    if any(map(is_feature, nodes.columns)) or len(matrices) > 1 or width == 1:  # keep their names
        return split_off_features(chunks(rows_per_chunk(width + len(names))), columns)
    return nodes, {"features": load_chunked(nodes.path, (count, width), rows)} if blocks else {}


def _matrix_blocks(
    types: Sequence[Group], name: str, columns: ColumnsConfig
) -> list[tuple[int, Any]]:
    """Return each type's first row and [R, F] numbers. Nothing for text, categories or gaps."""
    blocks, start = [], 0
    if name.lower() in map(str.lower, (*columns.text, *columns.categories)):
        return []
    for group in types:
        if name in group.arrays and group.size:
            sparse = groups.to_sparse(group.arrays[name])
            values = groups.to_numpy(group.arrays[name]) if sparse is None else sparse.tocsr()
            if values.dtype.kind not in "biuf" or values.shape[:1] != (group.size,):
                return []
            if values.ndim == 1 and np.isnan(values).any():
                return []
            blocks.append((start, values.reshape(group.size, -1)))
        start += group.size
    return blocks


def _prepare_labels(nodes: Table, types: Sequence[Group], name: str) -> tuple[Table, list[Group]]:
    """Blank the labels of -1. If several types have labels, keep them apart, as in "paper:3"."""
    several, prepared = sum(name in group.arrays for group in types) > 1, []
    for group in types:
        if name in group.arrays:
            labels = groups.to_numpy(group.arrays[name])
            if labels.dtype.kind in "if" and {-1, 0} <= set(np.unique(labels)):
                labels = np.ma.masked_equal(labels, -1)
                nodes = nodes.noting(
                    f"Labels of -1 in {group.name or nodes.path} read as no label."
                )
            if several and labels.size == group.size:
                plain = name_column(groups.to_arrow(labels).to_pylist()).to_pylist()
                labels = np.array([None if it is None else f"{group.name}:{it}" for it in plain])
            group = group._replace(arrays={name: labels})
        prepared.append(group)
    return nodes, prepared
