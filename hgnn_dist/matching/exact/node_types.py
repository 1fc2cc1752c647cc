"""The types of a target's or a query's nodes, and the naming of nodes in answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.graph.graph import MISSING

ABSENT = -2  # the number of a query's label or type that the target lacks


class NodeTypes(NamedTuple):
    """A type for each node.

    Attributes:
        codes: [N] positions in `names`.
        names: The types. In a query, "" matches any type.
        sides: In a bipartite graph, the types of every arc's source and of its destination.
    """

    codes: np.ndarray
    names: tuple[str, ...]
    sides: Sequence[int] | None

    def numbered_as(self, names: Sequence[str]) -> np.ndarray:
        """Return [N] each node's position in a target's `names`, or ABSENT, or MISSING if blank."""
        known = {name: code for code, name in enumerate(names)} | {"": MISSING}
        return np.array([known.get(name, ABSENT) for name in self.names])[self.codes]

    def by_node(self) -> pa.Array:
        """Return the [N] names, dictionary-encoded."""
        return pa.DictionaryArray.from_arrays(self.codes, pa.array(self.names, pa.string()))


class NodeName(NamedTuple):
    """How an answer names a node: by its id, and by its type too where types share ids."""

    id: int | str
    type: str | None = None

    def __str__(self) -> str:
        return str(self.id) if self.type is None else f"{self.type}:{self.id}"


def names_in(record: dict[str, Any], side: str) -> list[NodeName]:
    """Return the nodes of one side, "query" or "target", of an answer's example or alignment."""
    ids = record[f"{side}_nodes"]
    return list(map(NodeName, ids, record.get(f"{side}_types", [None] * len(ids))))
