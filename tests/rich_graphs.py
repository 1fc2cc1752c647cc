"""Small graphs with types, weights, times and sides, and their stores."""

import numpy as np
import pandas as pd
import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import LoadedSource, Source
from hgnn_dist.graph.graph import Arcs, Graph
from hgnn_dist.partitioning.cache import store_at, store_for


def events(nodes=40, rows=700):
    """A table of edges with loops, repeats, reversed rows and one pair that has many arcs."""
    rng = np.random.default_rng(0)
    ends = rng.integers(nodes, size=(rows, 2))
    ends[:80] = rng.permuted(np.tile([0, 1], (80, 1)), axis=1)
    return pd.DataFrame(
        {
            "src": [f"n{it}" for it in ends[:, 0]],
            "dst": [f"n{it}" for it in ends[:, 1]],
            "label": rng.choice(["buys", "likes"], rows),
            "weight": rng.choice([0.5, 2.0], rows),
            "time": 1_700_000_000.25 + rng.integers(6, size=rows),  # too fine for float32
            "split": rng.choice(["train", "train", "", "val", "test"], rows),
        }
    )


def store_of(folder, table, parts=3, **settings):
    table.to_csv(folder / "edges.csv", index=False)
    return store_for(Source(DataConfig(path=str(folder / "edges.csv"), **settings)), parts)


def typed_store(path, ids, types, ends, names, arcs=(), settings=(), **fields):
    """The store of a graph that is built by hand."""
    graph = Graph.from_arcs(
        pa.array(ids),
        Arcs(np.asarray(ends), **dict(arcs)),
        node_types=np.asarray(types, np.int32),
        type_names=names,
        **fields,
    )
    return store_at(LoadedSource(graph, DataConfig(path="by hand", **dict(settings))), 2, path)


def ids_of(store):
    return np.array(store.nodes()["id"].to_pylist())


def pairs_in(store, field):
    return {frozenset(pair) for pair in ids_of(store)[store.array(field)].tolist()}
