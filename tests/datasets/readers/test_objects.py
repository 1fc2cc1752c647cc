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
    assert (graph.arcs.weights.tolist(), graph.arcs.directed) == ([2.5], False)


@pytest.mark.parametrize("values", [[1, 1], [True, True], [2, np.inf], [2j, 1]])
def test_values_that_are_not_weights(values):
    graph = from_object(scipy.sparse.coo_array((values, ([0, 1], [1, 2])), shape=(3, 3)))
    assert (graph.edges.tolist(), graph.arcs.weights) == ([[0, 1], [1, 2]], None)


@pytest.mark.parametrize(("shape", "bipartite"), [((2, 3), "auto"), ((3, 3), True)])
def test_rows_and_columns_as_two_sides(shape, bipartite):
    graph = from_object(scipy.sparse.eye_array(*shape), DataConfig(bipartite=bipartite))
    assert graph.ids.to_pylist() == [*range(shape[0]), 0, 1, 2]
    assert (graph.edges[0].tolist(), graph.sides) == ([0, shape[0]], (0, 1))


def with_edata(graph, **attributes):
    graph.edata.update(attributes)
    return graph


@pytest.mark.parametrize(
    "make",
    [
        lambda w, t: Data(X, ENDS, edge_weight=w, edge_type=t, edge_time=t * 10, node_type=Y),
        lambda w, t: Data(X, ENDS, weight=w, edge_type=t, time=t * 10, node_type=Y),
        lambda w, t: with_edata(in_dgl(_TYPE=Y), w=w[:, None], etype=t, timestamp=t * 10),
    ],
)
def test_weights_types_and_times(make, arcs):
    graph = from_object(make(torch.tensor([0.5, 2, 3]), torch.tensor([5, 5, 6])))
    assert arcs(graph) == [(0, 1, 5), (1, 0, 5), (2, 1, 6)]
    assert (graph.arcs.weights.tolist(), graph.arcs.times.tolist()) == ([0.5, 2, 3], [50, 50, 60])
    assert [graph.type_names[code] for code in graph.node_types] == ["0", "2", "-1", "2"]
    assert {"weight", "time", "label", "type"} <= {column.use for column in graph.columns}


def test_masks_of_edges():
    train = torch.tensor([True, True, False])
    graph = from_object(with_edata(in_dgl(), train_mask=train, test_mask=~train))
    assert graph.arcs.split.tolist() == [0, 0, 2]
    assert from_object(with_edata(in_dgl(), train_mask=train, test_mask=train)).arcs.split is None


@pytest.mark.parametrize(
    "extra",
    [
        {"edge_weight": X},
        {"edge_weight": X[:3]},
        {"edge_time": ["a", "b", "c"]},
        {"edge_type": torch.tensor([0.5, 1, 1])},
        {"edge_label": torch.ones(3), "edge_label_index": ENDS},
        {"node_type": {"a": 1}},
        {"text": X},
    ],
)
def test_attributes_that_do_not_fit_are_ignored(extra):
    graph = from_object(Data(X, ENDS, **extra))
    assert graph.arcs[1:] == from_object(Data(X, ENDS)).arcs[1:]
    assert (graph.node_types, graph.features.shape) == (None, (4, 2))
    assert "ignored" in graph.notes[0]


def shop(library, *relations):
    nodes = {"user": {"x": X[:2], "y": Y[:2]}, "item": {"x": X[:3, :1] + 1}}
    if library == "PyG":
        data = HeteroData(nodes | {kind: {"edge_index": ends} for kind, ends in relations})
        data["user"].train_mask = torch.tensor([False, True])
        return data
    graph = import_dgl().heterograph({kind: tuple(ends) for kind, ends in relations})
    for kind, attributes in nodes.items():
        graph.nodes[kind].data.update(attributes)
    graph.nodes["user"].data["train_mask"] = torch.tensor([False, True])
    return graph


@pytest.mark.parametrize("library", ["PyG", "DGL"])
def test_several_types(library, labels):
    buys = ("user", "buys", "item"), torch.tensor([[0, 1], [0, 2]])
    knows = ("user", "knows", "user"), torch.tensor([[0], [1]])
    graph = from_object(shop(library, buys, knows))
    nodes = [
        (graph.type_names[t], i)
        for t, i in zip(graph.node_types, graph.ids.to_pylist(), strict=True)
    ]
    ends, codes, classes, *_ = graph.arcs
    assert [(nodes[u], classes[r], nodes[v]) for (u, v), r in zip(ends, codes, strict=True)] == [
        (("user", 0), "buys", ("item", 0)),
        (("user", 1), "buys", ("item", 2)),
        (("user", 0), "knows", ("user", 1)),
    ]
    user, item = nodes.index(("user", 1)), nodes.index(("item", 2))
    rows = graph.features[[user, item]]
    assert [row[row != 0].tolist() for row in rows] == [[2, 3], [5]]
    assert (rows.shape, rows[0] @ rows[1]) == ((2, 3), 0)
    assert (labels(graph)[user], labels(graph)[item]) == (2, None)
    assert (np.flatnonzero(graph.split == 0).tolist(), graph.sides) == ([user], None)
    two_sided = from_object(shop(library, buys))
    assert [two_sided.type_names[side] for side in two_sided.sides] == ["user", "item"]


def test_the_classes_of_two_types_stay_apart(labels):
    data = shop("PyG", (("user", "buys", "item"), ENDS[:, :2]))
    data["item"].y = torch.tensor([0, -1, 1])
    assert labels(from_object(data)) == ["user:0", "user:2", "item:0", None, "item:1"]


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
        (HeteroData, "is empty"),
        (lambda: shop("PyG", (("user", "r", "item"), ENDS)), "leaves the user nodes 0 to 1"),
        (lambda: shop("PyG", (("item", "r", "shop"), ENDS)), "edges of 'shop', but no such nodes"),
        (lambda: Data(X[:2], ENDS), r"edge \[2, 1\] leaves the nodes 0 to 1"),
        (lambda: Data(X, ENDS.T), r"shape \[2, edges\]"),
        (lambda: Data(X, ENDS, y=Y[:3]), r"'y' has shape \(3,\), not 4 rows"),
        (lambda: Data(X / 0, ENDS), "row 1: feature 1 is nan"),
        (lambda: in_dgl(train_mask=Y > 0, val_mask=Y > 1), "node 1 is in both"),
        (lambda: in_dgl(train_mask=X > 0), "Of several splits choose one"),
        (lambda: scipy.sparse.coo_array([1, 2]), "should be a sparse matrix"),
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
