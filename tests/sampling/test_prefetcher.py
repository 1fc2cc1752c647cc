"""The path to a GPU. What does not need one is run on the CPU too."""

import numpy as np
import pytest
import torch

from hgnn_dist.distributed.group import Group
from hgnn_dist.graph.block import Block, SparseRows
from hgnn_dist.sampling.prefetcher import Prefetcher
from hgnn_dist.sampling.resident import ResidentFeatures
from hgnn_dist.store import fields
from hgnn_dist.store.features import as_features
from tests.samples import (
    task_of,
    train,
    write_communities,
)

NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
DEVICES = ["cpu", pytest.param("cuda", marks=NO_GPU)]


@pytest.mark.parametrize("device", DEVICES)
def test_batches_made_ahead_come_in_order_up_to_an_error(device):
    def batches():
        for step in range(5):
            yield [SparseRows(*torch.full((3, 2), step)), step]
        raise KeyError

    fed = Prefetcher(torch.device(device), waits=True)(batches())
    for step in range(5):
        rows, number = next(fed)
        assert (rows.values.tolist(), rows.values.device.type, number) == ([step] * 2, device, step)
    with pytest.raises(KeyError):
        next(fed)


@pytest.mark.parametrize(("waits", "depth"), [(False, 0), (True, 2)])
def test_depth_is_the_number_of_batches_made_ahead(waits, depth):
    made, prefetcher = [], Prefetcher(torch.device("cpu"), waits)
    batches = prefetcher(made.append(step) or step for step in range(9))
    assert [next(batches), next(batches)] == [0, 1]
    batches.close()
    assert (prefetcher.depth, len(made)) == (depth, 2 + depth)


@pytest.mark.parametrize("device", DEVICES)
def test_a_block_keeps_its_optional_attributes_on_the_way_to_the_device(device):
    block = Block(torch.tensor([0, 1]), torch.tensor([1]), edge_weight=torch.tensor([0.5]))
    (fetched,) = Prefetcher(torch.device(device), waits=True)(iter([block]))
    for moved in (fetched, block.to(torch.device(device))):
        assert (moved.edge_weight.device.type, moved.edge_weight.item()) == (device, 0.5)
        assert (moved.edge_type, moved.node_type) == (None, None)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("filled", [1.0, 0.05])
def test_resident_features_are_the_stored_ones(tmp_path, filled, device):
    rng = np.random.default_rng(0)
    features = rng.normal(size=(300, 20)) * (rng.random((300, 20)) < filled)
    write_communities(tmp_path, features=features.tolist())
    graph = task_of({"data.path": tmp_path}, Group(), parts=3).graph
    resident = ResidentFeatures(graph, torch.device(device))
    for nodes in (rng.permutation(300)[:100], np.arange(0)):
        got = resident(nodes)
        assert isinstance(got, SparseRows) == (filled < 1)
        want = as_features(graph.take(fields.FEATURES, nodes)).to(torch.device(device))
        torch.testing.assert_close(got, want, rtol=0, atol=0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("task", ["node_classification", "link_prediction"])
def test_with_all_neighbours_both_samplers_train_alike(tmp_path, task, device):
    given = {"task": task, "sampler.fanouts": -1}
    want = train(tmp_path / "dgl", given)
    got = train(tmp_path / "torch", given | {"sampler.backend": "torch", "cluster.device": device})
    assert got["train_loss"] == pytest.approx(want["train_loss"], abs=1e-4)
