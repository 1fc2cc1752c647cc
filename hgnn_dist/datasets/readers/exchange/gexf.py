"""GEXF, the XML format of Gephi."""

from xml.etree.ElementTree import Element

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.exchange.fallback import Fallback
from hgnn_dist.datasets.readers.exchange.parsed import from_captioned
from hgnn_dist.datasets.readers.exchange.xml_graph import fill_defaults, has_root, read_xml
from hgnn_dist.datasets.readers.files import reading
from hgnn_dist.datasets.readers.format import Files
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

NAMESPACE = "http://www.gexf.net/1.2draft"


def read_gexf(files: Files, data: DataConfig) -> Graph:
    """Read any version of GEXF with networkx. An edge's time is its `start` or `timestamp`."""
    from networkx.readwrite.gexf import GEXFReader  # a slow import

    path, reader = files["graph"], GEXFReader(version="1.2draft")
    root, _ = read_xml(path, "GEXF", "gexf.net", NAMESPACE)
    if len(graphs := root.findall(f"{{{NAMESPACE}}}graph")) != 1:
        raise InputError(f"{path}: should have one <graph> element, not {len(graphs)}.")
    element = graphs[0]
    element.set("timeformat", "string")  # networkx knows no dateTime
    for attribute in element.iter(f"{{{NAMESPACE}}}attribute"):
        if attribute.get("type") not in reader.python_type:
            attribute.set("type", "string")
    _prepare_edges(element)
    with reading(path, "GEXF"):
        graph = reader.make_graph(element)
    fill_defaults(graph)
    for *_, attributes in graph.edges(data=True):
        del attributes["id"]
    return from_captioned(graph, data, path, {"time": ("start",)}, as_ids=False)


def _prepare_edges(graph: Element) -> None:
    """Rewrite what networkx refuses or drops: mixed directions, `kind` and `timestamp`."""
    edges = list(graph.iter(f"{{{NAMESPACE}}}edge"))
    kinds = [edge.get("type", graph.get("defaultedgetype")) for edge in edges]
    graph.set("defaultedgetype", "directed" if "directed" in kinds else "undirected")
    for edge, kind in zip(edges, kinds, strict=True):
        edge.set("type", "directed" if kind == "directed" else "mutual")
        for old, new in (("kind", "label"), ("timestamp", "start")):
            if old in edge.attrib:
                edge.attrib.setdefault(new, edge.attrib[old])


FORMAT = Fallback(
    name="GEXF",
    expected="one NAME.gexf",
    read=read_gexf,
    required={"graph": r".+\.gexf(\.gz|\.xml)?"},
    opens=has_root("gexf"),
)
