"""Give nodes their types, from the columns of tables. Each type may have ids of its own."""

from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.ends import PEOPLE, kind_of, two_sides
from hgnn_dist.datasets.readers.names import ENDS, encode_labels, read_names
from hgnn_dist.datasets.readers.table import Table, first_true, is_text
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

END_TYPES = ("src_type", "dst_type")
NO_SUCH_ID = "is not in the table of nodes"
NO_SUCH_TYPE = "is not a type in the table of nodes. Correct it, or set data.columns.src_type=none"
OTHER_TYPE = "is in the table of nodes, but not with this type"


def read_types(nodes: Table) -> dict[str, Any]:
    """Return the fields of `Graph` that a "type" column fills. A blank is the type ""."""
    if (cells := nodes.columns.get("type")) is None:
        return {}
    if "type" not in nodes.chosen and not (is_text(cells) or pa.types.is_integer(cells.type)):
        return {}
    codes, names = encode_labels(read_type_names(nodes, "type"))
    if codes is None or names == ("",):
        return {}
    return {"node_types": codes.astype(np.int32), "type_names": names}


def side_names(edges: Table, data: DataConfig) -> tuple[str, str] | None:
    """Return the types of the sources and the destinations, if the graph is to be bipartite."""
    if data.bipartite is False:
        return None
    src, dst = map(edges.name, ENDS)
    return two_sides(src, dst) or ((src, dst) if data.bipartite is True else None)


def has_end_types(edges: Table) -> bool:
    return all(role in edges.columns for role in END_TYPES)


def split_by_type(graph: Graph, edges: Table) -> Graph:
    """Make a node of each distinct (type, id) in the rows of `edges`, one for each arc."""
    arcs = graph.source_arcs
    codes, names = encode_labels(pa.concat_arrays([read_type_names(edges, it) for it in END_TYPES]))
    if codes is None:
        return graph
    keys = pa.array((arcs.ends.astype(np.int64) * len(names) + codes.reshape(2, -1).T).ravel())
    encoded = keys.dictionary_encode()
    rows, types = np.divmod(encoded.dictionary.to_numpy(), len(names))
    arcs = arcs._replace(ends=encoded.indices.to_numpy().reshape(-1, 2))
    typed = Graph.from_arcs(graph.ids.take(rows), arcs)
    fields = {name: getattr(typed, name) for name in ("ids", "arcs", "edges", "simplified")}
    return replace(
        graph, node_types=types.astype(np.int32), type_names=tuple(map(str, names)), **fields
    )


def types_from_ends(edges: Table, ends: np.ndarray, count: int) -> tuple[dict[str, Any], Table]:
    """Give `count` nodes with distinct ids the types that their [A, 2] `ends` have in `edges`.

    Returns:
        The fields of `Graph`, and the table. If a node has two types, there are none, and a note.
    """
    cells = pa.concat_arrays([*(read_type_names(edges, it) for it in END_TYPES), pa.array([""])])
    nodes, row_of = ends.T.ravel(), np.full(count, len(cells) - 1)
    row_of[nodes] = np.arange(len(nodes))
    types = cells.take(row_of)
    if (row := first_true(pc.not_equal(types.take(nodes), cells[:-1]))) is None:
        return read_types(Table(edges.path, {"type": types})), edges
    columns, place = " and ".join(map(edges.name, END_TYPES)), edges.place(row % len(ends))
    note = (
        f"{columns} ignored: a node of {place} has another type elsewhere. If those are two nodes, "
        "give the nodes a column `type`."
    )
    return {}, edges.recast("src_type", "").recast("dst_type", "").noting(note)


def look_up_typed(
    edges: Table, ids: pa.Array, types: dict[str, Any], data: DataConfig
) -> np.ndarray:
    """Find the ends of the edges among nodes of which some share an id.

    Args:
        edges: As `read_ends` returns them, with no end missing.
        ids: [N] the nodes' ids.
        types: What `read_types` returned for the nodes.
        data: The settings.

    Returns:
        [A, 2] node numbers.
    """
    names, node_types = types["type_names"], types["node_types"]
    distinct, count = ids.cast(pa.string()).dictionary_encode(), len(names)
    keys = pa.array(distinct.indices.to_numpy().astype(np.int64) * count + node_types)
    ends = [edges.columns[end].cast(pa.string()) for end in ENDS]
    codes = [
        edges.look_up(end, cells, distinct.dictionary, NO_SUCH_ID).astype(np.int64)
        for end, cells in zip(ENDS, ends, strict=True)
    ]
    kinds: list[Any]
    if has_end_types(edges):
        kinds = [
            edges.look_up(it, read_type_names(edges, it), pa.array(names), NO_SUCH_TYPE)
            for it in END_TYPES
        ]
    else:
        fits = [
            [t for t in range(count) if pc.all(pc.is_in(pa.array(code * count + t), keys)).as_py()]
            for code in codes
        ]
        kinds = types_of_sides(edges, names, fits, data)
    found = zip(ENDS, codes, kinds, strict=True)
    return np.stack(
        [edges.look_up(e, pa.array(c * count + k), keys, OTHER_TYPE) for e, c, k in found], 1
    )


def types_of_sides(
    edges: Table, names: tuple[str, ...], fits: list[list[int]], data: DataConfig
) -> list[int]:
    """Choose one type for all sources and one for all destinations, given those that fit each."""
    kinds = [kind_of(name) for name in names]
    sides = [kind_of(name) for name in side_names(edges, data) or map(edges.name, ENDS)]
    if all(side in kinds for side in sides):
        return [kinds.index(side) for side in sides]
    pairs = [[src, dst] for src in fits[0] for dst in fits[1] if src != dst]
    if len(pairs) > 1:  # an edge leads from the user to the item
        pairs = [it for it in pairs if kinds[it[0]] in PEOPLE and kinds[it[1]] not in PEOPLE]
    if len(pairs) == 1 and side_names(edges, data):
        return pairs[0]
    raise InputError(
        f"{edges.path}: does not say the types of its ends, and nodes of different types share "
        "ids. Add the columns src_type and dst_type, name the two id columns after the types, or "
        "set data.bipartite=true if every edge leads from one type to another."
    )


def read_type_names(table: Table, role: str) -> pa.Array:
    return read_names(table, role, blanks=True).cast(pa.string()).fill_null("")
