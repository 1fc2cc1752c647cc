"""The NCBI taxonomy: a tree of taxa, classified by GenBank division."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.cycles import refuse_cycle
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.datasets.readers.lines import Lines, read_lines
from hgnn_dist.datasets.readers.names import encode_labels, read_unsigned
from hgnn_dist.datasets.readers.table import Table, matches
from hgnn_dist.graph.graph import Arcs, Graph


def read_taxonomy(files: Files) -> Graph:
    """Read the tree, with an edge from each taxon to its parent."""
    lines = read_lines(files["nodes"])
    # Taxonomies made for Kraken and its like end after the rank, or leave the division blank.
    has_divisions = matches(lines.text, r"^([^|]*\|){4}\s*[^\s|-]").any()
    taxa = _read_dump(lines, id=0, parent=1, **({"division": 4} if has_divisions else {}))
    ids = _read_keys(taxa)
    if pc.min(ids).as_py() > 0:  # some tools give a root the parent 0
        own, parent = taxa.columns["id"], taxa.columns["parent"]
        taxa.columns["parent"] = pc.if_else(pc.equal(parent, "0"), own, parent)
    parents = _look_up(taxa, "parent", ids, "has no line of its own. The file may be cut short")
    children = np.flatnonzero(np.arange(len(ids)) != parents)  # a root is its own parent
    arcs = Arcs(np.stack([children, parents[children]], axis=1), hierarchy=True)
    refuse_cycle(ids, arcs.ends, lambda arc: taxa.where(children[arc]))
    if not has_divisions:
        return Graph.from_arcs(ids, arcs)
    if "division" in files:
        divisions = _read_dump(read_lines(files["division"]), id=0, name=2)
        rows = _look_up(taxa, "division", _read_keys(divisions), f"is not in {divisions.path.name}")
        labels, classes = encode_labels(divisions.columns["name"].take(rows))
    else:
        labels, classes = encode_labels(pa.array(read_unsigned(taxa, "division")))
    return Graph.from_arcs(ids, arcs, labels=labels, classes=classes)


def _read_dump(lines: Lines, **positions: int) -> Table:
    """Read the fields at the given positions from lines whose fields each end in "|"."""
    needed = max(positions.values()) + 1
    rows = pc.split_pattern(lines.text, "|", max_splits=needed)
    too_short = pc.less_equal(pc.list_value_length(rows), needed)
    lines.refuse(too_short, f"should have at least {needed} fields, each followed by '|'")
    columns = {k: pc.utf8_trim_whitespace(pc.list_element(rows, i)) for k, i in positions.items()}
    return Table(lines.path, columns, lines.numbers)


def _read_keys(table: Table) -> pa.Array:
    keys = pa.array(read_unsigned(table, "id"))
    table.refuse_repeats("id", keys)
    return keys


def _look_up(table: Table, column: str, keys: pa.Array, fault: str) -> np.ndarray:
    return table.look_up(column, pa.array(read_unsigned(table, column)), keys, fault)


FORMAT = Format(
    name="the NCBI taxonomy",
    expected="NCBI's nodes.dmp",
    read=read_taxonomy,
    required={"nodes": r"nodes\.dmp(\.gz)?"},
    optional={"division": r"division\.dmp(\.gz)?"},
)
