"""Fitting a query to its target, with a note wherever a search may not mean what the user does."""

import difflib
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import networkx
import numpy as np

from hgnn_dist.datasets.readers.header import format_names
from hgnn_dist.datasets.readers.molecules.graphs import is_molecular
from hgnn_dist.datasets.smiles import atom_admits, bond_admits
from hgnn_dist.graph.graph import MISSING, Graph
from hgnn_dist.matching.exact.label_sets import label_text
from hgnn_dist.matching.exact.labelled import Alternatives, LabelledGraph
from hgnn_dist.matching.exact.node_types import NodeTypes
from hgnn_dist.matching.query.alternatives import Admits, admitted, listed, with_lists_as_text

DUMMY = re.compile(r"(?i)0|-?1|-|_|none|null")  # written where a format demands a label
TYPE_COLUMNS = ("type", "src_type", "dst_type")


class Fitter:
    """Converts queries for one target.

    Args:
        target: The target.
        direction_given: Whether the user has said if direction counts.

    Attributes:
        node_labels, edge_labels, node_types: The target's. `node_names` are labels and types.
    """

    def __init__(self, target: LabelledGraph, direction_given: bool) -> None:
        self.target, self.direction_given = target, direction_given
        self.node_labels = set(target.holders or target.classes)
        self.edge_labels = {name for arcs in target.edge_types for _, name in arcs if name}
        self.node_types = set(target.types.names if target.types else ())
        self.node_names = self.node_labels | self.node_types

    def classes_with(self, labels: Iterable[str]) -> frozenset[str]:
        """Return the target's classes of node that have any of these labels."""
        if holders := self.target.holders:
            return frozenset().union(*(holders.get(it, ()) for it in labels))
        return frozenset(labels)

    def __call__(self, graph: Graph) -> tuple[LabelledGraph, list[str]]:
        """Return the query as it is searched for, and the notes on it."""
        target, arcs, notes = self.target, graph.source_arcs, list[str]()
        graph = with_lists_as_text(graph)
        if _is_dummy("node label", graph.classes, self.node_labels, notes):
            graph = replace(graph, labels=None, classes=())
        if _is_dummy("edge label", arcs.classes, self.edge_labels, notes):
            graph = replace(graph, arcs=arcs._replace(labels=None, classes=()))
        atoms, bonds = (atom_admits, bond_admits) if is_molecular(graph) else (None, None)
        edge_classes = graph.source_arcs.classes
        query = replace(
            LabelledGraph.of(graph, target.directed),
            alternatives=_allowed("node label", graph.classes, self.node_labels, atoms, notes),
            edge_alternatives=_allowed("edge label", edge_classes, self.edge_labels, bonds, notes),
        )
        if target.holders:
            own = {it: query.alternatives.get(it, [it]) for it in query.classes}
            query = replace(query, alternatives={it: self.classes_with(own[it]) for it in own})
        if atoms:
            notes += _on_atoms([it for it in query.classes if it not in query.alternatives])
        if types := query.types:
            if types.sides and not any(it.use in TYPE_COLUMNS for it in graph.columns):
                query = replace(query, types=self._side_to_side(types, notes))
            else:
                known = target.types.names if target.types else ()
                notes += _absent("node type", types.names, known)
        elif target.types and target.types.sides:
            notes.append(_on_sides(graph))
        return query, [*notes, *_not_compared(graph), *self._on_direction(graph)]

    def _side_to_side(self, types: NodeTypes, notes: list[str]) -> NodeTypes:
        """Rename a bipartite query's sides to the target's types: by name, or else in order."""
        theirs, sides = self.target.types, types.sides or ()
        by_name = {name.casefold(): name for name in theirs.names} if theirs else {}
        by_name |= {name: name for name in by_name.values()}
        own = [types.names[side] for side in sides]
        found = [by_name.get(name) or by_name.get(name.casefold(), "") for name in own]
        if theirs and theirs.sides:
            src, dst = (theirs.names[side] for side in theirs.sides)
            found = [dst, src] if found[0] == dst or found[1] == src else [src, dst]
        elif unknown := [name for name, it in zip(own, found, strict=True) if not it]:
            lacks = "no such node type" if theirs else "no node types"
            notes.append(f"the target has {lacks}, so {' and '.join(unknown)} may be any node.")
        renamed = dict(zip(own, found, strict=True))
        return types._replace(names=tuple(renamed.get(name, name) for name in types.names))

    def _on_direction(self, graph: Graph) -> Iterator[str]:
        target, arcs = self.target, graph.source_arcs
        if not len(graph.edges):
            return
        if target.directed and not arcs.oriented:
            yield "direction counts but its edges have none, so each must run both ways."
        elif self.direction_given:
            return
        elif target.directed and not arcs.directed:
            yield "its edges are directed, as the target's are. --no-directed ignores direction."
        elif not target.directed and (target.hierarchy or arcs.hierarchy):
            yield "a parent may match a child. Give --directed to tell them apart."


def _is_dummy(kind: str, classes: tuple, known: Collection[str], notes: list[str]) -> bool:
    """Tell whether a query's only label stands for none."""
    labels = sorted(set(map(label_text, classes)))
    if not known and len(labels) == 1 and DUMMY.fullmatch(labels[0]):
        notes.append(f"the target has no {kind}s, so the {kind} {labels[0]!r} is ignored.")
        return True
    return False


def _allowed(
    kind: str, classes: tuple, known: Collection[str], admits: Admits | None, notes: list[str]
) -> Alternatives:
    """Return the alternatives of a query's labels, and note those that the target lacks.

    Args:
        admits: How a molecule's labels are compared. None for any other query.
    """
    labels = set(map(label_text, classes))
    found = admitted(labels, known, admits) if admits else listed(labels, known)
    notes += on_unknown(kind, [found.get(label, frozenset([label])) for label in labels], known)
    return found


def on_unknown(
    kind: str,
    needed: Collection[frozenset[str]],
    known: Collection[str],
    others: Iterable[frozenset[str]] = (),
) -> list[str]:
    """Return the notes on the labels that the target lacks.

    Args:
        needed: Sets of which a mapping needs one label each.
        others: Labels that are used in any other way.
    """
    lacking = [{name for name in it if name not in known} for it in needed]
    fatal = {name for it, own in zip(lacking, needed, strict=True) if it == own for name in it}
    notes, spare = _absent(kind, fatal, known), set().union(*lacking) - fatal
    idle = {name for it in others for name in it if name not in known} - fatal - spare
    for names, effect in (spare, "only the other alternatives can match"), (idle, "nothing has it"):
        if names:
            notes.append(
                f"the target has no {kind} {format_names(sorted(names), 3)}, so {effect}."
                + _nearest(min(names), known)
            )
    return notes


def _absent(kind: str, names: Collection[str], known: Collection[str]) -> list[str]:
    if not (absent := sorted(it for it in names if it and it not in known)):
        return []
    if not known:
        return [f"it has {kind}s but the target has no {kind}s, so it cannot match."]
    others = _nearest(absent[0], known) or f" The target's are {format_names(sorted(known), 5)}."
    return [f"the target has no {kind} {format_names(absent, 3)}, so it cannot match.{others}"]


def _nearest(name: str, known: Collection[str]) -> str:
    """Return a sentence on the labels that are spelt most like `name`, if any are."""
    folded = name.casefold()
    alike = {it.casefold(): it for it in known if abs(len(it) - len(name)) <= 1 + len(name) // 2}
    if not (found := [alike[it] for it in difflib.get_close_matches(folded, alike, 3)]):
        return ""
    return f" The nearest {'are' if found[1:] else 'is'} {format_names(found)}."


def _on_atoms(absent: Collection[str]) -> Iterator[str]:
    """Explain the atoms of a SMILES that the target lacks, where the cause may be the notation."""
    if any("*" in label for label in absent):
        yield "as in RDKit, the * of a SMILES matches only another *, not any atom."
    if any(label.endswith(".") for label in absent):
        yield (
            "RDKit reads an atom in brackets that lacks bonds as a radical, shown with a dot. "
            "Write its neighbours too, as in C[N+](=O)[O-], or its hydrogens."
        )


def _on_sides(graph: Graph) -> str:
    """Return the note for a query without types, in a bipartite target."""
    if networkx.is_bipartite(networkx.Graph(graph.source_arcs.ends.tolist())):
        return "its nodes have no types, so each may lie on either side of the target."
    return (
        "it has a self-loop or a cycle of odd length, which a two-sided target cannot hold. If "
        "an id in both columns stands for two nodes, give it the header user,item."
    )


def _not_compared(graph: Graph) -> Iterator[str]:
    arcs = graph.source_arcs
    given = {"weights": arcs.weights, "times": arcs.times, "text": graph.text}
    if unused := [name for name, values in given.items() if values is not None]:
        yield f"matching does not compare its {' or '.join(unused)}, only labels and types."
    labels = np.full(len(arcs.ends), MISSING) if arcs.labels is None else arcs.labels
    listed = Counter(map(tuple, np.c_[arcs.ends, labels].tolist()))
    labelled = {(u, v) for u, v, label in listed if label != MISSING}
    if any(
        n > 1 or (label == MISSING and (u, v) in labelled) for (u, v, label), n in listed.items()
    ):
        yield "a repeated edge was merged, so a single edge of the target matches it."
