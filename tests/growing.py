"""A graph as a pair of frames, and the same graph before its last nodes arrived."""

import numpy as np
import pandas as pd

import hgnn_dist
from tests.samples import SMALL

CLASSES = np.array(["ash", "birch", "cedar"])


def frames(nodes=240, edges=720, seed=0):
    """Three classes with noisy features. 90% of the edges, which have attributes, lie in one."""
    rng = np.random.default_rng(seed)
    ids, label = np.array([f"n{it}" for it in range(nodes)]), np.arange(nodes) % 3
    src, dst = rng.integers(nodes, size=(2, edges))
    dst = np.where(rng.random(edges) < 0.9, dst // 3 * 3 + label[src], dst) % nodes
    features = rng.normal(size=(nodes, 4)) + 1.5 * np.eye(4)[label]
    kinds, weights = rng.choice(["has", "is"], edges), rng.integers(1, 4, edges) / 2
    return (
        pd.DataFrame({"src": ids[src], "dst": ids[dst], "label": kinds, "weight": weights}),
        pd.DataFrame({"id": ids, "features": list(features), "label": CLASSES[label]}),
    )


def before_and_new(graph, count):
    """Cut the last `count` nodes off. Returns the graph without them, and their own two tables."""
    edges, nodes = graph
    new = edges.src.isin(nodes.id[-count:]) | edges.dst.isin(nodes.id[-count:])
    return (edges[~new], nodes[:-count]), (edges[new], nodes[-count:])


def saved_as(folder, graph):
    folder.mkdir(exist_ok=True)
    for name, table in zip(("edges", "nodes"), graph, strict=True):
        table.to_parquet(folder / f"{name}.parquet", index=False)
    return folder


def train_on_frames(run, graph, overrides=()):
    given = {**SMALL, "cluster.device": "cpu", **dict(overrides), "output.dir": run}
    del given["data.sir.nodes"]
    return hgnn_dist.train(None, given, graph=graph, progress=False)


def assert_same_answers(found, expected, tolerance=1e-5):
    assert found.schema.types == expected.schema.types
    pd.testing.assert_frame_equal(
        found.to_pandas(), expected.to_pandas(), rtol=10 * tolerance, atol=tolerance
    )
