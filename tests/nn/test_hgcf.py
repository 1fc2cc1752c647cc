import networkx as nx
import numpy as np
import pytest
import torch

from hgnn_dist.graph.block import Block
from hgnn_dist.nn.models.hgcf import HGCF, Average, CurvedAverage


@pytest.mark.parametrize("kernels", ["auto", "reference"])
@pytest.mark.parametrize("layer_class", [Average, CurvedAverage])
def test_a_layer_and_its_gradients_follow_the_equation(kernels, layer_class):
    graph = nx.gnm_random_graph(30, 35, seed=0)
    assert nx.number_of_isolates(graph)
    edges = torch.tensor(list(graph.to_directed().edges)).T
    layer = layer_class(HGCF.Config(name="hgcf", dim=5, curvature=4, kernels=kernels))
    x = torch.randn(30, 5, generator=torch.Generator().manual_seed(0), requires_grad=True)
    found = layer.propagate(x, Block.of(edges, 30))

    exact, logit = (it.detach().double().requires_grad_() for it in (x, layer.own_share))
    adjacency = nx.to_numpy_array(graph)
    adjacency += np.diag(adjacency.sum(1) == 0)
    means = torch.tensor(adjacency / adjacency.sum(1, keepdims=True)) @ exact
    expected = logit.sigmoid() * exact + (1 - logit.sigmoid()) * means
    for out in (found, expected):
        out.sin().sum().backward()
    pairs = (found, expected), (x.grad, exact.grad), (layer.own_share.grad, logit.grad)
    for ours, wanted in pairs:
        torch.testing.assert_close(ours.double(), wanted, rtol=1e-4, atol=1e-5)
