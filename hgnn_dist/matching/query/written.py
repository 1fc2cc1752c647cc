"""Fitting a pattern in Cypher's notation to its target."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.matching.exact.edge_needs import Arc, EdgeNeeds, EdgeType
from hgnn_dist.matching.exact.labelled import GraphArrays, LabelledGraph
from hgnn_dist.matching.exact.node_types import NodeTypes
from hgnn_dist.matching.notation.conditions import Condition, HasLabel, leaves
from hgnn_dist.matching.notation.syntax import Edge, Written
from hgnn_dist.matching.query.fit import Fitter, on_unknown


class _Node(NamedTuple):
    """What is asked of one node: as the search compares it, and the rest as `conditions`."""

    label: str | None
    classes: frozenset[str]
    type: str
    conditions: frozenset[Condition]


def fit_written(
    written: Written, fit: Fitter
) -> tuple[LabelledGraph, list[frozenset[Condition]], list[str]]:
    """Return the query, the conditions that remain on each of its nodes, and the notes on it."""
    target, nodes = fit.target, [_node(it, fit) for it in written.conditions]
    alternatives = {it.label: it.classes for it in nodes if it.label is not None}
    classes, kinds = tuple(alternatives), tuple(dict.fromkeys(it.type for it in nodes))
    labels = np.array([MISSING if it.label is None else classes.index(it.label) for it in nodes])
    types = NodeTypes(np.array([kinds.index(it.type) for it in nodes]), kinds, None)

    numbers, lists, apart = {EdgeNeeds(): 0}, [list[tuple[int, int]]() for _ in nodes], []
    loops = np.zeros(len(nodes), np.int64)
    for (u, w), needs in sorted(_needs(written.edges, target.directed).items()):
        number = numbers.setdefault(needs, len(numbers))
        if u == w:
            loops[u] = number
        elif needs.present:
            lists[u].append((w, number))
        else:
            apart.append((u, w, number))
    indices, edge_types = np.array([it for own in lists for it in own], np.int64).reshape(-1, 2).T
    indptr = np.array([0, *accumulate(map(len, lists))])
    query = LabelledGraph(
        GraphArrays(indptr, indices.copy(), edge_types.copy(), loops, labels),
        tuple(map(_certain, numbers)),
        classes,
        pa.array(written.names, pa.string()),
        None,
        target.directed,
        types=types if any(kinds) else None,
        alternatives=alternatives,
        stated=tuple(numbers),
        apart=tuple(apart),
    )
    return query, [it.conditions for it in nodes], _notes(written, fit, query)


def _node(conditions: Iterable[Condition], fit: Fitter) -> _Node:
    """Sort a node's conditions. A name after its colon is a label, or else a type."""
    labels, kind, others = [], "", []
    tests = sorted((it for it in conditions if isinstance(it, HasLabel)), key=_text)
    for test in tests:
        types = [it for it in test.names if it in fit.node_types and it not in fit.node_labels]
        if not types:
            labels.append(test)
        elif len(test.names) == 1 and not kind:
            kind = types[0]
        else:
            others.append(test)
    rest = frozenset([*others, *(it for it in conditions if not isinstance(it, HasLabel))])
    if not labels:
        return _Node(None, frozenset(), kind, rest)
    classes = frozenset.intersection(*(fit.classes_with(it.names) for it in labels))
    return _Node(":".join(map(_text, labels)), classes, kind, rest)


def _text(test: HasLabel) -> str:
    return "|".join(f"`{it}`" if {"|", ":"} & {*it} else it for it in sorted(test.names))


def _needs(edges: Iterable[Edge], directed: bool) -> dict[tuple[int, int], EdgeNeeds]:
    """Return what is asked between two nodes, as seen from each."""
    arcs = defaultdict[tuple[int, int], tuple[set[Arc], set[Arc]]](lambda: (set(), set()))
    for u, w, has_arrow, labels, absent in edges:
        ways = (False, True) if has_arrow else (None, None)
        leaving, arriving = ways if directed and u != w else (False, False)
        arcs[u, w][absent].add(Arc(leaving, labels))
        arcs[w, u][absent].add(Arc(arriving, labels))
    return {pair: EdgeNeeds(*map(frozenset, both)) for pair, both in arcs.items()}


def _certain(needs: EdgeNeeds) -> EdgeType:
    """Return the arcs that every image of an edge has, which is all that a model is told."""
    return frozenset(
        (incoming, min(labels) if labels and len(labels) == 1 else None)
        for incoming, labels in needs.present
        if incoming is not None
    )


def _notes(written: Written, fit: Fitter, query: LabelledGraph) -> list[str]:
    tests = [it for own in written.conditions for it in own]
    needed = [it.names for it in tests if isinstance(it, HasLabel)]
    nested = [it.names for test in tests for it in leaves(test) if isinstance(it, HasLabel)]
    kind = "node label or type" if fit.node_types else "node label"
    notes = on_unknown(kind, needed, fit.node_names, nested)
    present = [it.labels for it in written.edges if it.labels and not it.absent]
    absent = [it.labels for it in written.edges if it.labels]
    notes += on_unknown("edge label", present, fit.edge_labels, absent)
    if written.edges and fit.target.hierarchy and not (query.directed or fit.direction_given):
        notes.append("a parent may match a child. Give --directed to tell them apart.")
    if (parts := len(_parts(written))) > 1:
        notes.append(f"it is disconnected, and its {parts} parts are matched together.")
    return notes


def _parts(written: Written) -> set[int]:
    part = list(range(len(written.names)))
    for u, w, *_, absent in written.edges:
        if not absent and (old := part[u]) != part[w]:
            part = [part[w] if it == old else it for it in part]
    return set(part)
