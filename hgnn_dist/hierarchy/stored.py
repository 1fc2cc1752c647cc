"""The hierarchy in a store, numbered as in the source so that partitions make no difference."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.datasets.readers.cycles import describe_cycle, find_cycle
from hgnn_dist.errors import InputError
from hgnn_dist.graph.rows import inverse
from hgnn_dist.hierarchy.structure import Hierarchy
from hgnn_dist.store import fields
from hgnn_dist.store.store import Store


class StoredHierarchy(NamedTuple):
    """A store's whole hierarchy.

    Attributes:
        hierarchy: Without the edges that longer paths imply. Nodes are the source's rows.
        rows: [N] the source's row of each of the store's nodes.
        nodes: [N] the inverse: the store's node for each row.
        notes: What a user should know of how it was understood.
    """

    hierarchy: Hierarchy
    rows: np.ndarray
    nodes: np.ndarray
    notes: tuple[str, ...]

    @classmethod
    def of(cls, store: Store, name: str) -> "StoredHierarchy":
        """Read every partition's arcs as leading from child to parent.

        Raises:
            InputError: If the edges form a cycle. `name` names the graph.
        """
        manifest, rows = store.manifest, store.source_rows()
        nodes = inverse(rows)
        hierarchy, notes = Hierarchy.of(rows[store.array(fields.ARCS)[:, :2]], len(rows)), []
        if not manifest.oriented:
            forest = Hierarchy.spanning(hierarchy.neighbours)
            if len(forest.edges) < len(hierarchy.edges):
                raise InputError(
                    f"{name} has cycles, and does not say which end of an edge is the parent, so "
                    "it is no hierarchy. Use task=link_prediction."
                )
            note = f"The edges of {name} have no direction, so each tree's first node is its root."
            return cls(forest, rows, nodes, (note,))
        if len(hierarchy.order) < len(rows):
            ids, edges = store.nodes(["id"])[0].combine_chunks().take(nodes), hierarchy.edges
            cycle = describe_cycle(ids, edges, find_cycle(edges, len(rows)))
            raise InputError(
                f"{name} is no hierarchy: {cycle}. "
                "List each edge once, from child to parent, or use task=link_prediction."
            )
        if (implied := hierarchy.is_implied()).any():
            hierarchy = Hierarchy(hierarchy.edges[~implied], len(rows))
            notes.append(f"Edges that longer paths imply, left out: {implied.sum():,}.")
        if not manifest.hierarchy and hierarchy.looks_upside_down:
            notes.append(
                f"The edges of {name} seem to lead from parent to child, but src is taken as the "
                "child. If so, head the columns parent,child, or swap data.columns.src and dst."
            )
        return cls(hierarchy, rows, nodes, tuple(notes))
