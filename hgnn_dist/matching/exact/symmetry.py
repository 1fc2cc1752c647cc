"""A query's symmetries, and the conditions that leave one mapping of each subgraph.

Automorphisms are found by individualisation and refinement, as in nauty and saucy. The conditions
are Grochow and Kellis's (2007).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.exact.profiles import core_numbers

Orbit = tuple[int, list[int]]  # a base node, and the other nodes of its orbit

MULTIPLIER, SHIFT = np.uint64(0x9E3779B97F4A7C15), np.uint64(29)


class Symmetry(NamedTuple):
    """The automorphisms of a query, which keep its labels, types, edges, absent edges and roles.

    Attributes:
        order: How many there are.
        orbits: A stabiliser chain: each base node with the others to which it is sent by those
            automorphisms that fix the earlier ones. The dense part comes first, and leaves last.
    """

    order: int
    orbits: list[Orbit]


@dataclass(frozen=True)
class _Shape:
    """A pattern, compared by all that its symmetries depend on."""

    content: tuple[bytes, ...]
    pattern: Pattern = field(compare=False)


def symmetry(pattern: Pattern) -> Symmetry:
    """Return the automorphism group of a query. `pattern.ascending` is not looked at.

    The last few are remembered, since the searches of one query each ask for it.
    """
    arrays = *pattern[:4], pattern.choices, pattern.types, pattern.apart, pattern.roles
    return _symmetry(_Shape(tuple(it.tobytes() for it in arrays), pattern))


@lru_cache(4)
def _symmetry(shape: _Shape) -> Symmetry:
    pattern = shape.pattern
    refiner = _Refiner(pattern)
    colours, levels = refiner.refine(_mix(refiner.kinds)), []
    if len(set(colours.tolist())) == len(colours):
        return Symmetry(1, [])
    for base in _dense_first(pattern):
        if np.count_nonzero(colours == colours[base]) > 1:
            fixed = refiner.individualise(colours, base)
            levels.append((base, colours, fixed))
            colours = fixed

    # From the last level up, since an automorphism that is found there belongs to all above it.
    orbit, orbits = np.arange(len(colours)), []
    for base, colours, fixed in reversed(levels):
        untried = (colours == colours[base]) & (orbit != orbit[base])
        while untried.any():
            other = int(untried.argmax())
            images = refiner.automorphism(fixed, refiner.individualise(colours, other))
            if images is not None:
                for node in np.flatnonzero(orbit != orbit[images]).tolist():
                    orbit[orbit == orbit[node]] = orbit[images[node]]
            untried &= (orbit != orbit[other]) & (orbit != orbit[base])
        others = np.flatnonzero(orbit == orbit[base]).tolist()
        others.remove(base)
        if others:
            orbits.append((base, others))
    return Symmetry(order_of(orbits), orbits[::-1])


def order_of(orbits: Sequence[Orbit]) -> int:
    """Return the factor by which `ascending(orbits)` divides the number of mappings."""
    return math.prod(1 + len(others) for _, others in orbits)


def ascending(orbits: Sequence[Orbit]) -> np.ndarray:
    """Return `Pattern.ascending` for a prefix of `Symmetry.orbits`."""
    rows = [(base, other) for base, others in orbits for other in others]
    return np.array(rows, np.int64).reshape(-1, 2)


class _Refiner:
    """Colour refinement on one query.

    A colour is a uint64 hash, so the colourings of two branches can be compared as they are.
    Automorphisms are checked on the edges themselves.

    Attributes:
        kinds: [n] uint64, equal for nodes with the same labels, type, loops and role.
    """

    def __init__(self, pattern: Pattern) -> None:
        count = len(pattern.labels)
        choices: list[list[int]] = [[] for _ in range(count)]
        for node, label in pattern.choices.tolist():
            choices[node].append(label)
        columns = (it.tolist() for it in (pattern.types, pattern.loops, pattern.roles))
        keys = zip(map(tuple, choices), *columns, strict=True)
        numbers: dict[tuple, int] = {}
        self.kinds = np.array([numbers.setdefault(it, len(numbers) + 1) for it in keys], np.uint64)
        self._matrix = matrix = pattern.type_matrix()
        # The commonest entry follows from the others, so a clique costs as little as no edges.
        common = np.bincount(matrix.ravel()).argmax()
        np.fill_diagonal(matrix, -1)
        rows, self._columns = np.nonzero(matrix != common)
        self._starts = np.searchsorted(rows, np.arange(count))
        self._weights = _mix((matrix[rows, self._columns] + 2).astype(np.uint64)) | np.uint64(1)

    def refine(self, colours: np.ndarray) -> np.ndarray:
        """Split the [n] colours by those of the neighbours, until that splits no more."""
        before, cells = 0, len(set(colours.tolist()))
        while before < cells < len(colours):
            colours = _mix(np.add.reduceat(colours[self._columns] * self._weights, self._starts))
            before, cells = cells, len(set(colours.tolist()))
        return colours

    def individualise(self, colours: np.ndarray, node: int) -> np.ndarray:
        """Give a node a colour of its own, and refine."""
        return self.refine(_mix(colours + (np.arange(len(colours)) == node)))

    def automorphism(self, left: np.ndarray, right: np.ndarray) -> np.ndarray | None:
        """Return the [n] images under an automorphism that turns one colouring into the other."""
        moved = np.flatnonzero(left != right)
        sources, targets = (moved[np.argsort(it[moved], kind="stable")] for it in (left, right))
        if (left[sources] != right[targets]).any():
            return None
        # A first guess fixes every node that it can, which is right for twins and most branches.
        images = np.arange(len(left))
        images[sources] = targets
        same_edges = (self._matrix[targets][:, images] == self._matrix[sources]).all()
        if same_edges and (self.kinds[sources] == self.kinds[targets]).all():
            return images
        # Branching on a small cell that has moved keeps a failure within its part of the query.
        sizes = np.count_nonzero(left[moved, None] == left, axis=1)
        if sizes.max() == 1:
            return None
        node = int(moved[np.where(sizes > 1, sizes, len(left) + 1).argmin()])
        fixed = self.individualise(left, node)
        for image in np.flatnonzero(right == left[node]).tolist():
            if (found := self.automorphism(fixed, self.individualise(right, image))) is not None:
                return found
        return None


def _mix(values: np.ndarray) -> np.ndarray:
    values = (values ^ (values >> SHIFT)) * MULTIPLIER
    return values ^ (values >> SHIFT)


def _dense_first(pattern: Pattern) -> list[int]:
    """Return the nodes by falling core number, and then by falling degree."""
    cores, degrees = core_numbers(pattern.indptr, pattern.indices), np.diff(pattern.indptr)
    return list(np.lexsort((-degrees, -cores)).tolist())
