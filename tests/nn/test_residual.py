"""`model.residual` against its equation."""

import pytest
import torch

from tests import equations
from tests.nn.test_baselines import BLOCK, NEIGHBOURS, assert_same, encoder_of


def convolved(name, layer, x, weight):
    if name == "sage":
        means = [x[[node, *others]].mean(0) for node, others in enumerate(NEIGHBOURS)]
        return torch.stack(means) @ weight.T + layer.bias
    parameters = weight, layer.bias, layer.attention, layer.curvature
    return equations.layer(x.double(), NEIGHBOURS, *(it.double() for it in parameters)).float()


@pytest.mark.parametrize("kernels", ["auto", "reference"])
@pytest.mark.parametrize("name", ["hgcn", "sage"])
def test_a_node_adds_the_convolution_to_its_own_row_only_if_it_has_neighbours(name, kernels):
    (layer,) = encoder_of(name, layers=1, residual=True, kernels=kernels).layers
    x, (weight, root) = torch.randn(20, 5, requires_grad=True), layer.weight.chunk(2)
    linked = torch.tensor([[bool(others)] for others in NEIGHBOURS])
    assert not linked.all()
    want = x @ root.T + layer.root_bias + linked * convolved(name, layer, x, weight)
    got = layer.propagate(layer.transform(x), BLOCK)
    assert_same(got, want, [x, *layer.parameters()], rtol=1e-4, atol=1e-4)
