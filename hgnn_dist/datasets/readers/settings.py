"""Apply the `data.*` keys that mean the same for every format, to a graph that has been read."""

from dataclasses import replace
from pathlib import Path

from hgnn_dist.config.schema import NO_COLUMN, DataConfig
from hgnn_dist.datasets.readers.bipartite import as_bipartite
from hgnn_dist.datasets.readers.node_values import classes_as_values
from hgnn_dist.datasets.readers.spellings import with_spellings_merged
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

EDGE_FIELDS = {"weight": "weights", "time": "times", "edge_split": "split"}  # key -> field of Arcs


def apply_settings(graph: Graph, data: DataConfig, origin: Path | str) -> Graph:
    """Obey `data.directed`, `data.bipartite=true`, `numeric_label` and columns set to `none`."""
    if graph.arcs:
        off = [name for key, name in EDGE_FIELDS.items() if getattr(data.columns, key) == NO_COLUMN]
        graph = replace(graph, arcs=graph.arcs._replace(**dict.fromkeys(off)))  # type: ignore[arg-type]
    if data.columns.type == NO_COLUMN and not graph.separate_ids:
        graph = replace(graph, node_types=None, type_names=())
    if not data.columns.first_release:
        graph = with_spellings_merged(graph)
    if data.columns.numeric_label:
        graph = classes_as_values(graph, origin)
    for key in ("directed", "bipartite"):
        if getattr(data, key) is True and not (graph.source_arcs.oriented or graph.sides):
            raise InputError(
                f"{origin}: does not say which way its edges lead. Set data.{key}=auto."
            )
    if data.directed != "auto":
        graph = replace(graph, arcs=graph.source_arcs._replace(directed=data.directed))
    if data.bipartite is True and graph.sides is None:
        graph = as_bipartite(graph, ("src", "dst"), origin)
    return graph
