"""Cytoscape's SIF: each line has a source, a relation and one or more targets, or a lone node."""

import re
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import properties
from hgnn_dist.datasets.readers.build import build_graph
from hgnn_dist.datasets.readers.ends import find_ends
from hgnn_dist.datasets.readers.exchange import ragged
from hgnn_dist.datasets.readers.exchange.fallback import Fallback
from hgnn_dist.datasets.readers.format import Files
from hgnn_dist.datasets.readers.lines import read_lines
from hgnn_dist.datasets.readers.names import as_integers
from hgnn_dist.datasets.readers.native import read_native
from hgnn_dist.datasets.readers.table import matches
from hgnn_dist.graph.graph import Graph

RELATION_HEADER = re.compile(r"(interaction|relation(ship)?|edge)?[ _]?(type)?", re.I)


def read_sif(files: Files, data: DataConfig) -> Graph:
    """Read the file as Cytoscape does: if it has any tab, spaces belong to the names."""
    path = files["graph"]
    lines, notes = read_lines(path), []
    lines = replace(lines, text=pc.utf8_trim_whitespace(lines.text))
    separator = "\t" if matches(lines.text, "\t").any() else " "
    cells, starts = ragged.split_cells(lines, separator)
    top, widths = cells[: starts[1]].to_pylist(), np.diff(starts)
    ends = find_ends(top) if len(top) > 2 else None
    is_table = widths.max() < 3 and (widths.max() == 2 or matches(lines.text, "[,;|]").any())
    if is_table or data.columns.src or ends == (0, 1):
        return read_native({"edges": path}, data)
    if len(top) > 2 and RELATION_HEADER.fullmatch(top[1]) and (ends or top[1] not in _later(cells)):
        notes.append(f"Line {lines.numbers[0]} of {path.name} read as a header.")
        if len(top) > 3:
            notes.append(f"Columns of {path.name} after the third ignored.")
        lines, starts, widths = lines[1:], starts[1:], np.minimum(widths[1:], 3)
    lines.refuse(widths == 2, "should be a source, a relation and targets, or one node alone")
    properties.refuse_node_attributes(path, data.columns)

    line = np.repeat(np.arange(len(widths)), widths)
    place = np.arange(len(line)) - np.repeat(np.cumsum(widths) - widths, widths)
    cells = cells.take(starts[line] + place).cast(pa.string())
    lines.refuse(np.bincount(line, ~matches(cells, "."), len(widths)) > 0, "has a blank cell")
    encoded = cells.filter(place != 1).dictionary_encode()
    number = np.zeros(len(cells), np.int64)
    number[place != 1] = encoded.indices.to_numpy()
    targets = np.flatnonzero(place > 1)
    sources = targets - place[targets]
    relations = as_integers(cells.take(sources + 1))
    triples = [number[sources], number[targets], relations.dictionary_encode().indices.to_numpy()]
    rows = np.sort(np.unique(np.stack(triples, axis=1), axis=0, return_index=True)[1])
    if repeats := len(targets) - len(rows):
        notes.append(f"Repeated interactions in {path.name} dropped: {repeats:,}.")
    arcs, table = properties.arcs_from_attributes(
        path,
        np.stack(triples[:2], axis=1)[rows],
        ["relation"],
        lambda *_: relations.take(rows),
        data.columns,
        {},
    )
    ids = as_integers(encoded.dictionary)
    return build_graph(ids, arcs, notes=(*notes, *table.notes), columns=table.uses())


def _later(cells: pa.Array) -> list[str]:
    """Return some cells after the first relation, among which a real relation would recur."""
    return list(cells[2:1000].to_pylist())


FORMAT = Fallback(
    name="a SIF file",
    expected="one NAME.sif",
    read=read_sif,
    required={"graph": r".+\.sif(\.gz)?"},
)
