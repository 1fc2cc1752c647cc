"""How relations are numbered, for layers and decoders alike.

A relation is an edge label read in one direction. Edges without a label are one more kind, which
comes first. In a directed graph each label has two relations, with consecutive numbers.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class RelationNumbers(NamedTuple):
    """The user's edge labels, sorted, and whether edges have a direction."""

    names: Sequence[int | str]
    directed: bool

    @property
    def size(self) -> int:
        return (1 + self.directed) * (len(self.names) + 1)

    def number(self, labels: np.ndarray, reverse: np.ndarray | bool = False) -> np.ndarray:
        """Return the relations of `labels`, which are positions in `names`, or -1 for none."""
        first = (1 + self.directed) * (labels.astype(np.int64) + 1)
        return np.asarray(first + (self.directed & reverse))

    def inverse(self, numbers: np.ndarray) -> np.ndarray:
        return numbers ^ self.directed
