"""Graphs whose features say little about the classes, and whose edges say more."""

import networkx as nx
import numpy as np

import hgnn_dist
from tests.samples import write_graph

NODES = 600
SPLIT = ["train", "val", "train", "test", "train"] * (NODES // 5)
QUICK = {"train.epochs": 4, "sampler.fanouts": -1}


def planted(shares, step=0, signal=0.5):
    """Return the edges, features and classes. Most edges lead from class c to class c + step."""
    rng, count = np.random.default_rng(0), len(shares)
    classes, graph = rng.choice(count, NODES, p=shares), nx.empty_graph(NODES)
    for node in rng.integers(NODES - 5, size=2 * NODES):  # the last five have no edge
        fitting = np.flatnonzero(classes[:-5] == (classes[node] + step) % count)
        graph.add_edge(node, rng.choice(fitting if rng.random() < 0.8 else NODES - 5))
    graph.remove_edges_from(list(nx.selfloop_edges(graph)))
    features = rng.normal(size=(NODES, count)) + signal * np.eye(count)[classes]
    return graph, features.tolist(), classes


def write(folder, kind, labels=None, columns=("label", "split")):
    """Save a graph of one of the kinds below. Returns its edges and its labels."""
    shares = {"rare": [0.07, 0.93], "even": [0.6, 0.4]}.get(kind, [0.25] * 4)
    graph, features, classes = planted(shares, step=kind == "unlike")
    own = ["abcd"[it] for it in classes]
    if kind == "several":
        own = [[label] + ["e"] * (label in "ab") for label in own]
    given = dict(zip(columns, (labels or own, SPLIT), strict=False))
    write_graph(folder, graph, features=features, **given)
    return graph, own


def probabilities(run, **options):
    """Return the [NODES, classes] probabilities, by sorted id and label."""
    table = hgnn_dist.predict(run, top=9, **options).to_pandas()
    return table.pivot(index="id", columns="label", values="probability").to_numpy()
