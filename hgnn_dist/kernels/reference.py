"""The operators in plain torch, for any device. The fused kernels are tested against these.

The aggregation here allocates [E, D] tensors, which the fused kernels avoid.
"""

import torch
from torch import Tensor

from hgnn_dist.geometry import ball, hyperboloid
from hgnn_dist.geometry.adam import BETAS, adam_step
from hgnn_dist.geometry.ball import Points
from hgnn_dist.geometry.isometries import Isometries, rotate
from hgnn_dist.geometry.manifolds import Euclidean, Hyperboloid
from hgnn_dist.graph.block import Block, SparseRows
from hgnn_dist.kernels.moments import AdamState

NEGATIVE_SLOPE = 0.2  # of the leaky ReLU on attention logits


def project(rows: SparseRows, weight: Tensor) -> Tensor:
    """Compute rows @ weight.T for sparse rows.

    Args:
        rows: S sparse rows of F features.
        weight: [D, F].

    Returns:
        [S, D].
    """
    return torch.nn.functional.embedding_bag(
        rows.columns,
        weight.T,
        rows.indptr,
        mode="sum",
        per_sample_weights=rows.values,
        include_last_offset=True,
    )


def convolve(
    rows: Tensor,
    bias: Tensor,
    attention: Tensor,
    curvature: Tensor,
    block: Block,
    edge_bias: Tensor | None = None,
) -> Tensor:
    """Apply the part of an HGCN layer that follows its linear map: `lift`, then `aggregate`.

    Args:
        rows: [S, D] tangent vectors at the origin, W log_o x.
        bias: [D] spatial coordinates of a point on the hyperboloid at K = 1.
        attention: [2, D] attention vectors, for the destination and then for the source.
        curvature: The scalar K.
        block: The edges from the S sources to the N destinations.
        edge_bias: [E] terms to add to the edges' attention logits. An edge with -inf has no weight.

    Returns:
        [N, D] tangent vectors at the origin, log_o y.
    """
    sqrt_k = curvature.sqrt()
    points, scores = lift(rows / sqrt_k, hyperboloid.to_ball(bias), attention * sqrt_k)
    return aggregate(points, scores, block, edge_bias) * sqrt_k


def relate(
    rows: Tensor,
    isometries: Isometries,
    attention: Tensor,
    curvature: Tensor,
    sources: Tensor,
    relations: Tensor,
) -> tuple[Points, Tensor]:
    """Make M messages for `aggregate`, each a source's row moved by the isometry of a relation.

        m = log_o(mobius_add(shift, exp_o(rotation row))), at the relation's own K

    Args:
        rows: [S, D] tangent vectors at the origin.
        isometries: One for each of R relations.
        attention: [2, D] attention vectors.
        curvature: The layer's scalar K.
        sources: [M] the row of each message.
        relations: [M] the relation of each message.

    Returns:
        The M points exp_o(m) of the layer's space, scaled to K = 1, and the [M, 2] scores of the
        rotated rows. This takes the place of `lift`.
    """
    angles, shifts, curvatures = (it.index_select(0, relations) for it in isometries)
    rotated, sqrt_k = rotate(rows.index_select(0, sources), angles), curvatures.sqrt()[:, None]
    start = ball.exp_origin(ball.clip_norm(rotated / sqrt_k))
    moved = ball.log0_mobius_add(hyperboloid.to_ball(shifts), start) * sqrt_k
    return ball.exp_origin(ball.clip_norm(moved * curvature.rsqrt())), rotated @ attention.T


def lift(tangent: Tensor, bias: Points, attention: Tensor) -> tuple[Points, Tensor]:
    """Map tangent vectors onto the manifold, add the bias, and compute attention scores, at K = 1.

    Args:
        tangent: [S, D] tangent vectors v at the origin.
        bias: One point.
        attention: [2, D] attention vectors.

    Returns:
        The S points h = mobius_add(exp_o(v), bias), and their [S, 2] scores log_o h @ attention.T.
        Column 0 is a node's score as a destination, and column 1 as a source.
    """
    start = ball.exp_origin(ball.clip_norm(tangent))
    return ball.mobius_add(start, bias), ball.log0_mobius_add(start, bias) @ attention.T


def aggregate(
    points: Points, scores: Tensor, block: Block, edge_bias: Tensor | None = None
) -> Tensor:
    """Average each destination's neighbours in its own tangent space, with attention, at K = 1.

        w_ij = softmax of leaky_relu(scores[i, 0] + scores[j, 1]) over i's neighbours j and i itself
        y_i = exp_{h_i}(sum_j w_ij log_{h_i} h_j)

    Args:
        points: The S points h.
        scores: [S, 2] attention scores, as `lift` returns them.
        block: The edges from the S sources to the N destinations.
        edge_bias: As for `convolve`. It is added after the leaky ReLU.

    Returns:
        [N, D] tangent vectors at the origin, log_o y.
    """
    count = block.num_dst
    loops = torch.arange(count, device=scores.device)
    dst = loops.repeat_interleave(block.indptr.diff(), output_size=block.indices.shape[0])
    weights = attention_weights(scores, block.indices, dst, count, edge_bias)[: dst.shape[0], None]
    logs = ball.log0_mobius_add(points.take(dst).opposite(), points.take(block.indices))
    mean = logs.new_zeros(count, logs.shape[1]).index_add(0, dst, weights * logs)
    return ball.log0_mobius_add(points.take(loops), ball.exp_origin(mean))


def attention_weights(
    scores: Tensor, src: Tensor, dst: Tensor, count: int, edge_bias: Tensor | None
) -> Tensor:
    """Return the w_ij of `aggregate`: for E edges in any order, and then for `count` self-loops."""
    loops = torch.arange(count, device=scores.device)
    src, dst = torch.cat([src, loops]), torch.cat([dst, loops])
    logits = torch.nn.functional.leaky_relu(scores[dst, 0] + scores[src, 1], NEGATIVE_SLOPE)
    if edge_bias is not None:
        logits = logits + torch.nn.functional.pad(edge_bias, (0, count))
    max_logit = logits.new_zeros(count)
    max_logit.scatter_reduce_(0, dst, logits.detach(), "amax", include_self=False)
    weights = (logits - max_logit[dst]).exp()
    return weights / weights.new_zeros(count).index_add(0, dst, weights)[dst]


def squared_distance(a: Tensor, b: Tensor, curvature: Tensor) -> Tensor:
    """Compute the squared distance between exp_o(a) and exp_o(b).

    Args:
        a: [..., D] tangent vectors at the origin. Norms are clipped to MAX_RADIUS sqrt(K).
        b: The same, with leading dimensions that broadcast with those of `a`.
        curvature: The scalar K.

    Returns:
        [...] squared distances.
    """
    ends = (ball.exp_origin(ball.clip_norm(end * curvature.rsqrt())) for end in (a, b))
    return curvature * ball.squared_distance(*ends)


def move_points(
    state: AdamState,
    rows: Tensor,
    grads: Tensor,
    lr: float,
    scale: Tensor,
    momentum: float = BETAS[0],
) -> None:
    """Take one step of Riemannian Adam, in place, on some of a table's points on the hyperboloid.

    Args:
        state: [N, D] points with their moments.
        rows: [R] distinct indices of the points to update.
        grads: [R, D] gradients of those points' stored coordinates.
        lr: The learning rate.
        scale: A scalar that multiplies `grads`. If it is NaN nothing changes, so a GPU can skip a
            bad step without synchronising with the host.
        momentum: The decay rate of the first moment, which may be 0.
    """
    old = point, first, second, steps = [array.index_select(0, rows) for array in state]
    gradient = Hyperboloid().riemannian_grad(point, grads * scale)
    moved = adam_step(
        Hyperboloid(), point, gradient, (first, second), steps + 1, lr, (momentum, BETAS[1])
    )
    for array, before, after in zip(state, old, (*moved, steps + 1), strict=True):
        array.index_copy_(0, rows, torch.where(scale.isnan(), before, after))


def move_euclidean(
    state: AdamState, grads: Tensor, decay: Tensor, eps: Tensor, lr: float, scale: Tensor
) -> None:
    """Take one step of ordinary Adam, in place.

    Args:
        state: [P] parameters with their moments.
        grads: [P] gradients.
        decay: [P] L2 weight decay of each entry.
        eps: [P] Adam's eps for each entry.
        lr: The learning rate.
        scale: As for `move_points`.
    """
    values, first, second, steps = state
    gradient = grads * scale + decay * values
    moved = adam_step(Euclidean(), values, gradient, (first, second), steps + 1, lr, eps=eps)
    for array, after in zip(state, (*moved, steps + 1), strict=True):
        array.copy_(torch.where(scale.isnan(), array, after))
