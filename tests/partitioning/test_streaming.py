import tracemalloc

import networkx as nx
import numpy as np
import pytest

import hgnn_dist
from hgnn_dist.encoding import sample
from hgnn_dist.graph import rows, spool
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.partitioning.streaming import stream
from hgnn_dist.store.store import Store
from tests.samples import write_graph


@pytest.mark.parametrize(
    ("graph", "most_cut"),
    [
        (nx.balanced_tree(3, 7), 0.02),
        (nx.caveman_graph(200, 8), 0.02),
        (nx.grid_2d_graph(50, 50), 0.2),
        (nx.planted_partition_graph(4, 500, 0.02, 0.0005, seed=0), 0.3),
    ],
    ids=["tree", "components", "grid", "communities"],
)
def test_streaming_cuts_far_fewer_edges_than_the_three_quarters_of_chance(graph, most_cut):
    number = np.random.default_rng(0).permutation(len(graph))
    edges = number[np.array(nx.convert_node_labels_to_integers(graph).edges)]
    part = stream(Adjacency.of(edges, len(graph)), 4, np.arange(len(graph)) % 5 < 3)
    assert (part[edges[:, 0]] != part[edges[:, 1]]).mean() < most_cut
    assert np.bincount(part) == pytest.approx([len(graph) / 4] * 4, rel=0.031)


def test_partitioning_holds_a_chunk_of_the_features_and_not_all(tmp_path, monkeypatch):
    for module in (rows, spool):
        monkeypatch.setattr(module, "CHUNK_VALUES", 1 << 15)
    monkeypatch.setattr(sample, "SAMPLE_VALUES", 1 << 15)  # from which the scaling is fitted
    monkeypatch.setattr(sample, "SAMPLE_ROWS", (100, 1000))
    features = np.random.default_rng(0).random((8000, 500), np.float32)
    np.save(write_graph(tmp_path / "g", nx.path_graph(8000)) / "features.npy", features)
    given = {"data.partitioner": "stream"}
    hgnn_dist.partition(tmp_path / "g", 2, tmp_path / "compiles", given)
    tracemalloc.start()
    made = hgnn_dist.partition(tmp_path / "g", 3, tmp_path / "store", given)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < features.nbytes / 5
    assert (made["partitioner"], made["cut_edges"] < 9) == ("stream", True)
    store = Store(tmp_path / "store")
    assert (store.array("features") == features[store.source_rows()]).all()
