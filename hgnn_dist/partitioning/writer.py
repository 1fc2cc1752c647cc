"""Writing arrays to the folders of a new store."""

from collections.abc import Mapping
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from hgnn_dist.graph.graph import Graph
from hgnn_dist.graph.rows import Ragged, Rows, group_by_range, inverse
from hgnn_dist.store import fields
from hgnn_dist.store.fields import Field, data_file, indptr_file
from hgnn_dist.store.store import COMMON, IDS_FILE, TEXT_FILE, part_name


class StoreWriter:
    """Distributes arrays over a new store's folders. Within a partition, nodes keep their order.

    Args:
        root: The store's folder, which must be empty.
        part: [N] partition of each node, in the source's numbering.
        parts: The number of partitions.

    Attributes:
        order: [N] the source's number for each node of the store.
        renumbered: [N] the store's number for each node of the source.
        bounds, sizes: As in `Manifest`.
        ranges: Each partition's folder, with the bounds of its nodes.
    """

    def __init__(self, root: Path, part: np.ndarray, parts: int) -> None:
        self.common = root / COMMON
        self.folders = [root / part_name(index) for index in range(parts)]
        for folder in (self.common, *self.folders):
            folder.mkdir()
        self.order, counts = group_by_range(part, np.arange(parts + 1))
        self.bounds = np.r_[0, counts.cumsum()]
        self.ranges = list(zip(self.folders, pairwise(self.bounds), strict=True))
        self.renumbered = inverse(self.order)
        self.sizes: dict[str, int] = {}

    def write(self, field: Field, rows: Rows) -> None:
        """Write a field where its declaration says. `rows` must be in the store's numbering."""
        if isinstance(rows, Ragged):
            for folder, (start, stop) in self.ranges:
                indptr = rows.indptr[start : stop + 1]
                _save(folder, field, rows.values[indptr[0] : indptr[-1]])
                np.save(folder / indptr_file(field), indptr - indptr[0])
        elif field.per == "node":
            for folder, (start, stop) in self.ranges:
                _save(folder, field, rows[start:stop])
        elif field.per == "item":
            self.write_items(field, rows, {})
        else:
            _save(self.common, field, rows)

    def write_items(
        self, field: Field, items: np.ndarray, values: Mapping[Field, np.ndarray]
    ) -> None:
        """Write each item to the partition of its first node, and beside it its `values`."""
        order, counts = group_by_range(items[:, 0], self.bounds)
        for folder, positions in zip(
            self.folders, np.split(order, counts.cumsum()[:-1]), strict=True
        ):
            for each, rows in {field: items, **values}.items():
                self.sizes[str(each)] = len(items)
                _save(folder, each, rows[positions])
            if field in fields.POSITIONS:
                _save(folder, fields.POSITIONS[field], positions)

    def write_nodes(self, graph: Graph) -> None:
        """Write the nodes' ids, types and text, and a hierarchy's own split of them."""
        if graph.split is not None and graph.source_arcs.hierarchy:
            self.write(fields.NODE_SPLIT, graph.split[self.order])
        if graph.node_types is not None:
            self.write(fields.NODE_TYPE, graph.node_types[self.order])
        for folder, (start, stop) in self.ranges:
            rows = self.order[start:stop]
            columns = {"id": graph.ids.take(rows), "source_row": rows}
            if graph.graphs is not None:
                columns["graph"] = graph.graphs.take(rows)
            pq.write_table(pa.table(columns), folder / IDS_FILE)
            if graph.text is not None:
                pq.write_table(pa.table({"text": graph.text.take(rows)}), folder / TEXT_FILE)

    def file_sizes(self) -> dict[str, dict[str, int]]:
        return {
            folder.name: {file.name: file.stat().st_size for file in sorted(folder.iterdir())}
            for folder in (self.common, *self.folders)
        }


def _save(folder: Path, field: Field, values: np.ndarray) -> None:
    np.save(folder / data_file(field), values.astype(field.dtype, copy=False))
