"""A query that has been fitted to its target, and that can be asked with any pins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from hgnn_dist.datasets.readers.header import format_names
from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.node_types import names_in
from hgnn_dist.matching.notation.conditions import Comparison, Condition, Mismatch, leaves
from hgnn_dist.matching.notation.grammar import Text
from hgnn_dist.matching.query.fit import Fitter
from hgnn_dist.matching.query.nodes import TargetNodes
from hgnn_dist.matching.query.reading import Read
from hgnn_dist.matching.query.restrictions import restricted
from hgnn_dist.matching.query.written import fit_written


class HasNodes(Protocol):
    """A target. Its `nodes` are only asked for if they are needed, since they may cost a pass."""

    @property
    def nodes(self) -> TargetNodes: ...


class Question(NamedTuple):
    """A query of n nodes.

    Attributes:
        numbers: Each node by the name that pins it: its id, or `type:id` if that is ambiguous.
        pins: The target nodes that a pattern's own tests of ids leave to some of its nodes.
        conditions: [n] the other conditions, or empty if there are none.
        text: The pattern, if it is one.
    """

    name: str
    graph: LabelledGraph
    notes: list[str]
    numbers: dict[str, int]
    pins: dict[int, set[int]]
    conditions: list[frozenset[Condition]]
    text: Text | None

    @classmethod
    def of(cls, read: Read, fit: Fitter, target: HasNodes) -> "Question":
        name, query, notes = read
        if isinstance(query, Graph):
            _check_direction(name, query.source_arcs.directed, fit)
            if query.type_names and not (query.sides or fit.target.types):
                query = replace(query, node_types=None, type_names=())
                notes = [*notes, "its node types are ignored, since the target has no node types."]
            graph, on_fit = fit(query)
            numbers = {it: u for u, it in enumerate(node_names(graph))}
            return cls(name, graph, [*notes, *on_fit], numbers, {}, [], None)
        _check_direction(name, any(it.directed for it in query.edges), fit)
        graph, conditions, notes = fit_written(query, fit)
        pins = _take_pins(conditions, target, notes)
        _check_columns(conditions, target, query.text)
        numbers = {it: u for u, it in enumerate(query.names)}
        return cls(name, graph, notes, numbers, pins, conditions * any(conditions), query.text)

    def tested_columns(self) -> Iterator[str]:
        return (test.column for test in _comparisons(self.conditions))

    def asked(
        self, at: Mapping[str, set[int]], within: np.ndarray | None, target: HasNodes, walk: bool
    ) -> tuple[LabelledGraph, list[str]]:
        """Return the query as it is searched for, and the notes on it. See `restricted`."""
        pins, notes = dict(self.pins), self.notes
        for name, images in at.items():
            if (u := self.numbers.get(name)) is None:
                notes = [*notes, f"it has no node {name}, so --at {name} does not pin it."]
            else:
                pins[u] = pins[u] & images if u in pins else images
        if not (pins or self.conditions or within is not None):
            return self.graph, notes
        ordered = {u: tuple(sorted(it)) for u, it in pins.items()}
        try:
            graph = restricted(self.graph, ordered, self.conditions, within, target.nodes, walk)
        except Mismatch as error:
            assert self.text
            raise self.text.error(*error.args) from None
        return graph, notes


def node_names(query: LabelledGraph) -> list[str]:
    """Return the text by which each query node is pinned, and its column is named."""
    ids = list(map(str, query.ids.to_pylist()))
    return ids if len({*ids}) == len(ids) else [*map(str, names_in(query.named("query"), "query"))]


def pins_by_name(
    at: Mapping[str, Sequence[Any]], questions: Sequence[Question], nodes: TargetNodes
) -> dict[str, set[int]]:
    """Return the target nodes for the option `--at`, after checking both sides of each pin."""
    pins: dict[str, set[int]] = {}
    for name, ids in at.items():
        if not any(name in it.numbers for it in questions):
            known = format_names([*dict.fromkeys(node for it in questions for node in it.numbers)])
            raise InputError(f"--at: no query has a node {quote(name)}. Their nodes are {known}.")
        pins[name] = set()
        for it in ids:
            if not (found := nodes.with_id(it)):
                raise InputError(f"--at {name}: the target has no node {quote(str(it))}.")
            pins[name].update(found)
    return pins


def _take_pins(
    conditions: list[frozenset[Condition]], target: HasNodes, notes: list[str]
) -> dict[int, set[int]]:
    """Take the tests of ids out of the conditions, and return the target nodes that they leave."""
    pins: dict[int, set[int]] = {}
    for u, own in enumerate(conditions):
        for test in own:
            if isinstance(test, Comparison) and (test.column, test.operator) == ("id", "IN"):
                found = {it: target.nodes.with_id(it) for it in test.values}
                images = {node for it in found.values() for node in it}
                pins[u], conditions[u] = pins.get(u, images) & images, conditions[u] - {test}
                if absent := sorted(str(it) for it, nodes in found.items() if not nodes):
                    notes.append(f"the target has no node {format_names(absent, 3)}.")
    return pins


def _comparisons(conditions: list[frozenset[Condition]]) -> Iterator[Comparison]:
    tests = (it for own in conditions for whole in own for it in leaves(whole))
    return (it for it in tests if isinstance(it, Comparison))


def _check_columns(conditions: list[frozenset[Condition]], target: HasNodes, text: Text) -> None:
    for test in _comparisons(conditions):
        nodes = target.nodes  # whose errors are not the pattern's
        try:
            nodes.column(test.column)
        except InputError as error:
            raise text.error(test.at, str(error)) from None


def _check_direction(name: str, declared: bool, fit: Fitter) -> None:
    if declared and not (fit.direction_given or fit.target.directed):
        raise InputError(
            f"the query {name} is directed, but the target's format is not. Say which is meant "
            "with --directed or --no-directed."
        )
