import math

import pytest
import torch

from hgnn_dist.graph.block import Block
from hgnn_dist.nn.encoder import EncoderInputs
from hgnn_dist.nn.input_scale import MAX_INPUT_NORM, input_scale
from hgnn_dist.nn.link_decoders import FermiDiracDecoder
from hgnn_dist.nn.models.hgcn import HGCN, HGCNConv
from tests import equations


def ring(nodes):
    neighbours = [[(i - 1) % nodes, (i + 1) % nodes] for i in range(nodes)]
    return neighbours, Block(2 * torch.arange(nodes + 1), torch.tensor(neighbours).flatten())


def test_two_layers_and_the_decoder_follow_the_paper():
    torch.manual_seed(0)
    model = FermiDiracDecoder(HGCN(HGCN.Config(dim=4), torch.ones(3)), r=2.0, t=0.5).double()
    first, second = model.encoder.layers
    first.raw_curvature.data.fill_(0.7)
    second.raw_curvature.data.fill_(-0.4)
    neighbours, block = ring(12)
    features = rows = torch.randn(12, 3, dtype=torch.float64)
    for layer in (first, second):
        layer.bias.data.normal_(0, 0.3)
        parameters = layer.weight, layer.bias, layer.attention, layer.curvature
        rows = equations.layer(rows if layer is first else rows.relu(), neighbours, *parameters)
    k = second.curvature
    points = equations.exp(equations.origin(4, k), equations.pad(rows), k)
    want = 1 / (((equations.distance(points[::2], points[1::2], k) ** 2 - 2) / 0.5).exp() + 1)

    got = model(model.encoder(EncoderInputs(features), [block, block]).view(6, 2, 4)).sigmoid()
    torch.testing.assert_close(got, want)
    torch.testing.assert_close(
        *(torch.autograd.grad(p.sum(), list(model.parameters())) for p in (got, want))
    )


def test_a_two_dimensional_model_is_not_confined_to_one_quadrant():
    torch.manual_seed(0)
    encoder = HGCN(HGCN.Config(dim=2), torch.ones(8))
    encoder.layers[1].weight.data = torch.tensor([[1.0, -1.0], [-1.0, 0.5]])
    out = encoder(EncoderInputs(torch.randn(400, 8)), [ring(400)[1]] * 2)
    assert (out < 0).any(dim=0).all()
    assert (out > 0).any(dim=0).all()


@pytest.mark.parametrize("raw", [-1e30, -50.0, 50.0, 1e30])
def test_curvature_stays_positive_and_finite(raw):
    layer = HGCNConv(3, 16, curvature=2.5)
    assert layer.curvature.item() == pytest.approx(2.5)
    layer.raw_curvature.data.fill_(raw)
    assert 0.99e-4 < layer.curvature < 1.01e4
    assert layer(torch.randn(5, 3), ring(5)[1]).isfinite().all()


def test_coincident_ends_have_a_finite_gradient():
    pairs = torch.zeros(2, 2, 4)
    pairs[1] = 1.0
    logits = FermiDiracDecoder(HGCN(HGCN.Config(dim=4), torch.ones(3)), 2, 1)(
        pairs.requires_grad_()
    )
    logits.sum().backward()
    assert logits.tolist() == [2, 2]
    assert pairs.grad.count_nonzero() == 0


def test_only_large_features_are_scaled():
    assert input_scale(torch.tensor([0.0, 0.3, 1.0])).tolist() == [1, 1, 1]
    assert input_scale(torch.tensor([0.5, 2e6])).tolist() == pytest.approx([1, 5e-7])
    assert input_scale(torch.ones(768))[0] * math.sqrt(768) == pytest.approx(MAX_INPUT_NORM)
