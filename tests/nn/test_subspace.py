"""A wide first layer, computed in the span of its weight, against the equations at full width."""

import copy
from unittest.mock import patch

import pytest
import torch

from hgnn_dist.graph.block import SparseRows
from hgnn_dist.kernels import subspace
from hgnn_dist.nn.encoder import Encoder, EncoderInputs
from hgnn_dist.nn.models.hgcn import HGCN
from hgnn_dist.nn.relations import RelationNames
from tests import equations
from tests.devices.fake import DEVICE, fake_device
from tests.kernels.test_layer import NO_GPU, as_block, assert_near

IN_DIM, DIM, SOURCES, DESTINATIONS = 6, 40, 90, 20


@pytest.fixture
def spans(monkeypatch):
    """Takes the fast path on graphs of any size, and counts its uses."""
    for name in ("CPU_CALLS_COST", "GPU_CALLS_COST"):
        monkeypatch.setattr(subspace, name, 0)
    with patch.object(subspace, "span", wraps=subspace.span) as counted:
        yield counted


def make_case(layers=1, **keys):
    torch.manual_seed(0)
    config = HGCN.Config(dim=DIM, layers=layers, curvature=1.7, **keys)
    encoder = HGCN(config, torch.logspace(-1, 0.5, IN_DIM))
    for parameter in encoder.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    neighbours = [torch.randint(SOURCES, [node % 5]).tolist() for node in range(DESTINATIONS)]
    return encoder, torch.randn(SOURCES, IN_DIM).relu(), neighbours


def with_gradients(out, encoder):
    trained = {name: it for name, it in encoder.named_parameters() if it.requires_grad}
    probe = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out)
    grads = torch.autograd.grad((out * probe).sum(), list(trained.values()))
    results = zip(["out", *trained], [out, *grads], strict=True)
    return {name: it.detach().cpu().double() for name, it in results}


def run(forward, encoder, x, blocks):
    torch.manual_seed(2)  # for dropout
    return with_gradients(forward(encoder, EncoderInputs(x), blocks), encoder)


def degenerate(name, weight, bias):
    if name in ("zero bias", "all zero"):
        bias.zero_()
    if name in ("zero weight", "all zero"):
        weight.zero_()
    elif name == "zero column":
        weight[:, 0] = 0
    elif name == "equal columns":
        weight[:, 1] = weight[:, 0]
    elif name == "nearly equal columns":
        weight[:, 1] = weight[:, 0] + 1e-5 * weight[:, 1]
    elif name == "equal rows":
        weight[:] = weight[0].clone()
    elif name == "bias in the span":
        bias[:] = weight[:, 2] - weight[:, 4]
    elif name == "graded":
        weight *= torch.logspace(-12, 0, IN_DIM)


@pytest.mark.parametrize("kernels", ["auto", "reference"])
@pytest.mark.parametrize(("dtype", "tolerance"), [(torch.float64, 1e-8), (torch.float32, 5e-5)])
@pytest.mark.parametrize(
    "name",
    [
        *("full rank", "zero bias", "zero weight", "all zero", "zero column", "equal columns"),
        *("nearly equal columns", "equal rows", "bias in the span", "graded"),
    ],
)
def test_values_and_gradients_follow_the_equations_at_any_rank(
    name, dtype, tolerance, kernels, spans
):
    encoder, x, neighbours = make_case(kernels=kernels)
    degenerate(name, encoder.layers[0].weight.data, encoder.layers[0].bias.data)
    exact = copy.deepcopy(encoder).double()
    (layer,) = exact.layers
    parameters = layer.weight, layer.bias, layer.attention, layer.curvature
    want = equations.layer(x.double() * exact.input_scale, neighbours, *parameters)
    got = run(HGCN.forward, encoder.to(dtype), x.to(dtype), [as_block(neighbours)])
    assert spans.call_count == 1
    assert_near(got, with_gradients(want, exact), tolerance)


@pytest.mark.parametrize("kernels", ["auto", "reference"])
def test_a_far_bias_costs_the_weight_no_digits(kernels):
    torch.manual_seed(0)
    weight, bias = 0.2 * torch.randn(DIM, 3), 1e4 * torch.randn(DIM)
    basis, small, _, _ = subspace.span(weight, bias, torch.zeros(2, DIM), kernels)
    torch.testing.assert_close(basis.T @ small[:4], weight, atol=2e-6, rtol=0)


@pytest.mark.parametrize("form", ["dense", "sparse", "weighted"])
@pytest.mark.parametrize(
    "keys",
    [
        {"dropout": 0.3},
        {"skip": True, "attention": False},
        {"residual": True, "train_curvature": False},
        {"residual": True, "skip": True, "aggregation": "origin"},
    ],
)
def test_two_layers_with_any_options_equal_the_stages_of_evaluation(keys, form, spans):
    encoder, x, neighbours = make_case(layers=2, **keys)
    blocks = [as_block(neighbours), as_block([[3, 4], [], [0, 19]])]
    if form == "sparse":
        counts = torch.cat([torch.zeros(1).long(), x.count_nonzero(1)])
        x = SparseRows(counts.cumsum(0), x.nonzero()[:, 1], x[x != 0])
    elif form == "weighted":
        blocks = [it._replace(edge_weight=torch.rand(len(it.indices))) for it in blocks]
    want = run(Encoder.forward, encoder, x, blocks)
    assert_near(run(HGCN.forward, encoder, x, blocks), want, 2e-5)
    assert spans.call_count == 1


@pytest.mark.parametrize("keys", [{"bfloat16": True}, {"edge_attributes": True}])
def test_relations_and_bfloat16_stay_at_full_width(keys, spans):
    encoder, x, neighbours = make_case(**keys)
    if "edge_attributes" in keys:
        encoder.layers[0].add_relations(RelationNames([], False, []))
    inputs = encoder, x, [as_block(neighbours)]
    assert_near(run(HGCN.forward, *inputs), run(Encoder.forward, *inputs), 1e-12)
    assert not spans.called


def test_a_weight_that_is_not_finite_gives_nan_and_no_error(spans):
    encoder, x, neighbours = make_case()
    encoder.layers[0].weight.data[3, 3] = torch.nan
    assert run(HGCN.forward, encoder, x, [as_block(neighbours)])["out"].isnan().all()


@pytest.mark.parametrize("device", [DEVICE, pytest.param("cuda", marks=NO_GPU)])
def test_another_device_gives_the_same(device, spans):
    encoder, x, neighbours = make_case(residual=True)
    block = as_block(neighbours)
    want = run(Encoder.forward, encoder, x, [block])
    with fake_device():
        got = run(HGCN.forward, encoder.to(device), x.to(device), [block.to(device)])
    assert spans.call_count == 1
    assert_near(got, want, 5e-5)


@pytest.mark.parametrize(
    ("shape", "sources", "destinations", "expected"),
    [
        ((64, 16), 8000, 3000, True),
        ((256, 100), 60000, 6000, True),
        ((64, 16), 300, 100, False),
        ((16, 16), 10**6, 1000, False),
        ((64, 256), 10**6, 1000, False),
        ((256, 200), 10**6, 10**6, False),
    ],
)
def test_only_many_narrow_inputs_of_a_wide_layer_pay(shape, sources, destinations, expected):
    assert subspace.pays(torch.empty(shape), sources, destinations) == expected
