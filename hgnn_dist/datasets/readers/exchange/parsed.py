"""Convert a graph that networkx has parsed from a file."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.names import as_integers
from hgnn_dist.datasets.readers.networkx_graph import from_networkx
from hgnn_dist.datasets.readers.properties import Aliases
from hgnn_dist.datasets.readers.python_values import name_column
from hgnn_dist.graph.graph import ColumnUse, Graph


def from_parsed(graph: Any, data: DataConfig, path: Path, aliases: Aliases | None = None) -> Graph:
    """Convert it as an object, except that ids which are all plain integers become integers."""
    converted = from_networkx(graph, data, path, aliases)
    if data.columns.id or converted.ids.type != "string":
        return converted
    return replace(converted, ids=as_integers(converted.ids))


def from_captioned(
    graph: Any, data: DataConfig, path: Path, aliases: Aliases, *, as_ids: bool
) -> Graph:
    """Convert a graph whose format means a node's `label` as its caption rather than its class.

    Labels are classes only if the user names them, or if there are two nodes or more to a label.
    Otherwise they are the nodes' text or, with `as_ids` and if they all differ, their ids.
    """
    columns = data.columns
    labels = name_column(label for _, label in graph.nodes(data="label")).cast("string")
    distinct, given = len(labels.drop_null().unique()), len(labels) - labels.null_count
    named = columns.id, columns.label, columns.type, *columns.text, *columns.categories
    if "label" in map(str.lower, named) or 0 < 2 * distinct <= given:
        return from_parsed(graph, data, path, aliases)
    for attributes in graph.nodes.values():
        attributes.pop("label", None)
    converted = from_parsed(graph, data, path, aliases)
    if not given or labels.equals(converted.ids.cast("string")):
        return converted
    if as_ids and distinct == len(labels) and not columns.id:
        converted, use = replace(converted, ids=as_integers(labels)), "id"
    elif converted.text is None:
        converted, use = replace(converted, text=labels), "text"
    else:
        use = "ignored"
    how = {"id": "read as ids", "text": "read as text"}.get(use, use)
    note = (
        f"Node labels of {path.name} are not classes, since few or none repeat, and are {how}. "
        "For classes, set data.columns.label=label."
    )
    uses = (*converted.columns, ColumnUse(path.name, "label", use))
    return replace(converted, notes=(*converted.notes, note), columns=uses)
