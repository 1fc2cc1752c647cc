"""JSON with a list of nodes and a list of edges, as networkx, D3 and Cytoscape write it."""

import json
import re
from pathlib import Path
from typing import Any

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.exchange.fallback import Fallback
from hgnn_dist.datasets.readers.files import text_blocks
from hgnn_dist.datasets.readers.format import Files
from hgnn_dist.datasets.readers.networkx_graph import from_networkx
from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

OPENING = r'\{\s*"[^"]*"\s*:|\[\s*\{\s*"[^"]*"\s*:|\[\s*\[\s*(-?\d+|"[^"]*")\s*,[^\]]*\]\s*[,\]]'
Rows = list[dict[str, Any]]


class NodeLinkFormat(Fallback):
    def match(self, entries: list[Path]) -> Files:
        """In a folder, most JSON files are settings or metadata."""
        return super().match(entries) if len(entries) == 1 else {}


def read_node_link(files: Files, data: DataConfig) -> Graph:
    """Read the file with networkx. An edge's `value` is its weight, unless it has a `weight`."""
    import networkx  # a slow import that most formats do not need

    path = files["graph"]
    try:
        content = json.loads("".join(text for _, text in text_blocks(path)))
    except json.JSONDecodeError as error:
        fault = f"is not one JSON value ({error.msg}). Correct it, or save the edges as CSV"
        raise InputError(f"{path}, line {error.lineno}: {fault}.") from None
    nodes, edges = _lists(path, content)
    _resolve_ends(path, nodes, edges)
    directed = content.get("directed") in (True, "true")
    graph = networkx.node_link_graph({"nodes": nodes, "links": edges}, directed, edges="links")
    return from_networkx(graph, data, path, {"weight": ("value",)})


def _lists(path: Path, content: Any) -> tuple[Rows, Rows]:
    """Return the nodes and the edges, without the wrappers of Cytoscape's layout."""
    holder = content.get("elements", content) if isinstance(content, dict) else None
    if isinstance(holder, dict):
        lists = holder.get("nodes"), holder.get("links", holder.get("edges"))
        if all(isinstance(it, list) and all(isinstance(row, dict) for row in it) for it in lists):
            wrapped = holder is not content
            nodes, edges = ([row["data"] if wrapped else row for row in it or ()] for it in lists)
            return nodes, edges
    raise InputError(
        f'{path}: is JSON, but not a graph with lists of objects named "nodes" and "links" or '
        '"edges". Write it with networkx.node_link_data, or save the edges as CSV.'
    )


def _resolve_ends(path: Path, nodes: Rows, edges: Rows) -> None:
    """Give every node an id, and every edge two of those. Links may also count nodes from 0."""
    for edge in edges:
        edge.pop("key", None)  # of parallel edges with one key, networkx keeps only the last
        for end, other in (("source", "from"), ("target", "to")):
            edge[end] = _hashable(edge[end] if end in edge else edge.pop(other, None))
    ends = [edge[end] for edge in edges for end in ("source", "target")]
    positions = all(isinstance(end, int) and 0 <= end < len(nodes) for end in ends)
    key = "id" if positions or any("id" in node for node in nodes) else "name"
    ids: dict[Any, None] = {}
    for i, node in enumerate(nodes):
        node["id"] = _hashable(node.pop(key, i))
        if node["id"] is None or node["id"] in ids:
            fault = f"has the id {quote(node['id'])}, which is null or a duplicate"
            raise InputError(f"{path}: node {i + 1} {fault}.")
        ids[node["id"]] = None
    if positions and all(isinstance(it, str) for it in ids):
        names = dict(enumerate(ids)) | {int(it): it for it in ids if re.fullmatch(r"\d+", it)}
        if len(set(names.values())) == len(names):  # or "1" may be meant by 1, or the second node
            for edge in edges:
                edge.update(source=names[edge["source"]], target=names[edge["target"]])
            return
    for i, end in enumerate(ends):
        if end not in ids:
            which = f"{('source', 'target')[i % 2]} {quote(end)} of edge {i // 2 + 1}"
            raise InputError(f"{path}: the {which} is not the id of a node.")


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value


FORMAT = NodeLinkFormat(
    name="node-link JSON",
    expected="",
    read=read_node_link,
    required={"graph": r".+\.(json|cyjs)(\.gz)?"},
    opens=lambda head: re.match(OPENING, "".join(head)) is not None,
    confirm=True,
)
