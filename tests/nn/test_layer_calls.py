"""HGCNConv as a PyTorch user calls it."""

import copy
import io

import pytest
import torch
from torch.export import Dim
from torch.nn.functional import leaky_relu

from hgnn_dist import HGCNConv, HyperboloidParameter
from tests.samples import slow
from tests.test_manual import blocks

OPTIONS = [{}, {"aggregation": "origin", "skip": True}, {"residual": True, "attention": False}]
every_kind = pytest.mark.parametrize("options", OPTIONS)
NO_EDGES = torch.empty(2, 0, dtype=torch.int64)


def shaken(**options):
    torch.manual_seed(0)
    layer = HGCNConv(5, 6, 1.7, **options)
    for parameter in layer.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    return layer


def graph(sources=12, destinations=12, edges=30):
    """Random rows, and edges with repeats. Node 0 has a self-loop and no other edge into it."""
    ends = [torch.randint(sources, [edges]), torch.randint(1, destinations, [edges])]
    return torch.randn(sources, 5), torch.cat([torch.stack(ends), torch.zeros(2, 1).long()], dim=1)


@every_kind
def test_a_sampled_block_gives_the_first_rows_of_the_whole_and_their_gradients(options):
    layer, (x, edges) = shaken(**options), graph(destinations=4)
    results = []
    for out in (layer(x.requires_grad_(), edges)[:4], layer((x, x[:4].clone()), edges)):
        results.append((out, torch.autograd.grad(out.square().sum(), [x, *layer.parameters()])))
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@every_kind
def test_two_sides_are_different_nodes_even_at_the_same_row(options):
    layer, (users, edges), items = shaken(**options), graph(3, 7), torch.randn(7, 5)
    joined = layer(torch.cat([items, users]), edges + torch.tensor([[7], [0]]))
    torch.testing.assert_close(layer((users, items), edges), joined[:7])
    assert layer((users, items[:0]), NO_EDGES).shape == (0, 6)
    torch.testing.assert_close(layer((users[:0], items), NO_EDGES), layer(items, NO_EDGES))
    with pytest.raises(ValueError, match="outside the 3 given"):
        layer((users, items), edges.flip(0))
    with pytest.raises(TypeError, match="pair"):
        layer((users, None), edges)


@pytest.mark.parametrize("pair", [False, True])
def test_attention_weights_are_the_papers_and_rebuild_the_output(pair):
    layer, (x, given) = shaken(aggregation="origin"), graph(destinations=4)
    out, (edges, weights) = layer((x, x[:4]) if pair else x, given, return_attention_weights=True)
    src, dst = edges
    assert edges.equal(torch.cat([given, torch.arange(len(out)).expand(2, -1)], dim=1))
    h = layer(x, NO_EDGES)
    terms = leaky_relu(h[dst] @ layer.attention[0] + h[src] @ layer.attention[1], 0.2).exp()
    terms = terms * ((src != dst) | (torch.arange(len(src)) >= given.shape[1]))
    torch.testing.assert_close(weights, terms / torch.zeros(12).index_add(0, dst, terms)[dst])
    rebuilt = torch.zeros_like(out).index_add(0, dst, weights[:, None] * h[src])
    torch.testing.assert_close(out, rebuilt)
    assert torch.autograd.grad(weights[0], layer.attention)[0].abs().sum() > 0


@every_kind
def test_resetting_gives_a_new_layers_state_in_the_same_tensors(options):
    layer = shaken(**options)
    before = list(map(id, layer.parameters()))
    with torch.device("meta"):
        deferred = HGCNConv(5, 6, 1.7, **options)
    torch.manual_seed(1)
    fresh = HGCNConv(5, 6, 1.7, **options)
    for reset in (layer, deferred.to_empty(device="cpu")):
        torch.manual_seed(1)
        reset.reset_parameters()
        torch.testing.assert_close(reset.state_dict(), fresh.state_dict(), atol=0, rtol=0)
        assert isinstance(reset.bias, HyperboloidParameter)
        assert reset.attention.equal(fresh.attention)
    assert list(map(id, layer.parameters())) == before


@every_kind
@pytest.mark.parametrize("kernels", ["auto", "reference"])
@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize("device", ["cpu", *["cuda"] * torch.cuda.is_available()])
def test_autocast_rounds_the_product_and_nothing_else(options, kernels, dtype, device):
    layer = shaken(kernels=kernels, **options).to(device)
    x, edges = (it.to(device) for it in graph())
    layer.weight.data = layer.weight.data.mul(4).round() / 4  # so that the product is exact
    x, exact = x.round(), copy.deepcopy(layer)
    with torch.autocast(device, dtype):
        out = layer(x.to(dtype), edges)
    for each in (out, expected := exact(x, edges)):
        each.sum().backward()
    torch.testing.assert_close(out, expected, atol=1e-4, rtol=1e-4)
    torch.testing.assert_close(layer.weight.grad, exact.weight.grad, atol=0.1, rtol=0.03)
    with pytest.raises(TypeError, match="autocast"):
        layer.to(dtype)(x.to(dtype), edges)


@pytest.mark.parametrize(
    ("options", "pair"), [pytest.param({"residual": True}, False, marks=slow), (OPTIONS[1], True)]
)
def test_an_exported_layer_answers_on_graphs_of_other_sizes(options, pair):
    def arguments(sources, destinations, edges):
        x, edge_index = graph(sources, destinations, edges)
        return (x, x[:destinations].clone()) if pair else x, edge_index

    layer, keywords = shaken(**options), {"return_attention_weights": True}
    rows = ({0: Dim("sources")}, {0: Dim("destinations")}) if pair else {0: Dim("nodes")}
    shapes = rows, {1: Dim("edges")}, None
    program = torch.export.export(layer, arguments(12, 4, 30), keywords, dynamic_shapes=shapes)
    torch.export.save(program, file := io.BytesIO())
    assert b"hgnn_dist.geometry" not in file.getvalue()
    other = arguments(40, 9, 100)
    found = torch.export.load(io.BytesIO(file.getvalue())).module()(*other, **keywords)
    torch.testing.assert_close(found, layer(*other, **keywords), atol=1e-4, rtol=1e-4)


def test_the_manuals_example_runs():
    exec(blocks("docs/layer.md", "python")[0], names := {})
    torch.testing.assert_close(names["block"], names["whole"][:2])
    assert names["exported"].shape == (10, 4)
