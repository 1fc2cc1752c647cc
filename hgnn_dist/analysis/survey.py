"""Compute a graph's statistics, and advise on hyperbolic space and on suitable tasks."""

import math
from typing import Any

import numpy as np
import pyarrow.compute as pc

from hgnn_dist.analysis.hyperbolicity import components, hyperbolicity, rewired
from hgnn_dist.analysis.reading import reading, split_sizes
from hgnn_dist.datasets.readers.nodes import CAPTION
from hgnn_dist.datasets.source import Source
from hgnn_dist.encoding.encode import describe_features
from hgnn_dist.graph.graph import MISSING, Graph

# Thresholds of the advice. docs/inspect.md has the measurements that they were chosen from.
SMALL_COMPONENT = 100  # nodes
SHORT_DISTANCE = 3.0  # hops
TREE_LIKE = 1 / 3  # mean delta / mean delta of the rewired graph
BRANCHING = 3.0  # mean distance / log2(nodes); under 2 for a binary tree
FLAT = 0.1  # mean delta / mean distance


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
        "hyperbolicity": _tree_likeness(graph, seed),
        "notes": [*graph.notes, *graph.simplified],
        **reading(graph),
    }
    return {**report, "advice": _advice(report), "tasks": _tasks(report)}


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


def _tree_likeness(graph: Graph, seed: int) -> dict[str, Any] | None:
    """Measure hyperbolicity, with the mean delta of a rewired copy as the baseline."""
    count = graph.num_nodes
    if (measured := hyperbolicity(graph.edges, count, seed)) is None:
        return None
    baseline = hyperbolicity(rewired(graph.edges, count, seed), count, seed)
    return {**measured._asdict(), "rewired_mean_delta": baseline.mean_delta if baseline else 0.0}


def _advice(report: dict[str, Any]) -> str:
    """Return one line on whether hyperbolic space is likely to help."""
    shape, size = report["hyperbolicity"], report["components"]["typical"]
    if shape is None or size < SMALL_COMPONENT:
        return f"Unlikely to matter: a typical component has only {size} node(s)."
    delta, distance = shape["mean_delta"], shape["mean_distance"]
    if distance < SHORT_DISTANCE:
        return (
            f"Unlikely to matter: nodes are only {distance:.1f} hops apart, so delta says little."
        )
    if delta <= TREE_LIKE * shape["rewired_mean_delta"]:
        if distance > BRANCHING * math.log2(size):
            return "Unclear: the graph is tree-like, but made of long chains that seldom branch."
        return "Likely to help: the graph is tree-like, and it branches."
    if delta >= FLAT * distance:
        return "Unlikely to help: delta is large for the distances, as on a grid or a ring."
    return (
        "Unclear: delta is small, but so is that of a random graph with these degrees. "
        "Compare with a Euclidean model."
    )


def _tasks(report: dict[str, Any]) -> dict[str, str]:
    """Return task name -> reason, for each task that can be trained on the data."""
    tasks, labels = {}, report["labels"]
    classes = len(labels["classes"]) if labels else 0
    several = labels and labels["multi_label"]
    has_features = report["features"] != 0  # None stands for a pretrained model's
    if (report["graphs"] or 0) > 1 and report["hyperbolicity"] and not several:
        tasks["subgraph_matching"] = f"{report['graphs']:,} member graphs"
    if classes > 1 and labels["classes"][0]["nodes"] > 1:  # or no class has a node left to test on
        inputs = "" if has_features else ", but no features"
        tasks["node_classification"] = f"{classes:,} classes{inputs}"
    # An edge that is held out of a forest leaves no path between its ends.
    if report["edges"] > report["nodes"] - report["components"]["count"]:
        tasks["link_prediction"] = "other paths hint at a missing edge"
    elif has_features and report["edges"]:
        tasks["link_prediction"] = "from features only, since there are no cycles"
    return tasks
