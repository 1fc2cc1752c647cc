"""Extra columns for an alignment matrix, computed without the target's index."""

from typing import Any

import numpy as np

from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.node_types import NodeName
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.query.model import MatchingModel
from hgnn_dist.matching.query.voting import alignment_matrix


def with_columns(
    matrix: dict[str, Any],
    names: list[NodeName],
    model: MatchingModel,
    target: LabelledGraph,
    query: LabelledGraph,
) -> dict[str, Any]:
    """Return an answer's `alignment` with a column appended for each of these target nodes."""
    nodes = np.array([target.find(name) for name in names])
    rows = model.embed(target, nodes, query=False)
    patterns = Patterns(target, induced=False)
    query_nodes = model.embed_query(query), patterns.labels_of(query)
    types = query.types_in(target), target.types_in(target)[nodes]
    labels, choices = target.arrays.labels[nodes], patterns.choices_of(query)
    added = alignment_matrix(*query_nodes, rows, labels, types, choices)
    violations = np.c_[np.array(matrix["violations"], object), added].tolist()
    longer = {key: matrix[key] + more for key, more in target.named("target", nodes).items()}
    return matrix | longer | {"violations": violations}
