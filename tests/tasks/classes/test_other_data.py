"""What a run keeps, and what it chooses anew, when it meets other data."""

import networkx as nx
import numpy as np

import hgnn_dist
from tests.samples import train, write_graph


def test_the_split_of_another_graph_does_not_shape_the_model(tmp_path):
    for name, count in ("own", 30), ("other", 40):
        graph = nx.disjoint_union_all([nx.cycle_graph(4)] * count)
        features = np.random.default_rng(0).normal(size=(4 * count, 3)).tolist()
        members = [it // 4 for it in graph]
        labels = list("abab") * count
        write_graph(tmp_path / name, graph, features=features, label=labels, graph=members)
    other = {"data.path": tmp_path / "other"}
    for trained_by, scored_by in ("graph", "node"), ("node", "graph"):
        run = tmp_path / trained_by
        train(run, {"data.path": tmp_path / "own", "data.split_by": trained_by, "train.epochs": 1})
        assert len(hgnn_dist.predict(run, other)) == 160
        assert "f1" in hgnn_dist.evaluate(run, other | {"data.split_by": scored_by})["test"]
