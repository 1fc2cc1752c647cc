"""`softmax.shared_softmax` as one Numba loop over float32, which also gives the gradients."""

import math

import numpy as np
from numpy import float32 as f32

from hgnn_dist.jit import compiled
from hgnn_dist.kernels.cpu.buffers import Arrays
from hgnn_dist.kernels.cpu.elementary import exp, log

NEAREST = 1e-6  # the least d^2 or cosh d - 1, which keeps gradients finite


@compiled
def loss(terms: Arrays, labels: Arrays, hyperbolic: bool, grads: Arrays) -> float:
    """Return the summed loss, and add the gradient of each of `terms` to `grads`.

    Args:
        terms: The arrays of `softmax.Terms`. The products are replaced by their own gradient.
        labels: [Q] relations, [Q, 2] heads and tails, and the [M] nodes of the pool.
        grads: Zeros like each of the terms but the products.
    """
    products, own, cosh, sinh, rates, right = terms
    (relations, ends, pool), (grad_own, grad_cosh, grad_sinh, grad_rates, grad_right) = (
        labels,
        grads,
    )
    width, total = len(pool), 0.0
    distances, slopes, odds = np.empty(width, f32), np.empty(width, f32), np.empty(width, f32)
    for i in range(len(products)):
        row, a, rate, head, tail = products[i], own[i], rates[i], ends[i, 0], ends[i, 1]
        b, c = cosh[relations[i]], sinh[relations[i]]
        for j in range(width):
            z = a * b[j] - row[j] * c[j]
            floor = f32(1 + NEAREST) if hyperbolic else f32(NEAREST)
            kept = max(z, floor)
            root = np.sqrt((kept - f32(1)) * (kept + f32(1)) if hyperbolic else kept)
            distance = log(kept + root) if hyperbolic else root
            slopes[j] = (f32(1) if hyperbolic else f32(0.5)) / root if z > floor else f32(0)
            distances[j] = f32(1e9) if pool[j] == head or pool[j] == tail else distance
        # Positive floats are in the order of their bits, and only a minimum of integers vectorises.
        bits, least = distances.view(np.int32), f32(right[i]).view(np.int32)
        for j in range(width):
            least = np.int32(min(least, bits[j]))
        nearest, partition = np.int32(least).view(f32), f32(0)
        for j in range(width):
            odds[j] = exp(rate * (nearest - distances[j]))
            partition += odds[j]
        whole = partition + math.exp(rate * (nearest - right[i]))
        total += math.log(whole) + rate * (right[i] - nearest)
        share, mean, along = f32(1 / whole), f32(0), f32(0)
        for j in range(width):
            mean += odds[j] * distances[j]
            odds[j] *= -share * rate * slopes[j]  # now the gradient of z
            along += odds[j] * b[j]
        to_b, to_c = grad_cosh[relations[i]], grad_sinh[relations[i]]
        for j in range(width):
            to_b[j] += odds[j] * a
        for j in range(width):
            to_c[j] -= odds[j] * row[j]
            row[j] = -odds[j] * c[j]
        grad_own[i], grad_right[i] = along, rate * partition * share
        grad_rates[i] = share * (partition * right[i] - mean)
    return total
