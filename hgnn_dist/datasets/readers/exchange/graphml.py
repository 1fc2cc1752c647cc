"""GraphML, as networkx, igraph, Gephi and yEd write it."""

import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.parsers import expat

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.files import open_file, reading
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.datasets.readers.names import as_integers
from hgnn_dist.datasets.readers.networkx_graph import from_networkx
from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph


def read_graphml(files: Files, data: DataConfig) -> Graph:
    """Read the file with networkx, and treat its attributes as those of a networkx graph."""
    import networkx  # a slow import that most formats do not need

    path = files["graph"]
    with reading(path, "GraphML"), open_file(path, "rb") as stream, warnings.catch_warnings():
        declared = _check(path, stream)
        stream.seek(0)
        warnings.simplefilter("ignore")  # about ports, and keys with no type
        try:
            graph = networkx.read_graphml(stream, force_multigraph=True)
        except KeyError as error:
            raise InputError(f"{path}: has an unknown type or boolean, {error}.") from None
    if len(graph) != len(declared):
        raise InputError(f"{path}: has nested or several graphs. Save each in its own file.")
    _fill_defaults(graph)
    converted = from_networkx(graph, data, path)
    return converted if data.columns.id else replace(converted, ids=as_integers(converted.ids))


def _check(path: Path, stream: Any) -> set[str]:
    """Return the node ids. Refuse XML entities, and mistakes that networkx silently repairs."""
    parser = expat.ParserCreate(namespace_separator=" ")
    nodes: set[str] = set()
    ends: dict[str | None, int] = {}

    def refuse(fault: str, line: int = 0) -> None:
        raise InputError(f"{path}, line {line or parser.CurrentLineNumber}: {fault}.")

    def element(name: str, attributes: dict[str, str]) -> None:
        space, _, tag = name.rpartition(" ")
        if space and "graphml.graphdrawing.org" not in space:
            return
        if tag == "node":
            if not (key := attributes.get("id", "")).strip() or key in nodes:
                refuse(f"node id {quote(key)} is blank or a duplicate")
            nodes.add(key)
        elif tag == "edge":
            for end in ("source", "target"):
                ends.setdefault(attributes.get(end), parser.CurrentLineNumber)

    parser.StartElementHandler = element
    parser.EntityDeclHandler = lambda *_: refuse("declares an XML entity. Write its text out")
    parser.ParseFile(stream)
    for end, line in ends.items():
        if end not in nodes:
            refuse(f"the edge's end {quote(end)} is not a node", line)
    return nodes


def _fill_defaults(graph: Any) -> None:
    """Apply the file's default attribute values, which networkx reads but does not apply."""
    for kind, items in (("node", graph.nodes(data=True)), ("edge", graph.edges(data=True))):
        if defaults := graph.graph.get(f"{kind}_default"):
            for *_, attributes in items:
                attributes.update(defaults | attributes)


FORMAT = Format(
    name="GraphML",
    expected="one NAME.graphml",
    read=read_graphml,
    required={"graph": r".+\.graphml(\.gz|\.xml)?"},
    has_columns=True,
)
