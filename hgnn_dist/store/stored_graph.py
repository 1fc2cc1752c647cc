"""Reading a store back into a `Graph`, so that it can be inspected like its source."""

from pathlib import Path

import numpy as np

from hgnn_dist.graph.graph import MISSING, Arcs, ColumnUse, Graph
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store


def graph_from_store(path: Path) -> Graph:
    """Return the store's graph, in the store's numbering and with the store's splits.

    The features are not read. They are zeros of the right shape, which take no memory.
    """
    store = Store(path)
    manifest, nodes = store.manifest, store.nodes()
    labels = store.rows(fields.LABELS) if manifest.classes else None
    split = np.full(manifest.num_nodes, MISSING, np.int8)
    for code, field in enumerate(fields.NODES.values()):
        split[store.array(field)] = code
    shape = manifest.num_nodes, manifest.num_features
    return Graph.from_arcs(
        nodes["id"].combine_chunks(),
        _arcs(store),
        features=np.broadcast_to(np.float32(0), shape) if manifest.num_features else None,
        labels=None if isinstance(labels, Ragged) else labels,
        memberships=np.c_[labels.row_ids(), labels.values] if isinstance(labels, Ragged) else None,
        classes=tuple(manifest.classes),
        values=store.array(fields.VALUES) if store.has(fields.VALUES) else None,
        split=split if manifest.classes or store.has(fields.VALUES) else None,
        graphs=nodes["graph"].combine_chunks() if "graph" in nodes.column_names else None,
        notes=tuple(manifest.notes),
        node_types=store.array(fields.NODE_TYPE) if store.has(fields.NODE_TYPE) else None,
        type_names=tuple(manifest.type_names),
        sides=(manifest.sides[0], manifest.sides[1]) if manifest.sides else None,
        text=store.text(),
        columns=tuple(ColumnUse(*column) for column in manifest.columns),
    )


def _arcs(store: Store) -> Arcs:
    manifest, rows = store.manifest, store.array(fields.ARCS)
    values = {name: store.array(it) for name, it in fields.ARC_VALUES.items() if store.has(it)}
    return Arcs(
        rows[:, :2],
        labels=rows[:, 2] if manifest.edge_classes else None,
        classes=tuple(manifest.edge_classes),
        directed=manifest.directed,
        oriented=manifest.oriented,
        weights=values.get("weights"),
        times=values.get("times"),
        split=values["split"] if manifest.marked_edges else None,  # the source has no random one
        hierarchy=manifest.hierarchy,
    )
