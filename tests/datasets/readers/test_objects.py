import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
import torch
from torch_geometric.data import Batch, Data, HeteroData

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers import from_object
from hgnn_dist.errors import InputError
from hgnn_dist.graph.dgl_backend import import_dgl

ENDS = torch.tensor([[0, 1, 2], [1, 0, 1]])
X = torch.arange(8.0).reshape(4, 2)
MASKS = {"train_mask": torch.tensor([1, 0, 0, 0]) > 0, "test_mask": torch.tensor([0, 0, 1, 0])}
Y = torch.tensor([0, 2, -1, 2])
EDGES = {"src": [0, 1, 2], "dst": [1, 0, 1]}
NODES = {
    "id": [0, 1, 2, 3],
    "features": X.tolist(),
    "label": [0, 2, None, 2],
    "split": ["train", None, "test", None],
}


def in_dgl(**attributes):
    graph = import_dgl().graph(tuple(ENDS), num_nodes=4)
    graph.ndata.update(attributes)
    return graph


@pytest.mark.parametrize(
    "make",
    [
        lambda: in_dgl(feat=X, label=Y, **MASKS),
        lambda: Data(X.bfloat16().requires_grad_(), ENDS, y=Y[:, None], **MASKS),
        lambda: Data(X.to_sparse(), ENDS, y=torch.tensor([0, 2, np.nan, 2]), **MASKS),
        lambda: (
            pa.record_batch(EDGES),
            pa.concat_tables([pa.table(NODES)[:1], pa.table(NODES)[1:]]),
        ),
        lambda: [pd.DataFrame(EDGES), pd.DataFrame(NODES).set_index("id")],
    ],
    ids=["DGL", "PyG", "sparse PyG", "Arrow", "pandas"],
)
def test_one_graph_in_every_library(make, arcs, labels):
    graph = from_object(make())
    assert arcs(graph) == [(0, 1, None), (1, 0, None), (2, 1, None)]
    assert (graph.features.tolist(), labels(graph)) == (X.tolist(), [0, 2, None, 2])
    assert (graph.split.tolist(), graph.arcs.oriented) == ([0, -1, 2, -1], True)


def test_a_sparse_matrix(arcs):
    graph = from_object(scipy.sparse.coo_array(([2.5, 0], ([2, 0], [1, 1])), shape=(4, 4)))
    assert (arcs(graph), graph.num_nodes) == ([(2, 1, None)], 4)
    assert "any but zero is an edge" in graph.notes[0]


def test_a_table_of_edges_alone(pairs):
    frame = pd.DataFrame({"a": ["007", "NA"], "b": pd.Categorical(["7", "7"])})
    graph = from_object(frame, DataConfig(columns=ColumnsConfig(src="a", dst="b")))
    assert pairs(graph) == [("007", "7"), ("7", "NA")]


def test_attributes_with_other_names(arcs):
    data = Data(X, ENDS, pos=-X, kind=Y, edge_type=torch.tensor([5, 5, 6]))
    columns = ColumnsConfig(features=["pos", "x"], label="kind", edge_label="edge_type")
    graph = from_object(data, DataConfig(columns=columns))
    assert (graph.features[1].tolist(), graph.classes) == ([-2, -3, 2, 3], (0, 2))
    assert arcs(graph)[2] == (2, 1, 6)


def test_a_matrix_of_labels_gives_memberships():
    graph = from_object(Data(X, ENDS, y=torch.tensor([[1.0, 1], [0, 0], [0, 1], [0, 0]])))
    assert graph.memberships.tolist() == [[0, 0], [0, 1], [2, 1]]


def test_batches_are_collections():
    pyg = from_object(Batch.from_data_list([Data(X, ENDS, y=torch.tensor([1]))] * 2))
    dgl = from_object(import_dgl().batch([in_dgl()] * 2))
    assert pyg.graphs.to_pylist() == dgl.graphs.to_pylist() == [0] * 4 + [1] * 4
    assert (pyg.labels, pyg.notes) == (
        None,
        ("The PyG graph's y is ignored: it labels graphs, not nodes.",),
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (HeteroData, "has several types"),
        (lambda: import_dgl().heterograph({("a", "r", "b"): ([0], [0])}), "has several types"),
        (lambda: Data(X[:2], ENDS), r"edge \[2, 1\] leaves the nodes 0 to 1"),
        (lambda: Data(X, ENDS.T), r"shape \[2, edges\]"),
        (lambda: Data(X, ENDS, y=Y[:3]), r"'y' has shape \(3,\), not 4 rows"),
        (lambda: Data(X / 0, ENDS), "row 1: feature 1 is nan"),
        (lambda: in_dgl(train_mask=Y > 0, val_mask=Y > 1), "node 1 is in both"),
        (lambda: in_dgl(train_mask=X > 0), "Of several splits choose one"),
        (lambda: scipy.sparse.eye_array(2, 3), "should be sparse and square"),
        (lambda: pa.table({"a": [1], "dst": [2]}), "data.columns.src=NAME"),
        (lambda: pa.table(EDGES)[:0], "is empty"),
        (lambda: (pa.table(EDGES), NODES), "should be an Arrow or pandas table, not dict"),
        (lambda: pd.DataFrame({"src": [1, "a"], "dst": [2, 3]}), "column 'src' mixes types"),
        (lambda: np.eye(2), "not ndarray"),
    ],
)
def test_faults_are_named(make, message):
    with pytest.raises(InputError, match=message):
        from_object(make())
