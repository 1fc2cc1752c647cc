"""The Triton kernels against the reference in float64, interpreted and on a CUDA device."""

import importlib
import importlib.util
import math

import pytest
import torch

from hgnn_dist.geometry import ball, hyperboloid
from hgnn_dist.geometry.isometries import Isometries
from hgnn_dist.graph.block import Block, SparseRows
from hgnn_dist.kernels import reference
from hgnn_dist.kernels.moments import AdamState
from tests.kernels.triton_interpreter import interpret, new_process

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="needs Triton")
NO_GPU = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def moved(value, device, dtype):
    if isinstance(value, Block):
        return value.to(device)
    if isinstance(value, tuple):
        return type(value)(*(moved(part, device, dtype) for part in value))
    if isinstance(value, torch.Tensor):
        return value.to(device, dtype if value.is_floating_point() else None, copy=True)
    return value


def evaluate(operator, inputs, device, dtype):
    """Adam's new state, or else the output and its gradients."""
    inputs = [moved(value, device, dtype) for value in inputs]
    parts = [x for it in inputs for x in (it if isinstance(it, ball.Points | Isometries) else [it])]
    if device == "cuda":
        torch.cuda.set_sync_debug_mode("error")
    try:
        if isinstance(inputs[0], AdamState):
            operator(*inputs)
            results = inputs[0]
        else:
            leaves = [x.requires_grad_() for x in parts if torch.is_tensor(x) and x.dtype == dtype]
            out = operator(*inputs)
            out = out if torch.is_tensor(out) else torch.cat([*out[0], out[1]], dim=1)
            probe = torch.arange(out.numel(), dtype=dtype, device=device).sin()
            # Transposed, since autograd hands over gradients with any strides.
            grads = torch.autograd.grad(out, leaves, probe.view(out.shape[::-1]).T)
            results = [out.detach(), *grads]
    finally:
        if device == "cuda":
            torch.cuda.set_sync_debug_mode("default")
    return [result.cpu().double().numpy() for result in results]


def with_kernels(name, inputs, device):
    operators = importlib.import_module("hgnn_dist.kernels.gpu.operators")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(operators, "reference", None)  # so that it cannot stand in
        return evaluate(getattr(operators, name), inputs, device, torch.float32)


@pytest.fixture(scope="module", params=["interpreter", pytest.param("cuda", marks=NO_GPU)])
def ours(request):
    with new_process(interpret) as process:

        def run(name, *inputs):
            if request.param == "cuda":
                results = with_kernels(name, inputs, "cuda")
            else:
                results = process.submit(with_kernels, name, inputs, "cpu").result()
            return list(map(torch.from_numpy, results))

        yield run


def compare(ours, name, inputs, tolerance):
    got = ours(name, *inputs)
    want = evaluate(getattr(reference, name), inputs, "cpu", torch.float64)
    for number, (a, b) in enumerate(zip(got, map(torch.from_numpy, want), strict=True)):
        assert a.shape == b.shape
        assert (a - b).abs().max() < tolerance * b.abs().max().clamp_min(1), number
    return got


def as_block(neighbours):
    counts = torch.tensor([0, *map(len, neighbours)])
    return Block(counts.cumsum(0), torch.tensor([j for o in neighbours for j in o]).long())


def layer(case="isolated", width=6, curvature=1.7, sources=60, count=20):
    torch.manual_seed(0)
    if case in ("random", "hub"):  # several tiles of each kind
        sources, count = 300, 140
    rows, bias = torch.randn(sources, width) * 1.4, torch.randn(width) * 0.7
    rows, bias = rows / width**0.5, bias / width**0.5
    neighbours = [torch.randint(sources, (1 + i % 4,)).tolist() for i in range(count)]
    if case == "coincident":
        rows[:] = rows[0].clone()
    elif case == "close":  # distances on both sides of the switch to a series
        rows = rows[0] + rows * torch.logspace(-6, 0, sources)[:, None]
    elif case == "small":
        rows *= torch.logspace(-6, 0, sources)[torch.randperm(sources), None]
        bias.zero_()
    elif case == "zeros":
        rows[::2] = 0
        bias.zero_()
    elif case == "isolated":
        neighbours[::2] = [[]] * (count // 2)
    elif case == "no edges":
        neighbours = [[]] * count
    elif case == "hub":  # it fills a whole tile and part of the next; another ends a tile early
        neighbours = [[1] * 9, list(range(2, sources)), *[[1]] * (count - 3), [0, 2] * 40]
    return [rows, bias, torch.randn(2, width), torch.tensor(curvature), as_block(neighbours)]


def at_radius(radius, spread):
    inputs = layer(width=5, curvature=1.0)
    inputs[0] = radius * torch.nn.functional.normalize(torch.randn(5) + spread * torch.randn(60, 5))
    return inputs


@pytest.mark.parametrize(
    "case", ["random", "coincident", "close", "small", "zeros", "isolated", "no edges", "hub"]
)
def test_values_and_gradients_follow_the_reference(ours, case):
    compare(ours, "convolve", layer(case), 2e-5)


@pytest.mark.parametrize(("curvature", "width"), [(0.3, 1), (1.0, 16), (40.0, 67), (2.0, 1100)])
def test_other_curvatures_and_widths(ours, curvature, width):
    sizes = (3, 2) if width > 1000 else (12, 6)
    compare(ours, "convolve", layer("isolated", width, curvature, *sizes), 2e-5)


@pytest.mark.parametrize("spread", [1e-3, 10.0])
def test_float32_is_accurate_at_radius_seven(ours, spread):
    compare(ours, "convolve", at_radius(7.0, spread), 1e-2)


@pytest.mark.parametrize("bias", [0.0, 3e4])
@pytest.mark.parametrize("radius", [11.9, 1e8])
def test_huge_inputs_stay_finite(ours, radius, bias):
    inputs = at_radius(radius, 10.0)
    inputs[1].fill_(bias)
    assert all(result.isfinite().all() for result in ours("convolve", *inputs))


def test_long_vectors_are_shortened(ours):
    inputs = at_radius(30.0, 10.0)
    inputs[1].zero_()
    inputs[4] = as_block([[]] * 20)
    out, *_ = compare(ours, "convolve", inputs, 1e-4)
    assert torch.allclose(out.norm(dim=1), torch.tensor(ball.MAX_RADIUS).double())


def test_a_bias_on_each_edge(ours):
    inputs = layer()
    edge_bias = 3 * torch.randn(len(inputs[4].indices))
    edge_bias[:3] = -torch.inf  # both edges of one node, and one of the next
    compare(ours, "convolve", [*inputs, edge_bias], 2e-5)
    lifted = ball.exp_origin(inputs[0]), torch.randn(60, 2)
    compare(ours, "aggregate", [*lifted, inputs[4], edge_bias], 2e-5)


def relations(width, count=140):
    rows = layer("zeros", width)[0]
    rows[1] *= 100  # so that it is shortened
    angles, shifts = torch.randn(3, width // 2), torch.randn(3, width) / width**0.5
    isometries = Isometries(angles, shifts, torch.tensor([0.3, 1.0, 40.0]))
    indices = torch.randint(60, (count,)), torch.randint(3, (count,))
    return [rows, isometries, torch.randn(2, width), torch.tensor(1.7), *indices]


@pytest.mark.parametrize("width", [2, 5, 67])
def test_relations_follow_the_reference(ours, width):
    compare(ours, "relate", relations(width), 1e-4)


def test_an_invalid_source_or_relation_gives_nan(ours):
    indices = torch.tensor([60, 5, -1, 5, 5]), torch.tensor([0, 2, 0, 3, -1])
    out, *_ = ours("relate", *relations(5)[:4], *indices)
    assert out.isnan().all(1).tolist() == [True, False, True, True, True]


def test_aggregation_alone_with_logits_whose_exponentials_overflow(ours):
    rows, *_, block = layer()
    scores = torch.randn(len(rows), 2) + 400 * torch.randint(-1, 2, (len(rows), 2))
    block = Block(block.indptr.int(), block.indices.int())
    compare(ours, "aggregate", (ball.exp_origin(rows), scores, block), 2e-4)


@pytest.mark.parametrize(
    ("width", "length", "tolerance"), [(2, 1, 2e-5), (37, 1, 2e-5), (5, 99, 1e-3)]
)
def test_distances_from_one_end_to_several(ours, width, length, tolerance):
    torch.manual_seed(0)
    ends = torch.randn(30, 4, width) * torch.logspace(-4 * (length == 1), 0, 30)[:, None, None]
    ends[:, 1] = ends[:, 0]
    inputs = *(length * ends / width**0.5).split([1, 3], dim=1), torch.tensor(1.7)
    out, *_ = compare(ours, "squared_distance", inputs, tolerance)
    assert not out[:, 0].any()


def test_nan_reaches_only_the_neighbours_of_its_row(ours):
    inputs = layer()
    inputs[0][inputs[4].indices[0], 0] = torch.nan
    out, *_, grad_curvature = ours("convolve", *inputs)
    assert out[1].isnan().all()
    assert not out.isnan().all()
    assert torch.equal(out.isnan(), reference.convolve(*inputs).isnan())
    assert grad_curvature.isnan()


@pytest.mark.parametrize("sources", [0, 3])
def test_an_empty_block_gives_zero_gradients(ours, sources):
    out, *grads = ours("convolve", *layer(sources=sources, count=0))
    assert out.shape == (0, 6)
    assert all(grad.count_nonzero() == 0 for grad in grads)


def test_invalid_edges_give_nan(ours):
    block = Block(torch.tensor([0, 1, 2, 3, 4]), torch.tensor([2**40, 5, -1, 5, 5]))
    out, *_ = ours("convolve", *layer()[:4], block)
    assert out.isnan().all(1).tolist() == [True, False, True, True]


@pytest.mark.parametrize(("indptr", "indices"), [([0] * 62, []), ([0], [1])])
def test_a_block_of_the_wrong_size_is_refused(ours, indptr, indices):
    with pytest.raises(ValueError, match="block"):
        ours("convolve", *layer()[:4], Block(torch.tensor(indptr), torch.tensor(indices).long()))


@pytest.mark.parametrize("width", [3, 67])
def test_sparse_rows_times_weights(ours, width):
    *_, block = layer()
    rows = SparseRows(block.indptr, block.indices, torch.randn(len(block.indices)))
    compare(ours, "project", (rows, torch.randn(width, 60)), 1e-6)


def test_invalid_sparse_rows_give_nan(ours):
    rows = SparseRows(torch.tensor([0, 1, 2, 3, 2**40]), torch.tensor([4, 0, -1]), torch.ones(3))
    out, grad_weight = ours("project", rows, torch.ones(2, 4))
    assert out.isnan().all(1).tolist() == [True, False, True, True]
    assert grad_weight[:, 1:].count_nonzero() == 0


def adam(name, scale, radius=1.0, lr=0.05, steps=0):
    """A first step, or one from moments that have built up."""
    torch.manual_seed(0)
    scale, used = torch.tensor(scale), float(steps > 0)
    if name == "move_euclidean":
        values, first, second, grads, decay, eps = torch.randn(6, 1500)
        state = AdamState(values, used * first, used * second**2, torch.tensor([float(steps)]))
        return state, grads, decay.abs(), eps.abs() / 100, lr, scale
    points = hyperboloid.exp_origin(radius * torch.nn.functional.normalize(torch.randn(200, 5)))
    counts = torch.randint(steps + 1, (200, 1)).float()
    state = AdamState(points, used * torch.randn(200, 5), used * (1 + torch.rand(200, 1)), counts)
    grads = torch.randn(150, 5)
    grads[::7] = 0
    return state, torch.randperm(200)[:150], grads, lr, scale


@pytest.mark.parametrize("steps", [0, 300])
@pytest.mark.parametrize("name", ["move_points", "move_euclidean"])
def test_adam_follows_the_reference(ours, name, steps):
    compare(ours, name, adam(name, 0.7, lr=1, steps=steps), 2e-6)


def test_points_move_without_momentum_as_in_the_reference(ours):
    compare(ours, "move_points", (*adam("move_points", 0.7, lr=1, steps=300), 0.0), 2e-6)


@pytest.mark.parametrize(("radius", "lr"), [(0.0, 0.05), (11.9, 0.5), (1.0, 100.0)])
def test_points_stay_within_the_largest_radius(ours, radius, lr):
    inputs = adam("move_points", 0.7, radius, lr)
    points, *_ = compare(ours, "move_points", inputs, 1e-4)
    assert points.norm(dim=1).max() < math.sinh(ball.MAX_RADIUS) * (1 + 1e-6)


@pytest.mark.parametrize("name", ["move_points", "move_euclidean"])
def test_a_scale_of_nan_changes_nothing(ours, name):
    inputs = adam(name, math.nan, steps=5)
    for after, before in zip(ours(name, *inputs), inputs[0], strict=True):
        assert torch.equal(after, before.double())


@NO_GPU
@pytest.mark.parametrize("width", [2, 16, 64, 256, 300])
def test_hubs_of_forty_thousand_on_a_device(width):
    inputs = layer(width=width, sources=40_001)
    inputs[4] = as_block([list(range(1, 40_001)), *[[0]] * 40_000])

    def on_device(name, *inputs):
        return list(map(torch.from_numpy, with_kernels(name, inputs, "cuda")))

    compare(on_device, "convolve", inputs, 2e-4)
