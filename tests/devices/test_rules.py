"""The fake device refuses and allows what CUDA does. With a GPU, that is held to the same lists."""

import numpy as np
import pytest
import torch

from hgnn_dist.distributed.group import Group
from hgnn_dist.graph.block import Block
from hgnn_dist.inputs.node_inputs import StoredFeatures
from hgnn_dist.matching.pairs.mining import Miner
from hgnn_dist.optim.flat_adam import FlatAdam
from hgnn_dist.store import fields
from hgnn_dist.store.features import as_features
from tests.devices.cases import graph
from tests.devices.fake import DEVICE, WrongDevice, fake_device
from tests.devices.test_every_run import CPU, MATCHING_KEYS, train

# x is on the device, and h on the host.
REFUSED = {
    "sum": lambda x, h: x + h,
    "cat": lambda x, h: torch.cat([x, h]),
    "index_select": lambda x, h: x.index_select(0, h.long()),
    "indices from the device": lambda x, h: h[x.long()],
    "values from the host": lambda x, h: x.index_put_((x.long(),), h),
    "a sum into a host's scalar": lambda x, h: h[0].add_(x[0]),
    "stacked scalars": lambda x, h: torch.stack([x[0], h[0]]),
    "numpy": lambda x, h: np.asarray(x),
    "a product of integers": lambda x, h: x.long()[None] @ x.long()[:, None],
    "the host's generator": lambda x, h: x.normal_(generator=torch.Generator()),
}
ALLOWED = {
    "a host's scalar": lambda x, h: x * h[2],
    "indices from the host": lambda x, h: x[h.long()],
    "a list of indices": lambda x, h: x[[2, 0]],
    "a copy": lambda x, h: x.copy_(2 * h),
    "a view": lambda x, h: (x[1:].zero_(), x)[1],
    "data": lambda x, h: torch.tensor([4, 5], device=x.device) + x.new_tensor([1, 2]),
    "a gradient": lambda x, h: torch.autograd.grad(x.requires_grad_()[1:].square().sum(), x)[0],
}


def pair(keys):
    there = "cuda" if keys["cluster.device"] == "cuda" else DEVICE
    return torch.arange(3.0, device=there), torch.arange(3.0)


@pytest.mark.parametrize("name", REFUSED)
def test_refused(name, device):
    REFUSED[name](*[torch.arange(3.0) for _ in range(2)])
    with device() as keys, pytest.raises((WrongDevice, RuntimeError, TypeError)):
        REFUSED[name](*pair(keys))


@pytest.mark.parametrize("name", ALLOWED)
def test_allowed(name, device):
    expected = ALLOWED[name](torch.arange(3.0), torch.arange(3.0))
    with device() as keys:
        found = ALLOWED[name](*pair(keys))
        assert not found.is_cpu
        assert (found.shape, found.tolist()) == (expected.shape, expected.tolist())


def features_left_behind(self, size):
    yield as_features(self._graph.take(fields.FEATURES, np.asarray(self._graph.nodes)))


def scale_left_behind(self, lr, scale, step=FlatAdam.step):
    step(self, lr, scale.cpu())


def queries_not_fetched(self, planted, queries, mine=Miner._mine):
    return mine(self, planted, queries.to(DEVICE))


@pytest.mark.parametrize(
    ("fault", "keys"),
    [
        ((Block, "to", lambda self, device: self), {"model.name": "gcn"}),
        ((StoredFeatures, "local_chunks", features_left_behind), {"model.name": "mlp"}),
        ((FlatAdam, "step", scale_left_behind), {"model.name": "mlp"}),
        ((Miner, "_mine", queries_not_fetched), MATCHING_KEYS),
    ],
)
def test_a_forgotten_copy_fails_a_run(fault, keys, tmp_path, monkeypatch):
    monkeypatch.setattr(*fault)
    with fake_device(), pytest.raises(WrongDevice):
        train(tmp_path, keys | CPU, None if "task" in keys else graph("classes"))


def sum_from_the_host(group: Group):
    with fake_device(), pytest.raises(WrongDevice, match="NCCL"):
        group.all_reduce_max(torch.zeros(2))


def test_a_collective_refuses_a_tensor_on_the_host(ranks):
    ranks(2, sum_from_the_host)
