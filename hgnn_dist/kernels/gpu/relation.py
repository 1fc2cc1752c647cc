"""`reference.relate` in Triton. `Isometries.tables` describes `vectors` and `scalars`.

u = rotation row / sqrt_k,  tangent = ratio log0_mobius_add(shift, exp_o(u)),  out = exp_o(tangent)
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from hgnn_dist.geometry import isometries as layout
from hgnn_dist.geometry.ball import Points
from hgnn_dist.geometry.isometries import Isometries
from hgnn_dist.kernels.gpu.launch import launch_rows
from hgnn_dist.kernels.gpu.lift import atomic_sum
from hgnn_dist.kernels.gpu.maps import dot, exp_origin, log_factor, mobius, mobius_backward, tile

COS, SIN, SHIFT, VECTORS = map(tl.constexpr, (layout.COS, layout.SIN, layout.SHIFT, layout.VECTORS))
SHIFT_GAP, SQRT_K, RATIO = map(tl.constexpr, (layout.SHIFT_GAP, layout.SQRT_K, layout.RATIO))
SCALARS = tl.constexpr(layout.SCALARS)
VARYING = ["attention", "sources", "relations", "count", "num_src", "num_relations"]


def relate(
    rows: Tensor,
    isometries: Isometries,
    attention: Tensor,
    curvature: Tensor,
    sources: Tensor,
    relations: Tensor,
) -> tuple[Points, Tensor]:
    inputs = rows, attention, *isometries.tables(curvature), sources, relations
    coords, gap, scores = _Relate.apply(*(tensor.contiguous() for tensor in inputs))
    return Points(coords, gap), scores


class _Relate(torch.autograd.Function):
    """From (rows, attention, vectors, scalars, sources, relations) to (coords, gap, scores)."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        rows, _, _, scalars, sources, _ = inputs
        count, width = len(sources), rows.shape[1]
        outputs = tuple(rows.new_empty(count, columns) for columns in (width, 1, 2))
        ctx.sizes = count, len(rows), len(scalars)
        launch_rows(forward, count, width, *inputs, *outputs, *ctx.sizes)
        ctx.save_for_backward(*inputs)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grad_outputs: Tensor) -> tuple[Tensor | None, ...]:
        inputs, (count, width) = ctx.saved_tensors, grad_outputs[0].shape
        given = (grad.contiguous() for grad in grad_outputs)
        grads = [torch.zeros_like(tensor) for tensor in inputs[:4]]
        launch_rows(backward, count, width, *inputs, *given, *grads, *ctx.sizes)
        return *grads, None, None


@triton.jit
def _find(indices: tl.tensor, message: tl.tensor, row_ok: tl.tensor, size: tl.tensor) -> tuple:
    """Return the messages' indices, and a mask of those that exist and are in range."""
    index = tl.load(indices + message, row_ok, 0).to(tl.int64)
    return index, row_ok & (index >= 0) & (index < size)


@triton.jit
def _rotation(
    row: tl.tensor, table: tl.tensor, column: tl.tensor, mask: tl.tensor, WIDTH: tl.constexpr
) -> tuple:
    """Load a row, the same with each plane's coordinates exchanged, and the factors of both."""
    own = tl.load(row + column, mask, 0.0)
    swapped = tl.load(row + (column ^ 1), mask & ((column ^ 1) < WIDTH), 0.0)
    cos = tl.load(table + COS * WIDTH + column, mask, 0.0)
    return own, swapped, cos, tl.load(table + SIN * WIDTH + column, mask, 0.0)


@triton.jit(do_not_specialize=VARYING)
def forward(
    rows: tl.tensor, attention: tl.tensor, vectors: tl.tensor, scalars: tl.tensor,
    sources: tl.tensor, relations: tl.tensor, coords: tl.tensor, gap: tl.tensor, scores: tl.tensor,
    count: tl.tensor, num_src: tl.tensor, num_relations: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """Write coords [M, D], gap [M, 1] and scores [M, 2]. An index out of range gives NaN."""
    message, column, row_ok, col_ok = tile(count, WIDTH, COLUMNS, ROWS)
    src, valid = _find(sources, message, row_ok, num_src)
    relation, valid = _find(relations, message, valid, num_relations)
    table, mask = vectors + relation * VECTORS * WIDTH, valid & col_ok
    own, swapped, cos, sin = _rotation(rows + src * WIDTH, table, column, mask, WIDTH)
    sqrt_k = tl.load(scalars + relation * SCALARS + SQRT_K, valid, float("nan"))
    u = (cos * own + sin * swapped) * (1 / sqrt_k)
    scale, gap_b, _scale_slope, _gap_slope = exp_origin(dot(u, u), True)
    a = tl.load(table + SHIFT * WIDTH + column, mask, 0.0)
    gap_a = tl.load(scalars + relation * SCALARS + SHIFT_GAP, valid, 1.0)
    _total, square, numer, gaps = mobius(a, gap_a, scale * u, gap_b)
    factor, _square_slope, _gaps_slope = log_factor(square, gaps)
    tangent = tl.load(scalars + relation * SCALARS + RATIO, valid, 1.0) * factor * numer
    out_scale, out_gap, _scale_slope, _gap_slope = exp_origin(dot(tangent, tangent), True)

    tl.store(coords + message * WIDTH + column, out_scale * tangent, row_ok & col_ok)
    tl.store(gap + message, out_gap, row_ok)
    for side in tl.static_range(2):
        vector = tl.load(attention + side * WIDTH + column, col_ok, 0.0)
        tl.store(scores + 2 * message + side, sqrt_k * dot(u, vector), row_ok)


@triton.jit(do_not_specialize=[*VARYING, "grad_scores"])  # it may be a slice of `grad_nodes`
def backward(
    rows: tl.tensor, attention: tl.tensor, vectors: tl.tensor, scalars: tl.tensor,
    sources: tl.tensor, relations: tl.tensor,
    grad_coords: tl.tensor, grad_gap: tl.tensor, grad_scores: tl.tensor,
    grad_rows: tl.tensor, grad_attention: tl.tensor,
    grad_vectors: tl.tensor, grad_scalars: tl.tensor,
    count: tl.tensor, num_src: tl.tensor, num_relations: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """Add to the gradients of the first four arguments, which must start at zero."""
    message, column, row_ok, col_ok = tile(count, WIDTH, COLUMNS, ROWS)
    src, valid = _find(sources, message, row_ok, num_src)
    relation, valid = _find(relations, message, valid, num_relations)
    first, mask = relation * VECTORS * WIDTH, valid & col_ok
    own, swapped, cos, sin = _rotation(rows + src * WIDTH, vectors + first, column, mask, WIDTH)
    sqrt_k = tl.load(scalars + relation * SCALARS + SQRT_K, valid, 1.0)
    u = (cos * own + sin * swapped) * (1 / sqrt_k)
    scale, gap_b, scale_slope, gap_slope = exp_origin(dot(u, u), True)
    a = tl.load(vectors + first + SHIFT * WIDTH + column, mask, 0.0)
    gap_a = tl.load(scalars + relation * SCALARS + SHIFT_GAP, valid, 1.0)
    total, square, numer, gaps = mobius(a, gap_a, scale * u, gap_b)
    factor, square_slope, gaps_slope = log_factor(square, gaps)
    ratio = tl.load(scalars + relation * SCALARS + RATIO, valid, 1.0)
    tangent = ratio * factor * numer
    out_scale, out_gap, out_scale_slope, out_gap_slope = exp_origin(dot(tangent, tangent), True)

    grad_point = tl.load(grad_coords + message * WIDTH + column, mask, 0.0)
    grad_log_gap = out_gap * tl.load(grad_gap + message, valid, 0.0)
    radial = 2 * (out_scale_slope * dot(grad_point, tangent) + out_gap_slope * grad_log_gap)
    grad_numer = ratio * factor * (out_scale * grad_point + radial * tangent)
    dot_out = dot(grad_numer, numer)
    grad_a, grad_b, grad_gap_a = mobius_backward(
        a, gap_a, total, square, grad_numer, dot_out * square_slope
    )
    grad_gaps = dot_out * gaps_slope
    grad_u = scale * grad_b + 2 * (scale_slope * dot(grad_b, u) + gap_slope * grad_gaps) * u
    grad_scalar = grad_scalars + relation * SCALARS
    tl.atomic_add(grad_scalar + SHIFT_GAP, (grad_gap_a + grad_gaps) / gap_a, valid, sem="relaxed")
    tl.atomic_add(grad_scalar + SQRT_K, -dot(grad_u, u) / sqrt_k, valid, sem="relaxed")
    tl.atomic_add(grad_scalar + RATIO, dot_out / ratio, valid, sem="relaxed")

    grad_rotated, grad_table = grad_u * (1 / sqrt_k), grad_vectors + first + column
    for side in tl.static_range(2):
        grad_score = tl.load(grad_scores + 2 * message + side, valid, 0.0)
        grad_rotated += grad_score * tl.load(attention + side * WIDTH + column, col_ok, 0.0)
        atomic_sum(grad_attention + side * WIDTH + column, grad_score * sqrt_k * u, col_ok)
    tl.atomic_add(grad_table + SHIFT * WIDTH, grad_a, mask, sem="relaxed")
    tl.atomic_add(grad_table + COS * WIDTH, grad_rotated * own, mask, sem="relaxed")
    tl.atomic_add(grad_table + SIN * WIDTH, grad_rotated * swapped, mask, sem="relaxed")
    grad_row, paired = grad_rows + src * WIDTH, mask & ((column ^ 1) < WIDTH)
    tl.atomic_add(grad_row + column, grad_rotated * cos, mask, sem="relaxed")
    tl.atomic_add(grad_row + (column ^ 1), grad_rotated * sin, paired, sem="relaxed")
