"""The loss that refinement lowers, as its Riemannian gradient. A node a adds three terms:

    ranking   sum over neighbours p of  T log(1 + sum over others n of exp((d(a, p) - d(a, n)) / T))
              divided by the square root of a's degree
    spring    sum over neighbours p of  SPRING (d(a, p) - 1)^2 / 2
    descent   DESCENT huber(r(v) + d(a, v) - r(a)), for one random ancestor v and radii r

The spring keeps distances in step with hops. The last term draws ancestors towards the way from
the origin to their descendants, which is what is-a reads. `examples` draws n and v.
"""

import math
from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.keyed import mix
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.hierarchy.examples import NEAREST, OTHERS, draw_ancestor, draw_others, keep_nearest
from hgnn_dist.hierarchy.polar import Polar, squared_chord
from hgnn_dist.hierarchy.structure import Hierarchy
from hgnn_dist.jit import compiled, inlined

SPRING, DESCENT = 0.2, 0.2
NEGLIGIBLE = 1e-3  # a pair whose distance has a smaller derivative is skipped
# Terms are rounded to multiples of 1 / GRID, so that their sum is exact in any order. The choice
# of nearest nodes would otherwise blow a rounding error up into a different embedding.
GRID = 2.0**24


class _Points(NamedTuple):
    """`Polar`, with sinh, cosh and exp of the radii. In flat space the first two are r and 1."""

    radii: np.ndarray
    directions: np.ndarray
    hyperbolic: bool
    sinh: np.ndarray
    cosh: np.ndarray
    exp: np.ndarray


def gradient(
    points: Polar,
    hierarchy: Hierarchy,
    nodes: range,
    nearest: np.ndarray,
    temperature: float,
    key: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Differentiate the terms of some nodes.

    Args:
        points, hierarchy: All N nodes.
        nodes: Those whose terms are summed.
        nearest: [N, NEAREST] int32 nodes that were near each node and are not its neighbours.
        temperature: T.
        key: Seeds the step's random choices, which do not depend on `nodes`.

    Returns:
        The [N, D] gradient, in the frames of `polar.move`, and the new rows `nodes` of `nearest`.
    """
    radii, ones = points.radii, np.ones(len(points.radii))
    sinh, cosh, exp = (
        (np.sinh(radii), np.cosh(radii), np.exp(radii))
        if points.hyperbolic
        else (radii, ones, ones)
    )
    at, graph = _Points(*points, sinh, cosh, exp), (hierarchy.neighbours, hierarchy.parents)
    return _gradient(at, *graph, nodes.start, nodes.stop, nearest, temperature, key)


@compiled
def _gradient(
    at: _Points,
    neighbours: Adjacency,
    parents: Ragged,
    start: int,
    stop: int,
    nearest: np.ndarray,
    temperature: float,
    key: int,
) -> tuple[np.ndarray, np.ndarray]:
    total, renewed = np.zeros(at.directions.shape), nearest[start:stop].copy()
    room = np.diff(neighbours.indptr).max() + OTHERS + 1
    others, marks = np.empty(room, np.int64), np.full(len(nearest), -1)
    chords, distances, sinhs = np.empty(room), np.empty(room), np.empty(room)
    slopes, least = np.empty(room), np.empty(NEAREST)
    for node in range(start, stop):
        degree, state = neighbours.indptr[node + 1] - neighbours.indptr[node], mix(key ^ node)
        if degree == 0:
            continue
        # `others` holds the neighbours, then up to `count` the nodes to rank behind them, and
        # last the ancestor.
        count = draw_others(node, state, neighbours, nearest, marks, others)
        others[count] = ancestor = draw_ancestor(node, ~state, parents)
        for i in range(count + 1):
            chords[i], distances[i], sinhs[i] = _measure(node, others[i], at)
        keep_nearest(others[degree:count], distances[degree:count], renewed[node - start], least)
        _ranking_slopes(distances[:count], degree, least[0], temperature, slopes)
        for i in range(degree):
            slopes[i] += SPRING * (distances[i] - 1)
        excess = at.radii[ancestor] + distances[count] - at.radii[node]
        slopes[count] = DESCENT * min(excess, 1.0) if ancestor != node else 0.0
        for k in range(at.directions.shape[1]):
            total[node, k] -= _rounded(slopes[count] * at.directions[node, k])
            total[ancestor, k] += _rounded(slopes[count] * at.directions[ancestor, k])
        for i in range(count + 1):
            if abs(slopes[i]) > NEGLIGIBLE:
                _add_pair(node, others[i], slopes[i] / sinhs[i], chords[i], at, total)
    return total, renewed


@inlined
def _ranking_slopes(
    distances: np.ndarray, degree: int, least: float, temperature: float, slopes: np.ndarray
) -> None:
    """Differentiate the ranking term by each distance. `least` is the least after `degree`."""
    others, pull = 0.0, 0.0
    for i, distance in enumerate(distances):
        slopes[i] = math.exp((least - distance) / temperature)
        others += slopes[i] if i >= degree else 0.0
    for i in range(degree):
        slopes[i] = others / (others + slopes[i]) / math.sqrt(degree)
        pull += slopes[i]
    for i in range(degree, len(distances)):
        slopes[i] *= -pull / others


@inlined
def _measure(a: int, b: int, at: _Points) -> tuple[float, float, float]:
    """Return |u - v|^2, d and sinh(d), or d again if flat. As `polar.distance`, with one log."""
    chord = squared_chord(a, b, at.directions)
    across = at.sinh[a] * at.sinh[b] * chord
    if not at.hyperbolic:
        distance = math.sqrt((at.radii[a] - at.radii[b]) ** 2 + across)
        return chord, distance, distance + 1e-12
    rise = ((at.exp[a] - at.exp[b]) ** 2 / (at.exp[a] * at.exp[b]) + across) / 2  # cosh(d) - 1
    sinh = math.sqrt(rise * (rise + 2))
    return chord, math.log(1 + rise + sinh), sinh + 1e-12


@inlined
def _add_pair(a: int, b: int, weight: float, chord: float, at: _Points, total: np.ndarray) -> None:
    """Add `weight` times the gradient of cosh(d) at both points. At (r, u), from (s, v), it is

    (sinh(r - s) + (cosh(r) - 1) sinh(s) |u - v|^2 / 2) u + sinh(s) (u - v)
    """
    ratio = at.exp[a] / at.exp[b]
    gap = (ratio - 1 / ratio) / 2 if at.hyperbolic else at.radii[a] - at.radii[b]
    sinh_a, sinh_b = weight * at.sinh[a], weight * at.sinh[b]
    out_a = (at.cosh[a] - 1) * sinh_b * chord / 2 + weight * gap
    out_b = (at.cosh[b] - 1) * sinh_a * chord / 2 - weight * gap
    for k in range(total.shape[1]):
        u, v = at.directions[a, k], at.directions[b, k]
        total[a, k] += _rounded(out_a * u + sinh_b * (u - v))
        total[b, k] += _rounded(out_b * v - sinh_a * (u - v))


@inlined
def _rounded(value: float) -> float:
    return np.rint(value * GRID) / GRID
