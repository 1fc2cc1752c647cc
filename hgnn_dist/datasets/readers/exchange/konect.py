"""KONECT's out.NAME files: an edge list under a comment such as "% bip unweighted"."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import properties
from hgnn_dist.datasets.readers.attributes import read_arcs
from hgnn_dist.datasets.readers.build import build_graph
from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.exchange import ragged
from hgnn_dist.datasets.readers.exchange.fallback import Fallback
from hgnn_dist.datasets.readers.exchange.limits import FREE_NODES
from hgnn_dist.datasets.readers.files import first_lines
from hgnn_dist.datasets.readers.format import Files
from hgnn_dist.datasets.readers.lines import read_lines
from hgnn_dist.datasets.readers.names import ENDS, as_integers
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

BANNER = re.compile(r"%\s*(bip|sym|asym)(?:[\s,;]+(\w+))?[\s,;]*", re.I)
COUNTS = re.compile(r"%\s*(\d+)\s+(\d+)\s+(\d+)")  # edges, left nodes, right nodes


def read_konect(files: Files, data: DataConfig) -> Graph:
    """Read the columns src, dst, weight and time. Nodes are numbered as they first appear."""
    path = files["graph"]
    properties.refuse_node_attributes(path, data.columns)
    head = first_lines(path)
    kind, weighting = (word.lower() for word in BANNER.findall(head[0])[0])
    lines = read_lines(path)
    lines = lines[~lines.is_comment()]
    if not len(lines.text):
        raise InputError(f"{path}: is empty: it has no rows.")
    top = lines.head()[0]
    mark = next((mark for mark in ";|," if mark in top.split()[0]), " ")
    cells, starts = ragged.split_cells(lines, mark)
    widths = np.diff(starts)
    lines.refuse((widths < 2) | (widths > 4), "should be two ids, then perhaps a weight and a time")
    names = [*ENDS, "weight", "time"][: widths.max()]
    roles = Roles.for_edges(data.columns)
    table, chosen = properties.select(path, roles, names[2:], {})
    columns = {role: ragged.column(cells, starts, names.index(it)) for role, it in chosen.items()}
    header = (*zip(ENDS, ENDS, strict=True), *table.header)
    table = replace(table, columns=columns, lines=lines.numbers, header=header)

    two_sided = kind == "bip" and data.bipartite is not False
    ends = [ragged.column(cells, starts, i) for i in range(2)]
    for end in ends:
        lines.refuse(pc.equal(end, ""), "has a blank id")
    counts = COUNTS.match(head[1])
    edges, *sizes = map(int, counts.groups() if counts else (len(widths), 0, 0))
    sides: dict[str, Any] = {}
    if two_sided:
        (left, src), (right, dst) = map(_number, ends, sizes)
        ids, numbers = pa.concat_arrays([left, right]), np.stack([src, dst + len(left)], axis=1)
        types = np.repeat(np.array([0, 1], np.int32), [len(left), len(right)])
        sides = {"node_types": types, "type_names": ("left", "right"), "sides": (0, 1)}
    else:
        interleaved = cells.take((starts[:-1, None] + [0, 1]).ravel())
        ids, numbers = _number(interleaved, max(sizes))
    arcs, table = read_arcs(table, numbers.reshape(-1, 2))
    if edges != len(widths):
        table = table.noting(f"{path.name} declares {edges:,} edges, but has {len(widths):,}.")
    if weighting == "dynamic":
        table = table.noting(f"Removals in {path.name} read as edges with the weight -1.")
    arcs = arcs._replace(directed=kind == "asym")
    ids = as_integers(ids.cast(pa.string()))
    return build_graph(ids, arcs, notes=table.notes, columns=table.uses(), **sides)


def _number(ends: pa.Array, declared: int) -> tuple[pa.Array, np.ndarray]:
    """Return the ids, and each end's position in them. Declared nodes without edges come last."""
    encoded = ends.dictionary_encode()
    ids, seen = encoded.dictionary, as_integers(encoded.dictionary)
    if len(ids) < declared < FREE_NODES + len(ends) and pa.types.is_integer(seen.type):
        lone = np.setdiff1d(np.arange(1, declared + 1), seen.to_numpy(), assume_unique=True)
        if len(lone) + len(ids) == declared:  # or the count is not that of the ids 1 to N
            ids = pa.concat_arrays([ids, pa.array(lone).cast(ids.type)])
    return ids, encoded.indices.to_numpy()


FORMAT = Fallback(
    name="a KONECT network",
    expected="KONECT's out.NAME",
    read=read_konect,
    required={"graph": r"out\..+"},
    opens=lambda head: bool(head and BANNER.fullmatch(head[0])),
    confirm=True,
)
