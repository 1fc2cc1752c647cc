"""The relations of a typed graph, and the triples that a store holds."""

import difflib

import numpy as np

from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.relations import RelationNumbers
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.store import fields
from hgnn_dist.store.view import GraphView

NAMES_SHOWN = 12


class Relations(RelationNumbers):
    """The relations that queries can ask for."""

    def both_ways(self, triples: np.ndarray) -> np.ndarray:
        """Append its inverse to each of [T, 3] rows of head, tail and relation."""
        inverses = np.c_[triples[:, 1], triples[:, 0], self.inverse(triples[:, 2])]
        return np.concatenate([triples, inverses])

    def find(self, name: int | str | None, reverse: bool) -> int:
        """Return the number of the user's relation. Only a graph's sole one needs no name.

        Raises:
            InputError: If the graph has no such relation.
        """
        names = list(map(str, self.names))
        if name is None and len(names) <= 1:
            return int(self.number(np.array(len(names) - 1), reverse))
        if str(name) in names:
            return int(self.number(np.array(names.index(str(name))), reverse))
        if not names:
            raise InputError("the graph's edges have no labels, so leave out --relation.")
        if name is None:
            problem = "say which relation to rank by, with --relation"
        else:
            problem = f"{quote(name)} is not a relation of the graph"
            names = difflib.get_close_matches(str(name), names, len(names), 0)
        listed, more = ", ".join(map(quote, names[:NAMES_SHOWN])), len(names) - NAMES_SHOWN
        raise InputError(
            f"{problem}. It has {listed}" + (f" and {more:,} more." if more > 0 else ".")
        )


def typed_lists(
    graph: GraphView, relations: Relations, nodes: np.ndarray, edge_set: str
) -> tuple[Ragged, np.ndarray]:
    """List the triples whose head is one of [N] nodes, inverse ones included.

    Args:
        graph: If it is sharded, this is a collective call.
        edge_set: "all" or "train".

    Returns:
        N sorted lists of tails, V in all, and the [V] relation of each. A triple may be repeated.
    """
    store, attributes = graph.store, fields.EDGE_ATTRIBUTES[edge_set]
    has_lists = store.has(fields.ARC_NEIGHBOURS[edge_set])
    tails = Ragged(
        *graph.take((fields.ARC_NEIGHBOURS if has_lists else fields.NEIGHBOURS)[edge_set], nodes)
    )

    def column(name: str, absent: int) -> np.ndarray:
        if not store.has(attributes[name]):
            return np.full(len(tails.values), absent)
        return np.asarray(graph.take(attributes[name], nodes)[1])

    # `edge_reversed` marks a message that runs against its arc, and so an entry at the arc's head.
    return tails, relations.number(column("edge_type", -1), column("edge_reversed", 1) == 0)


def local_triples(graph: GraphView, relations: Relations, split: int) -> np.ndarray:
    """Return the [T, 3] triples of a split that this worker stores, without inverses or loops."""
    marks = fields.ARC_VALUES["split"]
    arcs = graph.local(fields.ARCS)[graph.local(marks) == split]
    arcs = arcs[arcs[:, 0] != arcs[:, 1]]
    return np.c_[arcs[:, :2], relations.number(arcs[:, 2])]
