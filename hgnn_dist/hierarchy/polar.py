"""Points in polar form, whose distances stay exact far from the origin.

A point is stored as a float64 tangent vector at the origin: its length is the distance from the
origin, at curvature -1, and its direction is the point's. Flat points have the same form.
"""

import math
from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import compiled, inlined

# A direction is known to about 1e-16, which at radius r moves a point by 1e-16 sinh(r).
MAX_RADIUS = 34.0


class Polar(NamedTuple):
    """N points.

    Attributes:
        radii: [N] float64 distances from the origin.
        directions: [N, D] float64 unit vectors.
        hyperbolic: Whether the space is hyperbolic, or else Euclidean.
    """

    radii: np.ndarray
    directions: np.ndarray
    hyperbolic: bool = True

    @classmethod
    def of(cls, tangents: np.ndarray, hyperbolic: bool = True) -> "Polar":
        """Convert [N, D] tangent vectors. The origin gets the first axis as its direction."""
        radii = np.sqrt(np.einsum("ij,ij->i", tangents, tangents))
        directions = tangents / np.where(radii > 0, radii, 1)[:, None]
        directions[radii == 0, 0] = 1
        return cls(radii, directions, hyperbolic)

    def tangents(self) -> np.ndarray:
        return np.asarray(self.directions * self.radii[:, None])

    def coordinates(self, space: str) -> np.ndarray:
        """Return [N, D + 1] points on the "hyperboloid", or [N, D] "poincare" or "tangent" ones."""
        radii = self.radii[:, None]
        if space == "hyperboloid":
            return np.hstack([np.cosh(radii), np.sinh(radii) * self.directions])
        return np.tanh(radii / 2) * self.directions if space == "poincare" else self.tangents()

    def distances(self, pairs: np.ndarray) -> np.ndarray:
        """Return the [P] distances between the points of [P, 2] pairs."""
        return _distances(pairs, *self)


@inlined
def squared_chord(a: int, b: int, directions: np.ndarray) -> float:
    total = 0.0
    for k in range(directions.shape[1]):
        total += (directions[a, k] - directions[b, k]) ** 2
    return total


@inlined
def distance(a: int, b: int, radii: np.ndarray, directions: np.ndarray, hyperbolic: bool) -> float:
    """Return the distance d between two points, from a sum of terms that cannot cancel:

    sinh(d / 2)^2 = sinh((r - s) / 2)^2 + sinh(r) sinh(s) |u - v|^2 / 4
    """
    r, s, chord = radii[a], radii[b], squared_chord(a, b, directions)
    if not hyperbolic:
        return math.sqrt((r - s) ** 2 + r * s * chord)
    square = math.sinh((r - s) / 2) ** 2 + math.sinh(r) * math.sinh(s) * chord / 4
    return 2 * math.asinh(math.sqrt(square))


@compiled
def _distances(
    pairs: np.ndarray, radii: np.ndarray, directions: np.ndarray, hyperbolic: bool
) -> np.ndarray:
    found = np.empty(len(pairs))
    for i in range(len(pairs)):
        found[i] = distance(pairs[i, 0], pairs[i, 1], radii, directions, hyperbolic)
    return found


@inlined
def move(
    radius: float, direction: np.ndarray, heading: np.ndarray, length: float, hyperbolic: bool
) -> float:
    """Follow a geodesic from a point. Return the new radius, and update the two arrays in place.

    Args:
        radius, direction: The point. `direction` is [D].
        heading: [D] unit vector, in the frame that is carried out from the origin along the ray to
            the point. It becomes the geodesic's heading at its end, in the frame there.
        length: How far to go.
    """
    outward, across = 0.0, 0.0
    for k in range(len(direction)):
        outward += heading[k] * direction[k]
    for k in range(len(direction)):
        heading[k] -= outward * direction[k]
        across += heading[k] ** 2
    across = math.sqrt(across)
    sinh_r, cosh_r = (math.sinh(radius), math.cosh(radius)) if hyperbolic else (radius, 1.0)
    sinh_l, cosh_l = (math.sinh(length), math.cosh(length)) if hyperbolic else (length, 1.0)
    along, aside = sinh_r * cosh_l + cosh_r * sinh_l * outward, sinh_l * across
    norm = math.hypot(along, aside)
    if norm == 0:
        for k in range(len(direction)):
            heading[k] = -direction[k]
        return 0.0
    # The parts of the final heading along the new ray and across it, by the laws of a triangle.
    radial, sideways = (cosh_r * sinh_l + sinh_r * cosh_l * outward) / norm, sinh_r * across / norm
    cos, sin = along / norm, aside / norm
    for k in range(len(direction)):
        u, e = direction[k], heading[k] / across if across > 0 else 0.0
        direction[k] = cos * u + sin * e
        heading[k] = radial * direction[k] + sideways * (cos * e - sin * u)
    return math.asinh(norm) if hyperbolic else norm
