"""Encode a graph's columns as one matrix of features."""

from typing import Any

import numpy as np

from hgnn_dist.datasets.source import Source
from hgnn_dist.graph.graph import Graph


def encode_features(
    graph: Graph, source: Source, fit_on: np.ndarray
) -> tuple[Graph, list[dict[str, Any]]]:
    """Return the graph with its final `features`, and the encoding that made them.

    Args:
        graph: As `source` read it.
        source: Its settings.
        fit_on: [N] mask of the nodes from which a new encoding may be fitted.
    """
    return graph, []


def feature_width(graph: Graph, source: Source) -> int | None:
    """Count the features without computing them. None if only a pretrained model can tell."""
    return 0 if graph.features is None else graph.features.shape[1]
