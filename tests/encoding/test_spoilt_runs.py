"""Runs on spoilt and on very wide features, given as (A, X, y)."""

import json
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import hgnn_dist
from hgnn_dist import InputError
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.source import source_of
from hgnn_dist.graph.block import SparseRows
from hgnn_dist.nn.column_bag import HEAD_ROWS, TAIL_ROWS, ColumnBag
from tests import samples

N = 300
RNG = np.random.default_rng(0)
Y = np.arange(N) % 3
X = RNG.normal(size=(N, 8)) + 3 * np.eye(8)[Y]
A = sparse.eye_array(N, k=3) + sparse.eye_array(N, k=12)
QUICK = {"model.dim": 16, "train.epochs": 4, "train.batch_size": 32, "output.pictures": False}
QUICK["train.known_labels"] = False  # the neighbours' labels alone would score 1


def words(width):
    """Each node has four of its class's twenty columns, and four of any."""
    own = (20 * Y[:, None] + RNG.integers(20, size=(N, 4))) * (width // 60)
    columns = np.c_[own, RNG.integers(width, size=(N, 4))].ravel()
    return sparse.coo_array((np.ones(8 * N), (np.arange(N).repeat(8), columns)), (N, width))


def train(run, features, **keys):
    keys = QUICK | keys | {"output.dir": run}
    return hgnn_dist.train(None, keys, graph=(A, features, Y), progress=False)


def embedded(run, features):
    (out := run.with_suffix(".parquet")).unlink(missing_ok=True)
    hgnn_dist.embed(run, out, graph=(A, features))
    return np.stack(pd.read_parquet(out).sort_values("id")["embedding"])


def test_every_fault_at_once_costs_nothing(tmp_path):
    spoilt = np.where(
        RNG.random(X.shape) < 0.01, -9999, X * [1e-6, 1, 1, *[1] * 5] + 2000 * np.eye(8)[1]
    )
    spoilt[7] = 1e9
    assert train(tmp_path / "run", spoilt)["test"]["accuracy"] > 0.97


@pytest.mark.parametrize("first_release", [False, True])
def test_a_huge_cell_gives_finite_answers_and_a_note(tmp_path, caplog, first_release):
    train(run := tmp_path / "run", X)
    if first_release:
        record = json.loads((run / "run.json").read_text())
        record["data"] |= {"encoding": [], "reader_version": 1}
        (run / "run.json").write_text(json.dumps(record))
    huge = X.copy()
    huge[5, 2], huge[50] = 1e20, -3e38
    assert np.isfinite(embedded(run, huge)).all()
    assert "feature 3" in caplog.text
    assert hgnn_dist.evaluate(run, graph=(A, huge, Y))["test"]["accuracy"] > 0.9


def test_a_store_with_other_units_is_noted_and_one_in_another_order_refused(tmp_path, caplog):
    frame = pd.DataFrame(X, columns=list("abcdefgh"))
    train(run := tmp_path / "run", frame)
    hgnn_dist.partition((A, frame.assign(b=frame["b"] * 90), Y), 1, tmp_path / "units")
    hgnn_dist.predict(run, graph=tmp_path / "units")
    assert "far from their values in training: b." in caplog.text
    hgnn_dist.partition((A, frame.iloc[:, ::-1], Y), 1, tmp_path / "order")
    with pytest.raises(InputError, match="another encoding"):
        hgnn_dist.predict(run, graph=tmp_path / "order")


@pytest.mark.parametrize("form", ["scipy", "torch"])
def test_sparse_features_are_never_made_dense(tmp_path, form):
    matrix = words(1_000_000)
    if form == "torch":
        at = np.array(matrix.coords)
        matrix = torch.sparse_coo_tensor(at, matrix.data, matrix.shape, check_invariants=True)
    tracemalloc.start()
    hgnn_dist.partition((A, matrix, Y), 2, tmp_path / "store", {"data.partitioner": "stream"})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6  # the dense matrix has 1.2 GB
    assert sum(file.stat().st_size for file in tmp_path.glob("store/part*/features.npy")) < 3e4


def test_a_run_on_very_wide_features_learns_resumes_and_reads_another_graph(tmp_path):
    matrix = words(70_000)
    whole = train(tmp_path / "whole", matrix)
    assert whole["test"]["accuracy"] > 0.97
    train(run := tmp_path / "run", matrix, **{"train.epochs": 2})
    assert train(run, matrix, **{"train.resume": True})["train_loss"] == whole["train_loss"]
    other = matrix.tolil()
    other[0] = 0  # which changes the commonest columns, but must not change their weights
    assert embedded(run, other)[100:] == pytest.approx(embedded(run, matrix)[100:], abs=1e-5)


@pytest.mark.parametrize("kernels", ["auto", "reference"])
def test_the_bag_is_a_product_with_one_matrix(kernels):
    torch.manual_seed(0)
    width = TAIL_ROWS + 50
    rms, scale = torch.rand(width), torch.rand(width)
    columns = torch.cat([rms.topk(3).indices, torch.tensor([7, TAIL_ROWS + 7, 99])])
    rms[columns[3:]] = 0.01
    bag, values = ColumnBag(rms, 5, kernels), torch.randn(6)
    torch.nn.init.normal_(bag.tail)
    rows = SparseRows(torch.tensor([0, 2, 2, 6]), columns, values)
    assert bag.head.shape == (HEAD_ROWS, 5)

    head = torch.cat([bag.head[bag.slots[columns[:3]].long()], torch.zeros(3, 5)])
    weights = (head + bag.tail[columns % TAIL_ROWS] @ bag.mix) * (values * scale[columns])[:, None]
    expected = torch.stack([part.sum(0) for part in weights.split([2, 0, 4])])
    dense = torch.zeros(3, width).index_put((torch.tensor([0, 0, 2, 2, 2, 2]), columns), values)
    torch.testing.assert_close(bag(dense, scale), expected)
    found, wanted = (
        torch.autograd.grad(it.square().sum(), list(bag.parameters()))
        for it in (bag(rows, scale), expected)
    )
    torch.testing.assert_close(found, wanted)


def test_the_forms_of_a_tuple():
    def read(*given):
        return source_of(given, DataConfig()).read()

    graph = read(A, X, Y)
    assert np.array_equal(graph.features, X.astype(np.float32))
    assert np.array_equal(graph.labels, Y)
    assert len(graph.edges) == A.nnz
    named = read(2 * A.toarray(), None, pd.Series(np.array(list("abc"))[Y]))
    assert (named.features, named.classes) == (None, tuple("abc"))
    assert np.array_equal(named.edges, graph.edges)
    assert set(named.arcs.weights) == {2}
    assert read(A, X).labels is None
    for several in (
        np.eye(3, dtype=int)[Y] | [1, 0, 0],
        sparse.csr_array(np.eye(3)[Y] + [1, 0, 0] > 0),
    ):
        assert len(read(A, X, several).memberships) == N + (Y > 0).sum()


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ((A, X[1:], Y), "X has 299 rows, but A has 300"),
        ((A, X, list(Y[1:])), "y has 299 rows"),
        ((X, A, Y), r"A should be a square adjacency matrix, not of shape \(300, 8\)"),
        ((A, pd.DataFrame({"a": Y, "label": Y}), Y), "both hold labels"),
        ((A, sparse.coo_array(([np.nan], ([4], [8])), (N, 99)), Y), "row 5: feature 9 is nan"),
    ],
)
def test_a_faulty_tuple_is_refused(given, message):
    with pytest.raises(InputError, match=message):
        source_of(given, DataConfig())


def test_two_workers_on_very_wide_features_give_the_losses_of_one(ranks, tmp_path):
    hgnn_dist.partition((A, words(70_000), Y), 2, tmp_path / "store")
    given = {"data.path": tmp_path / "store", "sampler.fanouts": -1, "train.epochs": 2}
    one = samples.train(tmp_path / "one", given)
    two = samples.train_on(ranks, 2, tmp_path / "two", given | {"cluster.sharded": True})
    assert two["train_loss"] == pytest.approx(one["train_loss"], abs=1e-4)
    assert two["replica_max_diff"] == 0
