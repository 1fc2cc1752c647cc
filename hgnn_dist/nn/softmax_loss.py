"""The cross entropy of picking each query's tail out of a pool of negatives that all share."""

from torch import Tensor

from hgnn_dist.geometry import ball

NEAREST = 1e-6  # the least d^2 or cosh d - 1, which keeps gradients finite


def pool_squares(
    points: Tensor, pool: Tensor, curvatures: Tensor | None, relations: Tensor
) -> Tensor:
    """Return the [Q, M] squared distances of all pairs, from one matrix product.

    Args:
        points, pool: [Q, dim] and [M, dim] embeddings.
        curvatures: [R] the K of each relation, or None in Euclidean space.
        relations: [Q] each query's.
    """
    own, theirs = (ball.dot(it, it).clamp_min(NEAREST**2) for it in (points, pool))
    if curvatures is None:
        return (own + theirs.T - 2 * points @ pool.T).clamp_min(NEAREST)
    scales, own, theirs = curvatures.sqrt()[:, None], own.sqrt(), theirs.sqrt()
    scale = scales.index_select(0, relations)
    r, s = (it.clamp_max(ball.MAX_RADIUS) for it in (own / scale, theirs.T / scales))
    products = (points * (r.sinh() / own)) @ (pool / theirs).T
    cosh, sinh = (it.index_select(0, relations) for it in (s.cosh(), s.sinh()))
    z = (r.cosh() * cosh - products * sinh).clamp_min(1 + NEAREST)
    return ((z + (z * z - 1).sqrt()).log() * scale).square()
