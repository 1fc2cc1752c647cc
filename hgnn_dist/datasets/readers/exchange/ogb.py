"""The raw CSV files of the Open Graph Benchmark, in which node numbers restart in each graph."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from hgnn_dist.datasets.readers.attributes import read_arcs
from hgnn_dist.datasets.readers.build import build_graph
from hgnn_dist.datasets.readers.delimited import read_headerless
from hgnn_dist.datasets.readers.exchange.limits import check_declared_size
from hgnn_dist.datasets.readers.features import finite_features
from hgnn_dist.datasets.readers.format import Files, Format, files_matching
from hgnn_dist.datasets.readers.lines import line_blocks, read_lines
from hgnn_dist.datasets.readers.names import ENDS, prefix_ids, read_unsigned
from hgnn_dist.datasets.readers.node_labels import with_node_labels
from hgnn_dist.datasets.readers.numbers import as_numbers, is_missing
from hgnn_dist.datasets.readers.table import Table
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, SPLITS, Graph
from hgnn_dist.graph.spool import collect

CSV = r"\.csv(\.gz)?"
REQUIRED = {"graph": "edge", "node_counts": "num-node-list"}
EDGE_FILES = {"label": "edge_reltype", "weight": "edge_weight", "time": "edge_year"}
OPTIONAL = {"edge_counts": "num-edge-list", "features": "node-feat", "classes": "node-label"}
OPTIONAL |= EDGE_FILES
SPLIT_FILES = dict(zip(SPLITS, ("train", "valid", "test"), strict=True))


class OgbFormat(Format):
    def match(self, entries: list[Path]) -> Files:
        """Find the files in a data set's folder or in its `raw` folder, if they are complete."""
        folders = {entry.name: entry for entry in entries if entry.is_dir()}
        raw = sorted(folders["raw"].iterdir()) if "raw" in folders else entries
        binary = r"|data\.npz" if files_matching(entries, r"RELEASE_v\d+\.txt") else ""
        if not_read := files_matching(raw, f"triplet-type-list{CSV}{binary}"):
            return dict.fromkeys(REQUIRED, not_read[0])
        if self.missing(files := super().match(raw)):
            return {}
        splits = sorted(folders["split"].glob("*/")) if "split" in folders else []
        if len(splits) == 1 and "classes" in files:
            for role, name in SPLIT_FILES.items():
                found = files_matching(sorted(splits[0].iterdir()), name + CSV)
                files |= {role: found[0]} if found else {}
        return files


def refuse_part(path: Path) -> None:
    """Raise for one file of an OGB folder, which alone would be read as another graph."""
    beside = sorted(path.parent.iterdir()) if files_matching([path], "edge" + CSV) else []
    if counts := files_matching(beside, REQUIRED["node_counts"] + CSV):
        raise InputError(
            f"{path}: is only one part of an OGB data set, since {counts[0].name} lies beside it. "
            "Give its folder."
        )


def read_ogb(files: Files) -> Graph:
    """Read one or more graphs. With several, node 17 of graph 3 gets the id "3:17"."""
    if files["graph"] == files["node_counts"]:
        raise InputError(
            f"{files['graph']}: is of an OGB data set with several types or in binary files, which "
            "is not read. Load it with the ogb package, and pass the PyG or DGL graph."
        )
    edges = read_headerless(read_lines(files["graph"]), ENDS)
    sizes = _read_counts(files["node_counts"])
    check_declared_size(read_lines(files["node_counts"]), sum(sizes.tolist()), len(edges))
    counts = (
        _read_counts(files["edge_counts"]) if "edge_counts" in files else np.array([len(edges)])
    )
    if len(counts) != len(sizes) or counts.sum() != len(edges):
        raise InputError(
            f"{files['graph']}: num-edge-list.csv beside it should have a row for each of the "
            f"{len(sizes):,} graphs, and these should add up to its {len(edges):,} rows."
        )
    starts, of_edge = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(sizes)), counts)
    ends = np.stack([read_unsigned(edges, end) for end in ENDS], axis=1)
    for end, numbers in zip(ENDS, ends.T, strict=True):
        fault = f"is beyond its graph's count in {files['node_counts'].name}"
        edges.refuse(numbers >= sizes[of_edge], end, fault)
    for role in EDGE_FILES.keys() & files.keys():
        edges.columns.update(_read_rows(files[role], len(edges), [role]).columns)
    arcs, edges = read_arcs(edges, ends + starts[of_edge, None])

    of_node = np.repeat(np.arange(len(sizes)), sizes)
    ids, graphs = pa.array(np.arange(len(of_node)) - starts[of_node]), None
    if len(sizes) > 1:
        ids = prefix_ids(graphs := pa.array(of_node), ids)
    others = set(files_matching(sorted(files["graph"].parent.iterdir()), ".+" + CSV))
    notes = [f"File not read: {path.name}." for path in sorted(others - set(files.values()))]
    graph = build_graph(ids, arcs, notes=(*edges.notes, *notes), graphs=graphs)
    return _with_node_files(graph, files)


def _with_node_files(graph: Graph, files: Files) -> Graph:
    count = graph.num_nodes
    if path := files.get("features"):
        blocks = map(read_headerless, line_blocks(path))
        features = collect(finite_features(_as_matrix(it), it.where) for it in blocks)
        _check_rows(path, 0 if features is None else len(features), count)
        graph = replace(graph, features=features)
    if path := files.get("classes"):
        table = _read_rows(path, count)
        values = _as_matrix(table)
        labels = pa.array(values.ravel())
        if values.shape[1] > 1:
            labels = pa.FixedSizeListArray.from_arrays(labels, values.shape[1])
        graph = with_node_labels(graph, replace(table, columns={"label": labels}), "")
    if SPLIT_FILES.keys() <= files.keys():
        split = np.full(count, MISSING, np.int8)
        for code, role in enumerate(SPLIT_FILES):
            table = read_headerless(read_lines(files[role]), ["node"])
            nodes = read_unsigned(table, "node")
            table.refuse(nodes >= count, "node", f"is not one of the nodes 0 to {count - 1}")
            split[nodes] = code
        graph = replace(graph, split=split)
    return graph


def _read_counts(path: Path) -> np.ndarray:
    return read_unsigned(read_headerless(read_lines(path), ["count"]), "count")


def _read_rows(path: Path, count: int, names: list[str] | None = None) -> Table:
    table = read_headerless(read_lines(path), names)
    _check_rows(path, len(table), count)
    return table


def _check_rows(path: Path, rows: int, count: int) -> None:
    if rows != count:
        raise InputError(f"{path}: has {rows:,} rows, but should have {count:,}, with no header.")


def _as_matrix(table: Table) -> np.ndarray:
    columns = [as_numbers(cells) for cells in table.columns.values()]
    for (name, cells), numbers in zip(table.columns.items(), columns, strict=True):
        if (gaps := np.isnan(numbers)).any():
            table.refuse(gaps & ~is_missing(cells), name, "is not a number")
    return np.stack(columns, axis=1)


FORMAT = OgbFormat(
    name="an OGB data set",
    expected="OGB's edge.csv and num-node-list.csv",
    read=read_ogb,
    required={role: name + CSV for role, name in REQUIRED.items()},
    optional={role: name + CSV for role, name in OPTIONAL.items()},
)
