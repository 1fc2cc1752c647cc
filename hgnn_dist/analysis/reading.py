"""Report how a source was read: its types, direction, attributes and first rows."""

from datetime import datetime, timedelta, timezone
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

from hgnn_dist.graph.graph import MISSING, SPLITS, Arcs, Graph

ROWS_SHOWN = 3
LONGEST_TEXT = 200  # characters
DAY = 86_400
DATES = 3e8, 4.2e9  # seconds: a latest time from 1979 to 2103 is taken for a date
TICKS = 1, 1e3, 1e6, 1e9  # in a second


def reading(graph: Graph) -> dict[str, Any]:
    """Return the fields of `inspect` that docs/inspect.md lists under "What was understood"."""
    arcs, names = graph.source_arcs, graph.type_names
    return {
        "node_types": _counts(graph.node_types, names, "type", "nodes"),
        "sides": [names[side] for side in graph.sides] if graph.sides else None,
        "separate_ids": graph.separate_ids,
        "listed_edges": len(arcs.ends),
        "edge_types": _counts(arcs.labels, arcs.classes, "label", "edges"),
        "direction": _direction(graph),
        "hierarchy": _hierarchy(arcs, graph.num_nodes) if arcs.hierarchy else None,
        "weights": None if arcs.weights is None else _range(arcs.weights),
        "times": None if arcs.times is None else _times(arcs.times),
        "edge_splits": split_sizes(arcs.split),
        "columns": [column._asdict() for column in graph.columns],
        "first_edges": [_edge(graph, row) for row in range(min(ROWS_SHOWN, len(arcs.ends)))],
        "first_nodes": [_node(graph, node) for node in range(min(ROWS_SHOWN, graph.num_nodes))],
    }


def split_sizes(split: np.ndarray | None) -> dict[str, int] | None:
    if split is None:
        return None
    return {name: int(np.count_nonzero(split == code)) for code, name in enumerate(SPLITS)}


def as_date(time: float, ticks: float) -> str:
    """Write a time in UTC, given as `ticks` to the second since 1970. Midnight is left out."""
    date = datetime(1970, 1, 1, tzinfo=timezone.utc) + timedelta(seconds=time / ticks)
    return date.isoformat(" ", "seconds").removesuffix("+00:00").removesuffix(" 00:00:00")


def _counts(codes: np.ndarray | None, names: tuple, key: str, unit: str) -> list[dict[str, Any]]:
    """Count each name's rows, commonest first."""
    if codes is None or not names:
        return []
    counts = np.bincount(codes[codes != MISSING])
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
    return [{key: names[code], unit: int(counts[code])} for code in commonest]


def _direction(graph: Graph) -> dict[str, str] | None:
    """Name what edges lead from and to, whether or not their direction counts."""
    if graph.source_arcs.hierarchy:
        return {"from": "child", "to": "parent"}
    if not graph.source_arcs.oriented:
        return None
    names = {column.use: column.name for column in reversed(graph.columns)}
    usual = [graph.type_names[side] for side in graph.sides] if graph.sides else ["src", "dst"]
    return {"from": names.get("src") or usual[0], "to": names.get("dst") or usual[1]}


def _hierarchy(arcs: Arcs, count: int) -> dict[str, int]:
    child, parent = arcs.ends[arcs.ends[:, 0] != arcs.ends[:, 1]].T
    down = csr_array((np.ones(len(child)), (parent, child)), (count, count))  # merges repeats
    parents = np.bincount(down.indices, minlength=count)
    roots = np.flatnonzero(parents == 0)
    depths = dijkstra(down, indices=roots, unweighted=True, min_only=True)
    return {
        "roots": len(roots),
        "depth": int(depths.max(initial=0, where=np.isfinite(depths))),
        "several_parents": int(np.count_nonzero(parents > 1)),
    }


def _number(value: np.floating) -> float | None:
    """Convert by the shortest digits, so that a float32 0.1 is not 0.10000000149."""
    return float(str(value)) if np.isfinite(value) else None


def _range(values: np.ndarray) -> dict[str, Any]:
    ends = {"min": np.fmin, "max": np.fmax}  # both skip NaN
    return {name: _number(pick.reduce(values, initial=np.nan)) for name, pick in ends.items()}


def _times(times: np.ndarray) -> dict[str, Any]:
    found = _range(times) | {"missing": int(np.count_nonzero(np.isnan(times)))}
    low, high = found["min"] or 0, found["max"] or 0
    ticks = next((it for it in TICKS if DATES[0] <= high / it < DATES[1]), None)
    if ticks is None and max(-low, high) > 365 * DAY and low % DAY == high % DAY == 0:
        ticks = 1  # whole days, as in a column of old dates
    if ticks is None or not -6e10 < low / ticks <= high / ticks < 2e11:  # the years of `datetime`
        return found | {"dates": None, "per_second": None}
    return found | {"dates": [as_date(low, ticks), as_date(high, ticks)], "per_second": int(ticks)}


def _name(names: tuple, codes: np.ndarray | None, row: int) -> Any:
    return None if codes is None or codes[row] == MISSING else names[codes[row]]


def _edge(graph: Graph, row: int) -> dict[str, Any]:
    arcs = graph.source_arcs
    src, dst = arcs.ends[row].tolist()
    found = {
        "src": graph.ids[src].as_py(),
        "dst": graph.ids[dst].as_py(),
        "src_type": _name(graph.type_names, graph.node_types, src),
        "dst_type": _name(graph.type_names, graph.node_types, dst),
        "label": _name(arcs.classes, arcs.labels, row),
        "weight": None if arcs.weights is None else _number(arcs.weights[row]),
        "time": None if arcs.times is None else _number(arcs.times[row]),
        "split": _name(SPLITS, arcs.split, row),
    }
    return {key: value for key, value in found.items() if value is not None}


def _node(graph: Graph, node: int) -> dict[str, Any]:
    label, text = _name(graph.classes, graph.labels, node), None
    if graph.memberships is not None:
        codes = graph.memberships[graph.memberships[:, 0] == node, 1]
        label = [graph.classes[code] for code in codes] or None
    if graph.text is not None and (text := graph.text[node].as_py()) and text[LONGEST_TEXT:]:
        text = f"{text[: LONGEST_TEXT - 3]}..."
    found = {
        "id": graph.ids[node].as_py(),
        "type": _name(graph.type_names, graph.node_types, node),
        "label": label,
        "text": text,
    }
    return {key: value for key, value in found.items() if value is not None}
