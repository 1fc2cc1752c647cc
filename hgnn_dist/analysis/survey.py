"""Compute a graph's statistics, and advise on hyperbolic space and on suitable tasks."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.analysis import advice
from hgnn_dist.analysis.hyperbolicity import components, hyperbolicity, rewired
from hgnn_dist.analysis.reading import reading, split_sizes
from hgnn_dist.analysis.trainable import can_train
from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.cycles import find_cycle
from hgnn_dist.datasets.readers.node_values import class_values
from hgnn_dist.datasets.readers.nodes import CAPTION
from hgnn_dist.datasets.readers.numbers import is_missing
from hgnn_dist.datasets.source import Source
from hgnn_dist.encoding.encode import describe_features
from hgnn_dist.graph.graph import MISSING, Graph

# Whole numbers are taken for classes if there are few of them, or if they repeat often.
FEW_CLASSES, NODES_PER_CLASS = 20, 10


def survey(
    graph: Graph, seed: int = 0, source: Source | None = None, encoder: str = ""
) -> dict[str, Any]:
    """Describe a graph.

    Args:
        graph: The graph.
        seed: The seed for the sampling that estimates hyperbolicity.
        source: Where the graph was read from, unless its features are encoded already.
        encoder: The name of the encoder of its text.

    Returns:
        A dictionary that can be written as JSON. docs/inspect.md lists its fields.
    """
    count, edges = graph.num_nodes, graph.edges
    degrees = np.bincount(edges.ravel(), minlength=count)
    component = components(edges, count)
    sizes = np.bincount(component)
    width: int | None = 0 if graph.features is None else graph.features.shape[1]
    if source:
        graph, width = describe_features(graph, source)
    with_text = 0 if graph.text is None else count - graph.text.null_count
    report: dict[str, Any] = {
        "nodes": count,
        "edges": len(edges),
        "directed": graph.source_arcs.directed,
        "edge_labels": len(graph.source_arcs.classes),
        "features": width,
        "text": {"nodes": with_text, "encoder": encoder} if with_text else None,
        "graphs": None if graph.graphs is None else pc.count_distinct(graph.graphs).as_py(),
        "splits": split_sizes(graph.split),
        "isolated_nodes": int((degrees == 0).sum()),
        "components": {
            "count": len(sizes),
            "largest": int(sizes.max()),
            "typical": int(np.median(sizes[component[edges[:, 0]]])) if len(edges) else 1,
        },
        "degrees": {
            "min": int(degrees.min()),
            "median": float(np.median(degrees)),
            "mean": float(degrees.mean()),
            "p99": float(np.percentile(degrees, 99, method="higher")),
            "max": int(degrees.max()),
        },
        "labels": _labels(graph),
        "values": _values(graph),
        "hyperbolicity": _tree_likeness(graph, seed),
        "notes": [*graph.notes, *graph.simplified],
        **reading(graph),
    }
    is_hierarchy = _is_hierarchy(graph, report)
    tasks, data = (
        advice.suitable_tasks(report, is_hierarchy),
        source.data if source else DataConfig(),
    )
    return report | {
        "advice": advice.on_hyperbolic_space(report, is_hierarchy),
        "tasks": {it: why for it, why in tasks.items() if can_train(it, graph, data, component)},
    }


def _labels(graph: Graph) -> dict[str, Any] | None:
    if any(column.use == CAPTION for column in graph.columns):
        return None
    if graph.memberships is not None:
        nodes, codes = graph.memberships.T
    elif graph.labels is not None:
        nodes = np.flatnonzero(graph.labels != MISSING)
        codes = graph.labels[nodes]
    else:
        return None
    counts, labels_per_node = np.bincount(codes), np.bincount(nodes)
    commonest = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)].tolist()
    return {
        "labelled_nodes": int(np.count_nonzero(labels_per_node)),
        "multi_label": bool((labels_per_node > 1).any()),
        "classes": [{"label": graph.classes[at], "nodes": int(counts[at])} for at in commonest],
    }


def _values(graph: Graph) -> dict[str, Any] | None:
    """Describe labels that were read as numbers, or are classes that look more like numbers."""
    values = graph.values
    if graph.labels is not None and len(graph.classes) > 2 and _labels(graph):
        numbers, codes = class_values(graph.classes), graph.labels[graph.labels != MISSING]
        many = len(numbers) > max(FEW_CLASSES, len(codes) / NODES_PER_CLASS)
        gaps = is_missing(pa.array(map(str, graph.classes), pa.string()))
        if not np.isnan(numbers[~gaps]).any() and (many or (numbers[~gaps] % 1).any()):
            values = numbers[codes]
    if values is None or not len(values := values[~np.isnan(values)]):
        return None
    low, median, high = np.quantile(values, [0, 0.5, 1]).tolist()
    return {"labelled_nodes": len(values), "min": low, "median": median, "max": high}


def _tree_likeness(graph: Graph, seed: int) -> dict[str, Any] | None:
    """Measure hyperbolicity, with the mean delta of a rewired copy as the baseline."""
    count = graph.num_nodes
    if (measured := hyperbolicity(graph.edges, count, seed)) is None:
        return None
    baseline = hyperbolicity(rewired(graph.edges, count, seed), count, seed)
    return {**measured._asdict(), "rewired_mean_delta": baseline.mean_delta if baseline else 0.0}


def _is_hierarchy(graph: Graph, report: dict[str, Any]) -> bool:
    """Tell whether `task=hierarchy` takes the graph, and the file or its shape suggests it."""
    arcs, spanning = graph.source_arcs, advice.forest_edges(report)
    if not spanning or graph.sides or (report["graphs"] and not arcs.hierarchy):
        return False
    if not arcs.oriented:
        return bool(report["edges"] == spanning)
    if not (arcs.hierarchy or report["edges"] <= advice.NEARLY_A_FOREST * spanning):
        return False
    return len(find_cycle(arcs.ends, graph.num_nodes)) < 2  # a self-loop may mark a root
