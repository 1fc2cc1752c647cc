"""Columns of the nodes file, such as names, carried into the answers of `predict`."""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any

import pyarrow as pa

from hgnn_dist.api.inference_job import InferenceJob
from hgnn_dist.datasets.node_columns import Column, NodeColumns
from hgnn_dist.datasets.reading import Reading
from hgnn_dist.datasets.source import Source, is_store, source_of
from hgnn_dist.errors import InputError

# The columns of an answer that name a node, each with the one that may give its type.
NODES = {"id": "type"} | {
    name: f"{name}_type" for name in ("src", "dst", "neighbour", "parent", "current")
}
Carrier = Callable[[pa.Table], pa.Table]


class CarriedColumns:
    """Reads each column of a run's source once, when it is first asked for.

    Args:
        graph: A path or a Python object to use in place of `data.path`, or None.
        repeated: Whether many small answers will follow.
    """

    def __init__(self, job: InferenceJob, graph: Any, repeated: bool = False) -> None:
        data, self._version = job.config.data, job.info.reader_version
        self._data = data.with_columns(label="", split="")  # which another graph need not have
        self._given = data.path if graph is None else graph
        self._repeated, self._read = repeated, dict[str, Column]()

    def carrier(self, names: str | Sequence[str] | None, placing: bool) -> Carrier:
        """Return a function that puts these columns after each of an answer's nodes.

        Args:
            placing: Whether `id` names new items, and so no node of the source.

        Raises:
            InputError: If the source cannot be read, or lacks one of the columns.
        """
        if not names:
            return lambda answer: answer
        chosen = [names] if isinstance(names, str) else names
        if not isinstance(chosen, Sequence) or not all(isinstance(it, str) for it in chosen):
            raise InputError(f"columns is a column's name or a list of names, not {names!r}.")
        for name in chosen:
            if name not in self._read:
                self._read[name] = self._column(name)
        return partial(_carry, {name: self._read[name] for name in chosen}, placing)

    @cached_property
    def _source(self) -> Source:
        advice = "Name the files with data.path=..., or in Python give `graph`."
        try:
            source = source_of(self._given, self._data, Reading(self._version))
        except InputError as error:
            raise InputError(f"--columns needs the graph's source: {error} {advice}") from None
        if is_store(source.path):
            raise InputError(f"--columns needs the graph's source, and not its store. {advice}")
        return source

    def _column(self, name: str) -> Column:
        columns, others = NodeColumns(self._source, self._given), []
        if name.strip().lower() not in map(str.lower, columns.names):
            graph = self._source.read()  # in a format such as OBO, the names are the nodes' text
            if graph.text is not None and name == "text":
                return Column({"id": graph.ids, "values": graph.text}, self._repeated)
            others = [] if graph.text is None else ["text"]
        return columns.read(columns.resolve(name, others), self._repeated)


def _carry(columns: dict[str, Column], placing: bool, answer: pa.Table) -> pa.Table:
    cells = {name: answer[name].combine_chunks() for name in answer.column_names}
    wider = {}
    for node, ids in cells.items():
        wider[node] = ids
        if node in NODES and not (placing and node == "id"):
            types = cells.get(NODES[node])
            wider |= {f"{node}.{name}": it.take(ids, types) for name, it in columns.items()}
    return pa.table(wider, metadata=answer.schema.metadata)
