"""Convert a networkx graph that is already in memory."""

from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Arcs, Graph
from hgnn_dist.graph.readers.names import as_integers, lookalike_notes, number_labels
from hgnn_dist.graph.readers.table import first, quote


def convert(graph: Any) -> Graph:
    if not hasattr(graph, "is_multigraph"):
        raise InputError(f"Expected a networkx graph, not {type(graph).__name__}.")
    position = {key: at for at, key in enumerate(graph)}
    edges = list(graph.edges(data="label"))
    ends = np.array([(position[u], position[v]) for u, v, _ in edges], np.int64).reshape(-1, 2)
    edge_labels = number_labels(_names(label for *_, label in edges))
    arcs = Arcs(ends, *edge_labels, directed=graph.is_directed())
    labels, classes = number_labels(_names(label for _, label in graph.nodes(data="label")))
    return Graph.from_arcs(
        _ids(list(position)),
        arcs,
        labels=labels,
        classes=classes,
        graphs=_graphs(graph),
        notes=(*lookalike_notes(classes), *lookalike_notes(arcs.classes)),
    )


def _ids(keys: list[Any]) -> pa.Array:
    seen: dict[str, Any] = {}
    for key in keys:
        if (other := seen.setdefault(str(key), key)) is not key:
            raise InputError(
                f"networkx: the nodes {quote(other)} and {quote(key)} are the same as text. "
                "Use only integers or only strings as keys."
            )
    ids = pa.array(list(seen), pa.string())
    return as_integers(ids) if all(isinstance(key, Integral) for key in keys) else ids


def _graphs(graph: Any) -> pa.Array | None:
    names = _names(name for _, name in graph.nodes(data="graph"))
    if names.null_count == len(names):
        return None
    if (at := first(names.is_null())) is not None:
        node = quote(list(graph)[at])
        raise InputError(f"networkx: node {node} has no 'graph' attribute, but others have one.")
    return names


def _names(values: Iterable[Any]) -> pa.Array:
    """Follow Parquet: booleans and whole floats are integers, and NaN or a blank is missing."""
    plain = [_plain(value) for value in values]
    names = pa.array([None if value is None else str(value) for value in plain], pa.string())
    return names if any(isinstance(value, str) for value in plain) else as_integers(names)


def _plain(value: Any) -> int | str | None:
    if isinstance(value, Integral | np.bool_):
        return int(value)
    if isinstance(value, Real) and float(value).is_integer():
        return int(float(value))
    missing = value is None or (isinstance(value, Real) and np.isnan(float(value)))
    return None if missing or not str(value).strip() else str(value)
