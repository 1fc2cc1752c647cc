"""A target's nodes as questions name them: by id, by member graph, and by their columns."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.node_columns import NodeColumns
from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.errors import InputError
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.node_types import NodeName
from hgnn_dist.matching.notation.conditions import Condition, Logic, evaluate

INTEGER = re.compile(r"0|-?[1-9]\d{0,18}")
REMEMBERED = 16  # conditions that were evaluated on all nodes


class _Sorted:
    """Finds the rows of a column of integers or strings that hold a value, by binary search."""

    def __init__(self, values: pa.Array) -> None:
        self._order = pc.sort_indices(values).to_numpy().astype(np.int64)
        self._values = values.take(self._order)
        whole = pa.types.is_integer(values.type)
        self._numbers = self._values.to_numpy().data if whole else None

    def rows(self, value: Any) -> np.ndarray:
        """Return the sorted rows whose text is the value's."""
        text = str(value)
        if (numbers := self._numbers) is None:
            sides = bisect_left, bisect_right
            start, stop = (it(self._values, text, key=lambda cell: cell.as_py()) for it in sides)
        elif INTEGER.fullmatch(text):
            start, stop = bisect_left(numbers, int(text)), bisect_right(numbers, int(text))
        else:
            start = stop = 0
        return self._order[start:stop]


class TargetNodes:
    """Looks up the N nodes of a target. An index or a column costs one pass, on its first use.

    Args:
        columns: The source's own columns.
        text: Returns the [N] text of each node, if they have any.
        check: Raises if the source can no longer be read as it was.
    """

    def __init__(
        self,
        graph: LabelledGraph,
        columns: NodeColumns,
        text: Callable[[], pa.Array | None],
        check: Callable[[], None],
    ) -> None:
        self.graph, self._columns, self._text, self._check = graph, columns, text, check
        self._read: dict[str, pa.Array] = {"id": graph.ids}
        self._met: dict[frozenset[Condition], np.ndarray] = {}

    @cached_property
    def by_id(self) -> _Sorted:
        return _Sorted(self.graph.ids)

    @cached_property
    def by_graph(self) -> _Sorted:
        if self.graph.graphs is None:
            raise InputError("--graph needs a collection, but the target names no graphs.")
        return _Sorted(self.graph.graphs)

    def with_id(self, name: Any) -> list[int]:
        """Return the nodes with an id. Where types have their own ids, it may be `type:id`."""
        nodes, types = self.by_id.rows(name).tolist(), self.graph.id_types
        if not nodes and types is not None:
            for kind in types.dictionary.to_pylist():
                if str(name).startswith(f"{kind}:"):
                    rows = self.by_id.rows(str(name)[len(kind) + 1 :]).tolist()
                    nodes += [it for it in rows if types[it].as_py() == kind]
        return list(nodes)

    def named(self, name: NodeName) -> int:
        """Return the node that an answer names so."""
        nodes, types = self.by_id.rows(name.id).tolist(), self.graph.id_types
        return int(next(v for v in nodes if types is None or types[v].as_py() == name.type))

    def in_graphs(self, names: Iterable[Any]) -> np.ndarray:
        """Return the sorted nodes of some member graphs."""
        found = {str(name): self.by_graph.rows(name) for name in names}
        if absent := [name for name, nodes in found.items() if not len(nodes)]:
            raise InputError(f"--graph: the target has no member graph {quote(absent[0])}.")
        return np.sort(np.concatenate([*found.values()]))

    def column(self, name: str) -> pa.Array:
        """Return the [N] cells of a column of the source, or else of what was read from it."""
        if name not in self._read:
            self._read[name] = self._column(name)
        return self._read[name]

    def _column(self, name: str) -> pa.Array:
        graph, labels = self.graph, self.graph.arrays.labels
        own: dict[str, Callable[[], pa.Array]] = {"id": lambda: graph.ids}
        if graph.classes:
            own["label"] = lambda: pa.array(graph.classes).take(pa.array(labels, mask=labels < 0))
        if types := graph.types:
            own["type"] = lambda: types.by_node().dictionary_decode()
        if graph.graphs is not None:
            own["graph"] = lambda: graph.graphs
        if name in own and name != "label":  # as answers give them
            return own[name]()
        self._check()
        if name.lower() not in map(str.lower, self._columns.names):
            if (text := self._text()) is not None:
                own["text"] = lambda: text
            if name in own:
                return own[name]()
        spelt = self._columns.resolve(name, [*own])
        return self._columns.take([spelt], graph.ids, graph.id_types)[spelt]

    @cached_property
    def codes(self) -> dict[str, int]:
        return {name: code for code, name in enumerate(self.graph.classes)}

    def meeting(self, conditions: frozenset[Condition], nodes: np.ndarray | None) -> np.ndarray:
        """Return those of some sorted nodes, or of all, that meet all these conditions."""
        if nodes is None and conditions in self._met:
            return self._met[conditions]
        met = evaluate(Logic("AND", conditions), _Some(self, nodes))
        rows = np.flatnonzero(met.fill_null(False).to_numpy(zero_copy_only=False))
        if nodes is not None:
            return np.asarray(nodes[rows])
        if len(self._met) == REMEMBERED:
            self._met.clear()
        return self._met.setdefault(conditions, rows)

    def cells(self, names: Sequence[str], nodes: Sequence[int]) -> dict[str, list]:
        """Return a few nodes' cells in some columns, as values that JSON can hold."""
        return {name: [_plain(self.column(name)[it].as_py()) for it in nodes] for name in names}


class _Some(NamedTuple):
    """Some nodes, or all, as a condition sees them."""

    target: TargetNodes
    nodes: np.ndarray | None

    def cells(self, column: str) -> pa.Array:
        cells = self.target.column(column)
        return cells if self.nodes is None else cells.take(self.nodes)

    def have(self, labels: frozenset[str]) -> pa.Array:
        graph, codes, rows = self.target.graph, self.target.codes, self.nodes
        holders = {it: graph.holders.get(it, ()) if graph.holders else [it] for it in labels}
        found = {label: [codes[it] for it in own if it in codes] for label, own in holders.items()}
        own = graph.arrays.labels[... if rows is None else rows]
        met = np.isin(own, [code for it in found.values() for code in it])
        if types := graph.types:
            wanted = [at for at, it in enumerate(types.names) if found.get(it) == []]
            met |= np.isin(types.codes[... if rows is None else rows], wanted)
        return pa.array(met)


def _plain(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_plain, value))
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
