import geoopt
import numpy as np
import pytest
import torch

from hgnn_dist.kernels.softmax import Labels, shared_softmax


def by_geoopt(points, pool, right, curvatures, rates, labels):
    total = 0
    for point, square, relation, ends in zip(points, right, *labels[:2], strict=True):
        others = pool[~np.isin(labels.pool, ends)]
        if curvatures is None:
            distances = (point - others).norm(dim=1)
        else:  # geoopt's tangent vectors at the origin are half as long as their geodesics
            k, math = -1 / curvatures[relation], geoopt.manifolds.stereographic.math
            distances = math.dist(*(math.expmap0(it / 2, k=k) for it in (point, others)), k=k)
        logits = -rates[relation] * torch.cat([square.sqrt()[None], distances])
        total = total - logits.log_softmax(0)[0]
    return total


@pytest.mark.parametrize("kernels", ["auto", "reference"])
@pytest.mark.parametrize("hyperbolic", [True, False])
@pytest.mark.parametrize(("count", "rate"), [(9, 1.0), (9, 40.0), (0, 1.0)])
def test_the_loss_and_its_gradients_are_those_of_float64(kernels, hyperbolic, count, rate):
    torch.manual_seed(0)
    labels = Labels(
        torch.randint(3, (count,)), torch.randint(20, (count, 2)), torch.arange(37) % 20
    )
    given = [torch.randn(count, 5), torch.randn(37, 5), 1 + 9 * torch.rand(count)]
    given += [torch.tensor([0.7, 2.0, 300.0]), rate * torch.tensor([1.0, 0.5, 2.0])]
    ours, exact = (
        [it.to(kind, copy=True).requires_grad_() for it in given]
        for kind in (torch.float, torch.double)
    )
    points, pool, right, curvatures, rates = ours
    loss = shared_softmax(
        points, pool, right, labels, curvatures if hyperbolic else None, rates, kernels
    )
    expected = by_geoopt(*exact[:3], exact[3] if hyperbolic else None, exact[4], labels)
    (3 * loss).backward()
    (3 * (expected + 0 * sum(it.sum() for it in exact))).backward()
    assert loss.item() == pytest.approx(float(expected.detach()) if count else 0, rel=1e-4)
    for found, wanted in zip(ours, exact, strict=True):
        grad = torch.zeros_like(found) if found.grad is None else found.grad
        torch.testing.assert_close(grad, wanted.grad.float(), rtol=5e-3, atol=2e-3 * rate)


@pytest.mark.parametrize("hyperbolic", [True, False])
@pytest.mark.parametrize("spoilt", range(4))
def test_a_nan_reaches_the_gradients_so_that_the_step_is_skipped(hyperbolic, spoilt):
    torch.manual_seed(0)
    given = [torch.randn(6, 5), torch.randn(37, 5), 1 + torch.rand(6), torch.ones(2)]
    given[spoilt].view(-1)[0] = torch.nan
    points, pool, right, rates = (it.requires_grad_() for it in given)
    labels = Labels(torch.arange(6) % 2, torch.zeros(6, 2).long(), torch.arange(1, 38))
    curvatures = torch.ones(2) if hyperbolic else None
    shared_softmax(points, pool, right, labels, curvatures, rates, "auto").backward()
    assert any(it.grad.isnan().any() for it in given)
