"""GraphML, as networkx, igraph, Gephi, Neo4j and yEd write it."""

import warnings
from collections.abc import Callable
from functools import partial
from typing import Any
from xml.etree.ElementTree import Element

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.exchange.parsed import from_parsed
from hgnn_dist.datasets.readers.exchange.xml_graph import fill_defaults, has_root, read_xml
from hgnn_dist.datasets.readers.files import reading
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

NAMESPACE = "http://graphml.graphdrawing.org/xmlns"


def read_graphml(files: Files, data: DataConfig) -> Graph:
    """Read the file with networkx, and treat its attributes as those of a networkx graph."""
    from networkx.readwrite.graphml import GraphMLReader  # a slow import

    path, reader = files["graph"], GraphMLReader(force_multigraph=True)
    root, count = read_xml(path, "GraphML", "graphml.graphdrawing.org", NAMESPACE)
    if (element := root.find(f"{{{NAMESPACE}}}graph")) is None:
        raise InputError(f"{path}: has no <graph> element, so it is not GraphML.")
    keys, defaults = _read_keys(root, reader)
    with reading(path, "GraphML"), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about ports
        graph = reader.make_graph(element, keys, {})
    if len(graph) != count:
        raise InputError(f"{path}: has nested or several graphs. Save each in its own file.")
    graph.graph.update(defaults)
    fill_defaults(graph)
    typed = [node for node in graph.nodes.values() if node.get("labels", "") != ""]
    if from_neo4j := typed and all(str(node["labels"]).startswith(":") for node in typed):
        for node in typed if data.columns.label.lower() != "labels" else ():
            node["labels"] = node["labels"][1:]
    return from_parsed(graph, data, path, {"type": ("labels",)} if from_neo4j else {})


def _read_keys(root: Element, reader: Any) -> tuple[dict[Any, Any], dict[str, dict[str, Any]]]:
    """Return the keys as networkx describes them, and the defaults for nodes and for edges.

    networkx's own reading refuses a file for a key that is not declared or has an unknown type,
    and loses the default of a key that serves both nodes and edges.
    """
    types = reader.python_type | {"boolean": lambda text: reader.convert_bool[text.strip().lower()]}
    used = (element.get("key") for element in root.iter(f"{{{NAMESPACE}}}data"))
    keys: dict[Any, Any] = {key: {"name": key, "type": str} for key in used}
    defaults: dict[str, dict[str, Any]] = {"node_default": {}, "edge_default": {}}
    for key in root.findall(f"{{{NAMESPACE}}}key"):
        name = key.get("yfiles.type") or key.get("attr.name") or key.get("id", "")
        convert = partial(_or_text, types.get(key.get("attr.type", "").lower(), str))
        keys[key.get("id")] = {"name": name, "type": convert}
        default = key.findtext(f"{{{NAMESPACE}}}default")
        for kind in ("node", "edge"):
            if default and key.get("for", "all") in (kind, "all"):
                defaults[f"{kind}_default"][name] = convert(default)
    return keys, defaults


def _or_text(convert: Callable[[str], Any], text: str) -> Any:
    """Keep a value that is not of its key's type as text, which matters only if it is used."""
    try:
        return convert(text)
    except (KeyError, ValueError):
        return text


FORMAT = Format(
    name="GraphML",
    expected="one NAME.graphml",
    read=read_graphml,
    required={"graph": r".+\.graphml(\.gz|\.xml)?"},
    has_columns=True,
    opens=has_root("graphml"),
)
