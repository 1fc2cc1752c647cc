"""Whether a graph has enough of what each task needs, so that `train` would not refuse it."""

from dataclasses import replace

import numpy as np

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.errors import InputError
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.graph import MISSING, Graph, member_codes
from hgnn_dist.partitioning.edge_splits import split_edges
from hgnn_dist.partitioning.marks import mark_edges
from hgnn_dist.partitioning.splits import split_nodes

MOST_CLASSES = 50_000
SMALLEST_COMPONENT = 6  # nodes from which matching draws a pair
SURELY_SPLIT = 1_000_000  # edges, of which an unmarked split leaves no part or its non-edges empty


def can_train(task: str, graph: Graph, data: DataConfig, component: np.ndarray) -> bool:
    """Draw the task's splits as training would. `component` is the [N] component of each node."""
    try:
        if task == "link_prediction":
            return _has_links(graph, data)
        if task == "subgraph_matching":
            return _has_pairs(graph, component)
        return task == "hierarchy" or _has_examples(task, graph, data)
    except InputError:
        return False


def _has_examples(task: str, graph: Graph, data: DataConfig) -> bool:
    targets = graph.labels if graph.values is None else graph.values
    if task == "node_regression" and targets is not None:
        gaps = targets == MISSING if graph.values is None else np.isnan(targets)
        graph = replace(graph, labels=np.where(gaps, MISSING, 0))
    (train, val, _), _ = split_nodes(graph, member_codes(graph.graphs, graph.num_nodes), data)
    if not (len(train) and len(val)) or data.reconstruct:
        return False
    if task == "node_regression":
        return targets is not None and bool(np.ptp(targets[train]))
    return len(graph.classes) <= MOST_CLASSES


def _has_links(graph: Graph, data: DataConfig) -> bool:
    marks, _ = mark_edges(graph, data)
    is_sparse = len(graph.edges) < graph.num_nodes**1.5
    if len(graph.edges) > SURELY_SPLIT and is_sparse and not marks and graph.graphs is None:
        return True
    member = member_codes(graph.graphs, graph.num_nodes)
    splits = split_edges(graph, Adjacency.of(graph.edges, graph.num_nodes), member, data, marks)
    by_relations = graph.source_arcs.classes and not graph.sides  # which need no non-edges
    return all(map(len, splits.edges if by_relations else splits.edges + splits.non_edges))


def _has_pairs(graph: Graph, component: np.ndarray) -> bool:
    """Most components that are large enough must be incomplete, since any may be held out."""
    sizes = np.bincount(component)
    edges = np.bincount(component[graph.edges[:, 0]], minlength=len(sizes))
    incomplete = (2 * edges < sizes * (sizes - 1))[sizes >= SMALLEST_COMPONENT]
    return bool(2 * incomplete.sum() > len(incomplete))
