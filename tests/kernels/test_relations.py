"""The layer with relations and weights, forward and backward, against its equations."""

import copy

import pytest
import torch
from torch.nn.functional import leaky_relu, pad

from hgnn_dist.geometry import ball
from hgnn_dist.geometry.isometries import Isometries
from hgnn_dist.kernels import cpu, reference
from hgnn_dist.nn.curvature import curvature_from
from hgnn_dist.nn.models.hgcn import HGCNConv
from hgnn_dist.nn.models.sage import SAGE, SAGEConv
from hgnn_dist.nn.relations import RelationNames
from tests import equations
from tests.kernels.test_layer import PATHS, as_block

NAMES = RelationNames(["a", "b"], True, ["a", "b"])


def make_case(layer, sources=30):
    """With 8 sources there are fewer pairs of a source and a relation than edges."""
    torch.manual_seed(0)
    layer.add_relations(NAMES)
    for parameter in layer.parameters():
        parameter.data.normal_(0, 0.4)
    block = as_block([torch.randint(sources, (n,)).tolist() for n in (3, 0, 2, 66, 1)])
    weights = torch.rand(72) * 50
    weights[[0, 3, 4]] = 0  # one of the first node's, and all of the third's
    types, backwards = torch.randint(-1, 2, (72,), dtype=torch.int32), torch.rand(72) < 0.5
    rows = torch.randn(sources, 5) * 0.6
    rows[0] = 0
    return rows, block._replace(edge_type=types, edge_weight=weights, edge_reversed=backwards)


def by_node(block):
    """Each node's edges, with their relations and their weights over the node's mean."""
    relations = 2 * (block.edge_type + 1) + block.edge_reversed
    for edges in torch.arange(len(block.indices)).split(block.indptr.diff().tolist()):
        weights = block.edge_weight[edges].double()
        yield edges, relations[edges], weights / weights.mean().clamp_min(1e-9)


def by_the_equations(layer, x, block):
    own, rows, k, out = layer.relations, x @ layer.weight.T, layer.curvature, []
    o = equations.origin(rows.shape[1], k)

    def message(j, r):
        k_r = curvature_from(own.moves.raw_curvatures[r])
        rotated, point = equations.moved(rows[j], own.moves.angles[r], own.moves.shifts[r], k_r)
        tangent = equations.log(equations.origin(rows.shape[1], k_r), point, k_r)
        return rotated, equations.exp(o, tangent, k)

    for i, (edges, relations, weights) in enumerate(by_node(block)):
        _, at = itself = equations.moved(rows[i], 0 * own.moves.angles[0], layer.bias, k)
        sent = itself, *map(message, block.indices[edges], relations)
        rotated, points = map(torch.stack, zip(*sent, strict=True))
        logits = leaky_relu(rows[i] @ layer.attention[0] + rotated @ layer.attention[1], 0.2)
        shares = logits.exp() * pad(weights * own.biases[relations].exp(), (1, 0), value=1)
        out.append(equations.exp(at, shares / shares.sum() @ equations.log(at, points, k), k))
    return equations.log(o, torch.stack(out), k)[:, 1:]


def results(function, layer, x, block, device, dtype):
    layer, x = copy.deepcopy(layer).to(device, dtype), x.to(device, dtype).requires_grad_()
    out = function(layer, x, block.to(device))
    probe = torch.arange(out.numel()).sin().view(out.shape).to(out)
    grads = torch.autograd.grad(out, [x, *layer.parameters()], probe)
    return [it.detach().cpu().double() for it in (out, *grads)]


@pytest.mark.parametrize(("kernels", "device"), PATHS)
@pytest.mark.parametrize(("dim", "sources"), [(5, 30), (18, 8)])
def test_values_and_gradients_follow_the_equations(dim, sources, kernels, device):
    layer = HGCNConv(5, dim, kernels=kernels)
    case = layer, *make_case(layer, sources)
    want = results(by_the_equations, *case, "cpu", torch.float64)
    got = results(HGCNConv.forward, *case, device, torch.float32)
    for ours, theirs in zip(got, want, strict=True):
        assert theirs.abs().max() > 1e-3
        assert (ours - theirs).abs().max() < 5e-5 * theirs.abs().max().clamp_min(1)


def test_sage_takes_the_weighted_mean_of_rotated_and_shifted_rows():
    layer = SAGEConv(SAGE.Config(dim=6), 5)
    x, block = make_case(layer)
    (rows, roots), own = layer.transform(x).chunk(2, dim=1), layer.relations
    want = roots[:5] + layer.bias
    for node, (edges, relations, weights) in enumerate(by_node(block)):
        planes = torch.view_as_complex(rows[block.indices[edges]].unflatten(1, (3, 2)))
        turned = torch.view_as_real(planes * (1j * own.moves.angles[relations]).exp()).flatten(1)
        want[node] += weights.float() @ (turned + own.moves.shifts[relations]) / max(len(edges), 1)
    torch.testing.assert_close(layer.propagate(layer.transform(x), block), want)


def isometries(length=0.5):
    torch.manual_seed(0)
    return Isometries(torch.randn(2, 2), length * torch.randn(2, 4), torch.tensor([0.4, 3.0]))


def relate(rows, moves, sources, relations, k=1.0):
    return cpu.relate(rows, moves, torch.ones(2, 4), torch.as_tensor(k), sources, relations)


@pytest.mark.parametrize("relation", [0, 1])
def test_a_relation_keeps_distances_at_its_own_curvature_and_no_other(relation):
    moves, rows = isometries(), torch.randn(40, 4)
    for other, k in enumerate(moves.curvatures):
        points, _ = relate(rows, moves, torch.arange(40), torch.full([40], relation), k)
        after = k * ball.squared_distance(*map(points.take, torch.arange(40).chunk(2)))
        before = reference.squared_distance(*rows.chunk(2), k)
        assert torch.allclose(before, after, rtol=1e-3) == (other == relation)


@pytest.mark.parametrize("spoilt", range(4))
def test_a_nan_reaches_the_points_so_that_the_step_is_skipped(spoilt):
    rows, *moves = given = [torch.randn(6, 4), *isometries()]
    given[spoilt].view(-1)[0] = torch.nan
    points, _ = relate(rows, Isometries(*moves), torch.arange(6), torch.arange(6) % 2)
    assert points.coords[0].isnan().any()
    assert points.coords[1].isfinite().all()


@pytest.mark.parametrize("shift", [0.0, 3e4])
@pytest.mark.parametrize("length", [0.0, 1e8])
def test_extreme_rows_and_shifts_stay_finite(length, shift):
    rows, *moves = leaves = [length * torch.randn(6, 4), *isometries(shift)]
    for leaf in leaves:
        leaf.requires_grad_()
    points, scores = relate(rows, Isometries(*moves), torch.arange(6), torch.arange(6) % 2)
    out = cpu.aggregate(points, scores, as_block([[1, 2, 3], [4, 5]]))
    assert all(it.isfinite().all() for it in (out, *torch.autograd.grad(out.sum(), leaves)))


@pytest.mark.parametrize(("source", "relation"), [(3, 0), (-1, 0), (0, 2), (0, -1)])
def test_an_index_out_of_range_is_refused(source, relation):
    with pytest.raises(ValueError, match="outside those given"):
        relate(torch.ones(3, 4), isometries(), torch.tensor([source]), torch.tensor([relation]))
