"""Read the nodes' labels as numbers to be predicted, rather than as classes."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.numbers import as_numbers, is_missing
from hgnn_dist.datasets.readers.table import LISTS, Table, first_true, is_text, quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, Graph

NOT_A_NUMBER = "is not a finite number such as 1234.5. Correct it or leave it blank"


def has_fractions(cells: pa.Array) -> bool:
    """Tell whether a column of floats, or of one float in each list, cannot be one of classes."""
    if isinstance(cells.type, LISTS) and pc.max(pc.list_value_length(cells)).as_py() == 1:
        cells = cells.flatten()
    return pa.types.is_floating(cells.type) and bool((np.modf(as_numbers(cells))[0] % 1 > 0).any())


def with_node_values(graph: Graph, nodes: Table) -> Graph:
    """Add the table's "label" column as `values`. A blank, NaN or a word such as NA is a gap."""
    cells = nodes.columns["label"]
    if isinstance(cells.type, LISTS):  # such as a tensor of shape [N, 1]
        lengths = pc.list_value_length(cells).fill_null(0).to_numpy()
        nodes.refuse(lengths > 1, "label", "has several values. Give each node one number")
        cells = cells.flatten().take(pa.array(lengths.cumsum() - 1, mask=lengths == 0))
    gaps = is_missing(cells)
    if is_text(cells):  # the usual column is then parsed by a single cast
        cells = pc.if_else(gaps, None, cells)
    values = as_numbers(cells)
    nodes.refuse(~gaps & ~np.isfinite(values), "label", NOT_A_NUMBER)
    return graph if gaps.all() else replace(graph, values=values)


def class_values(classes: Sequence[int | str]) -> np.ndarray:
    """Return the number that each class is written as, or NaN."""
    values = as_numbers(pa.array(map(str, classes), pa.string()))
    return np.where(np.isfinite(values), values, np.nan)


def classes_as_values(graph: Graph, origin: Path | str) -> Graph:
    """Turn the classes of a format that has no table of nodes into `values`."""
    if graph.memberships is not None:
        raise InputError(f"{origin}: has nodes with several labels. Give each node one number.")
    if graph.labels is None:
        return graph
    values = class_values(graph.classes)
    if (bad := first_true(np.isnan(values))) is not None:
        raise InputError(f"{origin}: the label {quote(graph.classes[bad])} {NOT_A_NUMBER}.")
    values = np.where(graph.labels == MISSING, np.nan, values[graph.labels])
    return replace(graph, labels=None, classes=(), values=values)
