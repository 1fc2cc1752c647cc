"""Fit points to every edge of a hierarchy with Riemannian Adam, on any number of workers.

Each worker owns a range of nodes. In a step it differentiates their terms of the loss, receives the
other workers' gradients for them, moves them, and shares the new points.
"""

import math

import numpy as np

from hgnn_dist.distributed.group import Group
from hgnn_dist.distributed.progress import Report, watched
from hgnn_dist.hierarchy.examples import NEAREST
from hgnn_dist.hierarchy.loss import gradient
from hgnn_dist.hierarchy.polar import MAX_RADIUS, Polar, move
from hgnn_dist.hierarchy.structure import Hierarchy
from hgnn_dist.jit import compiled

STEPS = 300
RATE = 0.2  # about the longest move in a step. It falls to zero over the second half
TEMPERATURES = 0.2, 0.05  # of the ranking loss, at the first step and the last
BETA1, BETA2 = 0.9, 0.99


def refine(start: Polar, hierarchy: Hierarchy, group: Group, seed: int, report: Report) -> Polar:
    """Return refined points, which do not depend on the number of workers.

    Args:
        start: The same points on every worker, with edges of length 1 or less.
        hierarchy: With at least one edge.
        group: The workers, all of which must call this.
        seed: Of the nodes that each node is compared with.
        report: Takes the progress.

    Raises:
        Stopped: If a worker is asked to stop.
    """
    count, channel, rng = hierarchy.num_nodes, group.table_channel, np.random.default_rng([seed, 7])
    bounds = np.arange(group.size + 1) * count // group.size
    own = range(bounds[group.rank], bounds[group.rank + 1])
    mine, theirs = np.full(group.size, len(own)), np.diff(bounds)

    def gathered(rows: np.ndarray) -> np.ndarray:  # `all_gather` would exchange the counts again
        return channel.all_to_all(np.concatenate([rows] * group.size), mine, theirs)

    radii, directions = (it[own.start : own.stop].copy() for it in (start.radii, start.directions))
    momenta, squares = np.zeros_like(directions), np.zeros(len(own))
    points, nearest = start, rng.integers(count, size=(count, NEAREST), dtype=np.int32)
    temperatures = np.geomspace(*TEMPERATURES, STEPS).tolist()
    for step, temperature in enumerate(watched("refining", temperatures, group, report)):
        key = int(rng.integers(2**62))
        partial, renewed = gradient(points, hierarchy, own, nearest, temperature, key)
        parts = channel.all_to_all(partial, theirs, mine)
        summed = parts.reshape(group.size, *directions.shape).sum(0)
        rate = RATE * min(1, 2 * (1 - step / STEPS)) * math.sqrt(1 - BETA2 ** (step + 1))
        _adam_step(radii, directions, start.hyperbolic, summed, momenta, squares, rate)
        points = Polar(gathered(radii), gathered(directions), start.hyperbolic)
        nearest = gathered(renewed)
    return points


@compiled
def _adam_step(
    radii: np.ndarray,
    directions: np.ndarray,
    hyperbolic: bool,
    gradients: np.ndarray,
    momenta: np.ndarray,
    squares: np.ndarray,
    rate: float,
) -> None:
    """Move points in place. The momentum's bias is left in, as a warm-up.

    A point moves along its momentum, so the geodesic's final heading is the momentum's parallel
    transport.
    """
    for node, momentum in enumerate(momenta):
        square, speed = 0.0, 0.0
        for k in range(len(momentum)):
            momentum[k] = BETA1 * momentum[k] - (1 - BETA1) * gradients[node, k]
            square += gradients[node, k] ** 2
            speed += momentum[k] ** 2
        squares[node], speed = BETA2 * squares[node] + (1 - BETA2) * square, math.sqrt(speed)
        if speed > 1e-12:
            momentum /= speed
            length = rate * speed / (math.sqrt(squares[node]) + 1e-8)
            radius = move(float(radii[node]), directions[node], momentum, length, hyperbolic)
            radii[node] = min(radius, MAX_RADIUS) if hyperbolic else radius
            momentum *= speed
